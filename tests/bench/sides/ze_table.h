/* The Level Zero loader, opened at run time so that a host without one can run the other sides. */
#pragma once

#include <level_zero/ze_ddi.h>

#include "tests/bench/sides/side.h"

#define ZE_LOADER_LIBRARY "libze_loader.so.1"

/* Holds the loader's exported functions: those that the baseline calls. */
extern ze_dditable_t ze;

/* Fills the table, and initialises the drivers. */
bool ze_table_load(struct failure *failure);

bool ze_check(ze_result_t result, const char *what, struct failure *failure);

/* Sets the arguments, and appends so many groups. Each event may be NULL. */
bool ze_append_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                      const struct bench_launch *launch, uint32_t groups, ze_event_handle_t signal,
                      ze_event_handle_t *wait, struct failure *failure);
