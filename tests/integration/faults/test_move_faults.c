/* A driver that fails, dies or hangs while memory moves to the host or back costs no data. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "tests/harness/patterned.h"
#include "tests/harness/xpuctl.h"
#include "tests/sweep/rig.h"

#define BLOCK_BYTES (6ULL << 20)

static const struct step {
    const char *command;
    const char *function;
    uint64_t nth;
} steps[] = {
    {"suspend", "memory_import", 1}, {"suspend", "memory_copy", 3}, {"resume", "memory_create", 2},
    {"resume", "memory_restore", 1}, {"resume", "memory_copy", 3},
};

static struct daemon xpud;
static struct patterned client;
static struct patterned reader; /* has the client's first block, in another worker */

static void open_reader(void)
{
    patterned_open(&reader, xpud_connection_retain(client.session.connection), true);
    struct patterned_block *block = &reader.blocks[reader.count++];
    assert_ok(xpud_buffer_open(reader.session.context, "shared", &block->words, &block->size));
}

static void start(void)
{
    xpud_connection *connection;
    rig_start(&xpud, "60min");
    assert_ok(xpud_connect(xpud.socket.text, &connection));
    patterned_open(&client, connection, false);
    assert_ok(patterned_add(&client, 3, BLOCK_BYTES));
    patterned_check(&client);
    assert_ok(xpud_buffer_publish(client.session.context, client.blocks[0].words, "shared",
                                  XPUD_BUFFER_WITH_MAKER));
}

static void check_and_stop(void)
{
    patterned_check(&client);
    reader.blocks[0].seed = client.blocks[0].seed;
    patterned_check(&reader);
    ck_assert_double_eq(daemon_metric(&xpud, "xpud_memory_moved_bytes", ""), 0);
    patterned_close(&reader);
    patterned_close(&client);
    daemon_stop(&xpud);
}

static void *run_xpuctl(void *command)
{
    const struct xpuctl_result *result = XPUCTL(&xpud, command);
    ck_assert_msg(result->status == 0, "%s", result->errors);
    return NULL;
}

static void arm(const struct step *step, enum fault_effect effect)
{
    struct fault fault = {.target = TARGET_BACKEND, .effect = effect, .nth = step->nth};
    snprintf(fault.only, sizeof fault.only, "%s", step->function);
    if (strcmp(step->command, "resume") == 0)
        run_xpuctl("suspend");
    rig_arm(&fault);
}

START_TEST(a_step_that_kills_the_worker_is_done_again)
{
    open_reader();
    arm(&steps[_i], EFFECT_DEVICE_LOSS);
    run_xpuctl((void *)steps[_i].command);
    ck_assert(board->fired);
    run_xpuctl("resume");
}
END_TEST

START_TEST(a_step_that_is_refused_fails_the_command_by_name)
{
    open_reader();
    arm(&steps[_i], EFFECT_FAILURE);
    const struct xpuctl_result *result = XPUCTL(&xpud, steps[_i].command);
    assert_contains(result->errors, steps[_i].function);
    ck_assert_int_eq(result->status, 1);
    run_xpuctl("resume");
}
END_TEST

START_TEST(clients_free_open_and_leave_in_the_middle_of_a_copy)
{
    const struct step step = {_i == 0 ? "suspend" : "resume", "memory_copy", 2};
    struct patterned leaver;
    pthread_t thread;
    patterned_open(&leaver, xpud_connection_retain(client.session.connection), false);
    assert_ok(patterned_add(&leaver, 1, BLOCK_BYTES));
    arm(&step, EFFECT_HANG);
    ck_assert_int_eq(pthread_create(&thread, NULL, run_xpuctl, (void *)step.command), 0);
    wait_until(board->fired);

    patterned_free(&client, 1);
    patterned_close(&leaver);
    open_reader();
    patterned_submit(&client);
    ck_assert_int_eq(kill(daemon_worker_pid(&xpud), SIGKILL), 0);
    pthread_join(thread, NULL);
    run_xpuctl("resume");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("move_faults");
    if (!test_device_is_cpu()) {
        test_skip("move_faults", "faults are injected into the CPU device's backend");
        return suite;
    }
    patterned_imitate_gpu();
    TCase *tcase = test_case(suite, "moves");
    tcase_add_checked_fixture(tcase, start, check_and_stop);
    tcase_add_loop_test(tcase, a_step_that_kills_the_worker_is_done_again, 0, LENGTH(steps));
    tcase_add_loop_test(tcase, a_step_that_is_refused_fails_the_command_by_name, 0, LENGTH(steps));
    tcase_add_loop_test(tcase, clients_free_open_and_leave_in_the_middle_of_a_copy, 0, 2);
    return suite;
}
