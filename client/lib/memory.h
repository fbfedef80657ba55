/* Allocating and freeing blocks: the pool, with the daemon behind it. */
#pragma once

#include "client/lib/context.h"

/* A job_scope's check_range, for a context whose lock is held. It knows blocks, not just slabs. */
bool memory_check_range(void *data, uint64_t address, uint64_t size, struct failure *failure);
