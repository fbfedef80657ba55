/* Immediate, asynchronous command lists: each append is checked and goes to the list's stream. */
#pragma once

#include "daemon/cpu_driver/api.h"

void command_list_fill_table(ze_command_list_dditable_t *table);
