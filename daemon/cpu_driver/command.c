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

static void run_fill(const struct transfer *fill)
{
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

bool command_is_quick(const struct command *command)
{
    bool is_transfer = command->kind == COMMAND_COPY || command->kind == COMMAND_FILL;
    return command->kind == COMMAND_BARRIER ||
           (is_transfer && command->transfer.size <= QUICK_BYTES);
}

void command_run(const struct command *command)
{
    const struct transfer *transfer = &command->transfer;
    if (command->kind == COMMAND_COPY)
        memmove(transfer->destination, transfer->source, transfer->size);
    else if (command->kind == COMMAND_COPY_REGION)
        region_move(&command->region);
    else if (command->kind == COMMAND_FILL)
        run_fill(transfer);
}
