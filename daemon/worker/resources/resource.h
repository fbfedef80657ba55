/*
 * Slabs and modules, as the driver knows them. Making, scrubbing and destroying one may block, so
 * each is an errand on the thread pool; a resource has at most one at a time.
 *
 * A module with program-scope variables is granted to nobody. Each load of it is an instance, which
 * uses that module's code and a slab of its own for the variables.
 */
#pragma once

#include "daemon/tools/compile.pb-c.h"
#include "daemon/worker/process/report.h"

enum resource_kind {
    RESOURCE_SLAB,
    RESOURCE_MODULE,
    RESOURCE_INSTANCE,
};

struct resource {
    struct worker *worker;
    uint64_t id;
    enum resource_kind kind;
    size_t users; /* instances, and contexts that have it or had it when a job in flight began */
    bool made;

    bool imported;
    struct backend_memory memory;

    struct backend_module *module;
    Xpud__Kernel **kernels; /* as clients see them, without the parameter for the variables */
    size_t kernel_count;
    Xpud__ModuleState *state; /* NULL unless its kernels take that parameter */

    /* An instance has both, or neither if its variables did not survive an earlier worker. */
    struct resource *code;
    struct resource *variables;

    struct errand *errand;
};

/* Each answers the command itself, now or later. They own `fd`, which may be -1. */
void resource_map_slab(struct worker *worker, const Xpud__Command *command, int fd);
void resource_load_module(struct worker *worker, const Xpud__Command *command, int fd);
void resource_scrub(struct worker *worker, const Xpud__Command *command);
void resource_destroy(struct worker *worker, const Xpud__Command *command);

/* Finds one that is ready to be granted. */
struct resource *resource_find(struct worker *worker, uint64_t id, struct failure *failure);

void resource_use(struct resource *resource);
void resource_unuse(struct resource *resource);

/* An errand may wait for the jobs that were in flight when it began; that time does not count. */
void resource_abort_if_stuck(struct worker *worker, uint64_t timeout_ns, uint64_t oldest_in_flight);

/* Destroys them all, here and now, for a worker that has no job or errand left. */
void resource_destroy_all(struct worker *worker);
