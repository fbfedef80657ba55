/*
 * Loads and stores an image's pixels in any format. The format is known only at the launch, and a
 * kernel may read in dozens of places, so there is no code for each format. A pixel of 16 bytes is
 * one vector. Any other lies within an aligned word of 8, and shifts and masks take it apart. Those
 * depend only on the image, so a kernel computes them once, and all work-items branch alike.
 *
 * A pixel's `channels` are red, green, blue and alpha, each as it is stored, in a lane's low bits.
 */
#pragma once

#include "library.h"

#include "../../proto/base/image.h"

typedef const private struct image_descriptor *image_pointer;

/* ---- Formats ---- */

/* Channel orders differ in their low five bits, as do channel types, so a uint is a set of them. */
#define ONLY(code) (1U << (IMAGE_##code & 31))

#define TYPES_OF_8_BITS (ONLY(SNORM8) | ONLY(UNORM8) | ONLY(INT8) | ONLY(UINT8))
#define TYPES_OF_32_BITS (ONLY(INT32) | ONLY(UINT32) | ONLY(FLOAT))
#define UNORM_TYPES (ONLY(UNORM8) | ONLY(UNORM16))
#define INT_TYPES (ONLY(INT8) | ONLY(INT16) | ONLY(INT32))

HELPER uint has_type(image_pointer image, uint types)
{
    return types >> (image->channel_type & 31) & 1;
}

HELPER uint has_order(image_pointer image, uint orders)
{
    return orders >> (image->order & 31) & 1;
}

HELPER uint channel_bits(image_pointer image)
{
    return 8 << (has_type(image, ~TYPES_OF_8_BITS) + has_type(image, TYPES_OF_32_BITS));
}

HELPER uint pixel_bytes(image_pointer image)
{
    uint doublings = has_order(image, ~ONLY(R)) + has_order(image, ~(ONLY(R) | ONLY(RG)));
    return channel_bits(image) / 8 << doublings;
}

HELPER uint channel_mask(image_pointer image)
{
    return UINT_MAX >> (32 - channel_bits(image));
}

/* All ones for each channel that is stored. */
HELPER uint4 stored_channels(image_pointer image)
{
    uint has_four = has_order(image, ~(ONLY(R) | ONLY(RG)));
    return -(uint4)(1, has_order(image, ~ONLY(R)), has_four, has_four);
}

/* The bit at which each channel starts, in a pixel of up to 8 bytes. */
HELPER ulong4 channel_shifts(image_pointer image)
{
#define PLACES(order, r, g, b, a) ((ulong)(r | g << 2 | b << 4 | a << 6) << 8 * (IMAGE_##order & 7))
    ulong table = PLACES(RG, 0, 1, 0, 0) | PLACES(RGBA, 0, 1, 2, 3) | PLACES(BGRA, 2, 1, 0, 3) |
                  PLACES(ARGB, 1, 2, 3, 0) | PLACES(ABGR, 3, 2, 1, 0);
    uint places = table >> 8 * (image->order & 7);
    return CAST(4, ulong4, ((uint4)places >> (uint4)(0, 2, 4, 6) & 3) * channel_bits(image));
}

/* ---- Memory. `row` counts through all slices. ---- */

HELPER ulong pixel_address(image_pointer image, uint x, uint row)
{
    return image->address + (ulong)row * image->row_pitch + (ulong)x * pixel_bytes(image);
}

/* `keep` is all ones, or 0 for a pixel of the border. */
HELPER uint4 load_whole_vector(ulong address, int keep)
{
    return *(const global uint4 *)address & (uint)keep;
}

HELPER uint4 load_from_word(image_pointer image, ulong address, int keep)
{
    ulong pixel = *(const global ulong *)(address & ~7UL) >> (8 * (uint)address & 56);
    uint4 masks = stored_channels(image) & channel_mask(image);
    return CAST(4, uint4, (ulong4)pixel >> channel_shifts(image)) & masks & (uint)keep;
}

HELPER void store_channels(image_pointer image, ulong address, uint4 channels)
{
    uint4 masks = stored_channels(image) & channel_mask(image);
    ulong4 parts = CAST(4, ulong4, channels & masks) << channel_shifts(image);
    ulong pixel = parts.x | parts.y | parts.z | parts.w;
    uint bytes = pixel_bytes(image);
    if (bytes & 1)
        *(global uchar *)address = pixel;
    else if (bytes & 4)
        *(global uint *)address = pixel;
    else if (bytes & 2)
        *(global ushort *)address = pixel;
    else
        *(global ulong *)address = pixel;
}

/* ---- From channels to values, for one pixel or four ---- */

/* A product with 1 / n is an ulp off at times. With the rest of 1 / n, it equals the quotient. */
#define RECIPROCAL(n) (float2)((float)(1.0 / n), (float)(1.0 / n - (float)(1.0 / n)))

#define DECODERS(n)                                                               \
    HELPER int##n extend_sign(image_pointer image, uint##n channels)              \
    {                                                                             \
        uint unused = 32 - channel_bits(image);                                   \
        return as_int##n(channels << unused) >> unused;                           \
    }                                                                             \
    HELPER float##n divide(int##n whole, float2 reciprocal)                       \
    {                                                                             \
        float##n x = CAST(n, float##n, whole);                                    \
        return x * reciprocal.x + x * reciprocal.y;                               \
    }                                                                             \
    HELPER float##n decode_floats(image_pointer image, uint##n channels)          \
    {                                                                             \
        bool is_byte = has_type(image, TYPES_OF_8_BITS);                          \
        if (has_type(image, UNORM_TYPES))                                         \
            return divide(as_int##n(channels),                                    \
                          is_byte ? RECIPROCAL(255) : RECIPROCAL(65535));         \
        if (image->channel_type == IMAGE_FLOAT)                                   \
            return as_float##n(channels);                                         \
        if (image->channel_type == IMAGE_HALF)                                    \
            return CAST(n, float##n, as_half##n(CAST(n, ushort##n, channels)));   \
        return fmax(divide(extend_sign(image, channels),                          \
                           is_byte ? RECIPROCAL(127) : RECIPROCAL(32767)), -1.0f); \
    }

DECODERS(4)
DECODERS(16)

/* An image with no alpha channel is opaque, and so is its border. */
HELPER float4 add_alpha(image_pointer image, float4 color)
{
    color.w = as_float(as_uint(color.w) | (as_uint(1.0f) & ~stored_channels(image).w));
    return color;
}

HELPER float4 load_floats(image_pointer image, ulong address, int keep)
{
    if (pixel_bytes(image) == 16)
        return as_float4(load_whole_vector(address, keep));
    return add_alpha(image, decode_floats(image, load_from_word(image, address, keep)));
}

/* With one branch for all four, their loads are in flight together. The caller adds alpha. */
HELPER float16 load_four_floats(image_pointer image, ulong4 at, int4 keep)
{
    if (pixel_bytes(image) == 16)
        return as_float16(
            (uint16)(load_whole_vector(at.x, keep.x), load_whole_vector(at.y, keep.y),
                     load_whole_vector(at.z, keep.z), load_whole_vector(at.w, keep.w)));
    return decode_floats(
        image, (uint16)(load_from_word(image, at.x, keep.x), load_from_word(image, at.y, keep.y),
                        load_from_word(image, at.z, keep.z), load_from_word(image, at.w, keep.w)));
}

/* The format decides on the sign, because SPIR-V does not say which function a source called. */
HELPER int4 load_integers(image_pointer image, ulong address, int keep)
{
    if (pixel_bytes(image) == 16)
        return as_int4(load_whole_vector(address, keep));
    uint sign = has_type(image, INT_TYPES) << (channel_bits(image) - 1);
    uint4 color = (load_from_word(image, address, keep) ^ sign) - sign;
    color.w |= 1 & ~stored_channels(image).w;
    return as_int4(color);
}

/* ---- From values to channels ---- */

HELPER uint4 encode(image_pointer image, float4 color)
{
    uint mask = channel_mask(image);
    if (has_type(image, UNORM_TYPES))
        return CAST(4, uint4, rint(fmin(fmax(color, 0.0f), 1.0f) * (float)mask));
    if (image->channel_type == IMAGE_FLOAT)
        return as_uint4(color);
    if (image->channel_type == IMAGE_HALF)
        return CAST(4, uint4, as_ushort4(CAST(4, half4, color)));
    float4 scaled = color == color ? color * (float)(mask / 2) : 0.0f;
    float highest = mask / 2;
    return as_uint4(CAST(4, int4, rint(fmin(fmax(scaled, -highest - 1), highest))));
}

HELPER uint4 encode(image_pointer image, int4 color)
{
    uint mask = channel_mask(image);
    if (has_type(image, INT_TYPES))
        return as_uint4(clamp(color, ~(int)(mask / 2), (int)(mask / 2)));
    return min(as_uint4(color), mask);
}

#define STORE_PIXEL(type)                                                    \
    HELPER void store_pixel(image_pointer image, ulong address, type color)  \
    {                                                                        \
        if (pixel_bytes(image) == 16)                                        \
            *(global type *)address = color;                                 \
        else                                                                 \
            store_channels(image, address, encode(image, color));            \
    }

STORE_PIXEL(float4)
STORE_PIXEL(int4)
