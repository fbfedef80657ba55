#include "tests/harness/level_zero_commands.h"

#include <pthread.h>
#include <stdlib.h>

enum made_kind {
    LIST,
    QUEUE,
    FENCE,
    POOL,
    EVENT,
    KERNEL,
    MODULE,
    MALLOC
};

static struct made {
    enum made_kind kind;
    void *object;
} made[4096];
static size_t made_count;
static pthread_mutex_t made_lock = PTHREAD_MUTEX_INITIALIZER;

static struct runner copier;

static void *keep(enum made_kind kind, void *object)
{
    pthread_mutex_lock(&made_lock);
    if (made_count == LENGTH(made))
        ck_abort_msg("the test has made too many objects");
    made[made_count++] = (struct made){kind, object};
    pthread_mutex_unlock(&made_lock);
    return object;
}

static ze_result_t destroy(struct made one)
{
    switch (one.kind) {
    case LIST:
        return zeCommandListDestroy(one.object);
    case QUEUE:
        return zeCommandQueueDestroy(one.object);
    case FENCE:
        return zeFenceDestroy(one.object);
    case POOL:
        return zeEventPoolDestroy(one.object);
    case EVENT:
        return zeEventDestroy(one.object);
    case KERNEL:
        return zeKernelDestroy(one.object);
    case MODULE:
        return zeModuleDestroy(one.object);
    default:
        free(one.object);
        return ZE_RESULT_SUCCESS;
    }
}

void level_zero_commands_clean_up(void)
{
    while (made_count > 0)
        assert_ze(destroy(made[--made_count]));
    copier = (struct runner){0};
}

TCase *level_zero_commands_case(Suite *suite, const char *name)
{
    TCase *tcase = level_zero_case(suite, name);
    tcase_add_checked_fixture(tcase, NULL, level_zero_commands_clean_up);
    return tcase;
}

/* ---- Runners ---- */

struct runner runner_new(enum runner_kind kind)
{
    const ze_command_list_desc_t list = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    const ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                           .mode = kind < ASYNCHRONOUS_KINDS
                                                       ? ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS
                                                       : ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
    struct runner runner = {0};
    if (kind == IMMEDIATE_ASYNCHRONOUS || kind == IMMEDIATE_SYNCHRONOUS) {
        assert_ze(zeCommandListCreateImmediate(ze.context, ze.device, &queue, &runner.list));
    } else {
        assert_ze(zeCommandListCreate(ze.context, ze.device, &list, &runner.list));
        assert_ze(zeCommandQueueCreate(ze.context, ze.device, &queue, &runner.queue));
        keep(QUEUE, runner.queue);
    }
    keep(LIST, runner.list);
    return runner;
}

void runner_start(struct runner runner)
{
    if (!runner.queue)
        return;
    assert_ze(zeCommandListClose(runner.list));
    assert_ze(zeCommandQueueExecuteCommandLists(runner.queue, 1, &runner.list, NULL));
    assert_ze(zeCommandListReset(runner.list));
}

ze_result_t runner_wait(struct runner runner, uint64_t timeout_ns)
{
    return runner.queue ? zeCommandQueueSynchronize(runner.queue, timeout_ns)
                        : LATER(zeCommandListHostSynchronize)(runner.list, timeout_ns);
}

void runner_finish(struct runner runner)
{
    runner_start(runner);
    assert_ze(runner_wait(runner, UINT64_MAX));
}

/* ---- Events and fences ---- */

ze_event_pool_handle_t event_pool_new(uint32_t flags, uint32_t count)
{
    const struct {
        uint32_t stype;
        const void *next;
        uint32_t flags;
    } counter_based = {ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC, NULL, 3};
    const ze_event_pool_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .pNext = flags & COUNTER_BASED ? &counter_based : NULL,
        .flags = (flags & ~COUNTER_BASED) | ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
        .count = count};
    ze_event_pool_handle_t pool;
    assert_ze(zeEventPoolCreate(ze.context, &description, 0, NULL, &pool));
    return keep(POOL, pool);
}

ze_event_handle_t event_new_in(ze_event_pool_handle_t pool, uint32_t index)
{
    const ze_event_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .index = index, .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    ze_event_handle_t event;
    assert_ze(zeEventCreate(pool, &description, &event));
    return keep(EVENT, event);
}

ze_event_handle_t event_new(uint32_t flags)
{
    return event_new_in(event_pool_new(flags, 1), 0);
}

ze_fence_handle_t fence_new(ze_command_queue_handle_t queue, ze_fence_flags_t flags)
{
    const ze_fence_desc_t description = {.stype = ZE_STRUCTURE_TYPE_FENCE_DESC, .flags = flags};
    ze_fence_handle_t fence;
    assert_ze(zeFenceCreate(queue, &description, &fence));
    return keep(FENCE, fence);
}

/* ---- Kernels and memory ---- */

ze_kernel_handle_t kernel_new(const char *bundle, const char *name)
{
    xpud_module *loaded;
    xpud_binary *code;
    assert_ok(xpud_module_load_file(the.context, test_build_path(bundle).text, NULL, &loaded));
    assert_ok(xpud_module_get_binary(loaded, &code));
    xpud_module_unload(loaded);
    const ze_module_desc_t module_description = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                                 .format = ZE_MODULE_FORMAT_IL_SPIRV,
                                                 .inputSize = code->size,
                                                 .pInputModule = code->data};
    ze_module_handle_t module;
    assert_ze(zeModuleCreate(ze.context, ze.device, &module_description, &module, NULL));
    keep(MODULE, module);
    xpud_binary_free(code);
    const ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC,
                                          .pKernelName = name};
    ze_kernel_handle_t kernel;
    assert_ze(zeKernelCreate(module, &description, &kernel));
    assert_ze(zeKernelSetGroupSize(kernel, 1, 1, 1));
    return keep(KERNEL, kernel);
}

ze_kernel_handle_t counting_kernel_new(volatile uint32_t **count)
{
    *count = memory_new(HOST_MEMORY, sizeof **count);
    **count = 0;
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "increment");
    set_argument(kernel, 0, volatile void *, *count);
    return kernel;
}

void append_launch(struct runner runner, ze_kernel_handle_t kernel, ze_event_handle_t signal,
                   ze_event_handle_t wait)
{
    assert_ze(zeCommandListAppendLaunchKernel(runner.list, kernel, ONE_GROUP, signal, wait ? 1 : 0,
                                              wait ? &wait : NULL));
}

volatile uint32_t *append_hold(struct runner runner, ze_event_handle_t signal)
{
    uint32_t *flags = level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, 2 * sizeof *flags);
    flags[0] = flags[1] = 0;
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "hold");
    set_argument(kernel, 0, void *, flags);
    append_launch(runner, kernel, signal, NULL);
    return flags;
}

void *memory_new(int kind, size_t size)
{
    static const ze_memory_type_t types[] = {ZE_MEMORY_TYPE_HOST, ZE_MEMORY_TYPE_DEVICE,
                                             ZE_MEMORY_TYPE_SHARED};
    if (kind != PLAIN_MEMORY)
        return level_zero_alloc(&ze, types[kind], size);
    void *memory = calloc(1, size);
    ck_assert_ptr_nonnull(memory);
    return keep(MALLOC, memory);
}

void copy_now(void *destination, const void *source, size_t size)
{
    if (!copier.list)
        copier = runner_new(IMMEDIATE_SYNCHRONOUS);
    assert_ze(zeCommandListAppendMemoryCopy(copier.list, destination, source, size, NULL, 0, NULL));
}
