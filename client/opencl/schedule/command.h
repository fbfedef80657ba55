/*
 * A command: what an enqueue call asks for, captured so that it can be submitted later and on any
 * thread. This is all that the schedule knows of it. Each kind of command, in commands/, is a
 * struct that starts with this one and supplies `run`.
 */
#pragma once

#include "client/opencl/context/storage.h"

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
    cl_command_type type;
    /* Submits the command's jobs, if it has any, and gives the last one in `job`. May be NULL. */
    xpud_status (*run)(struct opencl_command *command, xpud_queue *queue, xpud_event *job);
    /* Drops what the larger struct holds. May be NULL. */
    void (*release)(struct opencl_command *command);
    bool blocks;      /* `run` waits for the queue's earlier jobs */
    bool runs_kernel; /* so it may print, and a bad pointer is a bad kernel argument */
    size_t use_count;
    struct buffer_use *uses;
    cl_uint wait_count;
    cl_event *waits; /* references to its dependencies: the events of its wait list */

    /* Set while the command is submitted. */
    bool device_waits;    /* the device was told to wait for another queue's job */
    bool interrupted;     /* submitting failed because the xpud queue had stopped */
    uint64_t returned_ns; /* when submitting ended; only with profiling */
};

/*
 * Allocates a zeroed command with room for `max_uses` buffer uses. `size` is that of the struct
 * which starts with the command. NULL if malloc fails.
 */
void *command_new(size_t size, cl_command_type type, size_t max_uses);
void command_free(struct opencl_command *command);
