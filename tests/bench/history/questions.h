/* Asks the daemon's store for profiles and lists with every filter, key and order. */
#pragma once

#include "daemon/history/store/store.h"

/* The most processor time that a question should take: half of what the daemon allows. */
#define TARGET_QUESTION_NS (15 * NS_PER_S)

/*
 * Prints the processor time of each question, and sets `*slowest_ns`. Fails if one is refused. The
 * filters by time are for the given period.
 */
bool questions_ask_all(const char *folder, int64_t since_ns, int64_t until_ns, uint64_t *slowest_ns,
                       struct failure *failure);
