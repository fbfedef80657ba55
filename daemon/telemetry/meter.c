#include "daemon/telemetry/meter.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

size_t meter_status_index(Xpud__Code code)
{
    bool named = (size_t)code < MIN(xpud__code__descriptor.n_values, METER_STATUSES);
    return named ? (size_t)code : METER_STATUSES - 1;
}

void meter_add_job(struct meter *meter, const struct job_record *record)
{
    if (record->kind != JOB_KIND_BATCH)
        meter->jobs[record->kind][meter_status_index(record->status)]++;
    usage_add(&meter->usage, record);
    if (record->status == XPUD__CODE__OK && record->kind == JOB_KIND_COPY) {
        uint64_t *copied = &meter->values[METER_COPIED_BYTES];
        *copied += MIN(record->bytes, UINT64_MAX - *copied);
    }
    if (record->measured) {
        histogram_add(&meter->durations[record->kind], record->duration_ns);
        histogram_add(&meter->waits[record->kind], usage_wait_ns(record));
    }
}

/* The meters that have the same device and tenant labels, and so are summed into one series. */
struct meter_group {
    struct meter **meters;
    size_t count;
    struct label labels[4]; /* device, tenant, and room for two more */
};

/* One Prometheus metric, and the function that writes its samples for a group of meters. */
struct meter_family {
    const char *name;
    const char *type;
    void (*write)(FILE *out, const struct meter_family *family, struct meter_group *group);
    enum meter_value value; /* for the functions that write one value */
    const char *help;
};

static double sum_value(const struct meter_group *group, enum meter_value value)
{
    double sum = 0;
    for (size_t i = 0; i < group->count; i++)
        sum += (double)group->meters[i]->values[value];
    return sum;
}

static void write_value(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    exposition_sample(out, family->name, group->labels, 2, sum_value(group, family->value));
}

static void write_seconds(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    exposition_sample(out, family->name, group->labels, 2,
                      sum_value(group, family->value) / NS_PER_S);
}

static void write_unless_zero(FILE *out, const struct meter_family *family,
                              struct meter_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        if (group->meters[i]->values[family->value] == 0)
            return;
    }
    write_value(out, family, group);
}

static void write_memory(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    static const struct {
        const char *kind;
        enum meter_value value;
    } kinds[] = {
        {"host", METER_HOST_BYTES}, {"device", METER_DEVICE_BYTES}, {"shared", METER_SHARED_BYTES}};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        group->labels[2] = (struct label){"kind", kinds[i].kind};
        exposition_sample(out, family->name, group->labels, 3, sum_value(group, kinds[i].value));
    }
}

static void write_busy(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    double sum_ns = 0;
    for (size_t i = 0; i < group->count; i++)
        sum_ns += (double)group->meters[i]->usage.busy.total_ns;
    exposition_sample(out, family->name, group->labels, 2, sum_ns / NS_PER_S);
}

static struct load sum_load(const struct meter_group *group)
{
    struct load sum = {0};
    for (size_t i = 0; i < group->count; i++) {
        const struct load *load = &group->meters[i]->usage.load;
        sum.running_jobs += load->running_jobs;
        sum.waiting_jobs += load->waiting_jobs;
        sum.longest_ns = MAX(sum.longest_ns, load->longest_ns);
    }
    return sum;
}

static void write_running(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    exposition_sample(out, family->name, group->labels, 2, (double)sum_load(group).running_jobs);
}

static void write_waiting(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    exposition_sample(out, family->name, group->labels, 2, (double)sum_load(group).waiting_jobs);
}

static void write_longest(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    exposition_sample(out, family->name, group->labels, 2,
                      (double)sum_load(group).longest_ns / NS_PER_S);
}

/*
 * Whether this series is exported before its first job. Prometheus sees no increase in a series'
 * first sample, so an alert would otherwise miss the first fault.
 */
static bool starts_at_zero(enum job_kind kind, Xpud__Code status)
{
    return kind == JOB_KIND_KERNEL &&
           (status == XPUD__CODE__OK || status == XPUD__CODE__DEVICE_FAULT ||
            status == XPUD__CODE__JOB_TIMEOUT);
}

static void write_jobs(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    for (enum job_kind kind = 0; kind < JOB_KIND_COUNT; kind++) {
        for (Xpud__Code status = 0; status < METER_STATUSES; status++) {
            uint64_t sum = 0;
            for (size_t i = 0; i < group->count; i++)
                sum += group->meters[i]->jobs[kind][status];
            if (sum == 0 && !starts_at_zero(kind, status))
                continue;
            group->labels[2] = (struct label){"kind", job_kind_name(kind)};
            group->labels[3] = (struct label){"status", code_name(status)};
            exposition_sample(out, family->name, group->labels, 4, (double)sum);
        }
    }
}

static void write_histograms(FILE *out, const char *name, struct meter_group *group, bool of_waits)
{
    for (enum job_kind kind = 0; kind < JOB_KIND_COUNT; kind++) {
        struct histogram sum = {0};
        for (size_t i = 0; i < group->count; i++) {
            const struct meter *meter = group->meters[i];
            histogram_merge(&sum, of_waits ? &meter->waits[kind] : &meter->durations[kind]);
        }
        group->labels[2] = (struct label){"kind", job_kind_name(kind)};
        if (sum.count > 0)
            histogram_write(out, name, &sum, group->labels, 3);
    }
}

static void write_durations(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    write_histograms(out, family->name, group, false);
}

static void write_waits(FILE *out, const struct meter_family *family, struct meter_group *group)
{
    write_histograms(out, family->name, group, true);
}

static const struct meter_family families[] = {
    {"xpud_jobs_total", "counter", write_jobs, .help = "Jobs that have ended."},
    {"xpud_jobs_running", "gauge", write_running, .help = "Jobs that are on the device."},
    {"xpud_jobs_waiting", "gauge", write_waiting,
     .help = "Jobs that have been submitted, and have not begun."},
    {"xpud_longest_running_job_seconds", "gauge", write_longest,
     .help = "How long the oldest of the running jobs has run."},
    {"xpud_builds", "gauge", write_value, METER_BUILDS, "Builds that are running or waiting."},
    {"xpud_job_duration_seconds", "histogram", write_durations,
     .help = "How long jobs ran on the device, for those that were measured."},
    {"xpud_job_wait_seconds", "histogram", write_waits,
     .help = "How long measured jobs waited, from submission to start."},
    {"xpud_busy_seconds_total", "counter", write_busy,
     .help = "Time in which at least one of the tenant's jobs ran."},
    {"xpud_share_competed_seconds_total", "counter", write_seconds, METER_COMPETED_NS,
     "Time in which the tenant competed with others for the device."},
    {"xpud_share_wanted_seconds_total", "counter", write_seconds, METER_WANTED_NS,
     "The part of that time which its weight and its cap entitled it to."},
    {"xpud_share_got_seconds_total", "counter", write_seconds, METER_GOT_NS,
     "The part of that time in which it had the device."},
    {"xpud_copied_bytes_total", "counter", write_value, METER_COPIED_BYTES,
     "Bytes moved by copy jobs that succeeded."},
    {"xpud_contexts", "gauge", write_value, METER_CONTEXTS, "Open contexts."},
    {"xpud_memory_used_bytes", "gauge", write_memory,
     .help = "Memory leased to clients, or held by named buffers."},
    {"xpud_memory_pooled_bytes", "gauge", write_value, METER_POOLED_BYTES,
     "Memory kept for the tenant's next lease."},
    {"xpud_memory_limit_bytes", "gauge", write_unless_zero, METER_LIMIT_BYTES,
     "The most memory of all kinds that the tenant may use, if it has a limit."},
    {"xpud_memory_moved_bytes", "gauge", write_value, METER_MOVED_BYTES,
     "The part of the used device memory that has been moved to the host."},
    {"xpud_memory_moved_out_bytes_total", "counter", write_value, METER_MOVED_OUT_BYTES,
     "Device memory copied to the host, to make room or to suspend the tenant."},
    {"xpud_memory_moved_in_bytes_total", "counter", write_value, METER_MOVED_IN_BYTES,
     "Device memory copied back."},
    {"xpud_memory_awaited", "gauge", write_value, METER_AWAITS_MEMORY,
     "Whether a job or an allocation waits for the tenant's memory to come back."},
    {"xpud_suspended", "gauge", write_value, METER_SUSPENDED, "Whether the tenant is suspended."},
    {"xpud_pool_hits_total", "counter", write_value, METER_POOL_HITS,
     "Leases served from the pool."},
    {"xpud_pool_misses_total", "counter", write_value, METER_POOL_MISSES,
     "Leases that needed new memory."},
    {"xpud_module_cache_hits_total", "counter", write_value, METER_MODULE_HITS,
     "Modules loaded with nothing to compile."},
    {"xpud_module_cache_misses_total", "counter", write_value, METER_MODULE_MISSES,
     "Modules compiled and loaded."},
    {"xpud_worker_restarts_total", "counter", write_value, METER_RESTARTS,
     "Workers lost to a crash, a fault or a job's timeout."},
};

static int compare_labels(const void *left, const void *right)
{
    const struct meter *a = *(struct meter *const *)left;
    const struct meter *b = *(struct meter *const *)right;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return strcmp(a->tenant, b->tenant);
}

static void write_family(FILE *out, const struct meter_family *family, struct meter **meters,
                         size_t count)
{
    exposition_family(out, family->name, family->type, family->help);
    for (size_t first = 0; first < count;) {
        char device[16];
        snprintf(device, sizeof device, "%u", meters[first]->device);
        struct meter_group group = {
            &meters[first], 1, {{"device", device}, {"tenant", meters[first]->tenant}}};
        while (first + group.count < count &&
               compare_labels(&meters[first], &meters[first + group.count]) == 0)
            group.count++;
        family->write(out, family, &group);
        first += group.count;
    }
}

void meter_write_all(FILE *out, struct meter **meters, size_t count)
{
    if (count > 1)
        qsort(meters, count, sizeof(struct meter *), compare_labels);
    for (size_t i = 0; i < LENGTH(families); i++)
        write_family(out, &families[i], meters, count);
}
