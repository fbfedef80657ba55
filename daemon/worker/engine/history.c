#include "daemon/worker/engine/history.h"

#include "proto/base/clock.h"

/* Reading the clocks for every job would delay its result, so their offset is kept for this long.
 */
#define OFFSET_KEPT_NS NS_PER_MS

struct job_times history_convert_times(const struct backend_times *times)
{
    static uint64_t offset_ns;
    static uint64_t kept_until_ns;
    if (!times->measured)
        return (struct job_times){0};
    if (times->started_ns + times->duration_ns >= kept_until_ns) {
        offset_ns = clock_offset_ns();
        kept_until_ns = monotonic_ns() + OFFSET_KEPT_NS;
    }
    return (struct job_times){true, (int64_t)(times->started_ns + offset_ns), times->duration_ns};
}

void history_set_times(struct journal_entry *entry, struct job_times times)
{
    entry->measured = times.measured;
    entry->started_ns = times.started_ns;
    entry->duration_ns = times.duration_ns;
}

void history_write(struct queue_set *set, struct journal_entry *const *entries, size_t count)
{
    if (!journal_writer_end(&set->journal, entries, count))
        return;
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Report report = XPUD__REPORT__INIT;
    report.body_case = XPUD__REPORT__BODY_JOURNAL;
    report.journal = &empty;
    report_send(set->supervisor, &report, -1);
}
