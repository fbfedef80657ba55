/* The course of a run: load and kills, then the daemon at rest, then idle clients. */
#pragma once

#include <sys/types.h>

#include "proto/base/failure.h"
#include "tests/soak/plan.h"

/* `supervisor` listens at the plan's socket, and has had no client yet. */
bool soak_run(const struct plan *plan, pid_t supervisor, struct failure *failure);
