/* Program-scope variables in the bundles and OpenCL binaries that release 0.2.0 stored. */
#include <spirv/unified1/spirv.h>

#include "tests/integration/state/variables.h"

#define HEADER(id_bound) SpvMagicNumber, 0x10000, 0, id_bound, 0
#define OP(name, ...) \
    sizeof((uint32_t[]){0, ##__VA_ARGS__}) / sizeof(uint32_t) << 16 | SpvOp##name, ##__VA_ARGS__

/* global int n = 30; kernel void k(global int *o) { *o = ++n; } */
static const uint32_t stored_spirv[] = {
    HEADER(13),
    OP(Capability, SpvCapabilityAddresses),
    OP(Capability, SpvCapabilityKernel),
    OP(MemoryModel, SpvAddressingModelPhysical64, SpvMemoryModelOpenCL),
    OP(EntryPoint, SpvExecutionModelKernel, 1, 'k'),
    OP(TypeVoid, 2),
    OP(TypeInt, 3, 32, 0),
    OP(TypePointer, 4, SpvStorageClassCrossWorkgroup, 3),
    OP(Constant, 3, 5, 1),
    OP(Constant, 3, 6, 30),
    OP(Variable, 4, 7, SpvStorageClassCrossWorkgroup, 6),
    OP(TypeFunction, 8, 2, 4),
    OP(Function, 2, 1, 0, 8),
    OP(FunctionParameter, 4, 9),
    OP(Label, 10),
    OP(Load, 3, 11, 7),
    OP(IAdd, 3, 12, 11, 5),
    OP(Store, 7, 12),
    OP(Store, 9, 12),
    OP(Return),
    OP(FunctionEnd),
};

/* A bundle of format 1, before and after that SPIR-V. Its PTX has the variable in its code. */
static const char stored_bundle_head[] =
    "\x89XPB\r\n\x1a\n"
    "\x01\x00\x00\x00\x66\x02\x00\x00" /* the version, the payload's size, and its SHA-256 */
    "\x6e\xae\xa1\xd9\x2b\x70\xac\xb9\xaa\x1d\x57\x31\xc5\x0b\x08\xbe"
    "\x5c\x43\x30\xe6\x88\xc8\x61\xe5\xd7\xee\xbe\x14\xac\xad\xfe\x5a"
    "\x0a\x98\x02"; /* field 1 */
static const char stored_bundle_tail[] =
    "\x12\xc6\x02" /* field 2 */
    ".version 6.3\n.target sm_70\n.address_size 64\n"
    ".global .align 4 .u32 module_$_n = 30;\n"
    ".visible .entry k(\n\t.param .u64 o,\n\t.param .align 8 .b8 xpud$range[32]\n)\n"
    "{ .reg .u64 %p; .reg .u32 %v; ld.param.u64 %p, [o];\n"
    "  ld.global.u32 %v, [module_$_n]; add.u32 %v, %v, 1;\n"
    "  st.global.u32 [module_$_n], %v; st.global.u32 [%p], %v; ret; }\n"
    "\x18\x02"; /* field 3: convention 2 */

struct stored {
    unsigned char data[1024];
    size_t size;
};

static void stored_add(struct stored *stored, const void *data, size_t size)
{
    ck_assert_uint_le(stored->size + size, sizeof stored->data);
    memcpy(stored->data + stored->size, data, size);
    stored->size += size;
}

static struct stored stored_code(bool bundle)
{
    struct stored code = {0};
    stored_add(&code, stored_bundle_head, bundle ? sizeof stored_bundle_head - 1 : 0);
    stored_add(&code, stored_spirv, sizeof stored_spirv);
    stored_add(&code, stored_bundle_tail, bundle ? sizeof stored_bundle_tail - 1 : 0);
    return code;
}

/* In format 1 of docs/protocol.md. */
static struct stored stored_opencl_binary(struct stored code)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < code.size; i++)
        hash = (hash ^ code.data[i]) * 0x100000001b3;
    struct stored binary = {0};
    stored_add(&binary, "\x89XCL\r\n\x1a\n", 8);
    stored_add(&binary, (uint32_t[]){1, CL_PROGRAM_BINARY_TYPE_EXECUTABLE}, 8);
    stored_add(&binary, (uint64_t[]){code.size, hash}, 16);
    stored_add(&binary, code.data, code.size);
    return binary;
}

START_TEST(the_variables_of_a_stored_bundle_are_private_charged_and_kept)
{
    const struct stored bundle = stored_code(true);
    xpud_module *modules[2];
    start_with_quota();
    double used_bytes = daemon_metric(&server, "xpud_memory_used_bytes", "");
    for (size_t i = 0; i < LENGTH(modules); i++)
        assert_ok(xpud_module_load(the.context, NULL, bundle.data, bundle.size, NULL, &modules[i]));
    ck_assert_double_eq(daemon_metric(&server, "xpud_memory_used_bytes", ""), used_bytes + 4 * MIB);
    ck_assert_int_eq(run(&the, modules[0], "k"), 31);
    lose_worker(&server);
    assert_counts_from(modules[1], 31);
    assert_counts_from(modules[0], 32);
    stop_server();
}
END_TEST

START_TEST(the_variables_of_a_stored_opencl_binary_are_private)
{
    const struct stored binary = stored_opencl_binary(stored_code(_i));
    cl_program first = build_from_binary(binary.data, binary.size);
    ck_assert_int_eq(run_in_opencl(first), 31);
    cl_program second = build_from_binary(binary.data, binary.size);
    ck_assert_uint_eq(variable_bytes(second), sizeof(int32_t));
    ck_assert_int_eq(run_in_opencl(second), 31);
    ck_assert_int_eq(run_in_opencl(first), 32);
    assert_cl(clReleaseProgram(first));
    assert_cl(clReleaseProgram(second));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state_stored");
    if (!test_has_compiler()) {
        test_skip("program-scope variables in stored code", "clang is not installed");
        return suite;
    }
    TCase *tcase = test_case(suite, "bundles");
    tcase_add_test(tcase, the_variables_of_a_stored_bundle_are_private_charged_and_kept);
    tcase = opencl_case(suite, "opencl");
    tcase_add_loop_test(tcase, the_variables_of_a_stored_opencl_binary_are_private, 0, 2);
    return suite;
}
