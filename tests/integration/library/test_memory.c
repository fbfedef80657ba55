/* Pools, pointers and copies with plain memory. */
#include "tests/harness/session.h"

#include <stdlib.h>
#include <sys/mman.h>

#define MIB (1ULL << 20)

static const xpud_memory_kind kinds[] = {XPUD_MEMORY_HOST, XPUD_MEMORY_DEVICE, XPUD_MEMORY_SHARED};

static xpud_pool_stats stats_of(xpud_context *context, xpud_memory_kind kind)
{
    xpud_pool_stats stats = {.struct_size = sizeof stats};
    assert_ok(xpud_pool_get_stats(context, kind, &stats));
    return stats;
}

static double ledger(void)
{
    return daemon_metric(&shared_daemon, "xpud_memory_used_bytes", "");
}

static double pool_hits(void)
{
    return daemon_metric(&shared_daemon, "xpud_pool_hits_total", "");
}

static xpud_context *open_context(const xpud_context_options *options)
{
    xpud_context *context;
    assert_ok(xpud_context_open(the.connection, xpud_context_device(the.context)->index, options,
                                &context));
    return context;
}

START_TEST(any_pointer_tells_its_kind_base_and_size)
{
    char *block = session_alloc(&the, kinds[_i], 1000);
    xpud_pointer_info info = xpud_pointer_query(the.context, block + 999);
    ck_assert(info.kind == kinds[_i] && info.base == block && info.size == 1000);
    const void *unknown_pointers[] = {block + 1000, block - 1, &info, NULL};
    for (size_t i = 0; i < LENGTH(unknown_pointers); i++)
        ck_assert_int_eq(xpud_pointer_query(the.context, unknown_pointers[i]).kind,
                         XPUD_MEMORY_UNKNOWN);
    assert_ok(xpud_free(the.context, block));
    ck_assert_int_eq(xpud_pointer_query(the.context, block).kind, XPUD_MEMORY_UNKNOWN);
}
END_TEST

START_TEST(alignment_is_given_on_request)
{
    void *pointer;
    xpud_alloc_options options = {.struct_size = sizeof options};
    for (options.alignment = 1; options.alignment <= 16 * MIB; options.alignment *= 8) {
        assert_ok(xpud_alloc_with(the.context, kinds[_i], 100, &options, &pointer));
        ck_assert_uint_eq((uintptr_t)pointer % MAX(options.alignment, 256), 0);
    }
    options.alignment = 48;
    assert_status(xpud_alloc_with(the.context, kinds[_i], 1, &options, &pointer),
                  XPUD_ERROR_INVALID_ARGUMENT, "power of two");
}
END_TEST

START_TEST(churn_and_bad_frees_leave_the_ledger_at_zero)
{
    enum {
        SLOTS = 64
    };
    char *blocks[SLOTS] = {0};
    unsigned seed = 7;
    for (int round = 0; round < 3000; round++) {
        char **slot = &blocks[rand_r(&seed) % SLOTS];
        char *old = *slot;
        if (old && round % 50 == 0)
            assert_status(xpud_free(the.context, old + 1), XPUD_ERROR_BAD_POINTER,
                          "1 bytes into a block");
        assert_ok(xpud_free(the.context, old));
        if (old && round % 50 == 0)
            assert_status(xpud_free(the.context, old), XPUD_ERROR_BAD_POINTER, "it was freed");
        *slot = session_alloc(&the, kinds[round % 3],
                              2 + ((size_t)rand_r(&seed) % (4 * MIB) >> rand_r(&seed) % 16));
    }
    assert_status(xpud_free(the.context, &seed), XPUD_ERROR_BAD_POINTER, "not this context's");
    ck_assert_double_gt(ledger(), 0);
    for (int i = 0; i < SLOTS; i++)
        assert_ok(xpud_free(the.context, blocks[i]));
    assert_ok(xpud_pool_trim(the.context));
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        xpud_pool_stats stats = stats_of(the.context, kinds[i]);
        ck_assert(stats.leased_bytes == 0 && stats.block_count == 0 && stats.peak_used_bytes > 0);
    }
    ck_assert_double_eq(ledger(), 0);
}
END_TEST

START_TEST(a_large_block_is_pooled_and_counted)
{
    void *block = session_alloc(&the, kinds[_i], 100 * MIB);
    xpud_pool_stats stats = stats_of(the.context, kinds[_i]);
    ck_assert(stats.used_bytes == 100 * MIB && stats.block_count == 1 &&
              stats.trimmable_bytes == 0);
    assert_ok(xpud_free(the.context, block));
    stats = stats_of(the.context, kinds[_i]);
    ck_assert(stats.used_bytes == 0 && stats.trimmable_bytes == 100 * MIB);
    ck_assert_ptr_eq(session_alloc(&the, kinds[_i], 99 * MIB), block);
}
END_TEST

START_TEST(the_peak_of_shared_memory_is_of_blocks_that_were_live_together)
{
    const xpud_alloc_options read_only = {sizeof read_only, .device_read_only = true};
    void *block;
    assert_ok(xpud_free(the.context, session_alloc(&the, XPUD_MEMORY_SHARED, 3000)));
    assert_ok(xpud_alloc_with(the.context, XPUD_MEMORY_SHARED, 2000, &read_only, &block));
    ck_assert_uint_eq(stats_of(the.context, XPUD_MEMORY_SHARED).peak_used_bytes, 3000);
    session_alloc(&the, XPUD_MEMORY_SHARED, 1500);
    ck_assert_uint_eq(stats_of(the.context, XPUD_MEMORY_SHARED).peak_used_bytes, 3500);
}
END_TEST

START_TEST(a_growing_buffer_does_not_hoard_its_old_sizes)
{
    for (uint64_t size = 20 * MIB; size <= 300 * MIB; size += 20 * MIB)
        assert_ok(xpud_free(the.context, session_alloc(&the, XPUD_MEMORY_DEVICE, size)));
    ck_assert_uint_le(stats_of(the.context, XPUD_MEMORY_DEVICE).leased_bytes,
                      (2 * 300 + 256) * MIB);
}
END_TEST

START_TEST(an_idle_pool_gives_its_slabs_back)
{
    xpud_context *context = open_context(
        &(xpud_context_options){sizeof(xpud_context_options), .idle_trim_ns = NS_PER_MS});
    void *kept;
    void *freed;
    assert_ok(xpud_alloc(context, XPUD_MEMORY_DEVICE, 1, &kept));
    for (int round = 0; round < 2; round++) {
        assert_ok(xpud_alloc(context, XPUD_MEMORY_DEVICE, 64 * MIB, &freed));
        assert_ok(xpud_free(context, freed));
        wait_until(ledger() == 2 * MIB);
    }
    ck_assert_int_eq(xpud_pointer_query(context, kept).kind, XPUD_MEMORY_DEVICE);
    xpud_context_close(context);
}
END_TEST

START_TEST(a_freed_block_waits_for_the_jobs_before_the_free)
{
    uint32_t *block = session_alloc(&the, XPUD_MEMORY_SHARED, 4096);
    struct held_kernel hold = hold_start(&the, the.queue);
    session_launch(&the, the.queue, "store_at",
                   ARGS(xpud_arg_pointer(block), xpud_arg_u64(0), xpud_arg_u32(1)));
    assert_ok(xpud_free(the.context, block));
    ck_assert_ptr_ne(session_alloc(&the, XPUD_MEMORY_SHARED, 4096), block);
    assert_ok(xpud_pool_trim(the.context));
    ck_assert_uint_eq(stats_of(the.context, XPUD_MEMORY_SHARED).pending_bytes, 4096);
    hold_release(&hold);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_ptr_eq(session_alloc(&the, XPUD_MEMORY_SHARED, 4096), block);
}
END_TEST

/* Two of these do not fit, so each allocation needs the pool to give the last one back. */
START_TEST(small_blocks_never_pin_a_huge_slab)
{
    uint64_t whole = xpud_context_device(the.context)->properties->global_mem_size;
    void *huge = session_alloc(&the, XPUD_MEMORY_DEVICE, whole / 100 * 55);
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, whole / 100 * 55, &(void *){0}),
                  XPUD_ERROR_OUT_OF_MEMORY, "of device memory");
    assert_ok(xpud_free(the.context, huge));
    for (int i = 0; i < 2000; i++)
        session_alloc(&the, XPUD_MEMORY_DEVICE, 1000 + 100 * (size_t)i);
    session_alloc(&the, XPUD_MEMORY_DEVICE, whole / 100 * 60);
}
END_TEST

START_TEST(a_block_reaches_past_4_gib)
{
    const uint64_t mark = 1ULL << 30; /* in words */
    uint32_t *big = session_alloc(&the, XPUD_MEMORY_DEVICE, (4096 + 2) * MIB);
    uint32_t seen[4];
    const uint32_t five = 5;
    assert_ok(xpud_fill(the.queue, big + mark - 1, &five, 4, 16, NULL));
    session_launch(&the, the.queue, "store_at",
                   ARGS(xpud_arg_pointer(big), xpud_arg_u64(mark + 1), xpud_arg_u32(77)));
    assert_ok(xpud_copy(the.queue, seen, big + mark - 1, sizeof seen, NULL));
    ck_assert_mem_eq(seen, ((uint32_t[]){5, 5, 77, 5}), sizeof seen);
    assert_ok(xpud_copy(the.queue, seen, big, sizeof seen, NULL));
    ck_assert_mem_eq(seen, ((uint32_t[4]){0}), sizeof seen);
}
END_TEST

START_TEST(another_clients_old_slab_comes_back_zeroed)
{
    /* Until the daemon's pool has one ready, each session gets a new slab, and makes it dirty. */
    const void *dirty[50];
    char *seen = malloc(22 * MIB);
    bool reused = false;
    for (size_t attempt = 0; attempt < LENGTH(dirty) && !reused; attempt++) {
        struct session session;
        session_open(&session, &shared_daemon);
        double hits = pool_hits();
        void *block = session_alloc(&session, kinds[_i], 22 * MIB);
        for (size_t i = 0; i < attempt; i++)
            reused |= block == dirty[i] && pool_hits() > hits;
        assert_ok(xpud_copy(session.queue, seen, block, 22 * MIB, NULL));
        ck_assert(seen[0] == 0 && memcmp(seen, seen + 1, 22 * MIB - 1) == 0);
        assert_ok(xpud_fill(session.queue, block, "x", 1, 22 * MIB, NULL));
        assert_ok(xpud_queue_wait(session.queue, XPUD_FOREVER));
        dirty[attempt] = block;
        session_close(&session);
    }
    ck_assert(reused);
    free(seen);
}
END_TEST

START_TEST(kernels_follow_pointers_through_every_kind)
{
    xpud_alloc_options read_only = {.struct_size = sizeof read_only, .device_read_only = true};
    uint64_t *head;
    uint64_t *next = NULL;
    assert_ok(xpud_alloc_with(the.context, XPUD_MEMORY_SHARED, 16, &read_only, (void **)&head));
    for (uint64_t i = 0; i < 9; i++) {
        const uint64_t node[2] = {(uintptr_t)next, 1ULL << i};
        next = session_alloc(&the, kinds[i % 3], sizeof node);
        assert_ok(xpud_copy(the.queue, next, node, sizeof node, NULL));
    }
    head[0] = (uintptr_t)next;
    head[1] = 1000;
    uint64_t *sum = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *sum);
    assert_ok(xpud_event_wait(session_launch(&the, the.queue, "sum_list",
                                             ARGS(xpud_arg_pointer(sum), xpud_arg_pointer(head))),
                              XPUD_FOREVER));
    ck_assert_uint_eq(*sum, 1511);

    ck_assert_int_eq(xpud_pointer_query(the.context, head).kind, XPUD_MEMORY_SHARED);
    assert_status(xpud_fill(the.queue, head, "", 1, 8, NULL), XPUD_ERROR_BAD_POINTER, "read-only");
    assert_status(xpud_alloc_with(the.context, XPUD_MEMORY_DEVICE, 1, &read_only, (void **)&head),
                  XPUD_ERROR_INVALID_ARGUMENT, "only shared");
}
END_TEST

START_TEST(plain_memory_stands_in_when_pinned_is_off)
{
    static const size_t sizes[] = {1, 4097, MIB, MIB + 1, 7 * MIB + 13, 14 * MIB + 13};
    size_t size = sizes[_i];
    setenv("XPUD_COPY_THREADS", "4", 1);
    setenv("XPUD_NO_PINNED", "1", 1);
    struct session session;
    session_open(&session, &shared_daemon);
    assert_status(xpud_alloc(session.context, XPUD_MEMORY_HOST, 12345, &(void *){0}),
                  XPUD_ERROR_OUT_OF_MEMORY, "12345 bytes");
    assert_contains(xpud_last_error(), "XPUD_NO_PINNED");

    uint8_t *source = malloc(size);
    uint8_t *expected = malloc(size);
    uint8_t *result = calloc(1, size + 1);
    for (size_t i = 0; i < size; i++)
        source[i] = (uint8_t)(i * 7 + i / 251 + 1);
    void *device = session_alloc(&session, XPUD_MEMORY_DEVICE, size);
    xpud_event event;
    uint64_t duration_ns;
    assert_ok(xpud_copy(session.queue, expected, source, size, NULL));
    assert_ok(xpud_copy(session.queue, device, source, size, &event));
    memset(source, 0, size); /* the call has finished with it */
    assert_ok(xpud_copy(session.queue, result, device, size, NULL));
    ck_assert(expected[0] == 1 && memcmp(result, expected, size) == 0 && result[size] == 0);
    assert_status(xpud_event_duration(event, &duration_ns),
                  size > MIB ? XPUD_ERROR_NOT_AVAILABLE : XPUD_OK, "");
    free(source);
    free(expected);
    free(result);
    session_close(&session);
}
END_TEST

START_TEST(plain_copies_take_one_slab_however_busy_other_queues_are)
{
    static uint32_t plain[MIB];
    uint32_t *device = session_alloc(&the, XPUD_MEMORY_DEVICE, sizeof plain);
    xpud_queue *busy = session_open_queue(&the);
    assert_ok(xpud_copy(the.queue, device, plain, 4, NULL));
    struct held_kernel hold = hold_start(&the, busy);
    double before = ledger();
    for (uint32_t round = 0; round < 10; round++) {
        for (uint32_t i = 0; i < 500; i++)
            assert_ok(
                xpud_copy(the.queue, device + 2000 * i, &(uint32_t[2000]){round + i}, 8000, NULL));
        assert_ok(xpud_copy(the.queue, plain, device, sizeof plain, NULL));
        for (uint32_t i = 0; i < 500; i += 7)
            ck_assert_uint_eq(plain[2000 * i], round + i);
    }
    ck_assert_double_eq(ledger(), before);
    hold_release(&hold);
    xpud_queue_close(busy);
}
END_TEST

START_TEST(a_wild_plain_pointer_is_an_error_not_a_crash)
{
    char *device = session_alloc(&the, XPUD_MEMORY_DEVICE, 8192);
    char *page = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + 4096, 4096, PROT_NONE); /* a hole could be filled by the next mmap */
    assert_status(xpud_copy(the.queue, device, NULL, 1, NULL), XPUD_ERROR_BAD_POINTER, "source");
    assert_status(xpud_copy(the.queue, device, page, 4097, NULL), XPUD_ERROR_BAD_POINTER,
                  "can read");
    assert_status(xpud_copy(the.queue, page, device, 1, NULL), XPUD_ERROR_BAD_POINTER, "can write");
    assert_status(xpud_copy(the.queue, device + 8000, page, 193, NULL), XPUD_ERROR_BAD_POINTER,
                  "past the end");
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_HOST, 1ULL << 45, &(void *){0}),
                  XPUD_ERROR_OUT_OF_MEMORY, "32.0 TiB");
    assert_ok(xpud_copy(the.queue, device, page, 4096, NULL));
}
END_TEST

START_TEST(a_copy_on_several_threads_is_checked_whole_before_any_starts)
{
    const size_t size = 16 * MIB;
    setenv("XPUD_COPY_THREADS", "4", 1);
    struct session session;
    session_open(&session, &shared_daemon);
    char *shared = session_alloc(&session, XPUD_MEMORY_SHARED, size);
    char *plain = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    shared[0] = 1;
    mprotect(plain + size - 4096, 4096, PROT_READ);
    assert_status(xpud_copy(session.queue, plain, shared, size, NULL), XPUD_ERROR_BAD_POINTER,
                  "can write");
    ck_assert_int_eq(plain[0], 0);
    session_close(&session);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory");
    TCase *tcase = session_case(suite, "memory");
    tcase_add_loop_test(tcase, another_clients_old_slab_comes_back_zeroed, 0, LENGTH(kinds));
    tcase_add_loop_test(tcase, any_pointer_tells_its_kind_base_and_size, 0, LENGTH(kinds));
    tcase_add_loop_test(tcase, alignment_is_given_on_request, 0, LENGTH(kinds));
    tcase_add_test(tcase, churn_and_bad_frees_leave_the_ledger_at_zero);
    tcase_add_loop_test(tcase, a_large_block_is_pooled_and_counted, 0, LENGTH(kinds));
    tcase_add_test(tcase, the_peak_of_shared_memory_is_of_blocks_that_were_live_together);
    tcase_add_test(tcase, a_growing_buffer_does_not_hoard_its_old_sizes);
    tcase_add_test(tcase, an_idle_pool_gives_its_slabs_back);
    tcase_add_test(tcase, a_freed_block_waits_for_the_jobs_before_the_free);
    tcase_add_test(tcase, small_blocks_never_pin_a_huge_slab);
    tcase_add_test(tcase, a_block_reaches_past_4_gib);
    tcase_add_test(tcase, kernels_follow_pointers_through_every_kind);
    tcase_add_loop_test(tcase, plain_memory_stands_in_when_pinned_is_off, 0, 6);
    tcase_add_test(tcase, plain_copies_take_one_slab_however_busy_other_queues_are);
    tcase_add_test(tcase, a_wild_plain_pointer_is_an_error_not_a_crash);
    tcase_add_test(tcase, a_copy_on_several_threads_is_checked_whole_before_any_starts);
    return suite;
}
