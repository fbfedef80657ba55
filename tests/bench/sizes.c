#include "tests/bench/sizes.h"

#include "tests/bench/crowd.h"

#define MIB (1U << 20)

const struct size_info size_infos[SIZE_COUNT] = {
    [SIZE_LATENCY_SAMPLES] = {"latency_samples", {2000, 1000, 20}},
    [SIZE_BACKLOG_LAUNCHES] = {"backlog_launches", {SIDE_MAX_PENDING, 1000, 50}},
    [SIZE_BACKLOGS] = {"backlogs", {3, 3, 1}},
    [SIZE_REPLAYS] = {"replays", {200, 30, 2}},
    [SIZE_FEW_PROCESSES] = {"few_processes", {8, 8, 2}},
    [SIZE_MANY_PROCESSES] = {"many_processes", {MAX_MEMBERS, 64, 4}},
    [SIZE_WINDOW_MS] = {"window_ms", {150, 200, 10}},
    [SIZE_FLOOD_JOBS] = {"flood_jobs", {200, 200, 5}},
    [SIZE_EXTRA_CLIENTS] = {"extra_clients", {32, 32, 2}},
    [SIZE_COPY_BYTES] = {"copy_bytes", {256 * MIB, 64 * MIB, MIB}},
    [SIZE_COPIES] = {"copies", {2, 2, 1}},
    [SIZE_ALLOCATIONS] = {"allocations", {20000, 5000, 100}},
    [SIZE_ARRAY_BYTES] = {"array_bytes", {1024 * MIB, 64 * MIB, 2 * MIB}},
    [SIZE_ARRAY_PASSES] = {"array_passes", {20, 4, 1}},
    [SIZE_NEIGHBOUR_BYTES] = {"neighbour_bytes", {64 * MIB, 64 * MIB, MIB}},
    [SIZE_IDLE_CLIENTS] = {"idle_clients", {16, 16, 2}},
    [SIZE_IDLE_MS] = {"idle_ms", {2000, 2000, 20}},
};
