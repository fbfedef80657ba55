/*
 * A module in a worker, known by the hash of its source. Clients that load the same source share
 * one, also while it compiles, and it stays loaded for a while after the last has let go.
 *
 * They must not share program-scope variables. Where a module has any, each load of it gets an
 * instance: a module with a handle of its own, which holds the shared one for its code, and a slab
 * for the variables. The slab outlives a worker as any other does.
 *
 * The variables of hand-written PTX are part of its code. The shared module is then only compiled,
 * each instance loads the code for itself, and its slab is only the charge for the variables. In a
 * later worker such an instance refuses every launch.
 */
#pragma once

#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/modules/compilation.h"
#include "daemon/supervisor/workers/worker.h"

#define MODULE_KEY_BYTES 32

enum module_state {
    MODULE_COMPILING,
    MODULE_LOADING,
    MODULE_READY,
    MODULE_DESTROYING,
};

/* Launches the worker's process unless it has one. */
typedef bool module_start_worker_fn(struct worker *worker, struct failure *failure);

struct module {
    struct worker *worker;
    uint64_t id;
    uint8_t key[MODULE_KEY_BYTES];
    enum module_state state;
    bool lost; /* compiling was cancelled, or a later process could not load the module */
    size_t holders;
    uint64_t dropped_at_ms;

    struct module *code;    /* NULL unless it is an instance */
    struct slab *variables; /* an instance's */

    /* An instance has these in its `code`. */
    uint64_t state_bytes; /* of the variables that each instance gets; 0 if it needs none */
    bool state_in_code;
    int compiled_fd;
    uint64_t spirv_offset; /* its SPIR-V is the rest of that file; 0 if it has none */
    char *build_log;

    uint64_t stack_bytes; /* the device memory that its kernels' stacks need, once it is loaded */
    bool cached;          /* nothing was compiled to make it */
    Xpud__Report *loaded; /* holds the kernels' signatures */

    struct list waiters;
    struct compilation compilation;
    module_start_worker_fn *start_worker; /* called when `compilation` has succeeded */
    struct call call;
    struct call restore_call;
    unsigned restore_deaths;
};

struct module_outcome {
    struct module *module; /* which the callee holds; NULL on failure */
    bool cached;
    const char *build_log;
    const struct failure *failure;
    uint64_t refused_bytes; /* if the failure is that this much device memory could not be had */
};

/* A request that waits for a module. The caller embeds this struct in its own. */
struct module_waiter {
    struct list link;
    const bool *has_left;
    void (*ready)(struct module_waiter *waiter, const struct module_outcome *outcome);
};

/* Hashes a sealed ModuleSource. It reads up to 64 MiB, so it belongs on the thread pool. */
bool module_hash_source(int source_fd, uint8_t key[MODULE_KEY_BYTES]);

/*
 * Finds or compiles the module whose source has the hash `key`, and calls the waiter, now or later.
 * `source_fd` stays the caller's. The worker's process may end while the compiler runs, so
 * `start_worker` is called before the result is loaded.
 */
void module_acquire(struct worker *worker, const uint8_t key[MODULE_KEY_BYTES], int source_fd,
                    module_start_worker_fn *start_worker, struct module_waiter *waiter);

/*
 * Calls the waiter, now or later, with a new instance for that context. It takes over the caller's
 * hold on the module of `shared`.
 */
void module_instantiate(const struct module_outcome *shared, uint64_t context_id,
                        struct module_waiter *waiter);

/* Returns the shared module that has an instance's code, or else `module` itself. */
const struct module *module_code(const struct module *module);

/*
 * Returns a reference to the module's replica in `worker`, which has the same handle. If that
 * worker has a process, the replica is sent to it at once.
 */
struct module *module_replicate(const struct module *module, struct worker *worker,
                                struct failure *failure);

void module_drop(struct module *module);

/* Stops compiling the modules whose waiters have all left, and the binaries of closed contexts. */
void module_cancel_unwanted(struct worker *worker);

/* Unloads modules that nobody holds, the longest unused first, until at most `keep` are left. */
void module_trim_cache(struct worker *worker, size_t keep);

/* Gives a new process the modules that are held. */
void module_restore_all(struct worker *worker);

/* Returns a kernel's name, or NULL if there is no such kernel. */
const char *module_kernel_name(const struct worker *worker, uint64_t module_id, uint32_t index);
