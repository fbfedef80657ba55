/*
 * Jobs on a regular command list, which reach the device in one submission. For the queue thread
 * only.
 *
 * A list's events are fixed once it is written, while a queue's change from span to span. So a tape
 * has events of its own, and two barriers on the queue's immediate list tie them in. The
 * specification forbids executing a list that is still in use, so a tape is in flight only once.
 */
#pragma once

#include "daemon/backend/level_zero/job_list.h"

/* Where tapes of one queue are executed. */
struct player {
    struct backend_device *device;
    ze_command_queue_priority_t priority;
    ze_command_queue_handle_t handle; /* made with the first tape */
};

/* All zero until tape_start, and it does not move after. */
struct tape {
    struct job_list list;
    struct chain chain; /* takes the jobs, between tape_start and tape_finish */
    ze_event_pool_handle_t pool;
    ze_fence_handle_t fence;
    struct start_gate gate; /* of a recording's first step, for the replay that is in flight */
    bool finished;
    bool in_flight;
};

void player_fini(struct player *player);

/* For a tape that is new or erased. After a failure, here or in writing it, it is only erased. */
bool tape_start(struct tape *tape, struct player *player, struct failure *failure);
bool tape_finish(struct tape *tape, struct failure *failure);

/* Runs it after `wait`, which may be NULL, and then signals `end`. Any failure is a loss. */
bool tape_play(struct tape *tape, const struct player *player, struct job_list *immediate,
               ze_event_handle_t wait, ze_event_handle_t end, struct failure *failure);

/* Once `end` is signalled and the fence too, this readies it to be played again. */
bool tape_rewind(struct tape *tape, struct failure *failure);

/* These accept a tape in any state but in flight. The second leaves it all zero. */
void tape_erase(struct tape *tape);
void tape_fini(struct tape *tape);
