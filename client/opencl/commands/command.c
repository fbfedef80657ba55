#include "client/opencl/commands/command.h"

#include <stdalign.h>
#include <stdlib.h>

#include "proto/base/util.h"

static cl_int translate_failure(const struct opencl_command *command, xpud_status status)
{
    /* Do not report a cancellation: the job that stopped the queue reports the reason. */
    if (status == XPUD_ERROR_CANCELLED)
        return CL_OUT_OF_RESOURCES;
    cl_int nearest = context_report(command->event->context, status);
    if (status == XPUD_ERROR_BAD_POINTER && command->runs_kernel)
        return CL_INVALID_KERNEL_ARGS;
    return context_is_shortage(status) ? CL_OUT_OF_RESOURCES : nearest;
}

/* Brings the command's buffers to its device, and submits its jobs. */
static xpud_status run_command(struct runtime_command *runtime, xpud_queue *queue, xpud_event *job)
{
    struct opencl_command *command = (struct opencl_command *)runtime;
    cl_event event = command->event;
    for (size_t i = 0; i < command->use_count; i++) {
        const struct buffer_use *use = &command->uses[i];
        event->own_error = storage_migrate(use->storage, event->queue->device_index,
                                           use->storage_offset, use->size, use->writes);
        if (event->own_error)
            return XPUD_ERROR_SYSTEM;
    }
    xpud_status status = command->run ? command->run(command, queue, job) : XPUD_OK;
    if (status)
        event->own_error = translate_failure(command, status);
    return status;
}

/*
 * Drops the command's buffers before its status changes. A program that sees the command complete
 * can then count on the memory of the buffers that it has released.
 */
static void release_buffers_early(struct runtime_command *runtime)
{
    struct opencl_command *command = (struct opencl_command *)runtime;
    for (size_t i = 0; i < command->use_count; i++) {
        if (object_unref_without_callbacks(command->uses[i].buffer))
            command->uses[i].buffer = NULL;
    }
}

static void command_destroy(struct runtime_command *runtime)
{
    struct opencl_command *command = (struct opencl_command *)runtime;
    if (command->release)
        command->release(command);
    for (size_t i = 0; i < command->use_count; i++)
        object_unref(command->uses[i].buffer);
    free(command);
}

void *command_new(size_t size, cl_command_type type, size_t max_uses)
{
    size = round_up(size, alignof(struct buffer_use));
    struct opencl_command *command = calloc(1, size + max_uses * sizeof(struct buffer_use));
    if (!command)
        return NULL;
    runtime_command_init(&command->runtime, command_destroy);
    command->runtime.run = run_command;
    command->runtime.ended = release_buffers_early;
    command->type = type;
    command->uses = (struct buffer_use *)((char *)command + size);
    return command;
}
