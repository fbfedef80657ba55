/* The built-in reductions and histograms against plain loops on the host. */
#include "tests/harness/builtin.h"

#include <math.h>
#include <stdlib.h>

enum operation {
    SUM,
    MINIMUM,
    MAXIMUM
};

static const struct reduction {
    const char *kernel;
    enum operation operation;
    xpud_type element;
    xpud_type result;
    long double empty;
} reductions[] = {
    {"sum_f32", SUM, XPUD_TYPE_F32, XPUD_TYPE_F32, 0},
    {"sum_f64", SUM, XPUD_TYPE_F64, XPUD_TYPE_F64, 0},
    {"min_f32", MINIMUM, XPUD_TYPE_F32, XPUD_TYPE_F32, INFINITY},
    {"min_f64", MINIMUM, XPUD_TYPE_F64, XPUD_TYPE_F64, INFINITY},
    {"max_f32", MAXIMUM, XPUD_TYPE_F32, XPUD_TYPE_F32, -INFINITY},
    {"max_f64", MAXIMUM, XPUD_TYPE_F64, XPUD_TYPE_F64, -INFINITY},
    {"sum_i32", SUM, XPUD_TYPE_I32, XPUD_TYPE_I64, 0},
    {"sum_u32", SUM, XPUD_TYPE_U32, XPUD_TYPE_U64, 0},
    {"sum_i64", SUM, XPUD_TYPE_I64, XPUD_TYPE_I64, 0},
    {"sum_u64", SUM, XPUD_TYPE_U64, XPUD_TYPE_U64, 0},
    {"min_i32", MINIMUM, XPUD_TYPE_I32, XPUD_TYPE_I32, INT32_MAX},
    {"min_u32", MINIMUM, XPUD_TYPE_U32, XPUD_TYPE_U32, UINT32_MAX},
    {"min_i64", MINIMUM, XPUD_TYPE_I64, XPUD_TYPE_I64, INT64_MAX},
    {"min_u64", MINIMUM, XPUD_TYPE_U64, XPUD_TYPE_U64, UINT64_MAX},
    {"max_i32", MAXIMUM, XPUD_TYPE_I32, XPUD_TYPE_I32, INT32_MIN},
    {"max_u32", MAXIMUM, XPUD_TYPE_U32, XPUD_TYPE_U32, 0},
    {"max_i64", MAXIMUM, XPUD_TYPE_I64, XPUD_TYPE_I64, INT64_MIN},
    {"max_u64", MAXIMUM, XPUD_TYPE_U64, XPUD_TYPE_U64, 0},
};

/* How many of the reductions are on floats. Those come first in the table. */
#define FLOAT_REDUCTIONS 6

static bool is_float(xpud_type type)
{
    return type == XPUD_TYPE_F32 || type == XPUD_TYPE_F64;
}

/* Floats are small multiples of 1/4, so that their sum is exact in any order. */
static void *random_values(xpud_type type, size_t n)
{
    void *x = builtin_array(n, builtin_size(type));
    for (size_t i = 0; i < n; i++) {
        uint64_t bits = builtin_random();
        builtin_set(type, x, i, is_float(type) ? (long double)(bits % 2001) / 4 - 250 : bits);
    }
    return x;
}

static long double reduce(const struct reduction *reduction, const void *x, size_t start,
                          size_t end)
{
    long double total = reduction->empty;
    uint64_t wrapped = 0;
    for (size_t i = start; i < end; i++) {
        long double value = builtin_get(reduction->element, x, i);
        if (isnan(value))
            return NAN;
        if (reduction->operation == MINIMUM)
            total = fminl(total, value);
        else if (reduction->operation == MAXIMUM)
            total = fmaxl(total, value);
        else if (is_float(reduction->element))
            total += value;
        else
            wrapped += (uint64_t)(__int128)value;
    }
    if (reduction->operation == SUM && !is_float(reduction->element))
        return builtin_get(reduction->result, &wrapped, 0);
    return total;
}

static void *run_reduction(const struct reduction *reduction, const void *x, size_t n, size_t parts,
                           const xpud_range *range)
{
    size_t x_bytes = n * builtin_size(reduction->element);
    size_t out_bytes = parts * builtin_size(reduction->result);
    void *out = builtin_array(out_bytes, 1);
    void *device_x = builtin_upload(x, x_bytes);
    void *device_out = builtin_upload(NULL, out_bytes);
    builtin_launch(reduction->kernel, range,
                   ARGS(xpud_arg_pointer(device_out), xpud_arg_pointer(device_x), xpud_arg_u64(n),
                        xpud_arg_u64(parts)));
    builtin_download(out, device_out, out_bytes);
    builtin_download(NULL, device_x, x_bytes);
    return out;
}

static void check_reduction(const struct reduction *reduction, const void *x, size_t n,
                            size_t parts)
{
    for (int which = 0; which < BUILTIN_RANGES; which++) {
        xpud_range range = builtin_range(reduction->kernel, which, parts * 256);
        void *out = run_reduction(reduction, x, n, parts, &range);
        for (size_t part = 0; part < parts; part++) {
            size_t length = (n + parts - 1) / parts;
            long double want = reduce(reduction, x, part * length, MIN((part + 1) * length, n));
            long double got = builtin_get(reduction->result, out, part);
            if (isnan(want) ? !isnan(got) : got != want)
                ck_abort_msg("%s of %zu, range %d: part %zu of %zu is %.21Lg, not %.21Lg",
                             reduction->kernel, n, which, part, parts, got, want);
        }
        free(out);
    }
}

START_TEST(a_reduction_matches_at_any_size_and_range)
{
    static const size_t shapes[][2] = {{0, 1},     {0, 3},     {1, 1},     {5, 0},
                                       {5, 4},     {257, 1},   {2048, 1},  {2049, 1},
                                       {40009, 1}, {10007, 7}, {3000, 300}};
    const struct reduction *reduction = &reductions[_i];
    if (!builtin_can_run(reduction->kernel))
        return;
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        void *x = random_values(reduction->element, shapes[i][0]);
        check_reduction(reduction, x, shapes[i][0], shapes[i][1]);
        free(x);
    }
}
END_TEST

/* Each row has the special value in another place, and the last has infinities of both signs. */
START_TEST(nan_and_infinity_spread_to_their_part_alone)
{
    static const size_t places[] = {0, 1, 256, 2047, 2048, 2098};
    static const long double specials[] = {NAN, INFINITY, -INFINITY};
    const size_t width = 2099;
    const size_t rows = LENGTH(places) + 2;
    const struct reduction *reduction = &reductions[_i];
    if (!builtin_can_run(reduction->kernel))
        return;
    for (size_t i = 0; i < LENGTH(specials); i++) {
        void *x = random_values(reduction->element, rows * width);
        for (size_t row = 0; row < LENGTH(places); row++)
            builtin_set(reduction->element, x, row * width + places[row], specials[i]);
        builtin_set(reduction->element, x, rows * width - 1, INFINITY);
        builtin_set(reduction->element, x, rows * width - 2, -INFINITY);
        check_reduction(reduction, x, rows * width, rows);
        free(x);
    }
}
END_TEST

/* Added one after another in a float, these would be out by several percent. */
START_TEST(a_long_sum_stays_precise)
{
    const size_t n = 4000037;
    float *x = builtin_array(n, sizeof *x);
    for (size_t i = 0; i < n; i++)
        x[i] = 0.1F;
    xpud_range range = builtin_range("sum_f32", _i, 256);
    float *sum = run_reduction(&reductions[0], x, n, 1, &range);
    ck_assert_double_eq_tol(*sum / ((double)n * x[0]), 1, 1e-4);
    free(sum);
    free(x);
}
END_TEST

static const struct histogram {
    const char *kernel;
    xpud_type type;
} histograms[] = {{"histogram_f32", XPUD_TYPE_F32}, {"histogram_f64", XPUD_TYPE_F64}};

static void count_in_bins(uint64_t *counts, xpud_type type, const void *x, size_t n,
                          const void *edges, size_t bins)
{
    for (size_t i = 0; i < n; i++) {
        long double value = builtin_get(type, x, i);
        size_t passed = 0;
        while (passed <= bins && builtin_get(type, edges, passed) <= value)
            passed++;
        if (passed > 0 && passed <= bins)
            counts[passed - 1]++;
        else if (bins > 0 && value == builtin_get(type, edges, bins))
            counts[bins - 1]++;
    }
}

/* Edges, their nearest neighbours, values that are not finite, and any from -2 to 4. */
static void *values_near(xpud_type type, size_t n, const void *edges, size_t bins)
{
    static const long double specials[] = {NAN, INFINITY, -INFINITY, -0.0L};
    void *x = builtin_array(n, builtin_size(type));
    for (size_t i = 0; i < n; i++) {
        long double edge = builtin_get(type, edges, i % 7 ? builtin_random() % (bins + 1) : bins);
        float toward = i % 2 ? INFINITY : -INFINITY;
        long double beside = type == XPUD_TYPE_F32 ? nextafterf((float)edge, toward)
                                                   : nextafter((double)edge, toward);
        const long double choices[] = {edge, beside, specials[i % LENGTH(specials)],
                                       6 * builtin_random_unit() - 2, 0.5};
        builtin_set(type, x, i, choices[i % LENGTH(choices)]);
    }
    return x;
}

static void check_histogram(const struct histogram *histogram, size_t n, const void *edges,
                            size_t bins)
{
    size_t size = builtin_size(histogram->type);
    void *x = values_near(histogram->type, n, edges, bins);
    uint64_t *before = builtin_array(bins, sizeof *before);
    uint64_t *want = builtin_array(bins, sizeof *want);
    uint64_t *got = builtin_array(bins, sizeof *got);
    /* Counts are added to what is there, and these carry into the upper half. */
    for (size_t bin = 0; bin < bins; bin++)
        want[bin] = before[bin] = bin % 2 ? UINT32_MAX : 0;
    count_in_bins(want, histogram->type, x, n, edges, bins);

    void *device_x = builtin_upload(x, n * size);
    void *device_edges = builtin_upload(edges, (bins + 1) * size);
    for (int which = 0; which < BUILTIN_RANGES; which++) {
        xpud_range range = builtin_range(histogram->kernel, which, n);
        void *counts = builtin_upload(before, bins * sizeof *before);
        builtin_launch(histogram->kernel, &range,
                       ARGS(xpud_arg_pointer(counts), xpud_arg_pointer(device_x), xpud_arg_u64(n),
                            xpud_arg_pointer(device_edges), xpud_arg_u64(bins)));
        builtin_download(got, counts, bins * sizeof *got);
        ck_assert_msg(memcmp(got, want, bins * sizeof *got) == 0, "%s of %zu in %zu bins, range %d",
                      histogram->kernel, n, bins, which);
    }
    builtin_download(NULL, device_x, n * size);
    builtin_download(NULL, device_edges, (bins + 1) * size);
    free(x);
    free(before);
    free(want);
    free(got);
}

START_TEST(a_histogram_counts_in_even_bins)
{
    static const size_t shapes[][2] = {{0, 10},      {1, 1},       {100, 0},     {257, 10},
                                       {16385, 257}, {100003, 31}, {5003, 4096}, {5003, 4097}};
    const struct histogram *histogram = &histograms[_i];
    if (!builtin_can_run(histogram->kernel))
        return;
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        size_t bins = shapes[i][1];
        void *edges = builtin_array(bins + 1, builtin_size(histogram->type));
        for (size_t edge = 0; edge <= bins; edge++)
            builtin_set(histogram->type, edges, edge, -1.1L + 4.4L * edge / MAX(bins, 1));
        check_histogram(histogram, shapes[i][0], edges, bins);
        free(edges);
    }
}
END_TEST

START_TEST(edges_may_be_uneven_repeated_or_infinite)
{
    enum {
        BINS = 5
    };
    static const double cases[][BINS + 1] = {
        {-1, -0.999, 0.25, 0.5, 3, 100},    {-1, -1, 0.5, 0.5, 2, 2},
        {-INFINITY, -1, 1, 2, 3, INFINITY}, {-3e38, -1, 1, 2, 3, 3e38},
        {0.5, 0.5, 0.5, 0.5, 0.5, 0.5},
    };
    const struct histogram *histogram = &histograms[_i];
    if (!builtin_can_run(histogram->kernel))
        return;
    void *edges = builtin_array(BINS + 1, builtin_size(histogram->type));
    for (size_t i = 0; i < LENGTH(cases); i++) {
        for (size_t edge = 0; edge <= BINS; edge++)
            builtin_set(histogram->type, edges, edge, cases[i][edge]);
        check_histogram(histogram, 1009, edges, BINS);
    }
    free(edges);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("builtin reductions");
    TCase *tcase = builtin_case(suite, "reductions");
    tcase_add_loop_test(tcase, a_reduction_matches_at_any_size_and_range, 0, LENGTH(reductions));
    tcase_add_loop_test(tcase, nan_and_infinity_spread_to_their_part_alone, 0, FLOAT_REDUCTIONS);
    tcase_add_loop_test(tcase, a_long_sum_stays_precise, 0, BUILTIN_RANGES);
    tcase_add_loop_test(tcase, a_histogram_counts_in_even_bins, 0, LENGTH(histograms));
    tcase_add_loop_test(tcase, edges_may_be_uneven_repeated_or_infinite, 0, LENGTH(histograms));
    return suite;
}
