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

/* The test's kernel has the parameters of the built-in one of this name, so either will do. */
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

/* The state of the child process that runs the steps. Its exit frees all of this. */
struct self_test {
    const char *socket_path;
    uint32_t device;
    xpud_context *context;
    xpud_queue *queue;
    const xpud_kernel *kernel;
    float *blocks[LENGTH(kinds)];
    float *ramp; /* device memory that holds 0, 1, 2 ... */
    float values[COUNT];
    const char *outcome; /* what to report if the current step succeeds */
};

/* ---- The steps. Every value is a small whole number, and so exact. ---- */

static bool check_block(struct self_test *test, size_t kind, float first, float step,
                        struct failure *failure)
{
    const float *values = test->blocks[kind];
    if (kinds[kind].kind == XPUD_MEMORY_DEVICE) {
        if (!library_ok(xpud_copy(test->queue, test->values, values, BYTES, NULL), failure))
            return false;
        values = test->values;
    }
    if (!library_ok(xpud_queue_wait(test->queue, XPUD_FOREVER), failure))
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

static bool open_context(struct self_test *test, struct failure *failure)
{
    xpud_connection *connection;
    test->outcome = "a worker took a context and a queue";
    return library_ok(xpud_connect(test->socket_path, &connection), failure) &&
           library_ok(xpud_context_open(connection, test->device, NULL, &test->context), failure) &&
           library_ok(xpud_queue_open(test->context, NULL, &test->queue), failure) &&
           library_ok(xpud_queue_set_label(test->queue, LABEL), failure);
}

static bool allocate(struct self_test *test, struct failure *failure)
{
    test->outcome = "host, device and shared memory came zeroed";
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        void *block;
        if (!library_ok(xpud_alloc(test->context, kinds[i].kind, BYTES, &block), failure)) {
            failure_prefix(failure, "%s memory", kinds[i].name);
            return false;
        }
        test->blocks[i] = block;
        if (!check_block(test, i, 0, 0, failure))
            return false;
    }
    return true;
}

static bool copy(struct self_test *test, struct failure *failure)
{
    test->outcome = "data reached the device, and each kind of memory from there";
    for (size_t i = 0; i < COUNT; i++)
        test->values[i] = (float)i;
    void *ramp;
    if (!library_ok(xpud_alloc(test->context, XPUD_MEMORY_DEVICE, BYTES, &ramp), failure) ||
        !library_ok(xpud_copy(test->queue, ramp, test->values, BYTES, NULL), failure))
        return false;
    test->ramp = ramp;
    memset(test->values, 0, BYTES);
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if (!library_ok(xpud_copy(test->queue, test->blocks[i], ramp, BYTES, NULL), failure) ||
            !check_block(test, i, 0, 1, failure))
            return false;
    }
    return true;
}

static float fill_value(size_t kind)
{
    return (float)(1001 + kind);
}

static bool fill(struct self_test *test, struct failure *failure)
{
    test->outcome = "a pattern filled each kind of memory";
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        float value = fill_value(i);
        if (!library_ok(xpud_fill(test->queue, test->blocks[i], &value, sizeof value, BYTES, NULL),
                        failure) ||
            !check_block(test, i, value, 0, failure))
            return false;
    }
    return true;
}

static bool load_module(struct self_test *test, struct failure *failure)
{
    xpud_module *module;
    xpud_status status =
        xpud_module_load(test->context, "doctor.cl", source, strlen(source), NULL, &module);
    if (status == XPUD_OK) {
        test->outcome = xpud_module_get_info(module)->cached
                            ? "a kernel in OpenCL C came from the cache"
                            : "a kernel was compiled from OpenCL C";
    } else if (status == XPUD_ERROR_UNSUPPORTED) {
        test->outcome = "a built-in kernel was loaded, since the daemon has no compiler";
        status = xpud_module_load_builtin(test->context, &module);
    }
    return library_ok(status, failure) &&
           library_ok(xpud_module_find_kernel(module, KERNEL, &test->kernel), failure);
}

static bool launch(struct self_test *test, struct failure *failure)
{
    test->outcome = "it gave right results in each kind of memory";
    const xpud_range range = {.dimensions = 1, .global = {COUNT}};
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        const xpud_arg args[] = {xpud_arg_pointer(test->blocks[i]), xpud_arg_pointer(test->ramp),
                                 xpud_arg_f32(FACTOR), xpud_arg_u64(COUNT)};
        if (!library_ok(xpud_launch(test->queue, test->kernel, &range, args, LENGTH(args), NULL),
                        failure) ||
            !check_block(test, i, fill_value(i), FACTOR, failure))
            return false;
    }
    return true;
}

static const struct step {
    const char *name;
    bool (*run)(struct self_test *test, struct failure *failure);
} steps[] = {
    {"context", open_context}, {"memory", allocate}, {"copy", copy}, {"fill", fill},
    {"module", load_module},   {"kernel", launch},
};

/* ---- The two processes ---- */

/* The child sends the parent one such packet for each step. */
struct step_result {
    bool ok;
    char message[sizeof((struct failure *)NULL)->message];
};

static _Noreturn void run_steps(const char *socket_path, uint32_t device, int socket)
{
    static struct self_test test;
    test.socket_path = socket_path;
    test.device = device;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    unsetenv("XPUD_NO_PINNED"); /* the test is of the device's own pinned memory */
    struct step_result result = {.ok = true};
    for (size_t i = 0; i < LENGTH(steps) && result.ok; i++) {
        struct failure failure;
        uint64_t started_ns = monotonic_ns();
        result.ok = steps[i].run(&test, &failure);
        snprintf(result.message, sizeof result.message, "%s (%s)",
                 result.ok ? test.outcome : failure.message,
                 text_duration(monotonic_ns() - started_ns).text);
        if (send(socket, &result, sizeof result, MSG_NOSIGNAL) < 0)
            break;
    }
    _exit(0);
}

static struct step_result await_step_result(int socket, uint64_t started_ns, uint64_t timeout_ns)
{
    struct step_result result = {0};
    struct pollfd ready = {socket, POLLIN, 0};
    struct timespec left =
        timespec_from_ns(timeout_ns - MIN(monotonic_ns() - started_ns, timeout_ns));
    if (TEMP_FAILURE_RETRY(ppoll(&ready, 1, &left, NULL)) == 0)
        snprintf(result.message, sizeof result.message,
                 "not done after %s; the device is stuck or busy, or needs a longer --timeout",
                 text_duration(timeout_ns).text);
    else if (recv(socket, &result, sizeof result, MSG_DONTWAIT) != sizeof result)
        result = (struct step_result){false, "the testing process ended without a result"};
    return result;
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
    struct step_result result = {.ok = child > 0};
    for (size_t i = 0; i < LENGTH(steps) && result.ok; i++) {
        progress_begin("Testing:", steps[i].name);
        result = await_step_result(ends[0], started_ns, timeout_ns);
        progress_end();
        findings_add(findings, result.ok ? RESULT_OK : RESULT_FAILED, steps[i].name, "%s",
                     result.message);
    }
    close_fd(&ends[0]);
    if (child > 0) {
        kill(child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
}
