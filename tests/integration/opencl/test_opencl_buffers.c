/* OpenCL buffers, maps and SVM. A loop test's later rounds keep buffers in device memory. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/harness/opencl_commands.h"
#include "tests/harness/server.h"

#define WORDS 1024
#define BYTES (WORDS * sizeof(cl_uint))

static cl_uint words[WORDS];

static void begin_round(int round)
{
    if (round % 2)
        setenv("XPUD_OPENCL_BUFFERS", "device", 1);
    for (cl_uint i = 0; i < WORDS; i++)
        words[i] = i;
}

static cl_uint *map(cl_command_queue queue, cl_mem buffer, cl_map_flags flags, size_t offset,
                    size_t size)
{
    cl_int error;
    void *pointer =
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, offset, size, NO_EVENTS, &error);
    assert_cl(error);
    return pointer;
}

static cl_int creation_error(cl_mem_flags flags, size_t size, void *pointer)
{
    cl_int error;
    ck_assert_ptr_null(clCreateBuffer(cl.context, flags, size, pointer, &error));
    return error;
}

static cl_int sub_buffer_error(cl_mem buffer, cl_mem_flags flags, size_t origin, size_t size)
{
    cl_int error;
    cl_buffer_region region = {origin, size};
    ck_assert_ptr_null(
        clCreateSubBuffer(buffer, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, &error));
    return error;
}

START_TEST(kernels_and_maps_see_each_others_writes)
{
    static const cl_mem_flags kinds[] = {CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR,
                                         CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR};
    if (_i == 2)
        setenv("XPUD_NO_PINNED", "1", 1);
    cl_command_queue queue = _i == 2 ? use_two_devices() : cl.queue;
    for (size_t kind = 0; kind < LENGTH(kinds); kind++) {
        begin_round(_i > 0);
        cl_mem buffer = new_buffer(kinds[kind], BYTES, words);
        cl_mem half = new_sub_buffer(buffer, BYTES / 2, BYTES / 2);
        assert_cl(run_kernel(queue, new_kernel("increment", half), WORDS / 2, NULL, NULL));

        cl_uint *seen = map(queue, half, CL_MAP_READ | CL_MAP_WRITE, 8, 8);
        ck_assert_uint_eq(seen[1], WORDS / 2 + 4);
        ck_assert_int_eq(seen == &words[WORDS / 2 + 2], kinds[kind] == CL_MEM_USE_HOST_PTR);
        seen[0] = 7;
        cl_uint *fresh = map(queue, buffer, CL_MAP_WRITE_INVALIDATE_REGION, 4, 4);
        *fresh = 9;
        cl_uint count;
        assert_cl(clGetMemObjectInfo(half, CL_MEM_MAP_COUNT, sizeof count, &count, NULL));
        ck_assert_uint_eq(count, 1);
        assert_cl(clEnqueueUnmapMemObject(queue, half, seen, NO_EVENTS));
        assert_cl(clEnqueueUnmapMemObject(queue, buffer, fresh, NO_EVENTS));
        assert_cl_error(clEnqueueUnmapMemObject(queue, half, seen, NO_EVENTS), CL_INVALID_VALUE);
        ck_assert_uint_eq(read_word(queue, buffer, WORDS / 2 + 2), 7);
        ck_assert_uint_eq(read_word(queue, buffer, 1), 9);
        ck_assert_uint_eq(read_word(queue, buffer, 2), 2);
    }
}
END_TEST

START_TEST(a_host_pointer_may_be_read_only_while_the_buffer_is_unchanged)
{
    begin_round(_i);
    int file = open(test_write_file("words", words, BYTES).text, O_RDONLY | O_CLOEXEC);
    cl_uint *fixed = mmap(NULL, BYTES, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    ck_assert_ptr_ne(fixed, MAP_FAILED);
    cl_mem input = new_buffer(CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, BYTES, fixed);
    cl_mem half = new_sub_buffer(input, BYTES / 2, BYTES / 2);
    ck_assert_ptr_eq(map(cl.queue, input, CL_MAP_READ, 0, BYTES), fixed);
    ck_assert_uint_eq(*map(cl.queue, half, CL_MAP_READ, 8, 8), WORDS / 2 + 2);
    assert_cl(clEnqueueUnmapMemObject(cl.queue, input, fixed, NO_EVENTS));
    assert_cl(clEnqueueReadBuffer(cl.queue, input, CL_FALSE, 4, 8, fixed + 1, NO_EVENTS));
    const size_t origin[] = {4, 2, 0};
    assert_cl(clEnqueueReadBufferRect(cl.queue, input, CL_TRUE, origin, origin, (size_t[]){8, 2, 1},
                                      64, 0, 64, 0, fixed, NO_EVENTS));
    ck_assert_int_eq(reported_count, 0);

    assert_cl(clEnqueueFillBuffer(cl.queue, input, &words[0], 4, BYTES - 4, 4, NO_EVENTS));
    assert_cl_error(clEnqueueReadBuffer(cl.queue, input, CL_TRUE, 0, BYTES, fixed, NO_EVENTS),
                    CL_INVALID_VALUE);
    munmap(fixed, BYTES);
}
END_TEST

START_TEST(a_forked_child_has_its_own_copy_of_what_is_mapped)
{
    begin_round(_i);
    cl_uint *svm = clSVMAlloc(cl.context, 0, BYTES, 0);
    assert_cl(clEnqueueSVMMemcpy(cl.queue, CL_FALSE, svm, words, BYTES, NO_EVENTS));
    assert_cl(clEnqueueSVMMap(cl.queue, CL_TRUE, CL_MAP_WRITE, svm + 1, BYTES - 4, NO_EVENTS));
    cl_mem plain = new_buffer(CL_MEM_COPY_HOST_PTR, BYTES, words);
    cl_mem pinned = new_buffer(CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, BYTES, words);
    cl_uint *arrays[] = {svm + 1, map(cl.queue, plain, CL_MAP_WRITE, 4, BYTES - 4),
                         map(cl.queue, pinned, CL_MAP_WRITE, 4, BYTES - 4)};
    int go[2];
    ck_assert_int_eq(pipe(go), 0);
    pid_t child = fork();
    if (child == 0) {
        bool right = read(go[0], &(char){0}, 1) == 1;
        for (size_t i = 0; i < LENGTH(arrays); i++) {
            right &= memcmp(arrays[i], words + 1, BYTES - 4) == 0;
            arrays[i][1] = 0;
        }
        _exit(!right);
    }
    for (size_t i = 0; i < LENGTH(arrays); i++)
        arrays[i][0] = 0;
    int status;
    ck_assert(write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child);
    ck_assert_int_eq(status, 0);
    for (size_t i = 0; i < LENGTH(arrays); i++)
        ck_assert_uint_eq(arrays[i][1], 2);
    close(go[0]);
    close(go[1]);
    clSVMFree(cl.context, svm);
}
END_TEST

START_TEST(a_forked_child_has_its_own_copy_of_what_needs_no_map)
{
    begin_round(0);
    clHostMemAllocINTEL_fn alloc_host =
        clGetExtensionFunctionAddressForPlatform(cl.platform, "clHostMemAllocINTEL");
    clSharedMemAllocINTEL_fn alloc_shared =
        clGetExtensionFunctionAddressForPlatform(cl.platform, "clSharedMemAllocINTEL");
    clMemFreeINTEL_fn free_usm =
        clGetExtensionFunctionAddressForPlatform(cl.platform, "clMemBlockingFreeINTEL");
    cl_uint *arrays[] = {alloc_host(cl.context, NULL, BYTES, 0, NULL),
                         alloc_shared(cl.context, NULL, NULL, BYTES, 0, NULL),
                         clSVMAlloc(cl.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, BYTES, 0)};
    size_t count = test_device_is_cpu() ? 3 : 2;
    for (size_t i = 0; i < count; i++) {
        memcpy(arrays[i], words, BYTES);
        assert_cl(clEnqueueSVMUnmap(cl.queue, arrays[i], NO_EVENTS)); /* takes nothing away */
    }
    /* fork() must not read a block that has been freed. */
    assert_cl(free_usm(cl.context, alloc_host(cl.context, NULL, 64 << 20, 0, NULL)));
    pid_t child = fork();
    if (child == 0) {
        bool right = true;
        for (size_t i = 0; i < count; i++) {
            right &= memcmp(arrays[i], words, BYTES) == 0;
            arrays[i][1] = 0;
        }
        _exit(!right);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    for (size_t i = 0; i < count; i++)
        ck_assert_uint_eq(arrays[i][1], 1);
    assert_cl(free_usm(cl.context, arrays[0]));
    assert_cl(free_usm(cl.context, arrays[1]));
    clSVMFree(cl.context, arrays[2]);
}
END_TEST

START_TEST(copies_and_fills_touch_only_their_range)
{
    begin_round(_i);
    cl_mem buffer = new_buffer(0, BYTES, NULL);
    cl_mem pinned = new_buffer(CL_MEM_ALLOC_HOST_PTR, BYTES, NULL);
    cl_uint *result = map(cl.queue, pinned, CL_MAP_WRITE, 0, BYTES);
    cl_uint pattern[] = {5, 6};
    assert_cl(clEnqueueWriteBuffer(cl.queue, buffer, CL_FALSE, 0, BYTES, words, NO_EVENTS));
    assert_cl(clEnqueueFillBuffer(cl.queue, buffer, pattern, 8, 8, 16, NO_EVENTS));
    assert_cl(clEnqueueCopyBuffer(cl.queue, buffer, buffer, 4, 28, 8, NO_EVENTS));
    assert_cl(clEnqueueReadBuffer(cl.queue, buffer, CL_FALSE, 0, BYTES, result, NO_EVENTS));
    assert_cl(clFinish(cl.queue));
    static const cl_uint expected[] = {0, 1, 5, 6, 5, 6, 6, 1, 5, 9};
    ck_assert_mem_eq(result, expected, sizeof expected);
}
END_TEST

/* The buffer is 4 slices of 16 rows of 16 words. */
START_TEST(boxes_follow_their_pitches)
{
    begin_round(_i);
    cl_mem buffer = new_buffer(CL_MEM_COPY_HOST_PTR, BYTES, words);
    const size_t zero[3] = {0};
    const size_t origin[] = {4, 2, 1};
    const size_t box[] = {8, 2, 2};
    cl_uint got[8];
    assert_cl(clEnqueueReadBufferRect(cl.queue, buffer, CL_TRUE, origin, zero, box, 64, 1024, 0, 0,
                                      got, NO_EVENTS));
    static const cl_uint expected[] = {289, 290, 305, 306, 545, 546, 561, 562};
    ck_assert_mem_eq(got, expected, sizeof got);
    assert_cl(clEnqueueWriteBufferRect(cl.queue, buffer, CL_FALSE, zero, zero, box, 64, 1024, 0, 0,
                                       got, NO_EVENTS));
    ck_assert_uint_eq(read_word(cl.queue, buffer, 256 + 17), 562);

    const size_t beside[] = {8, 0, 0};
    assert_cl(clEnqueueCopyBufferRect(cl.queue, buffer, buffer, zero, beside, box, 64, 1024, 64,
                                      1024, NO_EVENTS));
    ck_assert_uint_eq(read_word(cl.queue, buffer, 256 + 19), 562);
    assert_cl(clEnqueueCopyBufferRect(cl.queue, buffer, buffer, zero, beside, box, 64, 1024, 128,
                                      1024, NO_EVENTS));
    ck_assert_uint_eq(read_word(cl.queue, buffer, 256 + 35), 562);
    assert_cl_error(clEnqueueCopyBufferRect(cl.queue, buffer, buffer, zero, (size_t[]){4, 1, 1},
                                            box, 64, 1024, 64, 1024, NO_EVENTS),
                    CL_MEM_COPY_OVERLAP);
    const size_t outside[][3] = {{0, 0, 3}, {0, SIZE_MAX / 64 + 1, 0}, {SIZE_MAX, 0, 0}};
    for (size_t i = 0; i < LENGTH(outside); i++)
        assert_cl_error(clEnqueueReadBufferRect(cl.queue, buffer, CL_TRUE, outside[i], zero, box,
                                                64, 1024, 0, 0, got, NO_EVENTS),
                        CL_INVALID_VALUE);
}
END_TEST

START_TEST(bad_requests_get_their_own_errors)
{
    assert_cl_error(creation_error(0, 0, NULL), CL_INVALID_BUFFER_SIZE);
    assert_cl_error(creation_error(0, SIZE_MAX, NULL), CL_INVALID_BUFFER_SIZE);
    assert_cl_error(creation_error(0, 4, words), CL_INVALID_HOST_PTR);
    assert_cl_error(creation_error(CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 4, words),
                    CL_INVALID_VALUE);
    cl_mem buffer = new_buffer(CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY, BYTES, NULL);
    assert_cl_error(sub_buffer_error(buffer, CL_MEM_READ_WRITE, 0, 4), CL_INVALID_VALUE);
    assert_cl_error(sub_buffer_error(buffer, CL_MEM_HOST_READ_ONLY, 0, 4), CL_INVALID_VALUE);
    assert_cl_error(sub_buffer_error(buffer, 0, 0, BYTES + 1), CL_INVALID_VALUE);
    assert_cl_error(sub_buffer_error(buffer, 0, 1, 4), CL_MISALIGNED_SUB_BUFFER_OFFSET);
    cl_mem part = new_sub_buffer(buffer, BYTES / 2, 64);
    assert_cl_error(sub_buffer_error(part, 0, 0, 4), CL_INVALID_MEM_OBJECT);

    assert_cl_error(clEnqueueReadBuffer(cl.queue, part, CL_TRUE, 0, 4, words, NO_EVENTS),
                    CL_INVALID_OPERATION);
    assert_cl_error(clEnqueueWriteBuffer(cl.queue, part, CL_TRUE, SIZE_MAX, 4, words, NO_EVENTS),
                    CL_INVALID_VALUE);
    assert_cl_error(clEnqueueCopyBuffer(cl.queue, buffer, part, BYTES / 2 - 4, 0, 8, NO_EVENTS),
                    CL_MEM_COPY_OVERLAP);
    assert_cl_error(clEnqueueFillBuffer(cl.queue, part, words, 3, 0, 3, NO_EVENTS),
                    CL_INVALID_VALUE);
    assert_cl_error(clEnqueueWriteBuffer(cl.queue, part, CL_TRUE, 0, 4, (void *)8, NO_EVENTS),
                    CL_INVALID_VALUE);
    assert_contains(reported, "memory that the program can read");
    assert_cl(clFinish(cl.queue));
}
END_TEST

static _Atomic int destroyed;

static void append_digit(UNUSED cl_mem buffer, void *digit)
{
    destroyed = destroyed * 10 + *(const char *)digit - '0';
}

START_TEST(destructors_run_backwards_after_the_last_command)
{
    cl_mem buffer = clCreateBuffer(cl.context, 0, BYTES, NULL, NULL);
    assert_cl(clSetMemObjectDestructorCallback(buffer, append_digit, "1"));
    assert_cl(clSetMemObjectDestructorCallback(buffer, append_digit, "2"));
    cl_event gate = new_user_event();
    assert_cl(clEnqueueFillBuffer(cl.queue, buffer, words, 4, 0, BYTES, 1, &gate, NULL));
    assert_cl(clReleaseMemObject(buffer));
    ck_assert_int_eq(destroyed, 0);
    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    wait_until(destroyed == 21);
}
END_TEST

START_TEST(buffers_can_be_written_and_read_when_the_quota_is_full)
{
    enum {
        SIZE = 3 << 20
    };
    static uint8_t written[SIZE];
    static uint8_t read_back[SIZE];
    for (size_t i = 0; i < SIZE; i++)
        written[i] = (uint8_t)(i % 251);
    server_start("[limits]\nmemory = 16M\n");
    struct opencl limited;
    opencl_open(&limited, &server);
    cl_mem buffers[8] = {clCreateBuffer(limited.context, 0, SIZE, NULL, NULL)};
    size_t count = 1;
    while ((buffers[count] = clCreateBuffer(limited.context, 0, 2 << 20, NULL, NULL)))
        ck_assert_uint_lt(++count, LENGTH(buffers));

    assert_cl(
        clEnqueueWriteBuffer(limited.queue, buffers[0], CL_FALSE, 0, SIZE, written, NO_EVENTS));
    assert_cl(
        clEnqueueReadBuffer(limited.queue, buffers[0], CL_TRUE, 0, SIZE, read_back, NO_EVENTS));
    ck_assert_mem_eq(read_back, written, SIZE);
    while (count > 0)
        assert_cl(clReleaseMemObject(buffers[--count]));
    opencl_close(&limited);
    server_stop();
}
END_TEST

/* In the second round, the context's first allocation asks for all that is left of the quota. */
START_TEST(svm_can_be_copied_when_the_quota_is_full)
{
    begin_round(0);
    server_start("[limits]\nmemory = 16M\n");
    struct opencl neighbour;
    struct opencl limited;
    opencl_open(&neighbour, &server);
    opencl_open(&limited, &server);
    if (_i == 1) {
        ck_assert_ptr_nonnull(clSVMAlloc(neighbour.context, 0, 10 << 20, 0));
        ck_assert_ptr_null(clSVMAlloc(limited.context, 0, 4 << 20, 0));
    }
    void *svm = clSVMAlloc(limited.context, 0, BYTES, 0);
    for (int count = 0; clSVMAlloc(limited.context, 0, 2 << 20, 0); count++)
        ck_assert_int_lt(count, 8);
    ck_assert_double_eq(daemon_metric(&server, "xpud_memory_used_bytes", ""), 16 << 20);

    cl_uint read_back[WORDS];
    assert_cl(clEnqueueSVMMemcpy(limited.queue, CL_FALSE, svm, words, BYTES, NO_EVENTS));
    assert_cl(clEnqueueSVMMemcpy(limited.queue, CL_TRUE, read_back, svm, BYTES, NO_EVENTS));
    ck_assert_mem_eq(read_back, words, BYTES);
    opencl_close(&limited);
    opencl_close(&neighbour);
    server_stop();
}
END_TEST

START_TEST(the_largest_buffer_still_fits_after_a_copy)
{
    server_start("[limits]\nmemory = 16M\n");
    struct opencl limited;
    opencl_open(&limited, &server);
    cl_ulong largest;
    assert_cl(clGetDeviceInfo(limited.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest,
                              &largest, NULL));
    const size_t sizes[] = {sizeof words, largest};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        cl_int error;
        cl_mem buffer = clCreateBuffer(limited.context, 0, sizes[i], NULL, &error);
        assert_cl(error);
        assert_cl(clEnqueueWriteBuffer(limited.queue, buffer, CL_TRUE, 0, sizeof words, words,
                                       NO_EVENTS));
        assert_cl(clReleaseMemObject(buffer));
    }
    opencl_close(&limited);
    server_stop();
}
END_TEST

START_TEST(a_quota_refuses_a_buffer_but_released_ones_make_room)
{
    server_start("[limits]\nmemory = 16M\n");
    struct opencl limited;
    opencl_open(&limited, &server);
    const size_t size = 10 << 20;
    cl_int error;
    for (int i = 0; i < 8; i++) {
        cl_mem buffer = clCreateBuffer(limited.context, 0, size, NULL, &error);
        assert_cl(error);
        ck_assert_ptr_null(clCreateBuffer(limited.context, 0, size, NULL, &error));
        assert_cl_error(error, CL_MEM_OBJECT_ALLOCATION_FAILURE);
        ck_assert_ptr_null(clSVMAlloc(limited.context, 0, size, 0));
        assert_cl(clEnqueueFillBuffer(limited.queue, buffer, words, 4, 0, size, NO_EVENTS));
        /* These are held, since the queue's thread has to finish them. */
        for (int reads = 0; reads < i; reads++)
            assert_cl(
                clEnqueueReadBuffer(limited.queue, buffer, CL_FALSE, 0, 4, &words[1], NO_EVENTS));
        assert_cl(clReleaseMemObject(buffer));
    }
    opencl_close(&limited);
    server_stop();
}
END_TEST

static void free_svm(UNUSED cl_command_queue queue, cl_uint count, void *pointers[], void *last)
{
    *(cl_uint *)last = ((cl_uint *)pointers[count - 1])[0];
    clSVMFree(cl.context, pointers[count - 1]);
}

START_TEST(fine_grained_svm_needs_no_map_where_it_is_reported)
{
    begin_round(_i);
    const cl_svm_mem_flags fine = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
    cl_device_svm_capabilities has;
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_SVM_CAPABILITIES, sizeof has, &has, NULL));
    ck_assert_int_eq(!!(has & CL_DEVICE_SVM_FINE_GRAIN_BUFFER), test_device_is_cpu());
    ck_assert_ptr_null(clSVMAlloc(cl.context, fine | CL_MEM_SVM_ATOMICS, BYTES, 0));
    cl_uint *svm = clSVMAlloc(cl.context, fine, BYTES, 0);
    ck_assert_int_eq(svm != NULL, test_device_is_cpu());
    if (!svm)
        return;
    svm[0] = 41;
    cl_kernel kernel = new_kernel("increment", NULL);
    assert_cl(clSetKernelArgSVMPointer(kernel, 0, svm));
    assert_cl(run_kernel(cl.queue, kernel, 1, NULL, NULL));
    svm[1] = 7;
    assert_cl(clFinish(cl.queue));
    ck_assert(svm[0] == 42 && svm[1] == 7);
    clSVMFree(cl.context, svm);
}
END_TEST

START_TEST(svm_is_shared_by_kernels_buffers_and_the_host)
{
    begin_round(_i);
    ck_assert_ptr_null(clSVMAlloc(cl.context, 0, BYTES, 3));
    cl_uint *svm = clSVMAlloc(cl.context, 0, BYTES, 128);
    cl_mem buffer = new_buffer(CL_MEM_USE_HOST_PTR, BYTES, svm);
    cl_kernel kernel = new_kernel("increment", buffer);
    assert_cl(clEnqueueSVMMemcpy(cl.queue, CL_FALSE, svm, words, BYTES, NO_EVENTS));
    assert_cl(clEnqueueSVMMemFill(cl.queue, svm, &words[40], 4, 4, NO_EVENTS));
    assert_cl(run_kernel(cl.queue, kernel, WORDS, NULL, NULL));
    assert_cl(clSetKernelArgSVMPointer(kernel, 0, svm + 1));
    assert_cl(run_kernel(cl.queue, kernel, 1, NULL, NULL));
    assert_cl(clEnqueueSVMMap(cl.queue, CL_TRUE, CL_MAP_READ, svm, BYTES, NO_EVENTS));
    ck_assert(svm[0] == 41 && svm[1] == 3 && svm[2] == 3);
    assert_cl(clEnqueueSVMUnmap(cl.queue, svm, NO_EVENTS));
    assert_cl_error(clEnqueueSVMMemcpy(cl.queue, CL_TRUE, svm, svm + 1, 8, NO_EVENTS),
                    CL_MEM_COPY_OVERLAP);
    const void *migrated = svm;
    assert_cl(clEnqueueSVMMigrateMem(cl.queue, 1, &migrated, NULL, 0, NO_EVENTS));
    assert_cl_error(
        clEnqueueSVMMigrateMem(cl.queue, 1, &migrated, &(size_t){BYTES + 1}, 0, NO_EVENTS),
        CL_INVALID_VALUE);

    cl_uint last = 0;
    assert_cl(clEnqueueSVMMemFill(cl.queue, svm, &words[77], 4, BYTES, NO_EVENTS));
    assert_cl(clEnqueueSVMFree(cl.queue, 1, (void *[]){svm}, free_svm, &last, NO_EVENTS));
    assert_cl(clFinish(cl.queue));
    ck_assert_uint_eq(last, 77);
    ck_assert_int_eq(reported_count, 1); /* for the alignment */
}
END_TEST

START_TEST(a_buffer_follows_its_commands_between_devices)
{
    begin_round(_i);
    cl_command_queue second = use_two_devices();
    cl_mem buffer = new_buffer(CL_MEM_COPY_HOST_PTR, BYTES, words);
    cl_kernel whole = new_kernel("increment", buffer);
    cl_event before = NULL;
    for (int i = 0; i < 4; i++) {
        cl_event *event = new_event();
        assert_cl(run_kernel(i % 2 ? cl.queue : second, whole, WORDS, before, event));
        before = *event;
    }
    /* Each device takes a half, and neither waits for the other. */
    for (size_t i = 0; i < 2; i++) {
        cl_kernel half = new_kernel("increment", new_sub_buffer(buffer, i * BYTES / 2, BYTES / 2));
        assert_cl(run_kernel(i ? second : cl.queue, half, WORDS / 2, before, NULL));
    }
    assert_cl(clFinish(second));
    assert_cl(clEnqueueMigrateMemObjects(cl.queue, 1, &buffer, 0, NO_EVENTS));
    cl_uint *seen = map(cl.queue, buffer, CL_MAP_WRITE, 0, BYTES);
    for (cl_uint i = 0; i < WORDS; i++)
        words[i] += 5;
    ck_assert_mem_eq(seen, words, BYTES);
    seen[3] = 99;
    assert_cl(clEnqueueUnmapMemObject(second, buffer, seen, NO_EVENTS));
    assert_cl(clFinish(second));
    ck_assert_uint_eq(read_word(cl.queue, buffer, 3), 99);

    cl_uint *svm = clSVMAlloc(cl.context, 0, BYTES, 0);
    assert_cl(clEnqueueSVMMemFill(second, svm, &words[0], 4, BYTES, NO_EVENTS));
    assert_cl(clEnqueueSVMMemcpy(second, CL_TRUE, &words[9], svm + 1, 4, NO_EVENTS));
    ck_assert_uint_eq(words[9], 5);
    assert_cl(clSetKernelArgSVMPointer(whole, 0, svm));
    assert_cl_error(run_kernel(second, whole, 1, NULL, NULL), CL_INVALID_OPERATION);
    clSVMFree(cl.context, svm);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opencl_buffers");
    TCase *tcase = commands_case(suite, "buffers");
    tcase_add_loop_test(tcase, kernels_and_maps_see_each_others_writes, 0, 3);
    tcase_add_loop_test(tcase, a_host_pointer_may_be_read_only_while_the_buffer_is_unchanged, 0, 2);
    tcase_add_loop_test(tcase, a_forked_child_has_its_own_copy_of_what_is_mapped, 0, 2);
    tcase_add_test(tcase, a_forked_child_has_its_own_copy_of_what_needs_no_map);
    tcase_add_loop_test(tcase, copies_and_fills_touch_only_their_range, 0, 2);
    tcase_add_loop_test(tcase, boxes_follow_their_pitches, 0, 2);
    tcase_add_test(tcase, bad_requests_get_their_own_errors);
    tcase_add_test(tcase, destructors_run_backwards_after_the_last_command);
    tcase_add_loop_test(tcase, fine_grained_svm_needs_no_map_where_it_is_reported, 0, 2);
    tcase_add_loop_test(tcase, svm_is_shared_by_kernels_buffers_and_the_host, 0, 2);
    tcase_add_loop_test(tcase, a_buffer_follows_its_commands_between_devices, 0, 2);
    TCase *quota = test_case(suite, "quota");
    tcase_add_test(quota, a_quota_refuses_a_buffer_but_released_ones_make_room);
    tcase_add_test(quota, the_largest_buffer_still_fits_after_a_copy);
    tcase_add_test(quota, buffers_can_be_written_and_read_when_the_quota_is_full);
    tcase_add_loop_test(quota, svm_can_be_copied_when_the_quota_is_full, 0, 2);
    return suite;
}
