#include "daemon/supervisor/queues/counter_set.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/supervisor/tenants/descriptors.h"

/* Memory comes in pages, so a set is charged in multiples of this many counters. */
#define COUNTERS_IN_PAGE 64

static bool ensure_doorbell(struct tenant *tenant, struct failure *failure)
{
    if (tenant->doorbell_fd < 0) {
        tenant->doorbell_fd = memfd_new_sized("xpud-doorbell", sizeof(struct doorbell), failure);
        tenant->other_fds += tenant->doorbell_fd >= 0;
    }
    return tenant->doorbell_fd >= 0;
}

static bool check_room(const struct tenant *tenant, uint32_t count, struct failure *failure)
{
    if (count == 0)
        return fail(failure, INVALID_ARGUMENT, "a set needs at least one counter");
    if (count > LIMIT_SET_COUNTERS)
        return fail(failure, LIMIT, "a set has at most %d counters, not %u", LIMIT_SET_COUNTERS,
                    count);
    if (tenant->counter_count + count > LIMIT_TENANT_COUNTERS)
        return fail(failure, LIMIT, "tenant %s has %" PRIu64 " counters, and its limit is %d",
                    tenant->name, tenant->counter_count, LIMIT_TENANT_COUNTERS);
    return descriptors_check_share(tenant, failure);
}

struct counter_set *counter_set_new(struct tenant *tenant, uint32_t count, struct failure *failure)
{
    if (!check_room(tenant, count, failure) || !ensure_doorbell(tenant, failure))
        return NULL;
    struct counter_set *set = malloc(sizeof *set);
    if (!set) {
        fail_no_memory(failure);
        return NULL;
    }
    *set = (struct counter_set){
        .tenant = tenant, .id = tenant_new_handle(tenant), .refs = 1, .count = count};
    list_append(&tenant->counter_sets, &set->link);
    tenant->counter_count += round_up(count, COUNTERS_IN_PAGE);
    set->fds[COUNTER_FD_DOORBELL] = tenant->doorbell_fd;
    set->fds[COUNTER_FD_SET] =
        memfd_new_sized("xpud-counters", count * sizeof(struct counter), failure);
    if (set->fds[COUNTER_FD_SET] >= 0)
        return set;
    counter_set_unref(set);
    return NULL;
}

void counter_set_unref(struct counter_set *set)
{
    if (--set->refs > 0)
        return;
    list_remove(&set->link);
    set->tenant->counter_count -= round_up(set->count, COUNTERS_IN_PAGE);
    close_fd(&set->fds[COUNTER_FD_SET]);
    free(set);
}

/* ---- Names ---- */

static struct counter_set *find_named(struct tenant *tenant, const char *name)
{
    list_for_each (set, &tenant->counter_sets, struct counter_set, link) {
        if (name[0] && strcmp(set->name, name) == 0)
            return set;
    }
    return NULL;
}

struct counter_set *counter_set_find(struct tenant *tenant, const char *name,
                                     struct failure *failure)
{
    struct counter_set *set = find_named(tenant, name);
    if (set)
        set->refs++;
    else
        fail(failure, NOT_FOUND, "tenant %s has no counter set named '%.300s'", tenant->name, name);
    return set;
}

bool counter_set_publish(struct counter_set *set, const char *name, struct failure *failure)
{
    if (!tenant_check_shared_name("a counter set", name, failure))
        return false;
    if (set->name[0])
        return fail(failure, EXISTS, "the counter set already has the name '%s'", set->name);
    if (find_named(set->tenant, name))
        return fail(failure, EXISTS, "tenant %s already has a counter set named '%s'",
                    set->tenant->name, name);
    text_copy(set->name, sizeof set->name, name);
    return true;
}

/* ---- A context's sets ---- */

/* Each hold counts as a descriptor, since a new worker is sent the set once for each. */
bool context_hold_counters(struct context *context, struct counter_set *set,
                           struct failure *failure)
{
    if (!descriptors_check_share(set->tenant, failure))
        return false;
    struct hold *hold = context_add_hold(context, &context->counter_sets, set->id,
                                         LIMIT_CONTEXT_COUNTER_SETS, "counter sets", failure);
    if (hold && !hold->resource) {
        hold->resource = set;
        set->refs++;
        set->tenant->other_fds++;
    }
    return hold != NULL;
}

static void free_hold(struct hold *hold)
{
    struct counter_set *set = hold->resource;
    set->tenant->other_fds--;
    counter_set_unref(set);
    free(hold);
}

struct counter_set *context_find_counters(const struct context *context, uint64_t id,
                                          struct failure *failure)
{
    const struct hold *hold = map_find(&context->counter_sets, id);
    if (!hold)
        fail(failure, NOT_FOUND, "this context has no counter set %" PRIu64, id);
    return hold ? hold->resource : NULL;
}

void context_drop_counters(struct context *context, struct counter_set *set)
{
    struct hold *hold = map_find(&context->counter_sets, set->id);
    if (!hold || --hold->count > 0)
        return;
    Xpud__CountersHandle handle = XPUD__COUNTERS_HANDLE__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    handle.context = context->id;
    handle.counters = set->id;
    command.body_case = XPUD__COMMAND__BODY_REVOKE_COUNTERS;
    command.revoke_counters = &handle;
    worker_post(context->worker, &command);
    free_hold(map_remove(&context->counter_sets, set->id));
}

void context_send_counters(struct context *context, const struct counter_set *set,
                           struct call *call, call_done_fn *done)
{
    Xpud__GrantCounters grant = XPUD__GRANT_COUNTERS__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    grant.context = context->id;
    grant.counters = set->id;
    grant.count = set->count;
    command.body_case = XPUD__COMMAND__BODY_GRANT_COUNTERS;
    command.grant_counters = &grant;
    if (call)
        worker_call_with_fds(context->worker, call, &command, set->fds, COUNTER_FD_COUNT, done);
    else if (context->worker->channel)
        channel_send(context->worker->channel, &command.base, set->fds, COUNTER_FD_COUNT);
}

static struct counter_set *set_at(const struct context *context, size_t index)
{
    return ((const struct hold *)context->counter_sets.entries[index].value)->resource;
}

/* A process may die between setting a counter and ringing, so the supervisor rings for it. */
static void ring_for_the_dead(const struct context *context)
{
    if (context->counter_sets.count == 0)
        return;
    struct failure ignored;
    struct doorbell *doorbell = memfd_map(context->client->tenant->doorbell_fd, sizeof *doorbell,
                                          PROT_READ | PROT_WRITE, &ignored);
    if (!doorbell)
        return;
    doorbell_ring(doorbell);
    munmap(doorbell, sizeof *doorbell);
}

void context_restore_counters(struct context *context)
{
    ring_for_the_dead(context);
    for (size_t i = 0; i < context->counter_sets.count; i++)
        context_send_counters(context, set_at(context, i), NULL, NULL);
}

void context_release_unused_counters(struct context *context)
{
    if (!context->closed || context->queues.count > 0 || context->unread_rings > 0)
        return;
    ring_for_the_dead(context);
    while (context->counter_sets.count > 0)
        free_hold(map_remove_last(&context->counter_sets));
    map_fini(&context->counter_sets);
}
