/*
 * Runs the compiler process (daemon/tools/compile.h), a few at a time and the rest in turn. A
 * compilation that would have to wait first looks in the cache, with a process that does not count
 * as a build, so that a cached module never waits behind builds.
 */
#pragma once

#include "daemon/supervisor/process/child.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"
#include "daemon/tools/compile.h"
#include "daemon/tools/compile.pb-c.h"

/* What the compiler is to make. */
enum compilation_kind {
    COMPILATION_MODULE,      /* a CompiledModule with code for every kernel */
    COMPILATION_LAZY_MODULE, /* a CompiledModule that may have only the signatures */
    COMPILATION_KERNEL,      /* the code of some kernels of a lazy CompiledModule */
    COMPILATION_SPIRV,       /* an object, or linked objects */
    COMPILATION_PORTABLE,    /* the same in the portable form */
    COMPILATION_SPIRV_OF_MODULE,
};

struct compilation;

/*
 * `failure` is NULL on success, and `output_fd` is then a sealed file for the callee to keep.
 * `result` has the log, and is NULL if the compiler gave none.
 */
typedef void compilation_done_fn(struct compilation *compilation, const Xpud__CompileResult *result,
                                 int output_fd, const struct failure *failure);

/* One run of the compiler. The caller embeds it, and fills in the first group of fields. */
struct compilation {
    const struct kernel_batch *kernels; /* for COMPILATION_KERNEL; read when a process starts */
    enum compilation_kind kind;
    bool background;               /* nobody waits for it, so it takes only spare places */
    const struct worker *worker;   /* for a module or kernel of this worker, or else */
    const struct context *context; /* for a binary that this context wants; the caller holds it */
    int input_fd;                  /* the caller's, and open until `done` or compilation_cancel */
    compilation_done_fn *done;

    struct list link;
    struct worker_table *table;
    struct tenant *tenant;
    bool cancelled;
    bool looked_up;  /* the cache is known not to have the result */
    bool looking_up; /* `child` only looks in the cache */
    int64_t submitted_ns;
    int64_t started_ns; /* of `child` */
    struct child *child;
    int result_fd;
    int output_fd;
};

/* Starts or queues a compilation. `done` runs exactly once, possibly before this returns. */
void compilation_start(struct compilation *compilation);

/* The worker that a compilation serves. */
const struct worker *compilation_worker(const struct compilation *compilation);

/* Takes a compilation out of the background. Its `done` may run before this returns. */
void compilation_promote(struct compilation *compilation);

/* Cancels a compilation. Its `done` still runs, now or later, and with a failure. */
void compilation_cancel(struct compilation *compilation);
void compilation_cancel_of_closed_contexts(struct worker_table *table);
void compilation_cancel_all(struct worker_table *table);

/* How many builds one tenant may run at once: half the cores, so that jobs keep the rest. */
long compilation_places_per_tenant(void);
