/*
 * The schedule's lock, which guards the state of all queues and events in the process. It is never
 * held across a call of libxpud or of the program's code, nor while a reference is dropped.
 */
#pragma once

#include <pthread.h>

void schedule_lock(void);
void schedule_unlock(void);

/* ---- With the lock held ---- */

/* Wakes every thread in schedule_wait_for_change, because some event's status has changed. */
void schedule_announce_change(void);

/* Both release the lock while they sleep. */
void schedule_wait_for_change(void);
void schedule_wait_on(pthread_cond_t *condition);

/* Forgets the threads that were waiting, in a forked child, which has none of them. */
void schedule_restart_after_fork(void);
