/* Churn in a warm pool of device memory: a block at random is freed, and another allocated. */
#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define LIVE_BLOCKS 64

/* Sizes are spread evenly over the powers of two from 256 bytes to 4 MiB, and within each. */
#define SMALLEST_BYTES 256U
#define SIZE_CLASSES 14

enum {
    XPUD,
    DIRECT,
};

struct block {
    void *pointer;
    size_t size;
};

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(*state >> 33);
}

static bool release(struct bench_session *session, struct block *block, struct failure *failure)
{
    void *pointer = block->pointer;
    block->pointer = NULL;
    return !pointer || session->side->free(session, MEMORY_POOLED, pointer, failure);
}

/* Every turn asks for the same sizes, so the warm-up leaves each pool large enough. */
static bool churn(struct bench_session *session, struct block blocks[LIVE_BLOCKS], uint32_t count,
                  struct failure *failure)
{
    uint64_t state = 1;
    for (uint32_t i = 0; i < count; i++) {
        struct block *block = &blocks[next_random(&state) % LIVE_BLOCKS];
        uint32_t least = SMALLEST_BYTES << next_random(&state) % SIZE_CLASSES;
        block->size = least + (next_random(&state) & (least - 1));
        if (!release(session, block, failure) ||
            !session->side->alloc(session, MEMORY_POOLED, block->size, &block->pointer, failure))
            return false;
    }
    return session_wait(session, failure);
}

/* The blocks lie apart, and a kernel can write to each. */
static bool check_block(struct bench_session *session, const struct block blocks[LIVE_BLOCKS],
                        uint32_t index, struct failure *failure)
{
    const struct block *block = &blocks[index];
    uintptr_t start = (uintptr_t)block->pointer;
    for (const struct block *other = blocks; other < block; other++) {
        uintptr_t other_start = (uintptr_t)other->pointer;
        if (start < other_start + other->size && other_start < start + block->size)
            return fail(failure, SYSTEM, "two live blocks overlap");
    }
    uint32_t value = (uint32_t)monotonic_ns();
    const struct bench_launch launch = {KERNEL_SQUARE, block->pointer, value, 0};
    return session->side->launch(session, &launch, failure) &&
           session_copy(session, session->result, block->pointer, sizeof value, failure) &&
           (*session->result == value * value ||
            fail(failure, SYSTEM, "a block does not hold what was written to it"));
}

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    struct bench_session *session =
        contender_session(state, (struct session_options){.max_pending = 2}, failure);
    if (!session)
        return false;
    struct block blocks[LIVE_BLOCKS] = {0};
    uint32_t count = state->bench->sizes[SIZE_ALLOCATIONS];
    uint64_t begun_ns = monotonic_ns();
    bool right = churn(session, blocks, count, failure);
    turn->figures[0] = rate_since(count, begun_ns);
    for (uint32_t i = 0; right && i < LIVE_BLOCKS; i++)
        right = !blocks[i].pointer || check_block(session, blocks, i, failure);
    for (size_t i = 0; i < LIVE_BLOCKS; i++) {
        struct failure ignored;
        right &= release(session, &blocks[i], right ? failure : &ignored);
    }
    return right && session_wait(session, failure);
}

const struct experiment experiment_allocation = {
    .name = "allocation",
    .measure = measure,
    .turn_limit_s = 4,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
            [DIRECT] = {.name = "direct_untimed", .route = ROUTE_DIRECT, .timing = TIMING_NONE},
        },
    .rows =
        {
            {.name = "allocation",
             .description =
                 "free one of 64 blocks of device memory and allocate another, of 256 B to 4 MiB; "
                 "against cuMemAllocAsync from a pool that keeps its memory, or zeMemAllocDevice",
             .unit = UNIT_PER_S,
             .xpud = {XPUD, 0},
             .baseline = {DIRECT, 0},
             .on_gpu = {RATIO_AT_LEAST, 20}},
        },
};
