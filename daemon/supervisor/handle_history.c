/* Requests that read the history of jobs. */
#include "daemon/store/store.h"
#include "daemon/supervisor/handlers.h"
#include "daemon/supervisor/journal_reader.h"

static void on_jobs_listed(const Xpud__JobList *jobs, const struct failure *failure, void *data)
{
    if (failure) {
        request_fail(data, failure);
        return;
    }
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_JOBS;
    reply.jobs = (Xpud__JobList *)jobs;
    request_reply(data, &reply, -1);
}

bool handle_list_jobs(struct request *request, struct failure *failure)
{
    const struct client *client = request->client;
    journal_reader_read_all(client->server);
    return store_list_jobs(client->server->store, request->message->list_jobs,
                           client_is_administrator(client) ? NULL : client->tenant->name,
                           on_jobs_listed, request, failure);
}

bool handle_get_profile(UNUSED struct request *request, struct failure *failure)
{
    return fail(failure, UNSUPPORTED, "this daemon keeps no profiles");
}
