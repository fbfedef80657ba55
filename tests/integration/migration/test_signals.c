/* The program's own signal handlers and masks, real crashes, and fork. */
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "tests/integration/migration/program.h"

static sigjmp_buf recovery;
static void *volatile fault_address;
static volatile uint32_t *volatile read_in_handler;
static volatile uint32_t seen_in_handler;

static void read_word(UNUSED int number)
{
    seen_in_handler = *read_in_handler;
}

static void recover(int number, siginfo_t *info, UNUSED void *interrupted)
{
    fault_address = info->si_addr;
    if (read_in_handler)
        read_word(number);
    siglongjmp(recovery, 1);
}

static void install_recovery(int flags)
{
    struct sigaction action = {.sa_sigaction = recover, .sa_flags = SA_SIGINFO | flags};
    sigfillset(&action.sa_mask);
    ck_assert_int_eq(sigaction(SIGSEGV, &action, NULL), 0);
}

static char *map_forbidden_page(void)
{
    return mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void assert_faults(volatile char *address)
{
    fault_address = NULL;
    if (sigsetjmp(recovery, true) == 0)
        (void)*address;
    ck_assert_ptr_eq(fault_address, (char *)address);
}

/* The handler comes before the first block, or after it. It reads the block itself too. */
START_TEST(the_programs_handler_gets_only_real_faults)
{
    if (_i == 0)
        install_recovery(0);
    uint32_t *words = block_new_on_device(BLOCK_BYTES);
    if (_i == 1)
        install_recovery(0);
    struct sigaction present;
    ck_assert_int_eq(sigaction(SIGSEGV, NULL, &present), 0);
    ck_assert(present.sa_sigaction == recover && sigismember(&present.sa_mask, SIGSEGV));

    for (size_t i = 1; i <= 2; i++) {
        read_in_handler = &words[i * MIB / 4];
        assert_faults(map_forbidden_page());
        ck_assert_uint_eq(seen_in_handler, i * MIB / 4 + 1);
    }
    fault_address = NULL;
    assert_counts(words, BLOCK_BYTES, 1);
    ck_assert_ptr_null(fault_address);

    read_in_handler = NULL;
    assert_ze(zeMemFree(ze.context, words));
    assert_faults((char *)words);
}
END_TEST

static volatile size_t endless = SIZE_MAX;

// NOLINTNEXTLINE(misc-no-recursion): it is meant to overflow the stack
static size_t recurse(size_t depth)
{
    return depth == endless ? 0 : recurse(depth + 1) ^ endless;
}

static void *overflow_stack(void *words)
{
    static char stack[64 << 10];
    stack_t before;
    ck_assert_int_eq(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, &before), 0);
    assert_counts(words, BLOCK_BYTES, 1);
    if (sigsetjmp(recovery, true) == 0)
        endless = recurse(0);
    sigaltstack(&before, NULL);
    return NULL;
}

START_TEST(a_handler_on_its_own_stack_catches_an_overflow)
{
    uint32_t *words = block_new_on_device(BLOCK_BYTES);
    install_recovery(SA_ONSTACK);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MIB);
    ck_assert_int_eq(pthread_create(&thread, &attributes, overflow_stack, words), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    ck_assert_ptr_nonnull(fault_address);
}
END_TEST

enum crash_kind {
    CRASH_BAD_ADDRESS,
    CRASH_WHILE_IGNORED,
    CRASH_WHILE_BLOCKED,
    CRASH_IN_HANDLER,
    CRASH_AFTER_ONE_HANDLER,
    CRASH_BY_RAISE,
    CRASH_BY_RUNNING_A_BLOCK,
    CRASH_COUNT,
};

static void count_once(UNUSED int number)
{
    if (seen_in_handler++ > 0)
        _exit(EXIT_FAILURE);
}

START_TEST(a_real_crash_ends_the_process)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    uint32_t *words = block_new_on_device(BLOCK_BYTES);
    volatile char *forbidden = map_forbidden_page();
    sigset_t all;
    sigfillset(&all);
    signal(SIGSEGV, _i == CRASH_WHILE_IGNORED ? SIG_IGN : SIG_DFL);
    if (_i == CRASH_WHILE_BLOCKED) {
        signal(SIGSEGV, _exit);
        sigprocmask(SIG_BLOCK, &all, NULL);
    } else if (_i == CRASH_IN_HANDLER) {
        read_in_handler = (volatile uint32_t *)forbidden;
        signal(SIGSEGV, read_word);
    } else if (_i == CRASH_AFTER_ONE_HANDLER) {
        sysv_signal(SIGSEGV, count_once);
    }
    if (_i == CRASH_BY_RAISE)
        raise(SIGSEGV);
    else if (_i == CRASH_BY_RUNNING_A_BLOCK)
        ((void (*)(void))words)();
    else
        *forbidden = 1;
}
END_TEST

static void *check_with_signals_blocked(void *words)
{
    sigset_t mask;
    ck_assert_int_eq(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
    ck_assert(sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGINT));
    assert_counts(words, BLOCK_BYTES, 1);
    return NULL;
}

/* The thread inherits its mask, or gets it as an attribute. */
START_TEST(a_thread_with_all_signals_blocked_touches_a_block)
{
    sigset_t all;
    sigset_t before;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    ck_assert_int_eq(pthread_sigmask(SIG_BLOCK, _i == 0 ? &all : NULL, &before), 0);
    if (_i == 1)
        ck_assert_int_eq(pthread_attr_setsigmask_np(&attributes, &all), 0);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, &attributes, check_with_signals_blocked,
                                    block_new_on_device(BLOCK_BYTES)),
                     0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    ck_assert_int_eq(pthread_sigmask(SIG_SETMASK, &before, NULL), 0);
    ck_assert_int_eq(pthread_sigmask(SIG_BLOCK, NULL, &before), 0);
    ck_assert(!sigismember(&before, SIGSEGV));
}
END_TEST

static atomic_uint seen_by_timers[2];

static void read_first_word(union sigval words)
{
    seen_by_timers[0] = ((uint32_t *)words.sival_ptr)[0];
}

static void read_last_word(union sigval words)
{
    seen_by_timers[1] = ((uint32_t *)words.sival_ptr)[BLOCK_WORDS - 1];
}

START_TEST(a_timers_thread_touches_a_block)
{
    void (*const functions[])(union sigval) = {read_first_word, read_last_word};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_value.sival_ptr = block_new_on_device(BLOCK_BYTES)};
    for (size_t i = 0; i < LENGTH(functions); i++) {
        timer_t timer;
        event.sigev_notify_function = functions[i];
        ck_assert_int_eq(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
        ck_assert_int_eq(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL),
                         0);
        wait_until(seen_by_timers[i] != 0);
        ck_assert_int_eq(timer_delete(timer), 0);
    }
    ck_assert_uint_eq(seen_by_timers[0], 1);
    ck_assert_uint_eq(seen_by_timers[1], BLOCK_WORDS);
}
END_TEST

/* What a program that is built with _FORTIFY_SOURCE calls. */
int checked_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                  const sigset_t *mask, size_t room) __asm__("__ppoll_chk");

START_TEST(another_signals_handler_touches_a_block)
{
    read_in_handler = block_new_on_device(BLOCK_BYTES) + 1000;
    struct sigaction action = {.sa_handler = read_word};
    sigfillset(&action.sa_mask);
    ck_assert_int_eq(sigaction(SIGUSR1, &action, NULL), 0);
    ck_assert_int_eq(sigprocmask(SIG_BLOCK, &action.sa_mask, NULL), 0);
    raise(SIGUSR1);
    sigdelset(&action.sa_mask, SIGUSR1);
    if (_i == 0)
        sigsuspend(&action.sa_mask);
    else
        checked_ppoll(NULL, 0, NULL, &action.sa_mask, 0);
    ck_assert_uint_eq(seen_in_handler, 1001);
}
END_TEST

static int wait_for_child(pid_t child)
{
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

/* No memory of xpud's survives fork, so the child faults, and never sees stale bytes. */
START_TEST(a_forked_child_leaves_the_parent_its_blocks)
{
    volatile uint32_t *words = block_new_on_device(BLOCK_BYTES);
    words[0] = 1;
    signal(SIGSEGV, _exit);
    for (size_t i = 0; i < 2; i++) {
        pid_t child = fork();
        if (child == 0) {
            words[i * MIB / 4] = 0;
            _exit(0);
        }
        ck_assert_int_eq(wait_for_child(child), W_EXITCODE(SIGSEGV, 0));
    }
    launch_increment(&main_queue, (uint32_t *)words, BLOCK_BYTES, NULL);
    queue_wait(&main_queue);
    assert_counts(words, BLOCK_BYTES, 2);
}
END_TEST

/* Python's subprocess module resets handlers in this way. */
START_TEST(a_child_of_vfork_leaves_the_parent_its_handler)
{
    block_new_on_device(BLOCK_BYTES);
    install_recovery(0);
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t child = vfork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        _exit(0);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    ck_assert_int_eq(wait_for_child(child), 0);
    assert_faults(map_forbidden_page());
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("signals");
    TCase *tcase = program_case(suite, "signals");
    tcase_add_loop_test(tcase, the_programs_handler_gets_only_real_faults, 0, 2);
    tcase_add_test(tcase, a_handler_on_its_own_stack_catches_an_overflow);
    tcase_add_loop_test_raise_signal(tcase, a_real_crash_ends_the_process, SIGSEGV, 0, CRASH_COUNT);
    tcase_add_loop_test(tcase, a_thread_with_all_signals_blocked_touches_a_block, 0, 2);
    tcase_add_test(tcase, a_timers_thread_touches_a_block);
    tcase_add_loop_test(tcase, another_signals_handler_touches_a_block, 0, 2);
    tcase_add_test(tcase, a_forked_child_leaves_the_parent_its_blocks);
    tcase_add_test(tcase, a_child_of_vfork_leaves_the_parent_its_handler);
    return suite;
}
