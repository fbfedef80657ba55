/* The rows of a profile as a table, JSON or CSV. */
#pragma once

#include "client/xpuctl/history/comparison.h"
#include "client/xpuctl/history/row_writer.h"

struct profile_view {
    Xpud__ProfileKey key;
    bool compared;
    double total_ns; /* of which each row has a share */
    const struct comparison_row *rows;
    size_t count;
};

bool profile_print(const struct profile_view *view, enum format format, struct failure *failure);
