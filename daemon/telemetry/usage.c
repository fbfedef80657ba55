#include "daemon/telemetry/usage.h"

#include "proto/base/util.h"

/* The client supplies the time of submission, so an impossible one counts as no wait. */
uint64_t usage_wait_ns(const struct job_record *record)
{
    if (record->submitted_ns <= 0 || record->submitted_ns > record->started_ns)
        return 0;
    return (uint64_t)(record->started_ns - record->submitted_ns);
}

void usage_add(struct usage *usage, const struct job_record *record)
{
    usage->jobs += record->kind != JOB_KIND_BATCH;
    usage->failed_jobs += record->status != XPUD__CODE__OK;
    if (!record->measured)
        return;
    uint64_t start_ns = (uint64_t)record->started_ns;
    usage->measured++;
    usage->wait_ns += MIN(usage_wait_ns(record), UINT64_MAX - usage->wait_ns);
    busy_time_add(&usage->busy, start_ns, start_ns + record->duration_ns);
}

Xpud__Usage usage_to_message(const struct usage *usage)
{
    Xpud__Usage message = XPUD__USAGE__INIT;
    message.jobs = usage->jobs;
    message.failed_jobs = usage->failed_jobs;
    message.busy_ns = usage->busy.total_ns;
    message.wait_ns = usage->wait_ns;
    message.measured = usage->measured;
    message.running_jobs = usage->load.running_jobs;
    message.waiting_jobs = usage->load.waiting_jobs;
    message.longest_running_ns = usage->load.longest_ns;
    return message;
}
