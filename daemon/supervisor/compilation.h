/* Runs the compiler process (proto/compile.h), a few at a time and the rest in turn. */
#pragma once

#include "daemon/supervisor/worker.h"
#include "proto/compile.pb-c.h"

struct compilation;

/*
 * `failure` is NULL on success, and `compiled_fd` is then a sealed CompiledModule for the callee to
 * keep. `result` has the log, and is NULL if the compiler gave none.
 */
typedef void compilation_done_fn(struct compilation *compilation, const Xpud__CompileResult *result,
                                 int compiled_fd, const struct failure *failure);

/* Part of its caller. */
struct compilation {
    struct list link;
    const struct worker *worker;
    compilation_done_fn *done;
    struct child *child;
    int source_fd;
    int result_fd;
    int output_fd;
};

/* Owns `source_fd`. `done` runs exactly once, possibly before this returns. */
void compilation_start(struct compilation *compilation, const struct worker *worker, int source_fd,
                       compilation_done_fn *done);

/* `done` still runs, now or later. */
void compilation_cancel(struct compilation *compilation);
void compilation_cancel_all(struct server *server);
