/*
 * Jobs on a regular command list, which reach the device in one submission. For the queue thread
 * only.
 *
 * A list's events are fixed once it is written, while a queue uses other events for each span. So
 * the list has events of its own, and two barriers on the queue's immediate list connect them to
 * the queue's. Level Zero forbids executing a list that is still in use, so each list has at most
 * one run in flight.
 */
#pragma once

#include "daemon/backend/level_zero/job_list.h"

struct level_zero_device;

/* The Level Zero command queue that executes the regular lists of one xpud queue. */
struct level_zero_command_queue {
    struct level_zero_device *device;
    ze_command_queue_priority_t priority;
    ze_command_queue_handle_t handle; /* created with the first list */
};

/* All zero until regular_list_begin. After that it points into itself, and must not be moved. */
struct regular_list {
    struct job_list list;
    struct job_chain chain; /* takes jobs between regular_list_begin and regular_list_finish */
    ze_event_pool_handle_t pool;
    ze_fence_handle_t fence;
    struct start_gate gate; /* of a recording's first step, for the replay that is in flight */
    bool finished;
    bool in_flight;
};

void level_zero_command_queue_fini(struct level_zero_command_queue *command_queue);

/*
 * Starts writing a list that is new or cleared. After a failure here or while writing, the list may
 * only be cleared or destroyed.
 */
bool regular_list_begin(struct regular_list *regular,
                        struct level_zero_command_queue *command_queue, struct failure *failure);
bool regular_list_finish(struct regular_list *regular, struct failure *failure);

/*
 * Executes the list after `wait`, which may be NULL, and then signals `end`. Any failure is a
 * DEVICE_FAULT.
 */
bool regular_list_execute(struct regular_list *regular,
                          const struct level_zero_command_queue *command_queue,
                          struct job_list *immediate, ze_event_handle_t wait, ze_event_handle_t end,
                          struct failure *failure);

/* Readies the list to be executed again. Call it once `end` and the fence are both signalled. */
bool regular_list_reset_events(struct regular_list *regular, struct failure *failure);

/*
 * Clearing removes the list's jobs, and regular_list_fini destroys it and leaves it all zero. Both
 * accept a list in any state but in flight.
 */
void regular_list_clear(struct regular_list *regular);
void regular_list_fini(struct regular_list *regular);
