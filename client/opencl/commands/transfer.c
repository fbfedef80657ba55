#include "client/opencl/commands/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "client/opencl/memory/buffer.h"

#define MAX_PATTERN_BYTES 128
#define COMPARED_BYTES (1U << 20)

/* ---- Copies ---- */

/* Whether `size` bytes of the device's memory equal those of plain memory. This waits for jobs. */
static bool holds_same_bytes(xpud_queue *queue, const char *on_device, const char *plain,
                             size_t size)
{
    char *piece = malloc(MIN(size, COMPARED_BYTES));
    bool same = piece != NULL;
    for (size_t done = 0, bytes; done < size && same; done += bytes) {
        bytes = MIN(size - done, COMPARED_BYTES);
        same = xpud_copy(queue, piece, on_device + done, bytes, NULL) == XPUD_OK &&
               memcmp(piece, plain + done, bytes) == 0;
    }
    free(piece);
    return same;
}

xpud_status copy_command_excuse(const struct copy_command *copy, xpud_queue *queue,
                                const xpud_region *region, xpud_status status)
{
    if (status != XPUD_ERROR_BAD_POINTER || !copy->updates_host_pointer)
        return status;
    for (size_t slice = 0; slice < region->slices; slice++) {
        const char *from = *copy->source + slice * region->source.slice;
        const char *to = *copy->destination + slice * region->destination.slice;
        for (size_t row = 0; row < region->rows; row++) {
            if (!holds_same_bytes(queue, from + row * region->source.row,
                                  to + row * region->destination.row, region->row_bytes))
                return status;
        }
    }
    return XPUD_OK;
}

static xpud_status run_copy(struct opencl_command *command, xpud_queue *queue, xpud_event *job)
{
    const struct copy_command *copy = (struct copy_command *)command;
    /* The two addresses are the same when a buffer is mapped in place. */
    if (*copy->destination == *copy->source || copy->size == 0)
        return XPUD_OK;
    xpud_status status = xpud_copy(queue, *copy->destination, *copy->source, copy->size, job);
    return copy_command_excuse(
        copy, queue, &(xpud_region){.row_bytes = copy->size, .rows = 1, .slices = 1}, status);
}

static char *const *add_side(struct copy_command *copy, struct copy_side place, size_t size,
                             bool writes)
{
    if (place.buffer)
        return &command_use_buffer(&copy->command, place.buffer, place.offset, size, writes)
                    ->address;
    copy->pointers[writes] = (char *)place.pointer + place.offset;
    command_use_pointer(&copy->command, copy->pointers[writes], size, writes);
    return &copy->pointers[writes];
}

void copy_command_init(struct copy_command *copy, const struct enqueue_request *request,
                       struct copy_side destination, size_t destination_size,
                       struct copy_side source, size_t source_size)
{
    copy->command.run = run_copy;
    copy->source = add_side(copy, source, source_size, false);
    copy->destination = add_side(copy, destination, destination_size, true);
    copy->size = source_size;
    copy->updates_host_pointer = source.buffer && source.buffer->host_pointer &&
                                 !destination.buffer && destination_size == source_size &&
                                 *copy->destination == source.buffer->host_pointer + source.offset;
    copy->command.runtime.blocks =
        !destination.buffer && request_pointer_is_plain(request, *copy->destination);
}

cl_int transfer_enqueue_copy(const struct enqueue_request *request, cl_command_type type,
                             struct copy_side destination, struct copy_side source, size_t size)
{
    struct copy_command *copy = command_new(sizeof *copy, type, 2);
    if (copy)
        copy_command_init(copy, request, destination, size, source, size);
    return command_enqueue(request, (struct opencl_command *)copy);
}

bool transfer_ranges_overlap(size_t one, size_t other, size_t size)
{
    return MAX(one, other) - MIN(one, other) < size;
}

cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                           size_t offset, size_t size, void *ptr, cl_uint num_events_in_wait_list,
                           const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_read};
    cl_int error = request_check_buffer(&request, buffer);
    if (error)
        return error;
    if (!ptr || !buffer_holds(buffer, offset, size))
        return CL_INVALID_VALUE;
    if (!buffer_host_can_read(buffer))
        return CL_INVALID_OPERATION;
    return transfer_enqueue_copy(&request, CL_COMMAND_READ_BUFFER,
                                 (struct copy_side){.pointer = ptr},
                                 (struct copy_side){buffer, offset, NULL}, size);
}

cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write,
                            size_t offset, size_t size, const void *ptr,
                            cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                            cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_write};
    cl_int error = request_check_buffer(&request, buffer);
    if (error)
        return error;
    if (!ptr || !buffer_holds(buffer, offset, size))
        return CL_INVALID_VALUE;
    if (!buffer_host_can_write(buffer))
        return CL_INVALID_OPERATION;
    return transfer_enqueue_copy(&request, CL_COMMAND_WRITE_BUFFER,
                                 (struct copy_side){buffer, offset, NULL},
                                 (struct copy_side){.pointer = ptr}, size);
}

cl_int clEnqueueCopyBuffer(cl_command_queue command_queue, cl_mem src_buffer, cl_mem dst_buffer,
                           size_t src_offset, size_t dst_offset, size_t size,
                           cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check_buffer(&request, src_buffer);
    if (!error)
        error = request_check_buffer(&request, dst_buffer);
    if (error)
        return error;
    if (size == 0 || !buffer_holds(src_buffer, src_offset, size) ||
        !buffer_holds(dst_buffer, dst_offset, size))
        return CL_INVALID_VALUE;
    if (src_buffer->storage == dst_buffer->storage &&
        transfer_ranges_overlap(src_buffer->origin + src_offset, dst_buffer->origin + dst_offset,
                                size))
        return CL_MEM_COPY_OVERLAP;
    return transfer_enqueue_copy(&request, CL_COMMAND_COPY_BUFFER,
                                 (struct copy_side){dst_buffer, dst_offset, NULL},
                                 (struct copy_side){src_buffer, src_offset, NULL}, size);
}

/* ---- Fills ---- */

struct fill_command {
    struct opencl_command command;
    char *pointer; /* the destination, if that is not a buffer */
    size_t size;
    size_t pattern_size;
    char pattern[MAX_PATTERN_BYTES];
};

static xpud_status run_fill(struct opencl_command *command, xpud_queue *queue, xpud_event *job)
{
    const struct fill_command *fill = (struct fill_command *)command;
    char *destination = command->use_count ? command->uses[0].address : fill->pointer;
    return xpud_fill(queue, destination, fill->pattern, fill->pattern_size, fill->size, job);
}

static xpud_status run_fill_on_host(struct opencl_command *command, xpud_queue *queue,
                                    UNUSED xpud_event *job)
{
    const struct fill_command *fill = (struct fill_command *)command;
    xpud_status status = xpud_queue_wait(queue, XPUD_FOREVER);
    for (size_t done = 0; done < fill->size && !status; done += fill->pattern_size)
        memcpy(fill->pointer + done, fill->pattern, fill->pattern_size);
    return status;
}

bool transfer_fill_is_valid(const void *pattern, size_t pattern_size, size_t start, size_t size)
{
    return pattern && pattern_size <= MAX_PATTERN_BYTES &&
           __builtin_popcountll(pattern_size) == 1 && ((start | size) & (pattern_size - 1)) == 0;
}

cl_int transfer_enqueue_fill(const struct enqueue_request *request, cl_command_type type,
                             struct copy_side destination, const void *pattern, size_t pattern_size,
                             size_t size)
{
    if (size == 0)
        return command_enqueue_marker(request, type);
    struct fill_command *fill = command_new(sizeof *fill, type, 1);
    if (!fill)
        return CL_OUT_OF_HOST_MEMORY;
    if (destination.buffer)
        command_use_buffer(&fill->command, destination.buffer, destination.offset, size, true);
    else
        fill->command.runtime.blocks = request_pointer_is_plain(request, destination.pointer);
    command_use_pointer(&fill->command, destination.pointer, size, true);
    fill->command.run = fill->command.runtime.blocks ? run_fill_on_host : run_fill;
    fill->pointer = (char *)destination.pointer;
    fill->size = size;
    fill->pattern_size = pattern_size;
    memcpy(fill->pattern, pattern, pattern_size);
    return command_enqueue(request, &fill->command);
}

cl_int clEnqueueFillBuffer(cl_command_queue command_queue, cl_mem buffer, const void *pattern,
                           size_t pattern_size, size_t offset, size_t size,
                           cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check_buffer(&request, buffer);
    if (error)
        return error;
    if (!buffer_holds(buffer, offset, size) ||
        !transfer_fill_is_valid(pattern, pattern_size, offset, size))
        return CL_INVALID_VALUE;
    return transfer_enqueue_fill(&request, CL_COMMAND_FILL_BUFFER,
                                 (struct copy_side){buffer, offset, NULL}, pattern, pattern_size,
                                 size);
}

/* ---- Maps and migration ---- */

bool transfer_map_is_valid(cl_map_flags flags)
{
    return flags == CL_MAP_WRITE_INVALIDATE_REGION || !(flags & ~(CL_MAP_READ | CL_MAP_WRITE));
}

bool transfer_migration_is_valid(cl_mem_migration_flags flags)
{
    return !(flags & ~(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED));
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue command_queue, cl_uint num_mem_objects,
                                  const cl_mem *mem_objects, cl_mem_migration_flags flags,
                                  cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                                  cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check(&request);
    if (error)
        return error;
    if (num_mem_objects == 0 || !mem_objects || !transfer_migration_is_valid(flags))
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < num_mem_objects; i++) {
        error = request_check_memory(&request, mem_objects[i]);
        if (error && error != CL_MISALIGNED_SUB_BUFFER_OFFSET)
            return error;
    }
    /* Either flag means that nothing moves: the host keeps no copy, or the contents are unwanted.
     */
    cl_uint moved = flags ? 0 : num_mem_objects;
    struct opencl_command *command =
        command_new(sizeof *command, CL_COMMAND_MIGRATE_MEM_OBJECTS, moved);
    for (cl_uint i = 0; command && i < moved; i++)
        command_use_buffer(command, mem_objects[i], 0, mem_objects[i]->size, false);
    return command_enqueue(&request, command);
}
