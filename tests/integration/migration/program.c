#include "tests/integration/migration/program.h"

#include <stdlib.h>
#include <sys/syscall.h>

#define GROUP_ITEMS 64

struct program_queue main_queue;
static ze_module_handle_t module;

void queue_open(struct program_queue *queue)
{
    const ze_command_queue_desc_t list = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                          .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    const ze_event_pool_desc_t pool = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                       .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                       .count = 2};
    const ze_event_desc_t event = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC};
    assert_ze(zeCommandListCreateImmediate(ze.context, ze.device, &list, &queue->list));
    assert_ze(zeEventPoolCreate(ze.context, &pool, 0, NULL, &queue->pool));
    assert_ze(zeEventCreate(queue->pool, &event, &queue->done));
}

void queue_close(struct program_queue *queue)
{
    assert_ze(zeCommandListDestroy(queue->list));
    assert_ze(zeEventDestroy(queue->done));
    assert_ze(zeEventPoolDestroy(queue->pool));
}

ze_result_t queue_try_wait(const struct program_queue *queue)
{
    ze_result_t result = zeCommandListAppendBarrier(queue->list, queue->done, 0, NULL);
    if (result == ZE_RESULT_SUCCESS)
        result = zeEventHostSynchronize(queue->done, UINT64_MAX);
    return result ? result : zeEventHostReset(queue->done);
}

void queue_wait(const struct program_queue *queue)
{
    assert_ze(queue_try_wait(queue));
}

ze_event_handle_t queue_new_event(const struct program_queue *queue)
{
    const ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .index = 1};
    ze_event_handle_t event;
    assert_ze(zeEventCreate(queue->pool, &description, &event));
    return event;
}

static void load_kernels(void)
{
    xpud_binary *spirv;
    assert_ok(xpud_module_get_binary(the.module, &spirv));
    const ze_module_desc_t description = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                          .format = ZE_MODULE_FORMAT_IL_SPIRV,
                                          .inputSize = spirv->size,
                                          .pInputModule = spirv->data};
    assert_ze(zeModuleCreate(ze.context, ze.device, &description, &module, NULL));
    xpud_binary_free(spirv);
    queue_open(&main_queue);
}

static void unload_kernels(void)
{
    /* Every command has gone once this returns, so the context closes with its last handle. */
    LATER(zeCommandListHostSynchronize)(main_queue.list, UINT64_MAX);
    queue_close(&main_queue);
    assert_ze(zeModuleDestroy(module));
}

void program_open(const struct daemon *daemon)
{
    level_zero_open(&ze, daemon);
    session_open(&the, daemon);
    load_kernels();
    session_close(&the);
}

void program_close(void)
{
    unload_kernels();
    level_zero_close(&ze);
}

TCase *program_case(Suite *suite, const char *name)
{
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    setenv("XPUD_CPU_THREADS", "2", 1); /* one for a kernel that waits, and one for moves */
    TCase *tcase = level_zero_case(suite, name);
    tcase_add_checked_fixture(tcase, load_kernels, unload_kernels);
    return tcase;
}

uint32_t *block_new(size_t size)
{
    uint32_t *words = level_zero_alloc(&ze, ZE_MEMORY_TYPE_SHARED, size);
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = (uint32_t)i;
    return words;
}

uint32_t *block_new_on_device(size_t size)
{
    uint32_t *words = block_new(size);
    launch_increment(&main_queue, words, size, NULL);
    queue_wait(&main_queue);
    ck_assert(!is_on_host(words));
    return words;
}

void assert_counts(const volatile uint32_t *words, size_t size, uint32_t added)
{
    for (size_t i = 0; i < size / sizeof *words; i++) {
        if (words[i] != i + added)
            ck_abort_msg("word %zu is %u, not %zu", i, words[i], i + added);
    }
}

bool is_on_host(const void *pointer)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    bool is_readable = syscall(SYS_write, ends[1], pointer, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return is_readable;
}

double copied_bytes(const struct daemon *daemon)
{
    return daemon_metric(daemon, "xpud_copied_bytes_total", "");
}

ze_kernel_handle_t kernel_with(const char *name, const struct kernel_argument *arguments)
{
    const ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC,
                                          .pKernelName = name};
    ze_kernel_handle_t kernel;
    assert_ze(zeKernelCreate(module, &description, &kernel));
    for (uint32_t i = 0; arguments[i].size > 0; i++)
        assert_ze(zeKernelSetArgumentValue(kernel, i, arguments[i].size, arguments[i].value));
    return kernel;
}

void launch(const struct program_queue *queue, const char *name, uint32_t items,
            const struct kernel_argument *arguments, ze_event_handle_t after)
{
    uint32_t group = items % GROUP_ITEMS == 0 ? GROUP_ITEMS : 1;
    ze_kernel_handle_t kernel = kernel_with(name, arguments);
    assert_ze(zeKernelSetGroupSize(kernel, group, 1, 1));
    assert_ze(zeCommandListAppendLaunchKernel(queue->list, kernel,
                                              &(ze_group_count_t){items / group, 1, 1}, NULL,
                                              after != NULL, after ? &after : NULL));
    assert_ze(zeKernelDestroy(kernel));
}

void launch_increment(const struct program_queue *queue, uint32_t *words, size_t size,
                      ze_event_handle_t after)
{
    launch(queue, "increment", (uint32_t)(size / sizeof *words),
           (struct kernel_argument[]){{sizeof words, &words}, {0}}, after);
}
