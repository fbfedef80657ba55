/*
 * An OpenCL command: a command of the runtime's, and the buffers that it needs on its device. Each
 * kind of command is a struct that starts with this one and supplies `run`. It is enqueued once.
 */
#pragma once

#include "client/opencl/context/storage.h"
#include "client/opencl/queue/event.h"

/* A range of a buffer that the command needs on its queue's device. */
struct buffer_use {
    cl_mem buffer; /* a reference, which keeps `storage` alive */
    struct storage *storage;
    size_t storage_offset;
    size_t size;
    bool writes;
    char *address; /* of the range on the device, once the command is enqueued */
};

struct opencl_command {
    struct runtime_command runtime;
    cl_command_type type;
    cl_event event; /* once it is enqueued; the event outlives the command's jobs */
    /* Submits the command's jobs, if it has any, and gives the last one in `job`. May be NULL. */
    xpud_status (*run)(struct opencl_command *command, xpud_queue *queue, xpud_event *job);
    /* Drops what the larger struct holds. May be NULL. */
    void (*release)(struct opencl_command *command);
    bool runs_kernel; /* so a bad pointer is a bad kernel argument */
    size_t use_count;
    struct buffer_use *uses;
};

/*
 * Allocates a zeroed command, with one reference and room for `max_uses` buffer uses. `size` is
 * that of the struct which starts with the command. NULL if malloc fails.
 */
void *command_new(size_t size, cl_command_type type, size_t max_uses);
