/*
 * Runs commands: those of one stream in order and one at a time, different streams side by side.
 * It has no thread. A command is handed to PoCL by the thread that made it ready, which is the one
 * that appended it, signalled its event, or finished its predecessor. Any thread may call these,
 * and only scheduler_wait blocks.
 */
#pragma once

#include "daemon/cpu_driver/command.h"

/* What an immediate command list submits to, as a command queue would. */
struct stream;

ze_result_t stream_new(struct stream **out);

/* The stream must be idle. */
void stream_free(struct stream *stream);

bool stream_is_idle(struct stream *stream);

/* Owns the command, also on failure. */
ze_result_t stream_submit(struct stream *stream, struct command *command);

void scheduler_signal(struct event *event);
void scheduler_reset(struct event *event);

/* SUCCESS, NOT_READY or DEVICE_LOST. */
ze_result_t scheduler_wait(struct event *event, uint64_t timeout_ns);

/* Whether a command will still signal the event, or wait for it. */
bool scheduler_uses(const struct event *event);
