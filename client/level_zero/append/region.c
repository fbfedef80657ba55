#include "client/level_zero/append/region.h"

#include "proto/base/util.h"

uint64_t region_extent(const xpud_region *region, xpud_pitches pitches)
{
    return (region->slices - 1) * pitches.slice + (region->rows - 1) * pitches.row +
           region->row_bytes;
}

xpud_region region_of_run(size_t size)
{
    return (xpud_region){size, 1, 1, {size, size}, {size, size}};
}

bool region_has_same_pitches(const xpud_region *region)
{
    return region->destination.row == region->source.row &&
           region->destination.slice == region->source.slice;
}

/* Whether a slice has a byte in common with the same slice `distance` bytes further on. */
static bool slice_meets_itself(const xpud_region *region, uint64_t distance)
{
    uint64_t rows_apart = distance / region->source.row;
    uint64_t rest = distance % region->source.row;
    return (rows_apart < region->rows && rest < region->row_bytes) ||
           (rows_apart + 1 < region->rows && region->source.row - rest < region->row_bytes);
}

/* As in libxpud, two boxes with the same pitches may lie between each other's rows. */
bool region_overlaps(uintptr_t destination, uintptr_t source, const xpud_region *region)
{
    if (!region_has_same_pitches(region))
        return destination < source + region_extent(region, region->source) &&
               source < destination + region_extent(region, region->destination);
    uint64_t distance = MAX(destination, source) - MIN(destination, source);
    uint64_t slices_apart = distance / region->source.slice;
    uint64_t rest = distance % region->source.slice;
    return (slices_apart < region->slices && slice_meets_itself(region, rest)) ||
           (slices_apart + 1 < region->slices &&
            slice_meets_itself(region, region->source.slice - rest));
}

ze_result_t region_describe_side(const ze_copy_region_t *box, uint32_t row_pitch,
                                 uint32_t slice_pitch, xpud_pitches *pitches, uint64_t *offset)
{
    pitches->row = box->height > 1 ? row_pitch : box->width;
    pitches->slice = box->depth > 1 ? slice_pitch : pitches->row * box->height;
    if (pitches->row < box->width || pitches->slice < pitches->row * box->height)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE,
                           "pitches of %u and %u bytes are too small for %u rows of %u bytes",
                           row_pitch, slice_pitch, box->height, box->width);
    uint64_t slices_before = box->depth > 0 ? (uint64_t)box->originZ * slice_pitch : 0;
    if (__builtin_add_overflow((uint64_t)box->originY * row_pitch + box->originX, slices_before,
                               offset) ||
        *offset > PTRDIFF_MAX)
        return result_fail(ZE_RESULT_ERROR_INVALID_SIZE, "the region's origin is out of reach");
    return ZE_RESULT_SUCCESS;
}
