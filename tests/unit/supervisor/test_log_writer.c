/* The supervisor's log, with a reader that pauses. A forked process stands for the supervisor. */
#include "tests/support/test.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/logging/log_writer.h"
#include "proto/base/util.h"

/* Several times what the backlog holds. */
#define LINES 8000
#define LINE_WIDTH 1000

static void log_too_much(bool from_child)
{
    struct failure failure;
    assert_succeeds(log_writer_start(&failure));
    log_info("the first word");
    for (int i = 0; i < LINES; i++)
        log_about(LOG_LEVEL_INFO, (struct log_subject){.child = from_child ? "xpud-worker" : NULL},
                  "filler %*d", LINE_WIDTH, i);
    log_info("the last word");
}

/* The flood is the supervisor's own, a child's, or a child's into a non-blocking pipe. */
START_TEST(every_line_arrives_or_is_counted_and_the_last_arrives)
{
    int log[2];
    int logged[2];
    ck_assert(pipe2(log, O_CLOEXEC) == 0 && pipe2(logged, O_CLOEXEC) == 0);
    ck_assert_int_eq(fcntl(log[1], F_SETFL, _i == 2 ? O_NONBLOCK : 0), 0);
    int writer = fork();
    if (writer == 0) {
        dup2(log[1], STDERR_FILENO);
        log_too_much(_i > 0);
        close(logged[1]);
        log_writer_flush();
        _exit(EXIT_SUCCESS);
    }
    close(log[1]);
    close(logged[1]);
    ck_assert_int_eq(read(logged[0], &(char){0}, 1), 0);
    close(logged[0]);

    FILE *reader = fdopen(log[0], "r");
    ck_assert_ptr_nonnull(reader);
    char line[2 * LINE_WIDTH] = "";
    uint64_t arrived = 0;
    uint64_t dropped = 0;
    bool has_first = false;
    while (fgets(line, sizeof line, reader)) {
        const char *notice = strstr(line, "warning: dropped ");
        dropped += notice ? strtoull(notice + strlen("warning: dropped "), NULL, 10) : 0;
        arrived += !notice;
        has_first |= strstr(line, "the first word") != NULL;
    }
    fclose(reader);
    ck_assert_int_eq(waitpid(writer, NULL, 0), writer);
    ck_assert_uint_gt(dropped, 0);
    ck_assert_uint_eq(arrived + dropped, LINES + 2);
    ck_assert_msg(has_first || _i == 0, "a child's output displaced the supervisor's line");
    assert_contains(line, "the last word\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("log_writer");
    tcase_add_loop_test(test_case(suite, "log_writer"),
                        every_line_arrives_or_is_counted_and_the_last_arrives, 0, 3);
    return suite;
}
