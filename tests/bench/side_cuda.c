/*
 * The baseline on an NVIDIA GPU: the driver API with its default settings, a cubin, one
 * non-blocking stream, reused events, and waits that spin.
 */
#include <stdlib.h>
#include <string.h>

#include "daemon/backend/cuda/api.h"
#include "proto/util.h"
#include "tests/bench/side.h"

struct timer {
    struct cu_event *start;
    struct cu_event *end;
};

struct cuda_session {
    struct session base;
    int device;
    struct cu_context *context;
    struct cu_module *module;
    struct cu_function *kernels[KERNEL_COUNT];
    struct cu_stream *stream;
    uint32_t timed_count;
    uint32_t timer_count; /* they are made on first use, which the warm-up is */
    struct timer timers[];
};

static bool check(enum cu_result result, const char *what, struct failure *failure)
{
    return result == CU_OK || fail_cuda(failure, result, "cannot %s", what);
}

static bool enter_context(const struct target *target, int *device, struct cu_context **context,
                          struct failure *failure)
{
    if (!cuda_load(CUDA_LIBRARY, failure))
        return false;
    for (int ordinal = 0; cuda.device_get(device, ordinal) == CU_OK; ordinal++) {
        uint8_t uuid[UUID_BYTES];
        if (cuda.device_uuid(uuid, *device) == CU_OK && memcmp(uuid, target->uuid, UUID_BYTES) == 0)
            return check(cuda.context_retain(context, *device), "create a context", failure) &&
                   check(cuda.context_set(*context), "use the context", failure);
    }
    return fail(failure, NO_DEVICE, "the NVIDIA driver does not have the daemon's device");
}

static bool write_cubin(const struct target *target, const struct blob *ptx,
                        struct failure *failure)
{
    if (ptx->size == 0)
        return fail(failure, BAD_MODULE, "%s has no PTX", target->bundle);
    struct cu_link *link;
    if (!check(cuda.link_create(0, NULL, NULL, &link), "start the linker", failure))
        return false;
    void *cubin;
    size_t size;
    enum cu_result result =
        cuda.link_add(link, CU_LINK_INPUT_PTX, ptx->data, ptx->size + 1, "PTX", 0, NULL, NULL);
    bool written = check(result, "compile the kernels", failure) &&
                   check(cuda.link_complete(link, &cubin, &size), "link the kernels", failure) &&
                   target_write_image(target, cubin, size, failure);
    cuda.link_destroy(link);
    return written;
}

static bool prepare(const struct target *target, struct failure *failure)
{
    int device;
    struct cu_context *context;
    if (!enter_context(target, &device, &context, failure))
        return false;
    struct blob spirv;
    struct blob ptx;
    bool prepared =
        target_read_bundle(target, &spirv, &ptx, failure) && write_cubin(target, &ptx, failure);
    blob_fini(&spirv);
    blob_fini(&ptx);
    cuda.context_release(device);
    return prepared;
}

/* The context takes all that was made in it along. */
static void session_close(struct session *base)
{
    struct cuda_session *session = CONTAINER_OF(base, struct cuda_session, base);
    if (session->context)
        cuda.context_release(session->device);
    free(session);
}

static bool load_kernels(struct cuda_session *session, const struct target *target,
                         struct failure *failure)
{
    struct blob image;
    if (!file_read(target->image, LIMIT_COMPILED_BYTES, &image, failure))
        return false;
    enum cu_result result = cuda.module_load(&session->module, image.data, 0, NULL, NULL);
    for (size_t i = 0; result == CU_OK && i < KERNEL_COUNT; i++)
        result = cuda.module_function(&session->kernels[i], session->module, kernel_names[i]);
    blob_fini(&image);
    return check(result, "load the kernels", failure);
}

static struct session *session_open(const struct target *target, uint32_t max_pending,
                                    struct failure *failure)
{
    struct cuda_session *session = calloc(1, sizeof *session + max_pending * sizeof(struct timer));
    if (!session) {
        fail_no_memory(failure);
        return NULL;
    }
    void *result;
    if (!enter_context(target, &session->device, &session->context, failure) ||
        !load_kernels(session, target, failure) ||
        !check(cuda.host_alloc(&result, sizeof(uint32_t)), "allocate memory", failure) ||
        !check(cuda.stream_create(&session->stream, CU_STREAM_NONBLOCKING, 0), "create a stream",
               failure)) {
        session_close(&session->base);
        return NULL;
    }
    session->base = (struct session){&side_cuda, result};
    return &session->base;
}

static bool launch_untimed(struct cuda_session *session, enum kernel kernel, uint32_t value,
                           struct failure *failure)
{
    void *params[] = {&session->base.result, &value};
    return check(
        cuda.launch(session->kernels[kernel], 1, 1, 1, 1, 1, 1, 0, session->stream, params, NULL),
        "launch", failure);
}

static bool launch(struct session *base, enum kernel kernel, uint32_t value, bool timed,
                   struct failure *failure)
{
    struct cuda_session *session = CONTAINER_OF(base, struct cuda_session, base);
    if (!timed)
        return launch_untimed(session, kernel, value, failure);
    struct timer *timer = &session->timers[session->timed_count++];
    if (session->timed_count > session->timer_count) {
        if (!check(cuda.event_create(&timer->start, CU_EVENT_TIMED), "create an event", failure) ||
            !check(cuda.event_create(&timer->end, CU_EVENT_TIMED), "create an event", failure))
            return false;
        session->timer_count++;
    }
    return check(cuda.event_record(timer->start, session->stream), "record an event", failure) &&
           launch_untimed(session, kernel, value, failure) &&
           check(cuda.event_record(timer->end, session->stream), "record an event", failure);
}

static bool wait_all(struct session *base, uint64_t *device_ns, struct failure *failure)
{
    struct cuda_session *session = CONTAINER_OF(base, struct cuda_session, base);
    *device_ns = 0;
    if (session->timed_count == 0)
        return check(cuda.stream_wait(session->stream), "wait for the stream", failure);

    /* Asking for the duration until there is one saves a call, and overlaps later launches. */
    for (uint32_t i = 0; i < session->timed_count; i++) {
        float duration_ms;
        enum cu_result result;
        do {
            result =
                cuda.event_elapsed(&duration_ms, session->timers[i].start, session->timers[i].end);
        } while (result == CU_NOT_READY);
        if (!check(result, "read a duration", failure))
            return false;
        *device_ns += (uint64_t)((double)duration_ms * NS_PER_MS);
    }
    session->timed_count = 0;
    return true;
}

const struct side side_cuda = {
    .name = "cuda",
    .library = CUDA_LIBRARY,
    .prepare = prepare,
    .open = session_open,
    .close = session_close,
    .launch = launch,
    .wait = wait_all,
};
