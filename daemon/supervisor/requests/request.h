/*
 * A client's request, from its arrival to its answer. Each ends in exactly one call of
 * request_reply, request_succeed, request_fail or request_retry, after which it is not touched.
 */
#pragma once

#include "daemon/supervisor/workers/context.h"

struct request {
    struct client *client;
    Xpud__Request *message;
    int fd;                  /* the one that came with it, or -1 */
    struct context *context; /* held, once request_find_context has found it */
    uint64_t arrived_ms;
    unsigned faults; /* workers that died with it in hand */
    struct list retry_link;

    /* For the handler's use while it waits. */
    struct call call;
    uv_work_t work;
    struct module_waiter waiter;
    union {
        struct {
            uint64_t address;
            uint64_t buffer_size; /* when a named buffer is opened */
        } grant;
        struct {
            uint8_t key[MODULE_KEY_BYTES];
            bool hashed;
            bool cached;
            struct module *module;
        } load;
        struct {
            uint64_t id;
            int socket;
        } queue;
        struct compilation compilation;
    };
};

/* Owns `message` and `fd`. */
void request_start(struct client *client, Xpud__Request *message, int fd);

/* Sends `reply` under the request's id, with a descriptor unless `fd` is -1. */
void request_reply(struct request *request, Xpud__Reply *reply, int fd);
void request_succeed(struct request *request);

/* A request that failed only because its worker died is run again, a few times, on the next. */
void request_fail(struct request *request, const struct failure *failure);

/* Runs it again from the start, shortly. */
void request_retry(struct request *request);
void request_retry_all(struct server *server);

/* For a reply's list: `count` pointers, and the rows that they point to, in one block to free. */
void *reply_rows_new(size_t count, size_t row_size);

/* Sets request->context. */
bool request_find_context(struct request *request, uint64_t id, struct failure *failure);

/* The same, and sees to it that the context's worker has a process. */
bool request_use_context(struct request *request, uint64_t id, struct failure *failure);
