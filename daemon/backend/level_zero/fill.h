/*
 * Breaks a fill into commands that a driver gets right. If the driver cannot fill with the pattern,
 * the pattern is repeated in a small host buffer, that buffer is copied to the destination, and
 * further copies double the filled part until the fill is complete.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/xpud.pb-c.h"

/* The most that one command fills, because Intel's fill kernels keep some offsets in 32 bits. */
#define FILL_PIECE_BYTES (2ULL << 30)

#define FILL_PATTERN_BUFFER_BYTES 1024

struct fill_plan {
    uint64_t destination;
    uint64_t size;
    const uint8_t *pattern;
    size_t width; /* the shortest prefix of the pattern that repeats to the same bytes */
    const uint8_t *pattern_buffer; /* NULL while the driver's own fill is used */
    uint64_t done;
};

/* One command of a fill. Each step must have finished before the next starts. */
struct fill_step {
    void *destination;
    const void *source; /* what to copy; NULL fills with the plan's pattern */
    uint64_t size;
};

/* Plans a fill that uses the driver's fill command. The plan points into `fill`. */
struct fill_plan fill_plan_make(const Xpud__Fill *fill);

/* Whether an engine that takes patterns of up to `max_width` bytes can do this fill itself. */
bool fill_plan_suits(const struct fill_plan *plan, size_t max_width);

/*
 * Switches the plan to copies, and writes the repeated pattern to `pattern_buffer`. The buffer must
 * stay unchanged until the copies have run.
 */
void fill_plan_use_copies(struct fill_plan *plan,
                          uint8_t pattern_buffer[FILL_PATTERN_BUFFER_BYTES]);

/* Returns the next command. Call it while `plan->done` is less than `plan->size`. */
struct fill_step fill_plan_next(struct fill_plan *plan);
