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

/* Starts zeroed. */
struct log_allowance {
    uint64_t repaid_ns; /* when the steady rate will have paid for all lines so far */
    uint64_t left_out;  /* lines that were refused, for the source to report and reset */
};

/* A tenant's allowances are separate, so that a flood of printf hides no report of a crash. */
struct log_allowances {
    struct log_allowance standard_output;
    struct log_allowance standard_error;
    struct log_allowance dropped_clients;
};

/* Charges a line of `length` bytes. False if the line must be left out. */
bool log_allowance_take(struct log_allowance *allowance, size_t length, uint64_t now_ns);
