/* Level Zero's allocations, and sharing them between processes. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/harness/busy.h"
#include "tests/harness/level_zero_commands.h"
#include "tests/harness/server.h"

#define MIB (1ULL << 20)

static const ze_memory_type_t types[] = {ZE_MEMORY_TYPE_HOST, ZE_MEMORY_TYPE_DEVICE,
                                         ZE_MEMORY_TYPE_SHARED};
static const ze_device_mem_alloc_desc_t on_device = {.stype =
                                                         ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static const ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
static const ze_memory_free_ext_desc_t blocking = {
    ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC,
    .freePolicy = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE};

static ze_memory_allocation_properties_t properties_of(const void *pointer,
                                                       ze_device_handle_t *device)
{
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    assert_ze(zeMemGetAllocProperties(ze.context, pointer, &properties, device));
    return properties;
}

static ze_memory_type_t type_of(const void *pointer)
{
    return properties_of(pointer, NULL).type;
}

static double used_bytes(void)
{
    return daemon_metric(&shared_daemon, "xpud_memory_used_bytes", "");
}

START_TEST(any_pointer_is_told_apart)
{
    ck_assert_int_eq(type_of(&_i), ZE_MEMORY_TYPE_UNKNOWN);
    char *block = level_zero_alloc(&ze, types[_i], 1000);
    ze_device_handle_t device;
    ze_memory_allocation_properties_t first = properties_of(block + 999, &device);
    ck_assert_int_eq(first.type, types[_i]);
    ck_assert_ptr_eq(device, types[_i] == ZE_MEMORY_TYPE_HOST ? NULL : ze.device);
    ck_assert_int_eq(type_of(block + 1000), ZE_MEMORY_TYPE_UNKNOWN);
    ck_assert_int_eq(type_of(block - 1), ZE_MEMORY_TYPE_UNKNOWN);
    ck_assert_int_eq(type_of(address_to_pointer(UINT64_MAX)), ZE_MEMORY_TYPE_UNKNOWN);

    void *base;
    size_t size;
    assert_ze(zeMemGetAddressRange(ze.context, block + 500, &base, &size));
    ck_assert(base == block && size == 1000);
    assert_ze(zeContextMakeMemoryResident(ze.context, ze.device, block, size));
    assert_ze(zeContextEvictMemory(ze.context, ze.device, block, size));

    assert_ze_error(zeMemFree(ze.context, block + 1), ZE_RESULT_ERROR_INVALID_ARGUMENT, "start");
    assert_ze(zeMemFree(ze.context, block));
    assert_ze_error(zeMemFree(ze.context, block), ZE_RESULT_ERROR_INVALID_ARGUMENT, "start");
    ck_assert_int_eq(type_of(block), ZE_MEMORY_TYPE_UNKNOWN);
    ck_assert_uint_ne(properties_of(level_zero_alloc(&ze, types[_i], 1000), NULL).id, first.id);
}
END_TEST

START_TEST(requests_are_honoured_or_refused_by_name)
{
    void *pointer;
    assert_ze(zeMemAllocShared(ze.context, &on_device, &on_host, 1, 4 * MIB, NULL, &pointer));
    ck_assert_uint_eq((uintptr_t)pointer % (4 * MIB), 0);
    ze_device_handle_t device;
    ck_assert(properties_of(pointer, &device).type == ZE_MEMORY_TYPE_SHARED && !device);
    const ze_device_mem_alloc_desc_t second_memory = {on_device.stype, .ordinal = 1};
    assert_ze(zeMemAllocDevice(ze.context, &second_memory, 1, 0, ze.device, &pointer));
    ck_assert_int_eq(type_of(pointer), ZE_MEMORY_TYPE_DEVICE);

    uint64_t largest = xpud_context_device(the.context)->properties->max_mem_alloc_size;
    assert_ze_error(zeMemAllocDevice(ze.context, &on_device, largest + 1, 0, ze.device, &pointer),
                    ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "an allocation has from 1 to");
    ck_assert_ptr_null(pointer);
    assert_ze_error(zeMemAllocHost(ze.context, &on_host, 1, 2048 * MIB, &pointer),
                    ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, "1 GiB");
    assert_ze_error(zeMemAllocHost(ze.context, &on_host, 1ULL << 47, 0, &pointer),
                    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "cannot allocate");

    const ze_relaxed_allocation_limits_exp_desc_t relaxed = {
        ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
        .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
    ze_device_mem_alloc_desc_t extended = {on_device.stype, .pNext = &relaxed};
    assert_ze_error(zeMemAllocDevice(ze.context, &extended, 1ULL << 47, 0, ze.device, &pointer),
                    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "cannot allocate");
    const ze_external_memory_export_desc_t export = {ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
                                                     .flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF};
    extended.pNext = &export;
    assert_ze_error(zeMemAllocDevice(ze.context, &extended, 1, 0, ze.device, &pointer),
                    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "external memory");
    assert_ze(zeContextGetStatus(ze.context));
}
END_TEST

static void *allocate_and_free(void *mark)
{
    for (size_t round = 1; round <= 2000; round++) {
        void **block = level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, 8 * round);
        block[round - 1] = mark;
        size_t size;
        assert_ze(zeMemGetAddressRange(ze.context, block, NULL, &size));
        if (size != 8 * round || block[round - 1] != mark)
            return NULL;
        assert_ze(zeMemFree(ze.context, block));
    }
    return mark;
}

START_TEST(threads_share_a_context_from_its_first_use)
{
    pthread_t threads[4];
    char marks[LENGTH(threads)];
    for (size_t i = 0; i < LENGTH(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, allocate_and_free, &marks[i]), 0);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        void *mark;
        ck_assert_int_eq(pthread_join(threads[i], &mark), 0);
        ck_assert_ptr_eq(mark, &marks[i]);
    }
}
END_TEST

START_TEST(a_freed_block_lasts_for_the_commands_that_wait)
{
    const ze_memory_free_ext_desc_t policy = {ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC,
                                              .freePolicy = _i};
    int *block = memory_new(HOST_MEMORY, sizeof *block);
    int copies[2] = {0};
    *block = 7;
    ze_event_handle_t go = event_new(0);
    struct runner runners[LENGTH(copies)];
    for (size_t i = 0; i < LENGTH(runners); i++) {
        runners[i] = runner_new(IMMEDIATE_ASYNCHRONOUS);
        assert_ze(zeCommandListAppendMemoryCopy(runners[i].list, &copies[i], block, sizeof *block,
                                                NULL, 1, &go));
    }
    assert_ze(zeMemFreeExt(ze.context, &policy, block));
    ck_assert_int_eq(type_of(block), ZE_MEMORY_TYPE_UNKNOWN);
    *(int *)memory_new(HOST_MEMORY, sizeof(int)) = 8;
    assert_ze(zeEventHostSignal(go));
    for (size_t i = 0; i < LENGTH(runners); i++)
        runner_finish(runners[i]);
    ck_assert(copies[0] == 7 && copies[1] == 7);

    /* A blocking free also finishes the frees before it. */
    assert_ze(zeMemFreeExt(ze.context, &blocking, memory_new(DEVICE_MEMORY, 1)));
    ck_assert_ptr_eq(memory_new(HOST_MEMORY, sizeof(int)), block);
}
END_TEST

/* The second time, the copy waits for an event, which needs no help from the program. */
START_TEST(a_blocking_free_waits_for_running_commands)
{
    const size_t size = 32 * MIB;
    struct runner runner = runner_new(IMMEDIATE_ASYNCHRONOUS);
    char *block = memory_new(DEVICE_MEMORY, size);
    char *copy = memory_new(HOST_MEMORY, size);
    ze_event_handle_t filled = event_new(0);
    assert_ze(zeCommandListAppendMemoryFill(runner.list, block, "x", 1, size, filled, 0, NULL));
    assert_ze(zeCommandListAppendMemoryCopy(runner.list, copy, block, size, NULL, _i,
                                            _i ? &filled : NULL));
    assert_ze(zeMemFreeExt(ze.context, &blocking, block));
    ck_assert_int_eq(copy[size - 1], 'x');
}
END_TEST

/* ---- Other processes ---- */

/* Runs `work` in a child with a context of its own, which is then killed. */
static void run_and_kill(void (*work)(void *data), void *data)
{
    pid_t child = fork();
    if (child == 0) {
        const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
        assert_ze(zeContextCreate(ze.driver, &description, &ze.context));
        work(data);
        raise(SIGKILL);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static ze_ipc_mem_handle_t get_first_handle(const void *pointer)
{
    ze_ipc_mem_handle_t handle;
    assert_ze(zeMemGetIpcHandle(ze.context, pointer, &handle));
    test_allow_open_fd(); /* All of a process's handles start with one descriptor. */
    return handle;
}

static void *open_handle(ze_ipc_mem_handle_t handle)
{
    void *pointer;
    assert_ze(zeMemOpenIpcHandle(ze.context, ze.device, handle, 0, &pointer));
    return pointer;
}

static void increment(void *handle)
{
    (*(int *)open_handle(*(ze_ipc_mem_handle_t *)handle))++;
}

START_TEST(another_process_opens_any_block_by_its_handle)
{
    int *neighbour = level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, sizeof(int));
    int *number = level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, sizeof(int));
    *neighbour = 1;
    *number = 41;
    ze_ipc_mem_handle_t again;
    ze_ipc_mem_handle_t handle = get_first_handle(number);
    assert_ze(zeMemGetIpcHandle(ze.context, (char *)number + 1, &again));
    ck_assert_mem_eq(&handle, &again, sizeof handle);
    run_and_kill(increment, &handle);
    ck_assert(*number == 42 && *neighbour == 1);

    assert_ze(LATER(zeMemPutIpcHandle)(ze.context, again));
    assert_ze(zeMemFree(ze.context, number));
    assert_ze_error(zeMemOpenIpcHandle(ze.context, ze.device, handle, 0, &(void *){0}),
                    ZE_RESULT_ERROR_INVALID_ARGUMENT, "no buffer named");
}
END_TEST

START_TEST(a_context_opens_its_own_handle_and_closes_it_apart_from_the_block)
{
    char *block = level_zero_alloc(&ze, ZE_MEMORY_TYPE_DEVICE, 100);
    ze_ipc_mem_handle_t handle = get_first_handle(block);
    assert_ze_error(zeMemCloseIpcHandle(ze.context, block), ZE_RESULT_ERROR_INVALID_ARGUMENT,
                    "not opened");
    ck_assert_ptr_eq(open_handle(handle), block);
    ck_assert_ptr_eq(open_handle(handle), block);
    assert_ze(zeMemCloseIpcHandle(ze.context, block));
    assert_ze(zeMemFree(ze.context, block));
    ck_assert_int_eq(type_of(block + 99), ZE_MEMORY_TYPE_DEVICE);
    assert_ze(zeMemCloseIpcHandle(ze.context, block));
    ck_assert_int_eq(type_of(block), ZE_MEMORY_TYPE_UNKNOWN);
}
END_TEST

START_TEST(only_a_blocks_first_handle_needs_the_daemon)
{
    struct daemon daemon;
    daemon_init(&daemon, "own");
    daemon_start(&daemon, NULL);
    level_zero_open(&ze, &daemon);
    void *block = level_zero_alloc(&ze, ZE_MEMORY_TYPE_DEVICE, 1);
    ze_ipc_mem_handle_t first = get_first_handle(block);
    ze_ipc_mem_handle_t second;
    suspend_process(daemon.pid);
    assert_ze(zeMemGetIpcHandle(ze.context, block, &second));
    kill(daemon.pid, SIGCONT);
    ck_assert_mem_eq(&first, &second, sizeof first);
    level_zero_close(&ze);
    daemon_stop(&daemon);
}
END_TEST

START_TEST(plain_memory_can_be_copied_when_the_quota_is_full)
{
    enum {
        SIZE = 3 << 20
    };
    static uint8_t written[SIZE];
    static uint8_t read_back[SIZE];
    for (size_t i = 0; i < SIZE; i++)
        written[i] = (uint8_t)(i % 251);
    server_start("[limits]\nmemory = 16M\n");
    level_zero_open(&ze, &server);
    void *block = level_zero_alloc(&ze, ZE_MEMORY_TYPE_DEVICE, SIZE);
    level_zero_fill_quota(&ze);

    /* Each copy has a list of its own. */
    copy_now(block, written, SIZE);
    copy_now(read_back, block, SIZE);
    ck_assert_mem_eq(read_back, written, SIZE);
    ck_assert_double_eq(daemon_metric(&server, "xpud_memory_used_bytes", ""), 16 * MIB);
    level_zero_commands_clean_up();
    level_zero_close(&ze);
    server_stop();
}
END_TEST

START_TEST(an_opened_block_can_be_copied_when_the_quota_is_full)
{
    server_start("[limits]\nmemory = 16M\n");
    level_zero_open(&ze, &server);
    int *made = level_zero_alloc(&ze, ZE_MEMORY_TYPE_HOST, sizeof *made);
    ze_ipc_mem_handle_t handle = get_first_handle(made);
    struct level_zero maker = ze;
    level_zero_open(&ze, &server);
    void *opened = open_handle(handle);
    level_zero_fill_quota(&maker);

    copy_now(opened, &(int){7}, sizeof *made);
    ck_assert_int_eq(*made, 7);
    level_zero_commands_clean_up();
    level_zero_close(&ze);
    level_zero_close(&maker);
    server_stop();
}
END_TEST

START_TEST(what_cannot_be_shared_is_refused)
{
    ze_ipc_mem_handle_t handle;
    assert_ze_error(
        zeMemGetIpcHandle(ze.context, level_zero_alloc(&ze, ZE_MEMORY_TYPE_SHARED, 1), &handle),
        ZE_RESULT_ERROR_INVALID_ARGUMENT, "no host or device allocation");
    memset(&handle, 'x', sizeof handle);
    assert_ze_error(zeMemOpenIpcHandle(ze.context, ze.device, handle, 0, &(void *){0}),
                    ZE_RESULT_ERROR_INVALID_ARGUMENT, "not xpud's IPC handle of memory");
}
END_TEST

static void allocate_and_share(void *handle)
{
    for (size_t i = 0; i < LENGTH(types); i++) {
        level_zero_alloc(&ze, types[i], 20 * MIB);
        level_zero_alloc(&ze, types[i], 1);
    }
    assert_ze(
        zeMemGetIpcHandle(ze.context, level_zero_alloc(&ze, ZE_MEMORY_TYPE_DEVICE, 1), handle));
}

START_TEST(a_killed_process_leaves_others_their_memory_and_no_charge)
{
    ze_ipc_mem_handle_t *handle =
        mmap(NULL, sizeof *handle, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    wait_until(used_bytes() == 0);
    int *mine = level_zero_alloc(&ze, ZE_MEMORY_TYPE_SHARED, sizeof *mine);
    *mine = 7;
    double own_bytes = used_bytes();
    ck_assert_double_gt(own_bytes, 0);

    run_and_kill(allocate_and_share, handle);
    wait_until(used_bytes() == own_bytes);
    ck_assert_int_eq(*mine, 7);
    assert_ze_error(zeMemOpenIpcHandle(ze.context, ze.device, *handle, 0, &(void *){0}),
                    ZE_RESULT_ERROR_INVALID_ARGUMENT, "no buffer named");
    level_zero_close(&ze);
    ck_assert_double_eq(used_bytes(), 0);
    level_zero_open(&ze, &shared_daemon);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ze_memory");
    TCase *tcase = level_zero_case(suite, "memory");
    tcase_add_loop_test(tcase, any_pointer_is_told_apart, 0, LENGTH(types));
    tcase_add_test(tcase, requests_are_honoured_or_refused_by_name);
    tcase_add_test(tcase, threads_share_a_context_from_its_first_use);
    tcase_add_test(tcase, another_process_opens_any_block_by_its_handle);
    tcase_add_test(tcase, a_context_opens_its_own_handle_and_closes_it_apart_from_the_block);
    tcase_add_test(tcase, what_cannot_be_shared_is_refused);
    tcase_add_test(tcase, a_killed_process_leaves_others_their_memory_and_no_charge);

    tcase = level_zero_commands_case(suite, "freeing");
    tcase_add_loop_test(tcase, a_freed_block_lasts_for_the_commands_that_wait, 0, 3);
    tcase_add_loop_test(tcase, a_blocking_free_waits_for_running_commands, 0, 2);

    tcase = test_case(suite, "own daemon");
    tcase_add_test(tcase, only_a_blocks_first_handle_needs_the_daemon);
    tcase_add_test(tcase, plain_memory_can_be_copied_when_the_quota_is_full);
    tcase_add_test(tcase, an_opened_block_can_be_copied_when_the_quota_is_full);
    return suite;
}
