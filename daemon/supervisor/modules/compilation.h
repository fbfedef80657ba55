/* Runs the compiler process (daemon/tools/compile.h), a few at a time and the rest in turn. */
#pragma once

#include "daemon/supervisor/process/child.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"
#include "daemon/tools/compile.pb-c.h"

struct compilation;

/*
 * `failure` is NULL on success, and `compiled_fd` is then a sealed CompiledModule, or SPIR-V, for
 * the callee to keep. `result` has the log, and is NULL if the compiler gave none.
 */
typedef void compilation_done_fn(struct compilation *compilation, const Xpud__CompileResult *result,
                                 int compiled_fd, const struct failure *failure);

/* One run of the compiler. The caller embeds this struct in its own. */
struct compilation {
    struct list link;
    struct worker_table *table;
    struct tenant *tenant;
    const struct worker *worker;   /* for a module of this worker, or else */
    const struct context *context; /* for SPIR-V that this context wants */
    bool cancelled;
    compilation_done_fn *done;
    struct child *child;
    int source_fd;
    int result_fd;
    int output_fd;
};

/* Compiles a module, and takes over `source_fd`. `done` runs once, possibly before this returns. */
void compilation_start(struct compilation *compilation, const struct worker *worker, int source_fd,
                       compilation_done_fn *done);

/* As compilation_start, but makes SPIR-V. The caller holds the context until `done` runs. */
void compilation_start_binary(struct compilation *compilation, const struct context *context,
                              int source_fd, compilation_done_fn *done);

/* Cancels a compilation. Its `done` still runs, now or later. */
void compilation_cancel(struct compilation *compilation);
void compilation_cancel_of_closed_contexts(struct worker_table *table);
void compilation_cancel_all(struct worker_table *table);
