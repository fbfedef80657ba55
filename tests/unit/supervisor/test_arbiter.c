/* The arbiter's thread and real seats: how the turn passes, and that nobody can keep it. */
#include "tests/support/test.h"

#include <poll.h>

#include "daemon/supervisor/turns/arbiter.h"

static const struct turn_rules plain = {.weight = 1, .max_share_percent = 100};
static const struct turn_work waiting = {.waiting_width = TURN_WHOLE_DEVICE};
static const struct turn_work running = {.running_width = TURN_WHOLE_DEVICE};

static struct failure failure;
static struct arbiter *arbiter;
static struct arbiter_tenant *first_tenant;
static struct arbiter_tenant *second_tenant;
static struct turn_seat first;
static struct turn_seat second;

static void sit_down(struct turn_seat *seat, struct arbiter_tenant *tenant)
{
    int fds[TURN_FD_COUNT];
    assert_succeeds(arbiter_add_seat(tenant, fds, &failure));
    assert_succeeds(turn_seat_open(seat, fds[TURN_FD_PAGE], fds[TURN_FD_SOCKET], &failure));
    close(fds[TURN_FD_PAGE]);
}

static void begin(void)
{
    assert_succeeds(arbiter = arbiter_new(&failure));
    assert_succeeds(first_tenant = arbiter_add_tenant(arbiter, plain, &failure));
    assert_succeeds(second_tenant = arbiter_add_tenant(arbiter, plain, &failure));
    sit_down(&first, first_tenant);
}

static void end(void)
{
    turn_seat_close(&first);
    turn_seat_close(&second);
    arbiter_free(arbiter);
}

static bool has_turn(const struct turn_seat *seat)
{
    return atomic_load(&seat->page->longest_job_ns) == TURN_ANY_JOB;
}

static void update_and_pause(struct turn_seat *seat, struct turn_work work)
{
    turn_seat_update(seat, work, monotonic_ns());
    if (poll(&(struct pollfd){.fd = seat->socket, .events = POLLIN}, 1, 1) > 0)
        turn_socket_take_wakeups(seat->socket);
}

/* Lets the two compete until the first has the turn and the second has not. */
static void give_first_the_turn(void)
{
    sit_down(&second, second_tenant);
    do {
        turn_seat_update(&first, waiting, monotonic_ns());
        update_and_pause(&second, waiting);
    } while (!has_turn(&first) || has_turn(&second));
    turn_seat_update(&first, running, monotonic_ns());
}

START_TEST(a_tenant_is_alone_until_another_has_a_seat_or_it_has_a_cap)
{
    sit_down(&second, first_tenant);
    ck_assert(turn_seat_company(&first) == TURN_ALONE && has_turn(&first) && has_turn(&second));
    turn_seat_close(&second);

    sit_down(&second, second_tenant);
    ck_assert(turn_seat_company(&first) == TURN_WATCHED && has_turn(&first) && has_turn(&second));
    turn_seat_close(&second);
    while (turn_seat_company(&first) != TURN_ALONE)
        usleep(1000);

    arbiter_set_rules(first_tenant, (struct turn_rules){.weight = 1, .max_share_percent = 10});
    while (has_turn(&first))
        update_and_pause(&first, running);
}
END_TEST

START_TEST(the_turn_goes_back_and_forth_and_is_counted)
{
    give_first_the_turn();
    for (int i = 0; i < 6; i++) {
        struct turn_seat *next = i % 2 ? &first : &second;
        struct turn_seat *other = i % 2 ? &second : &first;
        do {
            turn_seat_update(other, waiting, monotonic_ns());
            update_and_pause(next, waiting);
        } while (!has_turn(next) || has_turn(other));
    }
    struct turn_totals totals = arbiter_read_totals(second_tenant);
    ck_assert_uint_gt(totals.got_ns, 0);
    ck_assert_uint_lt(totals.got_ns, totals.competed_ns);
    ck_assert_double_eq_tol((double)totals.owed_ns / (double)totals.competed_ns, 0.5, 0.001);
}
END_TEST

enum holder {
    KILLED,
    STOPPED,
    IDLE,
    LYING,
    SCRIBBLING,
    HOLDER_COUNT,
};

START_TEST(no_holder_keeps_the_turn)
{
    give_first_the_turn();
    if (_i == KILLED)
        turn_seat_close(&first);
    if (_i == IDLE)
        turn_seat_rest(&first);
    const bool stays_busy = _i == LYING || _i == SCRIBBLING;
    do {
        if (_i == LYING)
            turn_seat_update(&first, running, monotonic_ns());
        if (_i == SCRIBBLING) {
            atomic_store(&first.page->claim, UINT32_MAX);
            atomic_store(&first.page->oldest_job_ns, UINT64_MAX);
            atomic_store(&first.page->longest_job_ns, TURN_ANY_JOB);
        }
        update_and_pause(&second, waiting);
    } while (!has_turn(&second) || (!stays_busy && turn_seat_company(&second) == TURN_CONTENDED));
}
END_TEST

START_TEST(a_process_goes_ahead_once_the_arbiter_has_stopped_looking)
{
    struct turn_page page = {.company = TURN_CONTENDED};
    struct turn_seat seat = {.page = &page, .socket = -1};
    turn_seat_update(&seat, waiting, NS_PER_S);
    turn_seat_update(&seat, waiting, NS_PER_S + TURN_PATIENCE_NS);
    ck_assert(!turn_seat_may_start(&seat, 1));
    turn_seat_update(&seat, waiting, 3 * NS_PER_S);
    ck_assert(turn_seat_may_start(&seat, 1));

    atomic_fetch_and(&page.claim, ~TURN_CLAIM_UNREAD);
    ck_assert(!turn_seat_may_start(&seat, 1));
    turn_seat_update(&seat, waiting, 4 * NS_PER_S);
    ck_assert(!turn_seat_may_start(&seat, 1));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("arbiter");
    TCase *tests = test_case(suite, "seats");
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, a_tenant_is_alone_until_another_has_a_seat_or_it_has_a_cap);
    tcase_add_test(tests, the_turn_goes_back_and_forth_and_is_counted);
    tcase_add_loop_test(tests, no_holder_keeps_the_turn, 0, HOLDER_COUNT);
    tcase_add_test(tests, a_process_goes_ahead_once_the_arbiter_has_stopped_looking);
    return suite;
}
