/* The Level Zero loader, opened at run time so that a host without one can run the other sides. */
#pragma once

#include <level_zero/ze_ddi.h>

#include "proto/failure.h"

#define ZE_LOADER_LIBRARY "libze_loader.so.1"

/* Holds the loader's exported functions: those that the baseline calls. */
extern ze_dditable_t ze;

/* Fills the table, and initialises the drivers. */
bool ze_table_load(struct failure *failure);

bool ze_check(ze_result_t result, const char *what, struct failure *failure);
