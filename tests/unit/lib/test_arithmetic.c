/* The public functions that need no daemon. */
#include <xpud.h>

#include "tests/support/test.h"

#include "proto/base/util.h"

START_TEST(a_range_is_rounded_up_to_whole_groups)
{
    xpud_range range;
    ck_assert_int_eq(xpud_range_cover(3, (uint64_t[]){1000, 64, 0}, (uint32_t[]){32, 8, 2},
                                      (uint32_t[]){4, 1, 1}, &range),
                     XPUD_OK);
    ck_assert(range.dimensions == 3 && range.local[0] == 32 && range.local[2] == 2);
    ck_assert(range.global[0] == 256 && range.global[1] == 64 && range.global[2] == 0);

    ck_assert_int_eq(
        xpud_range_cover(1, &(uint64_t){UINT64_MAX}, &(uint32_t){256}, &(uint32_t){2}, &range),
        XPUD_OK);
    ck_assert_uint_eq(range.global[0], 1ULL << 63);
    ck_assert_int_eq(xpud_range_cover(1, &(uint64_t){UINT64_MAX}, &(uint32_t){256}, NULL, &range),
                     XPUD_ERROR_BAD_GEOMETRY);
    ck_assert_int_eq(xpud_range_cover(1, &(uint64_t){1}, &(uint32_t){0}, NULL, &range),
                     XPUD_ERROR_INVALID_ARGUMENT);
    ck_assert_int_eq(xpud_range_cover(4, &(uint64_t){1}, &(uint32_t){1}, NULL, &range),
                     XPUD_ERROR_BAD_GEOMETRY);
    ck_assert_uint_eq(range.global[0], 1ULL << 63);
}
END_TEST

START_TEST(a_block_size_is_halved_until_the_product_fits_an_int)
{
    static const struct {
        uint64_t blocks;
        uint32_t size;
        uint32_t fitted;
    } cases[] = {{0, 256, 256},
                 {(1 << 23) - 1, 256, 256},
                 {1 << 23, 256, 128},
                 {1 << 24, 1000, 125},
                 {INT32_MAX, UINT32_MAX, 1}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        uint32_t size = cases[i].size;
        ck_assert_int_eq(xpud_fit_block_size(cases[i].blocks, &size), XPUD_OK);
        ck_assert_uint_eq(size, cases[i].fitted);
    }
    uint32_t size = 64;
    ck_assert_int_eq(xpud_fit_block_size(1ULL << 31, &size), XPUD_ERROR_BAD_GEOMETRY);
    ck_assert_uint_eq(size, 64);
}
END_TEST

START_TEST(the_fourteen_types_map_to_numpy_and_back)
{
    static const char *const codes[] = {"b1", "i1", "u1", "i2", "u2", "i4", "u4",
                                        "i8", "u8", "f2", "f4", "f8", "c8", "c16"};
    static const size_t sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 8, 16};
    const char *code;
    size_t size;
    xpud_type back;
    for (xpud_type type = XPUD_TYPE_BOOL; type <= XPUD_TYPE_C128; type++) {
        ck_assert(!xpud_type_to_numpy(type, &code) && !xpud_type_size(type, &size) &&
                  !xpud_type_from_numpy(code, &back));
        ck_assert_str_eq(code, codes[type - 1]);
        ck_assert(size == sizes[type - 1] && back == type);
    }
    ck_assert(!xpud_type_from_numpy("<f2", &back) && back == XPUD_TYPE_F16);
    ck_assert(!xpud_type_from_numpy("?", &back) && back == XPUD_TYPE_BOOL);
    ck_assert(!xpud_type_from_numpy("complex128", &back) && back == XPUD_TYPE_C128);
    ck_assert_int_eq(xpud_type_from_numpy(">f4", &back), XPUD_ERROR_INVALID_ARGUMENT);
    ck_assert_int_eq(xpud_type_from_numpy("", &back), XPUD_ERROR_INVALID_ARGUMENT);
    ck_assert_int_eq(xpud_type_size(XPUD_TYPE_UNKNOWN, &size), XPUD_ERROR_INVALID_ARGUMENT);
    ck_assert_int_eq(xpud_type_to_numpy(15, &code), XPUD_ERROR_INVALID_ARGUMENT);
    assert_contains(xpud_last_error(), "no element type 15");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("arithmetic");
    TCase *tcase = test_case(suite, "arithmetic");
    tcase_add_test(tcase, a_range_is_rounded_up_to_whole_groups);
    tcase_add_test(tcase, a_block_size_is_halved_until_the_product_fits_an_int);
    tcase_add_test(tcase, the_fourteen_types_map_to_numpy_and_back);
    return suite;
}
