/* OpenCL's calls for images and samplers. A loop test's odd rounds keep images in device memory. */
#include <math.h>
#include <stdlib.h>

#include "tests/harness/opencl_commands.h"

#define WORDS 1024

static const cl_image_format one_word = {CL_R, CL_UNSIGNED_INT32};
static const size_t zero[3];
static cl_uint words[WORDS];

/* Each kind of image that has memory of its own, with padding in the program's memory. */
static const struct shape {
    cl_image_desc description;
    size_t extent[3];
    size_t row_words; /* from one step on the second axis to the next */
    size_t slice_words;
} shapes[] = {
    {{CL_MEM_OBJECT_IMAGE1D, .image_width = 5}, {5, 1, 1}, 5, 0},
    {{CL_MEM_OBJECT_IMAGE1D_ARRAY, .image_width = 5, .image_array_size = 4, .image_row_pitch = 24,
      .image_slice_pitch = 48},
     {5, 4, 1},
     12,
     0},
    {{CL_MEM_OBJECT_IMAGE2D, .image_width = 5, .image_height = 6, .image_row_pitch = 28},
     {5, 6, 1},
     7,
     0},
    {{CL_MEM_OBJECT_IMAGE2D_ARRAY, .image_width = 5, .image_height = 4, .image_array_size = 3,
      .image_row_pitch = 24, .image_slice_pitch = 120},
     {5, 4, 3},
     6,
     30},
    {{CL_MEM_OBJECT_IMAGE3D, .image_width = 5, .image_height = 7, .image_depth = 4,
      .image_row_pitch = 32, .image_slice_pitch = 256},
     {5, 7, 4},
     8,
     64},
};

/* Returns false, and reports a skip, if the device has no images. */
static bool begin_round(int round)
{
    if (round % 2)
        setenv("XPUD_OPENCL_BUFFERS", "device", 1);
    for (cl_uint i = 0; i < WORDS; i++)
        words[i] = i;
    cl_bool has_images;
    assert_cl(
        clGetDeviceInfo(cl.device, CL_DEVICE_IMAGE_SUPPORT, sizeof has_images, &has_images, NULL));
    if (!has_images)
        test_skip(tcase_name(), "the device has no images");
    return has_images;
}

static cl_image_desc flat(size_t width, size_t height)
{
    return (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = height};
}

static size_t image_number(cl_mem image, cl_image_info name)
{
    size_t number;
    assert_cl(clGetImageInfo(image, name, sizeof number, &number, NULL));
    return number;
}

static cl_uint read_pixel(cl_command_queue queue, cl_mem image, size_t x, size_t y, size_t z)
{
    cl_uint pixel;
    assert_cl(clEnqueueReadImage(queue, image, CL_TRUE, (size_t[]){x, y, z}, (size_t[]){1, 1, 1}, 0,
                                 0, &pixel, NO_EVENTS));
    return pixel;
}

/* The box without the image's first column, row and slice, on the axes that it has. */
static void find_inner_box(const struct shape *shape, size_t origin[3], size_t region[3])
{
    for (size_t axis = 0; axis < 3; axis++) {
        origin[axis] = shape->extent[axis] > 1;
        region[axis] = shape->extent[axis] - origin[axis];
    }
}

/* Checks that pixels from `origin` on are `inside`, and that the others are as in `words` at first.
 */
static void assert_pixels(cl_mem image, const struct shape *shape, const size_t origin[3],
                          cl_uint inside)
{
    cl_uint got[WORDS];
    assert_cl(
        clEnqueueReadImage(cl.queue, image, CL_TRUE, zero, shape->extent, 0, 0, got, NO_EVENTS));
    const size_t *extent = shape->extent;
    for (size_t i = 0; i < extent[0] * extent[1] * extent[2]; i++) {
        size_t x = i % extent[0];
        size_t y = i / extent[0] % extent[1];
        size_t z = i / extent[0] / extent[1];
        bool is_inside = x >= origin[0] && y >= origin[1] && z >= origin[2];
        ck_assert_uint_eq(got[i],
                          is_inside ? inside : x + y * shape->row_words + z * shape->slice_words);
    }
}

START_TEST(fills_writes_and_copies_touch_only_their_box)
{
    if (!begin_round(_i))
        return;
    cl_mem buffer = new_buffer(0, sizeof words, NULL);
    for (const struct shape *shape = shapes; shape < shapes + LENGTH(shapes); shape++) {
        size_t origin[3];
        size_t region[3];
        find_inner_box(shape, origin, region);
        cl_mem image = new_image(CL_MEM_COPY_HOST_PTR, one_word, shape->description, words);
        assert_cl(
            clEnqueueFillImage(cl.queue, image, (cl_uint[4]){7000}, origin, region, NO_EVENTS));
        assert_pixels(image, shape, origin, 7000);

        cl_mem copy = new_image(CL_MEM_COPY_HOST_PTR, one_word, shape->description, words);
        assert_cl(clEnqueueCopyImage(cl.queue, image, copy, origin, origin, region, NO_EVENTS));
        assert_pixels(copy, shape, origin, 7000);

        assert_cl(
            clEnqueueFillImage(cl.queue, copy, (cl_uint[4]){8000}, zero, shape->extent, NO_EVENTS));
        assert_cl(clEnqueueCopyImageToBuffer(cl.queue, copy, buffer, zero, region, 3, NO_EVENTS));
        assert_cl(
            clEnqueueCopyBufferToImage(cl.queue, buffer, image, 3, origin, region, NO_EVENTS));
        assert_pixels(image, shape, origin, 8000);

        assert_cl(clEnqueueWriteImage(cl.queue, image, CL_FALSE, zero, shape->extent,
                                      shape->description.image_row_pitch,
                                      shape->description.image_slice_pitch, words, NO_EVENTS));
        assert_pixels(image, shape, shape->extent, 0);
    }
}
END_TEST

/* Maps the inner box, checks its pixels, and sets them to 9000. */
static void change_through_map(cl_mem image, const struct shape *shape, bool uses_words)
{
    size_t origin[3];
    size_t region[3];
    find_inner_box(shape, origin, region);
    size_t row;
    size_t slice;
    cl_int error;
    cl_uint *seen = clEnqueueMapImage(cl.queue, image, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, origin,
                                      region, &row, &slice, NO_EVENTS, &error);
    assert_cl(error);
    size_t first = origin[0] + origin[1] * shape->row_words + origin[2] * shape->slice_words;
    ck_assert_int_eq(seen == &words[first], uses_words);
    ck_assert_int_eq(slice == 0, shape->description.image_slice_pitch == 0);
    if (uses_words && shape->description.image_row_pitch)
        ck_assert_uint_eq(row, shape->description.image_row_pitch);
    if (shape->description.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        row = slice;
    for (size_t i = 0; i < region[0] * region[1] * region[2]; i++) {
        size_t x = i % region[0];
        size_t y = i / region[0] % region[1];
        size_t z = i / region[0] / region[1];
        cl_uint *pixel = &seen[x + (y * row + z * slice) / sizeof *seen];
        ck_assert_uint_eq(*pixel, first + x + y * shape->row_words + z * shape->slice_words);
        *pixel = 9000;
    }
    assert_cl(clEnqueueUnmapMemObject(cl.queue, image, seen, NO_EVENTS));
    assert_pixels(image, shape, origin, 9000);
}

START_TEST(maps_follow_the_pitches_that_they_report)
{
    static const cl_mem_flags kinds[] = {CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR,
                                         CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR};
    for (size_t i = 0; i < LENGTH(kinds) * LENGTH(shapes) && begin_round(_i); i++) {
        const struct shape *shape = &shapes[i / LENGTH(kinds)];
        cl_mem_flags flags = kinds[i % LENGTH(kinds)];
        change_through_map(new_image(flags, one_word, shape->description, words), shape,
                           flags == CL_MEM_USE_HOST_PTR);
    }
}
END_TEST

START_TEST(a_fill_converts_its_colour)
{
    static const struct {
        cl_image_format format;
        union {
            cl_float reals[4];
            cl_int integers[4];
        } colour;
        cl_uint pixel;
    } cases[] = {
        {{CL_RGBA, CL_UNORM_INT8}, {{0.5F, 2, -1, NAN}}, 0x0000ff80},
        {{CL_BGRA, CL_UNORM_INT8}, {{1, 0.2F, 0, 0.4F}}, 0x66ff3300},
        {{CL_RGBA, CL_SNORM_INT8}, {{-0.5F, -1, -INFINITY, 3}}, 0x7f8081c0},
        {{CL_RG, CL_UNORM_INT16}, {{0.25F, 1}}, 0xffff4000},
        {{CL_RG, CL_HALF_FLOAT}, {{1 + 0x3p-11F, -1e6F}}, 0xfc003c02},
        {{CL_R, CL_FLOAT}, {{-2}}, 0xc0000000},
        {{CL_ARGB, CL_SIGNED_INT8}, {.integers = {-200, 200, -1, 5}}, 0xff7f8005},
        {{CL_ABGR, CL_UNSIGNED_INT8}, {.integers = {256, 1, 2, 3}}, 0xff010203},
        {{CL_RG, CL_SIGNED_INT16}, {.integers = {-40000, 40000}}, 0x7fff8000},
    };
    for (size_t i = 0; i < LENGTH(cases) && begin_round(0); i++) {
        cl_mem image = new_image(0, cases[i].format, flat(1, 1), NULL);
        assert_cl(clEnqueueFillImage(cl.queue, image, &cases[i].colour, zero, (size_t[]){1, 1, 1},
                                     NO_EVENTS));
        ck_assert_uint_eq(read_pixel(cl.queue, image, 0, 0, 0), cases[i].pixel);
    }
}
END_TEST

START_TEST(an_image_over_a_buffer_shares_its_memory)
{
    if (!begin_round(_i))
        return;
    cl_command_queue other = use_two_devices();
    cl_mem buffer = new_buffer(CL_MEM_COPY_HOST_PTR | CL_MEM_READ_ONLY, sizeof words, words);
    cl_image_desc description = flat(3, 4);
    description.image_row_pitch = 40;
    description.mem_object = new_sub_buffer(buffer, 1024, 160);
    cl_mem image = new_image(0, one_word, description, NULL);
    ck_assert_uint_eq(read_pixel(other, image, 2, 3, 0), 256 + 32);
    assert_cl(
        clEnqueueFillImage(other, image, (cl_uint[4]){1}, zero, (size_t[]){3, 4, 1}, NO_EVENTS));
    assert_cl(clFinish(other));
    ck_assert_uint_eq(read_word(cl.queue, buffer, 256 + 12), 1);
    ck_assert_uint_eq(read_word(cl.queue, buffer, 256 + 13), 256 + 13);

    cl_ulong number;
    assert_cl(clGetMemObjectInfo(image, CL_MEM_FLAGS, sizeof number, &number, NULL));
    ck_assert_uint_eq(number, CL_MEM_COPY_HOST_PTR | CL_MEM_READ_ONLY);
    assert_cl(clGetMemObjectInfo(image, CL_MEM_OFFSET, sizeof number, &number, NULL));
    ck_assert_uint_eq(number, 0);
    ck_assert_uint_eq(image_number(image, CL_IMAGE_BUFFER), (uintptr_t)description.mem_object);
    ck_assert_uint_eq(image_number(image, CL_IMAGE_ROW_PITCH), 40);
    ck_assert_uint_eq(image_number(image, CL_IMAGE_DEPTH), 0);

    cl_mem line = new_image(
        0, one_word,
        (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = WORDS, .mem_object = buffer},
        NULL);
    ck_assert_uint_eq(read_pixel(cl.queue, line, 256, 0, 0), 1);
    assert_cl_error(clEnqueueCopyImageToBuffer(cl.queue, line, buffer, zero, (size_t[]){1, 1, 1},
                                               64, NO_EVENTS),
                    CL_INVALID_MEM_OBJECT);
}
END_TEST

static cl_int creation_error(cl_mem_flags flags, cl_image_format format, cl_image_desc description,
                             void *pointer)
{
    cl_int error;
    ck_assert_ptr_null(clCreateImage(cl.context, flags, &format, &description, pointer, &error));
    return error;
}

START_TEST(bad_descriptions_get_their_own_errors)
{
    if (!begin_round(0))
        return;
    cl_image_desc description = flat(4, 4);
    assert_cl_error(
        creation_error(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, one_word, description, NULL),
        CL_INVALID_VALUE);
    assert_cl_error(creation_error(0, one_word, description, words), CL_INVALID_HOST_PTR);
    assert_cl_error(creation_error(0, (cl_image_format){CL_RGB, CL_FLOAT}, description, NULL),
                    CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    assert_cl_error(
        creation_error(0, (cl_image_format){CL_RGB, CL_UNORM_SHORT_565}, description, NULL),
        CL_IMAGE_FORMAT_NOT_SUPPORTED);
    assert_cl_error(creation_error(0, one_word, flat(4, 0), NULL), CL_INVALID_IMAGE_DESCRIPTOR);
    assert_cl_error(creation_error(0, one_word, flat(1 << 20, 1), NULL), CL_INVALID_IMAGE_SIZE);
    description.image_row_pitch = 16;
    assert_cl_error(creation_error(0, one_word, description, NULL), CL_INVALID_IMAGE_DESCRIPTOR);
    static const size_t bad_pitches[] = {12, 18, SIZE_MAX - 3};
    for (size_t i = 0; i < LENGTH(bad_pitches); i++) {
        description.image_row_pitch = bad_pitches[i];
        assert_cl_error(creation_error(CL_MEM_USE_HOST_PTR, one_word, description, words),
                        CL_INVALID_IMAGE_DESCRIPTOR);
    }
    description.mem_object = new_buffer(CL_MEM_READ_ONLY, 64, NULL);
    description.image_row_pitch = 20;
    assert_cl_error(creation_error(0, one_word, description, NULL), CL_INVALID_IMAGE_DESCRIPTOR);
    description.image_row_pitch = 0;
    assert_cl_error(creation_error(CL_MEM_READ_WRITE, one_word, description, NULL),
                    CL_INVALID_VALUE);
    cl_int error;
    ck_assert_ptr_null(clCreateImage3D(cl.context, 0, &one_word, 4, 4, 1, 0, 0, NULL, &error));
    assert_cl_error(error, CL_INVALID_IMAGE_SIZE);
}
END_TEST

START_TEST(bad_commands_get_their_own_errors)
{
    if (!begin_round(0))
        return;
    cl_mem image = new_image(CL_MEM_HOST_READ_ONLY, one_word, flat(4, 4), NULL);
    cl_mem floats = new_image(0, (cl_image_format){CL_R, CL_FLOAT}, flat(4, 4), NULL);
    cl_mem buffer = new_buffer(0, 15, NULL);
    const size_t box[] = {2, 2, 1};
    const size_t outside[][3] = {{3, 0, 0}, {0, 3, 0}, {0, 0, 1}, {SIZE_MAX, 0, 0}};
    for (size_t i = 0; i < LENGTH(outside); i++)
        assert_cl_error(
            clEnqueueReadImage(cl.queue, image, CL_TRUE, outside[i], box, 0, 0, words, NO_EVENTS),
            CL_INVALID_VALUE);
    assert_cl_error(clEnqueueReadImage(cl.queue, image, CL_TRUE, zero, box, 7, 0, words, NO_EVENTS),
                    CL_INVALID_VALUE);
    assert_cl_error(
        clEnqueueReadImage(cl.queue, image, CL_TRUE, zero, box, 0, 16, words, NO_EVENTS),
        CL_INVALID_VALUE);
    assert_cl_error(
        clEnqueueWriteImage(cl.queue, image, CL_TRUE, zero, box, 0, 0, words, NO_EVENTS),
        CL_INVALID_OPERATION);
    assert_cl_error(clEnqueueCopyImage(cl.queue, image, floats, zero, zero, box, NO_EVENTS),
                    CL_IMAGE_FORMAT_MISMATCH);
    assert_cl_error(
        clEnqueueCopyImage(cl.queue, image, image, zero, (size_t[]){1, 1, 0}, box, NO_EVENTS),
        CL_MEM_COPY_OVERLAP);
    assert_cl(
        clEnqueueCopyImage(cl.queue, image, image, zero, (size_t[]){2, 1, 0}, box, NO_EVENTS));
    assert_cl_error(clEnqueueCopyImageToBuffer(cl.queue, image, buffer, zero, box, 0, NO_EVENTS),
                    CL_INVALID_VALUE);
    assert_cl_error(clEnqueueFillImage(cl.queue, buffer, words, zero, box, NO_EVENTS),
                    CL_INVALID_MEM_OBJECT);
    assert_cl_error(clEnqueueReadBuffer(cl.queue, image, CL_TRUE, 0, 4, words, NO_EVENTS),
                    CL_INVALID_MEM_OBJECT);
    assert_cl(clEnqueueMigrateMemObjects(cl.queue, 1, &image, 0, NO_EVENTS));
}
END_TEST

START_TEST(samplers_keep_their_settings)
{
    if (!begin_round(0))
        return;
    const cl_sampler_properties given[] = {CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0};
    cl_int error;
    cl_sampler sampler = clCreateSamplerWithProperties(cl.context, given, &error);
    assert_cl(error);
    cl_sampler_properties kept[8] = {0};
    size_t size;
    assert_cl(clGetSamplerInfo(sampler, CL_SAMPLER_PROPERTIES, sizeof kept, kept, &size));
    ck_assert_uint_eq(size, sizeof given);
    ck_assert_int_eq(memcmp(kept, given, sizeof given), 0);
    cl_uint mode;
    assert_cl(clGetSamplerInfo(sampler, CL_SAMPLER_ADDRESSING_MODE, sizeof mode, &mode, NULL));
    ck_assert_uint_eq(mode, CL_ADDRESS_CLAMP);
    assert_cl(clReleaseSampler(sampler));

    const cl_sampler_properties bad[][5] = {
        {CL_SAMPLER_CONTEXT, 1},
        {CL_SAMPLER_FILTER_MODE, CL_ADDRESS_NONE},
        {CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE, CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE},
        {CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE, CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_REPEAT},
    };
    for (size_t i = 0; i < LENGTH(bad); i++) {
        ck_assert_ptr_null(clCreateSamplerWithProperties(cl.context, bad[i], &error));
        assert_cl_error(error, CL_INVALID_VALUE);
    }
}
END_TEST

static cl_uint arg_number(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name)
{
    cl_uint number;
    assert_cl(clGetKernelArgInfo(kernel, index, name, sizeof number, &number, NULL));
    return number;
}

START_TEST(a_launch_keeps_the_images_and_sampler_that_it_was_given)
{
    if (!begin_round(_i))
        return;
    cl_program program = opencl_build(
        &cl,
        "#if __IMAGE_SUPPORT__ != 1\n#error no macro\n#endif\n"
        "kernel void shift(read_only image2d_t from, global uint *added, sampler_t sampler,\n"
        "                  write_only image1d_t to) {\n"
        "    int x = get_global_id(0);\n"
        "    write_imageui(to, x, read_imageui(from, sampler, (int2)(x + 1, 1)) + added[100]);\n"
        "}\n",
        NULL);
    cl_kernel kernel = opencl_kernel(program, "shift");
    ck_assert_uint_eq(arg_number(kernel, 0, CL_KERNEL_ARG_ADDRESS_QUALIFIER),
                      CL_KERNEL_ARG_ADDRESS_GLOBAL);
    ck_assert_uint_eq(arg_number(kernel, 2, CL_KERNEL_ARG_ACCESS_QUALIFIER),
                      CL_KERNEL_ARG_ACCESS_NONE);
    ck_assert_uint_eq(arg_number(kernel, 3, CL_KERNEL_ARG_ACCESS_QUALIFIER),
                      CL_KERNEL_ARG_ACCESS_WRITE_ONLY);
    cl_mem from = new_image(CL_MEM_USE_HOST_PTR, one_word, shapes[2].description, words);
    cl_mem added = new_buffer(CL_MEM_COPY_HOST_PTR, sizeof words, words);
    cl_mem to = new_image(0, one_word, shapes[0].description, NULL);
    cl_mem unreadable = new_image(CL_MEM_WRITE_ONLY, one_word, flat(1, 1), NULL);
    cl_sampler sampler =
        clCreateSampler(cl.context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, NULL);
    const size_t handle = sizeof(void *);
    assert_cl_error(clSetKernelArg(kernel, 0, handle, &added), CL_INVALID_MEM_OBJECT);
    assert_cl_error(clSetKernelArg(kernel, 0, handle, &to), CL_INVALID_MEM_OBJECT);
    assert_cl_error(clSetKernelArg(kernel, 0, handle, &unreadable), CL_INVALID_ARG_VALUE);
    assert_cl_error(clSetKernelArg(kernel, 1, handle, &from), CL_INVALID_MEM_OBJECT);
    assert_cl_error(clSetKernelArg(kernel, 2, handle, &from), CL_INVALID_SAMPLER);
    assert_cl_error(clSetKernelArg(kernel, 2, 4, &sampler), CL_INVALID_ARG_SIZE);
    const void *args[] = {from, added, sampler, to};
    for (cl_uint i = 0; i < LENGTH(args); i++)
        assert_cl(clSetKernelArg(kernel, i, handle, &args[i]));

    cl_event gate = new_user_event();
    assert_cl(run_kernel(cl.queue, kernel, 5, gate, NULL));
    assert_cl(clReleaseSampler(sampler));
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseProgram(program));
    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    ck_assert_uint_eq(read_pixel(cl.queue, to, 0, 0, 0), 108);
    ck_assert_uint_eq(read_pixel(cl.queue, to, 4, 0, 0), 111);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opencl_images");
    TCase *tcase = commands_case(suite, "images");
    tcase_add_loop_test(tcase, fills_writes_and_copies_touch_only_their_box, 0, 2);
    tcase_add_loop_test(tcase, maps_follow_the_pitches_that_they_report, 0, 2);
    tcase_add_test(tcase, a_fill_converts_its_colour);
    tcase_add_loop_test(tcase, an_image_over_a_buffer_shares_its_memory, 0, 2);
    tcase_add_test(tcase, bad_descriptions_get_their_own_errors);
    tcase_add_test(tcase, bad_commands_get_their_own_errors);
    tcase_add_test(tcase, samplers_keep_their_settings);
    tcase_add_loop_test(commands_case(suite, "kernels"),
                        a_launch_keeps_the_images_and_sampler_that_it_was_given, 0, 2);
    return suite;
}
