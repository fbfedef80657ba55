/*
 * The length of the union of endless intervals, in fixed memory. They may come in any order. Those
 * near the latest are kept exactly, and distant ones only as how much of a stretch was covered; so
 * the total is an estimate where an interval begins or ends among hundreds that came before it.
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

/* A zeroed one is empty. */
struct busy_time {
    uint64_t total_ns; /* never decreases */
    size_t count;
    struct busy_span spans[BUSY_TIME_SPANS]; /* sorted, and they do not overlap */
};

void busy_time_add(struct busy_time *busy, uint64_t start_ns, uint64_t end_ns);
