/* The first-result experiment's turn, which is also the baseline of recovery. */
#pragma once

#include "tests/bench/fixture/experiment.h"

enum {
    FROM_FIRST_CALL,
    FROM_EXEC,
};

bool first_result_measure(struct contender_state *state, struct turn *turn,
                          struct failure *failure);
