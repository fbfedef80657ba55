#include "client/lib/connection/remote_context.h"

bool remote_context_open(struct remote_context *remote, struct link *link,
                         const struct listed_device *device, bool own_worker,
                         struct failure *failure)
{
    *remote = (struct remote_context){
        .link = link, .device = device, .cores = spin_judge_cores(device->properties)};
    Xpud__OpenContext open = XPUD__OPEN_CONTEXT__INIT;
    open.own_worker = own_worker;
    open.device = device->info.index;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_CONTEXT};
    call.request.body_case = XPUD__REQUEST__BODY_OPEN_CONTEXT;
    call.request.open_context = &open;
    bool ok = link_call(link, &call, failure);
    if (ok)
        remote->id = call.reply->context->context;
    link_call_fini(&call);
    return ok;
}

void remote_context_close(const struct remote_context *remote)
{
    if (!remote->id)
        return;
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = remote->id;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_CLOSE_CONTEXT;
    request.close_context = &handle;
    struct failure ignored;
    link_tell(remote->link, &request, &ignored);
}
