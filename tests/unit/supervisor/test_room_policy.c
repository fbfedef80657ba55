/* Whose memory leaves a device, and when, by a simulated clock. */
#include "tests/support/test.h"

#include "daemon/supervisor/memory/way_back.h"
#include "daemon/supervisor/room/policy.h"
#include "proto/base/util.h"

#define MINUTE_MS 60000ULL
#define HOUR_MS (60 * MINUTE_MS)
#define IDLE_MS (5 * MINUTE_MS)

static enum plan plan_at(uint64_t now_ms, struct occupant *occupants, size_t count, uint64_t bytes,
                         bool is_return)
{
    const struct demand demand = {bytes, is_return, .swap_ms = is_return ? 2000 : 0, IDLE_MS,
                                  now_ms};
    return policy_plan(occupants, count, &demand);
}

START_TEST(an_allocation_takes_what_it_needs_from_the_longest_idle)
{
    struct occupant occupants[] = {
        {.movable_bytes = 30, .active_ms = 2 * MINUTE_MS},
        {.movable_bytes = 20, .active_ms = MINUTE_MS},
        {.movable_bytes = 40, .borrowed_bytes = 40, .active_ms = 3 * MINUTE_MS},
    };
    ck_assert_int_eq(plan_at(7 * MINUTE_MS - 1, occupants, 3, 25, false), PLAN_NONE);
    ck_assert_uint_eq(occupants[1].leave_bytes, 0);
    ck_assert_int_eq(plan_at(7 * MINUTE_MS, occupants, 3, 25, false), PLAN_READY);
    ck_assert_uint_eq(occupants[0].leave_bytes, 5);
    ck_assert_uint_eq(occupants[1].leave_bytes, 20);
    ck_assert_uint_eq(occupants[2].leave_bytes, 0);
    ck_assert(occupants[0].only_if_idle && occupants[1].only_if_idle);
}
END_TEST

START_TEST(a_return_displaces_the_borrower_and_never_a_busy_bystander)
{
    struct occupant occupants[] = {
        {.movable_bytes = 50, .active_ms = HOUR_MS},
        {.movable_bytes = 40, .borrowed_bytes = 1, .active_ms = HOUR_MS},
        {.movable_bytes = 30, .borrowed_bytes = 30, .active_ms = HOUR_MS},
    };
    ck_assert_int_eq(plan_at(HOUR_MS, occupants, 3, 25, true), PLAN_READY);
    ck_assert_uint_eq(occupants[0].leave_bytes + occupants[1].leave_bytes, 0);
    ck_assert_uint_eq(occupants[2].leave_bytes, 25);
    ck_assert(!occupants[2].only_if_idle);
    ck_assert_int_eq(plan_at(HOUR_MS, occupants, 3, 71, true), PLAN_NONE);
    occupants[2].unavailable = true;
    ck_assert_int_eq(plan_at(HOUR_MS, occupants, 3, 70, true), PLAN_LATER);
}
END_TEST

START_TEST(a_borrower_keeps_its_turn_unless_it_is_idle)
{
    struct occupant borrower = {.movable_bytes = 60, .borrowed_bytes = 20};
    ck_assert_int_eq(plan_at(3999, &borrower, 1, 20, true), PLAN_LATER);
    ck_assert_int_eq(plan_at(4000, &borrower, 1, 20, true), PLAN_READY);
    ck_assert(borrower.only_if_idle);
    borrower.active_ms = 15999;
    ck_assert_int_eq(plan_at(15999, &borrower, 1, 20, true), PLAN_LATER);
    ck_assert_int_eq(plan_at(16000, &borrower, 1, 20, true), PLAN_READY);
}
END_TEST

START_TEST(a_slow_swap_does_not_prolong_move_idle_after)
{
    struct occupant borrower = {.movable_bytes = 60, .borrowed_bytes = 20};
    borrower.active_ms = borrower.turn_since_ms = HOUR_MS;
    struct demand demand = {20, true, .swap_ms = 2500, .idle_ms = 300, .now_ms = HOUR_MS + 299};
    ck_assert_int_eq(policy_plan(&borrower, 1, &demand), PLAN_LATER);
    demand.now_ms++;
    ck_assert_int_eq(policy_plan(&borrower, 1, &demand), PLAN_READY);
    ck_assert(borrower.only_if_idle);

    /* After a return, its two swaps count from then, and not from its last job. */
    borrower.returned_ms = demand.now_ms - 4999;
    ck_assert_int_eq(policy_plan(&borrower, 1, &demand), PLAN_LATER);
    demand.now_ms++;
    ck_assert_int_eq(policy_plan(&borrower, 1, &demand), PLAN_READY);
}
END_TEST

static const struct workload {
    uint64_t swap_ms;
    uint64_t pause_ms[2]; /* from the end of one of the tenant's jobs to its next */
    uint64_t idle_ms;
    uint64_t most_moving_percent;
} loads[] = {
    {2000, {0, 0}, IDLE_MS, 12},    {20, {0, 0}, IDLE_MS, 2},          {2000, {0, 0}, 1, 12},
    {2000, {0, 5000}, IDLE_MS, 17}, {2000, {4100, 4100}, IDLE_MS, 34}, {2000, {4100, 4100}, 1, 34},
    {2000, {400, 400}, 300, 34},
};

/* Two tenants of which one fits, for an hour. A job takes one tick of the clock. */
START_TEST(tenants_that_do_not_fit_neither_thrash_nor_starve)
{
    const struct workload *load = &loads[_i];
    const uint64_t tick_ms = 10;
    struct occupant holder = {.movable_bytes = 60, .borrowed_bytes = 20};
    uint64_t next_job_ms[2] = {0};
    uint64_t moving_ms = 0;
    uint64_t longest_wait_ms = 0;
    int inside = 0;
    for (uint64_t now_ms = 0; now_ms < HOUR_MS; now_ms += tick_ms) {
        if (now_ms >= next_job_ms[inside]) {
            longest_wait_ms = MAX(longest_wait_ms, now_ms - next_job_ms[inside]);
            holder.active_ms = now_ms;
            next_job_ms[inside] = now_ms + load->pause_ms[inside];
        }
        const struct demand demand = {20, true, load->swap_ms, load->idle_ms, now_ms};
        if (now_ms < next_job_ms[!inside] || policy_plan(&holder, 1, &demand) != PLAN_READY)
            continue;
        now_ms += load->swap_ms;
        moving_ms += load->swap_ms;
        holder.active_ms = holder.turn_since_ms = holder.returned_ms = now_ms;
        inside = !inside;
    }
    ck_assert_uint_gt(moving_ms, 0);
    ck_assert_uint_le(moving_ms, HOUR_MS / 100 * load->most_moving_percent);
    ck_assert_uint_le(longest_wait_ms, MAX(8 * load->swap_ms, 1000) + 2 * load->swap_ms + tick_ms);
}
END_TEST

START_TEST(the_way_back_is_never_more_than_the_device_holds)
{
    ck_assert_uint_eq(way_back_on_device(20, 100, 1), 22);
    ck_assert_uint_eq(way_back_on_device(60, 60, 60), 60);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("room_policy");
    TCase *tcase = test_case(suite, "room_policy");
    tcase_add_test(tcase, an_allocation_takes_what_it_needs_from_the_longest_idle);
    tcase_add_test(tcase, a_return_displaces_the_borrower_and_never_a_busy_bystander);
    tcase_add_test(tcase, a_borrower_keeps_its_turn_unless_it_is_idle);
    tcase_add_test(tcase, a_slow_swap_does_not_prolong_move_idle_after);
    tcase_add_loop_test(tcase, tenants_that_do_not_fit_neither_thrash_nor_starve, 0, LENGTH(loads));
    tcase_add_test(tcase, the_way_back_is_never_more_than_the_device_holds);
    return suite;
}
