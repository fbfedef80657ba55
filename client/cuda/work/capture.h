/*
 * Keeps the library's own threads from spoiling a graph capture.
 *
 * Asking about a stream that is being captured spoils the capture, and any stream can join one at
 * any moment. So our threads use the program's streams only while they hold a lock for reading, and
 * find no capture open. Beginning a capture takes that lock for writing, and so does whatever ends
 * a stream or a context.
 */
#pragma once

#include <stdbool.h>

#include "client/cuda/driver/api.h"

bool capture_any_open(void);

void capture_lock_shared(void);
void capture_lock_exclusive(void);
void capture_unlock(void);

/* Waits for the exclusive lock at a moment when no capture is open. False if none came in time. */
bool capture_lock_when_none_open(uint64_t timeout_ns);

/* Forgets any capture that began on the stream, which is gone. The exclusive lock is held. */
void capture_forget_stream(struct cu_stream *stream);
