#include "daemon/supervisor/memory/allowance.h"

#include "proto/base/util.h"
#include "proto/limits.h"

#define MIB (1ULL << 20)

/* Room for a few newcomers on a large GPU, each with a context and its part of the reserve. */
#define MOST_RESERVE_BYTES (4096 * MIB)
#define RESERVE_DIVISOR 16

/* A newcomer's part of what is free. At the least it is a slab of each kind, and one for copies. */
#define NEWCOMER_DIVISOR 8
#define LEAST_NEWCOMER_BYTES (4 * SLAB_UNIT_BYTES)
#define MOST_NEWCOMER_BYTES (256 * MIB)

/* An empty context takes 526 MiB of an H200. It grows with the number of cores, as memory does. */
#define MOST_GPU_CONTEXT_BYTES (640 * MIB)
#define GPU_CONTEXT_DIVISOR 32

static uint64_t left_of(uint64_t whole, uint64_t taken)
{
    return whole - MIN(taken, whole);
}

uint64_t allowance_of(const struct memory_supply *supply)
{
    uint64_t left = left_of(supply->size, supply->others);
    uint64_t beside_reserve = left_of(left_of(left, supply->gpu_contexts), supply->reserve);
    uint64_t fraction = MAX(left / NEWCOMER_DIVISOR, LEAST_NEWCOMER_BYTES);
    uint64_t as_newcomer = MIN(MIN(fraction, MOST_NEWCOMER_BYTES), left);
    return MAX(beside_reserve, as_newcomer) / SLAB_UNIT_BYTES * SLAB_UNIT_BYTES;
}

uint64_t allowance_default_reserve(uint64_t size)
{
    return MIN(size / RESERVE_DIVISOR, MOST_RESERVE_BYTES);
}

uint64_t allowance_gpu_context(uint64_t size)
{
    return MIN(size / GPU_CONTEXT_DIVISOR, MOST_GPU_CONTEXT_BYTES);
}
