/* The reasons that the OpenCL platform gives for failed calls. */
#include "tests/harness/opencl_commands.h"

static const cl_image_format rgba = {CL_RGBA, CL_FLOAT};
static const cl_image_desc small = {CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};

#define assert_reason(call, error, reason) \
    do {                                   \
        assert_cl_error(call, error);      \
        assert_contains(reported, reason); \
    } while (0)

static cl_int try_image(cl_image_format format, cl_image_desc description)
{
    cl_int error;
    ck_assert_ptr_null(clCreateImage(cl.context, 0, &format, &description, NULL, &error));
    return error;
}

static bool has_images(void)
{
    cl_bool has;
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_IMAGE_SUPPORT, sizeof has, &has, NULL));
    if (!has)
        test_skip(tcase_name(), "the device has no images");
    return has;
}

START_TEST(images_are_refused_with_a_reason)
{
    if (!has_images())
        return;
    assert_reason(try_image((cl_image_format){CL_LUMINANCE, CL_FLOAT}, small),
                  CL_IMAGE_FORMAT_NOT_SUPPORTED,
                  "order CL_LUMINANCE and data type CL_FLOAT are not supported");
    assert_reason(try_image((cl_image_format){7, CL_UNORM_INT_101010_2}, small),
                  CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                  "order 0x7 and data type CL_UNORM_INT_101010_2");
    cl_image_desc wrong = small;
    wrong.num_mip_levels = 2;
    assert_reason(try_image(rgba, wrong), CL_INVALID_IMAGE_DESCRIPTOR, "mipmapped");
    wrong = small;
    wrong.image_width = 32769;
    assert_reason(try_image(rgba, wrong), CL_INVALID_IMAGE_SIZE,
                  "a width of 1 to 32768, not 32769");
    wrong = (cl_image_desc){CL_MEM_OBJECT_IMAGE3D, .image_width = 16384, .image_height = 16384,
                            .image_depth = 16384};
    assert_reason(try_image(rgba, wrong), CL_MEM_OBJECT_ALLOCATION_FAILURE,
                  "bytes, not 70368744177664");
    cl_mem image = new_image(0, rgba, small, NULL);
    wrong = small;
    wrong.mem_object = image;
    assert_reason(try_image(rgba, wrong), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                  "views another image");
    const size_t origin[] = {4, 0, 0};
    const size_t region[] = {5, 1, 1};
    cl_float4 pixels[5];
    assert_reason(
        clEnqueueReadImage(cl.queue, image, CL_TRUE, origin, region, 0, 0, pixels, NO_EVENTS),
        CL_INVALID_VALUE, "5 pixels from 4 on axis 0 is not inside the image, which has 8");

    cl_program program = opencl_build(&cl, "kernel void look(read_only image2d_t image) {}", NULL);
    cl_kernel kernel = opencl_kernel(program, "look");
    cl_mem buffer = new_buffer(0, 4, NULL);
    assert_reason(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer), CL_INVALID_MEM_OBJECT,
                  "argument 0 of kernel look must be an image");
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseProgram(program));
}
END_TEST

START_TEST(kernels_are_refused_with_a_reason)
{
    cl_int error;
    cl_program program = opencl_build(&cl, "kernel void idle(int x) {}", NULL);
    clCreateKernel(program, "other", &error);
    assert_reason(error, CL_INVALID_KERNEL_NAME, "no kernel named other");
    cl_kernel kernel = opencl_kernel(program, "idle");
    assert_reason(run_kernel(cl.queue, kernel, 1, NULL, NULL), CL_INVALID_KERNEL_ARGS,
                  "kernel idle: argument 0 is not set");
    assert_reason(clSetKernelArg(kernel, 0, 2, &error), CL_INVALID_ARG_SIZE, "4 bytes, not 2");
    assert_cl(clSetKernelArg(kernel, 0, sizeof error, &error));
    const size_t global = 7;
    const size_t local = 4;
    assert_reason(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &global, &local, NO_EVENTS),
                  CL_INVALID_WORK_GROUP_SIZE,
                  "non-uniform work-groups are not supported, and 4 does not divide 7");
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseProgram(program));
}
END_TEST

START_TEST(absent_features_are_named)
{
    cl_int error;
    clCreateProgramWithBuiltInKernels(cl.context, 1, &cl.device, "any", &error);
    assert_reason(error, CL_INVALID_VALUE, "clCreateProgramWithBuiltInKernels is not supported");
    const cl_queue_properties on_device[] = {
        CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    clCreateCommandQueueWithProperties(cl.context, cl.device, on_device, &error);
    assert_reason(error, CL_INVALID_QUEUE_PROPERTIES, "queues on the device");
    ck_assert_int_eq(reported_count, 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opencl_reasons");
    TCase *tcase = commands_case(suite, "reasons");
    tcase_add_test(tcase, images_are_refused_with_a_reason);
    tcase_add_test(tcase, kernels_are_refused_with_a_reason);
    tcase_add_test(tcase, absent_features_are_named);
    return suite;
}
