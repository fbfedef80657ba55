/* A spare xpud-compile, which starts before it has a job. */
#include "tests/unit/compiler/compiler_run.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/compiler/frontend/opencl.h"
#include "daemon/compiler/frontend/overlay.h"
#include "daemon/tools/compile.h"
#include "daemon/tools/tool.h"

/* Returns the socket for send_job. */
static int start_spare(struct compiler_run *run, const char *const *argv)
{
    int sockets[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
    run->job_socket = fcntl(sockets[1], F_DUPFD_CLOEXEC, COMPILE_FD_JOB + 1);
    close(sockets[1]);
    run_start(run, argv);
    close(run->job_socket);
    return sockets[0];
}

static void send_job(int socket, const char *argument)
{
    ck_assert_int_gt(send(socket, argument, strlen(argument) + 1, 0), 0);
    close(socket);
}

START_TEST(a_spare_gives_what_any_compiler_gives)
{
    /* A header above the source needs another folder than the one in which clang waits. */
    const char *header = _i ? "../h.h" : "h.h";
    struct compiler_run plain = {0};
    struct compiler_run spare = {0};
    char source[128];
    snprintf(source, sizeof source, "#include \"%s\"\n#warning careful\n" EMPTY_KERNEL, header);
    fixture_init_text(&fixture, source);
    fixture_add_header(&fixture, header, "");
    assert_succeeds(run_compiler(&plain, ARGS("--bundle")));
    send_job(start_spare(&spare, ARGS("--spare")), "--bundle");
    assert_succeeds(run_finish(&spare));
    ck_assert_str_eq(spare.result->log, plain.result->log);
    ck_assert_uint_eq(spare.output.size, plain.output.size);
    ck_assert_mem_eq(spare.output.data, plain.output.data, plain.output.size);
    message_free(plain.result);
    blob_fini(&plain.output);
    run_fini(&spare);
}
END_TEST

START_TEST(a_waiting_clang_gets_its_arguments_unchanged)
{
    fixture_init_text(&fixture, "#pragma message(TEXT)\n" EMPTY_KERNEL);
    fixture_add_option(&fixture, "-DTEXT=\"a 'b' @c \\x41\\x42 \" \"$d\"");
    opencl_preload(&fixture.build);
    ck_assert_int_ne(fixture.build.clang.process.pid, 0);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_int_eq(fixture.build.clang.process.pid, 0);
    assert_contains(build_log_text(&fixture.build), "warning: a 'b' @c AB $d");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(a_spares_time_limit_starts_with_its_job)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    install_stuck_clang();
    int socket = start_spare(&run, ARGS("--spare", "--time-limit", "0.05"));
    usleep(300 * 1000);
    ck_assert_int_eq(waitpid(run.pid, NULL, WNOHANG), 0);
    send_job(socket, "--bundle");
    assert_fails(run_finish(&run), LIMIT, "time limit of 50");
    run_fini(&run);
}
END_TEST

START_TEST(a_spare_with_no_job_leaves_nothing_behind)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    close(start_spare(&run, ARGS("--spare")));
    assert_fails(run_finish(&run), BUILD_FAILED, "exited with status 1");
    run_fini(&run);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("program_spare");
    if (!have_compiler("the spare compiler"))
        return suite;
    TCase *tcase = test_case(suite, "program_spare");
    tcase_add_loop_test(tcase, a_spare_gives_what_any_compiler_gives, 0, 2);
    tcase_add_test(tcase, a_spares_time_limit_starts_with_its_job);
    tcase_add_test(tcase, a_spare_with_no_job_leaves_nothing_behind);
    if (overlay_clang_is_wrapper())
        test_skip("a waiting clang", TOOL_CLANG " is a wrapper");
    else
        tcase_add_test(tcase, a_waiting_clang_gets_its_arguments_unchanged);
    return suite;
}
