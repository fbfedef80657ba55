/*
 * The part of NVIDIA's driver API that this library defines or calls, declared here so that
 * building needs no toolkit. Names are the driver's symbols, with the suffixes that cuda.h's macros
 * add. A symbol that ends in _ptsz takes a null stream for the calling thread's own.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct cu_array;
struct cu_context;
struct cu_event;
struct cu_function; /* or a library's kernel, which a launch takes in its place */
struct cu_graph;
struct cu_graph_exec;
struct cu_graph_node;
struct cu_pool;
struct cu_stream;

enum cu_result {
    CU_OK = 0,
    CU_INVALID_VALUE = 1,
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_READY = 600,
    CU_NOT_PERMITTED = 800,
    CU_NOT_SUPPORTED = 801,
};

#define CU_STREAM_LEGACY ((struct cu_stream *)1)
#define CU_STREAM_PER_THREAD ((struct cu_stream *)2)

/* Values of the driver's other enumerations and flags. */
#define CU_ARRAY_LAYERED 0x01U
#define CU_ARRAY_CUBE 0x04U
#define CU_ARRAY_SPARSE 0x40U
#define CU_ARRAY_DEFERRED 0x80U
#define CU_CAPTURE_NONE 0
#define CU_CAPTURE_RELAXED 2
#define CU_EVENT_UNTIMED 2U
#define CU_GRAPH_MEMORY_RESERVED 2
#define CU_LOCATION_DEVICE 1
#define CU_NODE_ALLOCATION 10
#define CU_POOL_RESERVED 5
#define CU_POOL_USED 7
#define CU_PROCESS_RUNNING 0
#define CU_PROCESS_CHECKPOINTED 2

struct cu_location {
    int type;
    int device;
};

/* How the properties of both a pool and a cuMemCreate begin. */
struct cu_placement {
    int type;
    int handle_types;
    struct cu_location location;
};

struct cu_allocation_node {
    struct cu_placement placement;
    uint64_t unused[11];
    size_t bytes;
    uint64_t address;
};

struct cu_flat_array {
    size_t width;
    size_t height;
    int format;
    unsigned channels;
};

struct cu_deep_array {
    size_t width;
    size_t height;
    size_t depth;
    int format;
    unsigned channels;
    unsigned flags;
};

/* How the configuration of cuLaunchKernelEx begins. */
struct cu_launch {
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
    struct cu_stream *stream;
};

struct cu_ipc_handle {
    char bytes[64];
};

struct cu_checkpoint_options {
    unsigned lock_timeout_ms;
    uint64_t unused[7];
};

_Static_assert(sizeof(struct cu_allocation_node) == 120 && sizeof(struct cu_deep_array) == 40 &&
                   sizeof(struct cu_launch) == 40 && sizeof(struct cu_checkpoint_options) == 64,
               "the driver's layouts");

#define CU_SHAPE                                                                           \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared_bytes
#define CU_SHAPE_VALUES grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes

// clang-format off
#define CU_BOTH(X, name, ...) X(name, __VA_ARGS__) X(name##_ptsz, __VA_ARGS__)

/* The entry points that this library defines in place of the driver's. */
#define CU_REPLACED(X) \
    X(cuGetProcAddress, const char *name, void **entry, int version, uint64_t flags) \
    X(cuGetProcAddress_v2, const char *name, void **entry, int version, uint64_t flags, \
      int *found) \
    \
    X(cuDevicePrimaryCtxRetain, struct cu_context **context, int ordinal) \
    X(cuDevicePrimaryCtxRelease, int ordinal) \
    X(cuDevicePrimaryCtxRelease_v2, int ordinal) \
    X(cuDevicePrimaryCtxReset, int ordinal) \
    X(cuDevicePrimaryCtxReset_v2, int ordinal) \
    X(cuCtxCreate_v2, struct cu_context **context, unsigned flags, int ordinal) \
    X(cuCtxCreate_v3, struct cu_context **context, void *affinities, int count, unsigned flags, \
      int ordinal) \
    X(cuCtxCreate_v4, struct cu_context **context, void *options, unsigned flags, int ordinal) \
    X(cuCtxDestroy, struct cu_context *context) \
    X(cuCtxDestroy_v2, struct cu_context *context) \
    X(cuCtxDetach, struct cu_context *context) \
    X(cuGreenCtxDestroy, void *green) \
    \
    X(cuDeviceTotalMem_v2, size_t *total, int ordinal) \
    X(cuMemGetInfo_v2, size_t *available, size_t *total) \
    X(cuMemAlloc_v2, uint64_t *address, size_t bytes) \
    X(cuMemAllocPitch_v2, uint64_t *address, size_t *pitch, size_t row_bytes, size_t rows, \
      unsigned element_bytes) \
    X(cuMemAllocManaged, uint64_t *address, size_t bytes, unsigned flags) \
    X(cuMemFree_v2, uint64_t address) \
    CU_BOTH(X, cuMemFreeAsync, uint64_t address, struct cu_stream *stream) \
    X(cuIpcGetMemHandle, struct cu_ipc_handle *handle, uint64_t address) \
    X(cuIpcOpenMemHandle, uint64_t *address, struct cu_ipc_handle handle, unsigned flags) \
    X(cuIpcOpenMemHandle_v2, uint64_t *address, struct cu_ipc_handle handle, unsigned flags) \
    X(cuIpcCloseMemHandle, uint64_t address) \
    \
    X(cuArrayCreate_v2, struct cu_array **array, const struct cu_flat_array *shape) \
    X(cuArray3DCreate_v2, struct cu_array **array, const struct cu_deep_array *shape) \
    X(cuMipmappedArrayCreate, struct cu_array **array, const struct cu_deep_array *shape, \
      unsigned levels) \
    X(cuArrayDestroy, struct cu_array *array) \
    X(cuMipmappedArrayDestroy, struct cu_array *array) \
    \
    X(cuMemCreate, uint64_t *handle, size_t bytes, const struct cu_placement *placement, \
      uint64_t flags) \
    X(cuMemRetainAllocationHandle, uint64_t *handle, void *address) \
    X(cuMemRelease, uint64_t handle) \
    X(cuMemMap, uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags) \
    X(cuMemUnmap, uint64_t address, size_t bytes) \
    X(cuMemExportToShareableHandle, void *shared, uint64_t handle, int type, uint64_t flags) \
    X(cuMemImportFromShareableHandle, uint64_t *handle, void *shared, int type) \
    \
    CU_BOTH(X, cuMemAllocAsync, uint64_t *address, size_t bytes, struct cu_stream *stream) \
    CU_BOTH(X, cuMemAllocFromPoolAsync, uint64_t *address, size_t bytes, struct cu_pool *handle, \
            struct cu_stream *stream) \
    X(cuMemPoolCreate, struct cu_pool **handle, const struct cu_placement *placement) \
    X(cuMemGetDefaultMemPool, struct cu_pool **handle, struct cu_location *location, int type) \
    X(cuMemGetMemPool, struct cu_pool **handle, struct cu_location *location, int type) \
    X(cuMemPoolDestroy, struct cu_pool *handle) \
    X(cuMemPoolExportToShareableHandle, void *shared, struct cu_pool *handle, int type, \
      uint64_t flags) \
    X(cuMemPoolImportFromShareableHandle, struct cu_pool **handle, void *shared, int type, \
      uint64_t flags) \
    \
    X(cuGraphInstantiate, struct cu_graph_exec **exec, struct cu_graph *graph, \
      struct cu_graph_node **bad_node, char *log, size_t log_bytes) \
    X(cuGraphInstantiate_v2, struct cu_graph_exec **exec, struct cu_graph *graph, \
      struct cu_graph_node **bad_node, char *log, size_t log_bytes) \
    X(cuGraphInstantiateWithFlags, struct cu_graph_exec **exec, struct cu_graph *graph, \
      uint64_t flags) \
    CU_BOTH(X, cuGraphInstantiateWithParams, struct cu_graph_exec **exec, struct cu_graph *graph, \
            void *options) \
    X(cuGraphExecDestroy, struct cu_graph_exec *exec) \
    \
    CU_BOTH(X, cuLaunchKernel, struct cu_function *function, CU_SHAPE, struct cu_stream *stream, \
            void **params, void **extra) \
    CU_BOTH(X, cuLaunchCooperativeKernel, struct cu_function *function, CU_SHAPE, \
            struct cu_stream *stream, void **params) \
    CU_BOTH(X, cuLaunchKernelEx, const struct cu_launch *config, struct cu_function *function, \
            void **params, void **extra) \
    CU_BOTH(X, cuGraphLaunch, struct cu_graph_exec *exec, struct cu_stream *stream) \
    X(cuLaunch, struct cu_function *function) \
    X(cuLaunchGrid, struct cu_function *function, int width, int height) \
    X(cuLaunchGridAsync, struct cu_function *function, int width, int height, \
      struct cu_stream *stream) \
    X(cuModuleUnload, void *module) \
    X(cuLibraryUnload, void *library) \
    \
    CU_BOTH(X, cuStreamBeginCapture, struct cu_stream *stream) \
    CU_BOTH(X, cuStreamBeginCapture_v2, struct cu_stream *stream, int mode) \
    CU_BOTH(X, cuStreamBeginCaptureToGraph, struct cu_stream *stream, struct cu_graph *graph, \
            const void *nodes, const void *edges, size_t count, int mode) \
    CU_BOTH(X, cuStreamEndCapture, struct cu_stream *stream, struct cu_graph **graph) \
    X(cuStreamDestroy, struct cu_stream *stream) \
    X(cuStreamDestroy_v2, struct cu_stream *stream)

/* The entry points that it only calls. */
#define CU_CALLED(X) \
    X(cuGetErrorName, enum cu_result result, const char **name) \
    X(cuDeviceGetUuid_v2, uint8_t *uuid, int ordinal) \
    X(cuDevicePrimaryCtxGetState, int ordinal, unsigned *flags, int *is_active) \
    X(cuCtxGetCurrent, struct cu_context **context) \
    X(cuCtxSetCurrent, struct cu_context *context) \
    X(cuCtxPushCurrent_v2, struct cu_context *context) \
    X(cuCtxPopCurrent_v2, struct cu_context **context) \
    X(cuCtxGetDevice, int *ordinal) \
    X(cuCtxFromGreenCtx, struct cu_context **context, void *green) \
    X(cuDeviceGetMemPool, struct cu_pool **handle, int ordinal) \
    X(cuMemPoolGetAttribute, struct cu_pool *handle, int attribute, uint64_t *value) \
    X(cuMemPoolTrimTo, struct cu_pool *handle, size_t kept_bytes) \
    X(cuDeviceGetGraphMemAttribute, int ordinal, int attribute, uint64_t *value) \
    X(cuDeviceGraphMemTrim, int ordinal) \
    X(cuGraphGetNodes, struct cu_graph *graph, struct cu_graph_node **nodes, size_t *count) \
    X(cuGraphNodeGetType, struct cu_graph_node *node, int *type) \
    X(cuGraphMemAllocNodeGetParams, struct cu_graph_node *node, \
      struct cu_allocation_node *allocation) \
    X(cuFuncGetName, const char **name, struct cu_function *function) \
    X(cuKernelGetName, const char **name, struct cu_function *kernel) \
    X(cuStreamGetCtx, struct cu_stream *stream, struct cu_context **context) \
    X(cuStreamQuery, struct cu_stream *stream) \
    X(cuStreamIsCapturing, struct cu_stream *stream, int *status) \
    X(cuThreadExchangeStreamCaptureMode, int *mode) \
    X(cuEventCreate, struct cu_event **event, unsigned flags) \
    X(cuEventDestroy_v2, struct cu_event *event) \
    X(cuEventRecord, struct cu_event *event, struct cu_stream *stream) \
    X(cuEventQuery, struct cu_event *event) \
    X(cuCheckpointProcessGetState, int pid, int *state) \
    X(cuCheckpointProcessLock, int pid, struct cu_checkpoint_options *options) \
    X(cuCheckpointProcessCheckpoint, int pid, struct cu_checkpoint_options *options) \
    X(cuCheckpointProcessRestore, int pid, struct cu_checkpoint_options *options) \
    X(cuCheckpointProcessUnlock, int pid, struct cu_checkpoint_options *options)
// clang-format on

#define CU_DECLARE(name, ...) enum cu_result name(__VA_ARGS__);
CU_REPLACED(CU_DECLARE)
