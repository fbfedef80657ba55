/* SPIR-V that xpud did not make: its signatures, its repairs, and damage of every kind. */
#include "tests/unit/compiler/fixture.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/compiler/spirv/spirv_addresses.h"
#include "daemon/compiler/spirv/spirv_hints.h"
#include "daemon/compiler/spirv/spirv_interface.h"
#include "daemon/compiler/spirv/spirv_pointers.h"
#include "daemon/compiler/spirv/spirv_reader.h"
#include "daemon/compiler/spirv/spirv_repair.h"
#include "daemon/compiler/spirv/spirv_widths.h"
#include "proto/base/util.h"

#define ENTRY_POINT "OpEntryPoint Kernel %k \"k\"\n"
#define VOID_TYPES "%void = OpTypeVoid\n%plain = OpTypeFunction %void\n"
#define BEGIN(name) "%" name " = OpFunction %void None %plain\n%" name "_start = OpLabel\n"
#define END "OpReturn\nOpFunctionEnd\n"

static const char sample[] = SPIRV_HEADER ENTRY_POINT
    "OpExecutionMode %k LocalSize 8 2 1\n"
    "OpName %a \"a\"\nOpName %packed \"struct.tight\"\n"
    "OpDecorate %packed CPacked\nOpDecorate %c FuncParamAttr Zext\n"
    "OpDecorate %by_value FuncParamAttr ByVal\n%by_value = OpDecorationGroup\n"
    "OpGroupDecorate %by_value %e %f\n" VOID_TYPES
    "%i8 = OpTypeInt 8 0\n%i32 = OpTypeInt 32 0\n%f32 = OpTypeFloat 32\n"
    "%three = OpConstant %i32 3\n%f32x3 = OpTypeVector %f32 3\n%bytes = OpTypeArray %i8 %three\n"
    "%packed = OpTypeStruct %i8 %i32\n%padded = OpTypeStruct %i8 %f32x3 %packed %bytes\n"
    "%to_global = OpTypePointer CrossWorkgroup %i32\n%to_local = OpTypePointer Workgroup %f32x3\n"
    "%to_packed = OpTypePointer Function %packed\n%to_padded = OpTypePointer Function %padded\n"
    "%type = OpTypeFunction %void %to_global %to_local %i8 %f32x3 %to_packed %to_padded\n"
    "%k = OpFunction %void None %type\n"
    "%a = OpFunctionParameter %to_global\n%b = OpFunctionParameter %to_local\n"
    "%c = OpFunctionParameter %i8\n%d = OpFunctionParameter %f32x3\n"
    "%e = OpFunctionParameter %to_packed\n%f = OpFunctionParameter %to_padded\n"
    "%start = OpLabel\n%called = OpFunctionCall %void %helper\n"
    "OpSwitch %three %done 1 %other\n%other = OpLabel\nOpBranch %done\n%done = OpLabel\n" END BEGIN(
        "helper") END;

START_TEST(reads_either_byte_order)
{
    struct blob little = assemble_spirv(sample);
    struct blob given = assemble_spirv(sample);
    uint32_t *words = (uint32_t *)given.data;
    for (size_t i = 0; _i == 1 && i < given.size / sizeof *words; i++)
        words[i] = htobe32(words[i]);

    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.spv", given.data, given.size);
    assert_succeeds(fixture_open(&fixture, &failure));
    const Xpud__Kernel *kernel = fixture.module.signatures->kernels[0];
    assert_signature(kernel, "a:int*:pointer:int32?:1:8 :float3*:local:float32:3:0 "
                             ":uchar:value:uint8:1:1 :float3:value:float32:3:16 "
                             ":tight:value:unknown:1:5 :struct:value:unknown:1:48");
    assert_required_group(kernel, 8, 2, 1);
    ck_assert_uint_eq(fixture.module.spirv.size, little.size);
    ck_assert_int_eq(memcmp(fixture.module.spirv.data, little.data, little.size), 0);
    fixture_fini(&fixture);
    blob_fini(&little);
    blob_fini(&given);
}
END_TEST

/* Translator 19 writes so the parameters that a kernel does not use. */
START_TEST(a_pointers_spelling_counts_for_more_than_its_type)
{
    struct blob spirv = assemble_spirv(
        SPIRV_HEADER ENTRY_POINT
        "%note = OpString \"kernel_arg_type.k.uint4*,bool*,struct node*,char*,\"\n" VOID_TYPES
        "%i8 = OpTypeInt 8 0\n%p = OpTypePointer CrossWorkgroup %i8\n"
        "%type = OpTypeFunction %void %p %p %p %p\n%k = OpFunction %void None %type\n"
        "%a = OpFunctionParameter %p\n%b = OpFunctionParameter %p\n"
        "%c = OpFunctionParameter %p\n%d = OpFunctionParameter %p\n%start = OpLabel\n" END);
    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.spv", spirv.data, spirv.size);
    assert_succeeds(fixture_open(&fixture, &failure));
    assert_signature(fixture.module.signatures->kernels[0],
                     ":uint4*:pointer:uint32:4:8 :bool*:pointer:bool:1:8 "
                     ":struct node*:pointer:unknown:1:8 :char*:pointer:int8:1:8");
    fixture_fini(&fixture);
    blob_fini(&spirv);
}
END_TEST

static const struct {
    const char *text;
    Xpud__Code code;
    const char *part;
} refusals[] = {
    {"OpCapability Shader\nOpMemoryModel Logical GLSL450\n"
     "OpEntryPoint GLCompute %k \"main\"\n" VOID_TYPES BEGIN("k") END,
     XPUD__CODE__BAD_MODULE, "Vulkan"},
    {SPIRV_CAPABILITIES "OpMemoryModel Physical32 OpenCL\n" ENTRY_POINT VOID_TYPES BEGIN("k") END,
     XPUD__CODE__BAD_MODULE, "32-bit"},
    {SPIRV_CAPABILITIES "OpCapability !70000\nOpExtension \"SPV_VENDOR_future\"\n"
                        "OpMemoryModel Physical64 OpenCL\n",
     XPUD__CODE__UNSUPPORTED,
     "capability 70000, which xpud does not support; its extensions are SPV_VENDOR_future"},
    {SPIRV_HEADER ENTRY_POINT VOID_TYPES BEGIN("k") "OpBranch %nowhere\nOpFunctionEnd\n",
     XPUD__CODE__BAD_MODULE, "invalid"},
    {SPIRV_HEADER ENTRY_POINT "OpDecorate %f LinkageAttributes \"absent\" Import\n" VOID_TYPES
                              "%f = OpFunction %void None %plain\nOpFunctionEnd\n" BEGIN(
                                  "k") "%r = OpFunctionCall %void %f\n" END,
     XPUD__CODE__BUILD_FAILED, "the function absent is used but not defined"},
};

START_TEST(refuses_with_a_reason)
{
    struct blob spirv = assemble_spirv(refusals[_i].text);
    assert_refused(spirv.data, spirv.size, refusals[_i].code, refusals[_i].part);
    blob_fini(&spirv);
}
END_TEST

START_TEST(refuses_every_truncation)
{
    struct blob spirv = assemble_spirv(sample);
    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.spv", spirv.data, spirv.size);
    for (size_t size = 4; size < spirv.size; size += 2) {
        fixture.main.content.len = size;
        /* One that ends before its first entry point is a whole module with no kernel. */
        if (fixture_open(&fixture, &failure))
            ck_assert_uint_eq(fixture.module.signatures->n_kernels, 0);
        else
            ck_assert_int_eq(failure.code, XPUD__CODE__BAD_MODULE);
    }
    fixture_fini(&fixture);
    blob_fini(&spirv);
}
END_TEST

/* The cases of a switch on 64 bits take three words each. */
START_TEST(puts_blocks_after_their_dominators)
{
    struct blob given =
        assemble_spirv(SPIRV_HEADER ENTRY_POINT VOID_TYPES
                       "%i64 = OpTypeInt 64 0\n%one = OpConstant %i64 1\n"
                       "%k = OpFunction %void None %plain\n%start = OpLabel\nOpBranch %choose\n"
                       "%third = OpLabel\nOpReturn\n"
                       "%second = OpLabel\nOpBranch %third\n"
                       "%first = OpLabel\nOpBranch %second\n"
                       "%unreached = OpLabel\nOpReturn\n"
                       "%choose = OpLabel\nOpSwitch %one %last 2 %last 5000000000 %first\n"
                       "%last = OpLabel\n" END);
    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.spv", given.data, given.size);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_uint_eq(fixture.module.spirv.size, given.size);
    ck_assert_int_ne(memcmp(fixture.module.spirv.data, given.data, given.size), 0);
    fixture_fini(&fixture);
    blob_fini(&given);
}
END_TEST

#define ANY_WIDTH SPIRV_CAPABILITIES "OpCapability !5844\nOpMemoryModel Physical64 OpenCL\n"

START_TEST(drops_a_capability_that_lacks_its_extension)
{
    struct blob given = assemble_spirv(ANY_WIDTH ENTRY_POINT VOID_TYPES BEGIN("k") END);
    struct blob wanted = assemble_spirv(SPIRV_HEADER ENTRY_POINT VOID_TYPES BEGIN("k") END);
    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.spv", given.data, given.size);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_uint_eq(fixture.module.spirv.size, wanted.size);
    ck_assert_int_eq(memcmp(fixture.module.spirv.data, wanted.data, wanted.size), 0);
    fixture_fini(&fixture);
    blob_fini(&wanted);
    blob_fini(&given);

    given = assemble_spirv(ANY_WIDTH ENTRY_POINT VOID_TYPES "%i3 = OpTypeInt 3 0\n" BEGIN("k") END);
    assert_refused(given.data, given.size, XPUD__CODE__BAD_MODULE, "invalid");
    blob_fini(&given);
}
END_TEST

/* The assembler cannot write a literal of the wrong size, so the last is given as raw words. */
static const struct {
    const char *body;
    const char *reason; /* NULL if it is valid */
} odd_widths[] = {
    {"%a = OpUConvert %i24 %x\n%b = OpSConvert %i32 %a\n%c = OpBitcast %bytes %b\n", NULL},
    {"OpSwitch %x %next 4294967296 %next\n%next = OpLabel\n", NULL},
    {"%a = OpUConvert %i3 %x\nOpSwitch %a %next 7 %next\n%next = OpLabel\n", NULL},
    {"%a = OpUConvert %i40 %x\n", "conversion at word"},
    {"%a = OpBitcast %bytes %x\n", "bit cast at word"},
    {"%a = OpFAdd %i40 %x %x\n", "invalid"},
    {"!0x000500fb %x %next !1 %next\n%next = OpLabel\n", "switch on a _BitInt"},
};

START_TEST(integers_of_odd_widths_are_validated)
{
    char text[1024];
    snprintf(text, sizeof text, "%s%s" END,
             SPIRV_CAPABILITIES
             "OpCapability !5844\n"
             "OpExtension \"SPV_INTEL_arbitrary_precision_integers\"\n"
             "OpMemoryModel Physical64 OpenCL\n" ENTRY_POINT VOID_TYPES
             "%i8 = OpTypeInt 8 0\n%i24 = OpTypeInt 24 0\n%i32 = OpTypeInt 32 0\n"
             "%i3 = OpTypeInt 3 0\n%i40 = OpTypeInt 40 0\n%bytes = OpTypeVector %i8 4\n"
             "%x = OpConstant %i40 4294967297\n" BEGIN("k"),
             odd_widths[_i].body);
    struct blob given = assemble_spirv(text);
    struct fixture fixture;
    struct failure failure = {0};
    fixture_init(&fixture, "k.spv", given.data, given.size);
    bool builds = fixture_open(&fixture, &failure) && fixture_make_ptx(&fixture, &failure);
    const char *reason = odd_widths[_i].reason;
    ck_assert_msg(reason ? !builds && strstr(failure.message, reason) : builds, "%s",
                  failure.message);
    fixture_fini(&fixture);
    blob_fini(&given);
}
END_TEST

/* The kernel makes a list's first link point to itself. The pointer to local memory must stay. */
START_TEST(merges_the_two_pointer_types_of_a_list)
{
    struct blob spirv = assemble_spirv(
        SPIRV_HEADER ENTRY_POINT VOID_TYPES
        "OpTypeForwardPointer %early CrossWorkgroup\n%link = OpTypeStruct %early\n"
        "%early = OpTypePointer CrossWorkgroup %link\n%local = OpTypePointer Workgroup %link\n"
        "%late = OpTypePointer CrossWorkgroup %link\n"
        "%to_late = OpTypePointer CrossWorkgroup %late\n"
        "%i32 = OpTypeInt 32 0\n%zero = OpConstant %i32 0\n"
        "%type = OpTypeFunction %void %late %local\n%k = OpFunction %void None %type\n"
        "%list = OpFunctionParameter %late\n%spare = OpFunctionParameter %local\n%start = OpLabel\n"
        "%next = OpAccessChain %to_late %list %zero\nOpStore %next %list\n" END);
    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.spv", spirv.data, spirv.size);
    assert_succeeds(fixture_open(&fixture, &failure));
    assert_signature(fixture.module.signatures->kernels[0],
                     ":struct*:pointer:unknown:1:8 :struct*:local:unknown:1:0");
    ck_assert_uint_eq(fixture.module.spirv.size, spirv.size - 4 * sizeof(uint32_t));
    fixture_fini(&fixture);
    blob_fini(&spirv);
}
END_TEST

/* DPC++ writes so an array that has more members than one instruction can list. */
START_TEST(translates_a_constant_of_several_instructions)
{
    struct blob spirv = assemble_spirv(
        SPIRV_CAPABILITIES
        "OpCapability !6089\nOpExtension \"SPV_INTEL_long_composites\"\n"
        "OpMemoryModel Physical64 OpenCL\n" ENTRY_POINT VOID_TYPES
        "%i32 = OpTypeInt 32 0\n%three = OpConstant %i32 3\n%mark = OpConstant %i32 1234567\n"
        "%array = OpTypeArray %i32 %three\n%pointer = OpTypePointer UniformConstant %array\n"
        "%value = OpConstantComposite %array %three %three\n"
        "OpConstantCompositeContinuedINTEL %mark\n"
        "%table = OpVariable %pointer UniformConstant %value\n"
        "%to_i32 = OpTypePointer UniformConstant %i32\n%two = OpConstant %i32 2\n"
        "%out_type = OpTypePointer CrossWorkgroup %i32\n%type = OpTypeFunction %void %out_type\n"
        "%k = OpFunction %void None %type\n%out = OpFunctionParameter %out_type\n%start = OpLabel\n"
        "%last = OpAccessChain %to_i32 %table %two\n%x = OpLoad %i32 %last\nOpStore %out %x\n" END);
    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.spv", spirv.data, spirv.size);
    assert_succeeds(fixture_open(&fixture, &failure));
    assert_succeeds(fixture_make_ptx(&fixture, &failure));
    assert_contains((const char *)fixture.module.ptx.data, "1234567");
    fixture_fini(&fixture);
    blob_fini(&spirv);
}
END_TEST

/* All that reads SPIR-V, with no validator in front of it. */
static bool read_unvalidated(struct blob *blob)
{
    struct failure failure;
    struct spirv spirv;
    Xpud__CompiledModule *list = signatures_new(&failure);
    ck_assert_ptr_nonnull(list);
    bool ok = spirv_open(blob, &spirv, &failure) && spirv_check_model(&spirv, &failure) &&
              spirv_order_blocks(&spirv, &failure) && spirv_drop_hints(blob, &failure) &&
              spirv_mend_offsets(blob, &failure) && spirv_open(blob, &spirv, &failure);
    if (ok)
        spirv_drop_loop_hints(&spirv);
    ok = ok && spirv_read(&spirv, list, &failure);
    ok = ok && spirv_complete_interfaces(blob, &failure) &&
         spirv_drop_stray_capability(blob, &failure) && spirv_merge_pointer_types(blob, &failure);
    message_free(list);
    return ok;
}

START_TEST(reads_damaged_modules_safely)
{
    struct blob spirv = assemble_spirv(sample);
    const uint32_t *original = (const uint32_t *)spirv.data;
    struct failure failure;
    size_t outcomes[2] = {0};
    for (size_t at = 0; at < spirv.size / sizeof *original; at++) {
        uint32_t word = original[at];
        const uint32_t values[] = {
            0, 1, word + 1, word - 1, word + 0x10000, word - 0x10000, ~0U, original[3]};
        for (size_t i = 0; i < LENGTH(values); i++) {
            struct blob copy;
            assert_succeeds(blob_copy(original, spirv.size, &copy, &failure));
            ((uint32_t *)copy.data)[at] = values[i];
            outcomes[read_unvalidated(&copy)]++;
            blob_fini(&copy);
        }
    }
    ck_assert(outcomes[false] > 0 && outcomes[true] > 0);
    blob_fini(&spirv);
}
END_TEST

#define CALL(id, callee) "%" id " = OpFunctionCall %void %" callee "\n"

/* The walk comes to `talks` first through `early`, and finds it finished from `late`. */
START_TEST(only_kernels_that_reach_printf_print)
{
    static const char *const parts[] = {
        SPIRV_CAPABILITIES "%std = OpExtInstImport \"OpenCL.std\"\n",
        "OpMemoryModel Physical64 OpenCL\n",
        "OpEntryPoint Kernel %early \"early\"\nOpEntryPoint Kernel %quiet \"quiet\"\n",
        "OpEntryPoint Kernel %late \"late\"\n" VOID_TYPES,
        "%i8 = OpTypeInt 8 0\n%i32 = OpTypeInt 32 0\n",
        "%text = OpTypePointer UniformConstant %i8\n%format = OpVariable %text UniformConstant\n",
        BEGIN("early") CALL("a", "middle") CALL("b", "silent") END,
        BEGIN("middle") CALL("c", "talks") END,
        BEGIN("talks") CALL("d", "silent") "%e = OpExtInst %i32 %std printf %format\n" END,
        BEGIN("silent") END,
        BEGIN("quiet") CALL("f", "silent") END,
        BEGIN("late") CALL("g", "talks") END,
    };
    char text[2048] = "";
    for (size_t i = 0, used = 0; i < LENGTH(parts); i++)
        used += (size_t)snprintf(text + used, sizeof text - used, "%s", parts[i]);

    struct blob spirv = assemble_spirv(text);
    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.spv", spirv.data, spirv.size);
    assert_succeeds(fixture_open(&fixture, &failure));
    Xpud__Kernel **kernels = fixture.module.signatures->kernels;
    ck_assert(kernels[0]->prints);
    ck_assert(!kernels[1]->prints);
    ck_assert(kernels[2]->prints);
    fixture_fini(&fixture);
    blob_fini(&spirv);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("spirv");
    TCase *tcase = test_case(suite, "spirv");
    tcase_add_loop_test(tcase, reads_either_byte_order, 0, 2);
    tcase_add_loop_test(tcase, refuses_with_a_reason, 0, LENGTH(refusals));
    tcase_add_test(tcase, a_pointers_spelling_counts_for_more_than_its_type);
    tcase_add_test(tcase, refuses_every_truncation);
    tcase_add_test(tcase, puts_blocks_after_their_dominators);
    tcase_add_test(tcase, drops_a_capability_that_lacks_its_extension);
    tcase_add_loop_test(tcase, integers_of_odd_widths_are_validated, 0, LENGTH(odd_widths));
    tcase_add_test(tcase, merges_the_two_pointer_types_of_a_list);
    tcase_add_test(tcase, reads_damaged_modules_safely);
    tcase_add_test(tcase, only_kernels_that_reach_printf_print);
    if (have_compiler("translating SPIR-V"))
        tcase_add_test(tcase, translates_a_constant_of_several_instructions);
    return suite;
}
