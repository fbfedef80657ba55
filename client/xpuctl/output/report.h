/* What a command tells its user besides tables and JSON: messages, and its exit status. */
#pragma once

#include <stdio.h>

#include "proto/base/failure.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3,
};

/* Each prints the message, escaped for the terminal, and returns the status to exit with. */
enum exit_status report_failure(const struct failure *failure);

/*
 * Reports a failure to load or build a module. If the module is at fault, this names it, and keeps
 * the lines of a build log.
 */
enum exit_status report_module_error(const char *module, Xpud__Code code, const char *message);

/* Reports wrong usage, and points to the help of `command`, which may be NULL. */
enum exit_status report_usage(const char *command, const struct failure *failure);

/* Prints untrusted text, if there is any, and ends its last line. */
void report_lines(FILE *out, const char *text);

/* Prints a compiler's output, if there is any. */
void report_build_log(const char *log);

/* Ends a line of standard output with `start` and the untrusted `text`. */
void report_line(const char *start, const char *text);

/* Prints why an answer from the history is incomplete, if it is. */
void report_caveat(FILE *out, const char *caveat);

/* Flushes standard output, and fails if any write to it has failed. */
bool report_flush_output(struct failure *failure);
