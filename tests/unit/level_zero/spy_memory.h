/* What the spy's two files share. spy_memory.c has the calls that allocate and free. */
#pragma once

#include "tests/unit/level_zero/spy.h"

/* The loader's own definition of a call. */
#define REAL(name) ((__typeof__(name) *)spy_find_real(#name))
void *spy_find_real(const char *name);

/* Whether the address is in the latest allocation of 4 GiB or more. */
bool spy_is_in_large_allocation(const void *address);
