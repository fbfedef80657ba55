/* The side that is measured, through <xpud.h> alone. */
#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/bench/sides/side.h"

struct xpud_session {
    struct bench_session base;
    xpud_connection *connection;
    xpud_context *context;
    xpud_module *module;
    const xpud_kernel *kernels[KERNEL_COUNT];
    xpud_queue *queue;
    xpud_range range;
    xpud_recording *recording;
    xpud_event *timed; /* NULL unless each job is timed */
    uint32_t timed_count;
};

static struct xpud_session *session_of(struct bench_session *base)
{
    return CONTAINER_OF(base, struct xpud_session, base);
}

xpud_queue *session_xpud_queue(struct bench_session *session)
{
    return session_of(session)->queue;
}

bool xpud_check(xpud_status status, struct failure *failure)
{
    return status == XPUD_OK || fail(failure, SYSTEM, "%s", xpud_last_error());
}

/* The kernel records the peer's user at connect time, so the uid can be restored right after. */
bool target_connect(const struct target *target, uid_t user, xpud_connection **connection,
                    struct failure *failure)
{
    uid_t self = geteuid();
    if (user && seteuid(user) < 0)
        return fail_errno(failure, "cannot become the user %u", user);
    bool connected = xpud_check(xpud_connect(target->socket, connection), failure);
    if (user && seteuid(self) < 0)
        return fail_errno(failure, "cannot become the user %u again", self);
    return connected;
}

static bool open_context(struct xpud_session *session, const struct target *target,
                         struct failure *failure)
{
    const xpud_context_options options = {.struct_size = sizeof options,
                                          .own_worker = session->base.options.own_worker};
    uint32_t device;
    return target_connect(target, session->base.options.user, &session->connection, failure) &&
           xpud_check(xpud_device_find(session->connection, text_uuid(target->uuid).text, &device),
                      failure) &&
           xpud_check(xpud_context_open(session->connection, device, &options, &session->context),
                      failure);
}

static bool load_kernels(struct xpud_session *session, const struct target *target,
                         struct failure *failure)
{
    xpud_status status =
        xpud_module_load_file(session->context, target->bundle, NULL, &session->module);
    for (enum kernel i = 0; status == XPUD_OK && i < KERNEL_COUNT; i++) {
        if (session_needs(&session->base, i))
            status = xpud_module_find_kernel(session->module, kernel_infos[i].name,
                                             &session->kernels[i]);
    }
    return xpud_check(status, failure);
}

static bool init(struct bench_session *base, const struct target *target, struct failure *failure)
{
    struct xpud_session *session = session_of(base);
    const xpud_queue_options queue = {
        .struct_size = sizeof queue,
        .priority = base->options.urgent ? XPUD_PRIORITY_HIGH : XPUD_PRIORITY_NORMAL,
        .profiling =
            base->options.timing == TIMING_JOBS ? XPUD_PROFILING_JOBS : XPUD_PROFILING_NONE,
    };
    session->range = (xpud_range){.dimensions = 1,
                                  .local = {base->group_items},
                                  .global = {(uint64_t)base->groups * base->group_items}};
    if (queue.profiling == XPUD_PROFILING_JOBS) {
        session->timed = calloc(base->options.max_pending, sizeof *session->timed);
        if (!session->timed)
            return fail_no_memory(failure);
    }
    return open_context(session, target, failure) && load_kernels(session, target, failure) &&
           xpud_check(xpud_queue_open(session->context, &queue, &session->queue), failure);
}

static void fini(struct bench_session *base)
{
    struct xpud_session *session = session_of(base);
    xpud_recording_close(session->recording);
    xpud_queue_close(session->queue);
    xpud_module_unload(session->module);
    xpud_context_close(session->context);
    xpud_disconnect(session->connection);
    free(session->timed);
}

static bool alloc(struct bench_session *base, enum memory kind, size_t size, void **pointer,
                  struct failure *failure)
{
    xpud_memory_kind own = kind == MEMORY_PINNED ? XPUD_MEMORY_HOST : XPUD_MEMORY_DEVICE;
    return xpud_check(xpud_alloc(session_of(base)->context, own, size, pointer), failure);
}

static bool free_block(struct bench_session *base, UNUSED enum memory kind, void *pointer,
                       struct failure *failure)
{
    return xpud_check(xpud_free(session_of(base)->context, pointer), failure);
}

static size_t describe_args(const struct bench_launch *job, xpud_arg args[3])
{
    size_t count = kernel_infos[job->kernel].arg_count;
    if (count > 0) {
        args[0] = xpud_arg_pointer(job->result);
        args[1] = xpud_arg_u32(job->value);
        args[2] = xpud_arg_u32(job->length);
    }
    return count;
}

static bool launch(struct bench_session *base, const struct bench_launch *job,
                   struct failure *failure)
{
    struct xpud_session *session = session_of(base);
    xpud_arg args[3];
    size_t count = describe_args(job, args);
    xpud_event *event = session->timed ? &session->timed[session->timed_count] : NULL;
    xpud_status status = xpud_launch(session->queue, session->kernels[job->kernel], &session->range,
                                     args, count, event);
    session->timed_count += event && status == XPUD_OK;
    return xpud_check(status, failure);
}

static bool copy(struct bench_session *base, void *destination, const void *source, size_t size,
                 struct failure *failure)
{
    return xpud_check(xpud_copy(session_of(base)->queue, destination, source, size, NULL), failure);
}

static bool replay(struct bench_session *base, struct failure *failure)
{
    struct xpud_session *session = session_of(base);
    return xpud_check(xpud_replay(session->queue, session->recording, NULL), failure);
}

static bool wait_all(struct bench_session *base, uint64_t *device_ns, struct failure *failure)
{
    struct xpud_session *session = session_of(base);
    if (!xpud_check(xpud_queue_wait(session->queue, XPUD_FOREVER), failure))
        return false;
    *device_ns = 0;
    for (uint32_t i = 0; i < session->timed_count; i++) {
        uint64_t duration_ns;
        if (!xpud_check(xpud_event_duration(session->timed[i], &duration_ns), failure))
            return false;
        *device_ns += duration_ns;
    }
    session->timed_count = 0;
    return true;
}

static bool record(struct bench_session *base, const struct bench_launch steps[RECORDED_LAUNCHES],
                   struct failure *failure)
{
    struct xpud_session *session = session_of(base);
    xpud_status status = xpud_recording_open(session->context, &session->recording);
    for (size_t i = 0; status == XPUD_OK && i < RECORDED_LAUNCHES; i++) {
        xpud_arg args[3];
        size_t count = describe_args(&steps[i], args);
        status = xpud_record_launch(session->recording, session->kernels[steps[i].kernel],
                                    &session->range, args, count, NULL);
    }
    return xpud_check(status, failure);
}

static bool redirect(struct bench_session *base, uint32_t step, uint32_t *result,
                     struct failure *failure)
{
    return xpud_check(
        xpud_recording_set_arg(session_of(base)->recording, step, 0, xpud_arg_pointer(result)),
        failure);
}

const struct side side_xpud = {
    .name = "xpud",
    .session_bytes = sizeof(struct xpud_session),
    .init = init,
    .fini = fini,
    .alloc = alloc,
    .free = free_block,
    .launch = launch,
    .copy = copy,
    .replay = replay,
    .wait = wait_all,
    .record = record,
    .redirect = redirect,
};
