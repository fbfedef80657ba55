#include "daemon/supervisor/requests/handle_memory.h"

#include "daemon/supervisor/memory/buffer.h"
#include "daemon/supervisor/memory/context_slabs.h"
#include "daemon/supervisor/requests/reclaim.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

#define MAX_SLAB_BYTES (1ULL << 48)

static void refuse_lease(struct request *request, const struct failure *cause)
{
    const Xpud__LeaseSlab *lease = request->message->body_case == XPUD__REQUEST__BODY_LEASE_SLAB
                                       ? request->message->lease_slab
                                       : NULL;
    struct failure refusal = *cause;
    if (lease && memory_is_coming_back(request, lease->kind, lease->size, &refusal))
        request_retry(request);
    else
        request_fail(request, &refusal);
}

static void reply_with_slab(struct request *request, struct slab *slab)
{
    Xpud__Slab description = XPUD__SLAB__INIT;
    description.address = slab->address;
    description.size = slab->spec.size;
    description.kind = slab->spec.kind;
    description.identity = request->model->services.started_ns + slab_origin(slab)->id;
    description.device_read_only = slab->spec.device_read_only;
    Xpud__OpenedBuffer buffer = XPUD__OPENED_BUFFER__INIT;
    buffer.slab = &description;
    buffer.size = request->grant.buffer_size;
    buffer.offset = request->grant.buffer_offset;

    Xpud__Reply reply = XPUD__REPLY__INIT;
    if (request->message->body_case == XPUD__REQUEST__BODY_OPEN_BUFFER) {
        reply.body_case = XPUD__REPLY__BODY_BUFFER;
        reply.buffer = &buffer;
    } else {
        reply.body_case = XPUD__REPLY__BODY_SLAB;
        reply.slab = &description;
    }
    request_reply(request, &reply,
                  slab->spec.kind == XPUD__MEMORY_KIND__MEMORY_DEVICE ? -1 : slab_origin(slab)->fd);
}

static void on_slab_granted(struct call *call, const struct answer *answer)
{
    struct request *request = CONTAINER_OF(call, struct request, call);
    struct failure failure;
    struct slab *slab = context_find_slab(request->context, request->grant.address, &failure);
    if (slab && !slab->lost && !answer->failure) {
        reply_with_slab(request, slab);
        return;
    }
    if (slab && slab->lost)
        fail(&failure, MEMORY_LOST, "that memory did not survive a fault");
    else if (answer->failure)
        failure = *answer->failure;
    struct failure ignored;
    context_remove_slab(request->context, request->grant.address, &ignored);
    request_fail(request, &failure);
}

/* The client hears of the slab only once the worker has, or its first job could be refused. */
static void grant_slab_and_reply(struct request *request, struct slab *slab)
{
    struct failure failure;
    request->grant.address = slab->address;
    if (context_add_slab(request->context, slab, &failure))
        context_send_grant(request->context, slab->id, &request->call, on_slab_granted);
    else
        request_fail(request, &failure);
}

void answer_with_slab(void *data, struct slab *slab, const struct failure *cause)
{
    if (cause)
        refuse_lease(data, cause);
    else
        grant_slab_and_reply(data, slab);
}

/* A request that is run again has brought its page already. */
static bool take_spare_page(struct request *request, struct failure *failure)
{
    struct context *context = request->context;
    if (!context->spare_page)
        context->spare_page = spare_page_map(request->fd, failure);
    return context->spare_page != NULL;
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
    if (!request_use_context(request, lease->context, failure) ||
        (lease->has_spare_page && !take_spare_page(request, failure)))
        return false;

    const struct slab_spec spec = {
        .context = request->context->id,
        .kind = lease->kind,
        .size = round_up(lease->size, SLAB_UNIT_BYTES),
        .device_read_only =
            lease->device_read_only && lease->kind == XPUD__MEMORY_KIND__MEMORY_SHARED,
        .publishable = lease->publishable,
        .lowest_address = lease->lowest_address,
        .budget = request->client->limits.budget,
    };
    slab_acquire(request->context->worker, &spec, answer_with_slab, request);
    return true;
}

bool handle_return_slab(struct request *request, struct failure *failure)
{
    const Xpud__ReturnSlab *message = request->message->return_slab;
    if (!request_find_context(request, message->context, failure))
        return false;
    struct slab *slab = context_find_slab(request->context, message->address, failure);
    if (!slab)
        return false;
    if (message->names_only)
        buffer_remove_made_by(request->context, slab, &message->offset);
    else
        context_remove_slab(request->context, message->address, failure);
    request_succeed(request);
    return true;
}
