/* OpenCL's SVM and Intel's USM, on a device that acts as a discrete one. */
#include <stdlib.h>
#include <sys/wait.h>

#include "tests/harness/opencl_commands.h"
#include "tests/integration/migration/program.h"

/* The loader does not export an extension's functions. */
#define INTEL(name) ((typeof(name) *)clGetExtensionFunctionAddressForPlatform(cl.platform, #name))

static void increment(uint32_t *words, cl_event after)
{
    cl_kernel kernel = new_kernel("increment", NULL);
    assert_cl(INTEL(clSetKernelArgMemPointerINTEL)(kernel, 0, words));
    assert_cl(run_kernel(cl.queue, kernel, 4, after, NULL));
}

START_TEST(shared_memory_moves_to_the_device_and_comes_back)
{
    uint32_t *words =
        _i ? INTEL(clSharedMemAllocINTEL)(cl.context, cl.device, NULL, BLOCK_BYTES, 0, NULL)
           : clSVMAlloc(cl.context, 0, BLOCK_BYTES, 0);
    words[0] = 5;
    increment(words, NULL);
    assert_cl(clEnqueueSVMMap(cl.queue, CL_TRUE, CL_MAP_WRITE, words, 8, NO_EVENTS));
    ck_assert(!is_on_host(words));
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(words[0] != 6);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    words[0] = 10;
    setenv("XPUD_OPENCL_BUFFERS", "device", 1);
    ck_assert_uint_eq(read_word(cl.queue, new_buffer(CL_MEM_COPY_HOST_PTR, 4, words), 0), 10);
    words[0] = 20;
    assert_cl(clEnqueueSVMUnmap(cl.queue, words, NO_EVENTS));

    cl_mem view = new_buffer(CL_MEM_USE_HOST_PTR, BLOCK_BYTES, words);
    ck_assert_uint_eq(read_word(cl.queue, view, 0), 20);
    assert_cl(clEnqueueSVMMemFill(cl.queue, words + 1, &(uint32_t){7}, 4, 4, NO_EVENTS));
    assert_cl(clEnqueueSVMMemcpy(cl.queue, CL_TRUE, &words[BLOCK_WORDS - 2], words, 8, NO_EVENTS));
    ck_assert(words[BLOCK_WORDS - 2] == 20 && words[BLOCK_WORDS - 1] == 7);

    words[0] = 30;
    double before = copied_bytes(&shared_daemon);
    assert_cl(INTEL(clEnqueueMigrateMemINTEL)(cl.queue, words, 4, 0, NO_EVENTS));
    assert_cl(clFinish(cl.queue));
    ck_assert_double_eq(copied_bytes(&shared_daemon) - before, CHUNK_BYTES);
}
END_TEST

static uint64_t alloc_info(const void *pointer, cl_mem_info_intel name)
{
    uint64_t value = 0;
    assert_cl(INTEL(clGetMemAllocInfoINTEL)(cl.context, pointer, name, sizeof value, &value, NULL));
    return value;
}

START_TEST(allocations_are_described_and_outlive_held_commands)
{
    const cl_mem_properties_intel combined[] = {CL_MEM_ALLOC_FLAGS_INTEL,
                                                CL_MEM_ALLOC_WRITE_COMBINED_INTEL, 0};
    uint32_t *host = INTEL(clHostMemAllocINTEL)(cl.context, combined, 16, 0, NULL);
    uint32_t *device = INTEL(clDeviceMemAllocINTEL)(cl.context, cl.device, NULL, 16, 0, NULL);
    uint32_t *shared = INTEL(clSharedMemAllocINTEL)(cl.context, NULL, NULL, 16, 0, NULL);
    ck_assert_uint_eq(alloc_info(host + 1, CL_MEM_ALLOC_FLAGS_INTEL), combined[1]);
    ck_assert_uint_eq(alloc_info(host, CL_MEM_ALLOC_TYPE_INTEL), CL_MEM_TYPE_HOST_INTEL);
    ck_assert_uint_eq(alloc_info(device + 3, CL_MEM_ALLOC_BASE_PTR_INTEL), (uintptr_t)device);
    ck_assert_uint_eq(alloc_info(device, CL_MEM_ALLOC_DEVICE_INTEL), (uintptr_t)cl.device);
    ck_assert_uint_eq(alloc_info(shared, CL_MEM_ALLOC_DEVICE_INTEL), 0);
    ck_assert_uint_eq(alloc_info(combined, CL_MEM_ALLOC_TYPE_INTEL), CL_MEM_TYPE_UNKNOWN_INTEL);
    cl_int error;
    ck_assert_ptr_null(INTEL(clDeviceMemAllocINTEL)(cl.context, NULL, NULL, 16, 0, &error));
    assert_cl_error(error, CL_INVALID_DEVICE);
    assert_cl_error(INTEL(clMemFreeINTEL)(cl.context, device + 1), CL_INVALID_VALUE);
    assert_cl_error(INTEL(clEnqueueMemsetINTEL)(cl.queue, device, 1, 17, NO_EVENTS),
                    CL_INVALID_VALUE);

    cl_event gate = new_user_event();
    assert_cl(INTEL(clEnqueueMemsetINTEL)(cl.queue, device, 1, 16, NO_EVENTS));
    increment(device, gate);
    assert_cl(INTEL(clEnqueueMemcpyINTEL)(cl.queue, CL_FALSE, host, device, 16, NO_EVENTS));
    assert_cl(INTEL(clMemBlockingFreeINTEL)(cl.context, device));
    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_cl(clFinish(cl.queue));
    ck_assert_uint_eq(host[3], 0x01010102);
    ck_assert_uint_eq(alloc_info(device, CL_MEM_ALLOC_SIZE_INTEL), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opencl_memory");
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    TCase *tcase = commands_case(suite, "memory");
    tcase_add_loop_test(tcase, shared_memory_moves_to_the_device_and_comes_back, 0, 2);
    tcase_add_test(tcase, allocations_are_described_and_outlive_held_commands);
    return suite;
}
