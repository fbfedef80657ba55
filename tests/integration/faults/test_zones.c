/* A kernel's stray index faults, and never lands in another context's memory. */
#include "tests/harness/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MIB (1ULL << 20)
#define GIB (1ULL << 30)
#define DOUBLE16_BYTES 128

static const xpud_memory_kind kinds[] = {XPUD_MEMORY_DEVICE, XPUD_MEMORY_SHARED};

static uint64_t distance(const void *a, const void *b)
{
    return MAX((uintptr_t)a, (uintptr_t)b) - MIN((uintptr_t)a, (uintptr_t)b);
}

static double metric(const char *name)
{
    return daemon_metric(&server, name, "");
}

static void start(void)
{
    server_start("");
}

static void fill(const struct session *session, void *block, uint32_t value, size_t size)
{
    assert_ok(xpud_fill(session->queue, block, &value, sizeof value, size, NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
}

/* Runs a kernel of stray.cl. */
static xpud_status run_stray(const struct session *session, const char *name, uint64_t items,
                             const xpud_arg *args, size_t arg_count)
{
    xpud_module *module;
    const xpud_kernel *kernel;
    struct path bundle = test_build_path("tests/kernels/stray.xpb");
    assert_ok(xpud_module_load_file(session->context, bundle.text, NULL, &module));
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    assert_ok(xpud_launch(session->queue, kernel, RANGE(items), args, arg_count, NULL));
    xpud_status status = xpud_queue_wait(session->queue, XPUD_FOREVER);
    assert_ok(xpud_queue_clear_error(session->queue));
    xpud_module_unload(module);
    return status;
}

static void assert_stray_faults(const struct session *session, const char *name, uint64_t items,
                                const xpud_arg *args, size_t arg_count)
{
    ck_assert_int_eq(run_stray(session, name, items, args, arg_count), XPUD_ERROR_DEVICE_FAULT);
}

START_TEST(a_stride_that_leaves_a_small_buffer_faults)
{
    struct session neighbour;
    session_open(&the, &server);
    session_open(&neighbour, &server);
    void *small = session_alloc(&the, kinds[_i], 4096);
    uint32_t *theirs = session_alloc(&neighbour, kinds[_i], 64 * MIB);
    fill(&neighbour, theirs, 7, MARKED_BYTES);
    assert_stray_faults(&the, "stride_away", 8, ARGS(xpud_arg_pointer(small)));
    session_assert_marked(&neighbour, theirs, 7);
    session_close(&neighbour);
    session_close(&the);
}
END_TEST

/* Each index is the one that comes nearest to the neighbour on that side. */
START_TEST(the_farthest_index_of_the_largest_type_faults)
{
    struct session below;
    struct session above;
    session_open(&below, &server);
    session_open(&the, &server);
    session_open(&above, &server);
    char *lower = session_alloc(&below, kinds[_i], 2 * MIB);
    char *own = session_alloc(&the, kinds[_i], 2 * MIB);
    char *upper = session_alloc(&above, kinds[_i], 2 * MIB);
    int32_t back = (int32_t)MAX((lower - own) / DOUBLE16_BYTES, INT32_MIN);
    uint32_t forth = (uint32_t)MIN((upper - own) / DOUBLE16_BYTES, UINT32_MAX);
    assert_stray_faults(&the, "store_signed", 1, ARGS(xpud_arg_pointer(own), xpud_arg_i32(back)));
    assert_stray_faults(&the, "store_unsigned", 1,
                        ARGS(xpud_arg_pointer(own), xpud_arg_u32(forth)));
    session_close(&above);
    session_close(&below);
    session_close(&the);
}
END_TEST

START_TEST(nothing_else_in_the_worker_is_within_reach)
{
    session_open(&the, &server);
    uintptr_t own = (uintptr_t)session_alloc(&the, XPUD_MEMORY_SHARED, 1);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", daemon_worker_pid(&server));
    FILE *maps = fopen(path, "re");
    ck_assert_ptr_nonnull(maps);
    size_t within_reach = 0;
    for (char line[PATH_MAX + 128]; fgets(line, sizeof line, maps);) {
        char *rest;
        uint64_t first = strtoull(line, &rest, 16);
        uint64_t end = strtoull(rest + 1, NULL, 16);
        within_reach += end > own - 512 * GIB && first < own + 512 * GIB;
    }
    fclose(maps);
    ck_assert_uint_eq(within_reach, 1);
    session_close(&the);
}
END_TEST

START_TEST(a_crowd_is_served_at_the_stated_distances_and_the_log_says_so)
{
    enum {
        CONTEXTS = 260,
        PER_CONNECTION = 20
    };
    static xpud_context *contexts[CONTEXTS];
    static void *blocks[CONTEXTS];
    xpud_connection *connection = NULL;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < CONTEXTS; i++) {
        uint32_t device;
        if (i % PER_CONNECTION == 0) {
            xpud_disconnect(connection);
            assert_ok(xpud_connect(server.socket.text, &connection));
        }
        assert_ok(xpud_device_find(connection, test_device(), &device));
        assert_ok(xpud_context_open(connection, device, NULL, &contexts[i]));
        assert_ok(xpud_alloc(contexts[i], XPUD_MEMORY_DEVICE, 1, &blocks[i]));
        for (size_t j = 0; j < i; j++)
            least = MIN(least, distance(blocks[i], blocks[j]) - 2 * MIB);
        ck_assert_uint_ge(least, i < 32 ? 512 * GIB : i < 256 ? 64 * GIB : 16 * GIB);
        if (i == 31)
            ck_assert_ptr_null(strstr(daemon_log(&server), "apart"));
    }
    wait_until(strstr(daemon_log(&server), "now only 16.0 GiB apart"));
    assert_contains(daemon_log(&server), "now only 64.0 GiB apart");
    xpud_disconnect(connection);
    for (size_t i = 0; i < CONTEXTS; i++)
        xpud_context_close(contexts[i]);
}
END_TEST

#define POOLED_BYTES (20 * MIB)

/* Returns a slab, and writes to it once the daemon has zeroed it. That is no fault: it is in the
 * zone. */
static void *return_and_spoil_slab(xpud_memory_kind kind)
{
    uint32_t *seen = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *seen);
    uint32_t *kept = session_alloc(&the, kind, 4096);
    uint32_t *freed = session_alloc(&the, kind, POOLED_BYTES);
    uint64_t last_word = (uint64_t)(freed - kept) + POOLED_BYTES / sizeof *freed - 1;
    fill(&the, freed, 1, POOLED_BYTES);
    assert_ok(xpud_free(the.context, freed));
    assert_ok(xpud_pool_trim(the.context));
    for (*seen = 1; *seen != 0;)
        assert_ok(run_stray(
            &the, "load_at", 1,
            ARGS(xpud_arg_pointer(seen), xpud_arg_pointer(kept), xpud_arg_u64(last_word))));
    session_launch(&the, the.queue, "store_at",
                   ARGS(xpud_arg_pointer(kept), xpud_arg_u64(last_word), xpud_arg_u32(9)));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    return freed;
}

START_TEST(a_stray_write_into_a_pooled_slab_does_not_reach_its_next_holder)
{
    /* A newcomer that comes before the zone is ready gets a new slab, and we try again. */
    for (bool reused = false; !reused;) {
        uint32_t last_word;
        session_open(&the, &server);
        void *spoiled = return_and_spoil_slab(kinds[_i]);
        session_close(&the);
        test_pause();
        session_open(&the, &server);
        double hits = metric("xpud_pool_hits_total");
        char *block = session_alloc(&the, kinds[_i], POOLED_BYTES);
        reused = block == spoiled && metric("xpud_pool_hits_total") > hits;
        assert_ok(xpud_copy(the.queue, &last_word, block + POOLED_BYTES - 4, 4, NULL));
        ck_assert_uint_eq(last_word, 0);
        session_close(&the);
    }
}
END_TEST

START_TEST(an_opened_buffer_leads_to_none_of_its_makers_other_memory)
{
    struct session opener;
    void *opened;
    session_open(&the, &server);
    session_open(&opener, &server);
    void *private = session_alloc(&the, kinds[_i], 4096);
    void *named = session_alloc_publishable(&the, kinds[_i], 4096);
    assert_ok(xpud_buffer_publish(the.context, named, "kept", XPUD_BUFFER_UNTIL_REMOVED));
    assert_ok(xpud_buffer_open(opener.context, "kept", &opened, NULL));
    ck_assert_uint_gt(distance(opened, private), 512 * GIB);

    /* The name keeps its zone from the contexts that come after its maker. */
    session_close(&the);
    wait_until(metric("xpud_memory_used_bytes") == 2 * MIB);
    session_open(&the, &server);
    ck_assert_uint_gt(distance(opened, session_alloc(&the, kinds[_i], 4096)), 512 * GIB);
    ck_assert_uint_gt(distance(opened, session_alloc_publishable(&the, kinds[_i], 1)), 512 * GIB);
    session_close(&opener);
    session_close(&the);
}
END_TEST

START_TEST(a_dead_clients_running_job_keeps_its_zone)
{
    int told[2];
    void *theirs;
    ck_assert_int_eq(pipe(told), 0);
    session_open(&the, &server);
    uint32_t *flags = session_alloc_publishable(&the, XPUD_MEMORY_SHARED, 8);
    assert_ok(xpud_buffer_publish(the.context, flags, "flags", XPUD_BUFFER_WITH_MAKER));
    int child = fork();
    if (child == 0) {
        void *opened;
        session_open(&the, &server);
        theirs = session_alloc(&the, XPUD_MEMORY_SHARED, 4096);
        assert_ok(xpud_buffer_open(the.context, "flags", &opened, NULL));
        session_launch(&the, the.queue, "hold", ARGS(xpud_arg_pointer(opened)));
        wait_until(((volatile uint32_t *)opened)[1]);
        _exit(write(told[1], &theirs, sizeof theirs) != sizeof theirs);
    }
    ck_assert_int_eq(read(told[0], &theirs, sizeof theirs), sizeof theirs);
    waitpid(child, NULL, 0);
    wait_until(metric("xpud_clients") == 1);
    ck_assert_uint_gt(distance(theirs, session_alloc(&the, XPUD_MEMORY_SHARED, 4096)), 512 * GIB);
    flags[0] = 1;
    close(told[0]);
    close(told[1]);
    session_close(&the);
}
END_TEST

START_TEST(a_client_with_its_own_mapping_there_gets_other_addresses)
{
    session_open(&the, &server);
    char *first = session_alloc(&the, kinds[_i], 4096);
    char *in_the_way = first + 2 * MIB;
    const size_t size = 900 * GIB;
    ck_assert_ptr_eq(mmap(in_the_way, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                     in_the_way);
    uint32_t *block = session_alloc(&the, kinds[_i], 20 * MIB);
    ck_assert((char *)block >= in_the_way + size);
    fill(&the, block, 3, MARKED_BYTES);
    session_assert_marked(&the, block, 3);
    session_close(&the);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("zones");
    TCase *tcase = test_case(suite, "zones");
    tcase_add_checked_fixture(tcase, start, server_stop);
    tcase_add_loop_test(tcase, a_stride_that_leaves_a_small_buffer_faults, 0, LENGTH(kinds));
    tcase_add_loop_test(tcase, the_farthest_index_of_the_largest_type_faults, 0, LENGTH(kinds));
    tcase_add_test(tcase, nothing_else_in_the_worker_is_within_reach);
    tcase_add_test(tcase, a_crowd_is_served_at_the_stated_distances_and_the_log_says_so);
    tcase_add_loop_test(tcase, a_stray_write_into_a_pooled_slab_does_not_reach_its_next_holder, 0,
                        LENGTH(kinds));
    tcase_add_loop_test(tcase, an_opened_buffer_leads_to_none_of_its_makers_other_memory, 0,
                        LENGTH(kinds));
    tcase_add_test(tcase, a_dead_clients_running_job_keeps_its_zone);
    tcase_add_loop_test(tcase, a_client_with_its_own_mapping_there_gets_other_addresses, 0,
                        LENGTH(kinds));
    return suite;
}
