/* The built-in tone map and blur against the same formulas in double on the host. */
#include "tests/harness/builtin.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define CHANNELS 4
#define ALPHA 3

/* From 0 to 255, before rounding. */
static double expected_level(double value, int channel, double exposure)
{
    if (channel == ALPHA)
        return isnan(value) ? 0 : 255 * fmin(fmax(value, 0), 1);
    double light = value * exposure;
    if (isnan(light) || light <= 0)
        return 0;
    double level = 1 - 1 / (1 + light);
    return 255 * (level <= 0.0031308 ? 12.92 * level : 1.055 * pow(level, 1 / 2.4) - 0.055);
}

static void check_tone_map(size_t pixels, float exposure, int which_range)
{
    static const float specials[] = {0,         -0.0F,   1,       -1,         0.5F,   NAN, INFINITY,
                                     -INFINITY, FLT_MAX, FLT_MIN, 0.0031406F, 0.003F, -3};
    size_t count = pixels * CHANNELS;
    float *in = builtin_array(count, sizeof *in);
    uint8_t *out = builtin_array(count, 1);
    for (size_t i = 0; i < count; i++) {
        in[i] = i < CHANNELS * LENGTH(specials) ? specials[i % LENGTH(specials)]
                                                : (float)exp2(24 * builtin_random_unit() - 14);
    }
    void *device_in = builtin_upload(in, count * sizeof *in);
    void *device_out = builtin_upload(NULL, count);
    xpud_range range = builtin_range("tone_map", which_range, pixels);
    builtin_launch("tone_map", &range,
                   ARGS(xpud_arg_pointer(device_out), xpud_arg_pointer(device_in),
                        xpud_arg_u64(pixels), xpud_arg_f32(exposure)));
    builtin_download(out, device_out, count);
    builtin_download(NULL, device_in, count * sizeof *in);
    for (size_t i = 0; i < count; i++) {
        /* Next to a tie, a float may round either way. */
        double want = expected_level(in[i], (int)(i % CHANNELS), exposure);
        if (fabs(out[i] - want) > 0.501)
            ck_abort_msg("channel %zu: %g at exposure %g gave %d, not %g", i % CHANNELS, in[i],
                         exposure, out[i], want);
    }
    free(in);
    free(out);
}

START_TEST(tone_map_matches_at_any_size_and_range)
{
    static const size_t counts[] = {0, 1, 257, 10007};
    static const float exposures[] = {1, 0.3F, 16, 0};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        for (size_t j = 0; j < LENGTH(exposures); j++)
            check_tone_map(counts[i], exposures[j], _i);
    }
}
END_TEST

struct blur {
    uint32_t width;
    uint32_t height;
    uint32_t radius;
};

static const struct blur blurs[] = {{0, 5, 1},   {5, 0, 1},   {1, 1, 0},   {1, 1, 3},
                                    {17, 13, 0}, {17, 33, 1}, {37, 11, 4}, {257, 1, 2},
                                    {1, 257, 2}, {7, 19, 10}, {7, 5, 100}, {7, 5, UINT32_MAX}};

/* Visits the whole image, so that it shares no window arithmetic with the kernel. */
static double expected_mean(const struct blur *blur, const float *in, size_t index)
{
    long centre_x = (long)(index / CHANNELS % blur->width);
    long centre_y = (long)(index / CHANNELS / blur->width);
    double sum = 0;
    int count = 0;
    for (long y = 0; y < blur->height; y++) {
        for (long x = 0; x < blur->width; x++) {
            if (labs(x - centre_x) <= blur->radius && labs(y - centre_y) <= blur->radius) {
                sum += in[(y * blur->width + x) * CHANNELS + index % CHANNELS];
                count++;
            }
        }
    }
    return sum / count;
}

START_TEST(blur_matches_at_any_shape_and_range)
{
    const struct blur *blur = &blurs[_i];
    const xpud_range ranges[] = {
        {2, {0}, {MAX(blur->width, 1), MAX(blur->height, 1)}},
        {2, {8, 8}, {round_up(blur->width + 1, 8), round_up(blur->height + 1, 8)}},
        {2, {3, 1}, {3, 2}},
        {1, {0}, {1}},
    };
    size_t count = (size_t)blur->width * blur->height * CHANNELS;
    float *in = builtin_array(count, sizeof *in);
    float *out = builtin_array(count, sizeof *out);
    for (size_t i = 0; i < count; i++)
        in[i] = (float)builtin_random_unit();
    void *device_in = builtin_upload(in, count * sizeof *in);
    for (size_t which = 0; which < LENGTH(ranges); which++) {
        void *device_out = builtin_upload(NULL, count * sizeof *out);
        builtin_launch("blur", &ranges[which],
                       ARGS(xpud_arg_pointer(device_out), xpud_arg_pointer(device_in),
                            xpud_arg_u32(blur->width), xpud_arg_u32(blur->height),
                            xpud_arg_u32(blur->radius)));
        builtin_download(out, device_out, count * sizeof *out);
        for (size_t i = 0; i < count; i++) {
            double want = expected_mean(blur, in, i);
            if (!(fabs(out[i] - want) <= 4e-6))
                ck_abort_msg("range %zu: float %zu is %.9g, not %.9g", which, i, out[i], want);
        }
    }
    builtin_download(NULL, device_in, count * sizeof *in);
    free(in);
    free(out);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("builtin frames");
    TCase *tcase = builtin_case(suite, "frames");
    tcase_add_loop_test(tcase, tone_map_matches_at_any_size_and_range, 0, BUILTIN_RANGES);
    tcase_add_loop_test(tcase, blur_matches_at_any_shape_and_range, 0, LENGTH(blurs));
    return suite;
}
