#include "daemon/supervisor/requests/handle_reload.h"

bool handle_reload(struct request *request, struct failure *failure)
{
    struct model *model = request->model;
    if (!client_is_administrator(request->client))
        return fail(failure, DENIED, "only an administrator may reload the configuration");
    list_append(&model->reload_requests, &request->link);
    model->start_reload(model->owner);
    return true;
}

void reload_answer_all(struct list *requests, Xpud__Reloaded *reloaded)
{
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_RELOADED;
    reply.reloaded = reloaded;
    while (!list_is_empty(requests))
        request_reply(CONTAINER_OF(list_shift(requests), struct request, link), &reply, -1);
}

void reload_fail_all(struct list *requests, const struct failure *failure)
{
    while (!list_is_empty(requests))
        request_fail(CONTAINER_OF(list_shift(requests), struct request, link), failure);
}
