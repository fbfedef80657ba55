#include "client/opencl/memory/image.h"

#include <stdlib.h>
#include <string.h>

#include "client/opencl/context/context.h"
#include "client/opencl/memory/image_format.h"
#include "client/opencl/platform/answer.h"
#include "client/opencl/platform/features.h"
#include "proto/base/util.h"

#define SHAPE_QUALIFIERS                                                                        \
    (XPUD_PARAM_IMAGE_1D | XPUD_PARAM_IMAGE_2D | XPUD_PARAM_IMAGE_3D | XPUD_PARAM_IMAGE_ARRAY | \
     XPUD_PARAM_IMAGE_BUFFER)

static const struct image_kind kinds[] = {
    {CL_MEM_OBJECT_IMAGE1D, XPUD_PARAM_IMAGE_1D, {MAX_IMAGE_SIDE, 1, 1}},
    {CL_MEM_OBJECT_IMAGE1D_BUFFER,
     XPUD_PARAM_IMAGE_1D | XPUD_PARAM_IMAGE_BUFFER,
     {MAX_IMAGE_BUFFER_PIXELS, 1, 1}},
    {CL_MEM_OBJECT_IMAGE1D_ARRAY,
     XPUD_PARAM_IMAGE_1D | XPUD_PARAM_IMAGE_ARRAY,
     {MAX_IMAGE_SIDE, MAX_IMAGE_LAYERS, 1}},
    {CL_MEM_OBJECT_IMAGE2D, XPUD_PARAM_IMAGE_2D, {MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, 1}},
    {CL_MEM_OBJECT_IMAGE2D_ARRAY,
     XPUD_PARAM_IMAGE_2D | XPUD_PARAM_IMAGE_ARRAY,
     {MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, MAX_IMAGE_LAYERS}},
    {CL_MEM_OBJECT_IMAGE3D,
     XPUD_PARAM_IMAGE_3D,
     {MAX_IMAGE_SIDE_3D, MAX_IMAGE_SIDE_3D, MAX_IMAGE_SIDE_3D}},
};

/* ---- Layout ---- */

static const struct image_kind *find_kind(cl_mem_object_type type)
{
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if (kinds[i].type == type)
            return &kinds[i];
    }
    return NULL;
}

static size_t count_dimensions(const struct image_layout *layout)
{
    if (layout->kind->qualifiers & XPUD_PARAM_IMAGE_1D)
        return 1;
    return layout->kind->qualifiers & XPUD_PARAM_IMAGE_2D ? 2 : 3;
}

static bool is_array(const struct image_layout *layout)
{
    return layout->kind->qualifiers & XPUD_PARAM_IMAGE_ARRAY;
}

bool image_is_valid(cl_mem handle)
{
    return object_is(handle, OBJECT_BUFFER) && handle->image;
}

bool image_find_box(cl_mem image, const size_t *origin, const size_t *region, struct image_box *box)
{
    const struct image_layout *layout = image->image;
    if (!origin || !region)
        return false;
    for (size_t axis = 0; axis < 3; axis++) {
        size_t extent = layout->extent[axis];
        if (region[axis] == 0 || origin[axis] > extent || region[axis] > extent - origin[axis]) {
            context_explain(
                image->context,
                "a region of %zu pixels from %zu on axis %zu is %s the image, which has %zu",
                region[axis], origin[axis], axis, region[axis] ? "not inside" : "no part of",
                extent);
            return false;
        }
    }
    *box = (struct image_box){{origin[0] * layout->pixel_bytes, origin[1], origin[2]},
                              {region[0] * layout->pixel_bytes, region[1], region[2]}};
    return true;
}

size_t image_box_offset(const struct image_box *box, xpud_pitches pitches)
{
    return box->origin[0] + box->origin[1] * pitches.row + box->origin[2] * pitches.slice;
}

bool image_has_slice_pitch(const struct image_layout *layout)
{
    return is_array(layout) || count_dimensions(layout) == 3;
}

bool image_is_1d_array(const struct image_layout *layout)
{
    return layout->kind->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
}

size_t image_slice_pitch_of(const struct image_layout *layout, xpud_pitches pitches)
{
    if (!image_has_slice_pitch(layout))
        return 0;
    return image_is_1d_array(layout) ? pitches.row : pitches.slice;
}

bool image_suits_param(const struct image_layout *layout, const xpud_param_info *param)
{
    return (param->qualifiers & SHAPE_QUALIFIERS) == layout->kind->qualifiers;
}

struct image_descriptor image_describe(const struct image_layout *layout)
{
    return (struct image_descriptor){
        .row_pitch = (uint32_t)layout->pitches.row,
        .width = (uint32_t)layout->extent[0],
        .height = (uint16_t)layout->extent[1],
        .depth = (uint16_t)layout->extent[2],
        .slice_rows = (uint16_t)layout->extent[1],
        .order = (uint8_t)(layout->format.image_channel_order - IMAGE_OPENCL_BASE),
        .channel_type = (uint8_t)(layout->format.image_channel_data_type - IMAGE_OPENCL_BASE),
    };
}

/* ---- Checking a description ---- */

static cl_int plan_extent(cl_context context, struct image_layout *layout,
                          const cl_image_desc *description)
{
    static const char *const sides[] = {"a width", "a height", "a depth"};
    const size_t sizes[] = {description->image_width, description->image_height,
                            description->image_depth};
    size_t dimensions = count_dimensions(layout);
    for (size_t axis = 0; axis < 3; axis++)
        layout->extent[axis] = axis < dimensions ? sizes[axis] : 1;
    if (is_array(layout))
        layout->extent[dimensions] = description->image_array_size;
    for (size_t axis = 0; axis < 3; axis++) {
        size_t extent = layout->extent[axis];
        if (extent == 0 || extent > layout->kind->largest[axis])
            return context_refuse(context,
                                  extent ? CL_INVALID_IMAGE_SIZE : CL_INVALID_IMAGE_DESCRIPTOR,
                                  "this kind of image can have %s of 1 to %zu, not %zu",
                                  axis < dimensions ? sides[axis] : "an array size",
                                  layout->kind->largest[axis], extent);
    }
    size_t row_bytes = layout->extent[0] * layout->pixel_bytes;
    layout->pitches = (xpud_pitches){row_bytes, row_bytes * layout->extent[1]};
    return CL_SUCCESS;
}

/* Sets `host_pitches` to those of the program's memory or buffer. False if they are not valid. */
static bool plan_pitches(struct image_layout *layout, const cl_image_desc *description)
{
    size_t row = description->image_row_pitch ? description->image_row_pitch : layout->pitches.row;
    size_t slice = image_has_slice_pitch(layout) ? description->image_slice_pitch : 0;
    if (row < layout->pitches.row || row % layout->pixel_bytes || slice % row)
        return false;
    layout->stated_row_pitch = row;
    if (image_is_1d_array(layout) && slice) {
        row = slice;
        slice = 0;
    }
    size_t least_slice;
    if (__builtin_mul_overflow(row, layout->extent[1], &least_slice))
        return false;
    layout->host_pitches = (xpud_pitches){row, slice ? slice : least_slice};
    size_t bytes;
    return layout->host_pitches.slice >= least_slice &&
           !__builtin_mul_overflow(layout->host_pitches.slice, layout->extent[2], &bytes);
}

static cl_int plan_layout(cl_context context, struct image_layout *layout,
                          const cl_image_format *format, const cl_image_desc *description)
{
    cl_int error = image_format_check(context, format);
    if (error)
        return error;
    *layout = (struct image_layout){
        .kind = description ? find_kind(description->image_type) : NULL,
        .format = *format,
        .pixel_bytes = image_format_pixel_bytes(*format),
    };
    if (!layout->kind)
        return CL_INVALID_IMAGE_DESCRIPTOR;
    if (description->num_mip_levels || description->num_samples)
        return context_refuse(context, CL_INVALID_IMAGE_DESCRIPTOR, "%s images are not supported",
                              description->num_mip_levels ? "mipmapped" : "multisampled");
    error = plan_extent(context, layout, description);
    if (error)
        return error;
    if (plan_pitches(layout, description))
        return CL_SUCCESS;
    return context_refuse(context, CL_INVALID_IMAGE_DESCRIPTOR,
                          "a row pitch of %zu and a slice pitch of %zu do not suit the image",
                          description->image_row_pitch, description->image_slice_pitch);
}

/* Checks the buffer whose memory an image is to use. */
static cl_int check_parent(cl_context context, cl_mem_flags flags,
                           const struct image_layout *layout, cl_mem parent)
{
    bool is_2d = layout->kind->type == CL_MEM_OBJECT_IMAGE2D;
    /* One image may only view another as sRGB or depth, or the other way round. We lack both. */
    if (is_2d && image_is_valid(parent))
        return context_refuse(context, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                              "an image that views another image is not supported");
    if ((!is_2d && layout->kind->type != CL_MEM_OBJECT_IMAGE1D_BUFFER) ||
        !buffer_is_valid(parent) || parent->context != context)
        return CL_INVALID_IMAGE_DESCRIPTOR;
    if (!buffer_flags_suit_parent(flags, parent))
        return CL_INVALID_VALUE;
    if ((is_2d || parent->uses_svm) && (uintptr_t)parent->host_pointer % layout->pixel_bytes)
        return context_refuse(context, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                              "an image's buffer must be aligned to its pixels of %zu bytes",
                              layout->pixel_bytes);
    if (layout->host_pitches.slice > parent->size)
        return context_refuse(context, CL_INVALID_IMAGE_DESCRIPTOR,
                              "an image of %zu bytes does not fit in its buffer of %zu",
                              (size_t)layout->host_pitches.slice, parent->size);
    if (layout->host_pitches.row > UINT32_MAX)
        return context_refuse(context, CL_INVALID_IMAGE_SIZE,
                              "an image's row pitch must be less than 4 GiB");
    return CL_SUCCESS;
}

static cl_int check_memory(cl_context context, cl_mem_flags flags,
                           const struct image_layout *layout, const cl_image_desc *description,
                           const void *host_pointer)
{
    bool has_parent = description->mem_object || layout->kind->type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
    cl_int error =
        has_parent ? check_parent(context, flags, layout, description->mem_object) : CL_SUCCESS;
    if (error)
        return error;
    if (!buffer_flags_suit_pointer(flags, host_pointer))
        return CL_INVALID_HOST_PTR;
    bool has_pitches = description->image_row_pitch ||
                       (description->image_slice_pitch && image_has_slice_pitch(layout));
    if (has_pitches && !has_parent && !host_pointer)
        return CL_INVALID_IMAGE_DESCRIPTOR;
    return buffer_check_size(context, "an image", layout->pitches.slice * layout->extent[2])
               ? CL_SUCCESS
               : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

/* ---- Making ---- */

/* Makes the image's own storage from `pixels`, which may be NULL and have the host's pitches. */
static cl_int create_storage(cl_mem image, char *pixels)
{
    const struct image_layout *layout = image->image;
    xpud_pitches given = layout->host_pitches;
    if (!pixels || given.slice == layout->pitches.slice)
        return buffer_create_storage(image, pixels);
    char *packed = malloc(image->size);
    if (!packed)
        return CL_OUT_OF_HOST_MEMORY;
    char *end = packed;
    for (size_t slice = 0; slice < layout->extent[2]; slice++) {
        for (size_t row = 0; row < layout->extent[1]; row++)
            end = mempcpy(end, pixels + slice * given.slice + row * given.row, layout->pitches.row);
    }
    cl_int error = buffer_create_storage(image, packed);
    free(packed);
    return error;
}

/* Gives the image in `made` even if it is only half built. */
static cl_int image_new(cl_context context, cl_mem_flags flags, struct image_layout layout,
                        cl_mem parent, char *host_pointer, cl_mem *made)
{
    if (parent)
        layout.pitches = layout.host_pitches;
    size_t size = layout.pitches.slice * layout.extent[2];
    cl_mem image = *made =
        parent ? buffer_new_part(parent, flags, 0, size) : buffer_new(context, flags, size);
    if (!image || !(image->image = malloc(sizeof layout)))
        return CL_OUT_OF_HOST_MEMORY;
    *image->image = layout;
    if (parent)
        return CL_SUCCESS;
    cl_int error = create_storage(image, host_pointer);
    if (flags & CL_MEM_USE_HOST_PTR) {
        image->host_pointer = host_pointer;
    } else {
        image->image->host_pitches = layout.pitches;
        image->image->stated_row_pitch = layout.pitches.row;
    }
    return error;
}

cl_mem clCreateImageWithProperties(cl_context context, const cl_mem_properties *properties,
                                   cl_mem_flags flags, const cl_image_format *image_format,
                                   const cl_image_desc *image_desc, void *host_ptr,
                                   cl_int *errcode_ret)
{
    if (object_is(context, OBJECT_CONTEXT) && !context_has_images(context))
        return object_or_error(
            NULL,
            context_refuse(context, CL_INVALID_OPERATION, "no device of the context has images"),
            errcode_ret);
    struct image_layout layout;
    cl_mem image = NULL;
    cl_int error = buffer_check_creation(context, properties, flags);
    if (!error)
        error = plan_layout(context, &layout, image_format, image_desc);
    if (!error)
        error = check_memory(context, flags, &layout, image_desc, host_ptr);
    if (!error)
        error = image_new(context, flags, layout, image_desc->mem_object, host_ptr, &image);
    if (error) {
        object_unref(image);
        return object_or_error(NULL, error, errcode_ret);
    }
    image->has_property_list = properties != NULL;
    return object_or_error(image, CL_SUCCESS, errcode_ret);
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *image_format,
                     const cl_image_desc *image_desc, void *host_ptr, cl_int *errcode_ret)
{
    return clCreateImageWithProperties(context, NULL, flags, image_format, image_desc, host_ptr,
                                       errcode_ret);
}

/* OpenCL 1.1's calls have one error for every wrong size or pitch. */
static cl_mem create_as_in_1_1(cl_context context, cl_mem_flags flags,
                               const cl_image_format *format, const cl_image_desc *description,
                               void *host_pointer, cl_int *errcode_ret)
{
    cl_int error;
    cl_mem image = clCreateImage(context, flags, format, description, host_pointer, &error);
    return object_or_error(
        image, error == CL_INVALID_IMAGE_DESCRIPTOR ? CL_INVALID_IMAGE_SIZE : error, errcode_ret);
}

cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *image_format,
                       size_t image_width, size_t image_height, size_t image_row_pitch,
                       void *host_ptr, cl_int *errcode_ret)
{
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                                 .image_width = image_width,
                                 .image_height = image_height,
                                 .image_row_pitch = image_row_pitch};
    return create_as_in_1_1(context, flags, image_format, &description, host_ptr, errcode_ret);
}

cl_mem clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *image_format,
                       size_t image_width, size_t image_height, size_t image_depth,
                       size_t image_row_pitch, size_t image_slice_pitch, void *host_ptr,
                       cl_int *errcode_ret)
{
    /* This call refuses a depth of 1 as it does one of 0. */
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE3D,
                                 .image_width = image_width,
                                 .image_height = image_height,
                                 .image_depth = image_depth > 1 ? image_depth : 0,
                                 .image_row_pitch = image_row_pitch,
                                 .image_slice_pitch = image_slice_pitch};
    return create_as_in_1_1(context, flags, image_format, &description, host_ptr, errcode_ret);
}

/* ---- Queries ---- */

cl_int clGetSupportedImageFormats(cl_context context, cl_mem_flags flags,
                                  cl_mem_object_type image_type, cl_uint num_entries,
                                  cl_image_format *image_formats, cl_uint *num_image_formats)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (!buffer_flags_are_valid(flags & ~(cl_mem_flags)CL_MEM_KERNEL_READ_AND_WRITE) ||
        !find_kind(image_type) || (image_formats && num_entries == 0))
        return CL_INVALID_VALUE;
    cl_uint capacity = image_formats ? num_entries : 0;
    cl_uint count = context_has_images(context) ? image_format_list(image_formats, capacity) : 0;
    if (num_image_formats)
        *num_image_formats = count;
    return CL_SUCCESS;
}

cl_int clGetImageInfo(cl_mem image, cl_image_info param_name, size_t param_value_size,
                      void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!image_is_valid(image))
        return CL_INVALID_MEM_OBJECT;
    const struct image_layout *layout = image->image;
    size_t dimensions = count_dimensions(layout);
    switch (param_name) {
    case CL_IMAGE_FORMAT:
        return answer_bytes(answer, &layout->format, sizeof layout->format);
    case CL_IMAGE_ELEMENT_SIZE:
        return answer_size(answer, layout->pixel_bytes);
    case CL_IMAGE_ROW_PITCH:
        return answer_size(answer, layout->stated_row_pitch);
    case CL_IMAGE_SLICE_PITCH:
        return answer_size(answer, image_slice_pitch_of(layout, layout->host_pitches));
    case CL_IMAGE_WIDTH:
        return answer_size(answer, layout->extent[0]);
    case CL_IMAGE_HEIGHT:
        return answer_size(answer, dimensions > 1 ? layout->extent[1] : 0);
    case CL_IMAGE_DEPTH:
        return answer_size(answer, dimensions > 2 ? layout->extent[2] : 0);
    case CL_IMAGE_ARRAY_SIZE:
        return answer_size(answer, is_array(layout) ? layout->extent[dimensions] : 0);
    case CL_IMAGE_BUFFER:
        return answer_pointer(answer, image->parent);
    case CL_IMAGE_NUM_MIP_LEVELS:
    case CL_IMAGE_NUM_SAMPLES:
        return answer_uint(answer, 0);
    default:
        return CL_INVALID_VALUE;
    }
}
