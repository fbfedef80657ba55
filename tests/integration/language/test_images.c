/* Every kind of image is read and written as in plain C, in each format and with each sampler. */
#include "tests/integration/language/image.h"

#include <math.h>
#include <stdlib.h>

#include "tests/integration/language/source.h"

#define PROBES 64
#define EDGE (SAMPLER_CLAMP_TO_EDGE | SAMPLER_NEAREST)

/* Each work-item has one, and the kernels below see it as a `struct probe` too. */
struct probe {
    float at[4];
    int32_t place[4];
    union result {
        float reals[4];
        int32_t integers[4];
        uint32_t naturals[4];
    } results[4];
};

static const char kernels[] =
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n"
    "struct probe { float4 at; int4 place; float4 results[4]; };\n"
    "#define P probes[get_global_id(0)]\n"
    "#define REST sampler_t sampler, global struct probe *probes\n"
    "constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;\n"
    "float4 pass(IMAGE image, sampler_t sampler, float4 at) {\n"
    "    return read_imagef(image, sampler, at.LANES);\n"
    "}\n"
    "kernel void read_floats(IMAGE image, REST) {\n"
    "    P.results[0] = pass(image, sampler, P.at);\n"
    "    P.results[1] = read_imagef(image, border, P.place.LANES);\n"
    "    P.results[2] = read_imagef(image, P.place.LANES);\n"
    "    P.results[3] = convert_float4(read_imageh(image, P.place.LANES));\n"
    "}\n"
    "kernel void read_integers(IMAGE image, REST) {\n"
    "    P.results[0] = as_float4(read_imagei(image, sampler, P.at.LANES));\n"
    "    P.results[1] = as_float4(read_imageui(image, border, P.place.LANES));\n"
    "    P.results[2] = as_float4(read_imagei(image, P.place.LANES));\n"
    "    P.results[3] = as_float4((int4)(get_image_width(image), get_image_channel_order(image),\n"
    "                                    get_image_channel_data_type(image), LAST_SIZE(image)));\n"
    "}\n"
    "kernel void write_floats(read_write IMAGE image, REST) {\n"
    "    write_imagef(image, P.place.LANES, P.results[0]);\n"
    "    atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel,\n"
    "                           memory_scope_work_item);\n"
    "    P.results[1] = read_imagef(image, P.place.LANES);\n"
    "}\n"
    "kernel void write_integers(write_only IMAGE image, REST) {\n"
    "    write_imagei(image, P.place.LANES, as_int4(P.results[0]));\n"
    "}\n";

static const struct image_kind {
    const char *options;
    int axes;
    struct image_descriptor sizes;
} kinds[] = {
    {"-DIMAGE=image2d_t -DLANES=xy -DLAST_SIZE=get_image_height", 2, {.width = 7, 5, 1}},
    {"-DIMAGE=image1d_t -DLANES=x -DLAST_SIZE=get_image_width", 1, {.width = 37, 1, 1}},
    {"-DIMAGE=image1d_array_t -DLANES=xy -DLAST_SIZE=get_image_array_size", 1, {.width = 7, 5, 1}},
    {"-DIMAGE=image2d_array_t -DLANES=xyzw -DLAST_SIZE=get_image_array_size",
     2,
     {.width = 5, 3, 2}},
    {"-DIMAGE=image3d_t -DLANES=xyzw -DLAST_SIZE=get_image_depth", 3, {.width = 5, 3, 2}},
};

static void run(const char *name, struct test_image *image, uint32_t sampler, struct probe *probes)
{
    void *pixels = builtin_upload(image->data, image->bytes);
    void *copy = builtin_upload(probes, PROBES * sizeof *probes);
    image->layout.address = (uintptr_t)pixels;
    assert_ok(xpud_launch(the.queue, source_kernel(name),
                          &(xpud_range){.dimensions = 1, .global = {PROBES}},
                          ARGS(xpud_arg_bytes(&image->layout, sizeof image->layout),
                               xpud_arg_u32(sampler), xpud_arg_pointer(copy)),
                          NULL));
    builtin_download(probes, copy, PROBES * sizeof *probes);
    builtin_download(image->data, pixels, image->bytes);
}

static struct color color_of(const struct test_image *image, const union result *result)
{
    struct color color;
    for (int i = 0; i < 4; i++)
        color.channels[i] = !image_has_integers(image) ? (double)result->reals[i]
                            : image_has_signs(image)   ? (double)result->integers[i]
                                                       : (double)result->naturals[i];
    return color;
}

static void expect(const struct test_image *image, uint32_t sampler, const struct probe *probe,
                   int result, struct color right, double tolerance)
{
    struct color got = color_of(image, &probe->results[result]);
    for (int i = 0; i < 4; i++) {
        if (!(fabs(got.channels[i] - right.channels[i]) <= tolerance))
            ck_abort_msg("format %#x %#x, sampler %#x, result %d, channel %d: got %.9g, not %.9g",
                         image->layout.order, image->layout.channel_type, sampler, result, i,
                         got.channels[i], right.channels[i]);
    }
}

/* ---- Reading ---- */

/* Coordinates have few bits, so that float and double agree on which pixel one is in. */
static void scatter(const struct test_image *image, uint32_t sampler, struct probe *probes)
{
    const int sizes[] = {(int)image->layout.width, image->layout.height, image->layout.depth};
    for (int i = 0; i < PROBES; i++) {
        for (int axis = 0; axis < 3; axis++) {
            bool is_normalized = sampler & SAMPLER_NORMALIZED && axis < image->axes;
            float eighths = (float)(builtin_random() % (8U * (unsigned)sizes[axis] + 24)) - 12;
            float wide = (float)(builtin_random() % 320) / 64 - 2;
            probes[i].at[axis] = i < 2 ? (i ? 1e12F : -1e12F) : is_normalized ? wide : eighths / 8;
            probes[i].place[axis] = i < 2 ? (i ? INT32_MAX : INT32_MIN) : (int)floorf(eighths / 8);
        }
    }
}

static struct color sample_place(const struct test_image *image, uint32_t sampler,
                                 const struct probe *probe)
{
    const float at[] = {(float)probe->place[0], (float)probe->place[1], (float)probe->place[2]};
    return image_sample(image, sampler, at);
}

static void check_queries(const struct test_image *image, const int32_t answers[4])
{
    const struct image_descriptor *layout = &image->layout;
    uint32_t last = layout->depth > 1 ? layout->depth : layout->height;
    ck_assert_int_eq(answers[0], layout->width);
    ck_assert_int_eq(answers[1], IMAGE_OPENCL_BASE + layout->order);
    ck_assert_int_eq(answers[2], IMAGE_OPENCL_BASE + layout->channel_type);
    ck_assert_int_eq(answers[3], last > 1 ? last : layout->width);
}

static void check_reads(struct test_image *image, uint32_t sampler)
{
    struct probe probes[PROBES] = {0};
    scatter(image, sampler, probes);
    run(image_has_integers(image) ? "read_integers" : "read_floats", image, sampler, probes);
    for (const struct probe *probe = probes; probe < probes + PROBES; probe++) {
        expect(image, sampler, probe, 0, image_sample(image, sampler, probe->at),
               sampler & SAMPLER_LINEAR ? 1e-6 : 0);
        expect(image, sampler, probe, 1, sample_place(image, SAMPLER_CLAMP, probe), 0);
        expect(image, sampler, probe, 2, sample_place(image, EDGE, probe), 0);
        if (!image_has_integers(image))
            expect(image, sampler, probe, 3, sample_place(image, EDGE, probe), 0x1p-11);
    }
    if (image_has_integers(image))
        check_queries(image, probes[0].results[3].integers);
}

/* Takes the next few of all the valid samplers, so that the formats share the work. */
static void check_samplers(struct test_image *image, uint32_t *turn)
{
    for (int done = 0; done < 3;) {
        uint32_t sampler = (*turn)++ % 10;
        sampler |= *turn % 20 < 10 || image_has_integers(image) ? SAMPLER_NEAREST : SAMPLER_LINEAR;
        if (sampler & SAMPLER_NORMALIZED || (sampler & SAMPLER_ADDRESS_MASK) < SAMPLER_REPEAT) {
            check_reads(image, sampler);
            done++;
        }
    }
}

/* ---- Writing ---- */

/* Values around the format's range, with ties and a NaN where they become normalized integers. */
static union result random_color(const struct test_image *image)
{
    union result color;
    for (int i = 0; i < 4; i++) {
        uint64_t random = builtin_random();
        if (image_has_integers(image))
            color.integers[i] = (int32_t)random >> (random >> 32) % 32;
        else if (random % 4 == 0 && image->layout.channel_type < IMAGE_HALF)
            color.reals[i] = random % 32 ? ((float)(random % 251) + 0.5F) / 255 : NAN;
        else
            color.reals[i] = (float)(3 * builtin_random_unit() - 1.5);
    }
    return color;
}

/* Each pixel is written once. Then come places before and beyond the image. */
static void choose_place(const struct image_descriptor *layout, int index, int32_t place[3])
{
    int width = (int)layout->width;
    place[0] = index % width;
    place[1] = index / width % layout->height;
    place[2] = index / width / layout->height;
    if (place[2] >= layout->depth) {
        int axis = index % (1 + (layout->height > 1) + (layout->depth > 1));
        place[2] = 0;
        place[axis] = index % 5 < 2 ? -1 : (int[]){width, layout->height, layout->depth}[axis];
    }
}

static void check_writes(struct test_image *image)
{
    struct probe probes[PROBES] = {0};
    struct test_image right = *image;
    right.data = memcpy(builtin_array(image->bytes, 1), image->data, image->bytes);
    for (int i = 0; i < PROBES; i++) {
        choose_place(&image->layout, i, probes[i].place);
        probes[i].results[0] = random_color(image);
        image_write(&right, probes[i].place, color_of(image, &probes[i].results[0]));
    }
    run(image_has_integers(image) ? "write_integers" : "write_floats", image, EDGE, probes);
    ck_assert_msg(memcmp(image->data, right.data, image->bytes) == 0, "format %#x %#x differs",
                  image->layout.order, image->layout.channel_type);
    for (uint32_t i = 0; i < image->layout.width && !image_has_integers(image); i++)
        expect(image, EDGE, &probes[i], 1, image_read(&right, probes[i].place), 0);
    free(right.data);
}

/* ---- Tests ---- */

static void check_formats(const struct image_kind *kind)
{
    uint32_t turn = 0;
    for (unsigned format = 0; format <= UINT16_MAX; format++) {
        struct test_image image = {.layout = kind->sizes, .axes = kind->axes};
        image.layout.order = (uint8_t)(format >> 8);
        image.layout.channel_type = (uint8_t)format;
        if (image_pixel_bytes(image.layout.order, image.layout.channel_type) == 0)
            continue;
        image_fill(&image);
        check_samplers(&image, &turn);
        check_writes(&image);
        free(image.data);
    }
}

static bool device_has_images(void)
{
    source_load("kernel void k(global int *x) {\n#ifdef __IMAGE_SUPPORT__\n*x = 1;\n#endif\n}",
                NULL);
    int has = 0;
    source_run("k", &(xpud_range){.dimensions = 1, .global = {1}}, &has, sizeof has);
    if (!has)
        test_skip("images", "the device has none");
    return has;
}

START_TEST(reads_and_writes_every_format)
{
    if (!device_has_images())
        return;
    char options[256];
    snprintf(options, sizeof options, "-cl-std=CL3.0 %s", kinds[_i].options);
    source_load(kernels, options);
    check_formats(&kinds[_i]);
}
END_TEST

static void load_through_spirv(const char *text, const char *options)
{
    xpud_binary *spirv;
    const xpud_source source = {.name = "test.cl", .data = text, .size = strlen(text)};
    assert_ok(xpud_compile(the.context, &source, NULL, 0, options, &spirv));
    source_load_bytes(spirv->data, spirv->size, NULL);
    xpud_binary_free(spirv);
}

START_TEST(spirv_does_the_same)
{
    if (!device_has_images())
        return;
    char options[256];
    snprintf(options, sizeof options, "-cl-std=CL2.0 %s", kinds[_i].options);
    load_through_spirv(kernels, options);
    check_formats(&kinds[_i]);
}
END_TEST

/* Only a sampler that gives the border's colour reads 0 outside the image. */
static const char copied_samplers[] =
    "#define BORDER CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST\n"
    "#define READ(s) read_imageui(image, s, (int2)(-1, 0)).x\n"
    "const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST, outer = BORDER;\n"
    "#define OUTER outer\n"
    "#define GIVEN sampler_t given\n"
    "constant uint five = 5, also_five = five;\n"
    "typedef sampler_t other_name;\n"
    "uint same_name(uint outer) { uint x = outer; return x; } // it's no sampler\n"
    "kernel void k(image2d_t image, GIVEN, global uint *out) {\n"
    "    constant other_name inner = BORDER;\n"
    "    sampler_t a = OUTER, b = (edge), c = inner;\n"
    "    const sampler_t d = /* a copy's copy */ c, e = given;\n"
    "    out[0] = READ(a), out[1] = READ(b), out[2] = READ(c), out[3] = READ(d);\n"
    "    out[4] = READ(e), out[5] = same_name(also_five), out[6] = sizeof \"a = outer;\";\n"
    "}";

START_TEST(a_copy_of_a_sampler_has_its_value)
{
    if (!device_has_images())
        return;
    if (_i == 0)
        source_load(copied_samplers, NULL);
    else
        load_through_spirv(copied_samplers, NULL);
    uint32_t words[7] = {9, 9, 9, 9, 9, 9, 9};
    void *pixel = builtin_upload(words, sizeof *words);
    void *out = builtin_upload(words, sizeof words);
    const struct image_descriptor image = {(uintptr_t)pixel, 4, 1, 1, 1, 1, IMAGE_R, IMAGE_UINT32};
    assert_ok(
        xpud_launch(the.queue, source_kernel("k"), &(xpud_range){.dimensions = 1, .global = {1}},
                    ARGS(xpud_arg_bytes(&image, sizeof image),
                         xpud_arg_u32(SAMPLER_CLAMP | SAMPLER_NEAREST), xpud_arg_pointer(out)),
                    NULL));
    builtin_download(words, out, sizeof words);
    const uint32_t right[] = {0, 9, 0, 0, 0, 5, sizeof "a = outer;"};
    ck_assert_mem_eq(words, right, sizeof right);
}
END_TEST

START_TEST(sub_groups_move_blocks)
{
    if (!device_has_images())
        return;
    source_load("__attribute__((intel_reqd_sub_group_size(8)))\n"
                "kernel void k(read_write image2d_t image) {\n"
                "    uint2 words = intel_sub_group_block_read2(image, (int2)(4, 0));\n"
                "    intel_sub_group_block_write2(image, (int2)(0, 2), words);\n"
                "}",
                "-cl-std=CL2.0");
    uint32_t pixels[3][8];
    for (uint32_t i = 0; i < 24; i++)
        pixels[i / 8][i % 8] = 0x01020304 * i;
    void *copy = builtin_upload(pixels, sizeof pixels);
    const struct image_descriptor image = {(uintptr_t)copy, 32, 8, 3, 1, 3, IMAGE_R, IMAGE_UINT32};
    assert_ok(xpud_launch(the.queue, source_kernel("k"),
                          &(xpud_range){.dimensions = 1, .global = {8}, .local = {8}},
                          ARGS(xpud_arg_bytes(&image, sizeof image)), NULL));
    builtin_download(pixels, copy, sizeof pixels);
    for (uint32_t x = 0; x < 8; x++)
        ck_assert_uint_eq(pixels[2][x], pixels[0][MIN(x + 1, 7)]);
}
END_TEST

START_TEST(a_launch_checks_the_image)
{
    if (!device_has_images())
        return;
    source_load("kernel void k(read_write image1d_buffer_t image) {\n"
                "    write_imageui(image, 1, read_imageui(image, 0) + 1);\n"
                "}",
                "-cl-std=CL2.0");
    uint32_t pixels[] = {41, 0};
    void *copy = builtin_upload(pixels, sizeof pixels);
    const struct image_descriptor good = {(uintptr_t)copy, 8, 2, 1, 1, 1, IMAGE_R, IMAGE_UINT32};
    struct image_descriptor bad[] = {good, good, good, good, good, good};
    bad[0].address = 0;
    bad[1].depth = UINT16_MAX;
    bad[2].address += 2;
    bad[3].width = 3;
    bad[4].height = 0;
    bad[5].order = IMAGE_BGRA;
    const xpud_range one = {.dimensions = 1, .global = {1}};
    const xpud_kernel *kernel = source_kernel("k");
    for (size_t i = 0; i < LENGTH(bad); i++)
        ck_assert_int_eq(
            xpud_launch(the.queue, kernel, &one, ARGS(xpud_arg_bytes(&bad[i], sizeof good)), NULL),
            i < 2 ? XPUD_ERROR_BAD_POINTER : XPUD_ERROR_INVALID_ARGUMENT);
    assert_ok(xpud_launch(the.queue, kernel, &one, ARGS(xpud_arg_bytes(&good, sizeof good)), NULL));
    builtin_download(pixels, copy, sizeof pixels);
    ck_assert_uint_eq(pixels[1], 42);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tcase;
    Suite *suite = source_suite("images", &tcase);
    if (tcase) {
        tcase_add_loop_test(tcase, reads_and_writes_every_format, 0, LENGTH(kinds));
        tcase_add_loop_test(tcase, spirv_does_the_same, 0, LENGTH(kinds));
        tcase_add_loop_test(tcase, a_copy_of_a_sampler_has_its_value, 0, 2);
        tcase_add_test(tcase, sub_groups_move_blocks);
        tcase_add_test(tcase, a_launch_checks_the_image);
    }
    return suite;
}
