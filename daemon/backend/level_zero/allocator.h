/* Imports and allocates a device's slabs. Several threads may call at once. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/level_zero/context.h"
#include "daemon/backend/level_zero/transfer.h"

/* The ways to give the driver a host mapping that it did not allocate, best first. */
enum import_method {
    IMPORT_BY_EXTENSION,
    IMPORT_BY_FLAG,
    IMPORT_BY_REGISTERING, /* copies can use the memory, but kernels cannot */
    IMPORT_NOTHING,        /* copies only, which the driver stages as for any pointer */
};

struct level_zero_allocator {
    const struct level_zero_context *context;
    enum import_method method;
    bool has_relaxed_limits;
    bool places_memory; /* see placement_extension.h */
    api_register_fn *register_pointer;
    api_unregister_fn *unregister_pointer;
    struct level_zero_transfer_kernels transfer; /* built with the first slab that needs them */
};

/*
 * What `backend_memory.state` points to for device memory: the driver's allocation, which may be
 * larger than the slab.
 */
struct device_allocation {
    void *start;
    uint64_t size;
};

/*
 * Finds the import method by trying each on a small mapping. Settles for memory that only copies
 * can use if the driver has no better method, and fails if it has one that does not work.
 */
bool allocator_init(struct level_zero_allocator *allocator,
                    const struct level_zero_context *context, struct failure *failure);
void allocator_fini(struct level_zero_allocator *allocator);

/* Whether kernels, and not only copies, can use imported host memory. */
bool allocator_maps_imports(const struct level_zero_allocator *allocator);

/* Whether the driver regards this address as plain host memory, which it refuses to fill. */
bool allocator_is_unknown_to_driver(const struct level_zero_allocator *allocator, uint64_t address);

bool allocator_import(struct level_zero_allocator *allocator, struct backend_memory *memory,
                      struct failure *failure);
bool allocator_create(struct level_zero_allocator *allocator, struct backend_memory *memory,
                      struct failure *failure);

/* For a driver that `places_memory`. `*fd` is as in struct placement_extension. */
bool allocator_place(struct level_zero_allocator *allocator, struct backend_memory *memory, int *fd,
                     struct failure *failure);
void allocator_release(struct level_zero_allocator *allocator, const struct backend_memory *memory);
