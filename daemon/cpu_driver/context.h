/*
 * Contexts and their allocations. Every kind of memory is plain process memory; the records exist
 * to refuse what a GPU would not reach. Any thread may call these.
 */
#pragma once

#include "daemon/cpu_driver/api.h"

/* Whether one allocation holds all `size` bytes. With size 0, its end counts as inside. */
bool context_holds(ze_context_handle_t handle, const void *pointer, size_t size);

void context_fill_table(ze_context_dditable_t *table);
void context_fill_memory_table(ze_mem_dditable_t *table);
