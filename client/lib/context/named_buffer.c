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

static bool publish_block(xpud_context *context, Xpud__PublishBuffer *message,
                          struct failure *failure)
{
    if (!check_name_length(message->name, failure) || !allocator_lock(&context->allocator, failure))
        return false;
    struct dedicated_block *block = dedicated_get(&context->allocator.dedicated, message->address);
    if (block) {
        message->size = block->size;
        block->has_maker_name |= !message->persistent;
    }
    allocator_unlock(&context->allocator);
    if (!block)
        return fail(failure, BAD_POINTER,
                    "only the start of a block allocated as publishable can be given a name");
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_PUBLISH_BUFFER;
    request.publish_buffer = message;
    return link_tell(context->remote.link, &request, failure);
}

xpud_status xpud_buffer_publish(xpud_context *context, void *pointer, const char *name,
                                xpud_buffer_lifetime lifetime)
{
    if (!context || !name)
        return error_null();
    Xpud__PublishBuffer message = XPUD__PUBLISH_BUFFER__INIT;
    message.context = context->remote.id;
    message.address = (uintptr_t)pointer;
    message.name = (char *)name;
    message.persistent = lifetime == XPUD_BUFFER_UNTIL_REMOVED;
    struct failure failure;
    if (!message.persistent && lifetime != XPUD_BUFFER_WITH_MAKER)
        return error_unless(fail(&failure, INVALID_ARGUMENT, "there is no lifetime %d", lifetime),
                            &failure);
    return error_unless(publish_block(context, &message, &failure), &failure);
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
    bool added = dedicated_add(&context->allocator.dedicated, &slab, opened->size);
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
    return error_unless(check_name_length(name, &failure) &&
                            link_tell(connection->link, &request, &failure),
                        &failure);
}
