#include "tests/unit/cuda/gpu.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

struct gpu gpu;

static void note_device(const Xpud__Device *device, UNUSED void *data)
{
    if (gpu.global_mem_size)
        return;
    memcpy(gpu.uuid, device->uuid.data, UUID_BYTES);
    gpu.local_mem_size = device->properties->local_mem_size;
    gpu.global_mem_size = device->properties->global_mem_size;
}

/*
 * Looks for a GPU in a child process, because a started driver does not survive the fork that runs
 * each test. A broken driver counts as a GPU, so that the tests fail with its cause.
 */
static bool has_gpu(void)
{
    static int status = -1;
    if (status == -1) {
        struct failure failure;
        pid_t child = fork();
        if (child == 0) {
            bool listed = xpud_backend.list_devices(note_device, NULL, &failure);
            _exit(listed || failure.code == XPUD__CODE__SYSTEM ? 0 : 1);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0)
            abort();
    }
    /* A child that crashed counts as a GPU too, so that the tests report the crash. */
    return !WIFEXITED(status) || WEXITSTATUS(status) == 0;
}

void gpu_add_test(Suite *suite, const TTest *test)
{
    if (!has_gpu()) {
        test_skip(test->name, "there is no NVIDIA GPU that xpud can use");
        return;
    }
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, 60);
    tcase_add_test(tcase, test);
    suite_add_tcase(suite, tcase);
}

void gpu_find(void)
{
    struct failure failure;
    assert_succeeds(xpud_backend.list_devices(note_device, NULL, &failure));
}

void gpu_open(void)
{
    struct failure failure;
    gpu_find();
    assert_succeeds(gpu.device = xpud_backend.device_open(gpu.uuid, &failure));
    assert_succeeds(
        gpu.queue = xpud_backend.queue_open(gpu.device, XPUD__PRIORITY__PRIORITY_NORMAL, &failure));
}

void gpu_load(const struct blob *image)
{
    static char *const names[KERNEL_COUNT] = {"store", "gate", "locals", "stack"};
    struct failure failure;
    Xpud__Kernel *kernels[KERNEL_COUNT];
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        kernels[i] = &gpu.kernels[i];
        xpud__kernel__init(kernels[i]);
        kernels[i]->name = names[i];
    }
    gpu.module = xpud_backend.module_load(gpu.device, image, kernels, KERNEL_COUNT, &failure);
    assert_succeeds(gpu.module);
}

void gpu_compile_and_load(void)
{
    struct failure failure;
    struct blob source = {(uint8_t *)gpu_ptx, strlen(gpu_ptx)};
    struct blob image;
    char *log;
    assert_succeeds(xpud_backend.compile(gpu.uuid, &source, &image, &log, &failure));
    ck_assert_pstr_eq(log, NULL);
    gpu_load(&image);
    blob_fini(&image);
}

void gpu_close(void)
{
    if (gpu.module)
        xpud_backend.module_unload(gpu.device, gpu.module);
    xpud_backend.queue_close(gpu.queue);
    xpud_backend.device_close(gpu.device);
}

struct backend_memory gpu_import(uint64_t address, uint64_t size, bool device_read_only)
{
    struct failure failure;
    struct backend_memory memory = {address, size, .device_read_only = device_read_only};
    int fd = memfd_new_sized("slab", size, &failure);
    assert_succeeds(fd >= 0);
    assert_succeeds(memfd_map_at(fd, address_to_pointer(address), size, &failure));
    close(fd);
    assert_succeeds(xpud_backend.memory_import(gpu.device, &memory, &failure));
    ck_assert(!memory.copies_only);
    return memory;
}

void gpu_unimport(struct backend_memory *memory)
{
    xpud_backend.memory_release(gpu.device, memory);
    munmap(address_to_pointer(memory->address), memory->size);
}

struct backend_memory gpu_create(uint64_t address, uint64_t size, int *fd)
{
    struct failure failure;
    struct backend_memory memory = {.address = address, .size = size};
    int created;
    assert_succeeds(xpud_backend.memory_create(gpu.device, &memory, &created, &failure));
    ck_assert_ptr_eq(address_to_pointer(memory.address), address_to_pointer(address));
    ck_assert_int_ge(created, 0);
    if (fd)
        *fd = created;
    else
        close(created);
    return memory;
}

static void submit(struct backend_queue *queue, const struct backend_job *job)
{
    struct failure failure;
    assert_succeeds(xpud_backend.submit(queue, job, 1, XPUD__TIMING__TIMING_JOBS, &failure));
}

void gpu_copy(uint64_t destination, uint64_t source, uint64_t size)
{
    Xpud__Copy copy = {.destination = destination, .source = source, .size = size};
    submit(gpu.queue, &(struct backend_job){JOB_KIND_COPY, .copy = &copy});
}

void gpu_fill(uint64_t destination, uint64_t size, const void *pattern, size_t width)
{
    Xpud__Fill fill = {
        .destination = destination, .size = size, .pattern = {width, (uint8_t *)pattern}};
    submit(gpu.queue, &(struct backend_job){JOB_KIND_FILL, .fill = &fill});
}

void gpu_launch(struct backend_queue *queue, enum gpu_kernel kernel, const struct launch_plan *plan)
{
    submit(queue, &(struct backend_job){JOB_KIND_KERNEL, .launch = {gpu.module, kernel, plan}});
}

void gpu_gate(struct backend_queue *queue, const volatile uint32_t *gate, uint64_t timeout_ns)
{
    struct launch_plan plan = gpu_plan();
    gpu_plan_value(&plan, &gate, sizeof gate);
    gpu_plan_value(&plan, &timeout_ns, sizeof timeout_ns);
    gpu_launch(queue, KERNEL_GATE, &plan);
}

struct backend_times gpu_finish(struct backend_queue *queue)
{
    struct failure failure;
    struct backend_times times;
    enum backend_progress progress;
    do {
        progress = xpud_backend.poll(queue, &times, &failure);
    } while (progress == BACKEND_RUNNING);
    assert_succeeds(progress == BACKEND_DONE);
    ck_assert(times.measured);
    return times;
}

struct launch_plan gpu_plan(void)
{
    return (struct launch_plan){.group_size = {1, 1, 1}, .group_count = {1, 1, 1}};
}

void gpu_plan_value(struct launch_plan *plan, const void *data, uint32_t size)
{
    plan->args[plan->arg_count++] = (struct launch_arg){XPUD__ARG_KIND__ARG_VALUE, size, data};
}

void gpu_plan_local(struct launch_plan *plan, uint32_t size)
{
    plan->args[plan->arg_count++] = (struct launch_arg){XPUD__ARG_KIND__ARG_LOCAL, size, NULL};
    plan->local_bytes += (uint32_t)round_up(size, LOCAL_ARG_ALIGNMENT);
}
