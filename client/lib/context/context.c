#include "client/lib/context/context.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/base/options.h"
#include "client/lib/job/staging.h"
#include "client/lib/memory/allocator.h"
#include "client/lib/memory/dedicated.h"
#include "client/lib/memory/mapping.h"
#include "client/lib/memory/retire.h"

static bool open_in_daemon(xpud_context *context, bool own_worker, struct failure *failure)
{
    Xpud__OpenContext open = XPUD__OPEN_CONTEXT__INIT;
    open.own_worker = own_worker;
    open.device = context->device->info.index;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_CONTEXT};
    call.request.body_case = XPUD__REQUEST__BODY_OPEN_CONTEXT;
    call.request.open_context = &open;
    bool ok = link_call(context->connection->link, &call, failure);
    if (ok)
        context->id = call.reply->context->context;
    link_call_fini(&call);
    return ok;
}

static void close_in_daemon(xpud_context *context)
{
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = context->id;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_CLOSE_CONTEXT;
    request.close_context = &handle;
    struct failure ignored;
    link_tell(context->connection->link, &request, &ignored);
}

static size_t choose_copy_threads(enum cores cores)
{
    const char *text = secure_getenv("XPUD_COPY_THREADS");
    unsigned long wanted = text ? strtoul(text, NULL, 10) : 0;
    if (wanted == 0)
        wanted = cores == CORES_SPARE ? STAGING_SLABS : 1;
    return MIN(wanted, STAGING_SLABS);
}

static xpud_context *context_new(xpud_connection *connection, const struct device *device,
                                 const xpud_context_options *options, struct failure *failure)
{
    xpud_context *context = calloc(1, sizeof *context);
    if (!context || !(context->pool = pool_new())) {
        free(context);
        fail_no_memory(failure);
        return NULL;
    }
    context->refs = 1;
    context->connection = xpud_connection_retain(connection);
    context->device = device;
    const char *no_pinned = secure_getenv("XPUD_NO_PINNED");
    context->no_pinned = no_pinned && no_pinned[0] && strcmp(no_pinned, "0") != 0;
    context->cores = spin_judge_cores(device->properties);
    context->copy_threads = choose_copy_threads(context->cores);
    context->scope = (struct job_scope){device->properties, memory_check_range, context};
    pthread_mutex_init(&context->lock, NULL);
    list_init(&context->queues);
    list_init(&context->retired);
    list_init(&context->batch);
    list_init(&context->runaway_lanes);
    trimmer_init(&context->trimmer, options->idle_trim_ns);
    if (open_in_daemon(context, options->own_worker, failure))
        return context;
    xpud_context_close(context);
    return NULL;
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
    const struct device *found = device_get(connection, device, &failure);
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
    trimmer_stop(context);
    retire_forget_lanes(context);
    retire_collect(context);
    /* Unmapped first: the daemon may give a slab to another client as soon as it has it back. */
    for (struct pool_slab slab; pool_take_any_slab(context->pool, &slab);)
        mapping_unref(slab.address);
    buffer_unmap_all(context);
    if (context->id)
        close_in_daemon(context);
    pool_free(context->pool);
    pthread_mutex_destroy(&context->lock);
    xpud_disconnect(context->connection);
    free(context);
}

const xpud_device_info *xpud_context_device(const xpud_context *context)
{
    return context ? &context->device->info : NULL;
}

xpud_connection *xpud_context_connection(const xpud_context *context)
{
    return context ? context->connection : NULL;
}

bool context_lock(xpud_context *context, struct failure *failure)
{
    if (!link_check_owner(context->connection->link, failure))
        return false;
    pthread_mutex_lock(&context->lock);
    return true;
}

void context_unlock(xpud_context *context)
{
    pthread_mutex_unlock(&context->lock);
}
