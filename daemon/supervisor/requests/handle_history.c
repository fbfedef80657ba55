#include "daemon/supervisor/requests/handle_history.h"

#include "daemon/history/store/store.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/programs/counts.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/report/viewer.h"

static void on_answer(const ProtobufCMessage *answer, const struct failure *failure, void *data)
{
    if (failure) {
        request_fail(data, failure);
        return;
    }
    Xpud__Reply reply = XPUD__REPLY__INIT;
    if (answer->descriptor == &xpud__job_list__descriptor) {
        reply.body_case = XPUD__REPLY__BODY_JOBS;
        reply.jobs = (Xpud__JobList *)answer;
    } else {
        reply.body_case = XPUD__REPLY__BODY_PROFILE;
        reply.profile = (Xpud__Profile *)answer;
    }
    request_reply(data, &reply, -1);
}

bool handle_list_jobs(struct request *request, struct failure *failure)
{
    const struct client *client = request->client;
    struct viewer viewer = viewer_of_client(client);
    struct tenant_key key;
    journal_reader_read_all(&request->model->workers);
    program_take_all_counts(&request->model->programs);
    return store_list_jobs(request->model->services.store, request->message->list_jobs,
                           viewer_key(&viewer, &key), on_answer, request, failure);
}

bool handle_get_profile(struct request *request, struct failure *failure)
{
    const struct client *client = request->client;
    struct viewer viewer = viewer_of_client(client);
    struct tenant_key key;
    journal_reader_read_all(&request->model->workers);
    program_take_all_counts(&request->model->programs);
    return store_get_profile(request->model->services.store, request->message->get_profile,
                             viewer_key(&viewer, &key), on_answer, request, failure);
}
