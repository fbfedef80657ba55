/* OpenCL's optional features, and kernels whose code is made only when they are used. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/harness/opencl.h"
#include "tests/harness/raw.h"
#include "tests/harness/specialized.h"

#define HEADER_BYTES 32 /* of a binary */

/* Runs one work-group of a kernel that writes an int to its only argument, and returns that. */
static cl_int run_group(cl_kernel kernel, size_t items)
{
    cl_int error;
    cl_int result = 0;
    cl_mem out = clCreateBuffer(cl.context, CL_MEM_COPY_HOST_PTR, sizeof result, &result, &error);
    assert_cl(error);
    assert_cl(clSetKernelArg(kernel, 0, sizeof out, &out));
    assert_cl(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL));
    assert_cl(
        clEnqueueReadBuffer(cl.queue, out, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    assert_cl(clReleaseMemObject(out));
    return result;
}

static cl_int run_by_name(cl_program program, const char *name, size_t items)
{
    cl_kernel kernel = opencl_kernel(program, name);
    cl_int result = run_group(kernel, items);
    assert_cl(clReleaseKernel(kernel));
    return result;
}

/* Builds a new program from the binary of `program`, which it releases. `binary` is for free. */
static cl_program rebuild_from_binary(cl_program program, struct blob *binary)
{
    assert_cl(
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof(size_t), &binary->size, NULL));
    binary->data = malloc(binary->size);
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(void *), &binary->data, NULL));
    assert_cl(clReleaseProgram(program));
    cl_int error;
    program = clCreateProgramWithBinary(cl.context, 1, &cl.device, &binary->size,
                                        (const unsigned char **)&binary->data, NULL, &error);
    assert_cl(error);
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

/* ---- Only what is used ---- */

START_TEST(creating_all_kernels_makes_code_only_for_the_one_that_runs)
{
    /* The path differs on each run, and so keeps an earlier run's module out of the caches. */
    char source[PATH_MAX + 256];
    snprintf(source, sizeof source,
             "#define K(n) kernel void k##n(global int *o) { *o = n; }\n"
             "K(0) K(1) K(2) K(3) K(4) kernel void unique(global char *o) { *o = \"%s\"[*o]; }",
             test_scratch_path("").text);
    struct blob binary;
    cl_program program = rebuild_from_binary(opencl_build(&cl, source, NULL), &binary);
    cl_kernel kernels[6];
    assert_cl(clCreateKernelsInProgram(program, LENGTH(kernels), kernels, NULL));
    ck_assert_int_eq(run_group(kernels[3], 1), 3);
    ck_assert_uint_eq(raw_count_made_kernels(&shared_daemon, "program", binary.data + HEADER_BYTES,
                                             binary.size - HEADER_BYTES),
                      1);
    for (cl_int i = 0; i < 5; i++)
        ck_assert_int_eq(run_group(kernels[i], 1), i);
    for (size_t i = 0; i < LENGTH(kernels); i++)
        assert_cl(clReleaseKernel(kernels[i]));
    assert_cl(clReleaseProgram(program));
    blob_fini(&binary);
}
END_TEST

START_TEST(a_kernel_with_a_missing_feature_fails_alone)
{
    cl_program program = opencl_build(&cl,
                                      "kernel void drains(read_only pipe int numbers) {}\n"
                                      "kernel void works(global int *o) { *o = 7; }",
                                      "-cl-std=CL2.0");
    cl_kernel kernel = opencl_kernel(program, "drains");
    size_t size;
    assert_cl_error(clEnqueueTask(cl.queue, kernel, 0, NULL, NULL), CL_INVALID_PROGRAM_EXECUTABLE);
    assert_cl_error(
        clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_WORK_GROUP_SIZE, sizeof size, &size, NULL),
        CL_INVALID_PROGRAM_EXECUTABLE);
    assert_contains(opencl_build_log(program, cl.device), "kernel drains");
    ck_assert_int_eq(run_by_name(program, "works", 1), 7);
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseProgram(program));
}
END_TEST

/* ---- Features ---- */

static void write_macro_checks(FILE *out, cl_device_info query)
{
    const char *const host_only[] = {"cl_khr_device_uuid",
                                     "cl_khr_extended_versioning",
                                     "cl_khr_icd",
                                     "cl_khr_il_program",
                                     "cl_khr_image2d_from_buffer",
                                     "cl_nv_device_attribute_query",
                                     "cl_intel_required_subgroup_size",
                                     "cl_intel_unified_shared_memory"};
    cl_name_version list[64];
    size_t size;
    assert_cl(clGetDeviceInfo(cl.device, query, sizeof list, list, &size));
    for (size_t i = 0; i < size / sizeof *list; i++) {
        bool has_macro = true;
        for (size_t j = 0; j < LENGTH(host_only); j++)
            has_macro &= strcmp(list[i].name, host_only[j]) != 0;
        if (has_macro)
            fprintf(out, "#ifndef %s\n#error %s is not defined\n#endif\n", list[i].name,
                    list[i].name);
    }
}

START_TEST(each_reported_feature_has_its_macro)
{
    char *source;
    size_t size;
    FILE *out = open_memstream(&source, &size);
    write_macro_checks(out, CL_DEVICE_EXTENSIONS_WITH_VERSION);
    write_macro_checks(out, CL_DEVICE_OPENCL_C_FEATURES);
    fclose(out);
    assert_contains(source, "cl_khr_fp16");
    assert_contains(source, "cl_ext_float_atomics");
    assert_contains(source, "__opencl_c_generic_address_space");
    assert_cl(clReleaseProgram(opencl_build(&cl, source, "-cl-std=CL3.0")));
    free(source);
}
END_TEST

START_TEST(the_reported_features_work_together)
{
    const char source[] = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
                          "global int base = 1000;\n"
                          "int read_any(int *p) { return *p; }\n"
                          "kernel void k(global int *o) {\n"
                          "    local atomic_float sum;\n"
                          "    if (get_local_id(0) == 0) atomic_init(&sum, 0);\n"
                          "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                          "    atomic_fetch_add(&sum, (float)sqrt((half)(4 + *o)));\n"
                          "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                          "    int items = work_group_reduce_add(1);\n"
                          "    if (get_local_id(0) == 0) *o = read_any(&base) + read_any(&items) + "
                          "atomic_load(&sum);\n"
                          "}\n";
    cl_program program = opencl_build(&cl, source, "-cl-std=CL3.0");
    ck_assert_int_eq(run_by_name(program, "k", 40), 1000 + 40 + 2 * 40);
    assert_cl(clReleaseProgram(program));
}
END_TEST

static size_t ask_sub_groups(cl_kernel kernel, cl_kernel_sub_group_info name, size_t input)
{
    size_t value;
    assert_cl(clGetKernelSubGroupInfo(kernel, NULL, name, sizeof input, &input, sizeof value,
                                      &value, NULL));
    return value;
}

START_TEST(the_sub_group_queries_agree_with_the_kernel)
{
    const char source[] = "#define BODY (global int *o) { *o = 100 * get_num_sub_groups() + "
                          "get_max_sub_group_size(); }\n"
                          "kernel void usual BODY\n"
                          "__attribute__((intel_reqd_sub_group_size(8))) kernel void narrow BODY\n";
    cl_program program = opencl_build(&cl, source, "-cl-std=CL3.0");
    cl_kernel kernel = opencl_kernel(program, _i ? "narrow" : "usual");
    size_t width = ask_sub_groups(kernel, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 70);
    size_t count = ask_sub_groups(kernel, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, 70);
    ck_assert_uint_eq(width, _i ? 8 : 32);
    ck_assert_int_eq(run_group(kernel, 70), 100 * count + width);
    ck_assert_uint_eq(ask_sub_groups(kernel, CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, 0),
                      _i ? 8 : 0);
    ck_assert_uint_eq(ask_sub_groups(kernel, CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, 3),
                      3 * width);
    size_t most = ask_sub_groups(kernel, CL_KERNEL_MAX_NUM_SUB_GROUPS, 0);
    ck_assert_int_eq(run_group(kernel, most * width), 100 * most + width);
    ck_assert_uint_eq(ask_sub_groups(kernel, CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, most + 1),
                      0);
    cl_uint device_most;
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_MAX_NUM_SUB_GROUPS, sizeof device_most,
                              &device_most, NULL));
    ck_assert_uint_ge(device_most, most);
    assert_cl_error(clGetKernelSubGroupInfo(kernel, NULL, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, 0,
                                            NULL, sizeof count, &count, NULL),
                    CL_INVALID_VALUE);
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseProgram(program));
}
END_TEST

START_TEST(a_required_group_that_is_8_wide_has_a_sub_group_in_each_row)
{
    const char source[] = "#define BODY (global int *o) { *o = get_sub_group_id(); }\n"
                          "#define GROUP(...) __attribute__((reqd_work_group_size(__VA_ARGS__)))\n"
                          "GROUP(8, 4, 1) kernel void rows BODY\n"
                          "GROUP(8, 4, 1) __attribute__((intel_reqd_sub_group_size(16)))\n"
                          "kernel void chosen BODY\n"
                          "GROUP(4, 8, 1) kernel void columns BODY\n";
    const struct {
        const char *name;
        size_t group[2];
        size_t width;
    } cases[] = {{"rows", {8, 4}, 8}, {"chosen", {8, 4}, 16}, {"columns", {4, 8}, 32}};
    cl_program program = opencl_build(&cl, source, "-cl-std=CL3.0");
    cl_kernel kernel = opencl_kernel(program, cases[_i].name);
    size_t width;
    assert_cl(clGetKernelSubGroupInfo(kernel, NULL, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                      sizeof cases[_i].group, cases[_i].group, sizeof width, &width,
                                      NULL));
    ck_assert_uint_eq(width, cases[_i].width);
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseProgram(program));
}
END_TEST

START_TEST(specialization_constants_reach_builds_and_binaries)
{
    cl_int error;
    const cl_int number = -5;
    cl_program program =
        clCreateProgramWithIL(cl.context, specialized_spirv, sizeof specialized_spirv, &error);
    assert_cl(error);
    assert_cl_error(clSetProgramSpecializationConstant(program, 8, 4, &number), CL_INVALID_SPEC_ID);
    assert_cl_error(clSetProgramSpecializationConstant(program, SPEC_ID_NUMBER, 2, &number),
                    CL_INVALID_VALUE);
    assert_cl_error(clSetProgramSpecializationConstant(program, SPEC_ID_FLAG, 1, NULL),
                    CL_INVALID_VALUE);
    assert_cl(clSetProgramSpecializationConstant(program, SPEC_ID_FLAG, 1, &(cl_uchar){0}));
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    ck_assert_int_eq(run_by_name(program, "k", 1), 1);

    assert_cl(clSetProgramSpecializationConstant(program, SPEC_ID_FLAG, 1, &(cl_uchar){1}));
    assert_cl(clSetProgramSpecializationConstant(program, SPEC_ID_NUMBER, 4, &number));
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    struct blob binary;
    program = rebuild_from_binary(program, &binary);
    ck_assert_int_eq(run_by_name(program, "k", 1), number);
    assert_cl_error(clSetProgramSpecializationConstant(program, SPEC_ID_NUMBER, 4, &number),
                    CL_INVALID_PROGRAM);
    assert_cl(clReleaseProgram(program));
    blob_fini(&binary);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opencl_features");
    if (!test_has_compiler()) {
        test_skip("OpenCL's features", "no OpenCL C compiler is installed");
        return suite;
    }
    TCase *tcase = opencl_case(suite, "lazy");
    tcase_add_test(tcase, creating_all_kernels_makes_code_only_for_the_one_that_runs);
    tcase_add_test(tcase, a_kernel_with_a_missing_feature_fails_alone);
    tcase = opencl_case(suite, "features");
    tcase_add_test(tcase, each_reported_feature_has_its_macro);
    tcase_add_test(tcase, the_reported_features_work_together);
    tcase_add_loop_test(tcase, the_sub_group_queries_agree_with_the_kernel, 0, 2);
    tcase_add_loop_test(tcase, a_required_group_that_is_8_wide_has_a_sub_group_in_each_row, 0, 3);
    tcase_add_test(tcase, specialization_constants_reach_builds_and_binaries);
    return suite;
}
