#include "daemon/telemetry/busy_time.h"

#include <string.h>

#include "proto/base/util.h"

/*
 * How many spans remain after merging. It leaves so much room that merging is rare, and costs only
 * a few steps for each interval added.
 */
#define SPANS_AFTER_MERGING (BUSY_TIME_SPANS / 2)

/*
 * In the first pass of merging, the longest that a merged span may be, as a fraction of its
 * distance from the newest interval. Each further pass doubles it.
 */
#define FINEST_GRAIN (1.0 / 8)

static uint64_t distance_to_span(uint64_t start_ns, uint64_t end_ns, uint64_t to_ns)
{
    if (to_ns < start_ns)
        return start_ns - to_ns;
    return to_ns - MIN(end_ns, to_ns);
}

static void merge_distant_spans(struct busy_time *busy, uint64_t focus_ns, double grain)
{
    struct busy_span *last = busy->spans;
    for (size_t i = 1; i < busy->count; i++) {
        const struct busy_span *next = &busy->spans[i];
        double longest_ns =
            grain * ((double)distance_to_span(last->start_ns, next->end_ns, focus_ns) + 1);
        if ((double)(next->end_ns - last->start_ns) <= longest_ns) {
            last->end_ns = next->end_ns;
            last->covered_ns += next->covered_ns;
        } else {
            *++last = *next;
        }
    }
    busy->count = (size_t)(last - busy->spans) + 1;
}

static void merge_old_spans(struct busy_time *busy, uint64_t focus_ns)
{
    double grain = FINEST_GRAIN;
    while (busy->count > SPANS_AFTER_MERGING) {
        merge_distant_spans(busy, focus_ns, grain);
        grain *= 2;
    }
}

static size_t first_ending_after(const struct busy_time *busy, uint64_t time_ns)
{
    size_t low = 0;
    size_t high = busy->count;
    if (high == 0 || busy->spans[high - 1].end_ns <= time_ns)
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (busy->spans[middle].end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns a proper part of a span. The span's busy time is taken to be spread evenly over it. */
static struct busy_span part_of(const struct busy_span *span, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t length_ns = span->end_ns - span->start_ns;
    uint64_t part_ns = end_ns - start_ns;
    if (span->covered_ns < length_ns)
        part_ns = (uint64_t)((unsigned __int128)part_ns * span->covered_ns / length_ns);
    return (struct busy_span){start_ns, end_ns, part_ns};
}

/* Replaces the spans from index `first` up to, but not including, `after` with `pieces`. */
static void replace_spans(struct busy_time *busy, size_t first, size_t after,
                          const struct busy_span *pieces, size_t piece_count)
{
    uint64_t old_ns = 0;
    uint64_t new_ns = 0;
    for (size_t i = first; i < after; i++)
        old_ns += busy->spans[i].covered_ns;
    if (after < busy->count)
        memmove(&busy->spans[first + piece_count], &busy->spans[after],
                (busy->count - after) * sizeof *pieces);
    for (size_t i = 0; i < piece_count; i++) {
        busy->spans[first + i] = pieces[i];
        new_ns += pieces[i].covered_ns;
    }
    busy->count = busy->count - (after - first) + piece_count;
    busy->total_ns += new_ns - MIN(old_ns, new_ns); /* parts are rounded down */
}

void busy_time_add(struct busy_time *busy, uint64_t start_ns, uint64_t end_ns)
{
    if (end_ns <= start_ns)
        return;
    if (busy->count + 2 > BUSY_TIME_SPANS)
        merge_old_spans(busy, end_ns);

    size_t first = first_ending_after(busy, start_ns);
    size_t after = first;
    while (after < busy->count && busy->spans[after].start_ns < end_ns)
        after++;

    struct busy_span pieces[3];
    size_t count = 0;
    if (first < after && busy->spans[first].start_ns < start_ns)
        pieces[count++] = part_of(&busy->spans[first], busy->spans[first].start_ns, start_ns);
    pieces[count++] = (struct busy_span){start_ns, end_ns, end_ns - start_ns};
    if (first < after && busy->spans[after - 1].end_ns > end_ns)
        pieces[count++] = part_of(&busy->spans[after - 1], end_ns, busy->spans[after - 1].end_ns);
    replace_spans(busy, first, after, pieces, count);
}
