/* What a row comes to: its medians, their ratio, and whether that meets its target. */
#pragma once

#include "tests/bench/rounds.h"

/* A figure's statistics over the rounds. */
struct summary {
    double median;
    double min;
    double max;
};

struct result {
    enum standing standing;
    struct goal goal;

    /* For a row that was not measured: the contender that is missing, and why. */
    const char *missing_contender;
    const char *reason;

    /* For a row that was measured. A quotient is not finite if its divisor is 0. */
    struct summary xpud;
    struct summary baseline;
    double ratio;
    double speed_up; /* above 1 where xpud is the better */
    bool met;
};

struct result result_of(const struct bench *bench, const struct outcome *outcome,
                        const struct row *row);
