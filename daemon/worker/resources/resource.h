/*
 * A worker's slabs and modules, as the driver knows them. Making, zeroing or destroying one may
 * block, so each of those is a task for the thread pool. A resource has at most one task at a time,
 * and the task starts only once nothing uses the resource.
 *
 * A module with program-scope variables is granted to no context. Each load of it is an instance,
 * which uses that module's code and a slab of its own for the variables.
 */
#pragma once

#include "daemon/worker/process/report.h"
#include "daemon/worker/resources/call_pool.h"
#include "daemon/worker/resources/module_code.h"
#include "proto/base/map.h"

/* All the resources of a worker. */
struct resource_table {
    const struct worker_device *device;
    struct channel *supervisor;
    struct map by_id;
    struct call_pool calls;
    size_t task_count; /* of the tasks that have not finished */
};

enum resource_kind {
    RESOURCE_SLAB,
    RESOURCE_MODULE,
    RESOURCE_INSTANCE,
};

struct resource {
    struct resource_table *table;
    uint64_t id;
    enum resource_kind kind;
    /* Instances, lazy modules, and contexts that have it or had it when a job in flight began. */
    size_t users;
    bool made;                  /* it exists in the driver */
    struct resource_task *task; /* NULL unless one waits or runs */

    /* For a slab. */
    bool imported; /* it is a memfd that this process maps, and not the driver's own memory */
    bool detached; /* it has no memory, because its contents are on the host; see slab_move.h */
    struct backend_memory memory;

    /* For a module. */
    bool lazy;
    struct module_code module;

    /* For an instance. Both are NULL if its variables did not survive an earlier worker. */
    struct resource *code;
    struct resource *variables;
};

void resource_table_init(struct resource_table *table, uv_loop_t *loop,
                         const struct worker_device *device, struct channel *supervisor);

/* Destroys every resource on the calling thread. The worker must have no job or task left. */
void resource_table_fini(struct resource_table *table);

/*
 * Each of these five carries out a command of the supervisor, and answers it now or later. Those
 * that take `fd`, which may be -1, close it.
 */
void resource_map_slab(struct resource_table *table, const Xpud__Command *command, int fd);
void resource_load_module(struct resource_table *table, const Xpud__Command *command, int fd);
void resource_attach_kernels(struct resource_table *table, const Xpud__Command *command);
void resource_scrub(struct resource_table *table, const Xpud__Command *command);
void resource_destroy(struct resource_table *table, const Xpud__Command *command);

/* Finds a resource that has no task, and so is ready to be granted. */
struct resource *resource_find(struct resource_table *table, uint64_t id, struct failure *failure);

/* Count a resource's users. When the last one leaves, a task that was waiting for that starts. */
void resource_use(struct resource *resource);
void resource_unuse(struct resource *resource);
