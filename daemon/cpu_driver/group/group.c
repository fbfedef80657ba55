#include "daemon/cpu_driver/group/group.h"

#include <stdbool.h>
#include <string.h>

#include "proto/base/util.h"

/* In a list of the points from which items go on: this item stays where it is. */
#define NO_POINT POINT_RETURNED

struct group {
    const struct kernel_code *kernel;
    struct group_context *context;
    struct item_memory *memory;
    uint32_t item_count;
};

/* ---- Sub-group functions ---- */

static bool exchanges_values(enum point_kind kind)
{
    return kind == POINT_SHUFFLE || kind == POINT_BALLOT;
}

/* Gives the results to the sub-group that starts at item `first`. `present` has a bit a lane. */
static void exchange(const struct group *group, enum point_kind kind, uint32_t first,
                     uint32_t present)
{
    const uint32_t size = (uint32_t)group->kernel->sub_group_size;
    const uint32_t *restrict sent = group->memory->sent + first;
    const uint32_t *restrict lanes = group->memory->lane + first;
    uint32_t *restrict received = group->memory->received + first;
    if (kind == POINT_SHUFFLE) {
        for (uint32_t lane = 0; lane < size; lane++)
            received[lane] = sent[lanes[lane] & (size - 1)];
        return;
    }
    uint32_t ballot = 0;
    for (uint32_t lane = 0; lane < size; lane++)
        ballot |= (uint32_t)(sent[lane] != 0) << lane;
    for (uint32_t lane = 0; lane < size; lane++)
        received[lane] = ballot & present;
}

/* ---- Work-items that are all at one point ---- */

static uint32_t count_lanes(const struct group *group, uint32_t first)
{
    return MIN((uint32_t)group->kernel->sub_group_size, group->item_count - first);
}

static uint32_t run_all(const struct group *group, uint32_t point)
{
    const struct point_code *code = &group->kernel->points[point];
    const uint64_t *size = group->context->group_size;
    for (uint32_t first = 0; exchanges_values(code->kind) && first < group->item_count;
         first += group->kernel->sub_group_size)
        exchange(group, code->kind, first, (uint32_t)((1ULL << count_lanes(group, first)) - 1));
    group->context->items = (struct item_range){.x_end = size[0], .row_end = size[1] * size[2]};
    return code->run(group->context, group->memory);
}

/* POINT_OF_EACH_ITEM unless all items have the same next point. */
static uint32_t common_point(const struct group *group)
{
    const uint32_t *points = group->memory->next_point;
    bool all_equal = memcmp(points, points + 1, (group->item_count - 1) * sizeof *points) == 0;
    return all_equal ? points[0] : POINT_OF_EACH_ITEM;
}

/* ---- Work-items that have parted ---- */

/* Runs the items from `first` to before `end`: a part of a row, whole rows, and a part of one. */
static void run_some(const struct group *group, uint32_t point, uint32_t first, uint32_t end)
{
    const uint32_t width = (uint32_t)group->context->group_size[0];
    const uint32_t height = (uint32_t)group->context->group_size[1];
    while (first < end) {
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a group has no empty side
        uint32_t row = first / width;
        uint32_t x = first % width;
        uint32_t length = MIN(width - x, end - first);
        uint32_t rows = length == width ? (end - first) / width : 1;
        group->context->items =
            (struct item_range){x, x + length, row, row + rows, row % height, row / height};
        group->kernel->points[point].run(group->context, group->memory);
        first += rows * length;
    }
}

/* A pause goes first, since its items may be on their way to where the others wait. */
static uint64_t urgency(const struct group *group, uint32_t point)
{
    if (point == POINT_RETURNED)
        return 0;
    const struct point_code *code = &group->kernel->points[point];
    if (code->kind == POINT_BARRIER)
        return 0;
    return code->kind == POINT_PAUSE ? UINT64_MAX : 1 + code->depth;
}

/* Chooses the lanes of a sub-group that go on next. False if all have returned or must wait. */
static bool choose_lanes(const struct group *group, uint32_t first, uint32_t *chosen)
{
    const uint32_t *points = group->memory->next_point + first;
    const uint32_t count = count_lanes(group, first);
    uint32_t best = points[0];
    for (uint32_t lane = 1; lane < count; lane++) {
        if (points[lane] != best && urgency(group, points[lane]) > urgency(group, best))
            best = points[lane];
    }
    if (urgency(group, best) == 0)
        best = NO_POINT;
    uint32_t present = 0;
    for (uint32_t lane = 0; lane < count; lane++) {
        chosen[first + lane] = points[lane] == best ? best : NO_POINT;
        present |= (uint32_t)(points[lane] == best) << lane;
    }
    if (best != NO_POINT && exchanges_values(group->kernel->points[best].kind))
        exchange(group, group->kernel->points[best].kind, first, present);
    return best != NO_POINT;
}

/* Every sub-group that can go on takes one step. If none can, the barrier opens. */
static void run_round(const struct group *group)
{
    uint32_t chosen[GROUP_MAX_ITEMS];
    bool any = false;
    for (uint32_t first = 0; first < group->item_count; first += group->kernel->sub_group_size)
        any |= choose_lanes(group, first, chosen);
    const uint32_t *points = any ? chosen : group->memory->next_point;
    for (uint32_t first = 0, end; first < group->item_count; first = end) {
        for (end = first + 1; end < group->item_count && points[end] == points[first];)
            end++;
        if (points[first] != NO_POINT)
            run_some(group, points[first], first, end);
    }
}

void group_continue(const struct kernel_code *kernel, struct group_context *context,
                    struct item_memory *memory, uint32_t point)
{
    const uint64_t *size = context->group_size;
    const struct group group = {kernel, context, memory, (uint32_t)(size[0] * size[1] * size[2])};
    while (point != POINT_RETURNED) {
        if (point != POINT_OF_EACH_ITEM)
            point = run_all(&group, point);
        else if ((point = common_point(&group)) == POINT_OF_EACH_ITEM)
            run_round(&group);
    }
}
