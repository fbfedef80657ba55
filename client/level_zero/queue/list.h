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

ze_result_t list_check_immediate(ze_command_list_handle_t list);
