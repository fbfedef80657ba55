/* OpenCL programs from source, SPIR-V and binaries, and their kernels. */
#include <stdlib.h>

#include "client/opencl/platform/device.h"
#include "tests/harness/opencl.h"

#define HEADER_BYTES 32 /* of a binary */

/* It builds only if the platform's macros and every form of option arrive as they should. */
static const char options[] = "-D SUM=\"20 + 1\" -DTEXT=\\\"a\\n\\\" -DLETTER='b' '-DTWO=1 + 1' "
                              "-I \"two words\" -g -cl-nv-verbose -cl-kernel-arg-info";
static const char *source[] = {
    "#include \"here.h\"\n"
    "#include <there.h>\n"
    "#if __OPENCL_VERSION__ != 300 || __OPENCL_C_VERSION__ != 120\n"
    "#error wrong macros\n"
    "#endif\n"
    "#warning mind the gap\n",
    "typedef char check[sizeof TEXT == 3 && LETTER == 98 && TWO == 2 ? 1 : -1];\nnot this",
    "__attribute__((reqd_work_group_size(1, 1, 1)))\n"
    "kernel void answer(global int *restrict out, constant float4 *table, uint unused)\n"
    "{ *out = (SUM) * HERE + THERE; }\n",
};

static cl_uint build_info(cl_program program, cl_program_build_info name)
{
    cl_uint value;
    assert_cl(clGetProgramBuildInfo(program, cl.device, name, sizeof value, &value, NULL));
    return value;
}

static void assert_state(cl_program program, cl_build_status status, cl_program_binary_type type)
{
    ck_assert_int_eq((cl_int)build_info(program, CL_PROGRAM_BUILD_STATUS), status);
    ck_assert_uint_eq(build_info(program, CL_PROGRAM_BINARY_TYPE), type);
}

static void count_call(UNUSED cl_program program, void *count)
{
    ++*(int *)count;
}

static cl_program build_answer(void)
{
    const size_t lengths[] = {0, strlen(source[1]) - strlen("not this"), strlen(source[2]) + 1};
    test_write_text("here.h", "#define HERE 2");
    test_write_text("two words/there.h", "#define THERE 0");
    ck_assert_int_eq(chdir(test_scratch_path(".").text), 0);
    cl_int error;
    cl_program program = clCreateProgramWithSource(cl.context, 3, source, lengths, &error);
    assert_cl(error);
    assert_state(program, CL_BUILD_NONE, CL_PROGRAM_BINARY_TYPE_NONE);
    error = clBuildProgram(program, 1, &cl.device, options, NULL, NULL);
    ck_assert_msg(error == CL_SUCCESS, "%.1500s", opencl_build_log(program, cl.device));
    return program;
}

static cl_mem make_word(cl_int value)
{
    cl_int error;
    cl_mem buffer = clCreateBuffer(cl.context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, &error);
    assert_cl(error);
    return buffer;
}

/* Runs one work-item, and releases the kernel and the buffer. */
static cl_int run_and_read(cl_kernel kernel, cl_mem buffer)
{
    const size_t one = 1;
    cl_int result;
    assert_cl(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
    assert_cl(
        clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL));
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseMemObject(buffer));
    return result;
}

/* Releases the program first, which the kernel must outlive. */
static void assert_answers(cl_program program)
{
    cl_kernel kernel = opencl_kernel(program, "answer");
    assert_cl(clReleaseProgram(program));
    cl_mem out = make_word(0);
    assert_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &out));
    assert_cl(clSetKernelArg(kernel, 1, sizeof(cl_mem), NULL));
    assert_cl(clSetKernelArg(kernel, 2, sizeof(cl_uint), &(cl_uint){0}));
    ck_assert_int_eq(run_and_read(kernel, out), 42);
}

static struct blob binary_of(cl_program program)
{
    struct blob binary;
    assert_cl(
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof(size_t), &binary.size, NULL));
    binary.data = malloc(binary.size);
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof(void *), &binary.data, NULL));
    return binary;
}

static cl_program from_binary(const void *data, size_t size, cl_int expected)
{
    const unsigned char *bytes = data;
    cl_int status;
    cl_int error;
    cl_program program =
        clCreateProgramWithBinary(cl.context, 1, &cl.device, &size, &bytes, &status, &error);
    assert_cl_error(error, expected);
    assert_cl_error(status, expected);
    return program;
}

static cl_program build_bundle(void)
{
    struct failure failure;
    struct blob bundle;
    assert_succeeds(file_read(test_build_path(BASIC_BUNDLE).text, 1 << 24, &bundle, &failure));
    cl_program program = from_binary(bundle.data, bundle.size, CL_SUCCESS);
    blob_fini(&bundle);
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

static cl_program link_programs(const char *flags, cl_uint count, const cl_program *inputs,
                                cl_int expected)
{
    cl_int error;
    cl_program linked =
        clLinkProgram(cl.context, 0, NULL, flags, count, inputs, NULL, NULL, &error);
    assert_cl_error(error, expected);
    return linked;
}

/* ---- Source ---- */

START_TEST(source_builds_with_options_and_headers)
{
    char text[256];
    cl_program program = build_answer();
    assert_state(program, CL_BUILD_SUCCESS, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    assert_contains(opencl_build_log(program, cl.device), "mind the gap");
    assert_cl(clGetProgramBuildInfo(program, cl.device, CL_PROGRAM_BUILD_OPTIONS, sizeof text, text,
                                    NULL));
    ck_assert_str_eq(text, options);
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof text, text, NULL));
    ck_assert_str_eq(text, "answer");
    assert_answers(program);
}
END_TEST

START_TEST(a_failed_build_has_a_log_and_no_kernels)
{
    int calls = 0;
    cl_int error;
    cl_program program = opencl_program(cl.context, "\nkernel void broken(void) { missing; }");
    assert_cl_error(clBuildProgram(program, 0, NULL, NULL, count_call, &calls),
                    CL_BUILD_PROGRAM_FAILURE);
    ck_assert_int_eq(calls, 1);
    assert_state(program, CL_BUILD_ERROR, CL_PROGRAM_BINARY_TYPE_NONE);
    assert_contains(opencl_build_log(program, cl.device), ":2:28: error: use of undeclared");
    ck_assert_ptr_null(clCreateKernel(program, "broken", &error));
    assert_cl_error(error, CL_INVALID_PROGRAM_EXECUTABLE);

    const char *const bad_options[] = {"-D", "-DA=\"open", "-fplugin=x"};
    for (size_t i = 0; i < LENGTH(bad_options); i++) {
        assert_cl_error(clBuildProgram(program, 0, NULL, bad_options[i], NULL, NULL),
                        CL_INVALID_BUILD_OPTIONS);
        assert_cl_error(
            clCompileProgram(program, 0, NULL, bad_options[i], 0, NULL, NULL, NULL, NULL),
            CL_INVALID_COMPILER_OPTIONS);
    }
    assert_contains(opencl_build_log(program, cl.device), "-fplugin=x");
    assert_cl(clReleaseProgram(program));
}
END_TEST

static void release_kernelless(cl_program program)
{
    cl_uint count = 1;
    assert_cl(clCreateKernelsInProgram(program, 0, NULL, &count));
    ck_assert_uint_eq(count, 0);
    assert_cl(clReleaseProgram(program));
}

START_TEST(a_program_needs_no_kernel)
{
    cl_program blank = opencl_build(&cl, "", "-cl-std=CL1.0");
    struct blob binary = binary_of(blank);
    cl_program again = from_binary(binary.data, binary.size, CL_SUCCESS);
    blob_fini(&binary);
    assert_cl(clBuildProgram(again, 0, NULL, NULL, NULL, NULL));
    release_kernelless(again);
    release_kernelless(blank);

    cl_program helper = opencl_program(cl.context, "int one(void) { return 1; }");
    assert_cl(clCompileProgram(helper, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    release_kernelless(link_programs(NULL, 1, &helper, CL_SUCCESS));
    assert_cl(clReleaseProgram(helper));
}
END_TEST

START_TEST(parameters_and_attributes_are_described)
{
    static const struct {
        const char *name;
        const char *type;
        cl_kernel_arg_address_qualifier space;
        cl_kernel_arg_type_qualifier qualifiers;
    } expected[] = {
        {"out", "int*", CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_TYPE_RESTRICT},
        {"table", "float4*", CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_TYPE_CONST},
        {"unused", "uint", CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_TYPE_NONE},
    };
    char text[64];
    cl_program program = build_answer();
    cl_kernel kernel = opencl_kernel(program, "answer");
    for (cl_uint i = 0; i < LENGTH(expected); i++) {
        cl_uint space;
        cl_ulong bits;
        assert_cl(clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_NAME, sizeof text, text, NULL));
        ck_assert_str_eq(text, expected[i].name);
        assert_cl(clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_TYPE_NAME, sizeof text, text, NULL));
        ck_assert_str_eq(text, expected[i].type);
        assert_cl(clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                     &space, NULL));
        ck_assert_uint_eq(space, expected[i].space);
        assert_cl(
            clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof bits, &bits, NULL));
        ck_assert_uint_eq(bits, expected[i].qualifiers);
    }
    assert_cl(clGetKernelInfo(kernel, CL_KERNEL_ATTRIBUTES, sizeof text, text, NULL));
    ck_assert_str_eq(text, "reqd_work_group_size(1,1,1)");
    assert_cl(clReleaseKernel(kernel));

    char *without_names = strndup(options, (size_t)(strrchr(options, ' ') - options));
    assert_cl(clBuildProgram(program, 0, NULL, without_names, NULL, NULL));
    free(without_names);
    kernel = opencl_kernel(program, "answer");
    assert_cl_error(clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, sizeof text, text, NULL),
                    CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    assert_cl(clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_TYPE_NAME, sizeof text, text, NULL));
    ck_assert_str_eq(text, "int*");
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseProgram(program));
}
END_TEST

START_TEST(a_binary_and_its_spirv_make_programs_again)
{
    cl_program program = build_answer();
    struct blob binary = binary_of(program);
    assert_cl(clReleaseProgram(program));

    program = from_binary(binary.data, binary.size, CL_SUCCESS);
    assert_state(program, CL_BUILD_NONE, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    assert_cl(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    assert_answers(program);

    cl_int error;
    xpud_module *module;
    xpud_binary *spirv;
    assert_ok(xpud_module_load(the.context, NULL, binary.data + HEADER_BYTES,
                               binary.size - HEADER_BYTES, NULL, &module));
    assert_ok(xpud_module_get_binary(module, &spirv));
    xpud_module_unload(module);
    program = clCreateProgramWithIL(cl.context, spirv->data, spirv->size, &error);
    xpud_binary_free(spirv);
    assert_cl(error);
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    assert_answers(program);
    ck_assert_ptr_null(clCreateProgramWithIL(cl.context, binary.data, binary.size, &error));
    assert_cl_error(error, CL_INVALID_VALUE);
    blob_fini(&binary);
}
END_TEST

START_TEST(objects_and_libraries_link)
{
    const char *name = "lib/half.h";
    cl_program header = opencl_program(cl.context, "int half_of_it(void);");
    cl_program helper = opencl_program(cl.context, "int half_of_it(void) { return HALF; }");
    cl_program caller =
        opencl_program(cl.context, "#include <lib/half.h>\n"
                                   "kernel void answer(global int *out, global int *a, uint b)\n"
                                   "{ *out = 2 * half_of_it(); }");
    link_programs(NULL, 1, &helper, CL_INVALID_OPERATION);
    assert_cl(clCompileProgram(helper, 0, NULL, "-DHALF=21", 0, NULL, NULL, NULL, NULL));
    assert_cl(clCompileProgram(caller, 0, NULL, NULL, 1, &header, &name, NULL, NULL));
    assert_state(caller, CL_BUILD_SUCCESS, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
    link_programs("-enable-link-options", 1, &helper, CL_INVALID_LINKER_OPTIONS);

    cl_program incomplete = link_programs(NULL, 1, &caller, CL_LINK_PROGRAM_FAILURE);
    assert_contains(opencl_build_log(incomplete, cl.device), "half_of_it");

    cl_int error;
    cl_program twice = clLinkProgram(cl.context, 0, NULL, NULL, 2, (cl_program[]){helper, helper},
                                     NULL, NULL, &error);
    ck_assert_int_eq(error, CL_LINK_PROGRAM_FAILURE);
    assert_contains(opencl_build_log(twice, cl.device),
                    "in input_programs[0] and in input_programs[1]");
    assert_cl(clReleaseProgram(twice));
    ck_assert_int_eq(clReleaseProgram(twice), CL_INVALID_PROGRAM); /* as PyOpenCL does */

    cl_program library = link_programs("-create-library", 1, &helper, CL_SUCCESS);
    struct blob binary = binary_of(library);
    cl_program stored = from_binary(binary.data, binary.size, CL_SUCCESS);
    blob_fini(&binary);
    assert_state(stored, CL_BUILD_NONE, CL_PROGRAM_BINARY_TYPE_LIBRARY);
    assert_answers(
        link_programs("-cl-fast-relaxed-math", 2, (cl_program[]){caller, stored}, CL_SUCCESS));

    const cl_program all[] = {header, helper, caller, incomplete, library, stored};
    for (size_t i = 0; i < LENGTH(all); i++)
        assert_cl(clReleaseProgram(all[i]));
}
END_TEST

/* ---- With no compiler ---- */

START_TEST(damaged_binaries_are_refused)
{
    cl_program program = build_bundle();
    struct blob binary = binary_of(program);
    uint8_t *bytes = binary.data;
    assert_cl(clReleaseProgram(program));
    assert_cl(clReleaseProgram(from_binary(bytes, binary.size, CL_SUCCESS)));
    from_binary(bytes, binary.size - 1, CL_INVALID_BINARY);
    from_binary(bytes, 9, CL_INVALID_BINARY);
    from_binary(source[2], strlen(source[2]), CL_INVALID_BINARY);
    const size_t places[] = {0, 8, 12, 16, 24, binary.size / 2};
    for (size_t i = 0; i < LENGTH(places); i++) {
        bytes[places[i]] ^= 0x10;
        from_binary(bytes, binary.size, CL_INVALID_BINARY);
        bytes[places[i]] ^= 0x10;
    }
    blob_fini(&binary);

    const uint32_t only_magic[8] = {0x07230203};
    program = from_binary(only_magic, sizeof only_magic, CL_SUCCESS);
    assert_cl_error(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), CL_INVALID_BINARY);
    assert_cl(clReleaseProgram(program));
}
END_TEST

/* Only the platform's own check runs, so any device can pose as NVIDIA's. */
START_TEST(only_ptx_passes_for_ptx)
{
    static const char ptx[] = "// made by hand\n/* / * */\t.version 6.0\n.target sm_50\n";
    static const char *const others[] = {"text .version 6.0 .target sm_50", "// .version .target",
                                         "/*/ .version .target", "\x99XCL\n.version .target"};
    xpud_device_info info = *cl.device->info;
    struct _cl_device_id nvidia;
    memcpy(&nvidia, cl.device, sizeof nvidia);
    nvidia.info = &info;
    cl.device = &nvidia;
    assert_cl(clReleaseContext(cl.context));
    cl.context = clCreateContext(NULL, 1, &cl.device, NULL, NULL, NULL);

    info.backend = "level_zero";
    from_binary(ptx, strlen(ptx), CL_INVALID_BINARY);
    info.backend = "cuda";
    assert_cl(clReleaseProgram(from_binary(ptx, strlen(ptx), CL_SUCCESS)));
    for (size_t i = 0; i < LENGTH(others); i++)
        from_binary(others[i], strlen(others[i]), CL_INVALID_BINARY);
}
END_TEST

/* Programs keep binaries on disk, so these bytes must open in every release. */
START_TEST(binary_format_1_stays_as_it_is)
{
    static const char stored[] = "\x89XCL\r\n\x1a\n"
                                 "\x01\0\0\0"                       /* the format */
                                 "\x02\0\0\0"                       /* a library */
                                 "\x14\0\0\0\0\0\0\0"               /* the code's size */
                                 "\xc2\xcf\x79\x91\xc9\xa8\x06\x08" /* its 64-bit FNV-1a */
                                 "\x03\x02\x23\x07\0\0\x01\0\0\0\0\0\x01\0\0\0\0\0\0\0";
    cl_program program = from_binary(stored, sizeof stored - 1, CL_SUCCESS);
    assert_state(program, CL_BUILD_NONE, CL_PROGRAM_BINARY_TYPE_LIBRARY);
    struct blob binary = binary_of(program);
    ck_assert_uint_eq(binary.size, sizeof stored - 1);
    ck_assert_mem_eq(binary.data, stored, binary.size);
    blob_fini(&binary);
    assert_cl(clReleaseProgram(program));
}
END_TEST

START_TEST(kernels_forbid_a_new_build)
{
    cl_kernel kernels[64];
    cl_uint count;
    size_t expected;
    cl_int error;
    cl_program program = build_bundle();
    ck_assert_ptr_null(clCreateKernel(program, "absent", &error));
    assert_cl_error(error, CL_INVALID_KERNEL_NAME);
    assert_cl_error(clCreateKernelsInProgram(program, 1, kernels, NULL), CL_INVALID_VALUE);
    assert_cl(clCreateKernelsInProgram(program, LENGTH(kernels), kernels, &count));
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_NUM_KERNELS, sizeof expected, &expected, NULL));
    ck_assert_uint_eq(count, expected);
    for (cl_uint i = 0; i < count; i++) {
        assert_cl_error(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), CL_INVALID_OPERATION);
        assert_cl(clReleaseKernel(kernels[i]));
    }
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    assert_cl(clReleaseProgram(program));
}
END_TEST

START_TEST(a_waiting_launch_outlives_its_kernel_and_a_new_build)
{
    cl_int error;
    cl_program program = build_bundle();
    cl_mem word = make_word(5);
    cl_event gate = clCreateUserEvent(cl.context, &error);
    cl_kernel kernel = opencl_kernel(program, "increment");
    assert_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &word));
    assert_cl(clEnqueueTask(cl.queue, kernel, 1, &gate, NULL));
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));

    kernel = opencl_kernel(program, "increment");
    assert_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &word));
    ck_assert_int_eq(run_and_read(kernel, word), 7);
    assert_cl(clReleaseEvent(gate));
    assert_cl(clReleaseProgram(program));
}
END_TEST

START_TEST(arguments_are_checked)
{
    const cl_ulong wide = 0;
    cl_program program = build_bundle();
    cl_kernel saxpy = opencl_kernel(program, "saxpy");
    assert_cl_error(clSetKernelArg(saxpy, 4, 4, &wide), CL_INVALID_ARG_INDEX);
    assert_cl_error(clSetKernelArg(saxpy, 0, 4, &wide), CL_INVALID_ARG_SIZE);
    assert_cl_error(clSetKernelArg(saxpy, 0, sizeof(cl_mem), &cl.queue), CL_INVALID_MEM_OBJECT);
    assert_cl_error(clSetKernelArg(saxpy, 2, sizeof wide, &wide), CL_INVALID_ARG_SIZE);
    assert_cl_error(clSetKernelArg(saxpy, 2, 4, NULL), CL_INVALID_ARG_VALUE);
    assert_cl_error(clSetKernelArgSVMPointer(saxpy, 2, NULL), CL_INVALID_ARG_VALUE);
    assert_cl_error(clSetKernelExecInfo(saxpy, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM,
                                        sizeof(cl_bool), &(cl_bool){CL_TRUE}),
                    CL_INVALID_OPERATION);

    cl_kernel sums = opencl_kernel(program, "group_sums");
    cl_ulong before;
    cl_ulong after;
    assert_cl_error(clSetKernelArg(sums, 2, 0, NULL), CL_INVALID_ARG_SIZE);
    assert_cl_error(clSetKernelArg(sums, 2, sizeof wide, &wide), CL_INVALID_ARG_VALUE);
    assert_cl(clGetKernelWorkGroupInfo(sums, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof before, &before,
                                       NULL));
    assert_cl(clSetKernelArg(sums, 2, 512, NULL));
    assert_cl(
        clGetKernelWorkGroupInfo(sums, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof after, &after, NULL));
    ck_assert_uint_eq(after, before + 512);
    assert_cl(clReleaseKernel(sums));
    assert_cl(clReleaseKernel(saxpy));
    assert_cl(clReleaseProgram(program));
}
END_TEST

START_TEST(a_clone_has_arguments_of_its_own)
{
    cl_int error;
    cl_program program = build_bundle();
    cl_kernel kernel = opencl_kernel(program, "append_digit");
    cl_mem number =
        clCreateBuffer(cl.context, CL_MEM_COPY_HOST_PTR, sizeof(cl_ulong), &(cl_ulong){0}, &error);
    assert_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &number));
    assert_cl(clSetKernelArg(kernel, 1, sizeof(cl_uint), &(cl_uint){7}));
    cl_kernel clone = clCloneKernel(kernel, &error);
    assert_cl(error);
    assert_cl(clSetKernelArg(kernel, 1, sizeof(cl_uint), &(cl_uint){8}));
    assert_cl(clReleaseKernel(kernel));
    ck_assert_int_eq(run_and_read(clone, number), 7);
    assert_cl(clReleaseProgram(program));
}
END_TEST

static cl_ulong local_memory_of(cl_kernel kernel)
{
    cl_ulong bytes;
    assert_cl(clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes,
                                       NULL));
    return bytes;
}

START_TEST(a_launch_fits_in_local_memory_exactly_when_its_figure_does)
{
    cl_program program =
        opencl_build(&cl,
                     "kernel void k(local volatile char *first, local volatile char *rest)\n"
                     "{ local volatile char own[101]; own[100] = *first = *rest = 1; }\n",
                     NULL);
    cl_kernel kernel = opencl_kernel(program, "k");
    cl_ulong limit = xpud_context_device(the.context)->properties->local_mem_size;
    assert_cl(clSetKernelArg(kernel, 0, 3, NULL));
    assert_cl(clSetKernelArg(kernel, 1, 1, NULL));
    cl_ulong others = local_memory_of(kernel) - 1;
    for (cl_ulong total = limit - 1; total <= limit + 1; total++) {
        assert_cl(clSetKernelArg(kernel, 1, total - others, NULL));
        ck_assert_uint_eq(local_memory_of(kernel), total);
        assert_cl_error(clEnqueueTask(cl.queue, kernel, 0, NULL, NULL),
                        total <= limit ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
        assert_cl(clFinish(cl.queue));
    }
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseProgram(program));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opencl_programs");
    TCase *tcase = opencl_case(suite, "programs");
    tcase_add_test(tcase, a_launch_fits_in_local_memory_exactly_when_its_figure_does);
    tcase_add_test(tcase, damaged_binaries_are_refused);
    tcase_add_test(tcase, only_ptx_passes_for_ptx);
    tcase_add_test(tcase, binary_format_1_stays_as_it_is);
    tcase_add_test(tcase, kernels_forbid_a_new_build);
    tcase_add_test(tcase, a_waiting_launch_outlives_its_kernel_and_a_new_build);
    tcase_add_test(tcase, arguments_are_checked);
    tcase_add_test(tcase, a_clone_has_arguments_of_its_own);
    if (!test_has_compiler()) {
        test_skip("programs from source", "no OpenCL C compiler is installed");
        return suite;
    }
    tcase_add_test(tcase, source_builds_with_options_and_headers);
    tcase_add_test(tcase, a_failed_build_has_a_log_and_no_kernels);
    tcase_add_test(tcase, a_program_needs_no_kernel);
    tcase_add_test(tcase, parameters_and_attributes_are_described);
    tcase_add_test(tcase, a_binary_and_its_spirv_make_programs_again);
    tcase_add_test(tcase, objects_and_libraries_link);
    return suite;
}
