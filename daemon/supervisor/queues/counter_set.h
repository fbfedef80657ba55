/*
 * Counter sets, as the supervisor knows them. It makes their memory and holds on to it, so that a
 * set outlives a worker. A set and its name last as long as any of the tenant's contexts holds it.
 *
 * No set stays mapped here, since two tenants could then use up the mappings that Linux allows.
 */
#pragma once

#include "daemon/supervisor/workers/context.h"
#include "proto/transport/counter.h"

struct counter_set {
    struct tenant *tenant;
    struct list link; /* in the tenant's `counter_sets` */
    uint64_t id;
    size_t refs;               /* the contexts that hold it, and the requests that are opening it */
    int fds[COUNTER_FD_COUNT]; /* the doorbell's is the tenant's */
    uint32_t count;
    char name[LIMIT_NAME_BYTES + 1]; /* empty until it is published */
};

/* Each returns a reference: to a new set that is charged to the tenant, or to a published one. */
struct counter_set *counter_set_new(struct tenant *tenant, uint32_t count, struct failure *failure);
struct counter_set *counter_set_find(struct tenant *tenant, const char *name,
                                     struct failure *failure);
void counter_set_unref(struct counter_set *set);

bool counter_set_publish(struct counter_set *set, const char *name, struct failure *failure);

/* ---- A context's sets ---- */

/* Counts one more opening of the set. context_send_counters then tells the worker. */
bool context_hold_counters(struct context *context, struct counter_set *set,
                           struct failure *failure);
struct counter_set *context_find_counters(const struct context *context, uint64_t id,
                                          struct failure *failure);

/* Undoes one opening. After the last, the context's jobs can no longer name the set. */
void context_drop_counters(struct context *context, struct counter_set *set);

/* Lets the context's jobs name the set. Where `call` is NULL, no answer is awaited. */
void context_send_counters(struct context *context, const struct counter_set *set,
                           struct call *call, call_done_fn *done);

/* Gives all of the context's sets to a new worker. */
void context_restore_counters(struct context *context);

/* Drops all the context's sets, if it is closed and has no job left that could name one. */
void context_release_unused_counters(struct context *context);
