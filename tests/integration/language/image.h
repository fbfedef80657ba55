/* Images in plain C, after the formulas of OpenCL's specification. */
#pragma once

#include <stddef.h>

#include "proto/base/image.h"

struct test_image {
    struct image_descriptor layout; /* with gaps after rows and slices; its address is not used */
    int axes;                       /* that a sampler applies to; an array's layers come next */
    size_t bytes;
    uint8_t *data;
};

/* Of four channels, as whole numbers if the format's are. */
struct color {
    double channels[4];
};

bool image_has_integers(const struct test_image *image);
bool image_has_signs(const struct test_image *image);

/* Sets the pitches for the layout's sizes and format, and makes random, finite pixels. */
void image_fill(struct test_image *image);

/* The border's colour if the place is outside. */
struct color image_read(const struct test_image *image, const int at[3]);

struct color image_sample(const struct test_image *image, uint32_t sampler, const float at[3]);

/* Does nothing if the place is outside. */
void image_write(struct test_image *image, const int at[3], struct color color);
