/* The side that is measured, through <xpud.h> alone. The daemon times every job, asked or not. */
#include <stdlib.h>
#include <xpud.h>

#include "proto/text.h"
#include "proto/util.h"
#include "tests/bench/side.h"

struct xpud_session {
    struct session base;
    xpud_connection *connection;
    xpud_context *context;
    xpud_module *module;
    const xpud_kernel *kernels[KERNEL_COUNT];
    xpud_queue *queue;
    uint32_t timed_count;
    xpud_event timed[];
};

static bool check(xpud_status status, struct failure *failure)
{
    return status == XPUD_OK || fail(failure, SYSTEM, "%s", xpud_last_error());
}

static void session_close(struct session *base)
{
    struct xpud_session *session = CONTAINER_OF(base, struct xpud_session, base);
    xpud_queue_close(session->queue);
    xpud_module_unload(session->module);
    xpud_context_close(session->context);
    xpud_disconnect(session->connection);
    free(session);
}

static bool session_init(struct xpud_session *session, const struct target *target,
                         struct failure *failure)
{
    uint32_t device;
    void *result;
    if (!check(xpud_connect(target->socket, &session->connection), failure) ||
        !check(xpud_device_find(session->connection, text_uuid(target->uuid).text, &device),
               failure) ||
        !check(xpud_context_open(session->connection, device, NULL, &session->context), failure) ||
        !check(xpud_module_load_file(session->context, target->bundle, NULL, &session->module),
               failure) ||
        !check(xpud_alloc(session->context, XPUD_MEMORY_SHARED, sizeof(uint32_t), &result),
               failure) ||
        !check(xpud_queue_open(session->context, NULL, &session->queue), failure))
        return false;
    session->base.result = result;
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        if (!check(xpud_module_find_kernel(session->module, kernel_names[i], &session->kernels[i]),
                   failure))
            return false;
    }
    return true;
}

static struct session *session_open(const struct target *target, uint32_t max_pending,
                                    struct failure *failure)
{
    struct xpud_session *session = calloc(1, sizeof *session + max_pending * sizeof(xpud_event));
    if (!session) {
        fail_no_memory(failure);
        return NULL;
    }
    session->base.side = &side_xpud;
    if (session_init(session, target, failure))
        return &session->base;
    session_close(&session->base);
    return NULL;
}

static bool prepare(const struct target *target, struct failure *failure)
{
    struct session *session = session_open(target, 1, failure);
    if (!session)
        return false;
    session_close(session);
    return true;
}

static bool launch(struct session *base, enum kernel kernel, uint32_t value, bool timed,
                   struct failure *failure)
{
    static const xpud_range one_item = {.dimensions = 1, .local = {1}, .global = {1}};
    struct xpud_session *session = CONTAINER_OF(base, struct xpud_session, base);
    xpud_arg args[] = {xpud_arg_pointer((void *)base->result), xpud_arg_u32(value)};
    size_t arg_count = kernel == KERNEL_EMPTY ? 0 : LENGTH(args);
    xpud_event *event = timed ? &session->timed[session->timed_count++] : NULL;
    return check(
        xpud_launch(session->queue, session->kernels[kernel], &one_item, args, arg_count, event),
        failure);
}

static bool wait_all(struct session *base, uint64_t *device_ns, struct failure *failure)
{
    struct xpud_session *session = CONTAINER_OF(base, struct xpud_session, base);
    if (!check(xpud_queue_wait(session->queue, XPUD_FOREVER), failure))
        return false;
    *device_ns = 0;
    for (uint32_t i = 0; i < session->timed_count; i++) {
        uint64_t duration_ns;
        if (!check(xpud_event_duration(session->timed[i], &duration_ns), failure))
            return false;
        *device_ns += duration_ns;
    }
    session->timed_count = 0;
    return true;
}

const struct side side_xpud = {
    .name = "xpud",
    .prepare = prepare,
    .open = session_open,
    .close = session_close,
    .launch = launch,
    .wait = wait_all,
};
