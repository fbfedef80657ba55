/*
 * A client in a process of its own, which is this program again. Its standard input is a socket.
 * It answers its briefing once it has a checked result, then each order, and ends with the socket.
 */
#pragma once

#include "tests/bench/side.h"

#define MEMBER_OPTION "--member"

struct briefing {
    struct target target;
    bool direct;
    bool under_mps;
    struct session_options options;
    size_t device_bytes; /* to allocate and hold */
};

struct order {
    /* It runs short jobs, one at a time, and counts those that end between these times. */
    uint64_t from_ns;
    uint64_t until_ns;

    /* Unless this is 0, it submits so many jobs of that length at once instead. */
    uint32_t flood_jobs;
    uint32_t flood_length;
};

struct answer {
    bool failed;
    struct failure failure;
    uint32_t jobs;
    uint64_t begun_ns; /* for the briefing, before its first call */
    uint64_t ended_ns;
};

/* Returns the exit status. */
int member_main(void);
