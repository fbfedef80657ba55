/*
 * The built-in `convert` against the host's own conversions. Every value passes through a long
 * double, which holds each of the fourteen types exactly.
 */
#include "tests/harness/builtin.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

_Static_assert(LDBL_MANT_DIG >= 64, "the reference needs a long double that holds any integer");

#define MAX_SAMPLES 80000
#define RANDOM_SAMPLES 2000
#define HALF_INFINITY 0x7c00
#define HALF_SIGN 0x8000

struct complex_value {
    long double real;
    long double imag;
};

static bool is_integer(xpud_type type)
{
    return type >= XPUD_TYPE_I8 && type <= XPUD_TYPE_U64;
}

static bool is_complex(xpud_type type)
{
    return type == XPUD_TYPE_C64 || type == XPUD_TYPE_C128;
}

static xpud_type part_type(xpud_type complex_type)
{
    return complex_type == XPUD_TYPE_C64 ? XPUD_TYPE_F32 : XPUD_TYPE_F64;
}

/* Infinity's bits give 65536, which is what rounding must compare with. */
static long double half_magnitude(unsigned bits)
{
    int exponent = (int)(bits >> 10);
    unsigned fraction = bits & 1023;
    return exponent ? ldexpl(1024 + fraction, exponent - 25) : ldexpl(fraction, -24);
}

static long double from_half(uint16_t bits)
{
    unsigned magnitude = bits & ~HALF_SIGN;
    if (magnitude > HALF_INFINITY)
        return NAN;
    long double value = magnitude == HALF_INFINITY ? INFINITY : half_magnitude(magnitude);
    return bits & HALF_SIGN ? -value : value;
}

/* Searches for the two neighbours, and takes the nearer or the even one. */
static uint16_t to_half(long double value)
{
    if (isnan(value))
        return HALF_INFINITY + 1;
    unsigned below = 0;
    unsigned above = HALF_INFINITY;
    while (above - below > 1) {
        unsigned middle = (below + above) / 2;
        if (half_magnitude(middle) <= fabsl(value))
            below = middle;
        else
            above = middle;
    }
    long double tie = (half_magnitude(below) + half_magnitude(above)) / 2;
    bool up = fabsl(value) > tie || (fabsl(value) == tie && below % 2);
    return (uint16_t)((up ? above : below) | (signbit(value) ? HALF_SIGN : 0));
}

static struct complex_value get(xpud_type type, const void *array, size_t i)
{
    if (type == XPUD_TYPE_BOOL)
        return (struct complex_value){((const uint8_t *)array)[i] != 0, 0};
    if (type == XPUD_TYPE_F16)
        return (struct complex_value){from_half(((const uint16_t *)array)[i]), 0};
    if (is_complex(type))
        return (struct complex_value){builtin_get(part_type(type), array, 2 * i),
                                      builtin_get(part_type(type), array, 2 * i + 1)};
    return (struct complex_value){builtin_get(type, array, i), 0};
}

static void set(xpud_type type, void *array, size_t i, struct complex_value value)
{
    if (type == XPUD_TYPE_BOOL) {
        ((uint8_t *)array)[i] = value.real != 0 || value.imag != 0;
    } else if (type == XPUD_TYPE_F16) {
        ((uint16_t *)array)[i] = to_half(value.real);
    } else if (is_complex(type)) {
        builtin_set(part_type(type), array, 2 * i, value.real);
        builtin_set(part_type(type), array, 2 * i + 1, value.imag);
    } else {
        builtin_set(type, array, i, value.real);
    }
}

static long double saturate(long double value, xpud_type type)
{
    bool is_signed = type == XPUD_TYPE_I8 || type == XPUD_TYPE_I16 || type == XPUD_TYPE_I32 ||
                     type == XPUD_TYPE_I64;
    long double limit = ldexpl(1, 8 * (int)builtin_size(type) - is_signed);
    return isnan(value) ? 0 : fminl(fmaxl(value, is_signed ? -limit : 0), limit - 1);
}

static void reference(void *out, xpud_type to, const void *in, xpud_type from, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        struct complex_value value = get(from, in, i);
        if (is_integer(to) && !is_integer(from))
            value.real = saturate(value.real, to);
        set(to, out, i, value);
    }
}

struct samples {
    xpud_type type;
    void *array;
    size_t count;
};

/* Adds a magnitude as a sample with either sign and, in a complex number, as either part. */
static void add(struct samples *samples, long double magnitude)
{
    if (is_integer(samples->type) && !(magnitude <= 0x1p64L))
        return;
    set(samples->type, samples->array, samples->count++, (struct complex_value){magnitude, 0});
    set(samples->type, samples->array, samples->count++, (struct complex_value){-magnitude, -0.0L});
    if (is_complex(samples->type))
        set(samples->type, samples->array, samples->count++, (struct complex_value){0, magnitude});
}

/*
 * Adds a magnitude and its neighbours at each type's precision. A conversion that rounds twice
 * mistakes the neighbours of a tie for the tie.
 */
static void add_around(struct samples *samples, long double magnitude)
{
    static const long double steps[] = {0x1p-10L, 0x1p-23L, 0x1p-52L, 0x1p-63L};
    add(samples, magnitude);
    for (size_t i = 0; i < LENGTH(steps); i++) {
        add(samples, magnitude + ldexpl(steps[i], ilogbl(magnitude)));
        add(samples, magnitude - ldexpl(steps[i], ilogbl(magnitude)));
    }
}

static void add_edges(struct samples *samples)
{
    /* The limits of each type, in powers of two, and the bits of each significand. */
    static const int powers[] = {-1074, -1022, -150, -149, -148, -127, -126, -25, -24, -23,
                                 -15,   -14,   -1,   0,    1,    7,    8,    11,  15,  16,
                                 24,    31,    32,   53,   62,   63,   64,   127, 128, 1023};
    static const int precisions[] = {2, 11, 24, 53};
    add(samples, 0);
    add(samples, INFINITY);
    add(samples, NAN);
    add(samples, DBL_MAX);
    for (size_t i = 0; i < LENGTH(powers); i++) {
        long double power = ldexpl(1, powers[i]);
        add_around(samples, power);
        add(samples, power + 1);
        add(samples, fabsl(power - 1));
        add(samples, fabsl(power - 0.5L));
        for (size_t j = 0; j < LENGTH(precisions); j++) {
            long double half_step = ldexpl(power, -precisions[j]);
            add_around(samples, power + half_step);
            add_around(samples, power + 3 * half_step);
            add_around(samples, power - half_step / 2);
        }
    }
}

/* Every value of a small type; for the others, edges and random bits. */
static struct samples make_samples(xpud_type type)
{
    size_t size = builtin_size(type);
    struct samples samples = {type, builtin_array(MAX_SAMPLES, size), 0};
    uint8_t *bytes = samples.array;
    if (size <= 2) {
        for (; samples.count < 1U << 8 * size; samples.count++)
            memcpy(bytes + samples.count * size, &samples.count, size);
        return samples;
    }
    add_edges(&samples);
    for (int i = 0; i < RANDOM_SAMPLES; i++) {
        add(&samples, ldexpl(builtin_random(), -(int)(builtin_random() % 96)));
        const uint64_t bits[2] = {builtin_random(), builtin_random()};
        memcpy(bytes + samples.count++ * size, bits, size);
    }
    return samples;
}

static bool same(long double a, long double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static void run(void *out, uint32_t to, size_t out_bytes, const void *in, uint32_t from,
                size_t in_bytes, size_t n, const xpud_range *range)
{
    void *device_in = builtin_upload(in, in_bytes);
    void *device_out = builtin_upload(NULL, out_bytes);
    builtin_launch("convert", range,
                   ARGS(xpud_arg_pointer(device_out), xpud_arg_u32(to), xpud_arg_pointer(device_in),
                        xpud_arg_u32(from), xpud_arg_u64(n)));
    builtin_download(out, device_out, out_bytes);
    builtin_download(NULL, device_in, in_bytes);
}

static void check(xpud_type to, const void *in, xpud_type from, size_t n, int which_range)
{
    size_t size = builtin_size(to);
    uint8_t *seen = builtin_array(n, size);
    uint8_t *expected = builtin_array(n, size);
    xpud_range range = builtin_range("convert", which_range, n);
    run(seen, to, n * size, in, from, n * builtin_size(from), n, &range);
    reference(expected, to, in, from, n);
    for (size_t i = 0; i < n; i++) {
        if (memcmp(seen + i * size, expected + i * size, size) == 0)
            continue;
        /* Only a NaN may differ in its bits. */
        struct complex_value input = get(from, in, i);
        struct complex_value got = get(to, seen, i);
        struct complex_value want = get(to, expected, i);
        if (to == XPUD_TYPE_BOOL || !same(got.real, want.real) || !same(got.imag, want.imag))
            ck_abort_msg("type %d to %d: (%La, %La) gave (%La, %La), not (%La, %La)", from, to,
                         input.real, input.imag, got.real, got.imag, want.real, want.imag);
    }
    free(seen);
    free(expected);
}

START_TEST(a_type_converts_to_every_type)
{
    struct samples samples = make_samples(_i);
    for (xpud_type to = XPUD_TYPE_BOOL; to <= XPUD_TYPE_C128; to++)
        check(to, samples.array, samples.type, samples.count, 0);
    free(samples.array);
}
END_TEST

START_TEST(any_range_converts_any_count)
{
    static const size_t counts[] = {0, 1, 257, 1009};
    struct samples samples = make_samples(XPUD_TYPE_F32);
    for (size_t i = 0; i < LENGTH(counts); i++) {
        check(XPUD_TYPE_I8, samples.array, samples.type, counts[i], _i);
        check(XPUD_TYPE_F16, samples.array, samples.type, counts[i], _i);
        check(XPUD_TYPE_C128, samples.array, samples.type, counts[i], _i);
    }
    free(samples.array);
}
END_TEST

START_TEST(an_unknown_type_writes_nothing)
{
    static const uint32_t unknown[] = {XPUD_TYPE_UNKNOWN, XPUD_TYPE_C128 + 1, UINT32_MAX};
    const uint8_t in[16] = {1};
    uint8_t out;
    run(&out, unknown[_i], 1, in, XPUD_TYPE_U8, sizeof in, 1, RANGE(1));
    ck_assert_uint_eq(out, BUILTIN_UNWRITTEN);
    run(&out, XPUD_TYPE_U8, 1, in, unknown[_i], sizeof in, 1, RANGE(1));
    ck_assert_uint_eq(out, BUILTIN_UNWRITTEN);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("builtin convert");
    TCase *tcase = builtin_case(suite, "convert");
    tcase_add_loop_test(tcase, a_type_converts_to_every_type, XPUD_TYPE_BOOL, XPUD_TYPE_C128 + 1);
    tcase_add_loop_test(tcase, any_range_converts_any_count, 0, BUILTIN_RANGES);
    tcase_add_loop_test(tcase, an_unknown_type_writes_nothing, 0, 3);
    return suite;
}
