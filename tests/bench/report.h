/* Prints a run's results, as a table or as JSON. */
#pragma once

#include "tests/bench/bench.h"

/* Over the rounds. */
struct summary {
    double median;
    double min;
    double max;
};

struct result {
    const struct row *row;
    struct summary xpud;
    struct summary baseline;
};

struct report {
    const struct bench *bench;
    size_t rounds;
    const struct result *results;
    size_t result_count;
};

void report_print_table(const struct report *report);
bool report_print_json(const struct report *report, struct failure *failure);
