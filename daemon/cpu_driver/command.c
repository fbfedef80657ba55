#include "daemon/cpu_driver/command.h"

#include <stdlib.h>
#include <string.h>

/* A multiple of every pattern size, and small enough to stay in the first-level cache. */
#define FILL_BLOCK_BYTES 4096

#define QUICK_BYTES (64U << 10)

struct command *command_new(enum command_kind kind, ze_event_handle_t signal, uint32_t wait_count,
                            const ze_event_handle_t *waits)
{
    struct command *command = calloc(1, sizeof *command + wait_count * sizeof(struct event *));
    if (!command)
        return NULL;
    list_init(&command->node);
    command->kind = kind;
    command->signal = (struct event *)signal;
    command->wait_count = wait_count;
    for (uint32_t i = 0; i < wait_count; i++)
        command->waits[i] = (struct event *)waits[i];
    return command;
}

void command_free(struct command *command)
{
    if (command)
        launch_free(command->launch);
    free(command);
}

static void run_copy(void *data)
{
    const struct transfer *copy = data;
    memmove(copy->destination, copy->source, copy->size);
}

static void run_copy_region(void *region)
{
    region_move(region);
}

static void run_fill(void *data)
{
    const struct transfer *fill = data;
    if (fill->pattern_bytes == 1) {
        memset(fill->destination, fill->pattern[0], fill->size);
        return;
    }
    uint8_t block[FILL_BLOCK_BYTES];
    for (size_t at = 0; at < MIN(fill->size, sizeof block); at += fill->pattern_bytes)
        memcpy(block + at, fill->pattern, fill->pattern_bytes);
    for (size_t at = 0; at < fill->size; at += sizeof block)
        memcpy(fill->destination + at, block, MIN(fill->size - at, sizeof block));
}

unsigned command_width(const struct command *command)
{
    return command->launch ? launch_width(command->launch) : 1;
}

bool command_is_quick(const struct command *command)
{
    bool is_transfer = command->kind == COMMAND_COPY || command->kind == COMMAND_FILL;
    return command->kind == COMMAND_BARRIER ||
           (is_transfer && command->transfer.size <= QUICK_BYTES);
}

bool command_run_quick(struct command *command)
{
    if (command->kind == COMMAND_COPY)
        run_copy(&command->transfer);
    if (command->kind == COMMAND_FILL)
        run_fill(&command->transfer);
    return command->kind != COMMAND_BARRIER;
}

cl_int command_enqueue(struct command *command, cl_command_queue queue, cl_event *event)
{
    if (command->kind == COMMAND_LAUNCH)
        return launch_enqueue(command->launch, queue, event);
    /* OpenCL's own copy and fill want memory that PoCL allocated, aligned to the pattern. */
    if (command->kind == COMMAND_COPY_REGION)
        return pocl.api->clEnqueueNativeKernel(queue, run_copy_region, &command->region,
                                               sizeof command->region, 0, NULL, NULL, 0, NULL,
                                               event);
    return pocl.api->clEnqueueNativeKernel(
        queue, command->kind == COMMAND_COPY ? run_copy : run_fill, &command->transfer,
        sizeof command->transfer, 0, NULL, NULL, 0, NULL, event);
}
