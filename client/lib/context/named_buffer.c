/*
 * The public functions on named buffers, which the processes of one tenant share. The daemon keeps
 * the names. In this process a named buffer is a dedicated block (memory/dedicated.h).
 */
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/context/context.h"
#include "client/lib/memory/lease.h"

/* The daemon checks a name's length too, but a name too long for a packet would not reach it. */
static bool check_name_length(const char *name, struct failure *failure)
{
    return strnlen(name, LIMIT_NAME_BYTES + 1) <= LIMIT_NAME_BYTES ||
           fail(failure, LIMIT, "a buffer's name has at most %d bytes", LIMIT_NAME_BYTES);
}

/* Says in `message` where the block at `address` lies. The allocator's lock is held. */
typedef bool locate_fn(struct block_allocator *allocator, uint64_t address,
                       Xpud__PublishBuffer *message, struct failure *failure);

static bool locate_dedicated(struct block_allocator *allocator, uint64_t address,
                             Xpud__PublishBuffer *message, struct failure *failure)
{
    struct dedicated_block *block = dedicated_get(&allocator->dedicated, address);
    if (!block)
        return fail(failure, BAD_POINTER,
                    "only the start of a block allocated as publishable can be given a name");
    message->address = block->slab.address;
    message->offset = address - block->slab.address;
    message->size = block->size;
    block->has_maker_name |= !message->persistent;
    return true;
}

static bool locate_any(struct block_allocator *allocator, uint64_t address,
                       Xpud__PublishBuffer *message, struct failure *failure)
{
    struct pool_block block;
    struct pool_slab slab;
    if (!allocator_find_block(allocator, address, &block) || block.address != address ||
        heap_kind(block.heap) == XPUD_MEMORY_SHARED ||
        variables_cover(&allocator->variables, address))
        return fail(failure, BAD_POINTER,
                    "only the start of a block of host or device memory can be given a name");
    if (!pool_share_block(allocator->pool, address, &slab))
        return locate_dedicated(allocator, address, message, failure);
    message->address = slab.address;
    message->offset = address - slab.address;
    message->size = block.size;
    return true;
}

static xpud_status publish_block(xpud_context *context, void *pointer, const char *name,
                                 bool persistent, locate_fn *locate)
{
    if (!context || !name)
        return error_null();
    Xpud__PublishBuffer message = XPUD__PUBLISH_BUFFER__INIT;
    message.context = context->remote.id;
    message.name = (char *)name;
    message.persistent = persistent;
    struct failure failure;
    if (!check_name_length(name, &failure) || !allocator_lock(&context->allocator, &failure))
        return error_report(&failure);
    bool located = locate(&context->allocator, (uintptr_t)pointer, &message, &failure);
    allocator_unlock(&context->allocator);

    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_PUBLISH_BUFFER;
    request.publish_buffer = &message;
    return error_unless(located && link_tell(context->remote.link, &request, &failure), &failure);
}

xpud_status xpud_buffer_publish(xpud_context *context, void *pointer, const char *name,
                                xpud_buffer_lifetime lifetime)
{
    struct failure failure;
    bool persistent = lifetime == XPUD_BUFFER_UNTIL_REMOVED;
    if (!persistent && lifetime != XPUD_BUFFER_WITH_MAKER)
        return error_unless(fail(&failure, INVALID_ARGUMENT, "there is no lifetime %d", lifetime),
                            &failure);
    return publish_block(context, pointer, name, persistent, locate_dedicated);
}

xpud_status xpud_buffer_publish_any(xpud_context *context, void *pointer, const char *name)
{
    return publish_block(context, pointer, name, false, locate_any);
}

static bool add_opened_buffer(xpud_context *context, const Xpud__OpenedBuffer *opened, int fd,
                              struct failure *failure)
{
    struct pool_slab slab;
    if (!opened->slab)
        return fail(failure, PROTOCOL, "the daemon sent a buffer with no slab");
    if (!lease_map(opened->slab, fd, &slab, failure)) {
        lease_return_unmapped(&context->remote, slab.address);
        return false;
    }
    pthread_mutex_lock(&context->allocator.lock);
    bool added = dedicated_add(&context->allocator.dedicated, &slab, slab.address + opened->offset,
                               opened->size);
    pthread_mutex_unlock(&context->allocator.lock);
    if (!added)
        lease_return(&context->remote, &slab);
    return added || fail_no_memory(failure);
}

xpud_status xpud_buffer_open(xpud_context *context, const char *name, void **pointer, size_t *size)
{
    if (pointer)
        *pointer = NULL;
    if (!context || !name || !pointer)
        return error_null();
    struct failure failure;
    if (!check_name_length(name, &failure))
        return error_report(&failure);
    Xpud__OpenBuffer message = XPUD__OPEN_BUFFER__INIT;
    message.context = context->remote.id;
    message.name = (char *)name;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_BUFFER};
    call.request.body_case = XPUD__REQUEST__BODY_OPEN_BUFFER;
    call.request.open_buffer = &message;
    bool ok = link_call(context->remote.link, &call, &failure) &&
              add_opened_buffer(context, call.reply->buffer, call.reply_fd, &failure);
    if (ok) {
        *pointer =
            address_to_pointer(call.reply->buffer->slab->address + call.reply->buffer->offset);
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
    return error_unless(check_name_length(name, &failure) &&
                            link_tell(connection->link, &request, &failure),
                        &failure);
}
