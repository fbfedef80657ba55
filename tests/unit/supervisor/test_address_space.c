/* The addresses that the supervisor gives to slabs. */
#include "tests/support/test.h"

#include <stdlib.h>

#include "daemon/supervisor/tenants/address_space.h"
#include "proto/base/util.h"
#include "proto/limits.h"
#include "proto/transport/addresses.h"

#define UNIT SLAB_UNIT_BYTES
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)
#define LOWEST_PROGRAM_ADDRESS 0x555555554000

struct placed {
    struct address_request request;
    struct zone *zone;
    uint64_t address;
};

static struct address_space space;
static struct failure failure;

static struct placed place(struct address_request request)
{
    struct placed placed = {.request = request};
    placed.zone = address_space_reserve(&space, &request, &placed.address, &failure);
    assert_succeeds(placed.zone);
    return placed;
}

static struct placed place_for(uint64_t context, uint64_t size)
{
    return place((struct address_request){.owner = {context}, .size = size});
}

static void put_in_pool(const struct placed *placed)
{
    placed->zone->slabs_in_use--;
}

static void release(const struct placed *placed)
{
    put_in_pool(placed);
    address_space_release(&space, placed->zone, placed->address);
}

static int by_address(const void *a, const void *b)
{
    uint64_t first = ((const struct placed *)a)->address;
    uint64_t second = ((const struct placed *)b)->address;
    return (first > second) - (first < second);
}

/* Between slabs of different contexts. It sorts them. */
static uint64_t least_distance(struct placed *slabs, size_t count)
{
    uint64_t least = UINT64_MAX;
    qsort(slabs, count, sizeof *slabs, by_address);
    for (size_t i = 1; i < count; i++) {
        uint64_t end = slabs[i - 1].address + slabs[i - 1].request.size;
        if (end + UNIT > slabs[i].address)
            ck_abort_msg("two slabs touch");
        if (slabs[i].request.owner.context != slabs[i - 1].request.owner.context)
            least = MIN(least, slabs[i].address - end);
    }
    return least;
}

static void tear_down(void)
{
    address_space_fini(&space);
}

START_TEST(a_contexts_slabs_keep_a_unit_apart_and_gaps_are_reused)
{
    uint64_t start = place_for(1, UNIT).address;
    struct placed middle = place_for(1, 3 * UNIT);
    ck_assert_uint_eq(middle.address, start + 2 * UNIT);
    ck_assert_uint_eq(place_for(1, UNIT).address, start + 6 * UNIT);
    release(&middle);
    ck_assert_uint_eq(place_for(1, 4 * UNIT).address, start + 8 * UNIT);
    ck_assert_uint_eq(place_for(1, 3 * UNIT).address, start + 2 * UNIT);
}
END_TEST

/* The table of docs/limits.md. */
static const struct {
    size_t contexts;
    uint64_t room;
    uint64_t distance;
} promises[] = {
    {32, 256 * GIB, 512 * GIB},
    {256, 32 * GIB, 64 * GIB},
    {1024, 8 * GIB, 16 * GIB},
    {4096, 2 * GIB, 4 * GIB},
};

START_TEST(so_many_contexts_that_fill_their_room_keep_the_stated_distance)
{
    size_t count = promises[_i].contexts;
    struct placed *slabs = calloc(4 * count, sizeof *slabs);
    for (size_t i = 0; i < 4 * count; i++)
        slabs[i] = place((struct address_request){
            .owner = {1 + i % count},
            .kind = i / count % 2 ? ADDRESSES_HOST : ADDRESSES_DEVICE,
            .size = i < 2 * count ? UNIT : promises[_i].room - 2 * UNIT,
        });
    ck_assert_uint_ge(least_distance(slabs, 4 * count), promises[_i].distance);
    ck_assert_uint_eq(address_space_distance(&space, slabs[0].zone), promises[_i].distance);

    /* A crowd leaves room for a block as large as any GPU. */
    struct placed large = place_for(count + 1, 300 * GIB);
    ck_assert(!address_space_is_crowded(&space, large.zone));
    ck_assert_uint_lt(address_space_distance(&space, place_for(count + 2, UNIT).zone),
                      promises[_i].distance);
    free(slabs);
}
END_TEST

START_TEST(the_distance_holds_while_contexts_come_and_go)
{
    enum {
        SLOTS = 600
    };
    unsigned seed = 12 + (unsigned)_i;
    static struct placed slabs[SLOTS];
    size_t contexts = promises[_i].contexts;
    for (size_t step = 0; step < 10000; step++) {
        size_t slot = step < SLOTS ? step : (size_t)rand_r(&seed) % SLOTS;
        if (step >= SLOTS)
            release(&slabs[slot]);
        uint64_t size = UNIT << rand_r(&seed) % 11;
        slabs[slot] = place_for(1 + (uint64_t)rand_r(&seed) % contexts, size);
        if (step >= SLOTS && step % 50 == 0)
            ck_assert_uint_ge(least_distance(slabs, SLOTS), promises[_i].distance);
    }
}
END_TEST

START_TEST(a_context_that_outgrows_its_room_comes_no_closer_to_its_neighbour)
{
    struct placed slabs[] = {place_for(1, 200 * GIB), place_for(2, UNIT), place_for(1, 900 * GIB),
                             place_for(3, UNIT)};
    ck_assert_uint_ge(least_distance(slabs, LENGTH(slabs)), 512 * GIB);
    uint64_t address;
    const struct address_request huge = {.owner = {1}, .size = 1ULL << 45};
    assert_fails(address_space_reserve(&space, &huge, &address, &failure), OUT_OF_MEMORY,
                 "no 32.0 TiB of addresses left");
}
END_TEST

START_TEST(publishable_slabs_lie_apart_from_their_makers_other_slabs)
{
    uint64_t own = place_for(1, UNIT).address;
    struct placed named = place((struct address_request){.owner = {1, true}, .size = UNIT});
    ck_assert_uint_ge(named.address - own, 512 * GIB + UNIT);
}
END_TEST

START_TEST(a_pooled_slab_goes_only_to_its_zones_owner_or_with_the_whole_zone)
{
    struct placed pooled = place_for(1, UNIT);
    struct placed held = place_for(1, UNIT);
    struct placed neighbour = place_for(2, UNIT);
    const struct address_request newcomer = {.owner = {3}, .size = UNIT};
    put_in_pool(&pooled);
    ck_assert(address_space_may_reuse(&space, pooled.zone, pooled.address, &held.request));
    ck_assert(!address_space_may_reuse(&space, pooled.zone, pooled.address, &newcomer));
    release(&held);
    ck_assert(address_space_may_reuse(&space, pooled.zone, pooled.address, &newcomer));
    ck_assert(!address_space_may_reuse(&space, pooled.zone, pooled.address, &neighbour.request));
    ck_assert_ptr_eq(place_for(3, 5 * UNIT).zone, pooled.zone);
}
END_TEST

START_TEST(a_client_can_ask_for_an_address_further_on)
{
    struct placed first = place_for(1, UNIT);
    struct address_request request = {.owner = {1}, .size = UNIT};
    request.lowest = first.address + 9 * UNIT + 1;
    ck_assert_uint_eq(place(request).address, first.address + 10 * UNIT);
    request.lowest = first.address + 1024 * GIB;
    ck_assert_uint_ge(place(request).address, request.lowest);
    request.lowest = UINT64_MAX;
    ck_assert_ptr_eq(place(request).zone, first.zone);
}
END_TEST

START_TEST(a_sanitized_client_gets_addresses_that_it_can_map)
{
    static struct placed slabs[400];
    for (size_t i = 0; i < LENGTH(slabs); i++) {
        slabs[i] = place((struct address_request){
            .owner = {1 + i / 2},
            .kind = i % 2 ? ADDRESSES_HOST : ADDRESSES_DEVICE,
            .size = 64 * MIB,
            .lowest = NARROW_ADDRESSES_START,
        });
        ck_assert_uint_ge(slabs[i].address, NARROW_ADDRESSES_START);
        ck_assert_uint_le(slabs[i].address + 64 * MIB + 64 * GIB, LOWEST_PROGRAM_ADDRESS);
        if (i == 3)
            ck_assert_uint_ge(least_distance(slabs, 4), 64 * GIB);
    }
    ck_assert_uint_ge(least_distance(slabs, LENGTH(slabs)), 256 * MIB);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("address space");
    TCase *tcase = test_case(suite, "address space");
    tcase_add_checked_fixture(tcase, NULL, tear_down);
    tcase_add_test(tcase, a_contexts_slabs_keep_a_unit_apart_and_gaps_are_reused);
    tcase_add_loop_test(tcase, so_many_contexts_that_fill_their_room_keep_the_stated_distance, 0,
                        LENGTH(promises));
    tcase_add_loop_test(tcase, the_distance_holds_while_contexts_come_and_go, 0, 2);
    tcase_add_test(tcase, a_context_that_outgrows_its_room_comes_no_closer_to_its_neighbour);
    tcase_add_test(tcase, publishable_slabs_lie_apart_from_their_makers_other_slabs);
    tcase_add_test(tcase, a_pooled_slab_goes_only_to_its_zones_owner_or_with_the_whole_zone);
    tcase_add_test(tcase, a_client_can_ask_for_an_address_further_on);
    tcase_add_test(tcase, a_sanitized_client_gets_addresses_that_it_can_map);
    return suite;
}
