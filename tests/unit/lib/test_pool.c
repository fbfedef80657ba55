/* The library's pool of slabs, against a plain model, and the slabs that it asks for. */
#include "client/lib/pool/pool.h"

#include <stdlib.h>

#include "proto/base/util.h"
#include "proto/limits.h"
#include "tests/support/test.h"

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

#define MODEL_BLOCKS 400
#define MODEL_SLABS 2048
#define MODEL_STEPS 30000

/* A passing ck_assert writes to a file, which is too slow for the model's inner loops. */
#define require(condition)                  \
    do {                                    \
        if (!(condition))                   \
            ck_abort_msg("%s", #condition); \
    } while (0)

enum state {
    LIVE,
    RETIRED,
    SEALED,
};

/* What the pool should hold, in plain arrays. No address is ever mapped. */
static struct {
    struct pool_block blocks[MODEL_BLOCKS];
    enum state states[MODEL_BLOCKS];
    size_t block_count;
    struct pool_slab slabs[MODEL_SLABS];
    size_t slab_count;
    uint64_t peaks[POOL_HEAPS];
} model;

static struct pool *pool;
static uint64_t next_address;
static uint64_t random_state;
static bool lease_least;

static void set_up(void)
{
    memset(&model, 0, sizeof model);
    next_address = 1ULL << 40;
    random_state = 0;
    lease_least = false;
    pool = pool_new();
    ck_assert_ptr_nonnull(pool);
}

static void tear_down(void)
{
    pool_free(pool);
}

static uint64_t random_below(uint64_t bound)
{
    random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (random_state >> 20) % bound;
}

static uint64_t allocate_aligned(unsigned heap, uint64_t size, uint64_t alignment)
{
    struct pool_request request = {heap, size, alignment};
    uint64_t address = 0;
    enum pool_result result = pool_allocate(pool, &request, &address);
    if (result == POOL_OK)
        return address;
    require(result == POOL_NEEDS_SLAB);

    uint64_t preferred;
    uint64_t least;
    pool_plan_slab(pool, &request, &preferred, &least);
    require(least >= size && preferred >= least);
    require(least % SLAB_UNIT_BYTES == 0 && preferred % SLAB_UNIT_BYTES == 0);
    struct pool_slab slab = {next_address, lease_least ? least : preferred, heap};
    next_address += slab.size + random_below(2) * 64 * KIB;
    require(pool_allocate_from_new_slab(pool, &request, &slab, &address));
    require(model.slab_count < MODEL_SLABS);
    model.slabs[model.slab_count++] = slab;
    return address;
}

static uint64_t allocate(uint64_t size)
{
    return allocate_aligned(0, size, POOL_MIN_ALIGNMENT);
}

static void free_now(uint64_t address)
{
    require(pool_retire(pool, address));
    pool_seal_batch(pool);
    pool_release_batch(pool);
}

static struct pool_stats stats_of(unsigned heap)
{
    struct pool_stats stats;
    pool_get_stats(pool, heap, &stats);
    return stats;
}

/* ---- The model ---- */

static bool slab_holds(const struct pool_slab *slab, uint64_t address)
{
    return address - slab->address < slab->size;
}

static bool slab_is_empty(const struct pool_slab *slab)
{
    for (size_t i = 0; i < model.block_count; i++) {
        if (slab_holds(slab, model.blocks[i].address))
            return false;
    }
    return true;
}

static struct pool_stats expected_stats(unsigned heap)
{
    struct pool_stats stats = {.peak_used_bytes = model.peaks[heap]};
    for (size_t i = 0; i < model.slab_count; i++) {
        if (model.slabs[i].heap != heap)
            continue;
        stats.slab_count++;
        stats.slab_bytes += model.slabs[i].size;
        stats.empty_slab_bytes += slab_is_empty(&model.slabs[i]) ? model.slabs[i].size : 0;
    }
    for (size_t i = 0; i < model.block_count; i++) {
        if (model.blocks[i].heap != heap)
            continue;
        stats.block_count += model.states[i] == LIVE;
        if (model.states[i] == LIVE)
            stats.used_bytes += model.blocks[i].size;
        else
            stats.retired_bytes += model.blocks[i].size;
    }
    return stats;
}

static void check_stats(void)
{
    for (unsigned heap = 0; heap < POOL_HEAPS; heap++) {
        struct pool_stats expected = expected_stats(heap);
        struct pool_stats actual = stats_of(heap);
        require(memcmp(&expected, &actual, sizeof actual) == 0);
    }
}

static void step_allocate(void)
{
    static const unsigned size_bits[] = {8, 10, 12, 12, 16, 16, 20, 21, 24, 26, 34};
    uint64_t size = 1ULL << size_bits[random_below(LENGTH(size_bits))];
    if (random_below(8))
        size = 1 + random_below(size);
    uint64_t alignment = (uint64_t)POOL_MIN_ALIGNMENT << (random_below(4) ? 0 : random_below(23));
    unsigned heap = random_below(2) ? 0 : (unsigned)random_below(POOL_HEAPS);
    lease_least = random_below(4) == 0;
    uint64_t address = allocate_aligned(heap, size, alignment);
    require(address % alignment == 0);

    size_t homes = 0;
    for (size_t i = 0; i < model.slab_count; i++) {
        const struct pool_slab *slab = &model.slabs[i];
        homes +=
            slab->heap == heap && slab_holds(slab, address) && slab_holds(slab, address + size - 1);
    }
    require(homes == 1);

    uint64_t used = size;
    for (size_t i = 0; i < model.block_count; i++) {
        const struct pool_block *other = &model.blocks[i];
        require(address + size <= other->address || other->address + other->size <= address);
        used += other->heap == heap && model.states[i] == LIVE ? other->size : 0;
    }
    model.peaks[heap] = MAX(model.peaks[heap], used);
    model.states[model.block_count] = LIVE;
    model.blocks[model.block_count++] = (struct pool_block){address, size, heap};
}

static void step_retire(size_t index)
{
    uint64_t address = model.blocks[index].address;
    require(!pool_retire(pool, address + 1));
    require(pool_retire(pool, address) == (model.states[index] == LIVE));
    if (model.states[index] == LIVE)
        model.states[index] = RETIRED;
}

static void step_release_now(size_t index)
{
    uint64_t address = model.blocks[index].address;
    require(!pool_release_now(pool, address + 1));
    require(pool_release_now(pool, address) == (model.states[index] == LIVE));
    require(!pool_release_now(pool, address) && !pool_retire(pool, address));
    if (model.states[index] != LIVE)
        return;
    model.blocks[index] = model.blocks[--model.block_count];
    model.states[index] = model.states[model.block_count];
}

static void step_seal(void)
{
    pool_seal_batch(pool);
    for (size_t i = 0; i < model.block_count; i++) {
        if (model.states[i] == RETIRED)
            model.states[i] = SEALED;
    }
}

static void step_release(void)
{
    pool_release_batch(pool);
    size_t kept = 0;
    for (size_t i = 0; i < model.block_count; i++) {
        model.blocks[kept] = model.blocks[i];
        model.states[kept] = model.states[i];
        kept += model.states[i] != SEALED;
    }
    model.block_count = kept;
}

static bool step_trim(void)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < model.slab_count; i++) {
        if (model.slabs[i].size > largest && slab_is_empty(&model.slabs[i]))
            largest = model.slabs[i].size;
    }
    struct pool_slab slab = {0};
    bool taken = pool_take_empty_slab(pool, &slab);
    require(taken == (largest > 0));
    if (!taken)
        return false;
    require(slab.size == largest && slab_is_empty(&slab));
    for (size_t i = 0; i < model.slab_count; i++) {
        if (model.slabs[i].address == slab.address)
            model.slabs[i] = model.slabs[--model.slab_count];
    }
    return true;
}

static void check_address(uint64_t address)
{
    struct pool_block expected = {0};
    for (size_t i = 0; i < model.block_count; i++) {
        if (model.states[i] == LIVE && address - model.blocks[i].address < model.blocks[i].size)
            expected = model.blocks[i];
    }
    struct pool_block found = {0};
    require(pool_find_block(pool, address, &found) == (expected.size > 0));
    require(found.address == expected.address && found.size == expected.size &&
            found.heap == expected.heap);

    bool covered = false;
    for (size_t i = 0; i < model.slab_count; i++)
        covered |= slab_holds(&model.slabs[i], address);
    require(pool_covers(pool, address) == covered);
}

static void step_find(void)
{
    const struct pool_block *block = &model.blocks[random_below(model.block_count)];
    const struct pool_slab *slab = &model.slabs[random_below(model.slab_count)];
    check_address(block->address - 1);
    check_address(block->address);
    check_address(block->address + random_below(block->size));
    check_address(block->address + block->size - 1);
    check_address(block->address + block->size);
    check_address(slab->address + random_below(slab->size));
    check_address(slab->address + slab->size);
}

static void take_random_step(void)
{
    uint64_t choice = random_below(100);
    if (model.block_count == 0 || (choice < 40 && model.block_count < MODEL_BLOCKS))
        step_allocate();
    else if (choice < 50)
        step_release_now(random_below(model.block_count));
    else if (choice < 75)
        step_retire(random_below(model.block_count));
    else if (choice < 80)
        step_seal();
    else if (choice < 85)
        step_release();
    else if (choice < 88)
        step_trim();
    else
        step_find();
}

START_TEST(the_pool_agrees_with_a_model)
{
    random_state = (uint64_t)_i;
    for (int step = 0; step < MODEL_STEPS; step++) {
        take_random_step();
        if (step % 64 == 0)
            check_stats();
    }
    for (size_t i = 0; i < model.block_count; i++)
        step_retire(i);
    step_seal();
    step_release();
    check_stats();
    while (step_trim())
        continue;
    ck_assert_uint_eq(model.slab_count, 0);
    check_stats();
}
END_TEST

/* ---- Policy ---- */

START_TEST(slabs_start_small_and_stay_few)
{
    allocate(1);
    ck_assert_uint_eq(stats_of(0).slab_bytes, 2 * MIB);
    for (int i = 0; i < 16384; i++)
        allocate(64 * KIB);
    ck_assert_uint_le(stats_of(0).slab_count, 40);
    ck_assert_uint_le(stats_of(0).slab_bytes, GIB + 32 * MIB);
}
END_TEST

static const uint64_t large_sizes[] = {8 * MIB, 48 * MIB, 6 * GIB};

START_TEST(small_blocks_never_pin_a_large_slab)
{
    uint64_t large = allocate(large_sizes[_i]);
    free_now(large);
    for (int i = 0; i < 1000; i++)
        require(allocate(1 + random_below(MIB)) - large >= large_sizes[_i]);
    ck_assert_uint_eq(allocate(large_sizes[_i]), large);
}
END_TEST

START_TEST(a_huge_slab_serves_only_one_block_of_similar_size)
{
    uint64_t huge = allocate(5 * GIB + 1);
    ck_assert_uint_ne(allocate(100), huge + 5 * GIB + POOL_MIN_ALIGNMENT);
    free_now(huge);
    ck_assert_uint_ne(allocate(GIB), huge);
    ck_assert_uint_eq(allocate(4 * GIB + 1), huge);
    ck_assert_uint_ge(allocate(900 * MIB) - huge, 5 * GIB);

    struct pool_block block;
    ck_assert(pool_find_block(pool, huge + 4 * GIB, &block));
    ck_assert_uint_eq(block.size, 4 * GIB + 1);
}
END_TEST

START_TEST(a_repeated_request_needs_no_second_slab)
{
    for (uint64_t size = 1; size <= 1ULL << 56; size *= 4) {
        for (uint64_t alignment = POOL_MIN_ALIGNMENT; alignment <= GIB; alignment *= 4) {
            free_now(allocate_aligned(0, size, alignment));
            free_now(allocate_aligned(0, size, alignment));
            ck_assert_uint_eq(stats_of(0).slab_count, 1);
            ck_assert(step_trim());
        }
    }
}
END_TEST

START_TEST(neighbours_coalesce)
{
    uint64_t addresses[8];
    for (size_t i = 0; i < LENGTH(addresses); i++)
        addresses[i] = allocate(256 * KIB);
    free_now(addresses[2]);
    free_now(addresses[4]);
    free_now(addresses[3]);
    ck_assert_uint_eq(allocate(768 * KIB), addresses[2]);
}
END_TEST

START_TEST(a_small_block_wastes_little_and_its_place_serves_a_similar_one)
{
    for (uint64_t size = 1; size <= 300 * KIB; size += 1023) {
        uint64_t first = allocate(size);
        uint64_t room = allocate(MIB / 2) - first;
        ck_assert_uint_le(room, size + MAX(size / 8, POOL_MIN_ALIGNMENT));
        free_now(first);
        ck_assert_uint_eq(allocate(room), first);
        ck_assert(pool_take_any_slab(pool, &(struct pool_slab){0}));
    }
}
END_TEST

START_TEST(closing_takes_slabs_with_their_blocks)
{
    allocate(100);
    ck_assert(pool_retire(pool, allocate(3 * MIB)));
    pool_seal_batch(pool);
    ck_assert(pool_retire(pool, allocate(GIB)));

    struct pool_slab slab;
    ck_assert(!pool_take_empty_slab(pool, &slab));
    for (int i = 0; i < 3; i++)
        ck_assert(pool_take_any_slab(pool, &slab));
    ck_assert(!pool_take_any_slab(pool, &slab));
    pool_seal_batch(pool);
    pool_release_batch(pool);
    struct pool_stats stats = stats_of(0);
    ck_assert(!stats.slab_bytes && !stats.used_bytes && !stats.retired_bytes && !stats.block_count);
    ck_assert(pool_covers(pool, allocate(100)));
}
END_TEST

START_TEST(a_shared_blocks_place_is_not_used_again)
{
    struct pool_slab slab;
    uint64_t neighbour = allocate(100);
    uint64_t shared = allocate(100);
    ck_assert(!pool_share_block(pool, shared + 1, &slab));
    ck_assert(pool_share_block(pool, shared, &slab) && slab_holds(&slab, shared));
    ck_assert(pool_block_is_shared(pool, shared, &slab));
    ck_assert(!pool_block_is_shared(pool, neighbour, &slab));
    free_now(shared);
    uint64_t next = allocate(100);
    ck_assert(next != shared && slab_holds(&slab, next));
    free_now(next);
    ck_assert(!pool_take_empty_slab(pool, &slab));

    free_now(neighbour);
    ck_assert_uint_eq(stats_of(0).empty_slab_bytes, slab.size);
    ck_assert(!slab_holds(&slab, allocate(100)));
    ck_assert(pool_take_empty_slab(pool, &slab) && slab_holds(&slab, shared));
    ck_assert(stats_of(0).empty_slab_bytes == 0 && stats_of(0).block_count == 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pool");
    TCase *tcase = test_case(suite, "pool");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, the_pool_agrees_with_a_model, 1, 9);
    tcase_add_test(tcase, slabs_start_small_and_stay_few);
    tcase_add_loop_test(tcase, small_blocks_never_pin_a_large_slab, 0, LENGTH(large_sizes));
    tcase_add_test(tcase, a_huge_slab_serves_only_one_block_of_similar_size);
    tcase_add_test(tcase, a_repeated_request_needs_no_second_slab);
    tcase_add_test(tcase, neighbours_coalesce);
    tcase_add_test(tcase, a_small_block_wastes_little_and_its_place_serves_a_similar_one);
    tcase_add_test(tcase, closing_takes_slabs_with_their_blocks);
    tcase_add_test(tcase, a_shared_blocks_place_is_not_used_again);
    return suite;
}
