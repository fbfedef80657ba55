/*
 * The worker's part in taking turns with other tenants; see proto/transport/turn_seat.h. Only jobs
 * that keep others from the device wait for a turn: markers, signals, waits and copies over the bus
 * do not.
 */
#pragma once

#include "daemon/worker/queue/queue.h"

/*
 * Whether a checked job may go to the device now, which the caller must then try. If not, the queue
 * waits until turns_hold_back is false.
 */
bool turns_admit(struct worker_queue *queue, const struct backend_job *job);

bool turns_hold_back(const struct worker_queue *queue);

/* How many of a replay's steps may join those on the device, up to `most`. */
size_t turns_limit_steps(const struct worker_queue *queue, size_t most);

/* Learns from the end of the queue's oldest span or step how long its next may take. */
void turns_note_end(struct worker_queue *queue, uint64_t now_ns);

/* Tells the arbiter what the active queues have for the device. Call it after each round. */
void turns_report(struct queue_set *queues);
