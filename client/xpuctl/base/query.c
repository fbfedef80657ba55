#include "client/xpuctl/base/query.h"

#include "proto/base/message.h"

Xpud__Reply *query_ask(struct link *link, const Xpud__Request *request,
                       Xpud__Reply__BodyCase expect, struct failure *failure)
{
    struct link_call call = {.request = *request, .expect = expect};
    Xpud__Reply *reply = NULL;
    if (link_call(link, &call, failure)) {
        reply = call.reply;
        call.reply = NULL;
    }
    link_call_fini(&call);
    return reply;
}

Xpud__Reply *query_ask_once(const struct cli_options *options, const Xpud__Request *request,
                            Xpud__Reply__BodyCase expect, struct failure *failure)
{
    struct link *link = link_open(options->values[OPTION_SOCKET], failure);
    Xpud__Reply *reply = link ? query_ask(link, request, expect, failure) : NULL;
    link_close(link);
    return reply;
}

Xpud__Reply *query_get_status(struct link *link, struct failure *failure)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_GET_STATUS;
    request.get_status = &empty;
    return query_ask(link, &request, XPUD__REPLY__BODY_STATUS, failure);
}

enum exit_status query_status(const struct cli_options *options, query_status_fn *print)
{
    struct failure failure;
    struct link *link = link_open(options->values[OPTION_SOCKET], &failure);
    if (!link)
        return report_failure(&failure);
    bool json = options->given[OPTION_JSON] != NULL;
    Xpud__Reply *reply = query_get_status(link, &failure);
    bool ok = reply && print(reply->status, link_socket_path(link), json, &failure);
    message_free(reply);
    link_close(link);
    return ok ? EXIT_DONE : report_failure(&failure);
}
