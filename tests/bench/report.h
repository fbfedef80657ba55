/* Prints a run's results: the table an experiment at a time, and the JSON at the end. */
#pragma once

#include <stdio.h>

#include "tests/bench/rounds.h"

void report_print_heading(FILE *out, const struct bench *bench);
void report_print_outcome(FILE *out, const struct bench *bench, const struct outcome *outcome);

bool report_print_json(const struct bench *bench, const struct outcome *outcomes, size_t count,
                       struct failure *failure);
