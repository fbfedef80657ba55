/* Removing a folder takes all that is in it, and nothing that it only points to. */
#include "proto/base/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/test.h"

static bool exists(const char *name)
{
    struct stat info;
    return lstat(test_scratch_path(name).text, &info) == 0;
}

static void make_link(const char *name, const char *target)
{
    ck_assert_int_eq(symlink(test_scratch_path(target).text, test_scratch_path(name).text), 0);
}

START_TEST(a_tree_goes_whole_and_its_links_are_not_followed)
{
    test_write_file("kept/file", "x", 1);
    test_write_file("tree/.hidden", "x", 1);
    test_write_file("tree/a/b/c/file", "x", 1);
    make_link("tree/a/to-folder", "kept");
    make_link("tree/a/to-file", "kept/file");
    make_link("tree/a/to-nothing", "missing");
    file_remove_tree(test_scratch_path("tree").text);
    ck_assert(!exists("tree"));
    ck_assert(exists("kept/file"));
}
END_TEST

START_TEST(a_link_given_as_the_tree_goes_alone)
{
    test_write_file("kept/file", "x", 1);
    make_link("link", "kept");
    file_remove_tree(test_scratch_path("link").text);
    ck_assert(!exists("link"));
    ck_assert(exists("kept/file"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("file");
    TCase *tcase = test_case(suite, "file");
    tcase_add_test(tcase, a_tree_goes_whole_and_its_links_are_not_followed);
    tcase_add_test(tcase, a_link_given_as_the_tree_goes_alone);
    return suite;
}
