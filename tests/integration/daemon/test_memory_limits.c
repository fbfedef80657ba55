/* What a tenant may hold and is told that it may hold, and memory that passes to the next process.
 */
#include "tests/harness/opencl.h"
#include "tests/harness/raw.h"
#include "tests/harness/server.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "proto/base/text.h"

#define MIB (1ULL << 20)
#define FIRST_UID 54330

#define QUOTA "[limits]\nmemory = 256M\n"
#define FREED_BYTES (160 * MIB)

static const xpud_device_properties *properties_of(const struct session *session)
{
    return xpud_context_device(session->context)->properties;
}

static uint64_t ram_bytes(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static bool can_allocate(xpud_context *context, xpud_memory_kind kind, uint64_t size)
{
    const xpud_alloc_options own_slab = {sizeof own_slab, .publishable = true};
    return xpud_alloc_with(context, kind, size, &own_slab, &(void *){0}) == XPUD_OK;
}

/* Nothing touches the memory, so on the CPU device it costs no RAM. */
static uint64_t take_everything(xpud_context *context)
{
    uint64_t taken = 0;
    for (uint64_t size = 1ULL << 40; size >= 2 * MIB; size /= 2) {
        while (can_allocate(context, XPUD_MEMORY_DEVICE, size))
            taken += size;
    }
    return taken;
}

/* ---- Room for others ---- */

START_TEST(one_call_cannot_lease_the_hosts_ram)
{
    server_start("");
    session_open(&the, &server);
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_HOST, ram_bytes() / 4 * 3, &(void *){0}),
                  XPUD_ERROR_OUT_OF_MEMORY, "of the host's RAM, and may hold");
    session_close(&the);
}
END_TEST

START_TEST(tenants_that_take_everything_leave_room_for_a_newcomer)
{
    struct session tenants[5];
    server_start("");
    server_open_to_others();
    for (size_t i = 0; i < LENGTH(tenants); i++) {
        xpud_connection *connection;
        struct session *session = &tenants[i];
        assert_ok(server_connect_as(FIRST_UID + (uid_t)i, &connection));
        session_open_on(session, connection, NULL);
        session_assert_marked(session, session_make_marked(session, 5), 5);
        uint64_t taken = take_everything(session->context);
        assert_status(xpud_alloc(session->context, XPUD_MEMORY_DEVICE, 4 * MIB, &(void *){0}),
                      XPUD_ERROR_OUT_OF_MEMORY, "newcomers");
        ck_assert_uint_ge(taken,
                          i == 0 ? properties_of(session)->global_mem_size - 8 * MIB : 2 * MIB);
    }
    for (size_t i = 0; i < LENGTH(tenants); i++)
        session_close(&tenants[i]);
}
END_TEST

START_TEST(a_tenant_that_holds_all_it_may_can_start_a_second_worker)
{
    struct session second;
    server_start("");
    session_open(&the, &server);
    session_alloc(&the, XPUD_MEMORY_DEVICE, properties_of(&the)->max_mem_alloc_size);
    session_open_on(&second, xpud_connection_retain(the.connection),
                    &(xpud_context_options){sizeof(xpud_context_options), .own_worker = 1});
    session_assert_marked(&second, session_make_marked(&second, 5), 5);
    session_close(&second);
    session_close(&the);
}
END_TEST

START_TEST(the_operator_sets_xpuds_part_of_the_ram_and_the_reserve)
{
    server_start("[daemon]\nhost_memory = 64M\nreserve = 25%\n");
    session_open(&the, &server);
    ck_assert(can_allocate(the.context, XPUD_MEMORY_HOST, 48 * MIB));
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_HOST, 1, &(void *){0}),
                  XPUD_ERROR_OUT_OF_MEMORY, "may hold 48.0 MiB: host_memory gives xpud 64.0 MiB");
    session_close(&the);
}
END_TEST

/* ---- What is reported ---- */

static cl_ulong cl_figure(cl_device_info name)
{
    cl_ulong figure;
    assert_cl(clGetDeviceInfo(cl.device, name, sizeof figure, &figure, NULL));
    return figure;
}

static const char *const quotas[] = {"", QUOTA, "[limits]\nmemory = 50%\n",
                                     "[limits]\nmemory = 9T\n"};

START_TEST(every_api_reports_what_the_tenant_can_use)
{
    server_start(quotas[_i]);
    session_open(&the, &server);
    opencl_open(&cl, &server);
    uint64_t usable = properties_of(&the)->global_mem_size;
    uint64_t largest = properties_of(&the)->max_mem_alloc_size;
    ck_assert_uint_eq(cl_figure(CL_DEVICE_GLOBAL_MEM_SIZE), usable);
    ck_assert_uint_eq(cl_figure(CL_DEVICE_MAX_MEM_ALLOC_SIZE), largest);
    ck_assert(largest >= usable / 4 && largest < usable);
    if (_i == 1)
        ck_assert_uint_eq(usable, 256 * MIB);

    Xpud__Reply *reply = daemon_status(&server);
    const Xpud__Status *status = reply->status;
    uint32_t device = xpud_context_device(the.context)->index;
    ck_assert_uint_eq(status->devices[device]->properties->global_mem_size, usable);
    uint64_t limit = status->tenants[0]->memory_limit_bytes;
    ck_assert_double_eq(daemon_metric(&server, "xpud_memory_limit_bytes", ""), (double)limit);
    /* With no quota, a GPU's tenant may hold host memory besides. */
    ck_assert(limit == usable || (limit > usable && !test_device_is_cpu() && _i != 1 && _i != 2));
    message_free(reply);

    cl_int error;
    cl_mem buffer = clCreateBuffer(cl.context, 0, largest, NULL, &error);
    assert_cl(error);
    assert_cl(
        clEnqueueWriteBuffer(cl.queue, buffer, CL_TRUE, largest - 4, 4, "end", 0, NULL, NULL));
    assert_cl(clReleaseMemObject(buffer));
    opencl_close(&cl);

    ck_assert(!can_allocate(the.context, XPUD_MEMORY_DEVICE, usable + 1));
    assert_contains(xpud_last_error(), text_bytes(usable).text);
    ck_assert_msg(can_allocate(the.context, XPUD_MEMORY_DEVICE, usable), "%s", xpud_last_error());
    session_close(&the);
}
END_TEST

START_TEST(a_percentage_is_of_the_devices_memory)
{
    setenv("XPUD_CPU_MEMORY_BYTES", "1073741824", 1);
    server_start("[limits]\nmemory = 50%\n");
    session_open(&the, &server);
    ck_assert_uint_eq(properties_of(&the)->global_mem_size, 512 * MIB);
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 513 * MIB, &(void *){0}),
                  XPUD_ERROR_LIMIT, "memory = 50%, which is 512 MiB");
    session_close(&the);
}
END_TEST

/* ---- Freed memory ---- */

/* What the first process frees, and what it does afterwards. */
static const struct {
    uint64_t block_bytes;
    bool goes_on;
    bool job_in_flight; /* when it frees */
    bool opencl;
} habits[] = {
    {FREED_BYTES, .goes_on = true},
    {FREED_BYTES, .goes_on = false},
    {FREED_BYTES, .job_in_flight = true},
    {8 * MIB, .goes_on = true},
    {MIB / 2, .goes_on = true},
    {FREED_BYTES, .goes_on = true, .opencl = true},
    {FREED_BYTES, .goes_on = false, .opencl = true},
    {FREED_BYTES, .job_in_flight = true, .opencl = true},
    {MIB / 2, .goes_on = true, .opencl = true},
};

static void *make_block(bool opencl, uint64_t size)
{
    cl_int error = CL_SUCCESS;
    void *block = opencl ? clCreateBuffer(cl.context, 0, size, NULL, &error)
                         : session_alloc(&the, XPUD_MEMORY_DEVICE, size);
    assert_cl(error);
    if (opencl)
        assert_cl(clEnqueueFillBuffer(cl.queue, block, "x", 1, 0, size, 0, NULL, NULL));
    else
        assert_ok(xpud_fill(the.queue, block, "x", 1, size, NULL));
    return block;
}

static void free_block(bool opencl, void *block)
{
    if (opencl)
        assert_cl(clReleaseMemObject(block));
    else
        assert_ok(xpud_free(the.context, block));
}

static void finish(bool opencl)
{
    if (opencl)
        assert_cl(clFinish(cl.queue));
    else
        assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
}

static void connect_with(bool opencl)
{
    if (opencl)
        opencl_open(&cl, &server);
    else
        session_open(&the, &server);
}

static void free_and_live_on(size_t habit, int told)
{
    static void *blocks[2 * FREED_BYTES / MIB];
    bool opencl = habits[habit].opencl;
    size_t count = FREED_BYTES / habits[habit].block_bytes;
    connect_with(opencl);
    for (size_t i = 0; i < count; i++)
        blocks[i] = make_block(opencl, habits[habit].block_bytes);
    if (!habits[habit].job_in_flight)
        finish(opencl);
    for (size_t i = 0; i < count; i++)
        free_block(opencl, blocks[i]);
    if (habits[habit].goes_on)
        make_block(opencl, 4096);
    ck_assert_int_eq(write(told, "", 1), 1);
    while (habits[habit].goes_on) {
        void *small = make_block(opencl, 4096);
        finish(opencl);
        free_block(opencl, small);
        test_pause();
    }
    pause();
}

START_TEST(freed_memory_is_there_for_the_next_process_at_its_first_try)
{
    int told[2];
    server_start(QUOTA);
    ck_assert_int_eq(pipe(told), 0);
    int first = fork();
    if (first == 0)
        free_and_live_on((size_t)_i, told[1]);
    close(told[1]);
    ck_assert_int_eq(read(told[0], &(char){0}, 1), 1);
    close(told[0]);

    bool opencl = habits[_i].opencl;
    connect_with(opencl);
    /* In OpenCL a released buffer lives until its commands have ended, which we cannot see. */
    if (opencl && habits[_i].job_in_flight) {
        cl_mem buffer;
        wait_until((buffer = clCreateBuffer(cl.context, 0, FREED_BYTES, NULL, NULL)));
        assert_cl(clReleaseMemObject(buffer));
    }
    free_block(opencl, make_block(opencl, FREED_BYTES));
    finish(opencl);
    ck_assert_int_eq(waitpid(first, NULL, WNOHANG), 0);
    kill(first, SIGKILL);
    waitpid(first, NULL, 0);
    if (opencl)
        opencl_close(&cl);
    else
        session_close(&the);
}
END_TEST

START_TEST(freed_memory_is_there_for_another_tenant)
{
    struct session other;
    xpud_connection *connection;
    server_start("[daemon]\nhost_memory = 256M\n");
    server_open_to_others();
    session_open(&the, &server);
    assert_ok(server_connect_as(FIRST_UID, &connection));
    session_open_on(&other, connection, NULL);
    assert_ok(xpud_free(the.context, session_alloc(&the, XPUD_MEMORY_SHARED, FREED_BYTES)));
    session_alloc(&other, XPUD_MEMORY_SHARED, FREED_BYTES);
    session_close(&other);
    session_close(&the);
}
END_TEST

START_TEST(a_busy_pool_gives_back_the_slabs_that_it_does_not_use)
{
    server_start("");
    xpud_connection *connection;
    assert_ok(xpud_connect(server.socket.text, &connection));
    session_open_on(
        &the, connection,
        &(xpud_context_options){sizeof(xpud_context_options), .idle_trim_ns = 200 * NS_PER_MS});
    assert_ok(xpud_free(the.context, session_alloc(&the, XPUD_MEMORY_DEVICE, FREED_BYTES)));
    xpud_pool_stats stats = {.struct_size = sizeof stats};
    do {
        assert_ok(xpud_free(the.context, session_alloc(&the, XPUD_MEMORY_DEVICE, 4096)));
        assert_ok(xpud_pool_get_stats(the.context, XPUD_MEMORY_DEVICE, &stats));
        test_pause();
    } while (stats.leased_bytes > 2 * MIB);
    session_close(&the);
}
END_TEST

START_TEST(a_spare_page_must_be_a_sealed_memfd)
{
    struct failure failure;
    server_start("");
    struct raw_client client = raw_client_open(&server);
    Xpud__LeaseSlab lease = XPUD__LEASE_SLAB__INIT;
    lease.context = client.context;
    lease.kind = XPUD__MEMORY_KIND__MEMORY_DEVICE;
    lease.size = 1;
    lease.has_spare_page = true;
    int fd = _i ? memfd_new("unsealed", &failure) : -1;
    raw_expect_refusal(client.socket, &RAW_REQUEST(LEASE_SLAB, lease_slab, &lease), fd,
                       XPUD__CODE__PROTOCOL, "sealed memfd");
    close_fd(&fd);
    close(client.socket);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory limits");
    TCase *tcase = test_case(suite, "limits");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_test(tcase, one_call_cannot_lease_the_hosts_ram);
    tcase_add_test(tcase, a_tenant_that_holds_all_it_may_can_start_a_second_worker);
    tcase_add_test(tcase, the_operator_sets_xpuds_part_of_the_ram_and_the_reserve);
    tcase_add_loop_test(tcase, every_api_reports_what_the_tenant_can_use, 0, LENGTH(quotas));
    if (test_device_is_cpu())
        tcase_add_test(tcase, a_percentage_is_of_the_devices_memory);
    else
        test_skip("a percentage", "only the CPU device can be given a size");
    tcase_add_loop_test(tcase, freed_memory_is_there_for_the_next_process_at_its_first_try, 0,
                        LENGTH(habits));
    tcase_add_test(tcase, a_busy_pool_gives_back_the_slabs_that_it_does_not_use);
    tcase_add_loop_test(tcase, a_spare_page_must_be_a_sealed_memfd, 0, 2);
    if (test_skip_without_other_users("several tenants"))
        return suite;
    tcase_add_test(tcase, tenants_that_take_everything_leave_room_for_a_newcomer);
    tcase_add_test(tcase, freed_memory_is_there_for_another_tenant);
    return suite;
}
