/*
 * Measures how long at least one job was running: the length of the union of any number of
 * intervals, in fixed memory. Intervals may come in any order. Those near the latest are kept
 * exactly, and distant ones are merged into spans that only know how much of them was busy. So the
 * total is an estimate if an interval begins or ends among hundreds that were added before it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define BUSY_TIME_SPANS 256

struct busy_span {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t covered_ns;
};

/* A zeroed struct has no intervals. */
struct busy_time {
    uint64_t total_ns; /* never decreases */
    size_t count;
    struct busy_span spans[BUSY_TIME_SPANS]; /* sorted, and they do not overlap */
};

void busy_time_add(struct busy_time *busy, uint64_t start_ns, uint64_t end_ns);
