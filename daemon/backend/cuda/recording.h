/*
 * Recordings on CUDA. Each run of consecutive launches becomes a graph, and the copies and fills
 * between them are started one by one.
 */
#pragma once

#include "daemon/backend/cuda/device.h"

struct cuda_queue;
struct cuda_recording;

struct cuda_recording *cuda_recording_open(struct cuda_queue *queue, struct failure *failure);
bool cuda_recording_add(struct cuda_recording *recording, const struct backend_job *job,
                        struct failure *failure);
bool cuda_recording_change(struct cuda_recording *recording, uint32_t index,
                           const struct backend_job *job, struct failure *failure);
void cuda_recording_close(struct cuda_recording *recording);

/*
 * Makes the recording's graphs ready to start. It comes before a replay, so that a failure here
 * leaves nothing half started.
 */
bool cuda_recording_finish(struct cuda_recording *recording, struct failure *failure);

/* Starts a replay. Fails with DEVICE_FAULT if only some of the steps could be started. */
bool cuda_recording_start(struct cuda_recording *recording, struct start_gate *gate,
                          struct cu_stream *stream, struct failure *failure);
