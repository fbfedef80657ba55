/* The steps of every append call: checking it, making its command, and adding that to the list. */
#pragma once

#include "client/level_zero/queue/list.h"

/* Checks the list and the events of an append call, and opens the list's context. */
ze_result_t append_check(const struct append_call *call);

/* Like list_command_new, for a call that append_check has passed. */
void *append_new_command(const struct append_call *call, size_t size);

/* Takes over the command, which is NULL if there was no memory for it. */
ze_result_t append_command(const struct append_call *call, struct list_command *command);

/* Appends a command that only waits and signals. */
ze_result_t append_empty(const struct append_call *call);
