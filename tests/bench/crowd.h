/* The members that one contender has started. Zeroed, it has none. */
#pragma once

#include <sys/types.h>

#include "tests/bench/member.h"

#define MAX_MEMBERS 256

struct crowd {
    size_t count;
    struct {
        pid_t pid;
        int socket;
    } members[MAX_MEMBERS];
};

/* Starts one more. It owes an answer, as it does after each order. */
bool crowd_add(struct crowd *crowd, const struct briefing *briefing, struct failure *failure);

/* Starts so many more, and waits until each is ready. */
bool crowd_grow(struct crowd *crowd, const struct briefing *briefing, size_t count,
                struct failure *failure);

bool crowd_order(struct crowd *crowd, const struct order *order, struct failure *failure);

bool crowd_has_answer(const struct crowd *crowd, size_t member);

/* Waits for it. The member's failure, or its end, is this call's failure. */
bool crowd_get_answer(struct crowd *crowd, size_t member, struct answer *answer,
                      struct failure *failure);

/* Waits until all have gone, and leaves the crowd empty. */
bool crowd_dismiss(struct crowd *crowd, struct failure *failure);
