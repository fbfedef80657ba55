/* What the baselines call in NVIDIA's driver, besides the table of the CUDA backend. */
#pragma once

#include "daemon/backend/cuda/api.h"

#define CU_CONTEXT_SPINS 1U
#define CU_POOL_RELEASE_THRESHOLD 4
#define CU_DEVICE_MULTIPROCESSOR_THREADS ((enum cu_device_attribute)39)

struct cu_pool;

struct cuda_table {
    enum cu_result (*context_flags)(int device, unsigned flags);
    enum cu_result (*memory_info)(size_t *free_bytes, size_t *total_bytes);
    enum cu_result (*device_alloc)(uint64_t *address, size_t size);
    enum cu_result (*device_free)(uint64_t address);
    enum cu_result (*default_pool)(struct cu_pool **pool, int device);
    enum cu_result (*pool_set)(struct cu_pool *pool, int attribute, void *value);
    enum cu_result (*pool_alloc)(uint64_t *address, size_t size, struct cu_stream *stream);
    enum cu_result (*pool_free)(uint64_t address, struct cu_stream *stream);
};

extern struct cuda_table cuda_more;

/* Fills both tables, and starts the driver. */
bool cuda_table_load(struct failure *failure);

bool cuda_check(enum cu_result result, const char *what, struct failure *failure);
