/* Program-scope variables in OpenCL programs and their binaries. */
#include <stdlib.h>

#include "tests/integration/state/variables.h"

static cl_program rebuild_from_binary(cl_program program)
{
    size_t size;
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program copy = build_from_binary(binary, size);
    free(binary);
    return copy;
}

START_TEST(each_opencl_program_has_its_own_variables_and_reports_their_size)
{
    cl_program first = opencl_build(&cl, counter_source, VERSION_2);
    ck_assert_int_eq(run_in_opencl(first), 1);
    cl_program others[] = {opencl_build(&cl, counter_source, VERSION_2),
                           opencl_build(&cl, counter_source, "-cl-std=CL3.0"),
                           rebuild_from_binary(first)};
    for (size_t i = 0; i < LENGTH(others); i++) {
        ck_assert_int_eq(run_in_opencl(others[i]), 1);
        ck_assert_uint_eq(variable_bytes(others[i]), sizeof(int32_t));
        assert_cl(clReleaseProgram(others[i]));
    }
    ck_assert_int_eq(run_in_opencl(first), 2);
    assert_cl(clReleaseProgram(first));

    cl_program plain = opencl_build(
        &cl, "constant int t[] = {1, 2}; kernel void k(global int *o) { *o = t[*o & 1]; }", NULL);
    ck_assert_uint_eq(variable_bytes(plain), 0);
    assert_cl(clReleaseProgram(plain));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state_opencl");
    if (!test_has_compiler()) {
        test_skip("program-scope variables in OpenCL", "clang is not installed");
        return suite;
    }
    TCase *tcase = opencl_case(suite, "opencl");
    tcase_add_test(tcase, each_opencl_program_has_its_own_variables_and_reports_their_size);
    return suite;
}
