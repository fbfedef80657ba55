/* What a run was asked to do, and the memory that its processes share. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_CLIENTS 256

struct plan {
    const char *device; /* NULL for the default */
    uint64_t seconds;
    uint64_t clients;
    uint64_t seed;
    bool bystanders; /* no worker is killed, and so no client may lose a job */
    char socket[PATH_MAX];
    char module[PATH_MAX];
};

/* What becomes of a program in victims.h. */
enum ending {
    ENDING_INTERRUPTED,
    ENDING_KICKED,
    ENDING_TIMED_OUT,
    ENDING_COUNT
};

/* A place for one client process at a time. */
struct seat {
    _Atomic int pid;
    _Atomic uint64_t progress_ns; /* when it last got through a round; 0 before its first */
};

struct soak_board {
    _Atomic bool stopping;
    _Atomic uint64_t rounds;
    _Atomic uint64_t interruptions;
    _Atomic uint64_t victims[ENDING_COUNT];
    struct seat seats[MAX_CLIENTS];
};

/* A linear congruential generator, so that a seed means the same everywhere. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32) % bound;
}
