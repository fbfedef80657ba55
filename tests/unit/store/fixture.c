#include "tests/unit/store/fixture.h"

#include <stdio.h>

#include "proto/base/file.h"
#include "proto/base/util.h"

const struct job_origin sample_origin = {
    .client = 7,
    .pid = 4242,
    .program = "blender",
    .tenant = "render",
    .device = 1,
    .device_uuid = "00112233-4455-6677-8899-aabbccddeeff",
    .device_name = "Some GPU",
};

struct job_record sample_job(const struct job_origin *origin)
{
    return (struct job_record){
        .origin = origin,
        .queue = 3,
        .kind = JOB_KIND_KERNEL,
        .kernel = "saxpy",
        .global = {1ULL << 33, 2, 1},
        .local = {64, 2, 1},
        .submitted_ns = 1700000000000000000,
        .measured = true,
        .started_ns = 1700000000000000500,
        .duration_ns = 25,
    };
}

struct path state_folder(void)
{
    return test_scratch_path("state");
}

struct path state_file(const char *name)
{
    char relative[256];
    snprintf(relative, sizeof relative, "state/%s", name);
    return test_scratch_path(relative);
}

sqlite3 *outside_open(const char *name)
{
    sqlite3 *connection = NULL;
    struct path path = state_file(name);
    ck_assert_int_eq(sqlite3_open(path.text, &connection), SQLITE_OK);
    sqlite3_busy_timeout(connection, 60000);
    return connection;
}

static int print_row(void *out, int count, char **values, UNUSED char **names)
{
    for (int i = 0; i < count; i++)
        fprintf(out, "%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
    return 0;
}

const char *outside_run(sqlite3 *connection, const char *statements)
{
    static char rows[4096];
    rows[0] = '\0';
    FILE *out = fmemopen(rows, sizeof rows, "w");
    ck_assert_ptr_nonnull(out);
    int result = sqlite3_exec(connection, statements, print_row, out, NULL);
    fclose(out);
    ck_assert_msg(result == SQLITE_OK, "%s: %s", statements, sqlite3_errmsg(connection));
    return rows;
}

const char *outside_query(const char *statements)
{
    sqlite3 *connection = outside_open("xpud.db");
    const char *rows = outside_run(connection, statements);
    sqlite3_close(connection);
    return rows;
}

void log_capture(void)
{
    struct path path = test_scratch_path("log");
    FILE *log = fopen(path.text, "we");
    ck_assert_ptr_nonnull(log);
    dup2(fileno(log), STDERR_FILENO);
    fclose(log);
}

int log_count(const char *part)
{
    struct failure failure;
    struct blob log = {0};
    struct path path = test_scratch_path("log");
    assert_succeeds(file_read(path.text, 1 << 20, &log, &failure));
    int count = 0;
    for (const char *at = (const char *)log.data; at && (at = strstr(at, part)); at++)
        count++;
    blob_fini(&log);
    return count;
}
