/*
 * A run of the benchmark: its private daemon, its device, and the experiments.
 *
 * An experiment measures one contender for one round, and gives a few figures. Each of its rows
 * compares one figure between xpud and a baseline. The contenders take turns in every round, the
 * first round is discarded, and a row reports the median and the range of the rest. To add a row,
 * write an experiment and list it in main.c.
 */
#pragma once

#include "tests/bench/daemon.h"
#include "tests/bench/side.h"

#define MAX_FIGURES 4
#define MAX_ROWS 4

enum contender {
    CONTENDER_XPUD,
    CONTENDER_DIRECT, /* times each job, as xpud does */
    CONTENDER_DIRECT_UNTIMED,
    CONTENDER_COUNT,
};

struct bench {
    bool quick; /* only shows that everything works */
    char folder[32];
    struct daemon daemon;
    struct target target;
    char device_name[256];
    const struct side *direct;
    struct session *sessions[2]; /* xpud's and the direct one, opened on first use */
};

enum unit {
    UNIT_NS,
    UNIT_PER_S,
};

struct row {
    const char *name;
    const char *description; /* exactly what is inside the figure */
    size_t figure;
    enum unit unit;
    enum contender baseline;
};

struct experiment {
    bool (*measure)(struct bench *bench, enum contender contender, double figures[MAX_FIGURES],
                    struct failure *failure);
    struct row rows[MAX_ROWS]; /* those in use have a name */
};

extern const struct experiment experiment_first_result;
extern const struct experiment experiment_launch_and_wait;
extern const struct experiment experiment_back_to_back;
extern const struct experiment experiment_recovery;

/* Starts the daemon and compiles for both sides. bench_fini follows, also after a failure. */
bool bench_init(struct bench *bench, const char *device, struct failure *failure);
void bench_fini(struct bench *bench);

const struct side *bench_side(const struct bench *bench, enum contender contender);
struct session *bench_session(struct bench *bench, enum contender contender,
                              struct failure *failure);

/* Sorts the values, and returns the one that `fraction` of them are at or below. */
double quantile(double *values, size_t count, double fraction);
