/* The test's side of the board: a daemon of tests/faulty on the CPU device, and its faults. */
#pragma once

#include "tests/harness/daemon.h"
#include "tests/sweep/board.h"

/* Once in a test. `driver_timeout` is as in the configuration. daemon_stop ends it. */
void rig_start(struct daemon *daemon, const char *driver_timeout);

void rig_arm(const struct fault *fault);
void rig_disarm(void);

/* Makes the supervisor believe that its workers have been well for a while. */
void rig_forgive_restarts(void);
