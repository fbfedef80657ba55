/* What a client does: round after round of work chosen at random, each with a checked result. */
#pragma once

#include "tests/soak/session.h"

/* Returns once the board says to stop. */
void workload_run(struct soak_client *client, struct seat *seat);
