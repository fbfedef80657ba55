/* Counters in shared memory: what a waiter sees, also of a peer that lies. */
#include "proto/transport/counter.h"

#include <pthread.h>

#include "proto/base/util.h"
#include "proto/job/job.h"
#include "tests/support/test.h"

static struct counter counter;

START_TEST(the_validator_refuses_an_index_past_the_set)
{
    struct failure failure;
    ck_assert(job_check_counter(3, 4, &failure));
    ck_assert(!job_check_counter(UINT32_MAX, 4, &failure));
    ck_assert(!job_check_counter(4, 4, &failure));
    ck_assert_int_eq(failure.code, XPUD__CODE__INVALID_ARGUMENT);
    ck_assert_str_eq(failure.message, "the set has counters 0 to 3, not 4");
}
END_TEST

START_TEST(only_a_wait_that_had_begun_sees_a_pulse)
{
    const struct counter_wait early = counter_wait_begin(&counter, 2);
    const struct counter_wait higher = counter_wait_begin(&counter, 3);
    counter_set(&counter, 2, 0, 0);
    counter_set(&counter, 0, 0, 0);
    counter_set(&counter, 0, 0, 0);
    const struct counter_wait late = counter_wait_begin(&counter, 2);
    ck_assert_int_eq(counter_wait_check(&early, NULL), COUNTER_REACHED);
    ck_assert_int_eq(counter_wait_check(&higher, NULL), COUNTER_PENDING);
    ck_assert_int_eq(counter_wait_check(&late, NULL), COUNTER_PENDING);
}
END_TEST

START_TEST(a_failure_outweighs_the_value_and_reaches_a_slow_waiter)
{
    struct failure failure;
    counter_set(&counter, 1, 0, 0);
    const struct counter_wait wait = counter_wait_begin(&counter, 1);
    counter_fail(&counter, XPUD__CODE__DEVICE_FAULT, XPUD__FAULT__FAULT_NEIGHBOUR);
    ck_assert_int_eq(counter_wait_check(&wait, NULL), COUNTER_FAILED);
    counter_set(&counter, 1, 0, 0);
    ck_assert_int_eq(counter_wait_check(&wait, &failure), COUNTER_FAILED);
    ck_assert_int_eq(failure.code, XPUD__CODE__DEVICE_FAULT);
    ck_assert_int_eq(failure.fault, XPUD__FAULT__FAULT_NEIGHBOUR);
}
END_TEST

START_TEST(a_made_up_failure_is_still_a_failure)
{
    static const uint32_t words[] = {UINT32_MAX, 1U << 16, XPUD__CODE__NOT_READY};
    struct failure failure;
    uint64_t value;
    counter.failure = words[_i];
    ck_assert(!counter_read(&counter, &value, &failure));
    ck_assert_int_eq(failure.code, XPUD__CODE__SYSTEM);
}
END_TEST

START_TEST(a_setter_rings_only_for_a_worker_that_asked)
{
    const struct counter_wait wait = counter_wait_begin(&counter, 4);
    ck_assert(!counter_set(&counter, 1, 0, 0));
    ck_assert(counter_wait_request_notice(&wait));
    ck_assert(counter_set(&counter, 2, 0, 0));
    ck_assert(!counter_set(&counter, 4, 0, 0));
    ck_assert(!counter_wait_request_notice(&wait));
}
END_TEST

#define TURNS 2000

static uint64_t turns_taken; /* only the counter orders the accesses to this */

/* A lost wake-up would leave both threads asleep until the test's timeout. */
static void *take_turns(void *first)
{
    for (uint64_t turn = (uintptr_t)first; turn < TURNS; turn += 2) {
        const struct counter_wait wait = counter_wait_begin(&counter, turn);
        while (counter_wait_check(&wait, NULL) == COUNTER_PENDING)
            counter_wait_sleep(&wait, 3600 * NS_PER_S);
        counter_set(&counter, ++turns_taken, 0, 0);
    }
    return NULL;
}

START_TEST(no_wake_up_is_lost)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, take_turns, (void *)1), 0);
    take_turns(NULL);
    pthread_join(thread, NULL);
    ck_assert_uint_eq(turns_taken, TURNS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("counter");
    TCase *tcase = test_case(suite, "counter");
    tcase_add_test(tcase, the_validator_refuses_an_index_past_the_set);
    tcase_add_test(tcase, only_a_wait_that_had_begun_sees_a_pulse);
    tcase_add_test(tcase, a_failure_outweighs_the_value_and_reaches_a_slow_waiter);
    tcase_add_loop_test(tcase, a_made_up_failure_is_still_a_failure, 0, 3);
    tcase_add_test(tcase, a_setter_rings_only_for_a_worker_that_asked);
    tcase_add_test(tcase, no_wake_up_is_lost);
    return suite;
}
