#include "client/opencl/memory/image_format.h"

#include <CL/cl_half.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "client/opencl/context/context.h"
#include "proto/base/image.h"
#include "proto/base/util.h"

/* ---- Which formats there are ---- */

/* Whether OpenCL 3.0 defines the format. Its orders are one range of numbers, as are its types. */
static bool is_defined(cl_channel_order order, cl_channel_type type)
{
    if (order < CL_R || order > CL_ABGR || type < CL_SNORM_INT8 || type > CL_UNORM_INT_101010_2)
        return false;
    if (type == CL_UNORM_INT_101010_2)
        return order == CL_RGBA;
    bool is_packed =
        type == CL_UNORM_SHORT_565 || type == CL_UNORM_SHORT_555 || type == CL_UNORM_INT_101010;
    return is_packed == (order == CL_RGB || order == CL_RGBx);
}

size_t image_format_pixel_bytes(cl_image_format format)
{
    return image_pixel_bytes(format.image_channel_order - IMAGE_OPENCL_BASE,
                             format.image_channel_data_type - IMAGE_OPENCL_BASE);
}

#define NAMED(constant) [(constant)-IMAGE_OPENCL_BASE] = #constant

static const char *const constant_names[] = {
    NAMED(CL_R),
    NAMED(CL_A),
    NAMED(CL_RG),
    NAMED(CL_RA),
    NAMED(CL_RGB),
    NAMED(CL_RGBA),
    NAMED(CL_BGRA),
    NAMED(CL_ARGB),
    NAMED(CL_INTENSITY),
    NAMED(CL_LUMINANCE),
    NAMED(CL_Rx),
    NAMED(CL_RGx),
    NAMED(CL_RGBx),
    NAMED(CL_DEPTH),
    NAMED(CL_DEPTH_STENCIL),
    NAMED(CL_sRGB),
    NAMED(CL_sRGBx),
    NAMED(CL_sRGBA),
    NAMED(CL_sBGRA),
    NAMED(CL_ABGR),
    NAMED(CL_SNORM_INT8),
    NAMED(CL_SNORM_INT16),
    NAMED(CL_UNORM_INT8),
    NAMED(CL_UNORM_INT16),
    NAMED(CL_UNORM_SHORT_565),
    NAMED(CL_UNORM_SHORT_555),
    NAMED(CL_UNORM_INT_101010),
    NAMED(CL_SIGNED_INT8),
    NAMED(CL_SIGNED_INT16),
    NAMED(CL_SIGNED_INT32),
    NAMED(CL_UNSIGNED_INT8),
    NAMED(CL_UNSIGNED_INT16),
    NAMED(CL_UNSIGNED_INT32),
    NAMED(CL_HALF_FLOAT),
    NAMED(CL_FLOAT),
    NAMED(CL_UNORM_INT24),
    NAMED(CL_UNORM_INT_101010_2),
};

struct constant_name {
    char text[24];
};

/* Names a channel order or a data type. One that OpenCL 3.0 does not define gives its number. */
static struct constant_name name_constant(cl_uint constant)
{
    struct constant_name name;
    cl_uint index = constant - IMAGE_OPENCL_BASE;
    if (index < LENGTH(constant_names) && constant_names[index])
        snprintf(name.text, sizeof name.text, "%s", constant_names[index]);
    else
        snprintf(name.text, sizeof name.text, "%#x", constant);
    return name;
}

cl_int image_format_check(cl_context context, const cl_image_format *format)
{
    if (!format)
        return CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    cl_channel_order order = format->image_channel_order;
    cl_channel_type type = format->image_channel_data_type;
    bool is_valid = is_defined(order, type);
    if (is_valid && image_format_pixel_bytes(*format))
        return CL_SUCCESS;
    return context_refuse(
        context, is_valid ? CL_IMAGE_FORMAT_NOT_SUPPORTED : CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "images of channel order %s and data type %s are not %s", name_constant(order).text,
        name_constant(type).text, is_valid ? "supported" : "in OpenCL 3.0");
}

cl_uint image_format_list(cl_image_format *formats, cl_uint capacity)
{
    cl_uint count = 0;
    for (cl_channel_order order = CL_R; order <= CL_ABGR; order++) {
        for (cl_channel_type type = CL_SNORM_INT8; type <= CL_UNORM_INT_101010_2; type++) {
            cl_image_format format = {order, type};
            if (!image_format_pixel_bytes(format))
                continue;
            if (count < capacity)
                formats[count] = format;
            count++;
        }
    }
    return count;
}

/* ---- Packing a colour ---- */

union component {
    cl_float real;
    cl_int integer;
    cl_uint natural;
};

/* Scales, saturates, and rounds to the nearest, with ties to even, whatever the thread's mode. */
static int32_t normalize(float value, int32_t least, int32_t most)
{
    if (isnan(value))
        return 0;
    float scaled = MIN(MAX(value * (float)most, (float)least), (float)most);
    int32_t whole = (int32_t)scaled;
    float rest = fabsf(scaled - (float)whole);
    if (rest > 0.5F || (rest == 0.5F && whole % 2))
        whole += scaled < 0 ? -1 : 1;
    return whole;
}

/* Returns the channel in the low bits. */
static uint32_t convert(cl_channel_type type, union component value)
{
    switch (type) {
    case CL_SNORM_INT8:
        return (uint32_t)normalize(value.real, INT8_MIN, INT8_MAX);
    case CL_SNORM_INT16:
        return (uint32_t)normalize(value.real, INT16_MIN, INT16_MAX);
    case CL_UNORM_INT8:
        return (uint32_t)normalize(value.real, 0, UINT8_MAX);
    case CL_UNORM_INT16:
        return (uint32_t)normalize(value.real, 0, UINT16_MAX);
    case CL_SIGNED_INT8:
        return (uint32_t)MIN(MAX(value.integer, INT8_MIN), INT8_MAX);
    case CL_SIGNED_INT16:
        return (uint32_t)MIN(MAX(value.integer, INT16_MIN), INT16_MAX);
    case CL_UNSIGNED_INT8:
        return MIN(value.natural, UINT8_MAX);
    case CL_UNSIGNED_INT16:
        return MIN(value.natural, UINT16_MAX);
    case CL_HALF_FLOAT:
        return cl_half_from_float(value.real, CL_HALF_RTE);
    default:
        return value.natural;
    }
}

/* Which of red (0), green, blue and alpha (3) a pixel's channel holds. */
static size_t component_of(cl_channel_order order, size_t channel)
{
    switch (order) {
    case CL_BGRA:
        return channel == 3 ? 3 : 2 - channel;
    case CL_ARGB:
        return (channel + 3) % 4;
    case CL_ABGR:
        return 3 - channel;
    default:
        return channel;
    }
}

void image_format_pack(cl_image_format format, const void *colour, char pixel[MAX_PIXEL_BYTES])
{
    union component components[4];
    memcpy(components, colour, sizeof components);
    size_t channel_bytes = image_channel_bytes(format.image_channel_data_type - IMAGE_OPENCL_BASE);
    for (size_t channel = 0; channel * channel_bytes < image_format_pixel_bytes(format);
         channel++) {
        uint32_t bits = convert(format.image_channel_data_type,
                                components[component_of(format.image_channel_order, channel)]);
        memcpy(pixel + channel * channel_bytes, &bits, channel_bytes); /* little-endian */
    }
}
