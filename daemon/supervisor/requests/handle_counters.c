#include "daemon/supervisor/requests/handle_counters.h"

#include "daemon/supervisor/queues/counter_set.h"

static void on_granted(struct call *call, const struct answer *answer)
{
    struct request *request = CONTAINER_OF(call, struct request, call);
    struct counter_set *set = request->counter_set;
    if (answer->failure) {
        context_drop_counters(request->context, set);
        request_fail(request, answer->failure);
    } else {
        Xpud__Counters counters = XPUD__COUNTERS__INIT;
        counters.counters = set->id;
        counters.count = set->count;
        Xpud__Reply reply = XPUD__REPLY__INIT;
        reply.body_case = XPUD__REPLY__BODY_COUNTERS;
        reply.counters = &counters;
        request_reply_with_fds(request, &reply, set->fds, COUNTER_FD_COUNT);
    }
    counter_set_unref(set);
}

bool handle_open_counters(struct request *request, struct failure *failure)
{
    const Xpud__OpenCounters *open = request->message->open_counters;
    struct tenant *tenant = request->client->tenant;
    if (!request_use_context(request, open->context, failure))
        return false;
    struct counter_set *set = open->name[0] ? counter_set_find(tenant, open->name, failure)
                                            : counter_set_new(tenant, open->count, failure);
    if (!set)
        return false;
    if (!context_hold_counters(request->context, set, failure)) {
        counter_set_unref(set);
        return false;
    }
    request->counter_set = set;
    context_send_counters(request->context, set, &request->call, on_granted);
    return true;
}

static struct counter_set *find_set(struct request *request, uint64_t context, uint64_t id,
                                    struct failure *failure)
{
    return request_find_context(request, context, failure)
               ? context_find_counters(request->context, id, failure)
               : NULL;
}

bool handle_publish_counters(struct request *request, struct failure *failure)
{
    const Xpud__PublishCounters *publish = request->message->publish_counters;
    struct counter_set *set = find_set(request, publish->context, publish->counters, failure);
    if (!set || !counter_set_publish(set, publish->name, failure))
        return false;
    request_succeed(request);
    return true;
}

bool handle_close_counters(struct request *request, struct failure *failure)
{
    const Xpud__CountersHandle *handle = request->message->close_counters;
    struct counter_set *set = find_set(request, handle->context, handle->counters, failure);
    if (!set)
        return false;
    context_drop_counters(request->context, set);
    request_succeed(request);
    return true;
}
