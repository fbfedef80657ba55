/*
 * Enqueues maps and unmaps of buffers. A map copies the range to where the program will see it, and
 * an unmap copies it back. Neither copies if the program sees the device's own memory.
 */
#include <stdlib.h>

#include "client/opencl/commands/transfer.h"
#include "client/opencl/memory/buffer.h"

struct map_command {
    struct copy_command copy;
    struct buffer_mapping *mapping;
};

/* Returns where the buffer starts in the mirror, which sub-buffers share with their parent. */
static char *find_in_mirror(cl_mem buffer, cl_command_queue queue)
{
    cl_mem whole = buffer->parent ? buffer->parent : buffer;
    char *mirror = mapping_list_get_mirror(&whole->mappings, queue->device_context, whole->size);
    return mirror ? mirror + buffer->origin : NULL;
}

/* Chooses where the program will see the mapped range, and allocates that memory if need be. */
static cl_int choose_pointer(struct buffer_mapping *mapping, cl_mem buffer, cl_command_queue queue)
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
        host_memory_alloc(&mapping->own, queue->device_context, mapping->size);
    }
    mapping->pointer = start ? start + mapping->offset : mapping->own.address;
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
    struct opencl_command *command = &map->copy.command;
    if (!copies)
        command_use_buffer(command, buffer, mapping->offset, mapping->size, false);
    else if (type == CL_COMMAND_MAP_BUFFER)
        copy_command_init(&map->copy, request, host, mapping->size, device, mapping->size);
    else
        copy_command_init(&map->copy, request, device, mapping->size, host, mapping->size);
    mapping->refs++;
    map->mapping = mapping;
    command->release = release_mapping;
    return command_enqueue(request, command);
}

static cl_int check_map(const struct enqueue_request *request, cl_mem buffer, cl_map_flags flags,
                        size_t offset, size_t size)
{
    cl_int error = request_check_buffer(request, buffer);
    if (error)
        return error;
    if (size == 0 || !buffer_holds(buffer, offset, size) || !transfer_map_is_valid(flags))
        return CL_INVALID_VALUE;
    if (((flags & CL_MAP_READ) && !buffer_host_can_read(buffer)) ||
        ((flags & ~CL_MAP_READ) && !buffer_host_can_write(buffer)))
        return CL_INVALID_OPERATION;
    return CL_SUCCESS;
}

void *clEnqueueMapBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_map,
                         cl_map_flags map_flags, size_t offset, size_t size,
                         cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                         cl_event *event, cl_int *errcode_ret)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_map};
    cl_int error = check_map(&request, buffer, map_flags, offset, size);
    if (error)
        return object_or_error(NULL, error, errcode_ret);
    struct buffer_mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return object_or_error(NULL, CL_OUT_OF_HOST_MEMORY, errcode_ret);
    *mapping = (struct buffer_mapping){
        .refs = 1, .offset = offset, .size = size, .writes = map_flags != CL_MAP_READ};
    error = choose_pointer(mapping, buffer, command_queue);
    if (error) {
        free(mapping);
        return object_or_error(NULL, error, errcode_ret);
    }
    error = enqueue_map_command(&request, CL_COMMAND_MAP_BUFFER, buffer, mapping,
                                map_flags != CL_MAP_WRITE_INVALIDATE_REGION);
    void *pointer = error ? NULL : mapping->pointer;
    if (error)
        mapping_unref(mapping);
    else
        mapping_list_add(&buffer->mappings, mapping);
    return object_or_error(pointer, error, errcode_ret);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue command_queue, cl_mem memobj, void *mapped_ptr,
                               cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                               cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check_buffer(&request, memobj);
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
