/*
 * What all enqueue calls have in common. Each checks its request and its own arguments, builds a
 * command (command.h), and hands that to command_enqueue.
 */
#pragma once

#include "client/opencl/commands/command.h"

/* The parameters that all enqueue calls share. */
struct enqueue_request {
    cl_command_queue queue;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *event;
    bool blocking;
};

/* Checks the queue and the wait list. */
cl_int request_check(const struct enqueue_request *request);

/*
 * Like request_check, and each checks that the queue may use the object, which may be any handle.
 * The first accepts both buffers and images.
 */
cl_int request_check_memory(const struct enqueue_request *request, cl_mem memory);
cl_int request_check_buffer(const struct enqueue_request *request, cl_mem buffer);
cl_int request_check_image(const struct enqueue_request *request, cl_mem image);

/* Whether `pointer` is memory that the queue's device cannot reach, so that a copy to it blocks. */
bool request_pointer_is_plain(const struct enqueue_request *request, const void *pointer);

/* Notes that the command needs a range of the buffer. command_new must have left room for it. */
struct buffer_use *command_use_buffer(struct opencl_command *command, cl_mem buffer, size_t offset,
                                      size_t size, bool writes);

/* Notes a range that a copy or a fill uses, in case that is memory which migrates. */
void command_use_pointer(struct opencl_command *command, const void *start, size_t size,
                         bool writes);

/*
 * Takes over the command and enqueues it, waits for it if the request blocks, and gives the
 * program its event. A NULL `command` means that malloc failed.
 */
cl_int command_enqueue(const struct enqueue_request *request, struct opencl_command *command);

/* Enqueues a command that does nothing but take its place in the queue's order. */
cl_int command_enqueue_marker(const struct enqueue_request *request, cl_command_type type);
