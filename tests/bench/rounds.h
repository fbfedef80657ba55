/*
 * Runs an experiment's rounds in a process of its own, with a time limit on every turn. If a
 * contender fails, crashes or hangs, the experiment starts again without it.
 */
#pragma once

#include "tests/bench/fixture/bench.h"

#define MAX_ROUNDS 99

/* From the best to the worst. */
enum standing {
    STANDING_MEASURED,
    STANDING_SKIPPED,
    STANDING_FAILED,
};

struct record {
    enum standing standing;
    char note[512]; /* the contender's own note, or why it was not measured */
    struct turn turns[MAX_ROUNDS];
};

struct outcome {
    const struct experiment *experiment;
    bool has_row[MAX_ROWS]; /* the rows that are run and reported */
    size_t rounds;
    uint64_t wall_ns;
    char error[512]; /* of ending it, which no contender is blamed for; or "" */
    struct record records[MAX_CONTENDERS];
};

/* From now on, SIGINT and SIGTERM fail what is left, so that the run still reports and tidies. */
void rounds_catch_signals(void);

/* `outcome` is from shared_new, and zeroed but for `has_row`. */
void rounds_run(struct bench *bench, const struct experiment *experiment, struct outcome *outcome);

bool outcome_has_failure(const struct outcome *outcome);
