/* A real daemon confines its workers and compilers. The unit test has what confinement means. */
#include "tests/harness/session.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/tools/tool_search.h"
#include "tests/harness/raw.h"

#define KERNEL "kernel void nothing(void) {}\n"

static xpud_status load(const struct session *session, const char *source)
{
    xpud_module *module;
    return xpud_module_load(session->context, "test.cl", source, strlen(source), NULL, &module);
}

static struct path existing_database(const struct daemon *daemon)
{
    struct path path = daemon_database(daemon);
    ck_assert_int_eq(access(path.text, R_OK), 0);
    return path;
}

static bool is_seen_by(int pid, const char *path)
{
    char inside[PATH_MAX];
    snprintf(inside, sizeof inside, "/proc/%d/root%s", pid, path);
    return access(inside, F_OK) == 0;
}

START_TEST(the_worker_sees_none_of_the_daemons_files_or_a_users)
{
    int worker = daemon_worker_pid(&shared_daemon);
    ck_assert(is_seen_by(worker, test_build_path("libexec/xpud/xpud-worker").text));
    ck_assert(!is_seen_by(worker, existing_database(&shared_daemon).text));
    ck_assert(!is_seen_by(worker, shared_daemon.socket.text));
    ck_assert(!is_seen_by(worker, shared_daemon.log.text));
    ck_assert(!is_seen_by(worker, test_write_file("notes", "x", 1).text));
}
END_TEST

/* libxpud would read the file with its own rights, so this client sends the source alone. */
START_TEST(an_include_of_the_database_or_a_users_file_is_not_found)
{
    struct path path =
        _i == 0 ? existing_database(&shared_daemon) : test_write_file("notes", "\n", 1);
    char source[2 * PATH_MAX];
    int size = snprintf(source, sizeof source, "#include \"%s\"\n" KERNEL, path.text);
    struct raw_client client = raw_client_open(&shared_daemon);
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = client.context;
    raw_send_source(client.socket, &RAW_REQUEST(LOAD_MODULE, load_module, &handle), "test.cl",
                    source, (size_t)size);
    Xpud__Reply *reply = raw_receive(client.socket, &xpud__reply__descriptor, NULL);
    ck_assert(reply && reply->failure && reply->failure->code == XPUD__CODE__BUILD_FAILED);
    assert_contains(reply->failure->message, "not found");
    message_free(reply);
    close(client.socket);
}
END_TEST

/* clang is shown only the client's headers in any case. A script in its place shows the sandbox. */
START_TEST(a_tool_in_a_named_folder_runs_and_cannot_see_the_database)
{
    struct daemon server;
    struct session session;
    daemon_init(&server, "tools");
    char script[2 * PATH_MAX];
    snprintf(script, sizeof script,
             "#!/bin/sh\nif [ -e '%s' ]; then echo in sight; else echo hidden; fi >&2\n"
             "exit 1\n",
             daemon_database(&server).text);
    ck_assert_int_eq(chmod(test_write_text("bin/" TOOL_CLANG, script).text, 0700), 0);
    char folders[2 * PATH_MAX];
    snprintf(folders, sizeof folders, "%s:/usr/bin:/usr/lib/clc", test_scratch_path("bin").text);

    setenv("XPUD_TOOL_PATH", folders, 1);
    daemon_start(&server, NULL);
    session_open(&session, &server);
    existing_database(&server);
    assert_status(load(&session, "/* for the script */\n" KERNEL), XPUD_ERROR_BUILD_FAILED,
                  "hidden");
    session_close(&session);
    daemon_stop(&server);
}
END_TEST

START_TEST(a_relative_state_folder_works)
{
    struct daemon server;
    struct session session;
    daemon_init(&server, "relative");
    ck_assert_int_eq(chdir(test_scratch_path("relative/start/").text), 0);
    strcpy(server.state_dir.text, "../state");
    daemon_start(&server, NULL);
    session_open(&session, &server);
    session_assert_marked(&session, session_make_marked(&session, 7), 7);
    session_close(&session);
    daemon_stop(&server);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sandbox");
    if (!test_sandbox_works()) {
        test_skip("sandbox", "bubblewrap is missing, or may not make namespaces");
        return suite;
    }
    TCase *shared = session_case(suite, "shared");
    tcase_add_test(shared, the_worker_sees_none_of_the_daemons_files_or_a_users);
    TCase *own = test_case(suite, "own");
    tcase_add_test(own, a_relative_state_folder_works);
    if (access("/usr/bin/" TOOL_CLANG, X_OK) != 0) {
        test_skip("compiler", TOOL_CLANG " is not installed");
        return suite;
    }
    tcase_add_loop_test(shared, an_include_of_the_database_or_a_users_file_is_not_found, 0, 2);
    tcase_add_test(own, a_tool_in_a_named_folder_runs_and_cannot_see_the_database);
    return suite;
}
