#include "tests/harness/busy.h"

#include <signal.h>
#include <stdio.h>

#include "proto/transport/wire.h"

/* More than any GPU runs at a time on one compute unit. */
#define GROUPS_PER_UNIT 64

struct held_kernel hold_device_except(const struct session *session, xpud_queue *queue,
                                      uint32_t taken_units)
{
    xpud_module *module;
    const xpud_kernel *kernel;
    struct path bundle = test_build_path("tests/kernels/filling.xpb");
    assert_ok(xpud_module_load_file(session->context, bundle.text, NULL, &module));
    assert_ok(xpud_module_find_kernel(module, "fill_device", &kernel));
    uint32_t *flags = session_alloc(session, XPUD_MEMORY_SHARED, 2 * sizeof *flags);
    flags[0] = flags[1] = 0;

    const uint32_t units = xpud_context_device(session->context)->properties->max_compute_units;
    const xpud_range range = {1, .local = {64}, .global = {64ULL * GROUPS_PER_UNIT * units}};
    struct held_kernel hold = {.flags = flags};
    assert_ok(xpud_launch(queue, kernel, &range, ARGS(xpud_arg_pointer(flags)), &hold.event));
    wait_until(hold.flags[1] >= units - taken_units);
    xpud_module_unload(module);
    return hold;
}

struct held_kernel hold_whole_device(const struct session *session, xpud_queue *queue)
{
    return hold_device_except(session, queue, 0);
}

uint32_t *counter_new(const struct session *session)
{
    uint32_t *counter = session_alloc(session, XPUD_MEMORY_SHARED, sizeof *counter);
    *counter = 0;
    return counter;
}

xpud_event counter_increment(const struct session *session, xpud_queue *queue, uint32_t *counter)
{
    return session_launch(session, queue, "increment", ARGS(xpud_arg_pointer(counter)));
}

size_t count_recorded(const char *kernel, const char *status)
{
    Xpud__Reply *reply = daemon_jobs(&shared_daemon, 10000);
    size_t count = 0;
    for (size_t i = 0; i < reply->jobs->n_jobs; i++) {
        const Xpud__JobRow *row = reply->jobs->jobs[i];
        count += strcmp(row->kernel, kernel) == 0 && strcmp(row->status, status) == 0;
    }
    message_free(reply);
    return count;
}

double count_restarts(void)
{
    return daemon_metric(&shared_daemon, "xpud_worker_restarts_total", "");
}

static bool is_suspended(int pid)
{
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *stat = fopen(text, "re");
    ck_assert(stat && fgets(text, sizeof text, stat));
    fclose(stat);
    return strstr(text, ") T ") != NULL;
}

void suspend_process(int pid)
{
    ck_assert_int_eq(kill(pid, SIGSTOP), 0);
    wait_until(is_suspended(pid));
}
