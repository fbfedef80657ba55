/* A file that is wrong, or could be misread, is refused with its line and the cause. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/config/syntax.h"
#include "proto/base/util.h"
#include "tests/unit/config/sample.h"

static const struct {
    const char *text;
    unsigned line;
    const char *cause;
} bad_files[] = {
    {"\n[limit]\n", 2, "unknown section [limit]"},
    {"[]", 1, "unknown section []"},
    {"[limits\n", 1, "no closing ]"},
    {"[limits] memory = 8G\n", 1, "'memory = 8G' follows the heading"},
    {"[limits render]\n", 1, "takes no name"},
    {"[tenant]\nusers = 1", 1, "needs a name"},
    {"[tenant \" \"]\nusers = 1", 1, "needs a name"},
    {"[tenant a b]\nusers = 1", 1, "too many words"},
    {"[tenant \"a]\nusers = 1", 1, "not closed"},
    {"[tenant 1001]\nusers = 1", 1, "cannot be a number"},
    {"[tenant caf\xe9]\nusers = 1", 1, "not UTF-8"},
    {"[tenant a]\nusers = 1\n[tenant a]\n", 3, "already has a section, on line 1"},
    {"[limits]\n[tenant a]\n[daemon]\n", 2, "tenant a has no users"},
    {"[tenant a]\nusers = ,\nmemory = 8G", 1, "tenant a has no users"},
    {"memory = 8G\n", 1, "memory belongs under [limits] or [tenant NAME]"},
    {"[tenant a]\nsandbox = off\n", 2, "sandbox belongs under [daemon]"},
    {"[limits]\r\n\r\nMemroy = 8G\r\n", 3, "unknown key 'Memroy'; did you mean memory?"},
    {"[limits]\rjob-timeout = 1s\r", 2, "did you mean job_timeout?"},
    {"[access]\nadmins = 1\n", 2, "the keys here are users, administrators"},
    {"[limits]\n= 8G\n", 2, "unknown key ''"},
    {"[limits]\nmemory 8G\nclients = 0\n", 2, "expected 'key = value'"},
    {"[access]\nusers = 1,\n    2\n", 3, "on one line"},
    {"[limits]\nmemory = 1G\nMEMORY = 1G\n", 3, "memory is already given on line 2"},
    {"[limits]\nqueues = 1\n[daemon]\n[limits]\nqueues = 2", 5, "already given on line 2"},
    {"[limits]\nmemory = ; later\n", 2, "memory: the value is missing"},
    {"[limits]\nown_worker = 2\n", 2, "own_worker: '2' is not yes or no"},
    {"[access]\nrefused = nobody\n", 2, "nobody is also a user's name"},
    {"[limits]\nmemory = 1,5G\n", 2, "a fraction takes a point"},
    {"[limits]\nmemory = -1\n", 2, "'-1' is not a size"},
    {"[limits]\nmemory = 101%\n", 2, "'101%' is over 100%"},
    {"[limits]\nmemory = 0%\n", 2, "0 could mean"},
    {"[limits]\nmemory = -5%\n", 2, "'-5%' is not a percentage"},
    {"[limits]\nmemory = %\n", 2, "'%' is not a percentage"},
    {"[limits]\nmemory = 1e1%\n", 2, "is not a percentage"},
    {"[limits]\nmemory = 12,5%\n", 2, "is not a percentage such as 50% or 12.5%"},
    {"[limits]\nmemory = 50%G\n", 2, "is not a percentage"},
    {"[daemon]\nreserve = off\n", 2, "'off' is not auto, 0, a size"},
    {"[daemon]\nreserve = 512\n", 2, "give a unit"},
    {"[limits]\nmemory = 99999999999T\n", 2, "is not a size"},
    {"[limits]\nmemory = 8192\n", 2, "give a unit"},
    {"[limits]\nmemory = \"8G\n", 2, "not closed"},
    {"[limits]\nmemory = 0G\n", 2, "0 could mean"},
    {"[limits]\nworkers = 0\n", 2, "0 could mean"},
    {"[limits]\nweight = 0\n", 2, "from 1 to 10000"},
    {"[limits]\nweight = 1.5\n", 2, "not a whole number"},
    {"[limits]\nweight = 10001\n", 2, "from 1 to 10000"},
    {"[limits]\nmax_share = 0%\n", 2, "0 could mean"},
    {"[limits]\nmax_share = 0.5\n", 2, "not a percentage"},
    {"[limits]\nmax_share = 101%\n", 2, "over 100%"},
    {"[limits]\nclass = high\n", 2, "not normal or urgent"},
    {"[limits]\njob_timeout = 0\n", 2, "0 could mean"},
    {"[daemon]\ndriver_timeout = 0s\n", 2, "0 could mean"},
    {"[limits]\nclients = 2.048\n", 2, "not a whole number"},
    {"[limits]\nclients = 2 048\n", 2, "not a whole number"},
    {"[limits]\nclients = 18446744073709551617\n", 2, "not a whole number"},
    {"[limits]\njob_timeout = 1h 30min\n", 2, "not a duration"},
    {"[limits]\njob_timeout = 1:30\n", 2, "not a duration"},
    {"[limits]\njob_timeout = 5us\n", 2, "under 1 ms"},
    {"[limits]\njob_timeout = 3651d\n", 2, "over 3650 days"},
    {"[daemon]\nenvironment = A=1\n", 2, "'A=1' has a value"},
    {"[daemon]\nenvironment = *_PATH\n", 2, "'*_PATH' is not a variable's name"},
    {"[daemon]\nenvironment = $HOME\n", 2, "'$HOME' is not a variable's name"},
    {"[access]\nmetrics = nobody\n", 2, "nobody is also a user's name"},
    {"[daemon]\nkeep_warm = off\n", 2, "write 0 or unlimited"},
    {"[history]\nsize = 500\n", 2, "needs at least 16"},
    {"[history]\nsize = off\n", 2, "could mean nothing or no limit"},
    {"[history]\nkeep_jobs = none\n", 2, "could mean nothing or no limit"},
    {"[history]\nkeep_jobs = 0\n", 2, "0 could mean"},
    {"[history]\nkeep_profiles = 30\n", 2, "needs a unit"},
    {"[daemon]\nsize = 1G\n", 2, "size belongs under [history]"},
    {"[daemon]\nsandbox = yes\n", 2, "not auto, required or off"},
    {"[limits]\ndevices =\n", 2, "the list is empty"},
    {"[limits]\ndevices = 10-15\n", 2, "'10-15' is not an index"},
    {"[limits]\ndevices = gpu, none\n", 2, "'none' is not an index"},
    {"[access]\nusers = root, no-such-user\n", 2, "there is no user 'no-such-user'"},
    {"[access]\nusers = ROOT\n", 2, "there is no user 'ROOT'"},
    {"[access]\nusers = @no-such-group\n", 2, "there is no group 'no-such-group'"},
    {"[access]\nusers = 4294967296\n", 2, "not a valid uid"},
    {"[access]\nusers = @4294967295\n", 2, "not a valid gid"},
    {"[access]\nusers = 1,001\n", 2, "'001' is not a valid uid"},
    {"[access]\nusers = 1;2\n", 2, "separate a list with commas"},
    {"[access]\nadministrators = nobody\n", 2, "leave the list empty"},
    {"[tenant a]\nusers = root\n[tenant b]\nusers = 5 0", 4, "uid 0 is already in tenant a"},
    {"[tenant a]\nusers = @5\n[tenant b]\nusers = 5 @5", 4, "gid 5 is already in tenant a"},
    {"[tenant a]\nusers = *\n[tenant b]\nusers = *", 4, "* is already in tenant a"},
    {"[limits]\nmemory = \033[2J\n", 2, "control character 0x1b"},
};

START_TEST(a_mistake_is_named_with_its_line)
{
    const char *text = bad_files[_i].text;
    sample_assert_refused(text, strlen(text), bad_files[_i].line, bad_files[_i].cause);
}
END_TEST

START_TEST(other_encodings_are_refused)
{
    static const char little[] = "\xff\xfe[\0l\0";
    static const char big[] = "\xfe\xff\0[\0l";
    static const char cut[] = "[limits]\nclients = 1\0 000\n";
    sample_assert_refused(little, sizeof little - 1, 1, "UTF-16");
    sample_assert_refused(big, sizeof big - 1, 1, "UTF-16");
    sample_assert_refused(little + 2, sizeof little - 3, 1, "save the file as UTF-8");
    sample_assert_refused(cut, sizeof cut - 1, 2, "NUL byte");
}
END_TEST

START_TEST(only_a_file_is_read)
{
    struct failure failure;
    struct path path = test_scratch_path("thing");
    assert_fails(config_read(path.text, &failure), NOT_FOUND, path.text);
    ck_assert_int_eq(mkdir(path.text, 0700), 0);
    assert_fails(config_read(path.text, &failure), INVALID_ARGUMENT, "thing: it is a folder");
    path = test_scratch_path("fifo");
    ck_assert_int_eq(mkfifo(path.text, 0600), 0);
    assert_fails(config_read(path.text, &failure), INVALID_ARGUMENT, "fifo: it is a pipe");
}
END_TEST

START_TEST(files_and_lines_are_read_up_to_their_limits)
{
    static char text[CONFIG_MAX_FILE_BYTES + 2];
    struct failure failure;
    memset(text, '\n', CONFIG_MAX_FILE_BYTES);
    memset(text, '#', CONFIG_MAX_LINE_BYTES);
    config_free(sample_read(text));

    text[CONFIG_MAX_LINE_BYTES] = '#';
    sample_assert_refused(text, CONFIG_MAX_FILE_BYTES, 1, "longer than the limit of 65536 bytes");
    struct path path = test_write_file("large.conf", text, CONFIG_MAX_FILE_BYTES + 1);
    assert_fails(config_read(path.text, &failure), LIMIT, "large.conf: it is larger than");

    snprintf(text, sizeof text, "[tenant a%0255d]\n", 0);
    sample_assert_refused(text, strlen(text), 1, "at most 255 bytes");
}
END_TEST

static void assert_too_many(int tenants, int users_each, unsigned line, const char *cause)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    ck_assert_ptr_nonnull(out);
    for (int i = 0; i < tenants; i++) {
        fprintf(out, "\n[tenant t%d]\nusers =", i);
        for (int j = 0; j < users_each; j++)
            fprintf(out, " %d", i * users_each + j);
    }
    fclose(out);
    sample_assert_refused(text, size, line, cause);
    free(text);
}

START_TEST(tenants_and_their_members_are_bounded)
{
    assert_too_many(4097, 1, 2 * 4097, "at most 4096 tenants");
    assert_too_many(1, 4097, 3, "at most 4096 items");
    assert_too_many(5, 4096, 11, "at most 16384 users and groups");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("refusals");
    TCase *tcase = test_case(suite, "refusals");
    tcase_add_loop_test(tcase, a_mistake_is_named_with_its_line, 0, LENGTH(bad_files));
    tcase_add_test(tcase, other_encodings_are_refused);
    tcase_add_test(tcase, only_a_file_is_read);
    tcase_add_test(tcase, files_and_lines_are_read_up_to_their_limits);
    tcase_add_test(tcase, tenants_and_their_members_are_bounded);
    return suite;
}
