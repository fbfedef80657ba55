/* A host task's record must fill the room that was reserved for it, whatever the task's outcome. */
#include "client/lib/queue/task_record.h"

#include <string.h>

#include "tests/support/test.h"

#include "proto/base/util.h"
#include "proto/xpud.pb-c.h"

static void check_packing(const struct task_record *record, bool failed)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    size_t size = task_record_pack(record, failed, packed);
    ck_assert_uint_eq(size, task_record_size(record));

    Xpud__Job *job = xpud__job__unpack(NULL, size, packed);
    ck_assert_ptr_nonnull(job);
    ck_assert_int_eq(job->body_case, failed ? XPUD__JOB__BODY_ABORT : XPUD__JOB__BODY_MARKER);
    ck_assert_uint_eq(job->submitted_ns, record->submitted_ns);
    ck_assert_str_eq(job->label, record->label);
    xpud__job__free_unpacked(job, NULL);
}

START_TEST(either_outcome_fills_the_room_and_keeps_the_time_and_label)
{
    const uint64_t times_ns[] = {0, 1, 1ULL << 60, UINT64_MAX};
    for (size_t i = 0; i < LENGTH(times_ns); i++) {
        for (size_t length = 0; length <= LIMIT_LABEL_BYTES; length++) {
            struct task_record record = {.submitted_ns = times_ns[i]};
            memset(record.label, 'x', length);
            check_packing(&record, false);
            check_packing(&record, true);
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("task_record");
    TCase *tcase = test_case(suite, "task_record");
    tcase_add_test(tcase, either_outcome_fills_the_room_and_keeps_the_time_and_label);
    return suite;
}
