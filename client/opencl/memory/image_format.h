/* Images' formats: which are valid, which we have (proto/base/image.h), and a colour's bytes. */
#pragma once

#include "client/opencl/platform/object.h"

#define MAX_PIXEL_BYTES 16

/* Tells a format that OpenCL does not define, or NULL, from one that we lack. */
cl_int image_format_check(cl_context context, const cl_image_format *format);

/* 0 if we lack the format. */
size_t image_format_pixel_bytes(cl_image_format format);

/* Stores up to `capacity` of our formats, and returns how many we have. */
cl_uint image_format_list(cl_image_format *formats, cl_uint capacity);

/*
 * Converts a colour to a pixel, as a kernel's write_image functions do. The colour is red, green,
 * blue and alpha: integers for a format of integers that are not normalized, and otherwise floats.
 */
void image_format_pack(cl_image_format format, const void *colour, char pixel[MAX_PIXEL_BYTES]);
