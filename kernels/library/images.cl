/*
 * Reading, writing and asking about images, which are plain memory. No function reaches outside an
 * image: where OpenCL leaves that undefined, a read gives the nearest pixel and a write is dropped,
 * as programs expect of a GPU.
 *
 * Every kind of image is treated as one of three dimensions. `axes` says how many of them a sampler
 * applies to, and the next one counts an array's layers.
 */
#include "pixels.h"

#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

/* The shared passes replace these, and those of DESCRIPTOR below, with casts. */
PURE uint __xpud_handle_of_sampler(sampler_t sampler);

/* ---- Whole coordinates ---- */

HELPER int nearest_inside(int index, int size)
{
    return max(min(index, size - 1), 0);
}

/* All ones, unless the sampler gives the border's colour for this index. */
HELPER int keeps(uint sampler, int index, int size)
{
    return -(((sampler & SAMPLER_ADDRESS_MASK) != SAMPLER_CLAMP) | ((uint)index < (uint)size));
}

HELPER int keeps(image_pointer image, uint axes, uint sampler, int3 at)
{
    return keeps(sampler, at.x, image->width) &
           (axes > 1 ? keeps(sampler, at.y, image->height) : -1) &
           (axes > 2 ? keeps(sampler, at.z, image->depth) : -1);
}

/* The address of a row. `used` counts the coordinates that the kind of image has. */
HELPER ulong exact_row(image_pointer image, uint used, uint y, uint z)
{
    uint index = (used > 1 ? y : 0) + (used > 2 ? z * image->slice_rows : 0);
    return image->address + (ulong)index * image->row_pitch;
}

HELPER ulong nearest_row(image_pointer image, uint used, int y, int z)
{
    return exact_row(image, used, nearest_inside(y, image->height), nearest_inside(z, image->depth));
}

HELPER bool is_inside(image_pointer image, uint used, int3 at)
{
    return keeps(image, used, SAMPLER_CLAMP, at);
}

/* ---- Coordinates that are floats ---- */

/* In pixels, and within one repetition of the image. */
HELPER float position(uint sampler, float coordinate, int size)
{
    uint mode = sampler & SAMPLER_ADDRESS_MASK;
    if (!(sampler & SAMPLER_NORMALIZED))
        return coordinate;
    if (mode == SAMPLER_REPEAT)
        coordinate -= floor(coordinate);
    else if (mode == SAMPLER_MIRRORED_REPEAT)
        coordinate = fabs(coordinate - 2 * rint(0.5f * coordinate));
    return coordinate * size;
}

/* Takes a whole number, an infinity or a NaN. The next index does not overflow either. */
HELPER int to_index(float whole)
{
    return (int)fmin(fmax(whole, -2.0f), 0x1p30f);
}

/* For an index that is at most one image away. */
HELPER int wrap(uint sampler, int index, int size)
{
    if ((sampler & SAMPLER_ADDRESS_MASK) != SAMPLER_REPEAT)
        return index;
    return index < 0 ? index + size : index >= size ? index - size : index;
}

HELPER int nearest_index(bool is_sampled, uint sampler, float coordinate, int size)
{
    if (!is_sampled)
        return to_index(rint(coordinate));
    return wrap(sampler, to_index(floor(position(sampler, coordinate, size))), size);
}

HELPER int3 nearest_pixel(image_pointer image, uint axes, uint sampler, float3 at)
{
    return (int3)(nearest_index(true, sampler, at.x, image->width),
                  nearest_index(axes > 1, sampler, at.y, image->height),
                  nearest_index(axes > 2, sampler, at.z, image->depth));
}

HELPER int3 nearest_pixel(image_pointer image, uint axes, uint sampler, int3 at)
{
    return at;
}

/* ---- The linear filter ---- */

/* The two pixels that a coordinate lies between. */
struct neighbours {
    int first, second;
    int keep_first, keep_second;
    float weight; /* of the second */
};

HELPER struct neighbours find_neighbours(bool is_sampled, uint sampler, float coordinate, int size)
{
    if (!is_sampled) {
        int layer = to_index(rint(coordinate));
        return (struct neighbours){layer, layer, -1, -1, 0};
    }
    float scaled = position(sampler, coordinate, size);
    float centred = scaled - 0.5f;
    int index = to_index(floor(centred));
    int first = wrap(sampler, index, size);
    int second = wrap(sampler, index + 1, size);
    return (struct neighbours){first, second, keeps(sampler, first, size),
                               keeps(sampler, second, size), centred - floor(centred)};
}

HELPER float4 filter_slice(image_pointer image, uint axes, uint used, struct neighbours x,
                           struct neighbours y, int z, int keep_slice)
{
    ulong2 rows =
        (ulong2)(nearest_row(image, used, y.first, z), nearest_row(image, used, y.second, z));
    uint2 xs =
        (uint2)(nearest_inside(x.first, image->width), nearest_inside(x.second, image->width));
    int4 keep = (int4)(x.keep_first & y.keep_first, x.keep_second & y.keep_first,
                       x.keep_first & y.keep_second, x.keep_second & y.keep_second);
    return blend_pixels(format_of(image), axes > 1, rows, xs, keep & keep_slice,
                        (float2)(x.weight, y.weight));
}

HELPER float4 filter(image_pointer image, uint axes, uint used, uint sampler, float3 at)
{
    struct neighbours x = find_neighbours(true, sampler, at.x, image->width);
    struct neighbours y = find_neighbours(axes > 1, sampler, at.y, image->height);
    struct neighbours z = find_neighbours(axes > 2, sampler, at.z, image->depth);
    float4 color = filter_slice(image, axes, used, x, y, z.first, z.keep_first);
    if (axes < 3)
        return color;
    return blend(color, filter_slice(image, axes, used, x, y, z.second, z.keep_second), z.weight);
}

/* ---- Reading. Only floats are filtered, and only at coordinates that are floats. ---- */

HELPER float4 read_floats(image_pointer image, uint axes, uint used, uint sampler, int3 at)
{
    return read_float_pixel(format_of(image), nearest_row(image, used, at.y, at.z),
                            nearest_inside(at.x, image->width), keeps(image, axes, sampler, at));
}

HELPER float4 read_floats(image_pointer image, uint axes, uint used, uint sampler, float3 at)
{
    if (sampler & SAMPLER_LINEAR)
        return filter(image, axes, used, sampler, at);
    return read_floats(image, axes, used, sampler, nearest_pixel(image, axes, sampler, at));
}

HELPER int4 read_integers(image_pointer image, uint axes, uint used, uint sampler, int3 at)
{
    return read_integer_pixel(format_of(image), nearest_row(image, used, at.y, at.z),
                              nearest_inside(at.x, image->width), keeps(image, axes, sampler, at));
}

HELPER int4 read_integers(image_pointer image, uint axes, uint used, uint sampler, float3 at)
{
    return read_integers(image, axes, used, sampler, nearest_pixel(image, axes, sampler, at));
}

/* ---- The functions of each kind of image ---- */

/* The width of the vector that holds so many coordinates, and that vector as one of three lanes. */
#define WIDTH_1
#define WIDTH_2 2
#define WIDTH_3 4
#define COORDINATES(scalar, used) JOIN(scalar, WIDTH_##used)
#define THREE_1(scalar, at) (scalar##3)(at, 0, 0)
#define THREE_2(scalar, at) (scalar##3)(at, 0)
#define THREE_3(scalar, at) at.xyz

#define DESCRIPTOR(access, kind) __xpud_handle_of_##access##_##kind(image)

/* Each result's suffix and type, the function that reads it, and the type that is stored. */
#define EACH_COLOR(define, ...)                           \
    define(f, float4, read_floats, float4, __VA_ARGS__)   \
    define(h, half4, read_floats, float4, __VA_ARGS__)    \
    define(i, int4, read_integers, int4, __VA_ARGS__)     \
    define(ui, uint4, read_integers, int4, __VA_ARGS__)

#define SAMPLE(suffix, color, read, stored, kind, axes, used, scalar)                        \
    BUILTIN color read_image##suffix(read_only kind image, sampler_t sampler,                \
                                     COORDINATES(scalar, used) at)                           \
    {                                                                                        \
        return CAST(4, color,                                                                \
                    read(DESCRIPTOR(ro, kind), axes, used, __xpud_handle_of_sampler(sampler), \
                         THREE_##used(scalar, at)));                                         \
    }

#define READ(suffix, color, read, stored, kind, used, access, qualifier)                         \
    BUILTIN color read_image##suffix(qualifier kind image, COORDINATES(int, used) at)            \
    {                                                                                            \
        return CAST(4, color, read(DESCRIPTOR(access, kind), 1, used, 0, THREE_##used(int, at))); \
    }

#define WRITE(suffix, color, read, stored, kind, used, access, qualifier)                          \
    BUILTIN void write_image##suffix(qualifier kind image, COORDINATES(int, used) at, color value) \
    {                                                                                              \
        image_pointer target = DESCRIPTOR(access, kind);                                           \
        int3 place = THREE_##used(int, at);                                                        \
        if (is_inside(target, used, place))                                                        \
            write_pixel(format_of(target), exact_row(target, used, place.y, place.z), place.x,     \
                        CAST(4, stored, value));                                                   \
    }

#define QUERY(access, qualifier, kind, type, name, expression) \
    BUILTIN type get_image_##name(qualifier kind image)        \
    {                                                          \
        image_pointer it = DESCRIPTOR(access, kind);           \
        return expression;                                     \
    }

#define DECLARE(access, qualifier, kind) \
    PURE image_pointer __xpud_handle_of_##access##_##kind(qualifier kind image);

#define EACH_ACCESS(define, ...)         \
    define(ro, read_only, __VA_ARGS__)   \
    define(wo, write_only, __VA_ARGS__)  \
    define(rw, read_write, __VA_ARGS__)

#define WITHOUT_SAMPLER(kind, used)                                                       \
    EACH_ACCESS(DECLARE, kind)                                                            \
    EACH_ACCESS(QUERY, kind, int, width, it->width)                                       \
    EACH_ACCESS(QUERY, kind, int, channel_order, IMAGE_OPENCL_BASE + it->order)           \
    EACH_ACCESS(QUERY, kind, int, channel_data_type, IMAGE_OPENCL_BASE + it->channel_type) \
    EACH_COLOR(READ, kind, used, ro, read_only)                                           \
    EACH_COLOR(READ, kind, used, rw, read_write)                                          \
    EACH_COLOR(WRITE, kind, used, wo, write_only)                                         \
    EACH_COLOR(WRITE, kind, used, rw, read_write)

#define WITH_SAMPLER(kind, axes, used)         \
    WITHOUT_SAMPLER(kind, used)                \
    EACH_COLOR(SAMPLE, kind, axes, used, int)  \
    EACH_COLOR(SAMPLE, kind, axes, used, float)

WITHOUT_SAMPLER(image1d_buffer_t, 1)
WITH_SAMPLER(image1d_t, 1, 1)
WITH_SAMPLER(image1d_array_t, 1, 2)
WITH_SAMPLER(image2d_t, 2, 2)
WITH_SAMPLER(image2d_array_t, 2, 3)
WITH_SAMPLER(image3d_t, 3, 3)

EACH_ACCESS(QUERY, image1d_array_t, size_t, array_size, it->height)
EACH_ACCESS(QUERY, image2d_t, int, height, it->height)
EACH_ACCESS(QUERY, image2d_t, int2, dim, ((int2)(it->width, it->height)))
EACH_ACCESS(QUERY, image2d_array_t, int, height, it->height)
EACH_ACCESS(QUERY, image2d_array_t, int2, dim, ((int2)(it->width, it->height)))
EACH_ACCESS(QUERY, image2d_array_t, size_t, array_size, it->depth)
EACH_ACCESS(QUERY, image3d_t, int, height, it->height)
EACH_ACCESS(QUERY, image3d_t, int, depth, it->depth)
EACH_ACCESS(QUERY, image3d_t, int4, dim, ((int4)(it->width, it->height, it->depth, 0)))

/* ---- cl_intel_subgroups: each lane takes a word from each of n rows, and x counts bytes ---- */

HELPER uint read_word(image_pointer image, int2 at)
{
    int bytes = pixel_bytes(format_of(image));
    uint word = 0;
    for (int i = 0; i < 4; i++) {
        int x = at.x + 4 * get_sub_group_local_id() + i;
        ulong pixel = nearest_row(image, 2, at.y, 0) +
                      (ulong)nearest_inside(x / bytes, image->width) * bytes;
        word |= ((const global uchar *)pixel)[x & (bytes - 1)] << 8 * i;
    }
    return word;
}

HELPER void write_word(image_pointer image, int2 at, uint word)
{
    for (int i = 0; i < 4; i++) {
        uint x = at.x + 4 * get_sub_group_local_id() + i;
        if (is_inside(image, 2, (int3)(x / pixel_bytes(format_of(image)), at.y, 0)))
            ((global uchar *)exact_row(image, 2, at.y, 0))[x] = word >> 8 * i;
    }
}

#define BLOCK_READ(n, access, qualifier)                                                 \
    BUILTIN uint##n intel_sub_group_block_read##n(qualifier image2d_t image, int2 at)    \
    {                                                                                    \
        uint##n words;                                                                   \
        for (int i = 0; i < vec_step(words); i++, at.y++)                                \
            ((private uint *)&words)[i] = read_word(DESCRIPTOR(access, image2d_t), at);  \
        return words;                                                                    \
    }

#define BLOCK_WRITE(n, access, qualifier)                                                          \
    BUILTIN void intel_sub_group_block_write##n(qualifier image2d_t image, int2 at, uint##n words) \
    {                                                                                              \
        for (int i = 0; i < vec_step(words); i++, at.y++)                                          \
            write_word(DESCRIPTOR(access, image2d_t), at, ((private uint *)&words)[i]);            \
    }

#define BLOCKS(n)                 \
    BLOCK_READ(n, ro, read_only)  \
    BLOCK_READ(n, rw, read_write) \
    BLOCK_WRITE(n, wo, write_only) \
    BLOCK_WRITE(n, rw, read_write)

BLOCKS()
BLOCKS(2)
BLOCKS(4)
BLOCKS(8)
