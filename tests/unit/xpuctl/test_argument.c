/* The words that give a kernel its arguments, and the parameters that each suits. */
#include "client/xpuctl/run/argument.h"

#include "proto/base/util.h"
#include "tests/support/test.h"

static struct failure failure;
static struct run_argument argument;

START_TEST(an_output_has_a_dtype_a_shape_and_any_path)
{
    assert_succeeds(argument_init(&argument, "out:float32:480x640=a=b:c.npy", &failure));
    ck_assert_str_eq(argument.path, "a=b:c.npy");
    ck_assert(argument.array.rank == 2 && argument.array.data_bytes == 480 * 640 * 4);
    assert_succeeds(argument_init(&argument, "out:c16:=scalar.npy", &failure));
    ck_assert(argument.array.rank == 0 && argument.array.data_bytes == 16);
    assert_succeeds(argument_init(&argument, "out:u1:0x10=empty.npy", &failure));
    ck_assert(argument.array.shape[1] == 10 && argument.array.data_bytes == 0);
}
END_TEST

static const struct {
    const char *word;
    const char *cause;
} malformed[] = {
    {"x.npy", "not a number, in=FILE.npy"},
    {"in=", "names no file"},
    {"out=x.npy", "out:DTYPE:SHAPE=FILE.npy"},
    {"out:f4=x:y.npy", "out:DTYPE:SHAPE=FILE.npy"},
    {"out:float:4=x.npy", "'float' is none of b1 (bool), i1 (int8)"},
    {"out:f16:4=x.npy", "f2 (float16)"},
    {"out:f4:4x=x.npy", "a shape is"},
    {"out:f4:-4=x.npy", "a shape is"},
    {"out:f4:4,4=x.npy", "a shape is"},
    {"out:u1:99999999999999999999=x.npy", "too large"},
    {"local=0", "above 0"},
    {"local=4G", "below 4G"},
};

START_TEST(a_malformed_word_is_explained)
{
    ck_assert(!argument_init(&argument, malformed[_i].word, &failure));
    assert_contains(failure.message, malformed[_i].word);
    assert_contains(failure.message, malformed[_i].cause);
}
END_TEST

static const struct {
    const char *dtype;
    xpud_type type;
    uint32_t lanes;
    bool sign_unknown;
    bool suits;
} pairs[] = {
    {"f4", XPUD_TYPE_F32, 4, false, true},   {"f8", XPUD_TYPE_F32, 1, false, false},
    {"i4", XPUD_TYPE_F32, 1, false, false},  {"f4", XPUD_TYPE_I32, 1, true, false},
    {"u4", XPUD_TYPE_I32, 1, false, false},  {"u4", XPUD_TYPE_I32, 1, true, true},
    {"u8", XPUD_TYPE_I32, 1, true, false},   {"b1", XPUD_TYPE_I8, 1, false, true},
    {"b1", XPUD_TYPE_U8, 1, false, true},    {"b1", XPUD_TYPE_I32, 1, false, false},
    {"c8", XPUD_TYPE_F32, 2, false, true},   {"c8", XPUD_TYPE_F32, 1, false, true},
    {"c8", XPUD_TYPE_F64, 1, false, false},  {"c16", XPUD_TYPE_F64, 2, false, true},
    {"f16", XPUD_TYPE_F64, 2, false, false}, {"c32", XPUD_TYPE_UNKNOWN, 1, false, true},
};

START_TEST(a_dtype_must_suit_the_element_type)
{
    xpud_param_info param = {.kind = XPUD_ARG_POINTER,
                             .type = pairs[_i].type,
                             .lanes = pairs[_i].lanes,
                             .sign_unknown = pairs[_i].sign_unknown};
    assert_succeeds(argument_init(&argument, "in=x.npy", &failure));
    assert_succeeds(npy_parse_dtype(pairs[_i].dtype, &argument.array.dtype, &failure));
    ck_assert_int_eq(argument_bind(&argument, &param, &failure), pairs[_i].suits);
    if (!pairs[_i].suits) {
        assert_contains(failure.message, npy_dtype_name(&argument.array.dtype));
        assert_contains(failure.message, ".astype('");
    }
}
END_TEST

static bool bind_word(const char *word, const xpud_param_info *param)
{
    assert_succeeds(argument_init(&argument, word, &failure));
    return argument_bind(&argument, param, &failure);
}

START_TEST(rows_of_three_are_not_taken_for_vectors_of_three)
{
    xpud_param_info param = {.kind = XPUD_ARG_POINTER, .type = XPUD_TYPE_F32, .lanes = 3};
    assert_fails(bind_word("out:f4:10x3=x.npy", &param), INVALID_ARGUMENT, "pad it to 4");
    assert_succeeds(bind_word("out:f4:10x4=x.npy", &param));
}
END_TEST

START_TEST(each_kind_of_parameter_takes_its_own_kind_of_word)
{
    xpud_param_info pointer = {.kind = XPUD_ARG_POINTER, .lanes = 1, .size = 8};
    xpud_param_info local = {.kind = XPUD_ARG_LOCAL, .lanes = 1};
    xpud_param_info value = {.kind = XPUD_ARG_VALUE, .type = XPUD_TYPE_I32, .lanes = 1, .size = 4};
    xpud_param_info record = {.kind = XPUD_ARG_VALUE, .lanes = 1, .size = 24};
    xpud_param_info word = {.kind = XPUD_ARG_WORD, .type = XPUD_TYPE_I64, .lanes = 1, .size = 8};
    assert_fails(bind_word("1", &pointer), INVALID_ARGUMENT, "it takes a buffer");
    assert_fails(bind_word("1024", &local), INVALID_ARGUMENT, "local=BYTES, but got 1024");
    assert_fails(bind_word("in=x.npy", &value), INVALID_ARGUMENT, "it takes a number");
    assert_fails(bind_word("1", &record), UNSUPPORTED, "24 bytes");
    assert_fails(bind_word("local=4", &word), INVALID_ARGUMENT, "64-bit integer");
    assert_succeeds(bind_word("out:f2:3=x.npy", &word));
    assert_succeeds(bind_word("18446744073709551615", &word));
    ck_assert_mem_eq(argument.value, "\xff\xff\xff\xff\xff\xff\xff\xff", 8);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("argument");
    TCase *tcase = test_case(suite, "argument");
    tcase_add_test(tcase, an_output_has_a_dtype_a_shape_and_any_path);
    tcase_add_loop_test(tcase, a_malformed_word_is_explained, 0, LENGTH(malformed));
    tcase_add_loop_test(tcase, a_dtype_must_suit_the_element_type, 0, LENGTH(pairs));
    tcase_add_test(tcase, rows_of_three_are_not_taken_for_vectors_of_three);
    tcase_add_test(tcase, each_kind_of_parameter_takes_its_own_kind_of_word);
    return suite;
}
