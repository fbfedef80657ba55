#include "tests/harness/opencl_commands.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/opencl/platform/device.h"

#define MAX_KEPT 64

_Atomic int reported_count;
char reported[1024];

static _Atomic bool context_is_gone;
static cl_program basic;
static struct {
    cl_command_queue queues[MAX_KEPT];
    cl_mem buffers[MAX_KEPT];
    cl_kernel kernels[MAX_KEPT];
    cl_event events[MAX_KEPT];
    size_t count; /* each place is used in one of the arrays */
} kept;

static size_t next_place(void)
{
    ck_assert_uint_lt(kept.count, MAX_KEPT);
    return kept.count++;
}

static void note_report(const char *sentence, UNUSED const void *details, UNUSED size_t size,
                        UNUSED void *data)
{
    snprintf(reported, sizeof reported, "%s", sentence);
    reported_count++;
}

static void note_gone(UNUSED cl_context context, UNUSED void *data)
{
    context_is_gone = true;
}

static void open_context(cl_uint count, const cl_device_id *devices)
{
    cl_int error;
    context_is_gone = false;
    cl.context = clCreateContext(NULL, count, devices, note_report, NULL, &error);
    assert_cl(error);
    assert_cl(clSetContextDestructorCallback(cl.context, note_gone, NULL));
    cl.queue = new_queue(cl.device);
}

static void close_context(void)
{
    for (size_t i = 0; i < kept.count; i++) {
        if (kept.queues[i])
            assert_cl(clReleaseCommandQueue(kept.queues[i]));
        if (kept.buffers[i])
            assert_cl(clReleaseMemObject(kept.buffers[i]));
        if (kept.kernels[i])
            assert_cl(clReleaseKernel(kept.kernels[i]));
        if (kept.events[i])
            assert_cl(clReleaseEvent(kept.events[i]));
    }
    memset(&kept, 0, sizeof kept);
    if (basic)
        assert_cl(clReleaseProgram(basic));
    basic = NULL;
    assert_cl(clReleaseContext(cl.context));
    wait_until(context_is_gone);                /* a queue's thread may hold the last reference */
    wait_until(!test_has_thread("xpud-queue")); /* or be closing its xpud queue */
}

static void open_on_one_device(void)
{
    opencl_find_device(&cl, &shared_daemon);
    open_context(1, &cl.device);
}

TCase *commands_case(Suite *suite, const char *name)
{
    TCase *tcase = session_case(suite, name);
    tcase_add_checked_fixture(tcase, open_on_one_device, close_context);
    return tcase;
}

cl_command_queue use_two_devices(void)
{
    static struct _cl_device_id second_device;
    memcpy(&second_device, cl.device, sizeof second_device);
    close_context();
    open_context(2, (cl_device_id[]){cl.device, &second_device});
    return new_queue(&second_device);
}

cl_command_queue new_queue(cl_device_id device)
{
    cl_int error;
    cl_command_queue queue =
        clCreateCommandQueue(cl.context, device, CL_QUEUE_PROFILING_ENABLE, &error);
    assert_cl(error);
    return kept.queues[next_place()] = queue;
}

cl_mem new_buffer(cl_mem_flags flags, size_t size, void *host_pointer)
{
    cl_int error;
    cl_mem buffer = clCreateBuffer(cl.context, flags, size, host_pointer, &error);
    assert_cl(error);
    return kept.buffers[next_place()] = buffer;
}

cl_mem new_sub_buffer(cl_mem buffer, size_t origin, size_t size)
{
    cl_int error;
    cl_buffer_region region = {origin, size};
    cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
    assert_cl(error);
    return kept.buffers[next_place()] = part;
}

cl_mem new_image(cl_mem_flags flags, cl_image_format format, cl_image_desc description,
                 void *host_pointer)
{
    cl_int error;
    cl_mem image = clCreateImage(cl.context, flags, &format, &description, host_pointer, &error);
    assert_cl(error);
    return kept.buffers[next_place()] = image;
}

cl_program load_bundle(const char *name)
{
    struct failure failure;
    struct blob bundle;
    assert_succeeds(file_read(test_build_path(name).text, INT_MAX, &bundle, &failure));
    cl_device_id devices[2];
    size_t bytes;
    assert_cl(clGetContextInfo(cl.context, CL_CONTEXT_DEVICES, sizeof devices, devices, &bytes));
    const unsigned char *binaries[] = {bundle.data, bundle.data};
    cl_int error;
    cl_program program =
        clCreateProgramWithBinary(cl.context, (cl_uint)(bytes / sizeof *devices), devices,
                                  (size_t[]){bundle.size, bundle.size}, binaries, NULL, &error);
    blob_fini(&bundle);
    assert_cl(error);
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

cl_kernel new_kernel(const char *name, cl_mem first_arg)
{
    if (!basic)
        basic = load_bundle(BASIC_BUNDLE);
    cl_kernel kernel = opencl_kernel(basic, name);
    assert_cl(clSetKernelArg(kernel, 0, sizeof first_arg, &first_arg));
    return kept.kernels[next_place()] = kernel;
}

cl_event *new_event(void)
{
    return &kept.events[next_place()];
}

cl_event new_user_event(void)
{
    cl_int error;
    cl_event event = clCreateUserEvent(cl.context, &error);
    assert_cl(error);
    return *new_event() = event;
}

cl_int run_kernel(cl_command_queue queue, cl_kernel kernel, size_t items, cl_event after,
                  cl_event *event)
{
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &(size_t){1}, after != NULL,
                                  after ? &after : NULL, event);
}

cl_uint read_word(cl_command_queue queue, cl_mem buffer, size_t index)
{
    cl_uint word;
    assert_cl(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof word, sizeof word, &word,
                                  0, NULL, NULL));
    return word;
}

cl_int status_of(cl_event event)
{
    cl_int status;
    assert_cl(
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}
