/*
 * What a process asks of the daemon for all its work: a worker of its own, a priority, and limits
 * on time and memory. `xpuctl exec` puts them in the environment, where every descendant finds
 * them, and each connection's hello carries them.
 */
#pragma once

#include "proto/base/failure.h"
#include "proto/limits.h"

#define OWN_WORKER_VARIABLE "XPUD_OWN_WORKER"
#define PRIORITY_VARIABLE "XPUD_PRIORITY"
#define JOB_TIMEOUT_VARIABLE "XPUD_JOB_TIMEOUT"

/*
 * SIZE limits each process by itself. The processes that have SIZE@ID, with a hexadecimal ID, share
 * that size. Several of these, with commas between, all hold.
 */
#define MEMORY_VARIABLE "XPUD_MEMORY"

/* The fields are those of the message ProcessLimits. */
struct process_limits {
    bool own_worker;
    bool has_priority;
    Xpud__Priority priority;
    uint64_t job_timeout_ns;
    size_t budget_count;
    uint64_t budget_bytes[LIMIT_CLIENT_BUDGETS];
    uint64_t budget_ids[LIMIT_CLIENT_BUDGETS];
};

/* Reads the environment, where an empty variable counts as absent. A failure names the variable. */
bool process_limits_read(struct process_limits *limits, struct failure *failure);

/* These parse one value and apply it, but never loosen what `limits` has already. */
bool process_limits_add_priority(struct process_limits *limits, const char *text,
                                 struct failure *failure);
bool process_limits_add_job_timeout(struct process_limits *limits, const char *text,
                                    struct failure *failure);
/* Takes a size, and adds a budget whose id is 0. */
bool process_limits_add_budget(struct process_limits *limits, const char *text,
                               struct failure *failure);

const char *process_limits_priority_name(const struct process_limits *limits);

/* The message points into `limits`. */
Xpud__ProcessLimits process_limits_to_message(struct process_limits *limits);
