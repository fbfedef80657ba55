/* Imports and allocates a device's slabs. Several threads may call at once. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/level_zero/context.h"
#include "daemon/backend/level_zero/transfer.h"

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
    struct transfer_kernels transfer; /* built with the first slab that needs them */
};

/* The `state` of a slab that was created: the driver's allocation, which may be larger. */
struct device_allocation {
    void *start;
    uint64_t size;
};

/*
 * Finds the import method by trying each on a small mapping. It settles for copies only where the
 * driver has no better method, and fails where it has one that does not work.
 */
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
void allocator_release(struct allocator *allocator, const struct backend_memory *memory);
