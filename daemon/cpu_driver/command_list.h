/*
 * Command lists. Each append is checked, and goes to an immediate list's stream or into a regular
 * list's script. One thread at a time uses a list's handle.
 */
#pragma once

#include "daemon/cpu_driver/command.h"

/* NULL unless it is a regular list of that context, and closed. */
struct script *command_list_script(ze_command_list_handle_t handle, ze_context_handle_t context);

void command_list_fill_table(ze_command_list_dditable_t *table);
