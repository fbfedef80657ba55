/* The test's side of the board: a daemon of tests/faulty on the CPU device, and its faults. */
#pragma once

#include "tests/harness/daemon.h"
#include "tests/sweep/board.h"

/*
 * Starts the daemon, at most once in a test. `driver_timeout` is the value for its configuration.
 * Stop it with daemon_stop.
 */
void rig_start(struct daemon *daemon, const char *driver_timeout);

void rig_arm(const struct fault *fault);
void rig_disarm(void);

/* Makes the supervisor believe that its workers have been well for a while. */
void rig_forgive_restarts(void);
