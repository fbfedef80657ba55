#include "proto/job/region.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base/util.h"

static struct region_side side_of(const Xpud__Copy *copy, uint64_t address, uint64_t row_pitch,
                                  uint64_t slice_pitch)
{
    row_pitch = row_pitch ? row_pitch : copy->size;
    slice_pitch = slice_pitch ? slice_pitch : row_pitch * copy->region->rows;
    return (struct region_side){address, row_pitch, slice_pitch};
}

/* The region of a copy that has a Region message, before it is simplified. */
static struct region as_given(const Xpud__Copy *copy)
{
    const Xpud__Region *given = copy->region;
    return (struct region){
        .row_bytes = copy->size,
        .rows = given->rows,
        .slices = given->slices,
        .destination = side_of(copy, copy->destination, given->destination_row_pitch,
                               given->destination_slice_pitch),
        .source = side_of(copy, copy->source, given->source_row_pitch, given->source_slice_pitch),
    };
}

static bool check_side(const struct region *region, const struct region_side *side,
                       const char *name, struct failure *failure)
{
    uint64_t slice_bytes;
    uint64_t bytes;
    if (side->row_pitch < region->row_bytes)
        return fail(failure, INVALID_ARGUMENT,
                    "the %s's row pitch of %" PRIu64 " is less than a row's %" PRIu64 " bytes",
                    name, side->row_pitch, region->row_bytes);
    if (__builtin_mul_overflow(side->row_pitch, region->rows, &slice_bytes) ||
        __builtin_mul_overflow(side->slice_pitch, region->slices, &bytes))
        return fail(failure, INVALID_ARGUMENT, "the %s's size does not fit in 64 bits", name);
    if (side->slice_pitch < slice_bytes)
        return fail(failure, INVALID_ARGUMENT,
                    "the %s's slice pitch of %" PRIu64 " is less than its rows' %" PRIu64 " bytes",
                    name, side->slice_pitch, slice_bytes);
    return true;
}

bool region_check(const Xpud__Copy *copy, struct failure *failure)
{
    if (!copy->region)
        return true;
    struct region region = as_given(copy);
    return check_side(&region, &region.destination, "destination", failure) &&
           check_side(&region, &region.source, "source", failure);
}

static struct region one_run(uint64_t destination, uint64_t source, uint64_t size)
{
    return (struct region){size, 1, 1, {destination, size, size}, {source, size, size}};
}

static struct region simplify(struct region region)
{
    struct region_side *to = &region.destination;
    struct region_side *from = &region.source;
    if (region.rows == 1 ||
        (to->row_pitch == region.row_bytes && from->row_pitch == region.row_bytes)) {
        region.row_bytes *= region.rows;
        region.rows = region.slices;
        region.slices = 1;
        to->row_pitch = to->slice_pitch;
        from->row_pitch = from->slice_pitch;
    }
    if (region.slices == 1 || (to->slice_pitch == to->row_pitch * region.rows &&
                               from->slice_pitch == from->row_pitch * region.rows)) {
        region.rows *= region.slices;
        region.slices = 1;
        to->slice_pitch = to->row_pitch * region.rows;
        from->slice_pitch = from->row_pitch * region.rows;
    }
    uint64_t bytes = region_bytes(&region);
    bool has_gaps = to->row_pitch > region.row_bytes || from->row_pitch > region.row_bytes;
    if (bytes == 0 || region.rows == 1 || !has_gaps)
        return one_run(to->address, from->address, bytes);
    return region;
}

struct region region_of_copy(const Xpud__Copy *copy)
{
    return copy->region ? simplify(as_given(copy))
                        : one_run(copy->destination, copy->source, copy->size);
}

Xpud__Copy region_to_copy(const struct region *region, Xpud__Region *storage)
{
    struct region simple = simplify(*region);
    *storage = (Xpud__Region)XPUD__REGION__INIT;
    storage->rows = simple.rows;
    storage->slices = simple.slices;
    storage->destination_row_pitch = simple.destination.row_pitch;
    storage->destination_slice_pitch = simple.destination.slice_pitch;
    storage->source_row_pitch = simple.source.row_pitch;
    storage->source_slice_pitch = simple.source.slice_pitch;

    Xpud__Copy copy = XPUD__COPY__INIT;
    copy.destination = simple.destination.address;
    copy.source = simple.source.address;
    copy.size = simple.row_bytes;
    copy.region = simple.rows > 1 ? storage : NULL;
    return copy;
}

uint64_t region_bytes(const struct region *region)
{
    return region->row_bytes * region->rows * region->slices;
}

uint64_t region_extent(const struct region *region, const struct region_side *side)
{
    return (region->slices - 1) * side->slice_pitch + (region->rows - 1) * side->row_pitch +
           region->row_bytes;
}

/* A row is no longer than its pitch, so it can meet only the two rows between which it starts. */
static bool slices_overlap(const struct region *region, uint64_t distance)
{
    uint64_t pitch = region->source.row_pitch;
    uint64_t row = distance / pitch;
    uint64_t rest = distance % pitch;
    return (row < region->rows && rest < region->row_bytes) ||
           (row < region->rows - 1 && pitch - rest < region->row_bytes);
}

bool region_overlaps(const struct region *region)
{
    const struct region_side *to = &region->destination;
    const struct region_side *from = &region->source;
    const struct region_side *lower = to->address < from->address ? to : from;
    uint64_t distance = MAX(to->address, from->address) - lower->address;
    if (distance >= region_extent(region, lower))
        return false;
    if (to->row_pitch != from->row_pitch || to->slice_pitch != from->slice_pitch)
        return true;

    /* In the same way, a slice can meet only the two slices between which it starts. */
    uint64_t slice = distance / lower->slice_pitch;
    uint64_t rest = distance % lower->slice_pitch;
    return slices_overlap(region, rest) ||
           (slice < region->slices - 1 && slices_overlap(region, lower->slice_pitch - rest));
}

static uint64_t row_address(const struct region_side *side, uint64_t row, uint64_t slice)
{
    return side->address + row * side->row_pitch + slice * side->slice_pitch;
}

struct region region_cut(const struct region *region, uint64_t offset, uint64_t most_bytes)
{
    uint64_t slice_bytes = region->row_bytes * region->rows;
    uint64_t slice = offset / slice_bytes;
    uint64_t row = offset % slice_bytes / region->row_bytes;
    uint64_t column = offset % region->row_bytes;

    struct region box = *region;
    box.destination.address = row_address(&region->destination, row, slice) + column;
    box.source.address = row_address(&region->source, row, slice) + column;
    box.rows = box.slices = 1;
    box.row_bytes = MIN(region->row_bytes - column, most_bytes);
    if (box.row_bytes == region->row_bytes)
        box.rows = MIN(region->rows - row, most_bytes / box.row_bytes);
    if (box.row_bytes * box.rows == slice_bytes)
        box.slices = MIN(region->slices - slice, most_bytes / slice_bytes);
    return simplify(box);
}

struct region_side region_packed_side(const struct region *region, uint64_t address)
{
    return (struct region_side){address, region->row_bytes, region->row_bytes * region->rows};
}

void region_move(const struct region *region)
{
    for (uint64_t slice = 0; slice < region->slices; slice++) {
        for (uint64_t row = 0; row < region->rows; row++)
            memcpy(address_to_pointer(row_address(&region->destination, row, slice)),
                   address_to_pointer(row_address(&region->source, row, slice)), region->row_bytes);
    }
}
