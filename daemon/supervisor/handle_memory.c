/* Requests that lease and return slabs. */
#include "daemon/supervisor/handlers.h"

/* How long a lease waits for memory that others have given up but jobs may still be using. */
#define RECLAIM_PATIENCE_MS 2000

#define MAX_SLAB_BYTES (1ULL << 48)

static void refuse_lease(struct request *request, const struct failure *cause)
{
    struct server *server = request->client->server;
    if (cause->code == XPUD__CODE__OUT_OF_MEMORY && slab_reclaim(server) &&
        uv_now(&server->loop) - request->arrived_ms < RECLAIM_PATIENCE_MS)
        request_retry(request);
    else
        request_fail(request, cause);
}

static void on_slab_granted(struct call *call, const struct answer *answer)
{
    struct request *request = CONTAINER_OF(call, struct request, call);
    const struct slab *slab = map_find(&request->context->slabs, request->slab_address);
    struct failure failure;
    if (answer->failure || !slab) {
        context_remove_slab(request->context, request->slab_address, &failure);
        request_fail(request, answer->failure ? answer->failure : &failure);
        return;
    }
    Xpud__Slab description = XPUD__SLAB__INIT;
    description.address = slab->address;
    description.size = slab->spec.size;
    description.kind = slab->spec.kind;
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_SLAB;
    reply.slab = &description;
    request_reply(request, &reply,
                  slab->spec.kind == XPUD__MEMORY_KIND__MEMORY_DEVICE ? -1 : slab->fd);
}

/* The client hears of the slab only once the worker has, or its first job could be refused. */
static void on_slab_ready(void *data, struct slab *slab, const struct failure *cause)
{
    struct request *request = data;
    struct failure failure;
    if (cause) {
        refuse_lease(request, cause);
    } else if (context_add_slab(request->context, slab, &failure)) {
        request->slab_address = slab->address;
        context_send_grant(request->context, slab->id, &request->call, on_slab_granted);
    } else {
        request_fail(request, &failure);
    }
}

bool handle_lease_slab(struct request *request, struct failure *failure)
{
    const Xpud__LeaseSlab *lease = request->message->lease_slab;
    if (!memory_kind_name(lease->kind))
        return fail(failure, INVALID_ARGUMENT, "there is no kind of memory %d", lease->kind);
    if (lease->size == 0)
        return fail(failure, INVALID_ARGUMENT, "a slab cannot be empty");
    if (lease->size > MAX_SLAB_BYTES)
        return fail(failure, OUT_OF_MEMORY, "no device has %s", text_bytes(lease->size).text);
    if (!request_use_context(request, lease->context, failure))
        return false;

    const struct slab_spec spec = {
        .kind = lease->kind,
        .size = round_up(lease->size, SLAB_UNIT_BYTES),
        .device_read_only =
            lease->device_read_only && lease->kind == XPUD__MEMORY_KIND__MEMORY_SHARED,
        .lowest_address = lease->lowest_address,
    };
    slab_acquire(request->context->worker, &spec, on_slab_ready, request);
    return true;
}

bool handle_return_slab(struct request *request, struct failure *failure)
{
    const Xpud__ReturnSlab *message = request->message->return_slab;
    if (!request_find_context(request, message->context, failure) ||
        !context_remove_slab(request->context, message->address, failure))
        return false;
    request_succeed(request);
    return true;
}
