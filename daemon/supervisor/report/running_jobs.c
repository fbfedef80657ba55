#include "daemon/supervisor/report/running_jobs.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/supervisor/modules/module_load.h"
#include "daemon/supervisor/queues/backlog.h"

#define LONG_JOB_NS NS_PER_S
#define MOST_LONG_JOBS 16

/* How many records of rings one list may decode. Some are steps of recordings, and get no row. */
#define RECORDS_PER_LIST (4 * LIMIT_LISTED_JOBS)

struct running_row {
    Xpud__JobRow message;
    uint64_t global[3];
    uint32_t local[3];
    char label[LIMIT_LABEL_BYTES + 1];
};

struct listing {
    struct running_jobs *jobs;
    const struct viewer *viewer;
    const Xpud__JobFilter *filter;
    size_t capacity;
    int record_allowance;

    /* The jobs that need their ring read for a row, and the queues that have any. */
    uint64_t ring_job_count;
    uint64_t ring_count;
    uint64_t rows_per_ring;

    /* The queue whose ring is being read. */
    const struct queue *queue;
    const struct backlog *backlog;
    uint64_t rows_left;
};

/* `client` is NULL for a build that nobody waits for. */
static bool is_wanted(const struct listing *listing, const struct worker *worker,
                      const struct client *client)
{
    const Xpud__JobFilter *filter = listing->filter;
    bool has_device = filter->n_devices == 0;
    for (size_t i = 0; i < MIN(filter->n_devices, MAX_DEVICES); i++)
        has_device |= filter->devices[i] == worker->device->description.index;
    return has_device && viewer_may_see(listing->viewer, worker->tenant) &&
           (!filter->tenant[0] || strcmp(filter->tenant, worker->tenant->name) == 0) &&
           (!filter->client || (client && client->id == filter->client)) &&
           (!filter->pid || (client && (uint32_t)client->peer.pid == filter->pid));
}

/* NULL if the list is full. */
static struct running_row *add_row(struct listing *listing, const struct worker *worker,
                                   const struct client *client, const char *status)
{
    struct running_jobs *jobs = listing->jobs;
    if (jobs->count == listing->capacity) {
        jobs->unlisted_count++;
        return NULL;
    }
    struct running_row *row = &jobs->storage[jobs->count];
    Xpud__JobRow *message = jobs->rows[jobs->count++] = &row->message;
    xpud__job_row__init(message);
    message->status = (char *)status;
    message->tenant = worker->tenant->name;
    message->device = worker->device->description.index;
    message->device_uuid = worker->device->uuid_text.text;
    message->device_name = worker->device->description.properties->name;
    if (client) {
        message->client = client->id;
        message->pid = (uint32_t)client->peer.pid;
        message->has_uid = true;
        message->uid = client->peer.credentials.uid;
        message->program = (char *)client->program;
    }
    return row;
}

static void set_start(Xpud__JobRow *message, int64_t started_ns)
{
    message->measured = true;
    message->started_ns = started_ns;
    message->duration_ns = (uint64_t)MAX((int64_t)unix_ns() - started_ns, 0);
}

/* ---- Jobs ---- */

static void add_job(struct listing *listing, const struct queue *queue,
                    const struct journal_entry *entry, const char *kind, const char *status)
{
    const struct context *context = queue->context;
    struct running_row *row = add_row(listing, context->worker, context->client, status);
    if (!row)
        return;
    Xpud__JobRow *message = &row->message;
    message->queue = queue->settings.queue;
    message->kind = (char *)kind;
    message->bytes = entry->bytes;
    message->label = memcpy(row->label, entry->label, sizeof row->label);
    message->submitted_ns = MAX(entry->submitted_ns, context->client->connected_ns);
    if (entry->measured)
        set_start(message, entry->started_ns);
    if (entry->kind != JOB_KIND_KERNEL)
        return;
    const char *kernel = module_kernel_name(context->worker, entry->module, entry->kernel);
    message->kernel = (char *)(kernel ? kernel : "");
    message->global = memcpy(row->global, entry->global, sizeof row->global);
    message->n_global = LENGTH(row->global);
    message->local = memcpy(row->local, entry->local, sizeof row->local);
    message->n_local = entry->local[0] ? LENGTH(row->local) : 0;
}

static void add_timed_job(struct listing *listing, const struct queue *queue,
                          const struct backlog *backlog)
{
    add_job(listing, queue, &backlog->entry, job_kind_name(backlog->entry.kind),
            backlog->is_stopping ? JOB_STATUS_STOPPING : JOB_STATUS_RUNNING);
}

static void add_job_if_long(struct listing *listing, const struct queue *queue,
                            const struct backlog *backlog)
{
    if (backlog->entry.duration_ns >= LONG_JOB_NS)
        add_timed_job(listing, queue, backlog);
}

static uint64_t count_ring_jobs(const struct backlog *backlog)
{
    return backlog->waiting_count + (backlog->running && !backlog->is_timed);
}

static void add_head_of_queue(struct listing *listing, const struct queue *queue,
                              const struct backlog *backlog)
{
    if (backlog->is_timed)
        add_timed_job(listing, queue, backlog);
    listing->ring_job_count += count_ring_jobs(backlog);
    listing->ring_count += count_ring_jobs(backlog) > 0;
}

/* The history has no signals and no waits for counters, so it has no kinds for them. */
static const char *name_kind(const Xpud__Job *job, enum job_kind kind)
{
    if (job && job->body_case == XPUD__JOB__BODY_SIGNAL)
        return JOB_KIND_NAME_SIGNAL;
    return job_kind_name(job && job->body_case == XPUD__JOB__BODY_WAIT_COUNTER ? JOB_KIND_WAIT
                                                                               : kind);
}

static bool add_ring_job(void *data, uint64_t sequence, const Xpud__Job *job)
{
    struct listing *listing = data;
    const struct backlog *backlog = listing->backlog;
    if (sequence < backlog->running || (sequence == backlog->running && backlog->is_timed))
        return true;
    const struct journal_entry entry = ring_jobs_describe(job);
    add_job(listing, listing->queue, &entry, name_kind(job, entry.kind),
            sequence == backlog->running ? JOB_STATUS_RUNNING : JOB_STATUS_WAITING);
    return --listing->rows_left > 0;
}

static void add_rest_of_queue(struct listing *listing, const struct queue *queue,
                              const struct backlog *backlog)
{
    const uint64_t count = count_ring_jobs(backlog);
    listing->queue = queue;
    listing->backlog = backlog;
    listing->rows_left = MIN(count, listing->rows_per_ring);
    listing->jobs->unlisted_count += count - listing->rows_left;
    if (listing->rows_left > 0)
        backlog_walk(queue, &listing->record_allowance, add_ring_job, listing);
    if (listing->record_allowance <= 0)
        listing->jobs->unlisted_count += listing->rows_left;
}

typedef void queue_visitor_fn(struct listing *listing, const struct queue *queue,
                              const struct backlog *backlog);

static void visit_queues(struct listing *listing, struct model *model, queue_visitor_fn *visit)
{
    list_for_each (worker, &model->workers.all, struct worker, link) {
        size_t allowance = BACKLOG_WORKER_BYTES;
        for (size_t i = 0; i < worker->contexts.count; i++) {
            const struct context *context = worker->contexts.entries[i].value;
            if (!is_wanted(listing, worker, context->client))
                continue;
            for (size_t j = 0; j < context->queues.count; j++) {
                struct queue *queue = context->queues.entries[j].value;
                const struct backlog backlog = backlog_read(queue, &allowance);
                visit(listing, queue, &backlog);
            }
        }
    }
}

/* ---- Builds ---- */

/* A module's build goes by the first client that still waits for it. */
static const struct client *find_client(const struct module *module)
{
    list_for_each (waiter, &module->waiters, struct module_waiter, link) {
        if (!waiter->context->closed)
            return waiter->context->client;
    }
    return NULL;
}

static void add_build(struct listing *listing, const struct compilation *build)
{
    const struct worker *worker = compilation_worker(build);
    const struct module *module =
        build->context ? NULL : CONTAINER_OF(build, struct module, compilation);
    const struct client *client = module ? find_client(module) : build->context->client;
    if (build->cancelled || !is_wanted(listing, worker, client))
        return;
    struct running_row *row =
        add_row(listing, worker, client, build->child ? JOB_STATUS_RUNNING : JOB_STATUS_WAITING);
    if (!row)
        return;
    row->message.kind = JOB_KIND_NAME_BUILD;
    row->message.submitted_ns = build->submitted_ns;
    if (build->child)
        set_start(&row->message, build->started_ns);
    const char *kernel = module && module->parent ? module_kernel_name(worker, module->parent->id,
                                                                       module->batch.indexes[0])
                                                  : NULL;
    if (kernel)
        row->message.kernel = (char *)kernel;
}

/* ---- The list ---- */

static bool is_waiting(const Xpud__JobRow *job)
{
    return strcmp(job->status, JOB_STATUS_WAITING) == 0;
}

static int compare_rows(const void *left, const void *right)
{
    const Xpud__JobRow *a = *(Xpud__JobRow *const *)left;
    const Xpud__JobRow *b = *(Xpud__JobRow *const *)right;
    if (is_waiting(a) != is_waiting(b))
        return is_waiting(a) ? 1 : -1;
    if (a->duration_ns != b->duration_ns)
        return a->duration_ns > b->duration_ns ? -1 : 1;
    if (a->submitted_ns != b->submitted_ns)
        return a->submitted_ns < b->submitted_ns ? -1 : 1;
    return (a > b) - (a < b);
}

static bool make_room(struct listing *listing, struct failure *failure)
{
    struct running_jobs *jobs = listing->jobs;
    *jobs = (struct running_jobs){
        .rows = reallocarray(NULL, listing->capacity, sizeof(Xpud__JobRow *)),
        .storage = reallocarray(NULL, listing->capacity, sizeof *jobs->storage),
    };
    return (jobs->rows && jobs->storage) || fail_no_memory(failure);
}

/* Where not all waiting jobs fit, each queue gets the same number of rows, for its oldest. */
bool running_jobs_list(struct running_jobs *jobs, struct model *model, const struct viewer *viewer,
                       const Xpud__JobFilter *filter, struct failure *failure)
{
    struct listing listing = {jobs, viewer, filter, .capacity = LIMIT_LISTED_JOBS,
                              .record_allowance = RECORDS_PER_LIST};
    if (!make_room(&listing, failure))
        return false;
    visit_queues(&listing, model, add_head_of_queue);
    list_for_each (build, &model->workers.compilations, struct compilation, link)
        add_build(&listing, build);
    const size_t room = listing.capacity - jobs->count;
    listing.rows_per_ring =
        listing.ring_job_count > room ? MAX(room / listing.ring_count, 1) : room;
    visit_queues(&listing, model, add_rest_of_queue);
    qsort(jobs->rows, jobs->count, sizeof(Xpud__JobRow *), compare_rows);
    return true;
}

bool running_jobs_list_long(struct running_jobs *jobs, struct model *model,
                            const struct viewer *viewer, struct failure *failure)
{
    static const Xpud__JobFilter everything = XPUD__JOB_FILTER__INIT;
    struct listing listing = {jobs, viewer, &everything, .capacity = 0};
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        for (size_t i = 0; i < model->devices.count; i++) {
            const struct meter *meter = tenant->shares[i].meter;
            if (meter && meter->usage.load.longest_ns >= LONG_JOB_NS)
                listing.capacity += meter->usage.load.running_jobs;
        }
    }
    *jobs = (struct running_jobs){0};
    if (listing.capacity == 0)
        return true;
    if (!make_room(&listing, failure))
        return false;
    visit_queues(&listing, model, add_job_if_long);
    qsort(jobs->rows, jobs->count, sizeof(Xpud__JobRow *), compare_rows);
    jobs->count = MIN(jobs->count, MOST_LONG_JOBS);
    return true;
}

void running_jobs_fini(struct running_jobs *jobs)
{
    free(jobs->rows);
    free(jobs->storage);
}
