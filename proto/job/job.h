/*
 * The one validator of jobs. The worker runs it on its private copy of every job, whether that came
 * through a ring or a socket. libxpud runs it too, so that a mistake is refused by the call that
 * made it.
 */
#pragma once

#include "proto/base/failure.h"
#include "proto/limits.h"

enum job_kind {
    JOB_KIND_KERNEL,
    JOB_KIND_COPY,
    JOB_KIND_FILL,
    JOB_KIND_WAIT,
    JOB_KIND_MARKER,
    JOB_KIND_REPLAY,
    JOB_KIND_BATCH,   /* not a job, but the time of several that were not timed singly */
    JOB_KIND_INVALID, /* a job that could not be decoded */
    JOB_KIND_BUSY,    /* not a job, but the time of a program whose jobs were only counted */
    JOB_KIND_COUNT,
};

/* "kernel", "copy" and so on, as in the database and the metrics. */
const char *job_kind_name(enum job_kind kind);

/* The statuses of jobs that have not ended, and the kinds that only a list of those has. */
#define JOB_STATUS_RUNNING "running"
#define JOB_STATUS_WAITING "waiting"
#define JOB_STATUS_STOPPING "stopping"
#define JOB_KIND_NAME_BUILD "build"
#define JOB_KIND_NAME_SIGNAL "signal"

struct launch_arg {
    Xpud__ArgKind kind; /* value, pointer, local or image */
    uint32_t size;      /* of the data; for local memory, how much */
    const void *data;   /* not aligned; NULL for local memory */
};

/* A checked launch, in the form that drivers take. It points into the Launch. */
struct launch_plan {
    uint64_t offset[3];  /* the first global id */
    uint32_t dimensions; /* 1 to 3 */
    uint32_t group_size[3];
    uint32_t group_count[3]; /* a zero makes it a launch that does nothing */
    uint32_t local_bytes;    /* the local arguments together, each rounded up to the alignment */
    /* Set by the worker after the check, or NULL. See daemon/backend/start_gate.h. */
    struct start_gate *start_gate;
    uint32_t arg_count;
    struct launch_arg args[LIMIT_ARGS];
};

/* What a job is checked against: the device's limits, and the client's memory. */
struct job_scope {
    const Xpud__DeviceProperties *device;
    /*
     * Whether `size` bytes at `address` lie in one piece of the client's memory. The size is 0 for
     * a kernel's argument, which may also point just past the end of a piece.
     */
    bool (*check_range)(void *data, uint64_t address, uint64_t size, struct failure *failure);
    void *data;
};

bool job_check_label(const char *label, struct failure *failure);
bool job_check_launch(const struct job_scope *scope, const Xpud__Kernel *kernel,
                      const Xpud__Launch *launch, struct launch_plan *plan,
                      struct failure *failure);
bool job_check_copy(const struct job_scope *scope, const Xpud__Copy *copy, struct failure *failure);
bool job_check_fill(const struct job_scope *scope, const Xpud__Fill *fill, struct failure *failure);

/* Whether the job is a signal, or a wait for a counter set. Those have no row in the history. */
bool job_names_counter_set(const Xpud__Job *job);

/* Checks that a set of `count` counters has this one. */
bool job_check_counter(uint32_t index, uint32_t count, struct failure *failure);

/* Puts "kernel NAME: " before a failure's sentence, unless the sentence starts with that kernel. */
void job_name_kernel(const char *name, struct failure *failure);
