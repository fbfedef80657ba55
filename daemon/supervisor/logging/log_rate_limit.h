/*
 * How fast one source may add lines to the log: a burst, and then a steady rate. A source that has
 * been quiet earns its burst back.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOG_BURST_BYTES (256U << 10)
#define LOG_BYTES_PER_S (8U << 10)
#define LOG_LINE_OVERHEAD_BYTES 128 /* what a line costs besides its text */

/* The state of one source's rate limit. It starts zeroed. */
struct log_rate_limit {
    uint64_t repaid_ns; /* when the steady rate will have paid for all lines so far */
    uint64_t left_out;  /* lines that were refused, for the source to report and reset */
};

/* A tenant has separate limits, so that a flood of printf hides no report of a crash. */
struct log_rate_limits {
    struct log_rate_limit standard_output;
    struct log_rate_limit standard_error;
    struct log_rate_limit dropped_clients;
    struct log_rate_limit moves;
};

/* Charges a line of `length` bytes. False if the line must be left out. */
bool log_rate_limit_take(struct log_rate_limit *allowance, size_t length, uint64_t now_ns);
