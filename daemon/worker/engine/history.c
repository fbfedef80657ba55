#include "daemon/worker/engine/history.h"

/* The longest pause between reading two clocks that is accepted. */
#define CLOCK_GAP_NS (5 * NS_PER_US)
#define CLOCK_TRIES 4

/* A pause between reading the two clocks would shift the result, so after one they are read again.
 */
struct job_times history_convert_times(const struct backend_times *times)
{
    if (!times->measured)
        return (struct job_times){0};
    uint64_t now_ns;
    uint64_t unix_now_ns;
    int tries = 0;
    do {
        now_ns = monotonic_ns();
        unix_now_ns = unix_ns();
    } while (++tries < CLOCK_TRIES && monotonic_ns() - now_ns > CLOCK_GAP_NS);
    return (struct job_times){true, (int64_t)(unix_now_ns - (now_ns - times->started_ns)),
                              times->duration_ns};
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
