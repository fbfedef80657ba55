/* Compiles and loads modules, their instances, and the kernels of lazy modules. */
#pragma once

#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/workers/context.h"

/* Launches the worker's process unless it has one. */
typedef bool module_start_worker_fn(struct worker *worker, struct failure *failure);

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
    const struct context *context; /* that asks; it may have closed since */
    uint32_t kernel;               /* the index that module_acquire_kernel was given */
    /* The worker's process may end while the compiler runs, so this is called before loading. */
    module_start_worker_fn *start_worker;
    void (*ready)(struct module_waiter *waiter, const struct module_outcome *outcome);
};

/* Hashes a sealed ModuleSource. It reads up to 64 MiB, so it belongs on the thread pool. */
bool module_hash_source(int source_fd, uint8_t key[MODULE_KEY_BYTES]);

/*
 * Finds or compiles the module whose source has the hash `key`, and calls the waiter, now or later.
 * The module can be lazy only if `lazy` is set. `source_fd` stays the caller's.
 */
void module_acquire(struct worker *worker, const uint8_t key[MODULE_KEY_BYTES], int source_fd,
                    bool lazy, struct module_waiter *waiter);

/*
 * Calls the waiter, now or later, with a new instance for that context. It takes over the caller's
 * reference to the module of `shared`. The variables lie at `lowest_address` or above.
 */
void module_instantiate(const struct module_outcome *shared, const struct context *context,
                        uint64_t lowest_address, struct module_waiter *waiter);

/*
 * Calls the waiter, now or later, with the attached kernel module for a kernel of a lazy module.
 * The caller holds `parent` until then.
 */
void module_acquire_kernel(struct module *parent, uint32_t index, struct module_waiter *waiter);

/* Compiles a kernel of a lazy module in the background, unless the tenant has too many of those. */
void module_prefetch_kernel(struct module *parent, uint32_t index);

/* Stops compiling the modules whose waiters have all left, and the binaries of closed contexts. */
void module_cancel_unwanted(struct worker *worker);

/* Sends a module to the worker's process. With `&module->restore_call` the command is restoring. */
void module_send_load(struct module *module, struct call *call, call_done_fn *done);

/* Has the process attach a loaded kernel module. With no `call`, its answer is not awaited. */
void module_send_attach(struct module *module, struct call *call, call_done_fn *done);
