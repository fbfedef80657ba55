#include "client/xpuctl/query.h"

enum exit_status query_status(const struct options *options, query_status_fn *print)
{
    struct failure failure;
    struct link *link = link_open(options->values[OPTION_SOCKET], &failure);
    if (!link)
        return report_failure(&failure);

    Xpud__Empty empty = XPUD__EMPTY__INIT;
    struct link_call call = {
        .request = XPUD__REQUEST__INIT,
        .expect = XPUD__REPLY__BODY_STATUS,
        .reply_fd = -1,
    };
    call.request.body_case = XPUD__REQUEST__BODY_GET_STATUS;
    call.request.get_status = &empty;
    bool json = options->given[OPTION_JSON] != NULL;
    bool ok = link_call(link, &call, &failure) &&
              print(call.reply->status, link_socket_path(link), json, &failure);
    link_call_fini(&call);
    link_close(link);
    return ok ? EXIT_DONE : report_failure(&failure);
}
