/* The arithmetic of the boxes that a copy reads and writes. */
#pragma once

#include "client/level_zero/base/result.h"

/* Describes a plain run of bytes as a region. */
xpud_region region_of_run(size_t size);

/*
 * Gives one side's pitches, and the offset of its first byte. A flat region has a depth of 0. A
 * pitch that no second row or slice needs may be anything, so it is replaced.
 */
ze_result_t region_describe_side(const ze_copy_region_t *box, uint32_t row_pitch,
                                 uint32_t slice_pitch, xpud_pitches *pitches, uint64_t *offset);

/* ---- For a region in which no count and no pitch is 0 ---- */

/* Returns the bytes from the first of one side to its last, gaps included. */
uint64_t region_extent(const xpud_region *region, xpud_pitches pitches);

bool region_has_same_pitches(const xpud_region *region);

/* Whether the two sides, which start at these addresses, may have a byte in common. */
bool region_overlaps(uintptr_t destination, uintptr_t source, const xpud_region *region);
