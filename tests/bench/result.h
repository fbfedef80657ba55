/* What a row comes to: its medians, their ratio, and whether that meets its target. */
#pragma once

#include "tests/bench/rounds.h"

/* Over the rounds. */
struct summary {
    double median;
    double min;
    double max;
};

struct result {
    enum standing standing;
    struct goal goal;

    /* Unless it was measured: the contender that was not, and why. */
    const char *absentee;
    const char *reason;

    /* If it was. A quotient is not finite if its divisor is 0. */
    struct summary xpud;
    struct summary baseline;
    double ratio;
    double speed_up; /* above 1 where xpud is the better */
    bool met;
};

struct result result_of(const struct bench *bench, const struct outcome *outcome,
                        const struct row *row);
