/*
 * The daemon's log: one escaped line a call, on standard error. Any thread may write. A child's
 * standard error leads to the supervisor, which logs each line again.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOG_LINE_BYTES 16384
#define LOG_ENTRY_BYTES (LOG_LINE_BYTES + 1024) /* a line with its prefix or its fields */

/* The numbers are syslog's. */
enum log_level {
    LOG_LEVEL_ERROR = 3,
    LOG_LEVEL_WARNING = 4,
    LOG_LEVEL_INFO = 6,
};

/* What a line is about, so that systemd's journal can be searched by it. Fields may be zero. */
struct log_subject {
    const char *tenant;
    const uint32_t *device;
    uint64_t client;
    int pid; /* the client's */
    const char *error;
    const char *child; /* the program whose output the line quotes */
};

void log_about(enum log_level level, struct log_subject subject, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define log_error(...) log_about(LOG_LEVEL_ERROR, (struct log_subject){0}, __VA_ARGS__)
#define log_warning(...) log_about(LOG_LEVEL_WARNING, (struct log_subject){0}, __VA_ARGS__)
#define log_info(...) log_about(LOG_LEVEL_INFO, (struct log_subject){0}, __VA_ARGS__)

/* A sink gets the escaped text of each line, in place of standard error. */
typedef void log_sink_fn(enum log_level level, const struct log_subject *subject, const char *text);
void log_set_sink(log_sink_fn *sink);

/*
 * Writes "PROGRAM: warning: TEXT\n" into `line`, which has room for LOG_LINE_BYTES + 128. Returns
 * the length.
 */
size_t log_format(char *line, enum log_level level, const char *text);

/*
 * Undoes log_format for a line that `program` wrote: returns its text, and sets `level`. Any other
 * line is returned whole, and `level` is left as it is.
 */
const char *log_parse(const char *line, const char *program, enum log_level *level);
