/* The ring between a writer and a reader, also when the writer lies. */
#include "proto/transport/ring.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "proto/base/util.h"
#include "tests/support/test.h"

#define CAPACITY 256

static struct ring_header header;
static uint8_t data[CAPACITY];
static struct ring writer;
static struct ring reader;

static void set_up(void)
{
    ring_init(&writer, &header, data, CAPACITY);
    reader = writer;
}

START_TEST(a_record_shows_only_once_published)
{
    char seen[8];
    size_t size;
    ring_write(&writer, "one", 4);
    uint64_t after_first = writer.cursor;
    ring_write(&writer, "two", 4);
    ck_assert(!ring_read(&reader, seen, sizeof seen, &size));

    ring_publish(&writer, after_first);
    ck_assert(ring_read(&reader, seen, sizeof seen, &size));
    ck_assert_str_eq(seen, "one");
    ck_assert(!ring_read(&reader, seen, sizeof seen, &size) && !reader.broken);
}
END_TEST

START_TEST(a_full_ring_has_no_room_until_it_is_read)
{
    uint8_t record[60] = {0};
    size_t size;
    int written = 0;
    for (; ring_has_room(&writer, sizeof record); written++)
        ring_write(&writer, record, sizeof record);
    ck_assert_int_eq(written, CAPACITY / 64);
    ring_publish(&writer, writer.cursor);
    ck_assert(ring_read(&reader, record, sizeof record, &size));
    ck_assert(ring_has_room(&writer, sizeof record) && !ring_has_room(&writer, sizeof record + 1));
}
END_TEST

static const struct {
    uint32_t length;
    uint64_t written;
} lies[] = {{4, CAPACITY + 8}, {100, 8}, {17, 24}, {UINT32_MAX, 8}, {0, 3}};

START_TEST(a_lying_writer_breaks_the_ring_for_good)
{
    char seen[16];
    size_t size;
    memcpy(data, &lies[_i].length, sizeof lies[_i].length);
    header.written = lies[_i].written;
    ck_assert(!ring_read(&reader, seen, sizeof seen, &size) && reader.broken);

    ring_write(&writer, "ok", 3);
    ring_publish(&writer, writer.cursor);
    ck_assert(!ring_read(&reader, seen, sizeof seen, &size));
}
END_TEST

enum {
    RECORDS = 50000
};
static sem_t doorbell;

static size_t make_record(uint32_t number, uint8_t record[64])
{
    size_t size = number % 61;
    for (size_t i = 0; i < size; i++)
        record[i] = (uint8_t)(number + i);
    return size;
}

static void *write_records(UNUSED void *unused)
{
    uint8_t record[64];
    for (uint32_t number = 0; number < RECORDS; number++) {
        size_t size = make_record(number, record);
        while (!ring_has_room(&writer, size))
            sched_yield();
        ring_write(&writer, record, size);
        if (ring_publish(&writer, writer.cursor))
            sem_post(&doorbell);
    }
    return NULL;
}

/* The reader sleeps whenever it may, so one lost wake-up would hang it. */
START_TEST(records_wrap_and_no_wake_up_is_lost)
{
    pthread_t thread;
    sem_init(&doorbell, 0, 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, write_records, NULL), 0);
    uint32_t right = 0;
    for (uint32_t number = 0; number < RECORDS; number++) {
        uint8_t seen[64];
        uint8_t expected[64];
        size_t size;
        while (!ring_read(&reader, seen, sizeof seen, &size)) {
            if (ring_sleep(&reader))
                sem_wait(&doorbell);
        }
        right += size == make_record(number, expected) && memcmp(seen, expected, size) == 0;
    }
    pthread_join(thread, NULL);
    ck_assert_uint_eq(right, RECORDS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ring");
    TCase *tcase = test_case(suite, "ring");
    tcase_add_checked_fixture(tcase, set_up, NULL);
    tcase_add_test(tcase, a_record_shows_only_once_published);
    tcase_add_test(tcase, a_full_ring_has_no_room_until_it_is_read);
    tcase_add_loop_test(tcase, a_lying_writer_breaks_the_ring_for_good, 0, LENGTH(lies));
    tcase_add_test(tcase, records_wrap_and_no_wake_up_is_lost);
    return suite;
}
