/* Percentiles against exact ones, and the encoding. */
#include "daemon/history/sketch.h"

#include <math.h>
#include <stdlib.h>

#include "tests/support/test.h"

#define VALUES 20000
#define PARTS 50

enum shape {
    SHAPE_CONSTANT,
    SHAPE_TINY,
    SHAPE_UNIFORM,
    SHAPE_EXPONENTIAL,
    SHAPE_TWO_PEAKS,
    SHAPE_HEAVY_TAIL,
    SHAPE_EVERY_MAGNITUDE,
    SHAPE_COUNT,
};

static int64_t draw(enum shape shape, unsigned short seed[3])
{
    double uniform = erand48(seed);
    switch (shape) {
    case SHAPE_CONSTANT:
        return 1 << 20; /* the edge of a widest bucket */
    case SHAPE_TINY:
        return (int64_t)(uniform * 70);
    case SHAPE_UNIFORM:
        return (int64_t)(uniform * 1e9);
    case SHAPE_EXPONENTIAL:
        return (int64_t)(-log(1 - uniform) * 25000);
    case SHAPE_TWO_PEAKS:
        return (int64_t)((erand48(seed) < 0.98 ? 5e3 : 2e9) * (1 + uniform / 10));
    case SHAPE_HEAVY_TAIL:
        return (int64_t)(1000 / pow(1 - uniform, 1.5));
    default:
        return (int64_t)exp2(uniform * 62.99);
    }
}

static int compare(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

START_TEST(merged_sketches_give_every_percentile_within_5_percent)
{
    static int64_t values[VALUES];
    unsigned short seed[3] = {1, 2, 3};
    struct sketch whole = {0};
    bool added = true;
    for (int first = 0; first < VALUES; first += VALUES / PARTS) {
        struct sketch part = {0};
        uint8_t encoded[SKETCH_MAX_ENCODED_BYTES];
        for (int i = first; i < first + VALUES / PARTS; i++) {
            values[i] = draw((enum shape)_i, seed);
            added &= sketch_add(&part, values[i]);
        }
        added &= sketch_add_encoded(&whole, encoded, sketch_encode(&part, encoded));
        sketch_fini(&part);
    }
    ck_assert(added);
    qsort(values, VALUES, sizeof *values, compare);
    for (unsigned percent = 1; percent <= 100; percent++) {
        int64_t exact = values[VALUES / 100 * percent - 1];
        double estimate = (double)sketch_percentile(&whole, percent);
        ck_assert_msg(fabs(estimate - (double)exact) <= (double)exact * 0.05,
                      "p%u is %.0f, not %.0f", percent, estimate, (double)exact);
    }
    sketch_fini(&whole);
}
END_TEST

START_TEST(the_encoding_is_pinned)
{
    const int64_t values[] = {1000, 3, -1, 1000, INT64_MAX};
    const uint8_t expected[] = {0, 1, 3, 1, 108, 2, 0xd0, 0x06, 1};
    struct sketch sketch = {0};
    uint8_t encoded[SKETCH_MAX_ENCODED_BYTES];
    ck_assert_uint_eq(sketch_percentile(&sketch, 50), 0);
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        ck_assert(sketch_add(&sketch, values[i]));
    ck_assert_uint_eq(sketch_encode(&sketch, encoded), sizeof expected);
    ck_assert_mem_eq(encoded, expected, sizeof expected);
    sketch_fini(&sketch);
}
END_TEST

START_TEST(junk_stays_within_the_buckets)
{
    unsigned short seed[3] = {4, 5, 6};
    struct sketch sketch = {0};
    bool added = true;
    for (int round = 0; round < 5000; round++) {
        uint8_t junk[64];
        for (size_t i = 0; i < sizeof junk; i++)
            junk[i] = (uint8_t)nrand48(seed);
        added &= sketch_add_encoded(&sketch, junk, (size_t)round % sizeof junk);
    }
    uint8_t encoded[SKETCH_MAX_ENCODED_BYTES];
    ck_assert(added && sketch.length <= SKETCH_BUCKETS);
    ck_assert_uint_le(sketch_encode(&sketch, encoded), sizeof encoded);
    sketch_fini(&sketch);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sketch");
    TCase *tcase = test_case(suite, "sketch");
    tcase_add_loop_test(tcase, merged_sketches_give_every_percentile_within_5_percent, 0,
                        SHAPE_COUNT);
    tcase_add_test(tcase, the_encoding_is_pinned);
    tcase_add_test(tcase, junk_stays_within_the_buckets);
    return suite;
}
