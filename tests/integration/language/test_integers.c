/* The integer functions are exact for every type, at the ends of its range too. */
#include "tests/integration/language/numbers.h"

#include <math.h>

typedef __int128 wide;

enum function {
    ABS,
    ABS_DIFF,
    ADD_SAT,
    SUB_SAT,
    HADD,
    RHADD,
    MINIMUM,
    MAXIMUM,
    MUL_HI,
    MAD_HI,
    MAD_SAT,
    ROTATE,
    CLZ,
    CTZ,
    POPCOUNT,
    BITSELECT,
    SELECT,
    FUNCTIONS,
};

static const char *const calls[FUNCTIONS] = {
    "abs(x)",          "abs_diff(x, y)",  "add_sat(x, y)",    "sub_sat(x, y)",
    "hadd(x, y)",      "rhadd(x, y)",     "min(x, y)",        "max(x, y)",
    "mul_hi(x, y)",    "mad_hi(x, y, z)", "mad_sat(x, y, z)", "rotate(x, y)",
    "clz(x)",          "ctz(x)",          "popcount(x)",      "bitselect(x, y, z)",
    "select(x, y, z)",
};

static uint64_t bits_of(const struct number_type *type, wide x)
{
    return (uint64_t)x & UINT64_MAX >> (64 - type->bits);
}

static wide wrap(const struct number_type *type, wide x)
{
    wide bits = bits_of(type, x);
    return bits > (wide)type->highest ? bits - ((wide)1 << type->bits) : bits;
}

static wide saturate(const struct number_type *type, wide x)
{
    return MIN(MAX(x, (wide)type->lowest), (wide)type->highest);
}

/* The product of two ulongs may not fit a signed number of 128 bits. */
static wide high_product(const struct number_type *type, wide x, wide y)
{
    return type->lowest < 0 ? x * y >> type->bits
                            : (wide)((unsigned __int128)x * (unsigned __int128)y >> type->bits);
}

static wide evaluate(const struct trial *trial, enum function function, wide x, wide y, wide z)
{
    const struct number_type *type = trial->type;
    uint64_t bits = bits_of(type, x);
    int shift = (int)(bits_of(type, y) % (unsigned)type->bits);
    switch (function) {
    case ABS:
        return MAX(x, -x);
    case ABS_DIFF:
        return MAX(x - y, y - x);
    case ADD_SAT:
        return saturate(type, x + y);
    case SUB_SAT:
        return saturate(type, x - y);
    case HADD:
        return (x + y) >> 1;
    case RHADD:
        return (x + y + 1) >> 1;
    case MINIMUM:
        return MIN(x, y);
    case MAXIMUM:
        return MAX(x, y);
    case MUL_HI:
        return high_product(type, x, y);
    case MAD_HI:
        return wrap(type, high_product(type, x, y) + z);
    case MAD_SAT:
        return saturate(type, type->lowest == 0 && high_product(type, x, y) ? (wide)type->highest
                                                                            : x * y + z);
    case ROTATE:
        return wrap(type, (wide)bits << shift | (wide)bits >> (type->bits - shift));
    case CLZ:
        return bits ? __builtin_clzll(bits) - (64 - type->bits) : type->bits;
    case CTZ:
        return bits ? __builtin_ctzll(bits) : type->bits;
    case POPCOUNT:
        return __builtin_popcountll(bits);
    case BITSELECT:
        return (x & ~z) | (y & z);
    default:
        return (trial->width == 1 ? z != 0 : bits_of(type, z) >> (type->bits - 1)) ? y : x;
    }
}

/* Each type runs as a scalar, and as a vector of some width. */
START_TEST(integer_functions_are_exact)
{
    static const int widths[] = {16, 3, 8, 2, 4, 3, 2, 4};
    int type = _i / 2;
    struct trial *trial = trial_new(&number_types[type], _i % 2 ? widths[type] : 1);
    const struct number_type *without_sign = &number_types[type | 1];
    for (int i = 0; i < FUNCTIONS; i++)
        trial_add(trial, i <= ABS_DIFF ? without_sign : trial->type, "%s", calls[i]);
    trial_run(trial);
    for (int i = 0; i < SAMPLES; i++) {
        wide x = (wide)trial->arguments[0][i];
        wide y = (wide)trial->arguments[1][i];
        wide z = (wide)trial->arguments[2][i];
        for (int function = 0; function < FUNCTIONS; function++)
            trial_expect(trial, function, i, (long double)evaluate(trial, function, x, y, z), 0);
    }
    trial_finish(trial);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tcase;
    Suite *suite = source_suite("integers", &tcase);
    if (tcase)
        tcase_add_loop_test(tcase, integer_functions_are_exact, 0, 2 * (ULONG + 1));
    return suite;
}
