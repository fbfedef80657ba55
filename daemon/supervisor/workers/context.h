/* A client on a device: the slabs and modules that it holds, and so may name in jobs. */
#pragma once

#include "daemon/history/job_record.h"
#include "daemon/ipc/failed_queues.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/workers/worker.h"
#include "proto/transport/spare_page.h"

struct context {
    struct client *client;
    struct worker *worker;
    uint64_t id;
    size_t refs; /* its worker's map, and its requests */
    bool closed;
    bool suspect; /* may have caused the fault that its worker has just had */
    bool moving;  /* its worker has been asked to release it, so its requests must wait */
    struct job_origin origin;
    struct map slabs;        /* by address */
    struct map modules;      /* by id */
    struct map queues;       /* by id */
    struct map counter_sets; /* by id */
    size_t unread_rings;     /* of freed queues, whose lost signals may name those sets */
    struct failed_queues failed_queues;
    struct failure loss; /* why the last queue that failed did; its code is OK if none has */
    uint64_t slab_bytes;
    struct spare_page *spare_page; /* NULL unless its client has sent one */
    struct call close_call;
    struct call restore_call;
    struct call release_call;
};

/*
 * A context's reference to one slab, module or counter set. A client that loads one source twice,
 * or opens one buffer twice, gives it back twice, so the hold has a count.
 */
struct hold {
    void *resource; /* the slab, the module or the set */
    size_t count;
    void *replica; /* the same resource in the new worker, only while the context moves */
};

/* Creates the record of a context. context_send_open then tells the worker about it. */
struct context *context_open(struct client *client, struct worker *worker, struct failure *failure);

struct context *context_ref(struct context *context);

/* Accepts NULL. */
void context_unref(struct context *context);

/*
 * Finds or creates the hold under `key` in `holds`, one of the context's maps, and counts one more.
 * The map may have `limit` entries, and a refusal calls them `what`.
 */
struct hold *context_add_hold(const struct context *context, struct map *holds, uint64_t key,
                              size_t limit, const char *what, struct failure *failure);

/* ---- Commands for the context's worker. Where `call` is NULL, no answer is awaited. ---- */

void context_send_open(struct context *context, struct call *call, call_done_fn *done);
void context_send_close(struct context *context, call_done_fn *done);

/* Lets the context's jobs use the slab or module whose id is `resource`, or ends that right. */
void context_send_grant(struct context *context, uint64_t resource, struct call *call,
                        call_done_fn *done);
void context_send_revoke(struct context *context, uint64_t resource);

/* Asks the worker to stop serving the context, so that the context can move to another. */
void context_send_release(struct context *context, call_done_fn *done);
