/*
 * The steps of replays that a worker had given the driver, and had not seen end, when it died.
 * Start stamps tell which of them had ended, and which was running. Only a queue that times each
 * job has such steps.
 */
#pragma once

#include "daemon/supervisor/queues/queue.h"

/* Names the step that was running, as in "kernel blur (step 3 of a replay)". False if none was. */
bool lost_steps_name_running(const struct queue *queue, char *text, size_t size);

/* Records the steps that had ended, and with `status` the one that was running. */
void lost_steps_record(const struct queue *queue, Xpud__Code status);
