/* Turns jobs into the commands of a list, immediate or regular. One thread uses each list. */
#pragma once

#include "daemon/backend/level_zero/pattern_buffers.h"

struct level_zero_device;

/*
 * The most fills with a pattern wider than a byte on one list. Intel's driver keeps an allocation
 * for each until the list is destroyed.
 */
#define WIDE_FILLS_PER_LIST 256

struct job_list {
    struct level_zero_device *device;
    ze_command_list_handle_t handle;
    bool is_regular;
    uint32_t wide_fills;
};

/*
 * Jobs on one list that run one after another, between events. Each event may be NULL. If adding a
 * job to an immediate list fails, the chain stays as it was, unless the code is DEVICE_FAULT.
 */
struct job_chain {
    struct job_list *list;
    ze_event_handle_t wait;  /* the first command waits for this */
    ze_event_handle_t begin; /* the first command signals this, unless it is also the last */
    ze_event_handle_t end;
    uint32_t job_count;
    bool signals_begin;
};

/*
 * Appends a job. A fill may use the pattern buffer `buffer_index`, which must then stay unchanged
 * until the fill has run.
 */
bool job_chain_add(struct job_chain *chain, const struct backend_job *job,
                   struct pattern_buffers *pattern_buffers, uint32_t buffer_index,
                   struct failure *failure);

/* Ends the chain with a barrier that signals `end` once all its jobs have finished. */
bool job_chain_finish(struct job_chain *chain, struct failure *failure);

/*
 * Makes a whole chain of one job. Unlike job_chain_add and job_chain_finish it appends no barrier:
 * the job's own last command signals `end`.
 */
bool job_chain_add_only(struct job_chain *chain, const struct backend_job *job,
                        struct pattern_buffers *pattern_buffers, uint32_t buffer_index,
                        struct failure *failure);

/*
 * Appends a barrier that signals `signal` after `wait`, or after all earlier commands if `wait` is
 * NULL.
 */
bool job_list_signal_after(struct job_list *list, ze_event_handle_t wait, ze_event_handle_t signal,
                           struct failure *failure);

/*
 * Changes the failure's code to DEVICE_FAULT, so that the worker is replaced, and returns false. It
 * is for when commands have started that cannot be cancelled, and no event will tell their end.
 */
bool job_list_fail_as_device_lost(struct failure *failure);
