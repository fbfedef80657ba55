#include "daemon/history/store/batch.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/history/hash.h"
#include "proto/base/util.h"

#define FIRST_ROW_CAPACITY 256
#define ALL_ROWS (2 * (size_t)BATCH_ROWS)
#define ALL_SERIES_BYTES (3 * (size_t)BATCH_SERIES_BYTES)

/* How much of a batch a tenant may hold, in percent of the room that is still free. */
enum allowance {
    ALLOWANCE_NAMED_SERIES = 50,
    ALLOWANCE_UNNAMED_SERIES = 200,
    ALLOWANCE_ROWS = 100,
    ALLOWANCE_QUIET_ROWS = 125,
};

void batch_clear(struct store_batch *batch)
{
    if (batch->job_count == 0)
        return;
    for (struct batch_series *series = batch->first_series, *next; series; series = next) {
        next = series->next;
        batch->slots[series->hash % BATCH_SLOTS] = NULL;
        totals_fini(&series->totals);
        free(series);
    }
    tdestroy(batch->tenant_tree, free);
    free(batch->rows);
    memset(batch, 0, offsetof(struct store_batch, slots));
}

bool batch_kind_has_bytes(enum job_kind kind)
{
    return kind == JOB_KIND_COPY || kind == JOB_KIND_FILL;
}

/* ---- Tenants ---- */

static bool is_allowed_more(uint64_t own, uint64_t used, uint64_t capacity,
                            enum allowance allowance)
{
    return used < capacity && own * 100 < (capacity - used) * allowance;
}

/* Returns the tenant's part of the batch, which is added if it is new. NULL when out of memory. */
static struct batch_tenant *find_tenant(struct store_batch *batch, const struct job_origin *origin)
{
    struct tenant_key key = {origin->tenant, origin->tenant_owner};
    struct batch_tenant **found = tfind(&key, &batch->tenant_tree, tenant_key_compare);
    if (found)
        return *found;
    size_t name_bytes = strlen(key.name) + 1;
    struct batch_tenant *tenant = calloc(1, sizeof *tenant + name_bytes);
    if (!tenant)
        return NULL;
    tenant->key = (struct tenant_key){memcpy(tenant->text, key.name, name_bytes), key.owner};
    if (!tsearch(tenant, &batch->tenant_tree, tenant_key_compare)) {
        free(tenant);
        return NULL;
    }
    tenant->next = batch->first_tenant;
    batch->first_tenant = tenant;
    return tenant;
}

static bool has_series_room(const struct store_batch *batch, const struct batch_tenant *tenant,
                            enum allowance allowance)
{
    return is_allowed_more(tenant->series_bytes, batch->series_bytes, ALL_SERIES_BYTES, allowance);
}

static void charge_series(struct store_batch *batch, struct batch_tenant *tenant, size_t bytes)
{
    batch->series_bytes += bytes;
    tenant->series_bytes += bytes;
}

/* ---- Series ---- */

/* Counted jobs have no rows to hold their label, so their series does. */
static const char *series_label(const struct job_record *job)
{
    return job_record_is_counted(job) && job->label ? job->label : "";
}

/*
 * Hashes a series' key. The batch's address is the seed, so no client can choose colliding names.
 */
static uint64_t hash_of(const struct store_batch *batch, const struct job_record *job,
                        int64_t minute_ns)
{
    uint64_t hash = hash_add(hash_add((uintptr_t)batch, (uint64_t)minute_ns), job->origin->client);
    hash = hash_add(hash, (uint64_t)job->origin->device << 32 | job->kind << 16 | job->status);
    if (job->origin->client == 0)
        hash = hash_add_text(hash, job->origin->tenant);
    if (job_record_is_counted(job))
        hash = hash_add_text(hash, series_label(job));
    return job->kernel ? hash_add_text(hash, job->kernel) : hash;
}

static bool same_origin(const struct job_origin *a, const struct job_origin *b)
{
    return a->client == b->client && a->device == b->device && a->pid == b->pid &&
           a->uid == b->uid && a->tenant_owner == b->tenant_owner &&
           strcmp(a->tenant, b->tenant) == 0 && strcmp(a->program, b->program) == 0 &&
           strcmp(a->device_uuid, b->device_uuid) == 0 &&
           strcmp(a->device_name, b->device_name) == 0;
}

static bool job_belongs_to_series(const struct batch_series *series, const struct job_record *job,
                                  int64_t minute_ns)
{
    if (series->minute_ns != minute_ns || series->kind != job->kind ||
        series->status != job->status || !same_origin(&series->origin, job->origin))
        return false;
    if (series->counted != job_record_is_counted(job) ||
        (series->counted && strcmp(series->label, series_label(job)) != 0))
        return false;
    if (!series->kernel || !job->kernel)
        return series->kernel == job->kernel;
    return strcmp(series->kernel, job->kernel) == 0;
}

static struct batch_series *add_series(struct store_batch *batch, const struct job_record *job,
                                       int64_t minute_ns, uint64_t hash, enum allowance allowance)
{
    struct batch_tenant *tenant = find_tenant(batch, job->origin);
    if (!tenant || !has_series_room(batch, tenant, allowance))
        return NULL;
    struct batch_series head = {
        .next_in_slot = batch->slots[hash % BATCH_SLOTS],
        .hash = hash,
        .tenant = tenant,
        .origin = *job->origin,
        .counted = job_record_is_counted(job),
        .label = series_label(job),
        .kernel = job->kernel,
        .kind = job->kind,
        .status = job->status,
        .minute_ns = minute_ns,
    };
    const char **texts[] = {
        &head.origin.tenant,      &head.origin.program, &head.origin.device_uuid,
        &head.origin.device_name, &head.label,          &head.kernel};
    size_t text_count = job->kernel ? LENGTH(texts) : LENGTH(texts) - 1;
    size_t bytes = sizeof head;
    for (size_t i = 0; i < text_count; i++)
        bytes += strlen(*texts[i]) + 1;
    struct batch_series *series = malloc(bytes);
    if (!series)
        return NULL;
    char *next = series->text;
    for (size_t i = 0; i < text_count; i++) {
        size_t size = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(next, *texts[i], size);
        next += size;
    }
    memcpy(series, &head, offsetof(struct batch_series, text));

    *(batch->last_series ? &batch->last_series->next : &batch->first_series) = series;
    batch->last_series = series;
    batch->slots[hash % BATCH_SLOTS] = series;
    charge_series(batch, tenant, bytes);
    return series;
}

static bool reserve_sketch(struct store_batch *batch, struct batch_tenant *tenant,
                           struct sketch *sketch, enum allowance allowance)
{
    if (sketch->length < sketch->capacity)
        return true;
    size_t before = sketch_bytes(sketch);
    if (!has_series_room(batch, tenant, allowance) || !sketch_reserve(sketch))
        return false;
    charge_series(batch, tenant, sketch_bytes(sketch) - before);
    return true;
}

/* Finds or adds the job's series, and makes room in its sketches. NULL if there is no room. */
static struct batch_series *find_series(struct store_batch *batch, const struct job_record *job,
                                        enum allowance allowance)
{
    int64_t minute_ns = job->submitted_ns - job->submitted_ns % MINUTE_NS;
    uint64_t hash = hash_of(batch, job, minute_ns);
    struct batch_series *series = batch->slots[hash % BATCH_SLOTS];
    while (series && (series->hash != hash || !job_belongs_to_series(series, job, minute_ns)))
        series = series->next_in_slot;
    if (!series)
        series = add_series(batch, job, minute_ns, hash, allowance);
    if (!series || !job->measured)
        return series;
    bool has_room = reserve_sketch(batch, series->tenant, &series->totals.run, allowance) &&
                    reserve_sketch(batch, series->tenant, &series->totals.wait, allowance);
    return has_room ? series : NULL;
}

static int64_t jobs_in_record(const struct job_record *job)
{
    return job_record_is_counted(job) ? (int64_t)job->count : 1;
}

static void count_in_series(struct batch_series *series, const struct job_record *job)
{
    series->totals.count = add_saturating(series->totals.count, jobs_in_record(job));
    if (job->kind == JOB_KIND_BUSY)
        series->totals.total_ns =
            add_saturating(series->totals.total_ns, (int64_t)job->duration_ns);
    series->totals.bytes = add_saturating(series->totals.bytes, (int64_t)job->bytes);
    if (!job->measured)
        return;
    /* The device's clock is mapped onto ours, so a start may seem to precede the submission. */
    int64_t wait_ns = MAX(job->started_ns - job->submitted_ns, 0);
    totals_add_times(&series->totals, (int64_t)job->duration_ns, wait_ns);
}

/* Counts a job that got no series of its own under the name UNNAMED, or else only in a gap. */
static void count_unnamed(struct store_batch *batch, const struct job_record *named)
{
    struct job_origin origin = *named->origin;
    struct job_record job = *named;
    origin.client = origin.pid = 0;
    origin.program = UNNAMED;
    job.origin = &origin;
    job.label = NULL;
    job.kernel = job.kernel ? UNNAMED : NULL;

    struct batch_tenant *tenant = find_tenant(batch, &origin);
    struct batch_gap *gap = tenant ? &tenant->gap : &batch->gap;
    int64_t minute_ns = tier_round_down(TIER_MINUTES, job.submitted_ns);
    gap->since_ns = gap->until_ns ? MIN(gap->since_ns, minute_ns) : minute_ns;
    gap->until_ns = MAX(gap->until_ns, minute_ns + MINUTE_NS);
    struct batch_series *series = find_series(batch, &job, ALLOWANCE_UNNAMED_SERIES);
    if (series)
        count_in_series(series, &job);
    /* Busy time is no job, but its loss must show too. */
    int64_t *lost = series ? &gap->unnamed : &gap->uncounted;
    *lost = add_saturating(*lost, MAX(jobs_in_record(&job), 1));
}

/* ---- Rows ---- */

static bool reserve_row(struct store_batch *batch, const struct batch_series *series)
{
    bool is_quiet = series->row_count < QUIET_SERIES_ROWS;
    if (!is_allowed_more(series->tenant->row_count, batch->row_count, ALL_ROWS,
                         is_quiet ? ALLOWANCE_QUIET_ROWS : ALLOWANCE_ROWS))
        return false;
    if (batch->row_count < batch->row_capacity)
        return true;
    uint32_t capacity = MAX(2 * batch->row_capacity, FIRST_ROW_CAPACITY);
    struct batch_row *rows = reallocarray(batch->rows, capacity, sizeof *rows);
    if (!rows)
        return false;
    batch->rows = rows;
    batch->row_capacity = capacity;
    return true;
}

static void add_row(struct store_batch *batch, struct batch_series *series,
                    const struct job_record *job)
{
    if (series->row_count++ == 0)
        series->first_row = batch->row_count;
    series->last_row = batch->row_count;
    struct batch_row *row = &batch->rows[batch->row_count++];
    *row = (struct batch_row){
        .series = series,
        .queue = job->queue,
        .bytes = (int64_t)job->bytes,
        .submitted_ns = job->submitted_ns,
        .started_ns = job->started_ns,
        .duration_ns = (int64_t)job->duration_ns,
        .measured = job->measured,
    };
    memcpy(row->global, job->global, sizeof row->global);
    memcpy(row->local, job->local, sizeof row->local);
    series->tenant->row_count++;
    if (job->label) {
        size_t label_bytes = strnlen(job->label, LIMIT_LABEL_BYTES);
        memcpy(row->label, job->label, label_bytes);
        series->tenant->label_bytes += (int64_t)label_bytes;
    }
}

/*
 * Clamps a record's numbers, which come from untrusted clients and workers. In particular, a job
 * dated in the future would never expire.
 */
static struct job_record make_plausible(const struct job_record *record)
{
    struct job_record job = *record;
    int64_t now_ns = (int64_t)clock_ns(CLOCK_REALTIME_COARSE);
    job.submitted_ns = job.submitted_ns > now_ns + MINUTE_NS ? now_ns : MAX(job.submitted_ns, 0);
    job.started_ns = MAX(job.started_ns, 0);
    job.duration_ns = MIN(job.duration_ns, (uint64_t)(INT64_MAX - job.started_ns));
    job.bytes = batch_kind_has_bytes(job.kind) ? MIN(job.bytes, (uint64_t)INT64_MAX) : 0;
    job.count = job.kind == JOB_KIND_BUSY ? 0 : MIN(job.count, (uint64_t)INT64_MAX);
    job.measured = job.measured && !job_record_is_counted(&job);
    return job;
}

bool batch_add(struct store_batch *batch, const struct job_record *record)
{
    struct job_record job = make_plausible(record);
    batch->job_count++;
    struct batch_series *series = find_series(batch, &job, ALLOWANCE_NAMED_SERIES);
    if (!series) {
        count_unnamed(batch, &job);
        return job_record_is_counted(&job);
    }
    count_in_series(series, &job);
    if (series->counted)
        return true;
    if (!reserve_row(batch, series))
        return false;
    add_row(batch, series, &job);
    return true;
}
