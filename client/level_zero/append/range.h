/* The check of a range of memory that a command reads or writes. */
#pragma once

#include "client/level_zero/queue/append.h"

/*
 * Checks a range that a command will use, as far as that is possible now. `plain` tells whether it
 * lies outside the context's memory. `role` names it in a failure's sentence.
 */
ze_result_t range_check(ze_context_handle_t context, const void *start, size_t size,
                        const char *role, bool *plain);
