#include "daemon/supervisor/requests/handle_suspension.h"

bool handle_suspend(struct request *request, struct failure *failure)
{
    return client_find_tenant(request->client, request->message->suspend->tenant,
                              "suspend another tenant", failure) &&
           fail(failure, UNSUPPORTED, "no device of this daemon can move its memory to the host");
}

bool handle_resume(struct request *request, struct failure *failure)
{
    if (!client_find_tenant(request->client, request->message->resume->tenant,
                            "resume another tenant", failure))
        return false;
    request_succeed(request);
    return true;
}
