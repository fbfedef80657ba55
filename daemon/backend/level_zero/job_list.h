/* Turns jobs into the commands of a list, immediate or regular. One thread uses each list. */
#pragma once

#include "daemon/backend/level_zero/seeds.h"

/* Intel's driver keeps an allocation for each fill of a wide pattern until its list is gone. */
#define WIDE_FILLS_PER_LIST 256

struct job_list {
    struct backend_device *device;
    ze_command_list_handle_t handle;
    bool is_regular;
    uint32_t wide_fills;
};

/*
 * Jobs that run one after another, between events. Each event may be NULL. A job that fails to
 * be added to an immediate list leaves the chain as it was, unless the code is DEVICE_FAULT.
 */
struct chain {
    struct job_list *list;
    ze_event_handle_t wait;  /* the first command waits for this */
    ze_event_handle_t begin; /* and signals this, unless it also signals `end` */
    ze_event_handle_t end;
    uint32_t job_count;
    bool signals_begin;
};

/* A fill may use the seed of that number, which must be left alone until it has run. */
bool chain_add(struct chain *chain, const struct backend_job *job, struct seeds *seeds,
               uint32_t seed, struct failure *failure);

/* After the last job. */
bool chain_finish(struct chain *chain, struct failure *failure);

/* As those two for a chain of one job, but with no command besides the job's own. */
bool chain_add_only(struct chain *chain, const struct backend_job *job, struct seeds *seeds,
                    uint32_t seed, struct failure *failure);

/* Signals one event after the other, which may be NULL. */
bool job_list_relay(struct job_list *list, ze_event_handle_t wait, ze_event_handle_t signal,
                    struct failure *failure);

/* Makes the failure a loss: commands that cannot be taken back run, and nothing tells their end. */
bool job_list_give_up(struct failure *failure);
