/*
 * A stand-in for NVIDIA's driver and its CUPTI, for programs of our own that call the driver API.
 * It has two devices of 1 GiB. Memory is only addresses, and a kernel only takes time: a
 * microsecond for each group in its grid's first dimension. It spoils a capture where the driver
 * would.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/cuda/driver/api.h"
#include "proto/base/util.h"

#define DEVICE_BYTES (1ULL << 30)
#define POOL_STEP_BYTES (32ULL << 20)
#define MOST 4096 /* of anything that has a table here */

enum {
    NOT_INITIALIZED = 3,
    INVALID_DEVICE = 101,
    INVALID_HANDLE = 400,
    CAPTURE_SPOILED = 901
};

struct cu_graph_node {
    struct cu_allocation_node allocation;
};

struct cu_graph {
    size_t count;
    struct cu_graph_node nodes[16];
    uint64_t duration_ns;
};

struct cu_stream {
    struct cu_context *context;
    uint64_t ends_ns;
    struct cu_graph *capture;
    bool is_spoiled;
};

struct cu_context {
    int ordinal;
    int retains;
    struct cu_stream default_stream;
};

struct cu_event {
    uint64_t ends_ns;
};

struct cu_pool {
    uint64_t used_bytes;
    uint64_t reserved_bytes;
};

struct cu_function {
    char name[256];
};

struct kernel_record {
    uint32_t kind, unused_1[3];
    uint64_t started_ns, ended_ns, unused_2;
    uint32_t ordinal, context, stream, shape[6], unused_3[7];
    const char *name;
};

CU_CALLED(CU_DECLARE)
int cuInit(unsigned flags);
int cuCtxSynchronize(void);
int cuStreamCreate(struct cu_stream **stream, unsigned flags);
int cuModuleGetFunction(struct cu_function **function, void *module, const char *name);
int cuGetExportTable(const void **table, const void *id);
int cuMemAlloc_v9(void);
int cuptiActivityRegisterCallbacks(void *lend, void *give_back);
int cuptiActivityEnable(int kind);
int cuptiActivityDisable(int kind);
int cuptiActivityFlushAll(uint32_t flags);
int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, struct kernel_record **record);
uint64_t stand_in_most_queued_ns(void);
void stand_in_refuse(const char *step);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t unlocked = PTHREAD_COND_INITIALIZER;
static int process_state;
static pid_t owner;
static struct cu_context primaries[2];
static struct cu_pool default_pools[2];
static struct cu_stream *capturing; /* one capture at a time */
static uint64_t last_address = 1ULL << 40;
static uint64_t idle_ns;
static uint64_t most_queued_ns;
static struct {
    uint64_t address, bytes;
    struct cu_pool *pool;
} pooled[MOST];
static size_t pooled_count;
static struct kernel_record records[MOST];
static size_t record_count;
static bool is_recording;

static __thread struct cu_context *stack[8];
static __thread size_t depth;
static __thread int capture_mode;

static void leave(UNUSED const int *guard)
{
    pthread_mutex_unlock(&lock);
}

/* Holds the lock until the function returns. A locked process's calls wait. */
#define ENTER                                      \
    if (owner != getpid())                         \
        return (enum cu_result)NOT_INITIALIZED;    \
    pthread_mutex_lock(&lock);                     \
    __attribute__((cleanup(leave))) int guard = 0; \
    while (process_state != CU_PROCESS_RUNNING)    \
    pthread_cond_wait(&unlocked, &lock)

/* The entry points have parameters that do not matter here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

int cuInit(unsigned flags)
{
    if (!owner)
        owner = getpid();
    return 0;
}

enum cu_result cuGetErrorName(enum cu_result result, const char **name)
{
    *name = result == CU_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR";
    return CU_OK;
}

int cuGetExportTable(const void **table, const void *id)
{
    return CU_NOT_SUPPORTED;
}

/* What a later driver might add. */
int cuMemAlloc_v9(void)
{
    return 9;
}

enum cu_result cuGetProcAddress_v2(const char *name, void **entry, int version, uint64_t flags,
                                   int *found)
{
    Dl_info self;
    dladdr(primaries, &self);
    void *library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    const char *const suffixes[] = {version >= 99000 ? "_v9" : "_v2", "_v2",
                                    flags == 2 ? "_ptsz" : "", ""};
    *entry = NULL;
    for (size_t i = 0; i < LENGTH(suffixes) && !*entry; i++) {
        char symbol[128];
        snprintf(symbol, sizeof symbol, "%s%s", name, suffixes[i]);
        *entry = dlsym(library, symbol);
    }
    return CU_OK;
}

/* ---- Devices and contexts ---- */

/* CUDA_VISIBLE_DEVICES may name one device, by its index or its UUID. */
enum cu_result cuDeviceGetUuid_v2(uint8_t *uuid, int ordinal)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (ordinal < 0 || ordinal > (visible ? 0 : 1))
        return (enum cu_result)INVALID_DEVICE;
    bool is_second = visible ? !strcmp(visible, "1") || strstr(visible, "GPU-a1") : ordinal;
    memset(uuid, 0xa0 + is_second, 16);
    return CU_OK;
}

enum cu_result cuDeviceTotalMem_v2(size_t *total, int ordinal)
{
    *total = DEVICE_BYTES;
    return CU_OK;
}

enum cu_result cuMemGetInfo_v2(size_t *available, size_t *total)
{
    *available = *total = DEVICE_BYTES;
    return CU_OK;
}

static struct cu_context *context_init(struct cu_context *context, int ordinal)
{
    context->ordinal = ordinal;
    context->default_stream.context = context;
    return context;
}

enum cu_result cuDevicePrimaryCtxRetain(struct cu_context **context, int ordinal)
{
    ENTER;
    primaries[ordinal].retains++;
    *context = context_init(&primaries[ordinal], ordinal);
    return CU_OK;
}

enum cu_result cuDevicePrimaryCtxRelease_v2(int ordinal)
{
    ENTER;
    primaries[ordinal].retains--;
    return CU_OK;
}

enum cu_result cuDevicePrimaryCtxGetState(int ordinal, unsigned *flags, int *is_active)
{
    ENTER;
    *is_active = primaries[ordinal].retains > 0;
    return CU_OK;
}

enum cu_result cuCtxCreate_v2(struct cu_context **context, unsigned flags, int ordinal)
{
    *context = context_init(calloc(1, sizeof **context), ordinal);
    return cuCtxPushCurrent_v2(*context);
}

enum cu_result cuCtxDestroy_v2(struct cu_context *context)
{
    depth -= stack[depth] == context;
    free(context);
    return CU_OK;
}

enum cu_result cuCtxGetCurrent(struct cu_context **context)
{
    *context = stack[depth];
    return CU_OK;
}

enum cu_result cuCtxSetCurrent(struct cu_context *context)
{
    stack[depth] = context;
    return CU_OK;
}

enum cu_result cuCtxPushCurrent_v2(struct cu_context *context)
{
    stack[++depth] = context;
    return CU_OK;
}

enum cu_result cuCtxPopCurrent_v2(struct cu_context **context)
{
    *context = stack[depth--];
    return CU_OK;
}

enum cu_result cuCtxGetDevice(int *ordinal)
{
    *ordinal = stack[depth]->ordinal;
    return CU_OK;
}

/* Like the driver, it lets the default pools shrink. */
static int end_waiting(uint64_t *until_ns)
{
    ENTER;
    *until_ns = idle_ns;
    for (size_t i = 0; i < LENGTH(default_pools); i++)
        default_pools[i].reserved_bytes = round_up(default_pools[i].used_bytes, POOL_STEP_BYTES);
    return 0;
}

int cuCtxSynchronize(void)
{
    uint64_t until_ns = 0;
    int result = end_waiting(&until_ns);
    const struct timespec until = timespec_from_ns(until_ns);
    return result ? result : clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* ---- Memory ---- */

static uint64_t next_address(uint64_t bytes)
{
    last_address += bytes + 1;
    return last_address - bytes;
}

enum cu_result cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
    ENTER;
    *address = next_address(bytes);
    return bytes ? CU_OK : CU_INVALID_VALUE;
}

enum cu_result cuMemAllocManaged(uint64_t *address, size_t bytes, unsigned flags)
{
    return cuMemAlloc_v2(address, bytes);
}

enum cu_result cuMemAllocPitch_v2(uint64_t *address, size_t *pitch, size_t row_bytes, size_t rows,
                                  unsigned element_bytes)
{
    *pitch = round_up(row_bytes, 512);
    return cuMemAlloc_v2(address, *pitch * rows);
}

enum cu_result cuArray3DCreate_v2(struct cu_array **array, const struct cu_deep_array *shape)
{
    return cuMemAlloc_v2((uint64_t *)array, 1);
}

enum cu_result cuArrayCreate_v2(struct cu_array **array, const struct cu_flat_array *shape)
{
    return cuMemAlloc_v2((uint64_t *)array, 1);
}

enum cu_result cuMipmappedArrayCreate(struct cu_array **array, const struct cu_deep_array *shape,
                                      unsigned levels)
{
    return cuMemAlloc_v2((uint64_t *)array, 1);
}

enum cu_result cuMemCreate(uint64_t *handle, size_t bytes, const struct cu_placement *placement,
                           uint64_t flags)
{
    return cuMemAlloc_v2(handle, 1);
}

enum cu_result cuMemRetainAllocationHandle(uint64_t *handle, void *address)
{
    return cuMemAlloc_v2(handle, 1);
}

enum cu_result cuIpcOpenMemHandle_v2(uint64_t *address, struct cu_ipc_handle handle, unsigned flags)
{
    *address = 1;
    return CU_OK;
}

#define SUCCEED(name, ...)           \
    enum cu_result name(__VA_ARGS__) \
    {                                \
        return CU_OK;                \
    }

SUCCEED(cuMemFree_v2, uint64_t address)
SUCCEED(cuArrayDestroy, struct cu_array *array)
SUCCEED(cuMipmappedArrayDestroy, struct cu_array *array)
SUCCEED(cuMemRelease, uint64_t handle)
SUCCEED(cuMemMap, uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags)
SUCCEED(cuMemUnmap, uint64_t address, size_t bytes)
SUCCEED(cuIpcGetMemHandle, struct cu_ipc_handle *handle, uint64_t address)
SUCCEED(cuIpcCloseMemHandle, uint64_t address)
SUCCEED(cuGraphExecDestroy, struct cu_graph_exec *exec)
SUCCEED(cuModuleUnload, void *module)

static struct cu_stream *stream_of(struct cu_stream *handle)
{
    return (uintptr_t)handle <= 2 ? &stack[depth]->default_stream : handle;
}

enum cu_result cuDeviceGetMemPool(struct cu_pool **handle, int ordinal)
{
    *handle = &default_pools[ordinal];
    return CU_OK;
}

enum cu_result cuMemPoolCreate(struct cu_pool **handle, const struct cu_placement *placement)
{
    *handle = calloc(1, sizeof **handle);
    return CU_OK;
}

enum cu_result cuMemPoolDestroy(struct cu_pool *handle)
{
    free(handle);
    return CU_OK;
}

enum cu_result cuMemPoolGetAttribute(struct cu_pool *handle, int attribute, uint64_t *value)
{
    ENTER;
    *value = attribute == CU_POOL_USED ? handle->used_bytes : handle->reserved_bytes;
    return CU_OK;
}

enum cu_result cuMemPoolTrimTo(struct cu_pool *handle, size_t kept_bytes)
{
    ENTER;
    handle->reserved_bytes = round_up(handle->used_bytes, POOL_STEP_BYTES);
    return CU_OK;
}

/* A graph's allocations all have one address, as if each were freed before the next. */
enum cu_result cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes, struct cu_pool *handle,
                                       struct cu_stream *stream)
{
    ENTER;
    struct cu_graph *graph = stream_of(stream)->capture;
    *address = graph ? 1ULL << 39 : next_address(bytes);
    if (graph) {
        graph->nodes[graph->count++].allocation = (struct cu_allocation_node){
            .placement.location = {CU_LOCATION_DEVICE, 0}, .bytes = bytes, .address = *address};
        return CU_OK;
    }
    pooled[pooled_count++] = (typeof(*pooled)){*address, bytes, handle};
    handle->used_bytes += bytes;
    handle->reserved_bytes =
        MAX(handle->reserved_bytes, round_up(handle->used_bytes, POOL_STEP_BYTES));
    return CU_OK;
}

enum cu_result cuMemAllocAsync(uint64_t *address, size_t bytes, struct cu_stream *stream)
{
    return cuMemAllocFromPoolAsync(address, bytes,
                                   &default_pools[stream_of(stream)->context->ordinal], stream);
}

enum cu_result cuMemFreeAsync(uint64_t address, struct cu_stream *stream)
{
    ENTER;
    for (size_t i = 0; i < pooled_count; i++) {
        if (pooled[i].address == address)
            pooled[i].pool->used_bytes -= pooled[i].bytes;
    }
    return CU_OK;
}

/* ---- Streams, events and captures ---- */

int cuStreamCreate(struct cu_stream **stream, unsigned flags)
{
    *stream = calloc(1, sizeof **stream);
    (*stream)->context = stack[depth];
    return 0;
}

enum cu_result cuStreamDestroy_v2(struct cu_stream *stream)
{
    free(stream);
    return CU_OK;
}

enum cu_result cuStreamGetCtx(struct cu_stream *stream, struct cu_context **context)
{
    *context = stream_of(stream)->context;
    return CU_OK;
}

/* A question spoils a capture if it is about that stream or the legacy one, or is not relaxed. */
static enum cu_result ask(uint64_t ends_ns, const struct cu_stream *stream)
{
    if (capturing && (stream == capturing || stream == &capturing->context->default_stream ||
                      capture_mode != CU_CAPTURE_RELAXED))
        capturing->is_spoiled = true;
    return monotonic_ns() < ends_ns ? CU_NOT_READY : CU_OK;
}

enum cu_result cuStreamQuery(struct cu_stream *stream)
{
    ENTER;
    return ask(stream_of(stream)->ends_ns, stream_of(stream));
}

enum cu_result cuEventQuery(struct cu_event *event)
{
    ENTER;
    return ask(event->ends_ns, NULL);
}

enum cu_result cuEventCreate(struct cu_event **event, unsigned flags)
{
    *event = calloc(1, sizeof **event);
    return CU_OK;
}

enum cu_result cuEventDestroy_v2(struct cu_event *event)
{
    free(event);
    return CU_OK;
}

enum cu_result cuEventRecord(struct cu_event *event, struct cu_stream *stream)
{
    ENTER;
    stream_of(stream)->is_spoiled |= stream_of(stream)->capture != NULL;
    event->ends_ns = stream_of(stream)->ends_ns;
    return CU_OK;
}

enum cu_result cuThreadExchangeStreamCaptureMode(int *mode)
{
    int old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return CU_OK;
}

enum cu_result cuStreamIsCapturing(struct cu_stream *stream, int *status)
{
    ENTER;
    *status = stream_of(stream)->capture != NULL;
    return CU_OK;
}

enum cu_result cuStreamBeginCapture_v2(struct cu_stream *stream, int mode)
{
    ENTER;
    capturing = stream_of(stream);
    capturing->capture = calloc(1, sizeof *capturing->capture);
    capturing->is_spoiled = false;
    return CU_OK;
}

enum cu_result cuStreamEndCapture(struct cu_stream *stream, struct cu_graph **graph)
{
    ENTER;
    *graph = capturing->capture;
    capturing->capture = NULL;
    capturing = NULL;
    return stream_of(stream)->is_spoiled ? (enum cu_result)CAPTURE_SPOILED : CU_OK;
}

enum cu_result cuGraphGetNodes(struct cu_graph *graph, struct cu_graph_node **nodes, size_t *count)
{
    for (*count = 0; *count < graph->count; ++*count) {
        if (nodes)
            nodes[*count] = &graph->nodes[*count];
    }
    return CU_OK;
}

enum cu_result cuGraphNodeGetType(struct cu_graph_node *node, int *type)
{
    *type = CU_NODE_ALLOCATION;
    return CU_OK;
}

enum cu_result cuGraphMemAllocNodeGetParams(struct cu_graph_node *node,
                                            struct cu_allocation_node *allocation)
{
    *allocation = node->allocation;
    return CU_OK;
}

enum cu_result cuGraphInstantiateWithFlags(struct cu_graph_exec **exec, struct cu_graph *graph,
                                           uint64_t flags)
{
    *exec = (struct cu_graph_exec *)graph;
    return CU_OK;
}

/* ---- Launches ---- */

int cuModuleGetFunction(struct cu_function **function, void *module, const char *name)
{
    if (!*function)
        *function = malloc(sizeof **function);
    snprintf((*function)->name, sizeof(*function)->name, "%s", name);
    return 0;
}

enum cu_result cuFuncGetName(const char **name, struct cu_function *function)
{
    *name = function->name;
    return CU_OK;
}

static enum cu_result run(struct cu_stream *handle, const char *name, uint64_t duration_ns)
{
    ENTER;
    struct cu_stream *stream = stream_of(handle);
    if (stream->capture) {
        stream->capture->duration_ns += duration_ns;
        return CU_OK;
    }
    const uint64_t now_ns = monotonic_ns();
    const uint64_t queued_ns = MAX(stream->ends_ns, now_ns) - now_ns;
    stream->ends_ns = now_ns + queued_ns + duration_ns;
    idle_ns = MAX(idle_ns, stream->ends_ns);
    most_queued_ns = MAX(most_queued_ns, queued_ns);
    if (is_recording && record_count < MOST) {
        uint64_t started_ns = unix_ns() + queued_ns;
        records[record_count++] =
            (struct kernel_record){.kind = 10,
                                   .started_ns = started_ns,
                                   .ended_ns = started_ns + duration_ns,
                                   .ordinal = (uint32_t)stream->context->ordinal,
                                   .shape = {(uint32_t)(duration_ns / NS_PER_US), 1, 1, 32, 1, 1},
                                   .name = name};
    }
    return CU_OK;
}

enum cu_result cuLaunchKernel(struct cu_function *function, CU_SHAPE, struct cu_stream *stream,
                              void **params, void **extra)
{
    return function ? run(stream, function->name, grid_x * NS_PER_US)
                    : (enum cu_result)INVALID_HANDLE;
}

enum cu_result cuLaunchKernel_ptsz(struct cu_function *function, CU_SHAPE, struct cu_stream *stream,
                                   void **params, void **extra)
{
    return run(stream, function->name, grid_x * NS_PER_US);
}

enum cu_result cuLaunchKernelEx(const struct cu_launch *config, struct cu_function *function,
                                void **params, void **extra)
{
    return run(config->stream, function->name, config->grid[0] * NS_PER_US);
}

enum cu_result cuGraphLaunch(struct cu_graph_exec *exec, struct cu_stream *stream)
{
    return run(stream, "node", ((struct cu_graph *)exec)->duration_ns);
}

/* The most work that a launch has found before it since the last call. */
uint64_t stand_in_most_queued_ns(void)
{
    pthread_mutex_lock(&lock);
    uint64_t most_ns = most_queued_ns;
    most_queued_ns = 0;
    pthread_mutex_unlock(&lock);
    return most_ns;
}

/* ---- Checkpoints ---- */

static char refused_step[16];

void stand_in_refuse(const char *step)
{
    pthread_mutex_lock(&lock);
    snprintf(refused_step, sizeof refused_step, "%s", step);
    pthread_mutex_unlock(&lock);
}

static enum cu_result change_state(const char *step, int state)
{
    pthread_mutex_lock(&lock);
    bool is_refused = strcmp(refused_step, step) == 0;
    if (state >= 0 && !is_refused)
        process_state = state;
    pthread_cond_broadcast(&unlocked);
    pthread_mutex_unlock(&lock);
    return !is_refused ? CU_OK : state < 0 ? CU_NOT_SUPPORTED : CU_OUT_OF_MEMORY;
}

enum cu_result cuCheckpointProcessGetState(int pid, int *state)
{
    *state = process_state;
    return change_state("state", -1);
}

enum cu_result cuCheckpointProcessLock(int pid, struct cu_checkpoint_options *options)
{
    return change_state("lock", 1);
}

enum cu_result cuCheckpointProcessCheckpoint(int pid, struct cu_checkpoint_options *options)
{
    return change_state("checkpoint", CU_PROCESS_CHECKPOINTED);
}

enum cu_result cuCheckpointProcessRestore(int pid, struct cu_checkpoint_options *options)
{
    return change_state("restore", 1);
}

enum cu_result cuCheckpointProcessUnlock(int pid, struct cu_checkpoint_options *options)
{
    return change_state("unlock", CU_PROCESS_RUNNING);
}

/* ---- CUPTI ---- */

static void (*lend_buffer)(uint8_t **buffer, size_t *size, size_t *most);
static void (*return_buffer)(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                             size_t used);

int cuptiActivityRegisterCallbacks(void *lend, void *give_back)
{
    lend_buffer = lend;
    return_buffer = give_back;
    return 0;
}

int cuptiActivityEnable(int kind)
{
    ENTER;
    is_recording = true;
    return 0;
}

int cuptiActivityDisable(int kind)
{
    ENTER;
    is_recording = false;
    return 0;
}

int cuptiActivityFlushAll(uint32_t flags)
{
    for (;;) {
        uint8_t *buffer;
        size_t size;
        size_t most;
        lend_buffer(&buffer, &size, &most);
        pthread_mutex_lock(&lock);
        size_t count = MIN(record_count, size / sizeof *records);
        record_count -= count;
        memcpy(buffer, records + record_count, count * sizeof *records);
        pthread_mutex_unlock(&lock);
        return_buffer(NULL, 0, buffer, size, count * sizeof *records);
        if (count == 0)
            return 0;
    }
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, struct kernel_record **record)
{
    *record = *record ? *record + 1 : (struct kernel_record *)buffer;
    return (uint8_t *)*record >= buffer + used;
}

// NOLINTEND(misc-unused-parameters)
