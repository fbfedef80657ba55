#include "client/lib/memory/dedicated.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/memory/lease.h"
#include "client/lib/memory/mapping.h"
#include "client/lib/memory/retire.h"

/* One for each opening, so that freeing needs no memory. */
struct buffer {
    xpud_context *context;
    struct pool_slab slab;
    uint64_t size;
    bool named_by_maker;
    struct buffer *again; /* another opening of the same buffer */
    struct retiree retiree;
};

bool buffer_add(xpud_context *context, const struct pool_slab *slab, uint64_t size)
{
    struct buffer *first = map_find(&context->buffers, slab->address);
    struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer || (!first && !map_insert(&context->buffers, slab->address, buffer))) {
        free(buffer);
        return false;
    }
    *buffer = (struct buffer){.context = context, .slab = *slab, .size = size};
    if (first) {
        buffer->again = first->again;
        first->again = buffer;
    }
    return true;
}

bool buffer_find_block(const xpud_context *context, uint64_t address, struct pool_block *block)
{
    const struct buffer *buffer = map_find_at_or_below(&context->buffers, address);
    if (!buffer || address - buffer->slab.address >= buffer->size)
        return false;
    *block = (struct pool_block){buffer->slab.address, buffer->size, buffer->slab.heap};
    return true;
}

static struct buffer *take_one_opening(xpud_context *context, uint64_t address)
{
    struct buffer *first = map_find(&context->buffers, address);
    if (!first || !first->again)
        return map_remove(&context->buffers, address);
    struct buffer *second = first->again;
    first->again = second->again;
    return second;
}

static void release_buffer(struct retiree *retiree)
{
    struct buffer *buffer = CONTAINER_OF(retiree, struct buffer, retiree);
    lease_return(buffer->context, &buffer->slab);
    buffer->context->trimmer.leaving_bytes -= buffer->slab.size;
    trimmer_publish(buffer->context);
    free(buffer);
}

bool buffer_retire(xpud_context *context, uint64_t address)
{
    struct buffer *buffer = take_one_opening(context, address);
    if (!buffer)
        return false;
    /* The slab goes back only after the submitted jobs, but the name must be free at once. */
    if (buffer->named_by_maker)
        lease_withdraw_names(context, buffer->slab.address);
    context->trimmer.leaving_bytes += buffer->slab.size;
    retire_object(context, &buffer->retiree, release_buffer);
    return true;
}

static bool slab_holds(const struct buffer *buffer, uint64_t address)
{
    return buffer && address - buffer->slab.address < buffer->slab.size;
}

static bool retired_one_holds(const struct list *retirees, uint64_t address)
{
    list_for_each (retiree, retirees, struct retiree, node) {
        if (retiree->release == release_buffer &&
            slab_holds(CONTAINER_OF(retiree, struct buffer, retiree), address))
            return true;
    }
    return false;
}

bool buffer_covers(const xpud_context *context, uint64_t address)
{
    return slab_holds(map_find_at_or_below(&context->buffers, address), address) ||
           retired_one_holds(&context->retired, address) ||
           retired_one_holds(&context->batch, address);
}

void buffer_unmap_all(xpud_context *context)
{
    while (context->buffers.count > 0) {
        uint64_t address = context->buffers.entries[0].key;
        mapping_unref(address);
        free(take_one_opening(context, address));
    }
    map_fini(&context->buffers);
}

/* ---- Names ---- */

/* The daemon checks too, but a name too long for a packet would not reach it. */
static bool check_length(const char *name, struct failure *failure)
{
    return strnlen(name, LIMIT_NAME_BYTES + 1) <= LIMIT_NAME_BYTES ||
           fail(failure, LIMIT, "a buffer's name has at most %d bytes", LIMIT_NAME_BYTES);
}

static bool publish(xpud_context *context, Xpud__PublishBuffer *message, struct failure *failure)
{
    if (!check_length(message->name, failure) || !context_lock(context, failure))
        return false;
    struct buffer *buffer = map_find(&context->buffers, message->address);
    if (buffer) {
        message->size = buffer->size;
        buffer->named_by_maker |= !message->persistent;
    }
    context_unlock(context);
    if (!buffer)
        return fail(failure, BAD_POINTER,
                    "only the start of a block allocated as publishable can be given a name");
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_PUBLISH_BUFFER;
    request.publish_buffer = message;
    return link_tell(context->connection->link, &request, failure);
}

xpud_status xpud_buffer_publish(xpud_context *context, void *pointer, const char *name,
                                xpud_buffer_lifetime lifetime)
{
    if (!context || !name)
        return error_null();
    Xpud__PublishBuffer message = XPUD__PUBLISH_BUFFER__INIT;
    message.context = context->id;
    message.address = (uintptr_t)pointer;
    message.name = (char *)name;
    message.persistent = lifetime == XPUD_BUFFER_UNTIL_REMOVED;
    struct failure failure;
    if (!message.persistent && lifetime != XPUD_BUFFER_WITH_MAKER)
        return error_unless(fail(&failure, INVALID_ARGUMENT, "there is no lifetime %d", lifetime),
                            &failure);
    return error_unless(publish(context, &message, &failure), &failure);
}

static bool adopt(xpud_context *context, const Xpud__OpenedBuffer *opened, int fd,
                  struct failure *failure)
{
    struct pool_slab slab;
    if (!opened->slab)
        return fail(failure, PROTOCOL, "the daemon sent a buffer with no slab");
    if (!lease_adopt(opened->slab, fd, &slab, failure)) {
        lease_give_back(context, slab.address);
        return false;
    }
    pthread_mutex_lock(&context->lock);
    bool added = buffer_add(context, &slab, opened->size);
    pthread_mutex_unlock(&context->lock);
    if (!added)
        lease_return(context, &slab);
    return added || fail_no_memory(failure);
}

xpud_status xpud_buffer_open(xpud_context *context, const char *name, void **pointer, size_t *size)
{
    if (pointer)
        *pointer = NULL;
    if (!context || !name || !pointer)
        return error_null();
    struct failure failure;
    if (!check_length(name, &failure))
        return error_report(&failure);
    Xpud__OpenBuffer message = XPUD__OPEN_BUFFER__INIT;
    message.context = context->id;
    message.name = (char *)name;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_BUFFER};
    call.request.body_case = XPUD__REQUEST__BODY_OPEN_BUFFER;
    call.request.open_buffer = &message;
    bool ok = link_call(context->connection->link, &call, &failure) &&
              adopt(context, call.reply->buffer, call.reply_fd, &failure);
    if (ok) {
        *pointer = address_to_pointer(call.reply->buffer->slab->address);
        if (size)
            *size = call.reply->buffer->size;
    }
    link_call_fini(&call);
    return error_unless(ok, &failure);
}

xpud_status xpud_buffer_remove(xpud_connection *connection, const char *name)
{
    if (!connection || !name)
        return error_null();
    Xpud__RemoveBuffer message = XPUD__REMOVE_BUFFER__INIT;
    message.name = (char *)name;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_REMOVE_BUFFER;
    request.remove_buffer = &message;
    struct failure failure;
    return error_unless(
        check_length(name, &failure) && link_tell(connection->link, &request, &failure), &failure);
}
