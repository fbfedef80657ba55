#include "tests/unit/cpu_driver/rig.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>

#include "daemon/cpu_driver/source_build.h"
#include "daemon/tools/tool.h"
#include "proto/limits.h"

#define MAX_OBJECTS 64

static const char more_kernels[] =
    "kernel void divide(global int *out, int a, int b) { out[0] = a / b; out[1] = 1; }\n"
    "kernel void dimensions(global uint *out) { *out = get_work_dim(); }\n"
    "kernel void note(global char *text, char letter) { while (*text) text++; *text = letter; }\n"
    "kernel void meet(global volatile uint *count) { atomic_inc(count); while (*count < 4); }\n"
    "kernel void is_null(global int *out, constant int *pointer) { *out = !pointer; }\n";

struct rig rig;
struct blob rig_spirv;
struct blob rig_native;

static ze_event_pool_handle_t pool;
static ze_event_handle_t events[MAX_OBJECTS];
static ze_command_list_handle_t lists[MAX_OBJECTS];
static ze_kernel_handle_t kernels[MAX_OBJECTS];
static uint32_t event_count;
static size_t list_count;
static size_t kernel_count;
static int saved_stderr = -1;

static struct blob run_tool(const char *const *argv, struct blob input)
{
    struct failure failure;
    struct tool_result result;
    struct tool_call call = {.argv = argv, .input = &input};
    assert_succeeds(tool_run(&call, &result, &failure));
    blob_fini(&result.log);
    return result.output;
}

struct blob rig_spirv_of(const char *source)
{
    const char *const program = TOOL_CLANG;
    const char *const clang[] = {
        program, "--target=spir64", "-cl-std=CL1.2", "-O0", "-emit-llvm", "-c", "-xcl", "-o-", "-",
        NULL};
    const char *const translator_program = TOOL_TRANSLATOR;
    const char *const translator[] = {translator_program, "-o", "-", "-", NULL};
    struct blob bitcode = run_tool(clang, (struct blob){(uint8_t *)source, strlen(source)});
    struct blob spirv = run_tool(translator, bitcode);
    blob_fini(&bitcode);
    return spirv;
}

bool rig_native_of(const char *source, const char *option, struct blob *native,
                   struct failure *failure)
{
    char *options[] = {"-cl-std=CL2.0", (char *)option};
    Xpud__SourceFile file = XPUD__SOURCE_FILE__INIT;
    Xpud__ModuleSource module = XPUD__MODULE_SOURCE__INIT;
    file.path = "test.cl";
    file.content = (ProtobufCBinaryData){strlen(source), (uint8_t *)source};
    module.main = &file;
    module.options = options;
    module.n_options = option ? 2 : 1;
    char *log = NULL;
    bool ok = source_build(&module, native, &log, failure);
    free(log);
    return ok;
}

static void write_native(int fd)
{
    struct failure failure;
    struct path log;
    rig_open();
    ze_result_t result = rig_create_module(
        ZE_MODULE_FORMAT_IL_SPIRV, rig_spirv,
        " -ze-opt-greater-than-4GB-buffer-required  -ze-opt-level=2", &rig.module, &log);
    ck_assert_msg(result == ZE_RESULT_SUCCESS, "%.1500s", log.text);

    size_t size = 0;
    assert_ok(zeModuleGetNativeBinary(rig.module, &size, NULL));
    uint8_t *native = malloc(size);
    ck_assert_ptr_nonnull(native);
    assert_ok(zeModuleGetNativeBinary(rig.module, &size, native));
    assert_succeeds(file_write_fd(fd, native, size, &failure));
    free(native);
    rig_close();
}

/* In a child, as the daemon does it, and because the driver's threads would not survive a fork. */
void rig_compile(void)
{
    struct failure failure;
    struct blob basic;
    char *source;
    assert_succeeds(file_read(test_build_path("tests/kernels/basic.cl").text, LIMIT_MODULE_BYTES,
                              &basic, &failure));
    ck_assert_int_gt(asprintf(&source, "%s%s", basic.data, more_kernels), 0);
    rig_spirv = rig_spirv_of(source);
    free(source);
    blob_fini(&basic);

    int fd = memfd_new("native", &failure);
    ck_assert_int_ge(fd, 0);
    fflush(NULL);
    pid_t child = check_fork();
    if (child == 0) {
        write_native(fd);
        exit(0);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    assert_succeeds(file_read_fd(fd, LIMIT_COMPILED_BYTES, &rig_native, &failure));
    close(fd);
}

void rig_discard(void)
{
    blob_fini(&rig_spirv);
    blob_fini(&rig_native);
}

void rig_select_driver(void)
{
    setenv("ZE_ENABLE_ALT_DRIVERS", test_build_path("lib/xpud/libze_xpud_cpu.so").text, 1);
}

void rig_open(void)
{
    rig_select_driver();
    uint32_t count = 1;
    assert_ok(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    assert_ok(zeDriverGet(&count, &rig.driver));
    assert_ok(zeDeviceGet(rig.driver, &count, &rig.device));
    ze_context_desc_t context_desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    assert_ok(zeContextCreate(rig.driver, &context_desc, &rig.context));
    ze_event_pool_desc_t pool_desc = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
        .count = MAX_OBJECTS,
    };
    assert_ok(zeEventPoolCreate(rig.context, &pool_desc, 1, &rig.device, &pool));
    rig.list = rig_list();

    struct path log;
    if (rig_native.data)
        assert_ok(rig_create_module(ZE_MODULE_FORMAT_NATIVE, rig_native, NULL, &rig.module, &log));
}

void rig_close(void)
{
    while (list_count > 0)
        assert_ok(zeCommandListDestroy(lists[--list_count]));
    while (event_count > 0)
        assert_ok(zeEventDestroy(events[--event_count]));
    while (kernel_count > 0)
        assert_ok(zeKernelDestroy(kernels[--kernel_count]));
    if (rig.module)
        assert_ok(zeModuleDestroy(rig.module));
    assert_ok(zeEventPoolDestroy(pool));
    assert_ok(zeContextDestroy(rig.context));

    /* So that a leak is not still reachable from here. */
    rig = (struct rig){0};
    memset(lists, 0, sizeof lists);
    memset(events, 0, sizeof events);
    memset(kernels, 0, sizeof kernels);
}

ze_result_t rig_create_module(ze_module_format_t format, struct blob input, const char *flags,
                              ze_module_handle_t *module, struct path *log)
{
    ze_module_desc_t desc = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
        .format = format,
        .inputSize = input.size,
        .pInputModule = input.data,
        .pBuildFlags = flags,
    };
    ze_module_build_log_handle_t handle = NULL;
    ze_result_t result = zeModuleCreate(rig.context, rig.device, &desc, module, &handle);
    log->text[0] = '\0';
    if (handle) {
        size_t size = sizeof log->text;
        assert_ok(zeModuleBuildLogGetString(handle, &size, log->text));
        assert_ok(zeModuleBuildLogDestroy(handle));
    }
    return result;
}

ze_command_list_handle_t rig_list(void)
{
    return rig_list_with(ZE_COMMAND_QUEUE_PRIORITY_NORMAL);
}

ze_command_list_handle_t rig_regular_list(void)
{
    ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ck_assert_uint_lt(list_count, MAX_OBJECTS);
    assert_ok(zeCommandListCreate(rig.context, rig.device, &desc, &lists[list_count]));
    return lists[list_count++];
}

ze_command_list_handle_t rig_list_with(ze_command_queue_priority_t priority)
{
    ze_command_queue_desc_t desc = {
        .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        .priority = priority,
    };
    ck_assert_uint_lt(list_count, MAX_OBJECTS);
    assert_ok(zeCommandListCreateImmediate(rig.context, rig.device, &desc, &lists[list_count]));
    assert_ok(zeCommandListReset(lists[list_count]));
    return lists[list_count++];
}

ze_event_handle_t rig_event(void)
{
    ze_event_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .index = event_count};
    ck_assert_uint_lt(event_count, MAX_OBJECTS);
    assert_ok(zeEventCreate(pool, &desc, &events[event_count]));
    return events[event_count++];
}

ze_kernel_handle_t rig_kernel(const char *name)
{
    ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    ck_assert_uint_lt(kernel_count, MAX_OBJECTS);
    assert_ok(zeKernelCreate(rig.module, &desc, &kernels[kernel_count]));
    return kernels[kernel_count++];
}

void *rig_memory(size_t size)
{
    ze_device_mem_alloc_desc_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void *memory;
    assert_ok(zeMemAllocShared(rig.context, &device, &host, size, 0, rig.device, &memory));
    return memset(memory, 0, size);
}

void rig_set_pointer(ze_kernel_handle_t kernel, uint32_t index, const void *pointer)
{
    assert_ok(zeKernelSetArgumentValue(kernel, index, sizeof pointer, &pointer));
}

ze_event_handle_t rig_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                             uint32_t groups, ze_event_handle_t wait)
{
    ze_event_handle_t done = rig_event();
    ze_group_count_t count = {groups, 1, 1};
    assert_ok(zeCommandListAppendLaunchKernel(list, kernel, &count, done, wait ? 1 : 0, &wait));
    return done;
}

void rig_wait(ze_event_handle_t event)
{
    assert_ok(zeEventHostSynchronize(event, UINT64_MAX));
}

void rig_finish(ze_command_list_handle_t list)
{
    ze_event_handle_t done = rig_event();
    assert_ok(zeCommandListAppendBarrier(list, done, 0, NULL));
    rig_wait(done);
}

struct rig_held_kernel rig_hold(ze_command_list_handle_t list, uint32_t groups)
{
    ze_kernel_handle_t kernel = rig_kernel("hold");
    uint32_t *flags = rig_memory(2 * sizeof *flags);
    rig_set_pointer(kernel, 0, flags);
    struct rig_held_kernel hold = {flags, rig_launch(list, kernel, groups, NULL)};
    while (!hold.flags[1])
        sched_yield();
    return hold;
}

void rig_release(struct rig_held_kernel hold)
{
    hold.flags[0] = 1;
    rig_wait(hold.done);
}

void rig_open_with_threads(const char *count)
{
    setenv("XPUD_CPU_THREADS", count, 1);
    rig_open();
}

void rig_begin_capture(void)
{
    int fd = open(test_scratch_path("stderr").text, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ck_assert_int_ge(fd, 0);
    saved_stderr = dup(STDERR_FILENO);
    dup2(fd, STDERR_FILENO);
    close(fd);
}

struct path rig_end_capture(void)
{
    struct path start = {{0}};
    ssize_t size = pread(STDERR_FILENO, start.text, sizeof start.text - 1, 0);
    dup2(saved_stderr, STDERR_FILENO);
    close_fd(&saved_stderr);
    ck_assert_int_ge(size, 0);
    return start;
}
