/*
 * A client's request, from its arrival to its answer. Each ends in exactly one call of
 * request_reply, request_succeed, request_fail or request_retry, after which it is not touched.
 */
#pragma once

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/model/model.h"
#include "daemon/supervisor/modules/compilation.h"
#include "daemon/supervisor/modules/module_load.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

struct request;

/*
 * A handler that returns false has only filled in the failure. One that returns true has answered
 * the request, or will answer it later.
 */
typedef bool request_handler_fn(struct request *request, struct failure *failure);

/* How one kind of request is run. dispatcher.c has the table. */
struct request_rule {
    request_handler_fn *handle; /* NULL for a kind that this daemon does not know */
    bool before_hello;          /* allowed as a connection's first request, and only then */
    bool takes_fd;     /* leaves the supervisor with one more descriptor open for the tenant */
    bool borrows_fd;   /* needs one more descriptor, but only until the reply is sent */
    bool needs_worker; /* is run again if the worker dies or is not ready */
    bool awaits_room;  /* is retried for a moment if it meets a limit */
    bool always_fails; /* has a failure as its normal answer, which counts as no refusal */
};

/* The requests that will be run again shortly. */
struct retry_queue {
    struct list requests;
    uv_timer_t timer;
};

void retry_queue_init(struct retry_queue *retries, uv_loop_t *loop);

/* For shutdown, once all clients are closed: frees the waiting requests and closes the timer. */
void retry_queue_stop(struct retry_queue *retries);

struct request {
    struct model *model;
    struct retry_queue *retries;
    const struct request_rule *rule;
    struct client *client;
    Xpud__Request *message;
    int fd;                  /* the one that came with it, or -1 */
    struct context *context; /* held, once request_find_context has found it */
    uint64_t arrived_ms;
    unsigned faults;  /* workers that died while working on this request */
    struct list link; /* while it waits to be run again, or for a reload */
    unsigned retry_count;

    /* For the handler's use while it waits. */
    struct call call;
    uv_work_t work;
    struct module_waiter waiter;
    struct module *module; /* held by the request itself, since its context may close */
    union {
        struct {
            uint64_t address;
            uint64_t buffer_size; /* when a named buffer is opened */
            uint64_t buffer_offset;
        } grant;
        struct {
            uint8_t key[MODULE_KEY_BYTES];
            bool hashed;
            bool cached;
            bool lazy;
            uint64_t lowest_address;
        } load;
        struct {
            uint64_t id;
            int socket;
        } queue;
        struct compilation compilation;
        struct counter_set *counter_set; /* a reference */
        struct {
            bool has_begun;
            bool was_suspended;     /* the tenant's programs, before this request */
            uint64_t program_order; /* what it has ordered them to do, or 0 */
        } suspension;
    };
};

/* Runs a request that is filled in as far as `fd`, and zeroed after that. Its answer frees it. */
void request_start(struct request *request);

/* Sends `reply` under the request's id, with a descriptor unless `fd` is -1. */
void request_reply(struct request *request, Xpud__Reply *reply, int fd);
void request_reply_with_fds(struct request *request, Xpud__Reply *reply, const int *fds,
                            size_t fd_count);
void request_succeed(struct request *request);

/* A request that failed only because its worker died is run again, a few times, on the next. */
void request_fail(struct request *request, const struct failure *failure);

/* Runs the request again from the start, shortly. */
void request_retry(struct request *request);

/* Allocates a reply's list in one block: `count` pointers, and the rows that they point to. */
void *reply_rows_new(size_t count, size_t row_size);

/* Finds the client's context with this id, and sets request->context. */
bool request_find_context(struct request *request, uint64_t id, struct failure *failure);

/* As request_find_context, and starts a process for the context's worker if it has none. */
bool request_use_context(struct request *request, uint64_t id, struct failure *failure);
