/*
 * What a client does while a fault is armed. A scenario stops at the first call that fails, and
 * closes what it has opened. A wrong result, or an error with no sentence, fails the test.
 */
#pragma once

#include "tests/harness/daemon.h"

/* `round` starts the messages of failed checks. */
typedef bool scenario_fn(const struct daemon *daemon, const char *round, struct failure *failure);

/*
 * Memory of each kind, a module, two queues, each kind of job, a named buffer, status and history.
 * It ends by emptying the daemon's pool.
 */
scenario_fn scenario_everything;

/*
 * Kills the worker of a context that has memory and a queue, loads a module that is cached only on
 * disk, and reads the memory. Calls count from the kill onwards.
 */
scenario_fn scenario_recovery;
