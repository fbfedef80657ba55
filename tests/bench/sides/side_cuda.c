/*
 * The baseline on an NVIDIA GPU: the driver API, a cubin, one non-blocking stream, reused events,
 * waits that spin, a graph for replays, and a memory pool that gives nothing back.
 */
#include <stdlib.h>
#include <string.h>

#include "daemon/code/ptx_convention.h"
#include "proto/base/util.h"
#include "tests/bench/sides/cuda_table.h"
#include "tests/bench/sides/side.h"

/* A launch's result, value and length, and the two parameters that our compiler adds. */
#define MAX_PARAMS 5

struct cuda_session {
    struct bench_session base;
    int device;
    struct cu_context *context;
    struct cu_module *module;
    struct cu_function *kernels[KERNEL_COUNT];
    struct cu_stream *stream;
    struct cu_pool *pool;

    struct cu_event **events; /* NULL unless it times; made on first use, which the warm-up is */
    uint32_t event_count;
    uint32_t recorded_count;

    struct cu_graph *graph;
    struct cu_graph_exec *exec;
    struct cu_graph_node *nodes[RECORDED_LAUNCHES];
    struct bench_launch steps[RECORDED_LAUNCHES];
};

static struct cuda_session *session_of(struct bench_session *base)
{
    return CONTAINER_OF(base, struct cuda_session, base);
}

static bool find_device(const struct target *target, int *device, struct failure *failure)
{
    for (int ordinal = 0; cuda.device_get(device, ordinal) == CU_OK; ordinal++) {
        uint8_t uuid[UUID_BYTES];
        if (cuda.device_uuid(uuid, *device) == CU_OK && memcmp(uuid, target->uuid, UUID_BYTES) == 0)
            return true;
    }
    return fail(failure, NO_DEVICE, "the NVIDIA driver does not have the daemon's device");
}

/* The sessions of a process share its primary context. */
static bool enter_context(struct cuda_session *session, const struct target *target,
                          struct failure *failure)
{
    struct cu_context *context;
    if (!cuda_table_load(failure) || !find_device(target, &session->device, failure) ||
        !cuda_check(cuda_more.context_flags(session->device, CU_CONTEXT_SPINS), "make waits spin",
                    failure) ||
        !cuda_check(cuda.context_retain(&context, session->device), "create a context", failure))
        return false;
    session->context = context;
    return cuda_check(cuda.context_set(context), "use the context", failure);
}

/* The module, the stream and the events go when the last session releases the context. */
static void fini(struct bench_session *base)
{
    struct cuda_session *session = session_of(base);
    if (session->exec)
        cuda.exec_destroy(session->exec);
    if (session->graph)
        cuda.graph_destroy(session->graph);
    if (session->context)
        cuda.context_release(session->device);
    free(session->events);
}

static bool write_cubin(const struct target *target, const struct blob *ptx,
                        struct failure *failure)
{
    if (ptx->size == 0)
        return fail(failure, BAD_MODULE, "%s has no PTX", target->bundle);
    struct cu_link *link;
    if (!cuda_check(cuda.link_create(0, NULL, NULL, &link), "start the linker", failure))
        return false;
    void *cubin;
    size_t size;
    bool written =
        cuda_check(cuda.link_add(link, CU_LINK_INPUT_PTX, ptx->data, strlen((char *)ptx->data) + 1,
                                 "kernels.ptx", 0, NULL, NULL),
                   "compile the kernels", failure) &&
        cuda_check(cuda.link_complete(link, &cubin, &size), "link the kernels", failure) &&
        write_whole_file(target->image, cubin, size, failure);
    cuda.link_destroy(link);
    return written;
}

static bool count_resident_items(int device, struct target *target, struct failure *failure)
{
    int multiprocessors;
    int threads;
    if (!cuda_check(cuda.device_attribute(&multiprocessors, CU_DEVICE_MULTIPROCESSORS, device),
                    "count the multiprocessors", failure) ||
        !cuda_check(cuda.device_attribute(&threads, CU_DEVICE_MULTIPROCESSOR_THREADS, device),
                    "count a multiprocessor's threads", failure))
        return false;
    target->resident_items = (uint32_t)(multiprocessors * threads);
    return true;
}

static bool prepare(struct target *target, struct failure *failure)
{
    struct cuda_session session = {0};
    struct blob spirv;
    struct blob ptx;
    bool prepared = target_read_bundle(target, &spirv, &ptx, failure) &&
                    enter_context(&session, target, failure) &&
                    count_resident_items(session.device, target, failure) &&
                    write_cubin(target, &ptx, failure);
    blob_fini(&spirv);
    blob_fini(&ptx);
    fini(&session.base);
    return prepared;
}

static bool load_kernels(struct cuda_session *session, const struct target *target,
                         struct failure *failure)
{
    struct blob image;
    if (!file_read(target->image, LIMIT_COMPILED_BYTES, &image, failure))
        return false;
    enum cu_result result = cuda.module_load(&session->module, image.data, 0, NULL, NULL);
    for (enum kernel i = 0; result == CU_OK && i < KERNEL_COUNT; i++) {
        if (!session_needs(&session->base, i))
            continue;
        char *name = ptx_entry_name(kernel_infos[i].name);
        result = name ? cuda.module_function(&session->kernels[i], session->module, name)
                      : CU_OUT_OF_MEMORY;
        free(name);
    }
    blob_fini(&image);
    return cuda_check(result, "load the kernels", failure);
}

static bool init(struct bench_session *base, const struct target *target, struct failure *failure)
{
    struct cuda_session *session = session_of(base);
    if (base->options.timing != TIMING_NONE) {
        session->events = calloc(base->options.max_pending, 2 * sizeof *session->events);
        if (!session->events)
            return fail_no_memory(failure);
    }
    return enter_context(session, target, failure) && load_kernels(session, target, failure) &&
           cuda_check(cuda.stream_create(&session->stream, CU_STREAM_NONBLOCKING, 0),
                      "create a stream", failure);
}

/* ---- Memory ---- */

static enum cu_result pool_alloc(struct cuda_session *session, uint64_t *address, size_t size)
{
    if (!session->pool) {
        uint64_t threshold = UINT64_MAX;
        enum cu_result result = cuda_more.default_pool(&session->pool, session->device);
        if (result == CU_OK)
            result = cuda_more.pool_set(session->pool, CU_POOL_RELEASE_THRESHOLD, &threshold);
        if (result != CU_OK)
            return result;
    }
    return cuda_more.pool_alloc(address, size, session->stream);
}

static bool alloc(struct bench_session *base, enum memory kind, size_t size, void **pointer,
                  struct failure *failure)
{
    if (kind == MEMORY_PINNED)
        return cuda_check(cuda.host_alloc(pointer, size), "allocate pinned memory", failure);
    uint64_t address = 0;
    enum cu_result result = kind == MEMORY_POOLED ? pool_alloc(session_of(base), &address, size)
                                                  : cuda_more.device_alloc(&address, size);
    *pointer = address_to_pointer(address);
    return cuda_check(result, "allocate device memory", failure);
}

static bool free_block(struct bench_session *base, enum memory kind, void *pointer,
                       struct failure *failure)
{
    enum cu_result result;
    if (kind == MEMORY_POOLED)
        result = cuda_more.pool_free((uintptr_t)pointer, session_of(base)->stream);
    else if (kind == MEMORY_PINNED)
        result = cuda.host_free(pointer);
    else
        result = cuda_more.device_free((uintptr_t)pointer);
    return cuda_check(result, "free memory", failure);
}

static bool free_bytes(UNUSED struct bench_session *base, uint64_t *bytes, struct failure *failure)
{
    size_t unused = 0;
    size_t total;
    enum cu_result result = cuda_more.memory_info(&unused, &total);
    *bytes = unused;
    return cuda_check(result, "read how much memory is free", failure);
}

/* ---- Jobs ---- */

static bool record_event(struct cuda_session *session, struct failure *failure)
{
    struct cu_event **event = &session->events[session->recorded_count];
    if (session->recorded_count == session->event_count) {
        if (!cuda_check(cuda.event_create(event, CU_EVENT_TIMED), "create an event", failure))
            return false;
        session->event_count++;
    }
    session->recorded_count++;
    return cuda_check(cuda.event_record(*event, session->stream), "record an event", failure);
}

/* The kernels are asked for no start stamp. The driver reads only the parameters that one has. */
static void list_params(const struct bench_launch *job, void *params[MAX_PARAMS])
{
    static struct ptx_range range = {.dimensions = 1};
    static struct ptx_stamp no_stamp;
    params[0] = (void *)&job->result;
    params[1] = (void *)&job->value;
    params[2] = (void *)&job->length;
    params[kernel_infos[job->kernel].arg_count] = &range;
    params[kernel_infos[job->kernel].arg_count + 1] = &no_stamp;
}

static bool launch(struct bench_session *base, const struct bench_launch *job,
                   struct failure *failure)
{
    struct cuda_session *session = session_of(base);
    void *params[MAX_PARAMS];
    list_params(job, params);
    if (session->events && !record_event(session, failure))
        return false;
    enum cu_result result = cuda.launch(session->kernels[job->kernel], base->groups, 1, 1,
                                        base->group_items, 1, 1, 0, session->stream, params, NULL);
    return cuda_check(result, "launch", failure) &&
           (!session->events || record_event(session, failure));
}

static bool copy(struct bench_session *base, void *destination, const void *source, size_t size,
                 struct failure *failure)
{
    return cuda_check(
        cuda.copy((uintptr_t)destination, (uintptr_t)source, size, session_of(base)->stream),
        "copy", failure);
}

static bool wait_all(struct bench_session *base, uint64_t *device_ns, struct failure *failure)
{
    struct cuda_session *session = session_of(base);
    *device_ns = 0;
    if (session->recorded_count == 0)
        return cuda_check(cuda.stream_wait(session->stream), "wait for the stream", failure);

    /* Asking for the duration until there is one saves a call, and overlaps later launches. */
    for (uint32_t i = 0; i + 1 < session->recorded_count; i += 2) {
        float duration_ms;
        enum cu_result result;
        do {
            result = cuda.event_elapsed(&duration_ms, session->events[i], session->events[i + 1]);
        } while (result == CU_NOT_READY);
        if (!cuda_check(result, "read a duration", failure))
            return false;
        *device_ns += (uint64_t)((double)MAX(duration_ms, 0) * NS_PER_MS);
    }
    session->recorded_count = 0;
    return true;
}

/* ---- Replays ---- */

static struct cu_kernel_node describe_step(struct cuda_session *session, uint32_t step,
                                           void *params[MAX_PARAMS])
{
    struct bench_launch *job = &session->steps[step];
    list_params(job, params);
    return (struct cu_kernel_node){.function = session->kernels[job->kernel],
                                   .grid = {1, 1, 1},
                                   .block = {1, 1, 1},
                                   .params = params};
}

static bool record(struct bench_session *base, const struct bench_launch steps[RECORDED_LAUNCHES],
                   struct failure *failure)
{
    struct cuda_session *session = session_of(base);
    memcpy(session->steps, steps, sizeof session->steps);
    enum cu_result result = cuda.graph_create(&session->graph, 0);
    for (uint32_t i = 0; result == CU_OK && i < RECORDED_LAUNCHES; i++) {
        void *params[MAX_PARAMS];
        struct cu_kernel_node node = describe_step(session, i, params);
        result = cuda.graph_add_kernel(&session->nodes[i], session->graph,
                                       i ? &session->nodes[i - 1] : NULL, i ? 1 : 0, &node);
    }
    if (result == CU_OK)
        result = cuda.exec_create(&session->exec, session->graph, 0);
    return cuda_check(result, "build a graph", failure);
}

static bool redirect(struct bench_session *base, uint32_t step, uint32_t *result,
                     struct failure *failure)
{
    struct cuda_session *session = session_of(base);
    session->steps[step].result = result;
    void *params[MAX_PARAMS];
    struct cu_kernel_node node = describe_step(session, step, params);
    return cuda_check(cuda.exec_set_kernel(session->exec, session->nodes[step], &node),
                      "change the graph", failure);
}

static bool replay(struct bench_session *base, struct failure *failure)
{
    struct cuda_session *session = session_of(base);
    return cuda_check(cuda.exec_launch(session->exec, session->stream), "launch the graph",
                      failure);
}

const struct side side_cuda = {
    .name = "cuda",
    .library = CUDA_LIBRARY,
    .session_bytes = sizeof(struct cuda_session),
    .prepare = prepare,
    .init = init,
    .fini = fini,
    .alloc = alloc,
    .free = free_block,
    .free_bytes = free_bytes,
    .launch = launch,
    .copy = copy,
    .replay = replay,
    .wait = wait_all,
    .record = record,
    .redirect = redirect,
};
