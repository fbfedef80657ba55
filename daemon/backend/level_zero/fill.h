/*
 * Breaks a fill into commands that a driver gets right. Where it cannot be given the pattern, a
 * short run of it is copied in from a seed, and the filled part is doubled by further copies.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/xpud.pb-c.h"

/* Intel's fill kernels keep some offsets in 32 bits. */
#define FILL_PIECE_BYTES (2ULL << 30)

#define FILL_SEED_BYTES 1024

struct fill_plan {
    uint64_t destination;
    uint64_t size;
    const uint8_t *pattern;
    size_t width;        /* the shortest that repeats to the same bytes */
    const uint8_t *seed; /* NULL while the driver is to fill */
    uint64_t done;
};

/* Each must have finished before the next starts. */
struct fill_step {
    void *destination;
    const void *source; /* a copy; NULL fills with the plan's pattern */
    uint64_t size;
};

/* The plan points into `fill`. */
struct fill_plan fill_plan_make(const Xpud__Fill *fill);

/* Whether an engine that takes patterns of up to `max_width` bytes can do it. */
bool fill_plan_suits(const struct fill_plan *plan, size_t max_width);

/* Switches to copies. The seed must stay as it is written here until they have run. */
void fill_plan_use_seed(struct fill_plan *plan, uint8_t seed[FILL_SEED_BYTES]);

/* Call while `done` is less than `size`. */
struct fill_step fill_plan_next(struct fill_plan *plan);
