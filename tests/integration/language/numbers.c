#include "tests/integration/language/numbers.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

const struct number_type number_types[NUMBER_TYPES] = {
    {"char", XPUD_TYPE_I8, 8, 0, 0, INT8_MIN, INT8_MAX},
    {"uchar", XPUD_TYPE_U8, 8, 0, 0, 0, UINT8_MAX},
    {"short", XPUD_TYPE_I16, 16, 0, 0, INT16_MIN, INT16_MAX},
    {"ushort", XPUD_TYPE_U16, 16, 0, 0, 0, UINT16_MAX},
    {"int", XPUD_TYPE_I32, 32, 0, 0, INT32_MIN, INT32_MAX},
    {"uint", XPUD_TYPE_U32, 32, 0, 0, 0, UINT32_MAX},
    {"long", XPUD_TYPE_I64, 64, 0, 0, INT64_MIN, INT64_MAX},
    {"ulong", XPUD_TYPE_U64, 64, 0, 0, 0, UINT64_MAX},
    {"half", XPUD_TYPE_F16, 16, 11, -14, -65504, 65504},
    {"float", XPUD_TYPE_F32, 32, 24, -126, -FLT_MAX, FLT_MAX},
    {"double", XPUD_TYPE_F64, 64, 53, -1022, -DBL_MAX, DBL_MAX},
};

const char *const rounding_suffixes[ROUNDINGS] = {"_rte", "_rtz", "_rtp", "_rtn"};

long double number_ulp(const struct number_type *type, long double x)
{
    int exponent = x == 0 ? type->min_exponent : MAX(ilogbl(x), type->min_exponent);
    return ldexpl(1, exponent - type->precision + 1);
}

long double number_round(const struct number_type *type, long double x, enum rounding rounding)
{
    static long double (*const to_whole[ROUNDINGS])(long double) = {rintl, truncl, ceill, floorl};
    if (!type->precision || !isfinite(x))
        return to_whole[rounding](x);
    long double ulp = number_ulp(type, x);
    long double rounded = to_whole[rounding](x / ulp) * ulp;
    if (fabsl(rounded) <= type->highest)
        return rounded;
    bool overflows = rounding == TO_NEAREST || rounding == (x > 0 ? UPWARD : DOWNWARD);
    return copysignl(overflows ? INFINITY : type->highest, x);
}

/* ---- Numbers in memory ---- */

static long double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    long double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? ldexpl(fraction, -24)
                                       : ldexpl(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
}

static uint16_t half_bits(long double x)
{
    int bits = isnan(x) ? 0x7e00 : 0x7c00;
    if (isfinite(x)) {
        long double ulp = number_ulp(&number_types[HALF], x);
        bits = ((ilogbl(ulp) + 24) << 10) + (int)(fabsl(x) / ulp);
    }
    return (uint16_t)(signbit(x) ? bits | 0x8000 : bits);
}

static long double get(const struct number_type *type, const void *array, size_t i)
{
    return type->type == XPUD_TYPE_F16 ? half_value(((const uint16_t *)array)[i])
                                       : builtin_get(type->type, array, i);
}

static void set(const struct number_type *type, void *array, size_t i, long double x)
{
    if (type->type == XPUD_TYPE_F16)
        ((uint16_t *)array)[i] = half_bits(x);
    else
        builtin_set(type->type, array, i, x);
}

/* ---- Arguments ---- */

static long double fit(const struct number_type *type, long double x)
{
    x = number_round(type, x, TO_NEAREST);
    return type->precision ? x : fminl(fmaxl(x, type->lowest), type->highest) + 0;
}

#define SPECIAL_VALUES 18

static long double special_value(const struct number_type *type, int index)
{
    long double normal = ldexpl(1, type->min_exponent);
    const long double values[SPECIAL_VALUES] = {
        0,   -0.0, 1,        -1,        2,   -3,           0.5,           -0.5,   1.5,
        2.5, 10,   INFINITY, -INFINITY, NAN, type->lowest, type->highest, normal, -normal / 8,
    };
    return fit(type, values[index]);
}

/* A little beside a power of two, where ranges end, or beside a tie of a narrower type. */
static long double edge_value(void)
{
    static const int powers[] = {7, 8, 15, 16, 31, 32, 63, 64, 0, -14, -24, -25};
    static const long double ties[] = {1, 1, 1, 1 + 0x1p-11, 1 + 0x3p-11, 1 - 0x1p-12, 1 + 0x1p-24};
    long double x =
        ldexpl(ties[builtin_random() % LENGTH(ties)], powers[builtin_random() % LENGTH(powers)]);
    x += ((int)(builtin_random() % 3) - 1) * ldexpl(x, -(int)(builtin_random() % 64));
    return builtin_random() % 2 ? x : -x;
}

static long double random_value(const struct number_type *type)
{
    uint64_t bits = builtin_random();
    switch (builtin_random() % 4) {
    case 0:
        return get(type, &bits, 0);
    case 1:
        return fit(type, edge_value());
    case 2:
        return fit(type, ldexpl((int64_t)bits, -(int)(builtin_random() % 72)));
    default:
        return fit(type, ldexpl((int64_t)bits, -56 - (int)(builtin_random() % 8)));
    }
}

struct trial *trial_new(const struct number_type *type, int width)
{
    struct trial *trial = builtin_array(1, sizeof *trial);
    trial->type = type;
    trial->width = width;
    for (int i = 0; i < SAMPLES; i++) {
        bool special = i < SPECIAL_VALUES * SPECIAL_VALUES;
        trial->arguments[0][i] =
            special ? special_value(type, i / SPECIAL_VALUES) : random_value(type);
        trial->arguments[1][i] =
            special ? special_value(type, i % SPECIAL_VALUES) : random_value(type);
        trial->arguments[2][i] = random_value(type);
    }
    return trial;
}

/* ---- Running ---- */

void trial_add(struct trial *trial, const struct number_type *result, const char *format, ...)
{
    ck_assert_int_lt(trial->count, MOST_EXPRESSIONS);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->expressions[trial->count], sizeof trial->expressions[0], format, arguments);
    va_end(arguments);
    trial->result_types[trial->count++] = result;
}

static void write_with_width(FILE *text, const char *code, const char *width)
{
    for (; *code; code++) {
        if (*code == '#')
            fputs(width, text);
        else
            fputc(*code, text);
    }
}

/* Each argument and each result has a row of its own, with room for the widest type. */
static void load_kernel(const struct trial *trial)
{
    char width[16] = "";
    if (trial->width > 1)
        snprintf(width, sizeof width, "%d", trial->width);
    FILE *text = source_begin();
    fprintf(text,
            "#define vload(i, p) (p)[i]\n"
            "#define vstore(x, i, p) (p)[i] = (x)\n"
            "#define TO_T convert_%s%s\n"
            "typedef %s%s T;\n"
            "kernel void trial(global ulong *rows)\n"
            "{\n"
            "    size_t i = get_global_id(0);\n"
            "    T second;\n"
            "    int%s count;\n",
            trial->type->name, width, trial->type->name, width, width);
    for (int i = 0; i < 3; i++)
        fprintf(text, "    T %c = vload%s(i, (global %s *)(rows + %d));\n", "xyz"[i], width,
                trial -> type -> name, i *SAMPLES);
    for (int i = 0; i < trial->count; i++) {
        fprintf(text, "    vstore%s((", width);
        write_with_width(text, trial->expressions[i], width);
        fprintf(text, "), i, (global %s *)(rows + %d));\n", trial->result_types[i]->name,
                (3 + i) * SAMPLES);
    }
    fputs("}\n", text);
    source_finish(text);
}

void trial_run(struct trial *trial)
{
    load_kernel(trial);
    size_t row_count = 3 + (size_t)trial->count;
    uint64_t(*rows)[SAMPLES] = builtin_array(row_count, sizeof *rows);
    for (int i = 0; i < 3; i++) {
        for (int sample = 0; sample < SAMPLES; sample++)
            set(trial->type, rows[i], sample, trial->arguments[i][sample]);
    }
    source_run("trial", RANGE(SAMPLES / trial->width), rows, row_count * sizeof *rows);
    for (int i = 0; i < trial->count; i++) {
        for (int sample = 0; sample < SAMPLES; sample++)
            trial->results[i][sample] = get(trial->result_types[i], rows[3 + i], sample);
    }
    free(rows);
}

static bool agrees(const struct number_type *type, long double got, long double right,
                   long double tolerance)
{
    if (isnan(got) || isnan(right))
        return isnan(got) && isnan(right);
    if (tolerance == 0)
        return got == right && (!type->precision || !signbit(got) == !signbit(right));
    if (isinf(got))
        return got == number_round(type, right + copysignl(tolerance, right), TO_NEAREST);
    return isfinite(right) && fabsl(got - right) <= tolerance;
}

void trial_expect(struct trial *trial, int expression, int sample, long double right,
                  long double tolerance)
{
    long double got = trial->results[expression][sample];
    if (agrees(trial->result_types[expression], got, right, tolerance) ||
        trial->wrong[expression]++ > 0)
        return;
    fprintf(stderr, "%s of %d %s is %.21Lg and not %.21Lg, for %.21Lg, %.21Lg, %.21Lg\n",
            trial->expressions[expression], trial->width, trial->type->name, got, right,
            trial->arguments[0][sample], trial->arguments[1][sample], trial->arguments[2][sample]);
}

void trial_finish(struct trial *trial)
{
    int wrong = 0;
    for (int i = 0; i < trial->count; i++)
        wrong += trial->wrong[i];
    free(trial);
    ck_assert_msg(wrong == 0, "%d results are wrong", wrong);
}
