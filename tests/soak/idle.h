/* What clients that do nothing cost the supervisor. */
#pragma once

#include <sys/types.h>

#include "proto/base/failure.h"
#include "tests/soak/plan.h"

/*
 * Connects 1,000 clients, or as many as the limit of open files allows, each with a context, and
 * prints the cost. With `judge`, 64 MiB is a failure.
 */
bool idle_measure(const struct plan *plan, pid_t supervisor, bool judge, struct failure *failure);
