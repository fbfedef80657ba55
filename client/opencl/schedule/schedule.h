/*
 * The schedule decides when commands reach the device, and who notices that they have ended. Start
 * reading this folder here.
 *
 * A command is first held, until its dependencies allow it to be submitted. It is then in flight,
 * until its job ends, and then it is retired. Each step keeps the queue's order. Usually the
 * enqueue call submits the command, and whichever thread waits for it or asks about it retires it.
 *
 * A queue starts a thread only for what would otherwise be left undone: held commands, callbacks,
 * and watched commands. A command is watched if something depends on its being retired, though the
 * program may never wait for it.
 *
 * These functions take the schedule's lock themselves.
 */
#pragma once

#include "client/opencl/schedule/queue.h"

/*
 * Adds the command to its event's queue, and takes it over. `may_block` says that the caller is
 * going to wait for the command anyway.
 */
cl_int schedule_enqueue(cl_event event, struct opencl_command *command, bool may_block);

/* Waits until the event is complete or has failed, submitting and retiring as needed. */
void schedule_wait(cl_event event);

/* Waits for all of the commands that the queue has now. */
void schedule_wait_for_queue(cl_command_queue queue);

/* False in a callback from inside submitting or retiring, where a wait would wait for itself. */
bool schedule_can_wait(void);

/* Watches all of the commands that the queue has now. */
void schedule_watch_queue(cl_command_queue queue);

/* Returns the event's status, after retiring the commands of its queue that have ended. */
cl_int schedule_poll_status(cl_event event);

/* Has `function` called once the event reaches `status` or fails, and at once if it already has. */
cl_int schedule_add_callback(cl_event event, cl_int status, event_notify_fn *function, void *data);

/* Gives a user event its final status, and runs its callbacks. False if it already has one. */
bool schedule_end_user_event(cl_event event, cl_int status);

/* Returns the serial number of the last command that was enqueued in the process. */
uint64_t schedule_last_serial(void);
