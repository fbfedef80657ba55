/* Copies of regions: rows and slices with gaps between them, in any kind of memory. */
#include "tests/harness/session.h"

#include <stdlib.h>
#include <sys/mman.h>

#define MOST_BYTES ((size_t)2300000)

enum place {
    IN_DEVICE,
    IN_HOST,
    IN_PLAIN,
    PLACES,
};

static const xpud_region regions[] = {
    {32, 5, 1, {48, 0}, {64, 0}},
    {32, 5, 3, {48, 256}, {0, 0}},
    {12, 4, 3, {20, 84}, {12, 52}},
    {5, 7, 3, {9, 71}, {6, 45}},
    {5, 1, 4, {0, 8}, {7, 0}},
    {3, 2, 2, {8200, 0}, {3, 9000}},
    {1001, 700, 2, {1003, 0}, {1001, 700707}},   /* several pieces of slices */
    {1001, 1200, 1, {0, 0}, {1008, 0}},          /* of rows */
    {1100000, 2, 1, {1100001, 0}, {1100016, 0}}, /* of one row */
};

static size_t offset_of(const xpud_region *region, xpud_pitches pitches, size_t row, size_t slice)
{
    size_t row_pitch = pitches.row ? pitches.row : region->row_bytes;
    return row * row_pitch + slice * (pitches.slice ? pitches.slice : row_pitch * region->rows);
}

static uint8_t *allocate_in(enum place place, size_t size)
{
    if (place == IN_PLAIN)
        return malloc(size);
    return session_alloc(&the, place == IN_HOST ? XPUD_MEMORY_HOST : XPUD_MEMORY_DEVICE, size);
}

static void check_region(const xpud_region *region, uint8_t *destination, uint8_t *source,
                         uint8_t *scratch, size_t size)
{
    uint8_t *input = scratch;
    uint8_t *expected = scratch + MOST_BYTES;
    uint8_t *actual = scratch + 2 * MOST_BYTES;
    memset(expected, 0xff, size);
    assert_ok(xpud_copy(the.queue, source, input, size, NULL));
    assert_ok(xpud_copy(the.queue, destination, expected, size, NULL));
    assert_ok(xpud_copy_region(the.queue, destination, source, region, NULL));
    assert_ok(xpud_copy(the.queue, actual, destination, size, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    for (size_t slice = 0; slice < region->slices; slice++) {
        for (size_t row = 0; row < region->rows; row++)
            memcpy(expected + offset_of(region, region->destination, row, slice),
                   input + offset_of(region, region->source, row, slice), region->row_bytes);
    }
    ck_assert_msg(memcmp(actual, expected, size) == 0, "region %td is wrong", region - regions);
}

START_TEST(a_region_arrives_and_its_gaps_stay)
{
    enum place to = _i / PLACES;
    enum place from = _i % PLACES;
    uint8_t *destination = allocate_in(to, MOST_BYTES);
    uint8_t *source = allocate_in(from, MOST_BYTES);
    uint8_t *scratch = allocate_in(IN_HOST, 3 * MOST_BYTES);
    for (size_t i = 0; i < MOST_BYTES; i++)
        scratch[i] = (uint8_t)(i % 251);
    for (size_t i = 0; i < LENGTH(regions); i++) {
        const xpud_region *region = &regions[i];
        size_t size = MAX(offset_of(region, region->destination, 0, region->slices),
                          offset_of(region, region->source, 0, region->slices));
        check_region(region, destination, source, scratch, size + 16);
    }
    if (to == IN_PLAIN)
        free(destination);
    if (from == IN_PLAIN)
        free(source);
}
END_TEST

START_TEST(rows_may_lie_between_each_other_but_not_overlap)
{
    char *text = session_alloc(&the, XPUD_MEMORY_HOST, 13);
    memcpy(text, "ab..cd..ef..", 13);
    xpud_region region = {2, 3, 1, {4, 0}, {4, 0}};
    assert_ok(xpud_copy_region(the.queue, text + 2, text, &region, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_str_eq(text, "ababcdcdefef");

    assert_status(xpud_copy_region(the.queue, text + 3, text, &region, NULL),
                  XPUD_ERROR_INVALID_ARGUMENT, "overlap");
    region.destination.row = 1;
    assert_status(xpud_copy_region(the.queue, text + 2, text, &region, NULL),
                  XPUD_ERROR_INVALID_ARGUMENT, "row pitch");
    region.destination.row = 1 << 20;
    assert_status(xpud_copy_region(the.queue, text + 2, text, &region, NULL),
                  XPUD_ERROR_BAD_POINTER, "past the end");
    region.slices = 0;
    assert_ok(xpud_copy_region(the.queue, NULL, NULL, &region, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
}
END_TEST

START_TEST(plain_memory_is_checked_but_for_its_gaps)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *plain = mmap(NULL, 5 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *pinned = session_alloc(&the, XPUD_MEMORY_HOST, 4);
    memcpy(pinned, "xyz", 4);
    xpud_region region = {1, 3, 1, {2 * page, 0}, {0, 0}};
    assert_ok(xpud_copy(the.queue, plain, pinned, 1, NULL)); /* so that nothing new gets mapped */
    munmap(plain + page, page);
    assert_ok(xpud_copy_region(the.queue, plain, pinned, &region, NULL));
    ck_assert(plain[2 * page] == 'y' && plain[4 * page] == 'z');
    munmap(plain + 4 * page, page);
    assert_status(xpud_copy_region(the.queue, plain, pinned, &region, NULL), XPUD_ERROR_BAD_POINTER,
                  "destination");
    munmap(plain, 4 * page);
}
END_TEST

static bool history_has_copy_of(uint64_t bytes)
{
    Xpud__Reply *reply = daemon_jobs(&shared_daemon, 100);
    bool found = false;
    for (size_t i = 0; i < reply->jobs->n_jobs; i++)
        found |= reply->jobs->jobs[i]->bytes == bytes;
    message_free(reply);
    return found;
}

START_TEST(a_region_is_one_timed_job_of_its_rows_bytes)
{
    static char plain[10000];
    void *device = session_alloc(&the, XPUD_MEMORY_DEVICE, sizeof plain);
    const xpud_region region = {7, 101, 3, {9, 0}, {11, 0}};
    xpud_event events[2];
    int64_t started_ns[2];
    for (int i = 0; i < 2; i++)
        assert_ok(xpud_copy_region(the.queue, device, plain, &region, &events[i]));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(events[1].sequence, events[0].sequence + 1);
    for (int i = 0; i < 2; i++)
        assert_ok(xpud_event_start_time(events[i], &started_ns[i]));
    ck_assert_int_le(started_ns[0], started_ns[1]);
    ck_assert_int_lt(llabs((int64_t)unix_ns() - started_ns[0]), (int64_t)(3600 * NS_PER_S));
    wait_until(history_has_copy_of(region.row_bytes * region.rows * region.slices));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("regions");
    TCase *tcase = session_case(suite, "regions");
    tcase_add_loop_test(tcase, a_region_arrives_and_its_gaps_stay, 0, PLACES * PLACES);
    tcase_add_test(tcase, rows_may_lie_between_each_other_but_not_overlap);
    tcase_add_test(tcase, plain_memory_is_checked_but_for_its_gaps);
    tcase_add_test(tcase, a_region_is_one_timed_job_of_its_rows_bytes);
    return suite;
}
