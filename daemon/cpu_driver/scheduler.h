/*
 * Runs commands: those of one stream in order and one at a time, different streams side by side.
 * Any thread may call these, and only the two that wait block.
 *
 * A command waits here, where priorities count and a launch can still be taken back, until a thread
 * of the pool is free. That thread passes the launch's start gate and runs its first work-group, so
 * a launch that is stamped as begun has begun. Other free threads then share its remaining groups.
 * A barrier, or a small copy or fill, runs at once on whichever thread made it ready.
 */
#pragma once

#include "daemon/cpu_driver/command.h"

/* A command queue, or the one inside an immediate command list. */
struct stream;

/* Once, before any other call. */
bool scheduler_start(struct failure *failure);

ze_result_t stream_new(const ze_command_queue_desc_t *desc, struct stream **out);

/* The stream must be idle. */
void stream_free(struct stream *stream);

bool stream_is_idle(struct stream *stream);

/* Owns the command, also on failure. */
ze_result_t stream_submit(struct stream *stream, struct command *command);

/* Submits all of the scripts or none. Owns `last`, which follows them and may be NULL. */
ze_result_t stream_execute(struct stream *stream, struct script *const *scripts, size_t count,
                           struct command *last);

/* Until it is idle. SUCCESS, NOT_READY or DEVICE_LOST. */
ze_result_t stream_wait(struct stream *stream, uint64_t timeout_ns);

bool scheduler_runs(const struct script *script);

void scheduler_signal(struct event *event);
void scheduler_reset(struct event *event);

/* SUCCESS, NOT_READY or DEVICE_LOST. */
ze_result_t scheduler_wait(struct event *event, uint64_t timeout_ns);

/* Whether a command will still signal the event, or wait for it. */
bool scheduler_uses(const struct event *event);
