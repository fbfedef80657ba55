/* Typed numbers, converted to each element type or refused. */
#include "client/xpuctl/base/number.h"

#include <math.h>
#include <stdio.h>

#include "proto/base/util.h"
#include "proto/job/type.h"
#include "tests/support/test.h"

static struct failure failure;

static const struct {
    const char *dtype;
    const char *text;
    uint64_t bits;
} converted[] = {
    {"i1", "-128", 0x80},
    {"u1", "0xff", 0xff},
    {"i4", "010", 10},
    {"i4", "+1e3", 1000},
    {"i4", "2.0", 2},
    {"u4", "-0", 0},
    {"i8", "-9223372036854775808", 1ULL << 63},
    {"i8", "9007199254740993", (1ULL << 53) + 1},
    {"u8", "18446744073709551615", UINT64_MAX},
    {"u8", "0xFFFFFFFFFFFFFFFE", UINT64_MAX - 1},
    {"b1", "1", 1},
    {"f4", "2.5", 0x40200000},
    {"f4", "-0", 0x80000000},
    {"f4", "3.4028235e38", 0x7f7fffff},
    {"f4", "1e-45", 1},
    {"f4", "-inf", 0xff800000},
    {"f4", "1.00000005960464477539062500001", 0x3f800001}, /* rounding twice would go down */
    {"f8", "0x1.8p1", 0x4008000000000000},
    {"f8", "0.1", 0x3fb999999999999a},
    {"f2", "-2", 0xc000},
    {"f2", "65519", 0x7bff},
    {"f2", "2049", 0x6800},
    {"f2", "2051", 0x6802},
    {"f2", "Infinity", 0x7c00},
    {"f2", "nan", 0x7e00},
};

START_TEST(a_number_that_fits_is_converted)
{
    uint64_t bits = 0;
    assert_succeeds(number_parse_list(converted[_i].text, type_find(converted[_i].dtype), false, 1,
                                      &bits, &failure));
    ck_assert_uint_eq(bits, converted[_i].bits);
}
END_TEST

static const struct {
    const char *dtype;
    const char *text;
    const char *cause;
} refused[] = {
    {"i1", "128", "128 is out of the range -128 to 127"},
    {"u4", "-1", "range 0 to 4294967295"},
    {"i4", "0xffffffff", "range"},
    {"u8", "18446744073709551616", "range 0 to 18446744073709551615"},
    {"i8", "-9223372036854775809", "range"},
    {"i8", "1e99999", "range"},
    {"i4", "inf", "range"},
    {"b1", "2", "range 0 to 1"},
    {"i4", "2.5", "2.5 is not a whole number"},
    {"i4", "1.00000000000000000000000001", "whole"},
    {"i4", "1e-99999", "whole"},
    {"i4", "nan", "whole"},
    {"f4", "3.5e38", "infinity"},
    {"f8", "-1e99999", "infinity"},
    {"f2", "65520", "infinity"},
    {"f4", "1e-46", "zero"},
    {"f8", "1e-99999", "zero"},
    {"f2", "2e-8", "zero"},
    {"f4", "2,5", "one number"},
    {"f4", "", "not a number"},
    {"f4", "2.5f", "'2.5f' is not a number"},
    {"i4", "0x", "not a number"},
};

START_TEST(a_number_that_does_not_fit_is_refused)
{
    uint64_t bits;
    assert_fails(number_parse_list(refused[_i].text, type_find(refused[_i].dtype), false, 1, &bits,
                                   &failure),
                 INVALID_ARGUMENT, refused[_i].cause);
}
END_TEST

START_TEST(every_finite_half_survives_text)
{
    for (uint16_t bits = 0; bits < 0x7c00; bits++) {
        int exponent = bits >> 10;
        double value = ldexp((bits & 0x3ff) + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
        char text[32];
        snprintf(text, sizeof text, "%.5g", value);
        uint16_t parsed = 0;
        if (!number_parse_list(text, XPUD__TYPE__TYPE_F16, false, 1, &parsed, &failure) ||
            parsed != bits)
            ck_abort_msg("%s gave %#x, not %#x", text, parsed, bits);
    }
}
END_TEST

START_TEST(an_unknown_sign_takes_both_ranges)
{
    uint8_t bytes[2];
    assert_succeeds(number_parse_list("-128,255", XPUD__TYPE__TYPE_I8, true, 2, bytes, &failure));
    ck_assert(bytes[0] == 0x80 && bytes[1] == 0xff);
    assert_fails(number_parse_list("256", XPUD__TYPE__TYPE_I8, true, 1, bytes, &failure),
                 INVALID_ARGUMENT, "-128 to 255");
}
END_TEST

START_TEST(a_vector_has_all_its_elements)
{
    float values[3];
    assert_succeeds(
        number_parse_list("-1, .5,1e1", XPUD__TYPE__TYPE_F32, false, 3, values, &failure));
    ck_assert(values[0] == -1 && values[1] == 0.5F && values[2] == 10);
    assert_fails(number_parse_list("1,2", XPUD__TYPE__TYPE_F32, false, 3, values, &failure),
                 INVALID_ARGUMENT, "takes 3 numbers");
    assert_fails(number_parse_list("1,,3", XPUD__TYPE__TYPE_F32, false, 3, values, &failure),
                 INVALID_ARGUMENT, "not a number");
    ck_assert(number_is_list("1,-inf,1e99999") && !number_is_list("1,") && !number_is_list("x"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("number");
    TCase *tcase = test_case(suite, "number");
    tcase_add_loop_test(tcase, a_number_that_fits_is_converted, 0, LENGTH(converted));
    tcase_add_loop_test(tcase, a_number_that_does_not_fit_is_refused, 0, LENGTH(refused));
    tcase_add_test(tcase, every_finite_half_survives_text);
    tcase_add_test(tcase, an_unknown_sign_takes_both_ranges);
    tcase_add_test(tcase, a_vector_has_all_its_elements);
    return suite;
}
