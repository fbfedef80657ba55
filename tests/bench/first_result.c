/*
 * How long a new process waits for its first result. Both sides load compiled kernels from a file,
 * allocate one word of pinned memory, open a queue, run a kernel and compare what it wrote. xpud
 * connects to a warm worker that has no other client; the baseline starts the driver and creates
 * a context, on a device that the worker keeps awake. Neither side's teardown counts.
 */
#include "tests/bench/first_result.h"

#include <dlfcn.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "proto/text.h"
#include "proto/util.h"
#include "tests/bench/bench.h"

enum figure {
    FROM_FIRST_CALL,
    FROM_EXEC,
};

struct times {
    uint64_t first_call_ns;
    uint64_t result_ns;
};

bool first_result_child(char *const args[FIRST_RESULT_ARGS], struct failure *failure)
{
    struct target target;
    const struct side *side = side_find(args[0], failure);
    if (!side || !target_init(&target, args[1], failure))
        return false;
    if (text_parse_uuid_prefix(args[2], target.uuid) != 2 * UUID_BYTES)
        return fail(failure, INVALID_ARGUMENT, "%s is not a UUID", args[2]);
    /* libxpud was linked before the clock starts, so the driver's library is too. */
    if (side->library && !dlopen(side->library, RTLD_NOW | RTLD_LOCAL))
        return fail(failure, NO_DEVICE, "%s", dlerror());

    struct times times = {.first_call_ns = monotonic_ns()};
    struct session *session = side->open(&target, 1, failure);
    if (!session)
        return false;
    bool correct = session_check(session, (uint32_t)times.first_call_ns, failure);
    times.result_ns = monotonic_ns();
    side->close(session);
    return correct && file_write_fd(STDOUT_FILENO, &times, sizeof times, failure);
}

/* Returns an errno value, as posix_spawn does. */
static int spawn(const struct bench *bench, const struct side *side, int output, pid_t *pid)
{
    struct short_text uuid = text_uuid(bench->target.uuid);
    const char *argv[] = {"xpud-bench",  FIRST_RESULT_OPTION, side->name,
                          bench->folder, uuid.text,           NULL};
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawn(pid, "/proc/self/exe", &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool run_child(const struct bench *bench, const struct side *side, int output,
                      struct times *times, struct failure *failure)
{
    pid_t pid;
    int status;
    int error = spawn(bench, side, output, &pid);
    if (error)
        return fail(failure, SYSTEM, "cannot start a process: %s", strerror(error));
    if (waitpid(pid, &status, 0) < 0)
        return fail_errno(failure, "cannot wait for a process");
    return (status == 0 && pread(output, times, sizeof *times, 0) == sizeof *times) ||
           fail(failure, SYSTEM, "the new process got no result");
}

static bool measure(struct bench *bench, enum contender contender, double figures[MAX_FIGURES],
                    struct failure *failure)
{
    int output = memfd_new("times", failure);
    if (output < 0)
        return false;
    struct times times;
    uint64_t exec_ns = monotonic_ns();
    bool ran = run_child(bench, bench_side(bench, contender), output, &times, failure);
    close(output);
    if (!ran)
        return false;
    figures[FROM_FIRST_CALL] = (double)(times.result_ns - times.first_call_ns);
    figures[FROM_EXEC] = (double)(times.result_ns - exec_ns);
    return true;
}

const struct experiment experiment_first_result = {
    measure,
    {
        {"first_result",
         "in a new process: connect (direct: start the driver and create a context), load compiled "
         "kernels, allocate, open a queue, launch, wait, compare",
         FROM_FIRST_CALL, UNIT_NS, CONTENDER_DIRECT_UNTIMED},
        {"first_result_from_exec", "the same, with the start of the process and dynamic linking",
         FROM_EXEC, UNIT_NS, CONTENDER_DIRECT_UNTIMED},
    },
};
