/*
 * Enqueues maps and unmaps of buffers and images. A map copies the range to where the program will
 * see it, and an unmap copies it back. Neither copies if the program sees the device's own memory.
 */
#include <stdlib.h>

#include "client/opencl/commands/rectangle.h"
#include "client/opencl/memory/image.h"

struct map_command {
    struct box_command box;
    struct buffer_mapping *mapping;
};

/* Returns where the buffer starts in the mirror, which sub-buffers share with their parent. */
static char *find_in_mirror(cl_mem buffer, cl_command_queue queue)
{
    cl_mem whole = buffer_whole(buffer);
    char *mirror = mapping_list_get_mirror(&whole->mappings, queue->device_context, whole->size);
    return mirror ? mirror + buffer->origin : NULL;
}

/*
 * Chooses where the program will see the mapped range, and allocates that memory if need be.
 * `host_offset` is the range's place in memory that shows the whole buffer.
 */
static cl_int choose_pointer(struct buffer_mapping *mapping, cl_mem buffer, cl_command_queue queue,
                             size_t host_offset)
{
    char *start = NULL;
    if (buffer->host_pointer) {
        start = buffer->host_pointer;
    } else if (storage_is_shared(buffer->storage, queue->device_index)) {
        cl_int error = buffer_reserve(buffer, queue->device_index, &start);
        if (error)
            return error;
    } else if (buffer->flags & CL_MEM_ALLOC_HOST_PTR) {
        start = find_in_mirror(buffer, queue);
    } else {
        xpud_region *region = &mapping->to_host;
        region->destination = (xpud_pitches){region->row_bytes, region->row_bytes * region->rows};
        host_memory_alloc(&mapping->own, queue->device_context,
                          box_span(region, region->destination));
    }
    mapping->pointer = start ? start + host_offset : mapping->own.address;
    return mapping->pointer ? CL_SUCCESS : CL_MAP_FAILURE;
}

static void release_mapping(struct opencl_command *command)
{
    mapping_unref(((struct map_command *)command)->mapping);
}

static cl_int enqueue_map_command(const struct enqueue_request *request, cl_command_type type,
                                  cl_mem buffer, struct buffer_mapping *mapping, bool copies)
{
    struct map_command *map = command_new(sizeof *map, type, 2);
    if (!map)
        return CL_OUT_OF_HOST_MEMORY;
    struct copy_side device = {buffer, mapping->offset, NULL};
    struct copy_side host = {.pointer = mapping->pointer};
    struct opencl_command *command = &map->box.copy.command;
    xpud_region region = mapping->to_host;
    if (!copies) {
        command_use_buffer(command, buffer, mapping->offset, box_span(&region, region.source),
                           false);
    } else if (type == CL_COMMAND_UNMAP_MEM_OBJECT) {
        region.source = mapping->to_host.destination;
        region.destination = mapping->to_host.source;
        box_command_init(&map->box, request, device, host, &region);
    } else {
        box_command_init(&map->box, request, host, device, &region);
        map->box.copy.updates_host_pointer = buffer->host_pointer != NULL;
    }
    mapping->refs++;
    map->mapping = mapping;
    command->release = release_mapping;
    return command_enqueue(request, command);
}

/* What a map call asks for, once its range has been checked, and what it is given. */
struct map_range {
    size_t offset;       /* in the buffer */
    size_t host_offset;  /* as for choose_pointer */
    xpud_region to_host; /* enqueue_map may change the host's pitches */
    void *pointer;       /* set by enqueue_map */
};

static cl_int enqueue_map(const struct enqueue_request *request, cl_mem buffer, cl_map_flags flags,
                          struct map_range *range)
{
    if (!transfer_map_is_valid(flags))
        return CL_INVALID_VALUE;
    if (((flags & CL_MAP_READ) && !buffer_host_can_read(buffer)) ||
        ((flags & ~CL_MAP_READ) && !buffer_host_can_write(buffer)))
        return CL_INVALID_OPERATION;
    struct buffer_mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return CL_OUT_OF_HOST_MEMORY;
    *mapping = (struct buffer_mapping){.refs = 1,
                                       .offset = range->offset,
                                       .to_host = range->to_host,
                                       .writes = flags != CL_MAP_READ};
    cl_int error = choose_pointer(mapping, buffer, request->queue, range->host_offset);
    if (error) {
        free(mapping);
        return error;
    }
    range->pointer = mapping->pointer;
    range->to_host = mapping->to_host;
    error =
        enqueue_map_command(request, buffer->image ? CL_COMMAND_MAP_IMAGE : CL_COMMAND_MAP_BUFFER,
                            buffer, mapping, flags != CL_MAP_WRITE_INVALIDATE_REGION);
    if (error)
        mapping_unref(mapping);
    else
        mapping_list_add(&buffer->mappings, mapping);
    return error;
}

void *clEnqueueMapBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_map,
                         cl_map_flags map_flags, size_t offset, size_t size,
                         cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                         cl_event *event, cl_int *errcode_ret)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_map};
    cl_int error = request_check_buffer(&request, buffer);
    if (error)
        return object_or_error(NULL, error, errcode_ret);
    if (size == 0 || !buffer_holds(buffer, offset, size))
        return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
    struct map_range range = {offset, offset, {size, 1, 1, {size, size}, {size, size}}, NULL};
    error = enqueue_map(&request, buffer, map_flags, &range);
    return object_or_error(range.pointer, error, errcode_ret);
}

void *clEnqueueMapImage(cl_command_queue command_queue, cl_mem image, cl_bool blocking_map,
                        cl_map_flags map_flags, const size_t *origin, const size_t *region,
                        size_t *image_row_pitch, size_t *image_slice_pitch,
                        cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                        cl_event *event, cl_int *errcode_ret)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_map};
    cl_int error = request_check_image(&request, image);
    if (error)
        return object_or_error(NULL, error, errcode_ret);
    const struct image_layout *layout = image->image;
    struct image_box box;
    if (!image_find_box(image, origin, region, &box) || !image_row_pitch ||
        (!image_slice_pitch && image_has_slice_pitch(layout)))
        return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
    struct map_range range = {
        .offset = image_box_offset(&box, layout->pitches),
        .host_offset = image_box_offset(&box, layout->host_pitches),
        .to_host = {box.size[0], box.size[1], box.size[2], layout->host_pitches, layout->pitches},
    };
    error = enqueue_map(&request, image, map_flags, &range);
    if (!error)
        *image_row_pitch =
            image->host_pointer ? layout->stated_row_pitch : range.to_host.destination.row;
    if (!error && image_slice_pitch)
        *image_slice_pitch = image_slice_pitch_of(layout, range.to_host.destination);
    return object_or_error(range.pointer, error, errcode_ret);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue command_queue, cl_mem memobj, void *mapped_ptr,
                               cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                               cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check_memory(&request, memobj);
    if (error)
        return error;
    struct buffer_mapping *mapping = mapping_list_take(&memobj->mappings, mapped_ptr);
    if (!mapping)
        return CL_INVALID_VALUE;
    error = enqueue_map_command(&request, CL_COMMAND_UNMAP_MEM_OBJECT, memobj, mapping,
                                mapping->writes);
    if (error)
        mapping_list_add(&memobj->mappings, mapping);
    else
        mapping_unref(mapping);
    return error;
}
