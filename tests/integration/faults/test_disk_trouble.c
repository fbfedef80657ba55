/*
 * Trouble with the cache, the state disk or a temporary folder costs no job. Each test has a mount
 * namespace of its own, in which those are small file systems in memory.
 */
#include "tests/harness/namespaces.h"
#include "tests/harness/session.h"
#include "tests/harness/xpuctl.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define SHARED_MEMORY "/dev/shm"

static struct daemon server;
static struct path cache;
static struct path temporary;

static void mount_memory(const char *folder, const char *options)
{
    struct failure failure;
    assert_succeeds(file_make_folders(folder, &failure));
    ck_assert_int_eq(mount("tmpfs", folder, "tmpfs", 0, options), 0);
}

static void set_up(void)
{
    namespaces_enter();
    unsetenv("XPUD_TEST_CACHE");
    daemon_init(&server, "troubled");
    cache = test_scratch_path("troubled/state/cache");
    temporary = test_scratch_path("temporary");
    mount_memory(server.state_dir.text, "size=16m,nr_inodes=256,mode=700");
    mount_memory(temporary.text, "size=512m");
    mount_memory(SHARED_MEMORY, "size=512m");
    setenv("TMPDIR", temporary.text, 1);
}

static void start(bool sandboxed)
{
    struct path config = test_write_text("xpud.conf", sandboxed ? "[daemon]\nsandbox = required\n"
                                                                : "[daemon]\nsandbox = off\n");
    daemon_start(&server, (const char *[]){"--config", config.text, NULL});
}

/* ---- The troubles ---- */

static int create_in(const char *folder, int number)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/filler-%d", folder, number);
    return open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static void fill(const char *folder)
{
    static const char page[4096];
    int fd = create_in(folder, 0);
    while (write(fd, page, sizeof page) > 0)
        continue;
    ck_assert_int_eq(errno, ENOSPC);
    close(fd);
}

static void shrink_and_fill(const char *folder)
{
    ck_assert_int_eq(mount(NULL, folder, NULL, MS_REMOUNT, "size=8m"), 0);
    fill(folder);
}

static void fill_state_disk(void)
{
    fill(server.state_dir.text);
}

static void use_up_inodes(void)
{
    for (int number = 0, fd; (fd = create_in(server.state_dir.text, number)) >= 0; number++)
        close(fd);
    ck_assert_int_eq(errno, ENOSPC);
}

static void restrict_folder(const char *folder, unsigned long flag)
{
    ck_assert_int_eq(mount(folder, folder, NULL, MS_BIND, NULL), 0);
    ck_assert_int_eq(mount(NULL, folder, NULL, MS_REMOUNT | MS_BIND | flag, NULL), 0);
}

/* The daemon makes a missing cache again within a second, so the cache has to go in one step. */
static void delete_cache(void)
{
    struct path aside = test_scratch_path("troubled/state/aside");
    ck_assert_int_eq(rename(cache.text, aside.text), 0);
    file_remove_tree(aside.text);
    ck_assert_int_ne(access(aside.text, F_OK), 0);
}

static void make_cache_read_only(void)
{
    restrict_folder(cache.text, MS_RDONLY);
}

static void make_cache_empty_and_read_only(void)
{
    ck_assert_int_eq(mount("tmpfs", cache.text, "tmpfs", MS_RDONLY, NULL), 0);
}

static void forbid_execution_in_cache(void)
{
    restrict_folder(cache.text, MS_NOEXEC);
}

static void put_file_in_place_of_cache(void)
{
    struct path aside = test_write_text("troubled/state/aside", "");
    ck_assert_int_eq(renameat2(AT_FDCWD, aside.text, AT_FDCWD, cache.text, RENAME_EXCHANGE), 0);
    file_remove_tree(aside.text);
}

static int damaged_count;

/* Cuts every second file short, and changes the middle of the others. */
static int damage_file(const char *path, const struct stat *info, int type)
{
    if (type != FTW_F)
        return 0;
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (damaged_count++ % 2)
        ck_assert_int_eq(ftruncate(fd, info->st_size / 2), 0);
    else
        ck_assert_int_eq(pwrite(fd, "damage", 6, info->st_size / 2), 6);
    return close(fd);
}

static void damage_cache(void)
{
    ck_assert_int_eq(ftw(cache.text, damage_file, 8), 0);
    ck_assert_int_ge(damaged_count, 2);
}

static void fill_tmpdir(void)
{
    shrink_and_fill(temporary.text);
}

static void delete_tmpdir(void)
{
    ck_assert_int_eq(umount2(temporary.text, MNT_DETACH), 0);
    wait_until(rmdir(temporary.text) == 0); /* a spare compiler may just have made its folder */
}

static void (*const troubles[])(void) = {
    fill_state_disk,
    use_up_inodes,
    delete_cache,
    make_cache_read_only,
    make_cache_empty_and_read_only,
    forbid_execution_in_cache,
    put_file_in_place_of_cache,
    damage_cache,
    fill_tmpdir,
    delete_tmpdir,
};

/* ---- The jobs ---- */

/* Each number gives a module of its own. */
static xpud_status try_to_load(const struct session *session, uint32_t number, xpud_module **module)
{
    char source[128];
    snprintf(source, sizeof source, "kernel void k(global uint *out) { *out = %u; }", number);
    return xpud_module_load(session->context, "k.cl", source, strlen(source), NULL, module);
}

static xpud_module *load(const struct session *session, uint32_t number)
{
    xpud_module *module;
    assert_ok(try_to_load(session, number, &module));
    return module;
}

static void assert_runs_and_unload(const struct session *session, xpud_module *module,
                                   uint32_t number)
{
    const xpud_kernel *kernel;
    uint32_t *out = session_alloc(session, XPUD_MEMORY_SHARED, sizeof *out);
    *out = 0;
    assert_ok(xpud_module_find_kernel(module, "k", &kernel));
    assert_ok(xpud_launch(session->queue, kernel, RANGE(1), ARGS(xpud_arg_pointer(out)), NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
    ck_assert_uint_eq(*out, number);
    xpud_module_unload(module);
}

/* Without the session's usual bundle, which would be compiled again and again. */
static struct session open_bare_session(void)
{
    struct session session = {0};
    uint32_t device;
    assert_ok(xpud_connect(server.socket.text, &session.connection));
    assert_ok(xpud_device_find(session.connection, test_device(), &device));
    assert_ok(xpud_context_open(session.connection, device, NULL, &session.context));
    session.queue = session_open_queue(&session);
    return session;
}

static void assert_trouble_costs_no_job(void (*trouble)(void), bool sandboxed)
{
    start(sandboxed);
    struct session session = open_bare_session();
    xpud_module *not_yet_launched = load(&session, 1);
    int worker = daemon_worker_pid(&server);
    trouble();
    assert_runs_and_unload(&session, not_yet_launched, 1);
    assert_runs_and_unload(&session, load(&session, 2), 2);
    ck_assert_int_eq(daemon_worker_pid(&server), worker);
    session_close(&session);
    daemon_stop(&server);

    start(sandboxed);
    session = open_bare_session();
    assert_runs_and_unload(&session, load(&session, 1), 1);
    session_close(&session);
    daemon_stop(&server);
}

START_TEST(trouble_costs_no_job_without_the_sandbox)
{
    assert_trouble_costs_no_job(troubles[_i], false);
}
END_TEST

START_TEST(trouble_costs_no_job_in_the_sandbox)
{
    assert_trouble_costs_no_job(troubles[_i], true);
}
END_TEST

/* ---- The status ---- */

static void make_state_disk_read_only(void)
{
    restrict_folder(server.state_dir.text, MS_RDONLY);
}

static struct path own_cache(void)
{
    char name[64];
    snprintf(name, sizeof name, "troubled/state/cache/uid-%u", geteuid());
    return test_scratch_path(name);
}

static void make_own_cache_read_only(void)
{
    restrict_folder(own_cache().text, MS_RDONLY);
}

static void make_room(void)
{
    const char *options = "size=64m,nr_inodes=1024";
    ck_assert_int_eq(mount(NULL, server.state_dir.text, NULL, MS_REMOUNT, options), 0);
}

static void uncover_state_disk(void)
{
    ck_assert_int_eq(umount2(server.state_dir.text, MNT_DETACH), 0);
}

static void uncover_cache(void)
{
    ck_assert_int_eq(umount2(cache.text, MNT_DETACH), 0);
}

static void uncover_own_cache(void)
{
    ck_assert_int_eq(umount2(own_cache().text, MNT_DETACH), 0);
}

static const struct {
    void (*begin)(void);
    void (*end)(void);
    const char *subject;
    const char *cause;
} named_troubles[] = {
    {fill_state_disk, make_room, "the state folder", "the disk is full"},
    {use_up_inodes, make_room, "the state folder", "the disk is full"},
    {make_state_disk_read_only, uncover_state_disk, "the state folder", "the disk is read-only"},
    {make_cache_read_only, uncover_cache, "the cache /", "the disk is read-only"},
    {make_cache_empty_and_read_only, uncover_cache, "the cache /", "the disk is read-only"},
    {put_file_in_place_of_cache, delete_cache, "the cache /", "Not a directory"},
    {make_own_cache_read_only, uncover_own_cache, "the cache of tenant", "the disk is read-only"},
};

static void run_module(uint32_t number)
{
    struct session session = open_bare_session();
    assert_runs_and_unload(&session, load(&session, number), number);
    session_close(&session);
}

static void assert_named(const char *subject, const char *cause)
{
    wait_until(daemon_metric(&server, "xpud_state_writable", "") == 0);
    const char *status = XPUCTL(&server, "status")->output;
    assert_contains(status, subject);
    assert_contains(status, cause);
    assert_contains(XPUCTL(&server, "status", "--json")->output, cause);
    assert_contains(daemon_http_get(&server, "/healthz"), " 200 ");
}

START_TEST(the_status_names_trouble_for_as_long_as_it_lasts)
{
    start(false);
    run_module(1);
    ck_assert_double_eq(daemon_metric(&server, "xpud_state_writable", ""), 1);
    wait_until(daemon_metric(&server, "xpud_history_rows_total", "") == 1);
    named_troubles[_i].begin();
    assert_named(named_troubles[_i].subject, named_troubles[_i].cause);
    daemon_stop(&server);

    start(false);
    run_module(2);
    assert_named(named_troubles[_i].subject, named_troubles[_i].cause);
    named_troubles[_i].end();
    wait_until(daemon_metric(&server, "xpud_state_writable", "") == 1);
    wait_until(strstr(XPUCTL(&server, "status", "--json")->output, "\"healthy\": true"));
    assert_contains(XPUCTL(&server, "profile", "--kernel", "k", "--json")->output, "\"count\": 2,");
    daemon_stop(&server);
}
END_TEST

/* ---- Where the CPU device keeps its code ---- */

static size_t count_matches(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

START_TEST(loaded_code_leaves_no_file)
{
    start(false);
    struct session session = open_bare_session();
    xpud_module *module = load(&session, 1);
    ck_assert_uint_eq(count_matches(SHARED_MEMORY "/*/*"), 0);
    assert_runs_and_unload(&session, module, 1);
    session_close(&session);
    daemon_stop(&server);
}
END_TEST

START_TEST(code_runs_whatever_is_wrong_with_shared_memory)
{
    if (_i == 0)
        shrink_and_fill(SHARED_MEMORY);
    else
        restrict_folder(SHARED_MEMORY, _i == 1 ? MS_NOEXEC : MS_RDONLY);
    start(false);
    struct session session = open_bare_session();
    assert_runs_and_unload(&session, load(&session, 1), 1);
    session_close(&session);
    daemon_stop(&server);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("disk_trouble");
    if (!namespaces_work() || !test_has_compiler()) {
        test_skip("disk_trouble", "it needs a mount namespace and a compiler");
        return suite;
    }
    TCase *tcase = test_case(suite, "troubles");
    tcase_add_checked_fixture(tcase, set_up, NULL);
    tcase_add_loop_test(tcase, trouble_costs_no_job_without_the_sandbox, 0, LENGTH(troubles));
    if (test_sandbox_works())
        tcase_add_loop_test(tcase, trouble_costs_no_job_in_the_sandbox, 0, LENGTH(troubles));
    else
        test_skip("trouble_costs_no_job_in_the_sandbox", "bubblewrap does not work here");

    tcase = test_case(suite, "status");
    tcase_add_checked_fixture(tcase, set_up, NULL);
    tcase_add_loop_test(tcase, the_status_names_trouble_for_as_long_as_it_lasts, 0,
                        LENGTH(named_troubles));

    if (!test_device_is_cpu()) {
        test_skip("code", "only the CPU device loads code from files");
        return suite;
    }
    tcase = test_case(suite, "code");
    tcase_add_checked_fixture(tcase, set_up, NULL);
    tcase_add_test(tcase, loaded_code_leaves_no_file);
    tcase_add_loop_test(tcase, code_runs_whatever_is_wrong_with_shared_memory, 0, 3);
    return suite;
}
