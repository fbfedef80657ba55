/*
 * A command list. An immediate one hands each command to its engine. A regular one keeps its
 * commands, and each execution enqueues them anew. Either way they run in order.
 */
#pragma once

#include "client/level_zero/queue/engine.h"

struct _ze_command_list_handle_t {
    struct handle handle;
    ze_context_handle_t context; /* a reference */
    struct engine *engine;       /* NULL for a regular list */

    /* A regular list's commands, as references. They do not change while it is closed. */
    struct list_command **commands;
    size_t count;
    size_t capacity;
    bool closed;
};

/* Checks the list and the events of an append call, and opens the list's context. */
ze_result_t append_check(const struct append_call *call);

/* Like list_command_new, for a call that append_check has passed. */
void *append_new_command(const struct append_call *call, size_t size);

/* Takes over the command, which is NULL if there was no memory for it. */
ze_result_t append_command(const struct append_call *call, struct list_command *command);

/* Checks that an engine of `context` can execute these lists. */
ze_result_t lists_check(ze_context_handle_t context, uint32_t count,
                        const ze_command_list_handle_t *lists);

void lists_submit(struct engine_submission *submission, uint32_t count,
                  const ze_command_list_handle_t *lists);
