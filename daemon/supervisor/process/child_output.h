/*
 * The standard output or error of a child, on its way to the log. The child holds only a pipe. Each
 * line from it is logged behind a mark that says whose it is, or is counted and left out when the
 * tenant has used up its allowance. The pipe is read at any rate, so the child never has to wait.
 */
#pragma once

#include <uv.h>

#include "daemon/supervisor/logging/log_rate_limit.h"
#include "proto/base/failure.h"

struct child_output;

/* Whom a child works for, which the log says with each of its lines. All NULL for a monitor. */
struct child_output_source {
    const char *tenant;             /* the tenant's name */
    const uint32_t *device;         /* the device's index */
    struct log_rate_limits *limits; /* the tenant's, which all its children share */
};

/*
 * Opens a pipe for a child's `stream`, STDOUT_FILENO or STDERR_FILENO. `program` is a path. The
 * caller owns `*child_end`, the pipe's other end.
 */
struct child_output *child_output_open(uv_loop_t *loop, const char *program,
                                       const struct child_output_source *source, int stream,
                                       int *child_end, struct failure *failure);

/* Logs what is still in the pipe, and closes it. Accepts NULL. */
void child_output_close(struct child_output *output);
