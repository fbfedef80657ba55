/* What groups.cl and test_groups.c agree on. Each work-item has a row of ints. */
#pragma once

/* What stands in a row for a type's highest and lowest values, and for an inexact result. */
#define HIGHEST 1000
#define LOWEST (-1000)
#define DAMAGED (-999)

/* The order of the nine results of a group's collectives is that of two nested loops over these. */
enum extent {
    REDUCE,
    INCLUSIVE,
    EXCLUSIVE,
    EXTENTS
};
enum operation {
    ADD,
    MINIMUM,
    MAXIMUM,
    OPERATIONS
};

enum column {
    INPUT,
    SUB_GROUP_ID,
    LANE,
    SUB_GROUP_SIZE,
    MAX_SUB_GROUP_SIZE,
    SUB_GROUP_COUNT,
    BROADCAST,
    ANY,
    ALL,
    SHUFFLE,
    SHUFFLE_XOR,
    SHUFFLE_UP,
    SHUFFLE_DOWN,
    INTEL_UP,
    INTEL_DOWN,
    COLLECTIVES,
    COLUMNS = COLLECTIVES + EXTENTS * OPERATIONS,
};
