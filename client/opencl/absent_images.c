/*
 * The entry points for images and samplers, which we lack. Each refuses as the specification says.
 */
#include "client/opencl/platform/object.h"
#include "proto/base/util.h"

cl_mem clCreateImage(cl_context context, UNUSED cl_mem_flags flags,
                     UNUSED const cl_image_format *image_format,
                     UNUSED const cl_image_desc *image_desc, UNUSED void *host_ptr,
                     cl_int *errcode_ret)
{
    return object_or_error(NULL, object_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_mem clCreateImageWithProperties(cl_context context, UNUSED const cl_mem_properties *properties,
                                   UNUSED cl_mem_flags flags,
                                   UNUSED const cl_image_format *image_format,
                                   UNUSED const cl_image_desc *image_desc, UNUSED void *host_ptr,
                                   cl_int *errcode_ret)
{
    return object_or_error(NULL, object_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_mem clCreateImage2D(cl_context context, UNUSED cl_mem_flags flags,
                       UNUSED const cl_image_format *image_format, UNUSED size_t image_width,
                       UNUSED size_t image_height, UNUSED size_t image_row_pitch,
                       UNUSED void *host_ptr, cl_int *errcode_ret)
{
    return object_or_error(NULL, object_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_mem clCreateImage3D(cl_context context, UNUSED cl_mem_flags flags,
                       UNUSED const cl_image_format *image_format, UNUSED size_t image_width,
                       UNUSED size_t image_height, UNUSED size_t image_depth,
                       UNUSED size_t image_row_pitch, UNUSED size_t image_slice_pitch,
                       UNUSED void *host_ptr, cl_int *errcode_ret)
{
    return object_or_error(NULL, object_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_int clGetSupportedImageFormats(cl_context context, UNUSED cl_mem_flags flags,
                                  UNUSED cl_mem_object_type image_type, cl_uint num_entries,
                                  cl_image_format *image_formats, cl_uint *num_image_formats)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (image_formats && num_entries == 0)
        return CL_INVALID_VALUE;
    if (num_image_formats)
        *num_image_formats = 0;
    return CL_SUCCESS;
}

cl_int clGetImageInfo(UNUSED cl_mem image, UNUSED cl_image_info param_name,
                      UNUSED size_t param_value_size, UNUSED void *param_value,
                      UNUSED size_t *param_value_size_ret)
{
    return CL_INVALID_MEM_OBJECT;
}

cl_int clEnqueueReadImage(cl_command_queue command_queue, UNUSED cl_mem image,
                          UNUSED cl_bool blocking_read, UNUSED const size_t *origin,
                          UNUSED const size_t *region, UNUSED size_t row_pitch,
                          UNUSED size_t slice_pitch, UNUSED void *ptr,
                          UNUSED cl_uint num_events_in_wait_list,
                          UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return object_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION);
}

cl_int clEnqueueWriteImage(cl_command_queue command_queue, UNUSED cl_mem image,
                           UNUSED cl_bool blocking_write, UNUSED const size_t *origin,
                           UNUSED const size_t *region, UNUSED size_t input_row_pitch,
                           UNUSED size_t input_slice_pitch, UNUSED const void *ptr,
                           UNUSED cl_uint num_events_in_wait_list,
                           UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return object_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION);
}

cl_int clEnqueueFillImage(cl_command_queue command_queue, UNUSED cl_mem image,
                          UNUSED const void *fill_color, UNUSED const size_t *origin,
                          UNUSED const size_t *region, UNUSED cl_uint num_events_in_wait_list,
                          UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return object_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION);
}

cl_int clEnqueueCopyImage(cl_command_queue command_queue, UNUSED cl_mem src_image,
                          UNUSED cl_mem dst_image, UNUSED const size_t *src_origin,
                          UNUSED const size_t *dst_origin, UNUSED const size_t *region,
                          UNUSED cl_uint num_events_in_wait_list,
                          UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return object_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION);
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue command_queue, UNUSED cl_mem src_image,
                                  UNUSED cl_mem dst_buffer, UNUSED const size_t *src_origin,
                                  UNUSED const size_t *region, UNUSED size_t dst_offset,
                                  UNUSED cl_uint num_events_in_wait_list,
                                  UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return object_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION);
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue command_queue, UNUSED cl_mem src_buffer,
                                  UNUSED cl_mem dst_image, UNUSED size_t src_offset,
                                  UNUSED const size_t *dst_origin, UNUSED const size_t *region,
                                  UNUSED cl_uint num_events_in_wait_list,
                                  UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return object_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION);
}

void *clEnqueueMapImage(cl_command_queue command_queue, UNUSED cl_mem image,
                        UNUSED cl_bool blocking_map, UNUSED cl_map_flags map_flags,
                        UNUSED const size_t *origin, UNUSED const size_t *region,
                        UNUSED size_t *image_row_pitch, UNUSED size_t *image_slice_pitch,
                        UNUSED cl_uint num_events_in_wait_list,
                        UNUSED const cl_event *event_wait_list, UNUSED cl_event *event,
                        cl_int *errcode_ret)
{
    return object_or_error(NULL, object_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_sampler clCreateSampler(cl_context context, UNUSED cl_bool normalized_coords,
                           UNUSED cl_addressing_mode addressing_mode,
                           UNUSED cl_filter_mode filter_mode, cl_int *errcode_ret)
{
    return object_or_error(NULL, object_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_sampler clCreateSamplerWithProperties(cl_context context,
                                         UNUSED const cl_sampler_properties *sampler_properties,
                                         cl_int *errcode_ret)
{
    return object_or_error(NULL, object_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_int clRetainSampler(UNUSED cl_sampler sampler)
{
    return CL_INVALID_SAMPLER;
}

cl_int clReleaseSampler(UNUSED cl_sampler sampler)
{
    return CL_INVALID_SAMPLER;
}

cl_int clGetSamplerInfo(UNUSED cl_sampler sampler, UNUSED cl_sampler_info param_name,
                        UNUSED size_t param_value_size, UNUSED void *param_value,
                        UNUSED size_t *param_value_size_ret)
{
    return CL_INVALID_SAMPLER;
}
