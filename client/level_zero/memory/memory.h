/* What allocating memory shares with opening it by an IPC handle. */
#pragma once

#include "client/level_zero/memory/allocation.h"

/* Adds the record of a new block. If that fails, it frees the block and clears `*pointer`. */
ze_result_t memory_record_block(ze_context_handle_t context, const struct allocation *record,
                                void **pointer);

/* Frees a block, or one opening of it, once the commands that may use it have ended. */
void memory_free_block(ze_context_handle_t context, void *base);
