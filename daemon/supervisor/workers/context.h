/* A client on a device: the slabs and modules that it holds, and so may name in jobs. */
#pragma once

#include "daemon/history/job_record.h"
#include "daemon/ipc/failed_queues.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/modules/module.h"
#include "proto/transport/spare_page.h"

struct context {
    struct client *client;
    struct worker *worker;
    uint64_t id;
    size_t refs; /* its worker's map, and its requests */
    bool closed;
    bool suspect; /* of the fault that its worker has just had */
    bool moving;  /* its worker has been asked to release it, so its requests must wait */
    struct job_origin origin;
    struct map slabs;   /* by address */
    struct map modules; /* by id */
    struct map queues;  /* by id */
    struct failed_queues failed_queues;
    struct failure loss; /* why the last queue that failed did; its code is OK if none has */
    uint64_t slab_bytes;
    struct spare_page *spare_page; /* NULL unless its client has sent one */
    struct call close_call;
    struct call restore_call;
    struct call release_call;
};

/* Then context_send_open tells the worker. */
struct context *context_open(struct client *client, struct worker *worker, struct failure *failure);
void context_send_open(struct context *context, struct call *call, call_done_fn *done);

/* With `still_mapped`, the client may go on writing to its slabs, so none is pooled. */
void context_close(struct context *context, bool still_mapped);

struct context *context_ref(struct context *context);
void context_unref(struct context *context);

/* Each takes over the caller's hold, also on failure. Then context_send_grant tells the worker. */
bool context_add_slab(struct context *context, struct slab *slab, struct failure *failure);
bool context_add_module(struct context *context, struct module *module, struct failure *failure);
void context_send_grant(struct context *context, uint64_t resource, struct call *call,
                        call_done_fn *done);

struct slab *context_find_slab(const struct context *context, uint64_t address,
                               struct failure *failure);
bool context_remove_slab(struct context *context, uint64_t address, struct failure *failure);
bool context_remove_module(struct context *context, uint64_t id, struct failure *failure);

/* Whether it could leave a worker that is still running, with all that it holds. */
bool context_can_move(const struct context *context);
void context_send_release(struct context *context, call_done_fn *done);

/*
 * From a worker that has released it or has no process, to one that has no process. Its slabs and
 * modules keep their handles.
 */
bool context_move(struct context *context, struct worker *to, struct failure *failure);

/* Fails if it holds memory that did not survive a worker's death. */
bool context_check_intact(const struct context *context, struct failure *failure);

/* Gives the worker's process the context, what it holds, and then its queues. */
void context_restore(struct context *context);
void context_restore_all(struct worker *worker);
