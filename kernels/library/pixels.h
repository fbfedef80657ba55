/*
 * Loads and stores an image's pixels. The format is known only at the launch, and a kernel may read
 * in dozens of places. So each place has a short branch for each of the commonest formats, in which
 * the format is a constant and the code below folds to a load and a conversion. For any other
 * format it calls one copy of that code. All work-items take the same branch.
 *
 * A pixel's `channels` are red, green, blue and alpha, each as it is stored, in a lane's low bits.
 */
#pragma once

#include "library.h"

#include "../../proto/base/image.h"

typedef const private struct image_descriptor *image_pointer;

/* ---- Formats ---- */

#define EACH_COMMON_INTEGER_FORMAT(define)                               \
    define(IMAGE_FORMAT(RGBA, UINT32)) define(IMAGE_FORMAT(RGBA, UINT8)) \
        define(IMAGE_FORMAT(R, UINT32)) define(IMAGE_FORMAT(R, UINT8))

HELPER uint format_of(image_pointer image)
{
    return image->order | image->channel_type << 8;
}

/* Channel orders differ in their low five bits, as do channel types, so a uint is a set of them. */
#define ONLY(code) (1U << (IMAGE_##code & 31))

#define TYPES_OF_8_BITS (ONLY(SNORM8) | ONLY(UNORM8) | ONLY(INT8) | ONLY(UINT8))
#define TYPES_OF_32_BITS (ONLY(INT32) | ONLY(UINT32) | ONLY(FLOAT))
#define UNORM_TYPES (ONLY(UNORM8) | ONLY(UNORM16))
#define INT_TYPES (ONLY(INT8) | ONLY(INT16) | ONLY(INT32))

HELPER uint has_type(uint format, uint types)
{
    return types >> (format >> 8 & 31) & 1;
}

HELPER uint has_order(uint format, uint orders)
{
    return orders >> (format & 31) & 1;
}

HELPER uint has_alpha(uint format)
{
    return has_order(format, ~(ONLY(R) | ONLY(RG)));
}

HELPER uint channel_bits(uint format)
{
    return 8 << (has_type(format, ~TYPES_OF_8_BITS) + has_type(format, TYPES_OF_32_BITS));
}

HELPER uint pixel_bytes(uint format)
{
    return channel_bits(format) / 8 << (has_order(format, ~ONLY(R)) + has_alpha(format));
}

HELPER uint channel_mask(uint format)
{
    return UINT_MAX >> (32 - channel_bits(format));
}

/* 0 for a channel that is not stored. */
HELPER uint4 channel_masks(uint format)
{
    uint4 is_stored = (uint4)(1, has_order(format, ~ONLY(R)), (uint2)has_alpha(format));
    return -is_stored & channel_mask(format);
}

/* Where red, green, blue and alpha are in a pixel, as one byte of a table. */
#define PLACES(order, r, g, b, a) ((ulong)(r | g << 2 | b << 4 | a << 6) << 8 * (IMAGE_##order & 7))

/* The bit at which each channel starts, in a pixel of up to 8 bytes. */
HELPER ulong4 channel_shifts(uint format)
{
    ulong table = PLACES(RG, 0, 1, 0, 0) | PLACES(RGBA, 0, 1, 2, 3) | PLACES(BGRA, 2, 1, 0, 3) |
                  PLACES(ARGB, 1, 2, 3, 0) | PLACES(ABGR, 3, 2, 1, 0);
    uint places = table >> 8 * (format & 7);
    return CAST(4, ulong4, ((uint4)places >> (uint4)(0, 2, 4, 6) & 3) * channel_bits(format));
}

/* ---- Memory. A pixel is one access, given by its row's address and its index there. ---- */

#define PIXEL(type) ((global type *)row)[x]

HELPER uint4 load_channels(uint format, ulong row, uint x)
{
    uint bytes = pixel_bytes(format);
    if (bytes == 16)
        return PIXEL(uint4);
    if (bytes == 8)
        return CAST(4, uint4, (ulong4)(PIXEL(ulong)) >> channel_shifts(format)) &
               channel_masks(format);
    uint pixel = bytes == 1 ? PIXEL(uchar) : bytes == 2 ? PIXEL(ushort) : PIXEL(uint);
    return (uint4)pixel >> CAST(4, uint4, channel_shifts(format)) & channel_masks(format);
}

HELPER void store_channels(uint format, ulong row, uint x, uint4 channels)
{
    uint bytes = pixel_bytes(format);
    if (bytes == 16) {
        PIXEL(uint4) = channels;
        return;
    }
    ulong4 parts = CAST(4, ulong4, channels & channel_masks(format)) << channel_shifts(format);
    ulong pixel = parts.x | parts.y | parts.z | parts.w;
    if (bytes == 1)
        PIXEL(uchar) = pixel;
    else if (bytes == 2)
        PIXEL(ushort) = pixel;
    else if (bytes == 4)
        PIXEL(uint) = pixel;
    else
        PIXEL(ulong) = pixel;
}

/* ---- Between channels and values ---- */

HELPER int4 extend_sign(uint format, uint4 channels)
{
    uint unused = 32 - channel_bits(format);
    return as_int4(channels << unused) >> unused;
}

/* A product with 1 / n is an ulp off at times. With the rest of 1 / n, it equals the quotient. */
#define RECIPROCAL(n) (float2)((float)(1.0 / n), (float)(1.0 / n - (float)(1.0 / n)))

HELPER float4 divide(int4 whole, float2 reciprocal)
{
    float4 x = CAST(4, float4, whole);
    return x * reciprocal.x + x * reciprocal.y;
}

HELPER float4 decode_floats(uint format, uint4 channels)
{
    bool is_byte = has_type(format, TYPES_OF_8_BITS);
    if (has_type(format, UNORM_TYPES))
        return divide(as_int4(channels), is_byte ? RECIPROCAL(255) : RECIPROCAL(65535));
    if (has_type(format, ONLY(FLOAT)))
        return as_float4(channels);
    if (has_type(format, ONLY(HALF)))
        return CAST(4, float4, as_half4(CAST(4, ushort4, channels)));
    float2 reciprocal = is_byte ? RECIPROCAL(127) : RECIPROCAL(32767);
    return fmax(divide(extend_sign(format, channels), reciprocal), -1.0f);
}

/* `keep` is all ones, or 0 for the border. With no alpha channel, that is opaque too. */
HELPER float4 load_floats(uint format, ulong row, uint x, int keep)
{
    float4 color = decode_floats(format, load_channels(format, row, x) & (uint)keep);
    return (float4)(color.xyz, has_alpha(format) ? color.w : 1);
}

/* The format decides on the sign, because SPIR-V does not say which function a source called. */
HELPER int4 load_integers(uint format, ulong row, uint x, int keep)
{
    uint4 channels = load_channels(format, row, x) & (uint)keep;
    int4 color = has_type(format, INT_TYPES) ? extend_sign(format, channels) : as_int4(channels);
    return (int4)(color.xyz, has_alpha(format) ? color.w : 1);
}

HELPER uint4 encode(uint format, float4 color)
{
    uint mask = channel_mask(format);
    if (has_type(format, UNORM_TYPES))
        return as_uint4(CAST(4, int4, rint(fmin(fmax(color, 0.0f), 1.0f) * (float)mask)));
    if (has_type(format, ONLY(FLOAT)))
        return as_uint4(color);
    if (has_type(format, ONLY(HALF)))
        return CAST(4, uint4, as_ushort4(CAST(4, half4, color)));
    float highest = mask / 2;
    float4 scaled = color == color ? color * highest : 0.0f;
    return as_uint4(CAST(4, int4, rint(fmin(fmax(scaled, -highest - 1), highest))));
}

HELPER uint4 encode(uint format, int4 color)
{
    uint mask = channel_mask(format);
    if (has_type(format, INT_TYPES))
        return as_uint4(clamp(color, ~(int)(mask / 2), (int)(mask / 2)));
    return min(as_uint4(color), mask);
}

/* ---- Choosing by the format ---- */

/* Not inlined. daemon/codegen/nvptx/nvptx.c says what may be passed to such a function. */
#define SHARED static __attribute__((noinline))

SHARED float4 load_any_floats(uint format, ulong row, uint x, int keep)
{
    return load_floats(format, row, x, keep);
}

SHARED int4 load_any_integers(uint format, ulong row, uint x, int keep)
{
    return load_integers(format, row, x, keep);
}

SHARED void store_any_floats(uint format, ulong row, uint x, float r, float g, float b, float a)
{
    store_channels(format, row, x, encode(format, (float4)(r, g, b, a)));
}

SHARED void store_any_integers(uint format, ulong row, uint x, int r, int g, int b, int a)
{
    store_channels(format, row, x, encode(format, (int4)(r, g, b, a)));
}

#define LOAD_FLOATS(common) \
    case common:            \
        return load_floats(common, row, x, keep);

HELPER float4 read_float_pixel(uint format, ulong row, uint x, int keep)
{
    switch (format) {
        IMAGE_EACH_COMMON_FLOAT_FORMAT(LOAD_FLOATS)
    }
    return load_any_floats(format, row, x, keep);
}

#define LOAD_INTEGERS(common) \
    case common:              \
        return load_integers(common, row, x, keep);

HELPER int4 read_integer_pixel(uint format, ulong row, uint x, int keep)
{
    switch (format) {
        EACH_COMMON_INTEGER_FORMAT(LOAD_INTEGERS)
    }
    return load_any_integers(format, row, x, keep);
}

HELPER float4 blend(float4 first, float4 second, float weight)
{
    return first * (1 - weight) + second * weight;
}

#define BLEND_ROW(load, format, row, keep) \
    blend(load(format, row, xs.x, keep.x), load(format, row, xs.y, keep.y), weights.x)

#define BLEND_SQUARE(load, format)                                             \
    (has_two_rows ? blend(BLEND_ROW(load, format, rows.x, keep.lo),            \
                          BLEND_ROW(load, format, rows.y, keep.hi), weights.y) \
                  : BLEND_ROW(load, format, rows.x, keep.lo))

#define BLEND_COMMON(common) \
    case common:             \
        return BLEND_SQUARE(load_floats, common);

/* Blends two pixels of each row. With one branch for all, their loads are in flight together. */
HELPER float4 blend_pixels(uint format, bool has_two_rows, ulong2 rows, uint2 xs, int4 keep,
                           float2 weights)
{
    switch (format) {
        IMAGE_EACH_COMMON_FLOAT_FORMAT(BLEND_COMMON)
    }
    return BLEND_SQUARE(load_any_floats, format);
}

#define STORE(common) \
    case common:      \
        return store_channels(common, row, x, encode(common, color));

HELPER void write_pixel(uint format, ulong row, uint x, float4 color)
{
    switch (format) {
        IMAGE_EACH_COMMON_FLOAT_FORMAT(STORE)
    }
    store_any_floats(format, row, x, color.x, color.y, color.z, color.w);
}

HELPER void write_pixel(uint format, ulong row, uint x, int4 color)
{
    switch (format) {
        EACH_COMMON_INTEGER_FORMAT(STORE)
    }
    store_any_integers(format, row, x, color.x, color.y, color.z, color.w);
}
