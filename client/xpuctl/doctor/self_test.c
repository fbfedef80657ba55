#include "client/xpuctl/doctor/self_test.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/xpuctl/base/library.h"
#include "client/xpuctl/output/progress.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define LABEL "xpuctl doctor"
#define COUNT 4096
#define BYTES (COUNT * sizeof(float))
#define FACTOR 3.0F

/* It takes what the built-in kernel of that name takes, so that either will do. */
#define KERNEL "axpy_f32"
static const char source[] =
    "kernel void " KERNEL "(global float *y, global const float *x, float a, ulong n)\n"
    "{\n"
    "    if (get_global_id(0) < n)\n"
    "        y[get_global_id(0)] += a * x[get_global_id(0)];\n"
    "}\n";

static const struct {
    xpud_memory_kind kind;
    const char *name;
} kinds[] = {
    {XPUD_MEMORY_HOST, "host"},
    {XPUD_MEMORY_DEVICE, "device"},
    {XPUD_MEMORY_SHARED, "shared"},
};

/* The child's. Its exit frees all of this. */
struct trial {
    const char *socket_path;
    uint32_t device;
    xpud_context *context;
    xpud_queue *queue;
    const xpud_kernel *kernel;
    float *blocks[LENGTH(kinds)];
    float *ramp; /* device memory that holds 0, 1, 2 ... */
    float values[COUNT];
    const char *outcome; /* of the step that succeeded last */
};

/* ---- The steps. Every value is a small whole number, and so exact. ---- */

static bool check_block(struct trial *trial, size_t kind, float first, float step,
                        struct failure *failure)
{
    const float *values = trial->blocks[kind];
    if (kinds[kind].kind == XPUD_MEMORY_DEVICE) {
        if (!library_ok(xpud_copy(trial->queue, trial->values, values, BYTES, NULL), failure))
            return false;
        values = trial->values;
    }
    if (!library_ok(xpud_queue_wait(trial->queue, XPUD_FOREVER), failure))
        return false;
    for (size_t i = 0; i < COUNT; i++) {
        float expected = first + step * (float)i;
        if (values[i] != expected)
            return fail(failure, DEVICE_FAULT,
                        "wrong result: element %zu of %s memory is %g, not %g", i, kinds[kind].name,
                        values[i], expected);
    }
    return true;
}

static bool open_context(struct trial *trial, struct failure *failure)
{
    xpud_connection *connection;
    trial->outcome = "a worker took a context and a queue";
    return library_ok(xpud_connect(trial->socket_path, &connection), failure) &&
           library_ok(xpud_context_open(connection, trial->device, NULL, &trial->context),
                      failure) &&
           library_ok(xpud_queue_open(trial->context, NULL, &trial->queue), failure) &&
           library_ok(xpud_queue_set_label(trial->queue, LABEL), failure);
}

static bool allocate(struct trial *trial, struct failure *failure)
{
    trial->outcome = "host, device and shared memory came zeroed";
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        void *block;
        if (!library_ok(xpud_alloc(trial->context, kinds[i].kind, BYTES, &block), failure)) {
            failure_prefix(failure, "%s memory", kinds[i].name);
            return false;
        }
        trial->blocks[i] = block;
        if (!check_block(trial, i, 0, 0, failure))
            return false;
    }
    return true;
}

static bool copy(struct trial *trial, struct failure *failure)
{
    trial->outcome = "data reached the device, and each kind of memory from there";
    for (size_t i = 0; i < COUNT; i++)
        trial->values[i] = (float)i;
    void *ramp;
    if (!library_ok(xpud_alloc(trial->context, XPUD_MEMORY_DEVICE, BYTES, &ramp), failure) ||
        !library_ok(xpud_copy(trial->queue, ramp, trial->values, BYTES, NULL), failure))
        return false;
    trial->ramp = ramp;
    memset(trial->values, 0, BYTES);
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if (!library_ok(xpud_copy(trial->queue, trial->blocks[i], ramp, BYTES, NULL), failure) ||
            !check_block(trial, i, 0, 1, failure))
            return false;
    }
    return true;
}

static float fill_value(size_t kind)
{
    return (float)(1001 + kind);
}

static bool fill(struct trial *trial, struct failure *failure)
{
    trial->outcome = "a pattern filled each kind of memory";
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        float value = fill_value(i);
        if (!library_ok(
                xpud_fill(trial->queue, trial->blocks[i], &value, sizeof value, BYTES, NULL),
                failure) ||
            !check_block(trial, i, value, 0, failure))
            return false;
    }
    return true;
}

static bool load_module(struct trial *trial, struct failure *failure)
{
    xpud_module *module;
    xpud_status status =
        xpud_module_load(trial->context, "doctor.cl", source, strlen(source), NULL, &module);
    if (status == XPUD_OK) {
        trial->outcome = xpud_module_get_info(module)->cached
                             ? "a kernel in OpenCL C came from the cache"
                             : "a kernel was compiled from OpenCL C";
    } else if (status == XPUD_ERROR_UNSUPPORTED) {
        trial->outcome = "a built-in kernel was loaded, since the daemon has no compiler";
        status = xpud_module_load_builtin(trial->context, &module);
    }
    return library_ok(status, failure) &&
           library_ok(xpud_module_find_kernel(module, KERNEL, &trial->kernel), failure);
}

static bool launch(struct trial *trial, struct failure *failure)
{
    trial->outcome = "it gave right results in each kind of memory";
    const xpud_range range = {.dimensions = 1, .global = {COUNT}};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        const xpud_arg args[] = {xpud_arg_pointer(trial->blocks[i]), xpud_arg_pointer(trial->ramp),
                                 xpud_arg_f32(FACTOR), xpud_arg_u64(COUNT)};
        if (!library_ok(xpud_launch(trial->queue, trial->kernel, &range, args, LENGTH(args), NULL),
                        failure) ||
            !check_block(trial, i, fill_value(i), FACTOR, failure))
            return false;
    }
    return true;
}

static const struct step {
    const char *name;
    bool (*run)(struct trial *trial, struct failure *failure);
} steps[] = {
    {"context", open_context}, {"memory", allocate}, {"copy", copy}, {"fill", fill},
    {"module", load_module},   {"kernel", launch},
};

/* ---- The two processes ---- */

/* One packet for each step. */
struct step_result {
    bool ok;
    char message[sizeof((struct failure *)NULL)->message];
};

static _Noreturn void run_steps(const char *socket_path, uint32_t device, int socket)
{
    static struct trial trial;
    trial.socket_path = socket_path;
    trial.device = device;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    unsetenv("XPUD_NO_PINNED"); /* it is the device's host memory that is on trial */
    struct step_result verdict = {.ok = true};
    for (size_t i = 0; i < LENGTH(steps) && verdict.ok; i++) {
        struct failure failure;
        uint64_t started_ns = monotonic_ns();
        verdict.ok = steps[i].run(&trial, &failure);
        snprintf(verdict.message, sizeof verdict.message, "%s (%s)",
                 verdict.ok ? trial.outcome : failure.message,
                 text_duration(monotonic_ns() - started_ns).text);
        if (send(socket, &verdict, sizeof verdict, MSG_NOSIGNAL) < 0)
            break;
    }
    _exit(0);
}

static struct step_result await_verdict(int socket, uint64_t started_ns, uint64_t timeout_ns)
{
    struct step_result verdict = {0};
    struct pollfd ready = {socket, POLLIN, 0};
    struct timespec left =
        timespec_from_ns(timeout_ns - MIN(monotonic_ns() - started_ns, timeout_ns));
    if (TEMP_FAILURE_RETRY(ppoll(&ready, 1, &left, NULL)) == 0)
        snprintf(verdict.message, sizeof verdict.message,
                 "not done after %s; the device is stuck or busy, or needs a longer --timeout",
                 text_duration(timeout_ns).text);
    else if (recv(socket, &verdict, sizeof verdict, MSG_DONTWAIT) != sizeof verdict)
        verdict = (struct step_result){false, "the testing process ended without a result"};
    return verdict;
}

void self_test_run(const char *socket_path, uint32_t device, uint64_t timeout_ns,
                   struct findings *findings)
{
    int ends[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child == 0)
        run_steps(socket_path, device, ends[1]);
    if (child < 0)
        findings_add(findings, RESULT_FAILED, steps[0].name, "cannot start the test: %s",
                     strerror(errno));
    close_fd(&ends[1]);

    uint64_t started_ns = monotonic_ns();
    struct step_result verdict = {.ok = child > 0};
    for (size_t i = 0; i < LENGTH(steps) && verdict.ok; i++) {
        progress_begin("Testing:", steps[i].name);
        verdict = await_verdict(ends[0], started_ns, timeout_ns);
        progress_end();
        findings_add(findings, verdict.ok ? RESULT_OK : RESULT_FAILED, steps[i].name, "%s",
                     verdict.message);
    }
    close_fd(&ends[0]);
    if (child > 0) {
        kill(child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
}
