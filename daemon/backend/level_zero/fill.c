#include "daemon/backend/level_zero/fill.h"

#include <string.h>

#include "proto/base/util.h"
#include "proto/limits.h"

_Static_assert(FILL_PATTERN_BUFFER_BYTES % LIMIT_PATTERN_BYTES == 0,
               "a buffer holds whole patterns");

struct fill_plan fill_plan_make(const Xpud__Fill *fill)
{
    const uint8_t *pattern = fill->pattern.data;
    size_t width = fill->pattern.len;
    while (width > 1 && memcmp(pattern, pattern + width / 2, width / 2) == 0)
        width /= 2;
    return (struct fill_plan){
        .destination = fill->destination, .size = fill->size, .pattern = pattern, .width = width};
}

bool fill_plan_suits(const struct fill_plan *plan, size_t max_width)
{
    /* Intel's 22.43 stores a wider pattern as 32-bit words, and misplaces what is left over. */
    bool whole_words = (plan->destination | plan->size) % sizeof(uint32_t) == 0;
    return plan->width <= max_width && (plan->width == 1 || whole_words);
}

void fill_plan_use_copies(struct fill_plan *plan, uint8_t pattern_buffer[FILL_PATTERN_BUFFER_BYTES])
{
    for (size_t at = 0; at < MIN(plan->size, FILL_PATTERN_BUFFER_BYTES); at += plan->width)
        memcpy(pattern_buffer + at, plan->pattern, plan->width);
    plan->pattern_buffer = pattern_buffer;
}

struct fill_step fill_plan_next(struct fill_plan *plan)
{
    struct fill_step step = {
        .destination = address_to_pointer(plan->destination + plan->done),
        .size = MIN(plan->size - plan->done, FILL_PIECE_BYTES),
    };
    if (plan->pattern_buffer && plan->done == 0) {
        step.source = plan->pattern_buffer;
        step.size = MIN(step.size, FILL_PATTERN_BUFFER_BYTES);
    } else if (plan->pattern_buffer) {
        step.source = address_to_pointer(plan->destination);
        step.size = MIN(step.size, plan->done);
    }
    plan->done += step.size;
    return step;
}
