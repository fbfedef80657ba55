/* Pairs the rows of two periods' profiles, and ranks them by how much their median grew. */
#pragma once

#include "proto/base/failure.h"

/* How a row changed between two periods. Rows are listed in this order. */
enum change {
    CHANGE_SLOWER,
    CHANGE_NONE, /* no more than one step of the histogram */
    CHANGE_FASTER,
    CHANGE_UNKNOWN, /* a period has no median to divide */
    CHANGE_NEW,
    CHANGE_GONE,
};

/* Returns the word for a change, such as "slower". */
const char *change_name(enum change change);

struct comparison_row {
    const Xpud__ProfileRow *now;    /* NULL if gone */
    const Xpud__ProfileRow *before; /* NULL if new */
    enum change change;
    double ratio; /* of the medians, now to before, if comparison_has_ratio */
};

/* The paired rows of two profiles. They point into the profiles. */
struct comparison {
    struct comparison_row *rows;
    size_t count;
};

/*
 * Pairs and ranks the rows. If the earlier period has none, all rows are new and the largest total
 * comes first.
 */
bool comparison_init(struct comparison *comparison, const Xpud__Profile *now,
                     const Xpud__Profile *before, struct failure *failure);
void comparison_fini(struct comparison *comparison);

bool comparison_has_ratio(const struct comparison_row *row);

/* Returns the row of the later period, or that of the earlier one if the later has none. */
const Xpud__ProfileRow *comparison_subject(const struct comparison_row *row);
