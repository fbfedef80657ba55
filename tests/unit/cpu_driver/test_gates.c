/* Start gates: a launch is stamped only by a thread that runs it, and a crash names its launch. */
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "daemon/backend/range_extension.h"
#include "tests/unit/cpu_driver/rig.h"

#define SEQUENCE 7

static ze_event_handle_t launch_with_gate(const char *name, void *pointer,
                                          struct start_stamps *stamps)
{
    ze_kernel_handle_t kernel = rig_kernel(name);
    const struct range_extension range = {.gate = {.stamps = stamps, .sequence = SEQUENCE}};
    rig_set_pointer(kernel, 0, pointer);
    assert_ok(zeKernelSetArgumentValue(kernel, RANGE_EXTENSION_INDEX, sizeof range, &range));
    return rig_launch(rig_list(), kernel, 1, NULL);
}

static void wait_for_count(const volatile uint32_t *count, uint32_t least)
{
    while (*count < least)
        sched_yield();
}

START_TEST(a_launch_that_gets_no_thread_can_be_taken_back)
{
    rig_open_with_threads("2");
    struct rig_held_kernel narrow = rig_hold(rig.list, 1);
    ze_kernel_handle_t meet = rig_kernel("meet");
    volatile uint32_t *arrived = rig_memory(sizeof *arrived);
    rig_set_pointer(meet, 0, (void *)arrived);
    ze_event_handle_t wide =
        rig_launch(rig_list_with(ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH), meet, 3, NULL);
    wait_for_count(arrived, 1);

    struct start_stamps stamps = {0};
    uint32_t *count = rig_memory(sizeof *count);
    ze_event_handle_t waiting = launch_with_gate("increment", count, &stamps);
    rig_release(narrow);
    wait_for_count(arrived, 2);
    ck_assert_uint_eq(start_stamps_last_begun(&stamps), 0);

    start_stamps_close(&stamps);
    *arrived = 4;
    rig_wait(wide);
    rig_wait(waiting);
    ck_assert_uint_eq(start_stamps_last_begun(&stamps), 0);
    ck_assert_uint_eq(*count, 0);
    rig_close();
}
END_TEST

START_TEST(a_free_thread_starts_a_waiting_launch_before_it_joins_a_wide_one)
{
    rig_open_with_threads("2");
    struct rig_held_kernel narrow = rig_hold(rig.list, 1);
    struct rig_held_kernel wide = rig_hold(rig_list(), 100);
    struct start_stamps stamps = {0};
    uint32_t *count = rig_memory(sizeof *count);
    ze_event_handle_t waiting = launch_with_gate("increment", count, &stamps);
    ck_assert_uint_eq(start_stamps_last_begun(&stamps), 0);

    rig_release(narrow);
    rig_wait(waiting);
    ck_assert_uint_eq(start_stamps_last_begun(&stamps), SEQUENCE);
    ck_assert_uint_eq(*count, 1);
    rig_release(wide);
    rig_close();
}
END_TEST

static void crash_beside_the_same_kernel(struct start_stamps *innocent, struct start_stamps *guilty)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    rig_open_with_threads("2");
    uint32_t *flags = rig_memory(2 * sizeof *flags);
    launch_with_gate("hold", flags, innocent);
    wait_for_count(&flags[1], 1);
    rig_wait(launch_with_gate("hold", NULL, guilty));
    _exit(0);
}

START_TEST(a_crash_names_its_launch_among_several_of_one_kernel)
{
    struct start_stamps *stamps =
        mmap(NULL, 2 * sizeof *stamps, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(stamps != MAP_FAILED);
    pid_t child = check_fork();
    if (child == 0)
        crash_beside_the_same_kernel(&stamps[0], &stamps[1]);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    ck_assert_uint_eq(atomic_load(&stamps[0].faulted), 0);
    ck_assert_uint_eq(atomic_load(&stamps[1].faulted), SEQUENCE);
    munmap(stamps, 2 * sizeof *stamps);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu_driver/gates");
    TCase *tcase = test_case(suite, "gates");
    tcase_add_unchecked_fixture(tcase, rig_compile, rig_discard);
    tcase_add_test(tcase, a_launch_that_gets_no_thread_can_be_taken_back);
    tcase_add_test(tcase, a_free_thread_starts_a_waiting_launch_before_it_joins_a_wide_one);
    tcase_add_test(tcase, a_crash_names_its_launch_among_several_of_one_kernel);
    return suite;
}
