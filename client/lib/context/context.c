#include "client/lib/context/context.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/base/options.h"

static size_t choose_copy_threads(enum cores cores)
{
    const char *text = secure_getenv("XPUD_COPY_THREADS");
    unsigned long wanted = text ? strtoul(text, NULL, 10) : 0;
    if (wanted == 0)
        wanted = cores == CORES_SPARE ? STAGING_SLABS : 1;
    return MIN(wanted, STAGING_SLABS);
}

static xpud_context *context_new(xpud_connection *connection, const struct listed_device *device,
                                 const xpud_context_options *options, struct failure *failure)
{
    xpud_context *context = calloc(1, sizeof *context);
    if (!context) {
        fail_no_memory(failure);
        return NULL;
    }
    if (!remote_context_open(&context->remote, connection->link, device, options->own_worker,
                             failure) ||
        !allocator_init(&context->allocator, &context->remote, options->idle_trim_ns, failure)) {
        remote_context_close(&context->remote);
        free(context);
        return NULL;
    }
    context->refs = 1;
    pthread_mutex_init(&context->spare_staging.lock, NULL);
    context->connection = xpud_connection_retain(connection);
    const char *no_pinned = secure_getenv("XPUD_NO_PINNED");
    context->no_pinned = no_pinned && no_pinned[0] && strcmp(no_pinned, "0") != 0;
    context->copy_threads = choose_copy_threads(context->remote.cores);
    return context;
}

xpud_status xpud_context_open(xpud_connection *connection, uint32_t device,
                              const xpud_context_options *options, xpud_context **context)
{
    if (context)
        *context = NULL;
    if (!connection || !context)
        return error_null();
    struct failure failure;
    xpud_context_options chosen;
    const struct listed_device *found = connection_get_device(connection, device, &failure);
    if (found && link_check_owner(connection->link, &failure) &&
        options_copy(&chosen, sizeof chosen, options, &failure))
        *context = context_new(connection, found, &chosen, &failure);
    return error_unless(*context, &failure);
}

xpud_status xpud_open(const char *selector, xpud_context **context)
{
    if (!context)
        return error_null();
    *context = NULL;
    xpud_connection *connection;
    uint32_t device = 0;
    xpud_status status = xpud_connect(NULL, &connection);
    if (status == XPUD_OK)
        status = xpud_device_find(connection, selector, &device);
    if (status == XPUD_OK)
        status = xpud_context_open(connection, device, NULL, context);
    xpud_disconnect(connection);
    return status;
}

xpud_context *xpud_context_retain(xpud_context *context)
{
    if (context)
        atomic_fetch_add(&context->refs, 1);
    return context;
}

void xpud_context_close(xpud_context *context)
{
    if (!context || connection_is_inherited(context->connection) ||
        atomic_fetch_sub(&context->refs, 1) > 1)
        return;
    /* Unmap first: the daemon may give a slab to another client as soon as it has it back. */
    allocator_fini(&context->allocator);
    remote_context_close(&context->remote);
    xpud_disconnect(context->connection);
    pthread_mutex_destroy(&context->spare_staging.lock);
    free(context);
}

const xpud_device_info *xpud_context_device(const xpud_context *context)
{
    return context ? &context->remote.device->info : NULL;
}

xpud_connection *xpud_context_connection(const xpud_context *context)
{
    return context ? context->connection : NULL;
}
