/* Pairs the rows of two periods' profiles, and ranks them by how much their median grew. */
#pragma once

#include "proto/base/failure.h"

/* In the order in which they are listed. */
enum change {
    CHANGE_SLOWER,
    CHANGE_NONE, /* no more than one step of the histogram */
    CHANGE_FASTER,
    CHANGE_UNKNOWN, /* a period has no median to divide */
    CHANGE_NEW,
    CHANGE_GONE,
};

/* "slower" and so on. */
const char *change_name(enum change change);

struct comparison_row {
    const Xpud__ProfileRow *now;    /* NULL if gone */
    const Xpud__ProfileRow *before; /* NULL if new */
    enum change change;
    double ratio; /* of the medians, now to before, if comparison_has_ratio */
};

/* Points into the profiles. */
struct comparison {
    struct comparison_row *rows;
    size_t count;
};

/* With no rows before, all are new and the largest total comes first. */
bool comparison_init(struct comparison *comparison, const Xpud__Profile *now,
                     const Xpud__Profile *before, struct failure *failure);
void comparison_fini(struct comparison *comparison);

bool comparison_has_ratio(const struct comparison_row *row);

/* The later of its two sides that exists. */
const Xpud__ProfileRow *comparison_subject(const struct comparison_row *row);
