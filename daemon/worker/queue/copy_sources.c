#include "daemon/worker/queue/copy_sources.h"

#include "proto/base/util.h"
#include "proto/job/region.h"

void copy_sources_clear(struct copy_sources *sources)
{
    sources->count = 0;
    sources->hold_back = false;
}

static struct address_range range_of(const struct region *region, const struct region_side *side)
{
    return (struct address_range){side->address, side->address + region_extent(region, side)};
}

static bool may_write(struct copy_sources *sources, struct address_range written)
{
    for (size_t i = 0; i < sources->count; i++)
        sources->hold_back |=
            written.start < sources->ranges[i].end && sources->ranges[i].start < written.end;
    return !sources->hold_back;
}

static void add_source(struct copy_sources *sources, struct address_range source)
{
    struct address_range *last = &sources->ranges[COPY_SOURCE_RANGES - 1];
    if (sources->count < COPY_SOURCE_RANGES)
        sources->ranges[sources->count++] = source;
    else
        *last = (struct address_range){MIN(last->start, source.start), MAX(last->end, source.end)};
}

bool copy_sources_admit(struct copy_sources *sources, const struct backend_job *job)
{
    if (job->kind == JOB_KIND_FILL) {
        uint64_t start = job->fill->destination;
        return may_write(sources, (struct address_range){start, start + job->fill->size});
    }
    if (job->kind != JOB_KIND_COPY) {
        copy_sources_clear(sources);
        return true;
    }
    const struct region region = region_of_copy(job->copy);
    if (!may_write(sources, range_of(&region, &region.destination)))
        return false;
    add_source(sources, range_of(&region, &region.source));
    return true;
}
