#include "daemon/supervisor/lifecycle/placement.h"

#include <inttypes.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/lifecycle/idle_worker.h"
#include "daemon/supervisor/recovery/context_move.h"
#include "daemon/supervisor/workers/context.h"

#define REPEATED_FAULT_MS 60000
#define LONGEST_JOB_MS 3600000

struct survey {
    uint64_t in_use;
    struct worker *open;   /* the worker that takes new contexts */
    struct worker *newest; /* the newest worker that is in use and may be shared */
    bool one_is_ending;    /* a worker that cannot be shared has lost its last open context */
};

static bool may_be_shared(const struct worker *worker)
{
    return worker->role == WORKER_OPEN || worker->role == WORKER_CLOSED;
}

static bool has_only_closing_contexts(const struct worker *worker)
{
    for (size_t i = 0; i < worker->contexts.count; i++) {
        if (!((const struct context *)worker->contexts.entries[i].value)->closed)
            return false;
    }
    return worker->contexts.count > 0;
}

static struct survey survey_workers(struct worker_table *table, const struct device *device,
                                    const struct tenant *tenant)
{
    struct survey survey = {0};
    list_for_each (worker, &table->all, struct worker, link) {
        if (worker->device != device || worker->tenant != tenant)
            continue;
        bool in_use = worker->contexts.count > 0 || (worker->child && !worker->exit_expected);
        survey.in_use += in_use;
        if (worker->role == WORKER_OPEN)
            survey.open = worker;
        if (in_use && may_be_shared(worker))
            survey.newest = worker;
        survey.one_is_ending |= !may_be_shared(worker) && has_only_closing_contexts(worker);
    }
    return survey;
}

uint64_t placement_count_workers(struct worker_table *table, const struct device *device,
                                 const struct tenant *tenant)
{
    return survey_workers(table, device, tenant).in_use;
}

/* Finds the newest worker that the client's process has to itself, or returns NULL. */
static struct worker *find_private(struct worker_table *table, const struct device *device,
                                   const struct client *client)
{
    struct worker *found = NULL;
    list_for_each (worker, &table->all, struct worker, link) {
        if (worker->role != WORKER_PRIVATE || worker->device != device ||
            worker->tenant != client->tenant || worker->contexts.count == 0)
            continue;
        const struct context *context = worker->contexts.entries[0].value;
        if (client_process_key(context->client) == client_process_key(client))
            found = worker;
    }
    return found;
}

static enum worker_role choose_role(const struct client *client, bool own_worker)
{
    if (own_worker)
        return WORKER_DEDICATED;
    return client_limits_want_own_worker(&client->limits, client->tenant) ? WORKER_PRIVATE
                                                                          : WORKER_OPEN;
}

static struct worker *find_shared(const struct survey *survey, bool has_room)
{
    if (survey->open && (has_room || survey->open->child))
        return survey->open;
    return has_room ? NULL : survey->newest;
}

struct worker *placement_choose(struct worker_table *table, struct device *device,
                                const struct client *client, bool own_worker,
                                struct failure *failure)
{
    struct tenant *tenant = client->tenant;
    const struct survey survey = survey_workers(table, device, tenant);
    const enum worker_role role = choose_role(client, own_worker);
    bool has_room = survey.in_use < tenant->limits->workers;
    struct worker *worker = NULL;
    if (role == WORKER_OPEN)
        worker = find_shared(&survey, has_room);
    else if (role == WORKER_PRIVATE)
        worker = find_private(table, device, client);
    if (worker)
        return worker;
    if (has_room || (survey.open && worker_stop_if_idle(survey.open)))
        return worker_new(table, device, tenant, role, failure);

    if (survey.one_is_ending || (survey.open && has_only_closing_contexts(survey.open)))
        fail(failure, NOT_READY, "a worker is about to end");
    else
        fail(failure, LIMIT,
             "%stenant %s has %" PRIu64
             " workers on device %u, and its limit is workers = %" PRIu64,
             role == WORKER_PRIVATE ? "this process needs a worker of its own, but " : "",
             tenant->name, survey.in_use, device->description.index, tenant->limits->workers);
    return NULL;
}

bool placement_has_room_for_successor(const struct worker *worker)
{
    return !worker->device->description.exclusive &&
           survey_workers(worker->table, worker->device, worker->tenant).in_use <=
               worker->tenant->limits->workers;
}

static size_t count_suspects(const struct worker *worker)
{
    size_t count = 0;
    for (size_t i = 0; i < worker->contexts.count; i++)
        count += ((const struct context *)worker->contexts.entries[i].value)->suspect;
    return count;
}

/* Moves the newest suspects, since an old context is less likely to have caused a new fault. */
static bool move_suspects(struct worker *worker, size_t count, struct worker **refuge,
                          struct failure *failure)
{
    struct survey survey = survey_workers(worker->table, worker->device, worker->tenant);
    if (survey.in_use >= worker->tenant->limits->workers)
        return fail(failure, LIMIT, "the tenant is at its limit of %" PRIu64 " workers",
                    survey.in_use);
    *refuge = worker_new(worker->table, worker->device, worker->tenant, WORKER_CLOSED, failure);
    if (!*refuge)
        return false;
    bool moved = true;
    for (size_t i = worker->contexts.count; moved && count > 0 && i-- > 0;) {
        struct context *context = worker->contexts.entries[i].value;
        if (!context->suspect)
            continue;
        moved = context_move(context, *refuge, failure);
        if (moved)
            log_about(LOG_LEVEL_INFO, client_subject(context->client, NULL),
                      "client %" PRIu64 " (%s) had a job in flight, and moves to another worker",
                      context->client->id, context->client->program);
        count--;
    }
    return moved;
}

struct worker *placement_separate_suspects(struct worker *worker, size_t population)
{
    uint64_t now_ms = uv_now(&worker->services->loop);
    /* A kernel that hangs on every run faults only once in each job_timeout. */
    uint64_t window_ms =
        REPEATED_FAULT_MS + MIN(worker->tenant->limits->job_timeout_ns / NS_PER_MS, LONGEST_JOB_MS);
    bool repeated = worker->last_fault_ms && now_ms - worker->last_fault_ms < window_ms;
    worker->last_fault_ms = now_ms;
    size_t suspects = count_suspects(worker);
    if (population < 2 || worker->contexts.count == 0 || !may_be_shared(worker) ||
        worker->device->description.exclusive)
        return NULL;

    struct worker *refuge = NULL;
    struct failure failure;
    if (suspects > 0 && worker->contexts.count > 1 &&
        !move_suspects(worker, MAX(suspects / 2, 1), &refuge, &failure))
        log_about(LOG_LEVEL_WARNING, worker_subject(worker, &failure),
                  "suspects of %s stay beside their neighbours: %s", worker->tenant->name,
                  failure.message);
    if (repeated && worker->role == WORKER_OPEN)
        worker->role = WORKER_CLOSED;
    return refuge;
}
