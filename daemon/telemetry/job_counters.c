#include "daemon/telemetry/job_counters.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/telemetry/exposition.h"
#include "proto/util.h"

static const struct {
    uint64_t most_ns;
    const char *label;
} buckets[] = {
    {1 * NS_PER_US, "1e-06"},  {3 * NS_PER_US, "3e-06"},    {10 * NS_PER_US, "1e-05"},
    {30 * NS_PER_US, "3e-05"}, {100 * NS_PER_US, "0.0001"}, {300 * NS_PER_US, "0.0003"},
    {1 * NS_PER_MS, "0.001"},  {3 * NS_PER_MS, "0.003"},    {10 * NS_PER_MS, "0.01"},
    {30 * NS_PER_MS, "0.03"},  {100 * NS_PER_MS, "0.1"},    {300 * NS_PER_MS, "0.3"},
    {1 * NS_PER_S, "1"},       {3 * NS_PER_S, "3"},         {10 * NS_PER_S, "10"},
    {30 * NS_PER_S, "30"},     {100 * NS_PER_S, "100"},     {UINT64_MAX, "+Inf"},
};

struct histogram {
    uint64_t counts[LENGTH(buckets)]; /* not cumulative */
    uint64_t count;
    double sum_ns; /* an integer could be made to wrap by one false report */
};

/* One tenant on one device. */
struct pair {
    uint32_t device;
    char *tenant;
    struct histogram durations[JOB_KIND_COUNT];
    uint64_t jobs[][JOB_KIND_COUNT]; /* by status, and then one row for unknown ones */
};

struct job_counters {
    struct pair **pairs; /* sorted by device, then tenant */
    size_t count;
    struct pair *latest; /* jobs arrive in runs from one worker */
};

static size_t known_statuses(void)
{
    return xpud__code__descriptor.n_values;
}

struct job_counters *job_counters_new(void)
{
    return calloc(1, sizeof(struct job_counters));
}

void job_counters_free(struct job_counters *counters)
{
    if (!counters)
        return;
    for (size_t i = 0; i < counters->count; i++) {
        free(counters->pairs[i]->tenant);
        free(counters->pairs[i]);
    }
    free(counters->pairs);
    free(counters);
}

static int compare(const struct pair *pair, uint32_t device, const char *tenant)
{
    if (pair->device != device)
        return pair->device < device ? -1 : 1;
    return strcmp(pair->tenant, tenant);
}

/* If there is none, `place` is where it belongs. */
static struct pair *find_pair(const struct job_counters *counters, uint32_t device,
                              const char *tenant, size_t *place)
{
    size_t low = 0;
    size_t high = counters->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = compare(counters->pairs[middle], device, tenant);
        if (order == 0)
            return counters->pairs[middle];
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *place = low;
    return NULL;
}

static struct pair *insert_pair(struct job_counters *counters, uint32_t device, const char *tenant,
                                size_t place)
{
    struct pair **pairs = reallocarray(counters->pairs, counters->count + 1, sizeof *pairs);
    if (!pairs)
        return NULL;
    counters->pairs = pairs;

    struct pair *pair = calloc(1, sizeof *pair + (known_statuses() + 1) * sizeof pair->jobs[0]);
    if (!pair)
        return NULL;
    pair->device = device;
    pair->tenant = strdup(tenant);
    if (!pair->tenant) {
        free(pair);
        return NULL;
    }
    memmove(&pairs[place + 1], &pairs[place], (counters->count - place) * sizeof *pairs);
    pairs[place] = pair;
    counters->count++;
    return pair;
}

static struct pair *get_pair(struct job_counters *counters, uint32_t device, const char *tenant)
{
    if (counters->latest && compare(counters->latest, device, tenant) == 0)
        return counters->latest;
    size_t place = 0;
    struct pair *pair = find_pair(counters, device, tenant, &place);
    if (!pair && counters->count >= JOB_COUNTERS_MAX_PAIRS) {
        tenant = JOB_COUNTERS_OTHER_TENANT;
        pair = find_pair(counters, device, tenant, &place);
    }
    counters->latest = pair ? pair : insert_pair(counters, device, tenant, place);
    return counters->latest;
}

void job_counters_add(struct job_counters *counters, const struct job_record *record)
{
    struct pair *pair = get_pair(counters, record->origin->device, record->origin->tenant);
    if (!pair)
        return;
    pair->jobs[MIN((size_t)record->status, known_statuses())][record->kind]++;
    if (!record->measured)
        return;

    struct histogram *histogram = &pair->durations[record->kind];
    size_t bucket = 0;
    while (record->duration_ns > buckets[bucket].most_ns)
        bucket++;
    histogram->counts[bucket]++;
    histogram->count++;
    histogram->sum_ns += (double)record->duration_ns;
}

/* `labels` holds device, tenant and kind, and has room for one more. */
typedef void write_fn(FILE *out, const struct pair *pair, enum job_kind kind,
                      struct label labels[4]);

static void write_jobs(FILE *out, const struct pair *pair, enum job_kind kind,
                       struct label labels[4])
{
    for (size_t status = 0; status <= known_statuses(); status++) {
        if (pair->jobs[status][kind] == 0)
            continue;
        labels[3] = (struct label){"status", code_name((Xpud__Code)status)};
        exposition_sample(out, "xpud_jobs_total", labels, 4, (double)pair->jobs[status][kind]);
    }
}

static void write_durations(FILE *out, const struct pair *pair, enum job_kind kind,
                            struct label labels[4])
{
    const struct histogram *histogram = &pair->durations[kind];
    if (histogram->count == 0)
        return;
    uint64_t count = 0;
    for (size_t i = 0; i < LENGTH(buckets); i++) {
        count += histogram->counts[i];
        labels[3] = (struct label){"le", buckets[i].label};
        exposition_sample(out, "xpud_job_duration_seconds_bucket", labels, 4, (double)count);
    }
    exposition_sample(out, "xpud_job_duration_seconds_sum", labels, 3,
                      histogram->sum_ns / NS_PER_S);
    exposition_sample(out, "xpud_job_duration_seconds_count", labels, 3, (double)count);
}

static void write_each(const struct job_counters *counters, FILE *out, write_fn *write_series)
{
    for (size_t i = 0; i < counters->count; i++) {
        const struct pair *pair = counters->pairs[i];
        char device[16];
        snprintf(device, sizeof device, "%u", pair->device);
        for (enum job_kind kind = 0; kind < JOB_KIND_COUNT; kind++) {
            struct label labels[4] = {
                {"device", device}, {"tenant", pair->tenant}, {"kind", job_kind_name(kind)}};
            write_series(out, pair, kind, labels);
        }
    }
}

void job_counters_write(const struct job_counters *counters, FILE *out)
{
    exposition_family(out, "xpud_jobs_total", "counter", "Jobs that have ended.");
    write_each(counters, out, write_jobs);
    exposition_family(out, "xpud_job_duration_seconds", "histogram",
                      "How long jobs ran on the device, for those that were measured.");
    write_each(counters, out, write_durations);
}
