#include "tests/unit/level_zero/rig.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "daemon/backend/driver.h"
#include "daemon/tools/tool.h"
#include "proto/base/text.h"

#define POLL_PAUSE_US 50

static const struct {
    const char *name;
    size_t param_count;
} signatures[KERNEL_COUNT] = {
    [KERNEL_EMPTY] = {"empty", 0},
    [KERNEL_SAXPY] = {"saxpy", 4},
    [KERNEL_APPEND_DIGIT] = {"append_digit", 2},
    [KERNEL_COORDINATES] = {"coordinates", 1},
    [KERNEL_THREE_LOCALS] = {"three_locals", 3},
    [KERNEL_ECHO_ARGUMENTS] = {"echo_arguments", 9},
    [KERNEL_SUM_LIST] = {"sum_list", 2},
    [KERNEL_HOLD] = {"hold", 1},
};

struct rig rig;

static struct path shared_folder; /* outlives each test, so that nothing is compiled twice */
static bool device_lost;
static struct {
    struct backend_memory memory;
    void *mapping; /* NULL for device memory */
} slabs[8];
static size_t slab_count;

static void make_shared_folder(void)
{
    shared_folder = test_scratch_path("");
}

static void close_device(void)
{
    for (size_t i = 0; i < slab_count; i++) {
        rig.backend->memory_release(rig.device, &slabs[i].memory);
        if (slabs[i].mapping)
            munmap(slabs[i].mapping, slabs[i].memory.size + SLAB_UNIT_BYTES);
    }
    slab_count = 0;
    if (rig.module)
        rig.backend->module_unload(rig.device, rig.module);
    rig.module = NULL;
    rig.backend->queue_close(rig.queue);
    rig.backend->device_close(rig.device);
}

static void take_down(void)
{
    /* As in a worker, nothing more is asked of a lost device. */
    if (rig.device && !device_lost)
        close_device();
    for (size_t i = 0; i < rig.device_count; i++)
        message_free(rig.devices[i]);
}

TCase *rig_case(Suite *suite, const char *name)
{
    /* Not test_case, because a driver may keep descriptors until the process ends. */
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, 120);
    tcase_add_unchecked_fixture(tcase, make_shared_folder, NULL);
    tcase_add_checked_fixture(tcase, NULL, take_down);
    suite_add_tcase(suite, tcase);
    return tcase;
}

/* Looks for the driver in a child process, because it reads its variables once, as it is loaded. */
bool rig_has_intels_driver(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(dlopen(INTEL_DRIVER, RTLD_LAZY) == NULL);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void rig_set(const char *variable, const char *value)
{
    ck_assert_int_eq(setenv(variable, value, 1), 0);
}

void rig_simulate_intel(const char *family, const char *layout)
{
    rig_set("ZE_ENABLE_ALT_DRIVERS", INTEL_DRIVER);
    rig_set("NEOReadDebugKeys", "1");
    rig_set("SetCommandStreamReceiver", "1");
    rig_set("AUBDumpCaptureFileName", "/dev/null");
    rig_set("DisableDeepBind", "1");
    rig_set("ProductFamilyOverride", family);
    rig_set("HardwareInfoOverride", layout);
    rig_set("CreateMultipleSubDevices", "2");
}

void rig_validate(void)
{
    rig_set("ZE_ENABLE_VALIDATION_LAYER", "1");
    rig_set("ZE_ENABLE_PARAMETER_VALIDATION", "1");
    rig_set("ZE_ENABLE_HANDLE_LIFETIME", "1");
}

static void keep_device(const Xpud__Device *device, UNUSED void *data)
{
    uint8_t packed[4096];
    /* The generated pack functions would insist on this program's copy of the descriptors. */
    ck_assert_uint_le(protobuf_c_message_get_packed_size(&device->base), sizeof packed);
    ck_assert_uint_lt(rig.device_count, LENGTH(rig.devices));
    size_t size = protobuf_c_message_pack(&device->base, packed);
    Xpud__Device *copy = xpud__device__unpack(NULL, size, packed);
    ck_assert_ptr_nonnull(copy);
    rig.devices[rig.device_count++] = copy;
}

void rig_load(const char *driver)
{
    struct failure failure;
    rig.backend = driver_load(driver_find(driver, &failure), shared_folder.text, &failure);
    assert_succeeds(rig.backend);
    assert_succeeds(rig.backend->list_devices(keep_device, NULL, &failure));
}

void rig_open(size_t index)
{
    struct failure failure;
    if (rig.device)
        close_device();
    ck_assert_uint_lt(index, rig.device_count);
    rig.opened = rig.devices[index];
    rig.device = rig.backend->device_open(rig.opened->uuid.data, &failure);
    assert_succeeds(rig.device);
    rig.queue = rig.backend->queue_open(rig.device, XPUD__PRIORITY__PRIORITY_NORMAL, &failure);
    assert_succeeds(rig.queue);
}

bool rig_is_default(const Xpud__DeviceProperties *properties, const char *name)
{
    for (size_t i = 0; i < properties->n_defaults; i++) {
        if (strcmp(properties->defaults[i], name) == 0)
            return true;
    }
    return false;
}

static struct blob run_tool(const char *const *argv, const struct blob *input)
{
    struct failure failure;
    struct tool_result result;
    assert_succeeds(tool_run(&(struct tool_call){.argv = argv, .input = input}, &result, &failure));
    struct blob output = result.output;
    result.output = (struct blob){0};
    tool_result_fini(&result);
    return output;
}

struct blob rig_spirv(const char *source_path)
{
    const char *clang[] = {(TOOL_CLANG), "-O2", "-target",   "spir64", "-cl-std=CL1.2",
                           "-emit-llvm", "-c",  source_path, "-o",     "-",
                           NULL};
    const char *translator[] = {(TOOL_TRANSLATOR), "--spirv-max-version=1.2", "-", "-o", "-", NULL};
    struct blob bitcode = run_tool(clang, NULL);
    struct blob spirv = run_tool(translator, &bitcode);
    blob_fini(&bitcode);
    return spirv;
}

struct blob rig_image(void)
{
    struct failure failure;
    struct blob image;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", shared_folder.text, text_uuid(rig.opened->uuid.data).text);
    if (file_read(path, LIMIT_COMPILED_BYTES, &image, &failure))
        return image;

    char *log;
    struct blob spirv = rig_spirv(test_build_path("tests/kernels/basic.cl").text);
    bool compiled = rig.backend->compile(rig.opened->uuid.data, &spirv, &image, &log, &failure);
    ck_assert_msg(compiled, "%s: %.1500s", failure.message, log ? log : "");
    free(log);
    blob_fini(&spirv);
    ck_assert_int_eq(rename(test_write_file("image", image.data, image.size).text, path), 0);
    return image;
}

struct backend_module *rig_try_module(const struct blob *image, struct failure *failure)
{
    Xpud__Kernel *kernels[KERNEL_COUNT];
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        kernels[i] = &rig.kernels[i];
        xpud__kernel__init(kernels[i]);
        kernels[i]->name = (char *)signatures[i].name;
        kernels[i]->n_params = signatures[i].param_count;
    }
    return rig.backend->module_load(rig.device, image, kernels, KERNEL_COUNT, failure);
}

void rig_load_module(void)
{
    struct failure failure;
    struct blob image = rig_image();
    rig.module = rig_try_module(&image, &failure);
    assert_succeeds(rig.module);
    blob_fini(&image);
}

struct backend_memory *rig_import(uint64_t size)
{
    struct failure failure;
    ck_assert_uint_lt(slab_count, LENGTH(slabs));
    int fd = memfd_new_sized("slab", size + SLAB_UNIT_BYTES, &failure);
    assert_succeeds(fd >= 0);
    void *mapping = memfd_map(fd, size + SLAB_UNIT_BYTES, PROT_READ | PROT_WRITE, &failure);
    assert_succeeds(mapping);
    close(fd);

    uint64_t address = round_up((uintptr_t)mapping, SLAB_UNIT_BYTES);
    struct backend_memory *memory = &slabs[slab_count].memory;
    *memory = (struct backend_memory){.address = address, .size = size};
    slabs[slab_count++].mapping = mapping;
    assert_succeeds(rig.backend->memory_import(rig.device, memory, &failure));
    ck_assert_uint_eq(memory->address, address);
    return memory;
}

struct backend_memory *rig_create(uint64_t size)
{
    struct failure failure;
    ck_assert_uint_lt(slab_count, LENGTH(slabs));
    struct backend_memory *memory = &slabs[slab_count].memory;
    *memory = (struct backend_memory){.address = SLAB_UNIT_BYTES, .size = size};
    slabs[slab_count++].mapping = NULL;
    int fd = 0;
    assert_succeeds(rig.backend->memory_create(rig.device, memory, &fd, &failure));
    ck_assert_int_eq(fd, -1);
    ck_assert_uint_ne(memory->address, SLAB_UNIT_BYTES);
    ck_assert_uint_eq(memory->address % SLAB_UNIT_BYTES, 0);
    return memory;
}

struct launch_arg rig_value(const void *data, uint32_t size)
{
    return (struct launch_arg){XPUD__ARG_KIND__ARG_VALUE, size, data};
}

struct launch_arg rig_pointer(const uint64_t *address)
{
    return (struct launch_arg){XPUD__ARG_KIND__ARG_POINTER, sizeof *address, address};
}

struct launch_arg rig_local(uint32_t size)
{
    return (struct launch_arg){XPUD__ARG_KIND__ARG_LOCAL, size, NULL};
}

struct launch_plan rig_plan(const struct launch_arg *args, size_t count)
{
    struct launch_plan plan = {
        .group_size = {1, 1, 1}, .group_count = {1, 1, 1}, .arg_count = (uint32_t)count};
    for (size_t i = 0; i < count; i++)
        plan.args[i] = args[i];
    return plan;
}

bool rig_try_launch(enum rig_kernel kernel, const struct launch_plan *plan, struct failure *failure)
{
    struct backend_job job = {.kind = JOB_KIND_KERNEL, .launch = {rig.module, kernel, plan}};
    return rig.backend->submit(rig.queue, &job, 1, XPUD__TIMING__TIMING_JOBS, failure);
}

void rig_launch(enum rig_kernel kernel, const struct launch_plan *plan)
{
    struct failure failure;
    assert_succeeds(rig_try_launch(kernel, plan, &failure));
}

void rig_copy(uint64_t destination, uint64_t source, uint64_t size)
{
    Xpud__Copy copy = {.destination = destination, .source = source, .size = size};
    struct backend_job job = {.kind = JOB_KIND_COPY, .copy = &copy};
    rig_submit(&job, 1, XPUD__TIMING__TIMING_JOBS);
}

void rig_fill(uint64_t destination, uint64_t size, const void *pattern, size_t width)
{
    uint8_t bytes[LIMIT_PATTERN_BYTES];
    memcpy(bytes, pattern, width);
    Xpud__Fill fill = {.destination = destination, .size = size, .pattern = {width, bytes}};
    struct backend_job job = {.kind = JOB_KIND_FILL, .fill = &fill};
    rig_submit(&job, 1, XPUD__TIMING__TIMING_JOBS);
    explicit_bzero(bytes, sizeof bytes); /* shows if the backend keeps a pointer to it */
}

void rig_reopen_queue(Xpud__Priority priority)
{
    struct failure failure;
    rig.backend->queue_close(rig.queue);
    rig.queue = rig.backend->queue_open(rig.device, priority, &failure);
    assert_succeeds(rig.queue);
}

struct backend_recording *rig_record(const struct backend_job *jobs, size_t count)
{
    struct failure failure;
    struct backend_recording *recording = rig.backend->recording_open(rig.queue, &failure);
    assert_succeeds(recording);
    for (size_t i = 0; i < count; i++)
        assert_succeeds(rig.backend->recording_add(recording, &jobs[i], &failure));
    return recording;
}

void rig_replay(struct backend_recording *recording, Xpud__Timing timing)
{
    rig_submit(&(struct backend_job){.kind = JOB_KIND_REPLAY, .recording = recording}, 1, timing);
}

void rig_submit(const struct backend_job *jobs, size_t count, Xpud__Timing timing)
{
    struct failure failure;
    assert_succeeds(rig.backend->submit(rig.queue, jobs, count, timing, &failure) == count);
}

void rig_release_hold(uint64_t flags_address)
{
    atomic_store((atomic_uint *)address_to_pointer(flags_address), 1);
}

void rig_release_hold_after(uint64_t flags_address, uint64_t hold_ns)
{
    const atomic_uint *flags = address_to_pointer(flags_address);
    while (!flags[1])
        usleep(POLL_PAUSE_US);
    for (uint64_t until_ns = monotonic_ns() + hold_ns; monotonic_ns() < until_ns;)
        usleep(POLL_PAUSE_US);
    rig_release_hold(flags_address);
}

enum backend_progress rig_wait(struct backend_times *times, struct failure *failure)
{
    enum backend_progress progress;
    while ((progress = rig.backend->poll(rig.queue, times, failure)) == BACKEND_RUNNING)
        usleep(POLL_PAUSE_US);
    if (progress == BACKEND_FAILED && failure->code == XPUD__CODE__DEVICE_FAULT)
        device_lost = true;
    return progress;
}

struct backend_times rig_finish(void)
{
    struct failure failure;
    struct backend_times times;
    assert_succeeds(rig_wait(&times, &failure) == BACKEND_DONE);
    return times;
}
