/* Large copies to the device and back, from pinned memory and from malloc's. */
#include <string.h>

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

enum {
    XPUD_PINNED,
    DIRECT_PINNED,
    XPUD_PLAIN,
    DIRECT_PLAIN,
};

enum {
    TO_DEVICE,
    FROM_DEVICE,
};

static bool time_copies(const struct contender_state *state, void *destination, const void *source,
                        double *bytes_per_s, struct failure *failure)
{
    size_t size = state->bench->sizes[SIZE_COPY_BYTES];
    uint32_t count = state->bench->sizes[SIZE_COPIES];
    uint64_t begun_ns = monotonic_ns();
    for (uint32_t i = 0; i < count; i++) {
        if (!session_copy(state->session, destination, source, size, failure))
            return false;
    }
    *bytes_per_s = rate_since((double)size * count, begun_ns);
    return true;
}

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    size_t size = state->bench->sizes[SIZE_COPY_BYTES];
    enum memory kind = (enum memory)state->contender->variant;
    struct bench_session *session = contender_session(state, (struct session_options){0}, failure);
    void *device = session ? session_block(session, 0, MEMORY_DEVICE, size, failure) : NULL;
    uint64_t *host = device ? session_block(session, 1, kind, size, failure) : NULL;
    if (!host)
        return false;
    size_t count = size / sizeof *host;
    uint64_t step = monotonic_ns() | 1;
    for (size_t i = 0; i < count; i++)
        host[i] = (i + 1) * step;
    if (!time_copies(state, device, host, &turn->figures[TO_DEVICE], failure))
        return false;
    memset(host, 0, size);
    if (!time_copies(state, host, device, &turn->figures[FROM_DEVICE], failure))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (host[i] != (i + 1) * step)
            return fail(failure, SYSTEM, "the copy is wrong at byte %zu", i * sizeof *host);
    }
    return true;
}

const struct experiment experiment_copies = {
    .name = "copies",
    .measure = measure,
    .turn_limit_s = 6,
    .contenders =
        {
            [XPUD_PINNED] = {.name = "xpud_host",
                             .route = ROUTE_XPUD,
                             .timing = TIMING_JOBS,
                             .variant = MEMORY_PINNED},
            [DIRECT_PINNED] = {.name = "direct_pinned",
                               .route = ROUTE_DIRECT,
                               .timing = TIMING_NONE,
                               .variant = MEMORY_PINNED},
            [XPUD_PLAIN] = {.name = "xpud_malloc",
                            .route = ROUTE_XPUD,
                            .timing = TIMING_JOBS,
                            .variant = MEMORY_PLAIN},
            [DIRECT_PLAIN] = {.name = "direct_pageable",
                              .route = ROUTE_DIRECT,
                              .timing = TIMING_NONE,
                              .variant = MEMORY_PLAIN},
        },
    .rows =
        {
            {.name = "copy_to_device",
             .description =
                 "copy {copy_bytes} of host memory to the device, and wait; against pinned memory",
             .unit = UNIT_BYTES_PER_S,
             .xpud = {XPUD_PINNED, TO_DEVICE},
             .baseline = {DIRECT_PINNED, TO_DEVICE},
             .on_gpu = {RATIO_AT_LEAST, 0.95}},
            {.name = "copy_from_device",
             .description = "the same, back",
             .unit = UNIT_BYTES_PER_S,
             .xpud = {XPUD_PINNED, FROM_DEVICE},
             .baseline = {DIRECT_PINNED, FROM_DEVICE},
             .on_gpu = {RATIO_AT_LEAST, 0.95}},
            {.name = "copy_malloc_to_device",
             .description = "as copy_to_device, with memory from malloc on both sides",
             .unit = UNIT_BYTES_PER_S,
             .xpud = {XPUD_PLAIN, TO_DEVICE},
             .baseline = {DIRECT_PLAIN, TO_DEVICE},
             .on_gpu = {RATIO_AT_LEAST, 1.5}},
            {.name = "copy_malloc_from_device",
             .description = "the same, back",
             .unit = UNIT_BYTES_PER_S,
             .xpud = {XPUD_PLAIN, FROM_DEVICE},
             .baseline = {DIRECT_PLAIN, FROM_DEVICE},
             .on_gpu = {RATIO_AT_LEAST, 1.5}},
        },
};
