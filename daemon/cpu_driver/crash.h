/*
 * Tells the worker's supervisor which launch crashed the process: the one whose work-group the
 * faulting thread was running. See start_gate.h.
 */
#pragma once

#include "daemon/backend/start_gate.h"

/* Once a process. Takes the signals of a crash, which still end the process. */
void crash_watch(void);

/* Names the launch that this thread runs from now on, or none if `gate` is NULL. */
void crash_set_running_launch(const struct start_gate *gate);

/* Whether a thread has crashed, so that the process has only moments left. */
bool crash_has_happened(void);
