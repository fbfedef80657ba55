/* xpud_counters: a context's mapping of a counter set, and the host's calls on its counters. */
#pragma once

#include "client/lib/context/context.h"

struct xpud_counters {
    atomic_size_t refs; /* the program's, and one for each step of a recording */
    xpud_context *context;
    uint64_t id; /* the daemon's handle */
    struct counter_memory memory;
    struct spinner spinner;
    struct retired_object retired;
};

/* Describes a counter for a job or a step of `context`, after checking that it may name it. */
bool counters_describe(const xpud_counters *counters, const xpud_context *context, uint32_t index,
                       uint64_t value, Xpud__Counter *message, struct failure *failure);
