/*
 * An OpenCL image: a buffer (buffer.h) with a layout. Every kind of image is a box of columns, rows
 * and slices, on the same axes as the `origin` and `region` of OpenCL's calls. So the layers of a
 * 1D array are rows, and those of a 2D array are slices.
 */
#pragma once

#include "client/opencl/memory/buffer.h"
#include "proto/base/image.h"

struct image_kind {
    cl_mem_object_type type;
    uint64_t
        qualifiers; /* the XPUD_PARAM_IMAGE_ bits of a kernel's parameter, without its access */
    size_t largest[3];
};

struct image_layout {
    const struct image_kind *kind;
    cl_image_format format;
    size_t pixel_bytes;
    size_t extent[3];
    xpud_pitches pitches;      /* in the storage, which has no padding unless it is a buffer's */
    xpud_pitches host_pitches; /* at `host_pointer`; without that, the same as `pitches` */
    size_t stated_row_pitch; /* `host_pitches.row`, unless a 1D array's layers lie further apart */
};

/* A part of an image. The first axis is in bytes. */
struct image_box {
    size_t origin[3];
    size_t size[3];
};

/* Whether `handle` is a live image. */
bool image_is_valid(cl_mem handle);

/* Converts a call's pixels, which may be NULL. If the box is empty or leaves the image, it says so
 * and returns false. */
bool image_find_box(cl_mem image, const size_t *origin, const size_t *region,
                    struct image_box *box);

size_t image_box_offset(const struct image_box *box, xpud_pitches pitches);

/* Whether OpenCL's calls have a slice pitch for this kind of image. */
bool image_has_slice_pitch(const struct image_layout *layout);

/* The slice pitch that OpenCL's calls report for these pitches. */
size_t image_slice_pitch_of(const struct image_layout *layout, xpud_pitches pitches);

/* Whether OpenCL's slice pitch is the distance between this image's rows. */
bool image_is_1d_array(const struct image_layout *layout);

/* Whether a kernel's parameter is of this kind of image. */
bool image_suits_param(const struct image_layout *layout, const xpud_param_info *param);

/* Returns the argument for a kernel, whose address is still to be filled in. */
struct image_descriptor image_describe(const struct image_layout *layout);
