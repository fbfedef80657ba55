/* `xpuctl run` on a source that no cache has seen, and then again. Each is a whole process. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "proto/base/prefix.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"
#include "tests/bench/fixture/process.h"

#define MAX_ARRAY_BYTES 4096

enum {
    FIRST,
    WARM,
};

struct paths {
    char program[PATH_MAX];
    char source[64];
    char array[64];
};

static bool check_array(const char *path, uint32_t expected, struct failure *failure)
{
    struct blob file;
    if (!file_read(path, MAX_ARRAY_BYTES, &file, failure))
        return false;
    bool right = file.size >= sizeof expected &&
                 memcmp(file.data + file.size - sizeof expected, &expected, sizeof expected) == 0;
    blob_fini(&file);
    unlink(path);
    return right || fail(failure, SYSTEM, "xpuctl saved a wrong result");
}

static bool time_run(const struct target *target, const struct paths *paths, uint32_t expected,
                     double *ns, struct failure *failure)
{
    char out[96];
    snprintf(out, sizeof out, "out:u4:1=%s", paths->array);
    struct short_text uuid = text_uuid(target->uuid);
    const char *argv[] = {paths->program, "--socket", target->socket, "run", paths->source, "mark",
                          "--device",     uuid.text,  "--global",     "1",   out,           NULL};
    int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (output < 0)
        return fail_errno(failure, "cannot open /dev/null");
    uint64_t begun_ns = monotonic_ns();
    pid_t pid = process_spawn(argv, -1, output, failure);
    close(output);
    if (!pid)
        return false;
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || status != 0)
        return fail(failure, SYSTEM, "xpuctl run failed");
    *ns = (double)(monotonic_ns() - begun_ns);
    return check_array(paths->array, expected, failure);
}

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    const struct target *target = state->bench->target;
    struct paths paths;
    snprintf(paths.source, sizeof paths.source, "%s/mark.cl", target->folder);
    snprintf(paths.array, sizeof paths.array, "%s/mark.npy", target->folder);
    uint32_t mark = (uint32_t)monotonic_ns() | 1;
    char source[96];
    snprintf(source, sizeof source, "kernel void mark(global uint *out) { *out = %uu; }\n", mark);
    /* The session keeps the start of a worker out of the first run. */
    return contender_session(state, (struct session_options){0}, failure) &&
           prefix_path("bin/xpuctl", paths.program, failure) &&
           write_whole_file(paths.source, source, strlen(source), failure) &&
           time_run(target, &paths, mark, &turn->figures[FIRST], failure) &&
           time_run(target, &paths, mark, &turn->figures[WARM], failure);
}

const struct experiment experiment_warm_run = {
    .name = "warm_run",
    .measure = measure,
    .scope = SCOPE_CPU,
    .turn_limit_s = 12,
    .max_rounds = 5,
    .no_warm_up = true,
    .contenders = {{.name = "xpuctl", .route = ROUTE_XPUD, .timing = TIMING_JOBS}},
    .rows =
        {
            {.name = "warm_run",
             .description = "xpuctl run of a one-line OpenCL C kernel, from the start of the "
                            "process to its end; against its first run, which compiles",
             .unit = UNIT_NS,
             .xpud = {0, WARM},
             .baseline = {0, FIRST},
             .on_cpu = {SPEED_UP_AT_LEAST, 20}},
        },
};
