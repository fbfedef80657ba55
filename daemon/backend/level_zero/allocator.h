/* Imports, allocates and zeroes a device's slabs. Several threads may call at once. */
#pragma once

#include <pthread.h>

#include "daemon/backend/backend.h"
#include "daemon/backend/level_zero/context.h"

/* The ways to use a mapping that the driver did not make, best first. */
enum import_method {
    IMPORT_BY_EXTENSION,
    IMPORT_BY_FLAG,
    IMPORT_BY_REGISTERING, /* for copies only */
    IMPORT_NOTHING,        /* for copies only, which the driver stages as for any pointer */
};

struct allocator {
    const struct context *context;
    enum import_method method;
    bool has_relaxed_limits;
    api_register_fn *register_pointer;
    api_unregister_fn *unregister_pointer;

    pthread_mutex_t zero_lock; /* guards the rest, which is made on first use */
    ze_command_list_handle_t zero_list;
    ze_event_pool_handle_t zero_pool;
    ze_event_handle_t zero_event;
};

/* Finds the import method by trying each on a small mapping. */
bool allocator_init(struct allocator *allocator, const struct context *context,
                    struct failure *failure);
void allocator_fini(struct allocator *allocator);

/* Whether kernels can use what is imported. */
bool allocator_maps_imports(const struct allocator *allocator);

/* Whether the driver takes this address for plain host memory, which it refuses to fill. */
bool allocator_is_foreign(const struct allocator *allocator, uint64_t address);

bool allocator_import(struct allocator *allocator, struct backend_memory *memory,
                      struct failure *failure);
bool allocator_create(struct allocator *allocator, struct backend_memory *memory,
                      struct failure *failure);
bool allocator_zero(struct allocator *allocator, const struct backend_memory *memory,
                    struct failure *failure);
void allocator_release(struct allocator *allocator, const struct backend_memory *memory);
