/* The built-in axpy and matrix product against plain loops on the host. */
#include "tests/harness/builtin.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static const struct precision {
    xpud_type type;
    const char *axpy;
    const char *matmul;
    double epsilon;
} precisions[] = {{XPUD_TYPE_F32, "axpy_f32", "matmul_f32", FLT_EPSILON},
                  {XPUD_TYPE_F64, "axpy_f64", "matmul_f64", DBL_EPSILON}};

static void *random_values(xpud_type type, size_t n)
{
    void *values = builtin_array(n, builtin_size(type));
    for (size_t i = 0; i < n; i++)
        builtin_set(type, values, i, 2 * builtin_random_unit() - 1);
    return values;
}

static void check_axpy(const struct precision *precision, size_t n, int which_range)
{
    const double a = 1.7;
    xpud_type type = precision->type;
    size_t bytes = n * builtin_size(type);
    void *x = random_values(type, n);
    void *y = random_values(type, n);
    void *out = builtin_array(bytes, 1);
    void *device_x = builtin_upload(x, bytes);
    void *device_y = builtin_upload(y, bytes);
    xpud_range range = builtin_range(precision->axpy, which_range, n);
    builtin_launch(precision->axpy, &range,
                   ARGS(xpud_arg_pointer(device_y), xpud_arg_pointer(device_x),
                        type == XPUD_TYPE_F32 ? xpud_arg_f32((float)a) : xpud_arg_f64(a),
                        xpud_arg_u64(n)));
    builtin_download(out, device_y, bytes);
    builtin_download(NULL, device_x, bytes);
    for (size_t i = 0; i < n; i++) {
        double want = type == XPUD_TYPE_F32 ? fmaf((float)a, ((float *)x)[i], ((float *)y)[i])
                                            : fma(a, ((double *)x)[i], ((double *)y)[i]);
        if (builtin_get(type, out, i) != want)
            ck_abort_msg("%s of %zu, range %d: element %zu is %La, not %a", precision->axpy, n,
                         which_range, i, builtin_get(type, out, i), want);
    }
    free(x);
    free(y);
    free(out);
}

START_TEST(axpy_rounds_once_at_any_size_and_range)
{
    static const size_t counts[] = {0, 1, 257, 10007};
    if (!builtin_can_run(precisions[_i].axpy))
        return;
    for (size_t i = 0; i < LENGTH(counts); i++) {
        for (int which = 0; which < BUILTIN_RANGES; which++)
            check_axpy(&precisions[_i], counts[i], which);
    }
}
END_TEST

struct product {
    const struct precision *precision;
    size_t m, n, k;
    void *a;
    void *b;
};

static struct product product_make(const struct precision *precision, size_t m, size_t n, size_t k)
{
    return (struct product){precision,
                            m,
                            n,
                            k,
                            random_values(precision->type, m * k),
                            random_values(precision->type, k * n)};
}

static void product_fini(struct product *product)
{
    free(product->a);
    free(product->b);
}

/* The bound is the usual one for a dot product that is summed in any order. */
static void check_element(const struct product *product, const void *c, size_t row, size_t column)
{
    xpud_type type = product->precision->type;
    long double want = 0;
    long double magnitude = 0;
    for (size_t i = 0; i < product->k; i++) {
        long double term = builtin_get(type, product->a, row * product->k + i) *
                           builtin_get(type, product->b, i * product->n + column);
        want += term;
        magnitude += fabsl(term);
    }
    long double bound = magnitude * product->k * product->precision->epsilon;
    long double got = builtin_get(type, c, row * product->n + column);
    bool right = isfinite(want) ? fabsl(got - want) <= bound
                 : isnan(want)  ? isnan(got)
                                : got == want;
    if (!right)
        ck_abort_msg("%s of %zux%zux%zu: (%zu, %zu) is %.17Lg, not %.17Lg",
                     product->precision->matmul, product->m, product->n, product->k, row, column,
                     got, want);
}

static void check_product(const struct product *product, const xpud_range *range)
{
    size_t m = product->m;
    size_t n = product->n;
    size_t k = product->k;
    size_t size = builtin_size(product->precision->type);
    void *c = builtin_array(m * n, size);
    void *device_a = builtin_upload(product->a, m * k * size);
    void *device_b = builtin_upload(product->b, k * n * size);
    void *device_c = builtin_upload(NULL, m * n * size);
    builtin_launch(product->precision->matmul, range,
                   ARGS(xpud_arg_pointer(device_c), xpud_arg_pointer(device_a),
                        xpud_arg_pointer(device_b), xpud_arg_u64(m), xpud_arg_u64(n),
                        xpud_arg_u64(k)));
    builtin_download(c, device_c, m * n * size);
    builtin_download(NULL, device_a, m * k * size);
    builtin_download(NULL, device_b, k * n * size);
    for (size_t row = 0; row < m; row++) {
        for (size_t column = 0; column < n; column++)
            check_element(product, c, row, column);
    }
    free(c);
}

START_TEST(matmul_matches_at_any_shape_and_range)
{
    static const size_t shapes[][3] = {{0, 5, 5},    {5, 0, 5},    {5, 7, 0},    {1, 1, 1},
                                       {1, 1, 257},  {64, 64, 16}, {65, 65, 17}, {3, 131, 5},
                                       {131, 2, 33}, {67, 193, 37}};
    const struct precision *precision = &precisions[_i];
    if (!builtin_can_run(precision->matmul))
        return;
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        struct product product = product_make(precision, shapes[i][0], shapes[i][1], shapes[i][2]);
        for (int which = 0; which < BUILTIN_RANGES; which++) {
            xpud_range range = builtin_range(precision->matmul, which, product.m * product.n);
            check_product(&product, &range);
        }
        check_product(&product, &(xpud_range){2, {0}, {MAX(product.n, 1), MAX(product.m, 1)}});
        check_product(&product, &(xpud_range){3, {5, 3, 2}, {10, 6, 4}});
        product_fini(&product);
    }
}
END_TEST

/* A tile that reads past the end of a row, and multiplies that by zero, would spread them. */
START_TEST(nan_and_infinity_stay_in_their_row_and_column)
{
    const struct precision *precision = &precisions[_i];
    if (!builtin_can_run(precision->matmul))
        return;
    struct product product = product_make(precision, 9, 11, 19);
    builtin_set(precision->type, product.a, 4 * product.k, NAN);
    builtin_set(precision->type, product.a, 7 * product.k - 1, INFINITY);
    builtin_set(precision->type, product.b, product.k * product.n - 1, -INFINITY);
    check_product(&product, RANGE(256));
    product_fini(&product);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("builtin algebra");
    TCase *tcase = builtin_case(suite, "algebra");
    tcase_add_loop_test(tcase, axpy_rounds_once_at_any_size_and_range, 0, LENGTH(precisions));
    tcase_add_loop_test(tcase, matmul_matches_at_any_shape_and_range, 0, LENGTH(precisions));
    tcase_add_loop_test(tcase, nan_and_infinity_stay_in_their_row_and_column, 0,
                        LENGTH(precisions));
    return suite;
}
