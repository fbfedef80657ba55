/* What the tests of counters share: a set of the session's, and a number that shows jobs' order. */
#pragma once

#include "tests/harness/counters.h"

#define SET_SIZE 256

/* A session_case whose tests also get a new set. */
extern xpud_counters *set;
TCase *counters_case(Suite *suite, const char *name);

uint64_t value_of(uint32_t index);

/* Allocates a number that starts at 0. `append` multiplies it by 31, and adds the digit. */
uint64_t *new_number(void);
xpud_event append(xpud_queue *queue, uint64_t *number, uint32_t digit);
