/* The bytes that a copy moves, as rows in slices, and the arithmetic on them. */
#pragma once

#include "proto/base/failure.h"

struct region_side {
    uint64_t address;
    uint64_t row_pitch;
    uint64_t slice_pitch;
};

/*
 * A copy's shape and addresses. The functions here return a region in its simplest form: rows or
 * slices that adjoin on both sides are joined. So `rows` is 1 only if the region is one run of
 * bytes, which may be empty.
 */
struct region {
    uint64_t row_bytes;
    uint64_t rows; /* in each slice */
    uint64_t slices;
    struct region_side destination;
    struct region_side source;
};

/* Checks the pitches, and that no size overflows. The rest of this file relies on that. */
bool region_check(const Xpud__Copy *copy, struct failure *failure);

struct region region_of_copy(const Xpud__Copy *copy);

/* Makes a region's Copy message, which points to `storage` unless it is one run of bytes. */
Xpud__Copy region_to_copy(const struct region *region, Xpud__Region *storage);

uint64_t region_bytes(const struct region *region);

/* The distance from a side's first byte to the end of its last row, gaps included. */
uint64_t region_extent(const struct region *region, const struct region_side *side);

/*
 * Whether the source and the destination overlap. The answer is exact if they have the same
 * pitches. Otherwise it is whether their extents overlap.
 */
bool region_overlaps(const struct region *region);

/*
 * The largest box of at most `most_bytes`, which is not 0, that starts `offset` bytes into the
 * region. Gaps are not counted.
 */
struct region region_cut(const struct region *region, uint64_t offset, uint64_t most_bytes);

/* A side at `address` that holds the region's bytes with no gaps. */
struct region_side region_packed_side(const struct region *region, uint64_t address);

/* Copies the region's bytes from its source to its destination, both in this process. */
void region_move(const struct region *region);
