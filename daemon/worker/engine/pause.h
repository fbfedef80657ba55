/*
 * The supervisor pauses a worker while its tenant's device memory is not all on the device. Jobs
 * stay in their rings, and make the worker ask for the memory. Queues still close,
 * and jobs that are cancelled still end.
 */
#pragma once

#include "daemon/worker/queue/queue.h"

/* Carry out the supervisor's commands. Ending a pause refuses one that is not yet answered. */
void pause_begin(struct queue_set *queues, const Xpud__Command *command);
void pause_end(struct queue_set *queues);

/* Answers the command to pause, if the last job has left the device. */
void pause_answer_if_quiet(struct queue_set *queues);

/* Tells the supervisor that the pause holds a job back, unless it has just been told. */
void pause_report_waiting_job(struct queue_set *queues);
