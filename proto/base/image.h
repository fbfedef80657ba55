/*
 * Images and samplers, as a launch passes them. An image is plain memory, which the built-in
 * functions of kernels/library/images.cl address, convert and filter. They include this header too.
 * It has no source file, because the OpenCL platform links nothing of proto/.
 */
#pragma once

#ifdef __OPENCL_C_VERSION__
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef uint uint32_t;
typedef ulong uint64_t;
#else
#include <stdbool.h>
#include <stdint.h>
#endif

/* OpenCL's number for a channel order or a channel type is this plus ours. */
#define IMAGE_OPENCL_BASE 0x1000

enum image_order {
    IMAGE_R = 0xb0,
    IMAGE_RG = 0xb2,
    IMAGE_RGBA = 0xb5,
    IMAGE_BGRA = 0xb6,
    IMAGE_ARGB = 0xb7,
    IMAGE_ABGR = 0xc3,
};

enum image_channel_type {
    IMAGE_SNORM8 = 0xd0,
    IMAGE_SNORM16 = 0xd1,
    IMAGE_UNORM8 = 0xd2,
    IMAGE_UNORM16 = 0xd3,
    IMAGE_INT8 = 0xd7,
    IMAGE_INT16 = 0xd8,
    IMAGE_INT32 = 0xd9,
    IMAGE_UINT8 = 0xda,
    IMAGE_UINT16 = 0xdb,
    IMAGE_UINT32 = 0xdc,
    IMAGE_HALF = 0xdd,
    IMAGE_FLOAT = 0xde,
};

#define IMAGE_FORMAT(order, type) (IMAGE_##order | IMAGE_##type << 8)

/* The formats of photographs and of video, for which kernels have faster code. */
#define IMAGE_EACH_COMMON_FLOAT_FORMAT(define)                              \
    define(IMAGE_FORMAT(RGBA, FLOAT)) define(IMAGE_FORMAT(R, FLOAT))        \
        define(IMAGE_FORMAT(RGBA, UNORM8)) define(IMAGE_FORMAT(RG, UNORM8)) \
            define(IMAGE_FORMAT(R, UNORM8))

/*
 * The value of an image argument. It is small, so that a launch has room for the 128 images that
 * OpenCL requires. Pixel (x, y, z) is at address + (z * slice_rows + y) * row_pitch + x * its size.
 * The layers of a 1D array are rows, and those of a 2D array are slices. No size is 0.
 */
struct image_descriptor {
    uint64_t address;   /* a multiple of the pixel's size */
    uint32_t row_pitch; /* in bytes: a multiple of the pixel's size, and at least one row */
    uint32_t width;
    uint16_t height;
    uint16_t depth;
    uint16_t slice_rows;  /* from one slice to the next; at least the height */
    uint8_t order;        /* enum image_order */
    uint8_t channel_type; /* enum image_channel_type */
};

/* A sampler argument is a uint32_t of these, which are OpenCL C's CLK_ values. */
enum {
    SAMPLER_NORMALIZED = 1,
    SAMPLER_ADDRESS_NONE = 0,
    SAMPLER_CLAMP_TO_EDGE = 2,
    SAMPLER_CLAMP = 4,
    SAMPLER_REPEAT = 6,
    SAMPLER_MIRRORED_REPEAT = 8,
    SAMPLER_ADDRESS_MASK = 14,
    SAMPLER_NEAREST = 0x10,
    SAMPLER_LINEAR = 0x20,
};

/* The compiler has a source call this where it copies a sampler, and then removes the call. */
#define SAMPLER_COPY_MARKER "__xpud_copy_sampler"

#ifndef __OPENCL_C_VERSION__

/* 0 if there is no such type. */
static inline uint32_t image_channel_bytes(uint32_t channel_type)
{
    switch (channel_type) {
    case IMAGE_SNORM8:
    case IMAGE_UNORM8:
    case IMAGE_INT8:
    case IMAGE_UINT8:
        return 1;
    case IMAGE_SNORM16:
    case IMAGE_UNORM16:
    case IMAGE_INT16:
    case IMAGE_UINT16:
    case IMAGE_HALF:
        return 2;
    case IMAGE_INT32:
    case IMAGE_UINT32:
    case IMAGE_FLOAT:
        return 4;
    default:
        return 0;
    }
}

/* 0 if xpud lacks the format. Every kind of image has the same formats, for every access. */
static inline uint32_t image_pixel_bytes(uint32_t order, uint32_t channel_type)
{
    uint32_t channel_bytes = image_channel_bytes(channel_type);
    switch (order) {
    case IMAGE_R:
        return channel_bytes;
    case IMAGE_RG:
        return 2 * channel_bytes;
    case IMAGE_RGBA:
        return 4 * channel_bytes;
    case IMAGE_BGRA:
    case IMAGE_ARGB:
    case IMAGE_ABGR:
        return channel_bytes == 1 ? 4 : 0;
    default:
        return 0;
    }
}

#endif
