/* Where the start stamp goes in PTX text. tests/unit/cuda/test_stamps.c runs it. */
#include "tests/unit/compiler/fixture.h"

#include "daemon/code/buffer.h"
#include "daemon/compiler/ptx/ptx_reader.h"
#include "daemon/compiler/ptx/ptx_stamp.h"
#include "proto/base/util.h"

static const struct {
    const char *ptx; /* its kernel k has the body "ret;" */
    bool has_room;
} kernels[] = {
    {".entry k {\nret;\n}", true},
    {".entry k() {\nret;\n}", true},
    {".entry k( /* ) { */ ) // {\n{ret;}", true},
    {".visible .entry k(\n.param .u64 a,\n.param .u8 b // last\n)\n.maxntid 64\n{\nret;\n}", true},
    {".entry k(.param .u32 a) .pragma \"nounroll\"; {ret;}", true},
    {".entry k(.param .u32 a);\n.func f() {exit;}\n.entry k(.param .u32 a) {ret;}", true},
    {".entry k(.param .b8 a[4064]) {ret;}", true},
    {".entry k(.param .b8 a[4065]) {ret;}", false},
};

static size_t count_of(struct span text, const char *part)
{
    size_t count = 0;
    for (span_take_until(&text, part); span_skip(&text, part); span_take_until(&text, part))
        count++;
    return count;
}

static Xpud__CompiledModule *read_signatures(const struct blob *ptx)
{
    struct failure failure;
    Xpud__CompiledModule *list = signatures_new(&failure);
    assert_succeeds(list && ptx_read(span_of(ptx->data, ptx->size), list, &failure));
    ck_assert_uint_eq(list->n_kernels, 1);
    return list;
}

START_TEST(a_kernel_with_room_stamps_before_its_own_code)
{
    struct failure failure;
    const bool has_room = kernels[_i].has_room;
    struct buffer original = {0};
    buffer_printf(&original, PTX_HEADER "%s", kernels[_i].ptx);
    struct blob ptx;
    assert_succeeds(blob_copy(original.blob.data, original.blob.size, &ptx, &failure));
    Xpud__CompiledModule *before = read_signatures(&ptx);
    assert_succeeds(ptx_stamp_add(&ptx, before, &failure));
    Xpud__CompiledModule *after = read_signatures(&ptx);

    ck_assert_int_eq(before->kernels[0]->stamps_start, has_room);
    ck_assert_uint_eq(after->kernels[0]->n_params, before->kernels[0]->n_params + has_room);
    struct span text = span_of(ptx.data, ptx.size);
    ck_assert_uint_eq(count_of(text, "\n"), count_of(buffer_span(&original), "\n"));
    ck_assert_uint_eq(count_of(text, "xpud$start[32]"), has_room * count_of(text, ".entry"));
    ck_assert_uint_eq(count_of(text, "membar.sys"), has_room);
    span_take_until(&text, "membar.sys");
    ck_assert_int_eq(span_contains(text, "ret;") && !span_contains(text, "exit;"), has_room);
    message_free(before);
    message_free(after);
    blob_fini(&ptx);
    buffer_fini(&original);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("start stamps");
    tcase_add_loop_test(test_case(suite, "text"), a_kernel_with_room_stamps_before_its_own_code, 0,
                        LENGTH(kernels));
    return suite;
}
