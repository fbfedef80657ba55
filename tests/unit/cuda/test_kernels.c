/* Modules, launches, times and faults on a real GPU. */
#include <stdlib.h>

#include "daemon/backend/cuda/api.h"
#include "tests/unit/cuda/gpu.h"

#define GATE_TIMEOUT_NS (5 * NS_PER_S)

static struct backend_memory host;
static volatile uint32_t *words;

static void set_up(void)
{
    gpu_open();
    gpu_compile_and_load();
    host = gpu_import(SECOND_RANGE, 2 * MIB, false);
    words = address_to_pointer(host.address);
}

static void tear_down(void)
{
    gpu_unimport(&host);
    gpu_close();
}

static void launch_store(uint64_t address, struct launch_plan plan)
{
    /* Arguments arrive end to end, and so unaligned. */
    uint8_t packed[9] = {200, 0xe8, 0x03};
    gpu_plan_value(&plan, &address, sizeof address);
    gpu_plan_value(&plan, packed, 1);
    gpu_plan_value(&plan, packed + 1, 8);
    gpu_launch(gpu.queue, KERNEL_STORE, &plan);
}

static void check_store(void)
{
    memset((void *)words, 0, host.size);
    launch_store(host.address,
                 (struct launch_plan){.group_size = {33, 1, 1}, .group_count = {2, 3, 5}});
    gpu_finish(gpu.queue);
    for (uint32_t i = 0; i < 990; i++)
        ck_assert_uint_eq(words[i], 1200 + i);
    ck_assert_uint_eq(words[990], 0);
}

START_TEST(a_cubin_and_its_ptx_both_run)
{
    set_up();
    check_store();
    ck_assert_uint_eq(gpu.kernels[KERNEL_STORE].max_group_size, 1024);
    ck_assert_uint_eq(gpu.kernels[KERNEL_STORE].group_size_multiple, 32);
    ck_assert_uint_ge(gpu.kernels[KERNEL_STACK].private_bytes, 4096);
    xpud_backend.module_unload(gpu.device, gpu.module);
    gpu_load(&(struct blob){(uint8_t *)gpu_ptx, strlen(gpu_ptx)});
    check_store();
    tear_down();
}
END_TEST

static const char own_ptx[] = ".version 6.3\n.target sm_70\n.address_size 64\n"
                              ".visible .entry kernel$a$2eb() .maxntid 64 { ret; }";

START_TEST(a_small_kernel_of_ours_is_left_for_the_worker_to_compile)
{
    struct failure failure;
    struct blob source = {(uint8_t *)own_ptx, strlen(own_ptx)};
    struct blob image;
    char *log;
    assert_succeeds(xpud_backend.compile(gpu.uuid, &source, &image, &log, &failure));
    ck_assert_str_eq((char *)image.data, own_ptx);
    ck_assert_msg(!cuda.init, "the driver was loaded");
    blob_fini(&image);
}
END_TEST

START_TEST(a_kernel_of_ours_is_found_by_its_own_name)
{
    struct failure failure;
    gpu_open();
    Xpud__Kernel kernel = {.name = "a.b"};
    struct blob ptx = {(uint8_t *)own_ptx, strlen(own_ptx)};
    assert_succeeds(gpu.module = xpud_backend.module_load(
                        gpu.device, &ptx, (Xpud__Kernel *[]){&kernel}, 1, &failure));
    ck_assert_uint_eq(kernel.max_group_size, 64);
    gpu_close();
}
END_TEST

static void assert_build_fails(const char *ptx, const char *part)
{
    struct failure failure;
    struct blob source = {(uint8_t *)ptx, strlen(ptx)};
    struct blob image;
    char *log;
    assert_fails(xpud_backend.compile(gpu.uuid, &source, &image, &log, &failure), BUILD_FAILED,
                 "cannot compile");
    assert_contains(log ? log : "", part);
    free(log);
    assert_fails(xpud_backend.module_load(gpu.device, &source, NULL, 0, &failure), BUILD_FAILED,
                 part);
}

/* Runs in a process that has linked nothing yet, like a new compiler process. */
START_TEST(an_undefined_function_fails_the_build)
{
    static const char ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
                              ".extern .func absent();\n.visible .entry k() { call absent; }";
    struct failure failure;
    struct blob source = {(uint8_t *)ptx, strlen(ptx)};
    struct blob image;
    char *log;
    gpu_find();
    assert_fails(xpud_backend.compile(gpu.uuid, &source, &image, &log, &failure), BUILD_FAILED,
                 "cannot compile");
    assert_contains(log ? log : "", "absent");
    free(log);
}
END_TEST

START_TEST(bad_modules_leave_the_device_usable)
{
    struct failure failure;
    set_up();
    assert_build_fails(".version 6.0\n.target sm_50\n.entry k() {\nfrob;\n}", "line 4");
    assert_build_fails(".version 99.0\n.target sm_50\n", "99.0");
    Xpud__Kernel kernel = {.name = "missing"};
    struct blob ptx = {(uint8_t *)gpu_ptx, strlen(gpu_ptx)};
    assert_fails(
        xpud_backend.module_load(gpu.device, &ptx, (Xpud__Kernel *[]){&kernel}, 1, &failure),
        NOT_FOUND, "kernel missing");

    struct launch_plan plan = gpu_plan();
    gpu_plan_value(&plan, &host.address, sizeof host.address);
    gpu_plan_value(&plan, &host.size, sizeof host.size);
    plan.group_size[0] = 2048;
    struct backend_job job = {JOB_KIND_KERNEL, .launch = {gpu.module, KERNEL_GATE, &plan}};
    assert_fails(xpud_backend.submit(gpu.queue, &job, 1, XPUD__TIMING__TIMING_JOBS, &failure),
                 SYSTEM, "cannot start the kernel");
    check_store();
    tear_down();
}
END_TEST

START_TEST(a_kernel_gets_all_the_local_memory_that_the_device_promises)
{
    set_up();
    uint64_t declared = gpu.kernels[KERNEL_LOCALS].local_bytes;
    ck_assert_uint_ge(declared, 100);
    uint32_t rest = (uint32_t)(gpu.local_mem_size - round_up(declared, LOCAL_ARG_ALIGNMENT)) - 128;
    uint32_t last = rest - 4;
    struct launch_plan plan = gpu_plan();
    gpu_plan_value(&plan, &host.address, sizeof host.address);
    gpu_plan_local(&plan, 4);
    gpu_plan_local(&plan, rest);
    gpu_plan_value(&plan, &last, sizeof last);
    gpu_launch(gpu.queue, KERNEL_LOCALS, &plan);
    gpu_finish(gpu.queue);
    for (uint32_t i = 0; i < 4; i++)
        ck_assert_uint_eq(words[i], i + 1);
    ck_assert_uint_eq(words[4] % LOCAL_ARG_ALIGNMENT, 0);
    tear_down();
}
END_TEST

/* The kernel runs until the test releases it, so a call that waited for it would time out. */
START_TEST(no_queue_call_waits_for_a_running_kernel)
{
    struct failure failure;
    struct backend_times times;
    set_up();
    struct backend_memory device = gpu_create(FIRST_RANGE, 2 * MIB, NULL);
    gpu_gate(gpu.queue, words, GATE_TIMEOUT_NS);

    struct backend_queue *others[16];
    for (size_t i = 0; i < LENGTH(others); i++)
        assert_succeeds(others[i] = xpud_backend.queue_open(
                            gpu.device, XPUD__PRIORITY__PRIORITY_NORMAL, &failure));
    uint64_t result = host.address + 64;
    uint32_t index = 1000;
    struct launch_plan plan = gpu_plan();
    gpu_plan_value(&plan, &result, sizeof result);
    gpu_plan_value(&plan, &index, sizeof index);
    gpu_launch(gpu.queue, KERNEL_STACK, &plan);
    uint64_t places[] = {host.address + MIB, device.address};
    uint8_t pattern[LIMIT_PATTERN_BYTES] = {0};
    for (size_t i = 0; i < BACKEND_QUEUE_DEPTH / 2 - 1; i++) {
        gpu_copy(places[i % 2], places[i / 2 % 2] + 4096, 4096);
        gpu_fill(places[i / 8 % 2], 4096, pattern, 1U << i % 8);
    }
    ck_assert_int_eq(xpud_backend.poll(gpu.queue, &times, &failure), BACKEND_RUNNING);
    assert_succeeds(xpud_backend.memory_zero(gpu.device, &device, &failure));
    for (size_t i = 0; i < LENGTH(others); i++)
        xpud_backend.queue_close(others[i]);

    words[0] = 1;
    for (size_t i = 0; i < BACKEND_QUEUE_DEPTH; i++)
        gpu_finish(gpu.queue);
    ck_assert_msg(words[1] == 0, "a call waited for the device");
    ck_assert_uint_eq(words[16], index);
    xpud_backend.memory_release(gpu.device, &device);
    tear_down();
}
END_TEST

/* The driver's own pool of streams and graphs would have to grow several times for these. */
START_TEST(new_queues_and_their_graphs_wait_for_no_running_kernel)
{
    struct failure failure;
    set_up();
    gpu_gate(gpu.queue, words, GATE_TIMEOUT_NS);
    uint64_t result = host.address + 64;
    uint32_t index = 1000;
    struct launch_plan plan = gpu_plan();
    gpu_plan_value(&plan, &result, sizeof result);
    gpu_plan_value(&plan, &index, sizeof index);
    struct backend_job jobs[8 + 16 + 32];
    for (size_t i = 0; i < LENGTH(jobs); i++)
        jobs[i] =
            (struct backend_job){JOB_KIND_KERNEL, .launch = {gpu.module, KERNEL_STACK, &plan}};

    struct backend_queue *others[40];
    for (size_t i = 0; i < LENGTH(others); i++) {
        assert_succeeds(others[i] = xpud_backend.queue_open(
                            gpu.device, XPUD__PRIORITY__PRIORITY_NORMAL, &failure));
        assert_succeeds(xpud_backend.submit(others[i], jobs, LENGTH(jobs),
                                            XPUD__TIMING__TIMING_BATCHES, &failure));
    }
    words[0] = 1;
    gpu_finish(gpu.queue);
    ck_assert_msg(words[1] == 0, "a call waited for the device");
    for (size_t i = 0; i < LENGTH(others); i++) {
        gpu_finish(others[i]);
        xpud_backend.queue_close(others[i]);
    }
    tear_down();
}
END_TEST

/* The long jobs end by the device's own timer, and together outlast several anchors. */
START_TEST(each_job_has_its_own_times)
{
    struct failure failure;
    set_up();
    struct backend_queue *other =
        xpud_backend.queue_open(gpu.device, XPUD__PRIORITY__PRIORITY_NORMAL, &failure);
    assert_succeeds(other);
    uint64_t opened_ns = monotonic_ns();
    gpu_gate(other, words + 2, GATE_TIMEOUT_NS);
    for (int round = 0; round < BACKEND_QUEUE_DEPTH; round++) {
        uint64_t before_ns = monotonic_ns();
        gpu_gate(gpu.queue, words, 10 * NS_PER_MS);
        gpu_gate(gpu.queue, words, 0);
        struct backend_times slow = gpu_finish(gpu.queue);
        struct backend_times fast = gpu_finish(gpu.queue);
        ck_assert_uint_ge(slow.duration_ns, 9 * NS_PER_MS);
        ck_assert_uint_lt(fast.duration_ns, slow.duration_ns);
        ck_assert_uint_ge(slow.started_ns, before_ns);
        ck_assert_uint_ge(fast.started_ns, slow.started_ns + slow.duration_ns);
        ck_assert_uint_le(fast.started_ns + fast.duration_ns, monotonic_ns());
    }
    words[2] = 1;
    struct backend_times whole = gpu_finish(other);
    ck_assert_uint_ge(whole.started_ns, opened_ns);
    ck_assert_uint_ge(whole.duration_ns, BACKEND_QUEUE_DEPTH * 9 * NS_PER_MS);
    xpud_backend.queue_close(other);
    tear_down();
}
END_TEST

START_TEST(a_null_pointer_loses_the_device)
{
    struct failure failure;
    struct backend_times times;
    set_up();
    launch_store(0, gpu_plan());
    enum backend_progress progress;
    do {
        progress = xpud_backend.poll(gpu.queue, &times, &failure);
    } while (progress == BACKEND_RUNNING);
    assert_fails(progress == BACKEND_DONE, DEVICE_FAULT, "CUDA_ERROR_ILLEGAL_ADDRESS");

    Xpud__Fill fill = {.destination = host.address, .size = 1, .pattern = {1, (uint8_t *)""}};
    struct backend_job job = {JOB_KIND_FILL, .fill = &fill};
    assert_fails(xpud_backend.submit(gpu.queue, &job, 1, XPUD__TIMING__TIMING_JOBS, &failure),
                 DEVICE_FAULT, "illegal memory");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda kernels");
    tcase_add_test(test_case(suite, "compiling"),
                   a_small_kernel_of_ours_is_left_for_the_worker_to_compile);
    gpu_add_test(suite, a_cubin_and_its_ptx_both_run);
    gpu_add_test(suite, a_kernel_of_ours_is_found_by_its_own_name);
    gpu_add_test(suite, an_undefined_function_fails_the_build);
    gpu_add_test(suite, bad_modules_leave_the_device_usable);
    gpu_add_test(suite, a_kernel_gets_all_the_local_memory_that_the_device_promises);
    gpu_add_test(suite, no_queue_call_waits_for_a_running_kernel);
    gpu_add_test(suite, new_queues_and_their_graphs_wait_for_no_running_kernel);
    gpu_add_test(suite, each_job_has_its_own_times);
    gpu_add_test(suite, a_null_pointer_loses_the_device);
    return suite;
}
