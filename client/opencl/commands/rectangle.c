#include "client/opencl/commands/rectangle.h"

#include "client/opencl/memory/buffer.h"

/* Gives the offset of byte at[0] of row at[1] of slice at[2]. False if that overflows. */
static bool offset_of_point(const size_t at[3], xpud_pitches pitches, size_t *offset)
{
    size_t rows;
    size_t slices;
    return !__builtin_mul_overflow(at[1], pitches.row, &rows) &&
           !__builtin_mul_overflow(at[2], pitches.slice, &slices) &&
           !__builtin_add_overflow(rows, slices, offset) &&
           !__builtin_add_overflow(*offset, at[0], offset);
}

/* Checks the side, sets its `start` and `span`, and fills in the pitches that were left zero. */
static bool measure_side(struct box_side *side, const size_t *region)
{
    if (!side->origin || !region || !region[0] || !region[1] || !region[2])
        return false;
    xpud_pitches *pitches = &side->pitches;
    if (pitches->row == 0)
        pitches->row = region[0];
    size_t least_slice;
    if (pitches->row < region[0] || __builtin_mul_overflow(region[1], pitches->row, &least_slice))
        return false;
    if (pitches->slice == 0)
        pitches->slice = least_slice;
    size_t corner[3] = {region[0], region[1] - 1, region[2] - 1};
    size_t end;
    if (pitches->slice < least_slice || !offset_of_point(side->origin, *pitches, &side->start) ||
        !offset_of_point(corner, *pitches, &side->span) ||
        __builtin_add_overflow(side->start, side->span, &end))
        return false;
    return side->buffer ? end <= side->buffer->size : side->pointer != NULL;
}

static size_t row_offset(const xpud_region *region, xpud_pitches pitches, size_t row)
{
    return row / region->rows * pitches.slice + row % region->rows * pitches.row;
}

/*
 * Whether two boxes in the same storage overlap. Each box's rows are in ascending order, so one
 * pass over both finds any overlap.
 */
static bool rows_overlap(const xpud_region *region, size_t destination, size_t source)
{
    size_t count = region->rows * region->slices;
    for (size_t written = 0, read = 0; written < count && read < count;) {
        size_t to = destination + row_offset(region, region->destination, written);
        size_t from = source + row_offset(region, region->source, read);
        if (transfer_ranges_overlap(to, from, region->row_bytes))
            return true;
        if (to < from)
            written++;
        else
            read++;
    }
    return false;
}

static xpud_status run_box(struct opencl_command *command, xpud_queue *queue, xpud_event *job)
{
    const struct box_command *box = (struct box_command *)command;
    if (*box->copy.destination == *box->copy.source)
        return XPUD_OK; /* a buffer is mapped in place, or is made on this same SVM */
    xpud_status status =
        xpud_copy_region(queue, *box->copy.destination, *box->copy.source, &box->region, job);
    return copy_command_excuse(&box->copy, queue, &box->region, status);
}

/* Copies row by row, since libxpud refuses interleaved boxes whose pitches differ. */
static xpud_status run_rows(struct opencl_command *command, xpud_queue *queue, xpud_event *job)
{
    const struct box_command *box = (struct box_command *)command;
    const xpud_region *region = &box->region;
    xpud_status status = XPUD_OK;
    for (size_t row = 0; row < region->rows * region->slices && !status; row++)
        status = xpud_copy(
            queue, *box->copy.destination + row_offset(region, region->destination, row),
            *box->copy.source + row_offset(region, region->source, row), region->row_bytes, job);
    return status;
}

/* Refuses boxes that overlap. Sets `*by_rows` if the copy needs run_rows. */
static cl_int check_overlap(const struct box_side *to, const struct box_side *from,
                            const xpud_region *region, bool *by_rows)
{
    if (!to->buffer || !from->buffer || to->buffer->storage != from->buffer->storage)
        return CL_SUCCESS;
    bool rows_differ = to->pitches.row != from->pitches.row;
    bool slices_differ = to->pitches.slice != from->pitches.slice;
    if (to->buffer == from->buffer && rows_differ && slices_differ)
        return CL_INVALID_VALUE;
    size_t destination = to->buffer->origin + to->start;
    size_t source = from->buffer->origin + from->start;
    if (destination >= source + from->span || source >= destination + to->span)
        return CL_SUCCESS;
    *by_rows = rows_differ || slices_differ;
    return rows_overlap(region, destination, source) ? CL_MEM_COPY_OVERLAP : CL_SUCCESS;
}

size_t box_span(const xpud_region *region, xpud_pitches pitches)
{
    return row_offset(region, pitches, region->rows * region->slices - 1) + region->row_bytes;
}

void box_command_init(struct box_command *box, const struct enqueue_request *request,
                      struct copy_side destination, struct copy_side source,
                      const xpud_region *region)
{
    copy_command_init(&box->copy, request, destination, box_span(region, region->destination),
                      source, box_span(region, region->source));
    box->copy.command.run = run_box;
    box->region = *region;
}

cl_int box_enqueue_copy(const struct enqueue_request *request, cl_command_type type,
                        struct box_side to, struct box_side from, const size_t *size)
{
    if (!measure_side(&to, size) || !measure_side(&from, size))
        return CL_INVALID_VALUE;
    if ((!to.buffer && !buffer_host_can_read(from.buffer)) ||
        (!from.buffer && !buffer_host_can_write(to.buffer)))
        return CL_INVALID_OPERATION;
    xpud_region region = {size[0], size[1], size[2], to.pitches, from.pitches};
    bool by_rows = false;
    cl_int error = check_overlap(&to, &from, &region, &by_rows);
    if (error)
        return error;

    struct box_command *box = command_new(sizeof *box, type, 2);
    if (!box)
        return CL_OUT_OF_HOST_MEMORY;
    box_command_init(box, request, (struct copy_side){to.buffer, to.start, to.pointer},
                     (struct copy_side){from.buffer, from.start, from.pointer}, &region);
    if (by_rows)
        box->copy.command.run = run_rows;
    return command_enqueue(request, &box->copy.command);
}

/* Unlike the calls for images, those for buffers need a slice to be a whole number of rows. */
static bool slices_are_whole_rows(xpud_pitches pitches, const size_t *size)
{
    size_t row = pitches.row || !size ? pitches.row : size[0];
    return row == 0 || pitches.slice % row == 0;
}

static cl_int enqueue_box(const struct enqueue_request *request, cl_command_type type,
                          struct box_side to, struct box_side from, const size_t *size)
{
    if (!slices_are_whole_rows(to.pitches, size) || !slices_are_whole_rows(from.pitches, size))
        return CL_INVALID_VALUE;
    return box_enqueue_copy(request, type, to, from, size);
}

static struct box_side side_of(cl_mem buffer, const void *pointer, const size_t *origin,
                               size_t row_pitch, size_t slice_pitch)
{
    return (struct box_side){buffer, pointer, origin, {row_pitch, slice_pitch}, 0, 0};
}

cl_int clEnqueueReadBufferRect(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                               const size_t *buffer_origin, const size_t *host_origin,
                               const size_t *region, size_t buffer_row_pitch,
                               size_t buffer_slice_pitch, size_t host_row_pitch,
                               size_t host_slice_pitch, void *ptr, cl_uint num_events_in_wait_list,
                               const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_read};
    struct box_side to = side_of(NULL, ptr, host_origin, host_row_pitch, host_slice_pitch);
    struct box_side from =
        side_of(buffer, NULL, buffer_origin, buffer_row_pitch, buffer_slice_pitch);
    cl_int error = request_check_buffer(&request, buffer);
    return error ? error : enqueue_box(&request, CL_COMMAND_READ_BUFFER_RECT, to, from, region);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue command_queue, cl_mem buffer,
                                cl_bool blocking_write, const size_t *buffer_origin,
                                const size_t *host_origin, const size_t *region,
                                size_t buffer_row_pitch, size_t buffer_slice_pitch,
                                size_t host_row_pitch, size_t host_slice_pitch, const void *ptr,
                                cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                                cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_write};
    struct box_side to = side_of(buffer, NULL, buffer_origin, buffer_row_pitch, buffer_slice_pitch);
    struct box_side from = side_of(NULL, ptr, host_origin, host_row_pitch, host_slice_pitch);
    cl_int error = request_check_buffer(&request, buffer);
    return error ? error : enqueue_box(&request, CL_COMMAND_WRITE_BUFFER_RECT, to, from, region);
}

cl_int clEnqueueCopyBufferRect(cl_command_queue command_queue, cl_mem src_buffer, cl_mem dst_buffer,
                               const size_t *src_origin, const size_t *dst_origin,
                               const size_t *region, size_t src_row_pitch, size_t src_slice_pitch,
                               size_t dst_row_pitch, size_t dst_slice_pitch,
                               cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                               cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    struct box_side to = side_of(dst_buffer, NULL, dst_origin, dst_row_pitch, dst_slice_pitch);
    struct box_side from = side_of(src_buffer, NULL, src_origin, src_row_pitch, src_slice_pitch);
    cl_int error = request_check_buffer(&request, src_buffer);
    if (!error)
        error = request_check_buffer(&request, dst_buffer);
    return error ? error : enqueue_box(&request, CL_COMMAND_COPY_BUFFER_RECT, to, from, region);
}
