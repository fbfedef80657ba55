/* How a process's priority combines with those of its queues. */
#include "daemon/supervisor/clients/client_limits.h"
#include "tests/support/test.h"

#define LOW XPUD__PRIORITY__PRIORITY_LOW
#define NORMAL XPUD__PRIORITY__PRIORITY_NORMAL
#define HIGH XPUD__PRIORITY__PRIORITY_HIGH

START_TEST(a_priority_moves_each_queue_one_step)
{
    static const Xpud__Priority of_process_and_queue[3][3] = {
        [LOW] = {[LOW] = LOW, [NORMAL] = LOW, [HIGH] = NORMAL},
        [NORMAL] = {[LOW] = LOW, [NORMAL] = NORMAL, [HIGH] = HIGH},
        [HIGH] = {[LOW] = NORMAL, [NORMAL] = HIGH, [HIGH] = HIGH},
    };
    for (Xpud__Priority process = 0; process < 3; process++) {
        const struct client_limits limits = {.priority = process};
        for (Xpud__Priority queue = 0; queue < 3; queue++)
            ck_assert_int_eq(client_limits_priority(&limits, queue),
                             of_process_and_queue[process][queue]);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("client_limits");
    tcase_add_test(test_case(suite, "priority"), a_priority_moves_each_queue_one_step);
    return suite;
}
