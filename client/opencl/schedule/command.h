/*
 * What an enqueue call asks for, captured so that it can be submitted later and on any thread. Each
 * kind of command is a struct that starts with this one.
 */
#pragma once

#include "client/opencl/queue/event.h"
#include "client/opencl/queue/queue.h"

/* The parameters that all enqueue calls share. */
struct request {
    cl_command_queue queue;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *event;
    bool blocking;
};

/* A range of a buffer that the command needs on its queue's device. */
struct use {
    cl_mem buffer; /* a reference */
    size_t offset;
    size_t size;
    bool writes;
    char *address; /* of the range, once the command is enqueued */
};

struct command {
    cl_command_type type;
    /* Submits its jobs, if any, and gives the last one. May be NULL, like `release`. */
    xpud_status (*run)(struct command *command, xpud_queue *queue, xpud_event *job);
    void (*release)(struct command *command);
    bool blocks; /* `run` waits for the queue's earlier jobs */
    size_t use_count;
    struct use *uses;
    cl_uint wait_count;
    cl_event *waits; /* references */

    /* How submitting went. */
    bool joined;      /* the device was told to wait for another queue */
    bool interrupted; /* the device had failed, or did so meanwhile */
    bool refused;     /* the enqueue call returns its error */
    uint64_t returned_ns;
};

/* Checks the queue and the wait list. */
cl_int request_check(const struct request *request);

/* The same, and that the queue may use `buffer`, which is any handle. */
cl_int request_check_buffer(const struct request *request, cl_mem buffer);

/* Whether the queue's device cannot reach the pointer, so that a copy to it blocks. */
bool request_is_plain(const struct request *request, const void *pointer);

/* Zeroed, with room for `max_uses` calls of command_use. `size` is that of the whole struct. */
void *command_new(size_t size, cl_command_type type, size_t max_uses);
void command_free(struct command *command);

bool command_is_launch(const struct command *command);

struct use *command_use(struct command *command, cl_mem buffer, size_t offset, size_t size,
                        bool writes);

/* The rest of an enqueue call. It takes over the command; NULL stands for a lack of memory. */
cl_int command_enqueue(const struct request *request, struct command *command);

/* The same for a command that only takes its place in the order. */
cl_int command_enqueue_marker(const struct request *request, cl_command_type type);

/* Gives the device a command whose turn has come, and which may block. No lock is held. */
cl_int command_submit(struct command *command, cl_command_queue queue, xpud_event *job);
