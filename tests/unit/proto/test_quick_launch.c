/* The fast decoder of launches reads what protobuf-c packs, and declines the rest. */
#include "proto/job/quick_launch.h"

#include "proto/base/util.h"
#include "tests/support/test.h"

static struct quick_launch decoded;
static uint8_t packed[LIMIT_JOB_BYTES];

static size_t pack_launch(size_t arg_count, size_t data_bytes, const char *label)
{
    Xpud__ArgKind kinds[QUICK_LAUNCH_ARGS + 1] = {XPUD__ARG_KIND__ARG_POINTER};
    Xpud__Type types[QUICK_LAUNCH_ARGS + 1] = {XPUD__TYPE__TYPE_UNKNOWN, XPUD__TYPE__TYPE_F32};
    uint32_t sizes[QUICK_LAUNCH_ARGS + 1] = {8, 4, 65536};
    uint8_t data[QUICK_LAUNCH_ARG_BYTES + 1] = {1, 2, 3};
    Xpud__Launch launch = XPUD__LAUNCH__INIT;
    launch.module = 1ULL << 40;
    launch.kernel = (uint32_t)arg_count;
    launch.global = (uint64_t[]){1ULL << 33, 0, 300};
    launch.local = (uint32_t[]){256, 1, 3};
    launch.n_global = launch.n_local = 3;
    launch.offset = (uint64_t[]){1ULL << 40, 0, 7};
    launch.n_offset = label[0] ? 3 : 0;
    launch.arg_kinds = kinds;
    launch.arg_types = types;
    launch.arg_sizes = sizes;
    launch.n_arg_kinds = launch.n_arg_types = launch.n_arg_sizes = arg_count;
    launch.arg_data = (ProtobufCBinaryData){data_bytes, data};
    Xpud__Job job = XPUD__JOB__INIT;
    job.submitted_ns = 1800000000 * NS_PER_S;
    job.body_case = XPUD__JOB__BODY_LAUNCH;
    job.launch = &launch;
    job.label = (char *)label;
    return xpud__job__pack(&job, packed);
}

START_TEST(a_launch_within_its_bounds_reads_back_the_same)
{
    uint8_t again[LIMIT_JOB_BYTES];
    size_t size = _i ? pack_launch(QUICK_LAUNCH_ARGS, QUICK_LAUNCH_ARG_BYTES, "frame 12")
                     : pack_launch(0, 0, "");
    ck_assert(quick_launch_decode(&decoded, packed, size));
    ck_assert_uint_eq(xpud__job__pack(&decoded.job, again), size);
    ck_assert_mem_eq(again, packed, size);
}
END_TEST

START_TEST(anything_else_is_declined)
{
    char label[LIMIT_LABEL_BYTES + 2] = {0};
    memset(label, 'x', LIMIT_LABEL_BYTES + 1);
    ck_assert(!quick_launch_decode(&decoded, packed, pack_launch(0, 0, label)));
    ck_assert(!quick_launch_decode(&decoded, packed, pack_launch(QUICK_LAUNCH_ARGS + 1, 0, "")));
    ck_assert(
        !quick_launch_decode(&decoded, packed, pack_launch(1, QUICK_LAUNCH_ARG_BYTES + 1, "")));

    size_t size = pack_launch(3, 12, "");
    for (size_t cut = 0; cut < size; cut++)
        ck_assert(!quick_launch_decode(&decoded, packed, cut));
    const uint8_t marker[] = {0x32, 0x00};
    memcpy(packed + size, marker, sizeof marker);
    ck_assert(!quick_launch_decode(&decoded, packed, size + sizeof marker));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("quick launch");
    TCase *tcase = test_case(suite, "decoding");
    tcase_add_loop_test(tcase, a_launch_within_its_bounds_reads_back_the_same, 0, 2);
    tcase_add_test(tcase, anything_else_is_declined);
    return suite;
}
