/* What every test program shares. A program defines test_suite(), and gets main() from test.c. */
#pragma once

#include <check.h>
#include <limits.h>
#include <string.h>

/* Check has a macro of this name too, which it has deprecated. */
#undef fail
#include "proto/base/failure.h"

Suite *test_suite(void);

/* Adds a case whose tests each fail if they leave a descriptor open, or take over two minutes. */
TCase *test_case(Suite *suite, const char *name);

/* Reports a test that cannot run here: from test_suite(), or from a test that then returns. */
void test_skip(const char *name, const char *reason);

struct path {
    char text[PATH_MAX];
};

/* A file of the build, as in "bin/xpud" or "tests/kernels/basic.xpb". */
struct path test_build_path(const char *relative);

/* A name in a folder that is this test's own, and is removed when the program ends. */
struct path test_scratch_path(const char *name);

/* Writes a scratch file, making its folders, and returns its path. */
struct path test_write_file(const char *name, const void *data, size_t size);
struct path test_write_text(const char *name, const char *text);

/*
 * Drops the capabilities that override file modes, so that they bind this test and its children
 * even under root.
 */
void test_obey_file_modes(void);

/* How many descriptors a process has open. */
int test_count_fds(int pid);

/* Lets the test end with one more descriptor open than it began with. */
void test_allow_open_fd(void);

/* Whether this process has a thread of that name. */
bool test_has_thread(const char *name);

#define assert_contains(text, part)                                                       \
    do {                                                                                  \
        const char *whole_ = (text);                                                      \
        ck_assert_msg(strstr(whole_, part), "expected \"%s\" in: %.1500s", part, whole_); \
    } while (0)

/* For calls that take `&failure`, a local `struct failure`. */
#define assert_succeeds(call) ck_assert_msg(call, "%s: %s", #call, failure.message)
#define assert_fails(call, expected_code, part)                                            \
    do {                                                                                   \
        ck_assert_msg(!(call), "%s succeeded", #call);                                     \
        assert_contains(failure.message, part);                                            \
        ck_assert_str_eq(code_name(failure.code), code_name(XPUD__CODE__##expected_code)); \
    } while (0)
