/* The sweeping of temporary folders that a compiler left behind. */
#include "tests/unit/compiler/fixture.h"

#include <stdlib.h>

#include "proto/base/util.h"

START_TEST(sweeps_only_abandoned_temporary_folders)
{
    struct scratch in_use;
    struct scratch abandoned;
    struct scratch latest;
    struct failure failure;
    char path[PATH_MAX];
    struct path parent = test_scratch_path("tmp/");
    setenv("TMPDIR", parent.text, 1);
    assert_succeeds(scratch_init(&in_use, &failure));
    assert_succeeds(scratch_init(&abandoned, &failure));
    assert_succeeds(scratch_write(&abandoned, "file", span_of_text("x"), path, &failure));
    close_fd(&abandoned.fd);
    set_age(in_use.path, 3600);
    set_age(abandoned.path, 3600);

    assert_succeeds(scratch_init(&latest, &failure));
    ck_assert_int_eq(access(in_use.path, F_OK), 0);
    ck_assert_int_ne(access(abandoned.path, F_OK), 0);
    scratch_fini(&in_use);
    scratch_fini(&latest);
    ck_assert_int_eq(count_files(parent.text), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("scratch");
    TCase *tcase = test_case(suite, "scratch");
    tcase_add_test(tcase, sweeps_only_abandoned_temporary_folders);
    return suite;
}
