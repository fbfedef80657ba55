/*
 * When commands reach the device, and who notices that they have ended.
 *
 * A command is held until its turn comes, then in flight, and then retired, always in its queue's
 * order. Usually the enqueue call submits it, and whoever waits or asks retires it. A queue starts
 * a thread only for what would otherwise be left undone: held commands, callbacks, and commands
 * that are "watched", because something hangs on their end that no caller may wait for.
 *
 * One lock guards the state of all queues and events. It is never held across a call of libxpud or
 * of the program's code, nor while a reference is dropped.
 */
#pragma once

#include "client/opencl/schedule/command.h"

void schedule_lock(void);
void schedule_unlock(void);

/* ---- With the lock held ---- */

/* Tells the threads that wait that some event's status has changed. */
void schedule_announce(void);

/* Sets the status of a queue's event. Its callbacks go to the queue's thread. */
void schedule_set_status(cl_event event, cl_int status);

/* After the first command in flight has changed. */
void schedule_note_running(cl_command_queue queue);

/* Has a pending command retired as soon as it ends. False if no thread can be started. */
bool schedule_watch(cl_event event);

/* The first held command, if it waits for nothing that its device cannot wait for. */
cl_event schedule_next_ready(cl_command_queue queue);

/* Whether there is such a command, and no thread is submitting it yet. */
bool schedule_can_submit(cl_command_queue queue);

uint64_t schedule_last_ticket(void);

/* Ends its thread's schedule_sleep. */
void schedule_wake(cl_command_queue queue);

/* In a new child, which has none of the threads that were waiting. */
void schedule_restart_after_fork(void);

/* ---- With the lock held, which they give up meanwhile ---- */

void schedule_sleep(cl_command_queue queue);

/* With `can_refuse`, returns an error that is the command's own fault. */
cl_int schedule_submit_first(cl_command_queue queue, bool can_refuse);

/* For a command in flight. The caller holds a reference to its queue. */
void schedule_wait_and_retire(cl_event event);

/* ---- Without it ---- */

/* Takes over the command. With `may_block` the caller is going to wait for it anyway. */
cl_int schedule_enqueue(cl_event event, struct command *command, bool may_block);

void schedule_wait(cl_event event);

/* Waits for all of the queue's commands. It fails if the context is lost. */
cl_int schedule_finish(cl_command_queue queue);

void schedule_watch_queue(cl_command_queue queue);

/* False in a callback that comes from within submitting or retiring, which it would wait for. */
bool schedule_can_wait(void);
