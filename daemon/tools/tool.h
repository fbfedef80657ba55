/* Finds and runs the LLVM tools. Any thread may call these; tool_run blocks until one ends. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "daemon/tools/tool_search.h"
#include "proto/base/file.h"

/* Finds a tool's path. If the tool is missing, fails with UNSUPPORTED and names its package. */
bool tool_find(const char *name, char path[PATH_MAX], struct failure *failure);

struct tool_process {
    pid_t pid;
    int output_fd;
    int log_fd;
};

/* One of LLVM's tools that has been loaded, and waits to read its arguments from a pipe. */
struct waiting_tool {
    struct tool_process process; /* its pid is 0 unless a tool waits */
    int arguments[2];            /* the read end stays open, so that no write raises SIGPIPE */
    char folder[PATH_MAX];
};

/*
 * Starts a tool that will run in `folder`. After a failure no tool waits. If no call uses the tool,
 * the caller's guard has to end it.
 */
void tool_start_waiting(const char *name, const char *folder, struct waiting_tool *tool);

struct tool_call {
    const char *const *argv;  /* the tool's name or absolute path, its arguments, and NULL */
    const struct blob *input; /* its standard input, as a seekable file; NULL is empty */
    const char *folder;       /* where it runs; NULL is our own working folder */
    const char *const *envp;  /* NULL is our own environment */
    /* NULL, or the same tool. It serves one call that has its folder and no `input` or `envp`. */
    struct waiting_tool *waiting;
};

/* Both blobs are followed by a NUL, unless they are empty and their data is NULL. */
struct tool_result {
    struct blob output; /* standard output: more than LIMIT_COMPILED_BYTES is a LIMIT failure */
    struct blob log;    /* standard error, cut at LIMIT_BUILD_LOG_BYTES; may hold any bytes */
    int signal;         /* the signal that killed the tool, or 0 */
};

/*
 * Runs a tool, and returns true if it exited with status 0. If it ended any other way, the failure
 * is BUILD_FAILED, and says how it ended and quotes the first line of its log. Always follow with
 * tool_result_fini. The tool inherits no descriptor, and stays in our process group.
 */
bool tool_run(const struct tool_call *call, struct tool_result *result, struct failure *failure);

void tool_result_fini(struct tool_result *result);
