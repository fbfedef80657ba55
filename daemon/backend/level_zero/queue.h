/*
 * An in-order queue on an immediate command list. For the queue thread only.
 *
 * The commands of a list start in order but may overlap. So each span (a group of jobs that end
 * together) signals an event, and waits for that of the span before it. Batches and replays go on
 * regular command lists. A closed queue is kept for the next open of its priority: making one takes
 * many driver calls, and in Intel's driver 22.43 destroying an immediate list waits for the work of
 * every other list.
 */
#pragma once

#include "daemon/backend/backend.h"

struct level_zero_device;
struct level_zero_queue;
struct level_zero_recording;

struct level_zero_queue *level_zero_queue_open(struct level_zero_device *device,
                                               Xpud__Priority priority, struct failure *failure);
void level_zero_queue_close(struct level_zero_queue *queue);

/* Destroys the device's closed queues. */
void level_zero_queue_free_closed(struct level_zero_device *device);

struct level_zero_recording *level_zero_queue_open_recording(struct level_zero_queue *queue,
                                                             struct failure *failure);

size_t level_zero_queue_submit(struct level_zero_queue *queue, const struct backend_job *jobs,
                               size_t count, Xpud__Timing timing, struct failure *failure);
enum backend_progress level_zero_queue_poll(struct level_zero_queue *queue,
                                            struct backend_times *times, struct failure *failure);
void level_zero_queue_flush_output(struct level_zero_queue *queue);
