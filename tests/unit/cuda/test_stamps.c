/* A kernel has a stamp if it has done anything, and none while it waits for the GPU. */
#include "tests/unit/cuda/gpu.h"

#include "daemon/code/buffer.h"
#include "daemon/compiler/forms/bundle.h"

#define GATE_TIMEOUT_NS (20 * NS_PER_S)

/* Far more than a GPU runs at a time. */
#define MANY_GROUPS 16384
#define GROUP_SIZE 64

static struct device_stamps table;
static struct device_stamp *const stamp = &table.entries[5];
static struct backend_memory host;
static volatile uint32_t *words;

static void set_up(void)
{
    struct failure failure;
    gpu_open();
    assert_succeeds(xpud_backend.stamps_pin(gpu.device, &table, &failure));
    struct blob file;
    struct portable_module module;
    assert_succeeds(file_read(test_build_path("tests/kernels/stamps.xpb").text, LIMIT_MODULE_BYTES,
                              &file, &failure) &&
                    bundle_unpack(span_of_blob(&file), &module, &failure));
    const Xpud__CompiledModule *list = module.signatures;
    assert_succeeds(gpu.module = xpud_backend.module_load(gpu.device, &module.ptx, list->kernels,
                                                          list->n_kernels, &failure));
    portable_module_fini(&module);
    blob_fini(&file);
    host = gpu_import(SECOND_RANGE, 8 * MIB, false);
    words = address_to_pointer(host.address);
}

static void tear_down(void)
{
    gpu_unimport(&host);
    gpu_close();
}

/* A launch that stores 7 and up. It points into itself, so it must not be copied. */
struct store_launch {
    uint64_t address;
    struct start_gate gate;
    struct launch_plan plan;
};

static struct backend_job store_init(struct store_launch *store, uint64_t address, uint32_t groups,
                                     uint64_t sequence)
{
    static const uint64_t seven = 7;
    static const uint8_t zero = 0;
    *store =
        (struct store_launch){address, {.sequence = sequence, .device_stamp = stamp}, gpu_plan()};
    store->plan.start_gate = &store->gate;
    store->plan.group_size[0] = GROUP_SIZE;
    store->plan.group_count[0] = groups;
    gpu_plan_value(&store->plan, &store->address, sizeof store->address);
    gpu_plan_value(&store->plan, &zero, sizeof zero);
    gpu_plan_value(&store->plan, &seven, sizeof seven);
    return (struct backend_job){JOB_KIND_KERNEL,
                                .launch = {gpu.module, KERNEL_STORE, &store->plan}};
}

static void submit(const struct backend_job *jobs, size_t count)
{
    struct failure failure;
    assert_succeeds(xpud_backend.submit(gpu.queue, jobs, count, XPUD__TIMING__TIMING_BATCHES,
                                        &failure) == count);
}

/* Occupies the whole GPU with a kernel that runs until words[0] is set. */
static struct backend_queue *fill_device(void)
{
    struct failure failure;
    struct backend_queue *queue =
        xpud_backend.queue_open(gpu.device, XPUD__PRIORITY__PRIORITY_HIGH, &failure);
    assert_succeeds(queue);
    struct start_gate gate = {.sequence = 1, .device_stamp = &table.entries[0]};
    struct launch_plan plan = {
        .group_size = {GROUP_SIZE, 1, 1}, .group_count = {MANY_GROUPS, 1, 1}, .start_gate = &gate};
    const uint64_t timeout_ns = GATE_TIMEOUT_NS;
    gpu_plan_value(&plan, &host.address, sizeof host.address);
    gpu_plan_value(&plan, &timeout_ns, sizeof timeout_ns);
    gpu_launch(queue, KERNEL_GATE, &plan);
    while (atomic_load(&gate.device_stamp->begun) != 1)
        ;
    return queue;
}

START_TEST(a_waiting_launch_has_no_stamp)
{
    struct failure failure;
    struct backend_times times;
    struct store_launch store;
    set_up();
    struct backend_queue *filler = fill_device();
    struct backend_job job = store_init(&store, host.address + MIB, MANY_GROUPS, 3);
    submit(&job, 1);
    ck_assert(store.gate.accepted);
    for (int i = 0; i < 10000; i++)
        ck_assert_int_eq(xpud_backend.poll(gpu.queue, &times, &failure), BACKEND_RUNNING);
    ck_assert_uint_eq(atomic_load(&stamp->begun), 0);

    words[0] = 1;
    gpu_finish(filler);
    gpu_finish(gpu.queue);
    ck_assert_uint_eq(atomic_load(&stamp->begun), 3);
    const volatile uint32_t *stored = address_to_pointer(store.address);
    uint32_t right = 0;
    for (uint32_t i = 0; i < MANY_GROUPS * GROUP_SIZE; i++)
        right += stored[i] == 7 + i;
    ck_assert_uint_eq(right, (uint64_t)MANY_GROUPS * GROUP_SIZE);
    xpud_backend.queue_close(filler);
    tear_down();
}
END_TEST

/* The kernel runs for a time that the host's clock brackets. */
START_TEST(a_kernel_that_times_itself_agrees_with_the_host)
{
    const uint64_t timeout_ns = GATE_TIMEOUT_NS;
    set_up();
    for (uint32_t sequence = 1; sequence <= 20; sequence++) {
        struct start_gate gate = {.sequence = sequence, .device_stamp = stamp};
        struct launch_plan plan = {
            .group_size = {GROUP_SIZE, 1, 1}, .group_count = {sequence, 1, 1}, .start_gate = &gate};
        gpu_plan_value(&plan, &host.address, sizeof host.address);
        gpu_plan_value(&plan, &timeout_ns, sizeof timeout_ns);
        words[0] = 0;
        uint64_t before_ns = monotonic_ns();
        gpu_launch(gpu.queue, KERNEL_GATE, &plan);
        while (atomic_load(&stamp->begun) != sequence)
            ;
        uint64_t running_ns = monotonic_ns();
        usleep(100 * sequence);
        uint64_t released_ns = monotonic_ns();
        words[0] = 1;
        struct backend_times times = gpu_finish(gpu.queue);
        uint64_t after_ns = monotonic_ns();
        ck_assert_uint_ge(times.duration_ns, (released_ns - running_ns) * 99 / 100);
        ck_assert_uint_ge(times.started_ns, before_ns);
        ck_assert_uint_le(times.started_ns + times.duration_ns, after_ns);
    }
    tear_down();
}
END_TEST

START_TEST(a_kernel_that_faults_at_once_has_its_stamp)
{
    struct failure failure;
    struct backend_times times;
    struct store_launch store;
    set_up();
    struct backend_job job = store_init(&store, 0, MANY_GROUPS, 9);
    submit(&job, 1);
    enum backend_progress progress;
    do {
        progress = xpud_backend.poll(gpu.queue, &times, &failure);
    } while (progress == BACKEND_RUNNING);
    ck_assert_int_eq(progress, BACKEND_FAILED);
    ck_assert_uint_eq(atomic_load(&stamp->begun), 9);
}
END_TEST

/* The second round rewrites the graph that the first one made. */
START_TEST(each_launch_of_a_batch_stamps)
{
    static struct store_launch stores[BACKEND_BATCH_JOBS];
    struct backend_job jobs[BACKEND_BATCH_JOBS];
    set_up();
    for (uint64_t sequence = 0; sequence < 2 * LENGTH(jobs);) {
        for (size_t i = 0; i < LENGTH(jobs); i++) {
            jobs[i] = store_init(&stores[i], host.address, 3, ++sequence);
            stores[i].gate.follows_launch = i > 0;
        }
        submit(jobs, LENGTH(jobs));
        gpu_finish(gpu.queue);
        for (size_t i = 0; i < LENGTH(jobs); i++)
            ck_assert(stores[i].gate.accepted);
        ck_assert_uint_eq(atomic_load(&stamp->begun), sequence);
    }
    tear_down();
}
END_TEST

static bool replay_is_stamped(struct backend_recording *recording, uint64_t sequence)
{
    struct start_gate gate = {.sequence = sequence, .device_stamp = stamp};
    submit(&(struct backend_job){JOB_KIND_REPLAY, .replay_gate = &gate, .recording = recording}, 1);
    gpu_finish(gpu.queue);
    ck_assert_int_eq(atomic_load(&stamp->begun) == sequence, gate.accepted);
    return gate.accepted;
}

START_TEST(a_replay_stamps_if_it_starts_with_a_launch)
{
    struct failure failure;
    struct store_launch store;
    set_up();
    struct backend_recording *launches = xpud_backend.recording_open(gpu.queue, &failure);
    struct backend_recording *mixed = xpud_backend.recording_open(gpu.queue, &failure);
    Xpud__Fill fill = {.destination = host.address, .size = 1, .pattern = {1, (uint8_t *)""}};
    struct backend_job fill_job = {JOB_KIND_FILL, .fill = &fill};
    struct backend_job job = store_init(&store, host.address, 1, 0);
    store.plan.start_gate = NULL;
    assert_succeeds(launches && mixed && xpud_backend.recording_add(launches, &job, &failure) &&
                    xpud_backend.recording_add(launches, &job, &failure) &&
                    xpud_backend.recording_add(mixed, &fill_job, &failure) &&
                    xpud_backend.recording_add(mixed, &job, &failure));
    store.address = host.address + MIB;
    ck_assert(replay_is_stamped(launches, 1));
    ck_assert(replay_is_stamped(launches, 2));
    ck_assert(!replay_is_stamped(mixed, 3));
    ck_assert_uint_eq(words[0], 7);
    ck_assert_uint_eq(words[MIB / sizeof *words], 0);

    assert_succeeds(xpud_backend.recording_change(launches, 0, &job, &failure));
    ck_assert(replay_is_stamped(launches, 4));
    ck_assert_uint_eq(words[MIB / sizeof *words], 7);
    xpud_backend.recording_close(launches);
    xpud_backend.recording_close(mixed);
    tear_down();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda start stamps");
    gpu_add_test(suite, a_waiting_launch_has_no_stamp);
    gpu_add_test(suite, a_kernel_that_times_itself_agrees_with_the_host);
    gpu_add_test(suite, a_kernel_that_faults_at_once_has_its_stamp);
    gpu_add_test(suite, each_launch_of_a_batch_stamps);
    gpu_add_test(suite, a_replay_stamps_if_it_starts_with_a_launch);
    return suite;
}
