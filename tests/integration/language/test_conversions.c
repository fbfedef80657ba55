/* convert_TYPE is exact between all types, in each rounding mode, with and without saturation. */
#include "tests/integration/language/numbers.h"

#include <math.h>

static const struct {
    int type;
    int width;
} sources[] = {
    {CHAR, 2}, {USHORT, 1}, {INT, 3},   {UINT, 1},  {LONG, 1},   {ULONG, 2},
    {HALF, 1}, {HALF, 4},   {FLOAT, 1}, {FLOAT, 4}, {DOUBLE, 1}, {DOUBLE, 3},
};

struct conversion {
    enum rounding rounding;
    bool saturates;
};

static void check(struct trial *trial, int expression, struct conversion conversion)
{
    const struct number_type *to = trial->result_types[expression];
    for (int i = 0; i < SAMPLES; i++) {
        long double right = number_round(to, trial->arguments[0][i], conversion.rounding);
        if (conversion.saturates)
            right = isnan(right) ? 0 : fminl(fmaxl(right, to->lowest), to->highest);
        if (to->precision || (right >= to->lowest && right <= to->highest))
            trial_expect(trial, expression, i, right, 0);
    }
}

START_TEST(conversions_are_exact)
{
    struct trial *trial = trial_new(&number_types[sources[_i].type], sources[_i].width);
    struct conversion conversions[MOST_EXPRESSIONS];
    for (const struct number_type *to = number_types; to < number_types + NUMBER_TYPES; to++) {
        for (int saturates = 0; saturates <= !to->precision; saturates++) {
            const char *saturation = saturates ? "_sat" : "";
            conversions[trial->count] =
                (struct conversion){to->precision ? TO_NEAREST : TOWARD_ZERO, saturates};
            trial_add(trial, to, "convert_%s#%s(x)", to->name, saturation);
            for (int mode = 0; mode < ROUNDINGS; mode++) {
                conversions[trial->count] = (struct conversion){mode, saturates};
                trial_add(trial, to, "convert_%s#%s%s(x)", to->name, saturation,
                          rounding_suffixes[mode]);
            }
        }
    }
    if (trial->width == 1) {
        conversions[trial->count] = (struct conversion){TO_NEAREST, false};
        trial_add(trial, &number_types[HALF], "(half)x");
    }
    trial_run(trial);
    for (int i = 0; i < trial->count; i++)
        check(trial, i, conversions[i]);
    trial_finish(trial);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tcase;
    Suite *suite = source_suite("conversions", &tcase);
    if (tcase)
        tcase_add_loop_test(tcase, conversions_are_exact, 0, LENGTH(sources));
    return suite;
}
