/* A recording is made of parts: a chain for each run of launches, and single copies and fills. */
#pragma once

#include "daemon/backend/cuda/device.h"

struct backend_recording *cuda_recording_open(struct backend_queue *queue, struct failure *failure);
bool cuda_recording_add(struct backend_recording *recording, const struct backend_job *job,
                        struct failure *failure);
bool cuda_recording_change(struct backend_recording *recording, uint32_t index,
                           const struct backend_job *job, struct failure *failure);
void cuda_recording_close(struct backend_recording *recording);

/* What can fail without harm, before a replay. */
bool cuda_recording_finish(struct backend_recording *recording, struct failure *failure);

/* The code is DEVICE_FAULT if only some of it was started. */
bool cuda_recording_start(struct backend_recording *recording, struct start_gate *gate,
                          const struct backend_device *device, struct cu_stream *stream,
                          struct failure *failure);
