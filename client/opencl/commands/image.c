/* Enqueues reads, writes, copies and fills of images. Each works on a box (rectangle.h). */
#include "client/opencl/memory/image.h"

#include "client/opencl/commands/rectangle.h"
#include "client/opencl/memory/image_format.h"

/* ---- Copies ---- */

static const size_t first_byte[3];

static cl_int check_box(const struct enqueue_request *request, cl_mem image, const size_t *origin,
                        const size_t *region, struct image_box *box)
{
    cl_int error = request_check_image(request, image);
    if (error)
        return error;
    return image_find_box(image, origin, region, box) ? CL_SUCCESS : CL_INVALID_VALUE;
}

static struct box_side image_side(cl_mem image, const struct image_box *box)
{
    return (struct box_side){
        .buffer = image, .origin = box->origin, .pitches = image->image->pitches};
}

/* Copies between an image and the program's memory, which has these pitches. */
static cl_int enqueue_with_host(const struct enqueue_request *request, cl_command_type type,
                                cl_mem image, const size_t *origin, const size_t *region,
                                xpud_pitches pitches, const void *pointer)
{
    struct image_box box;
    cl_int error = check_box(request, image, origin, region, &box);
    if (error)
        return error;
    if (pitches.slice && !image_has_slice_pitch(image->image))
        return CL_INVALID_VALUE;
    if (pitches.slice && image_is_1d_array(image->image)) {
        if (pitches.slice < pitches.row || (pitches.row && pitches.row < box.size[0]))
            return CL_INVALID_VALUE;
        pitches = (xpud_pitches){.row = pitches.slice};
    }
    struct box_side host = {.pointer = pointer, .origin = first_byte, .pitches = pitches};
    return type == CL_COMMAND_READ_IMAGE
               ? box_enqueue_copy(request, type, host, image_side(image, &box), box.size)
               : box_enqueue_copy(request, type, image_side(image, &box), host, box.size);
}

/* Copies between an image and a buffer, where the pixels have no padding. */
static cl_int enqueue_with_buffer(const struct enqueue_request *request, cl_command_type type,
                                  cl_mem image, const size_t *origin, const size_t *region,
                                  cl_mem buffer, size_t offset)
{
    struct image_box box;
    cl_int error = check_box(request, image, origin, region, &box);
    if (!error)
        error = request_check_buffer(request, buffer);
    if (error)
        return error;
    if (image->parent == buffer && image->image->kind->type == CL_MEM_OBJECT_IMAGE1D_BUFFER)
        return CL_INVALID_MEM_OBJECT;
    const size_t start[3] = {offset};
    struct box_side bytes = {.buffer = buffer, .origin = start};
    return type == CL_COMMAND_COPY_IMAGE_TO_BUFFER
               ? box_enqueue_copy(request, type, bytes, image_side(image, &box), box.size)
               : box_enqueue_copy(request, type, image_side(image, &box), bytes, box.size);
}

cl_int clEnqueueReadImage(cl_command_queue command_queue, cl_mem image, cl_bool blocking_read,
                          const size_t *origin, const size_t *region, size_t row_pitch,
                          size_t slice_pitch, void *ptr, cl_uint num_events_in_wait_list,
                          const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_read};
    return enqueue_with_host(&request, CL_COMMAND_READ_IMAGE, image, origin, region,
                             (xpud_pitches){row_pitch, slice_pitch}, ptr);
}

cl_int clEnqueueWriteImage(cl_command_queue command_queue, cl_mem image, cl_bool blocking_write,
                           const size_t *origin, const size_t *region, size_t input_row_pitch,
                           size_t input_slice_pitch, const void *ptr,
                           cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_write};
    return enqueue_with_host(&request, CL_COMMAND_WRITE_IMAGE, image, origin, region,
                             (xpud_pitches){input_row_pitch, input_slice_pitch}, ptr);
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue command_queue, cl_mem src_image,
                                  cl_mem dst_buffer, const size_t *src_origin, const size_t *region,
                                  size_t dst_offset, cl_uint num_events_in_wait_list,
                                  const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    return enqueue_with_buffer(&request, CL_COMMAND_COPY_IMAGE_TO_BUFFER, src_image, src_origin,
                               region, dst_buffer, dst_offset);
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue command_queue, cl_mem src_buffer,
                                  cl_mem dst_image, size_t src_offset, const size_t *dst_origin,
                                  const size_t *region, cl_uint num_events_in_wait_list,
                                  const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    return enqueue_with_buffer(&request, CL_COMMAND_COPY_BUFFER_TO_IMAGE, dst_image, dst_origin,
                               region, src_buffer, src_offset);
}

cl_int clEnqueueCopyImage(cl_command_queue command_queue, cl_mem src_image, cl_mem dst_image,
                          const size_t *src_origin, const size_t *dst_origin, const size_t *region,
                          cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                          cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    struct image_box from;
    struct image_box to;
    cl_int error = check_box(&request, src_image, src_origin, region, &from);
    if (!error)
        error = check_box(&request, dst_image, dst_origin, region, &to);
    if (error)
        return error;
    cl_image_format read = src_image->image->format;
    cl_image_format written = dst_image->image->format;
    if (read.image_channel_order != written.image_channel_order ||
        read.image_channel_data_type != written.image_channel_data_type)
        return CL_IMAGE_FORMAT_MISMATCH;
    return box_enqueue_copy(&request, CL_COMMAND_COPY_IMAGE, image_side(dst_image, &to),
                            image_side(src_image, &from), from.size);
}

/* ---- Fills ---- */

struct image_fill_command {
    struct opencl_command command;
    xpud_region region; /* both sides have the image's pitches */
    size_t pixel_bytes;
    char pixel[MAX_PIXEL_BYTES];
};

/*
 * Copies `part`, which is one row or one slice, until there are `count` of them. `along` is its
 * number of rows or of slices. Each copy doubles what is done, so a large box takes few jobs.
 */
static xpud_status repeat_part(xpud_queue *queue, char *start, xpud_region *part, uint64_t *along,
                               size_t count, size_t pitch, xpud_event *job)
{
    xpud_status status = XPUD_OK;
    for (size_t done = 1; done < count && !status; done *= 2) {
        *along = MIN(done, count - done);
        status = xpud_copy_region(queue, start + done * pitch, start, part, job);
    }
    *along = count;
    return status;
}

static xpud_status run_fill(struct opencl_command *command, xpud_queue *queue, xpud_event *job)
{
    const struct image_fill_command *fill = (struct image_fill_command *)command;
    const xpud_region *whole = &fill->region;
    const struct buffer_use *use = command->uses;
    if (use->size == whole->row_bytes * whole->rows * whole->slices)
        return xpud_fill(queue, use->address, fill->pixel, fill->pixel_bytes, use->size, job);
    xpud_pitches pitches = whole->source;
    xpud_region part = {whole->row_bytes, 1, 1, pitches, pitches};
    xpud_status status =
        xpud_fill(queue, use->address, fill->pixel, fill->pixel_bytes, part.row_bytes, job);
    if (!status)
        status = repeat_part(queue, use->address, &part, &part.rows, whole->rows, pitches.row, job);
    if (!status)
        status = repeat_part(queue, use->address, &part, &part.slices, whole->slices, pitches.slice,
                             job);
    return status;
}

cl_int clEnqueueFillImage(cl_command_queue command_queue, cl_mem image, const void *fill_color,
                          const size_t *origin, const size_t *region,
                          cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                          cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    struct image_box box;
    cl_int error = check_box(&request, image, origin, region, &box);
    if (error)
        return error;
    if (!fill_color)
        return CL_INVALID_VALUE;
    struct image_fill_command *fill = command_new(sizeof *fill, CL_COMMAND_FILL_IMAGE, 1);
    if (!fill)
        return CL_OUT_OF_HOST_MEMORY;
    const struct image_layout *layout = image->image;
    fill->command.run = run_fill;
    fill->region =
        (xpud_region){box.size[0], box.size[1], box.size[2], layout->pitches, layout->pitches};
    fill->pixel_bytes = layout->pixel_bytes;
    image_format_pack(layout->format, fill_color, fill->pixel);
    command_use_buffer(&fill->command, image, image_box_offset(&box, layout->pitches),
                       box_span(&fill->region, layout->pitches), true);
    return command_enqueue(&request, &fill->command);
}
