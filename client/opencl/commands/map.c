/*
 * Mapping buffers. A map is a copy to where the program sees the range, and an unmap is a copy
 * back; neither does anything where that is the device's own memory.
 */
#include <stdlib.h>

#include "client/opencl/commands/transfer.h"
#include "client/opencl/memory/buffer.h"

#define HOST_ALIGNMENT 256

struct mapping {
    atomic_uint refs; /* of the buffer's list and of commands */
    struct list node;
    char *pointer;
    size_t offset;
    size_t size;
    bool writes;
    struct host_memory own; /* zeros if `pointer` is into other memory */
};

struct map_copy {
    struct copy copy;
    struct mapping *mapping;
};

/* Pinned memory if there is any, since that makes copies fast and lets them run by themselves. */
static bool host_memory_alloc(struct host_memory *memory, cl_command_queue queue, size_t size)
{
    xpud_context *context = xpud_queue_context(queue->backing);
    void *address;
    if (xpud_alloc(context, XPUD_MEMORY_HOST, size, &address) == XPUD_OK)
        *memory = (struct host_memory){address, xpud_context_retain(context)};
    else if (posix_memalign(&address, HOST_ALIGNMENT, size) == 0)
        *memory = (struct host_memory){address, NULL};
    return memory->address != NULL;
}

static void host_memory_free(struct host_memory *memory)
{
    if (memory->pinned_by)
        xpud_free(memory->pinned_by, memory->address);
    else
        free(memory->address);
    xpud_context_close(memory->pinned_by);
}

static void mapping_unref(struct mapping *mapping)
{
    if (--mapping->refs == 0) {
        host_memory_free(&mapping->own);
        free(mapping);
    }
}

void mappings_free(cl_mem buffer)
{
    while (!list_is_empty(&buffer->mappings))
        mapping_unref(CONTAINER_OF(list_shift(&buffer->mappings), struct mapping, node));
    host_memory_free(&buffer->mirror);
}

static void add_mapping(cl_mem buffer, struct mapping *mapping)
{
    pthread_mutex_lock(&buffer->lock);
    list_append(&buffer->mappings, &mapping->node);
    pthread_mutex_unlock(&buffer->lock);
}

/* Of several maps at one address, the latest. */
static struct mapping *take_mapping(cl_mem buffer, const void *pointer)
{
    struct mapping *found = NULL;
    pthread_mutex_lock(&buffer->lock);
    list_for_each (mapping, &buffer->mappings, struct mapping, node) {
        if (mapping->pointer == pointer)
            found = mapping;
    }
    if (found)
        list_remove(&found->node);
    pthread_mutex_unlock(&buffer->lock);
    return found;
}

static char *find_mirror(cl_mem buffer, cl_command_queue queue)
{
    cl_mem whole = buffer->parent ? buffer->parent : buffer;
    pthread_mutex_lock(&whole->lock);
    bool has = whole->mirror.address || host_memory_alloc(&whole->mirror, queue, whole->size);
    pthread_mutex_unlock(&whole->lock);
    return has ? whole->mirror.address + buffer->origin : NULL;
}

static cl_int choose_pointer(struct mapping *mapping, cl_mem buffer, cl_command_queue queue)
{
    char *start = NULL;
    if (buffer->host_pointer) {
        start = buffer->host_pointer;
    } else if (storage_is_shared(buffer->storage, queue->device_index)) {
        cl_int error = buffer_reserve(buffer, queue->device_index, &start);
        if (error)
            return error;
    } else if (buffer->flags & CL_MEM_ALLOC_HOST_PTR) {
        start = find_mirror(buffer, queue);
    } else {
        host_memory_alloc(&mapping->own, queue, mapping->size);
    }
    mapping->pointer = start ? start + mapping->offset : mapping->own.address;
    return mapping->pointer ? CL_SUCCESS : CL_MAP_FAILURE;
}

static void release_mapping(struct command *command)
{
    mapping_unref(((struct map_copy *)command)->mapping);
}

static cl_int enqueue_copy(const struct request *request, cl_command_type type, cl_mem buffer,
                           struct mapping *mapping, bool copies)
{
    struct map_copy *map = command_new(sizeof *map, type, 2);
    if (!map)
        return CL_OUT_OF_HOST_MEMORY;
    struct place device = {buffer, mapping->offset, NULL};
    struct place host = {.pointer = mapping->pointer};
    struct command *command = &map->copy.command;
    if (!copies)
        command_use(command, buffer, mapping->offset, mapping->size, false);
    else if (type == CL_COMMAND_MAP_BUFFER)
        copy_init(&map->copy, request, host, mapping->size, device, mapping->size);
    else
        copy_init(&map->copy, request, device, mapping->size, host, mapping->size);
    mapping->refs++;
    map->mapping = mapping;
    command->release = release_mapping;
    return command_enqueue(request, command);
}

static cl_int check_map(const struct request *request, cl_mem buffer, cl_map_flags flags,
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
    struct request request = {command_queue, num_events_in_wait_list, event_wait_list, event,
                              blocking_map};
    cl_int error = check_map(&request, buffer, map_flags, offset, size);
    if (error)
        return object_or_error(NULL, error, errcode_ret);
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return object_or_error(NULL, CL_OUT_OF_HOST_MEMORY, errcode_ret);
    *mapping = (struct mapping){
        .refs = 1, .offset = offset, .size = size, .writes = map_flags != CL_MAP_READ};
    error = choose_pointer(mapping, buffer, command_queue);
    if (error) {
        free(mapping);
        return object_or_error(NULL, error, errcode_ret);
    }
    error = enqueue_copy(&request, CL_COMMAND_MAP_BUFFER, buffer, mapping,
                         map_flags != CL_MAP_WRITE_INVALIDATE_REGION);
    void *pointer = error ? NULL : mapping->pointer;
    if (error)
        mapping_unref(mapping);
    else
        add_mapping(buffer, mapping);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer does not follow an atomic count
    return object_or_error(pointer, error, errcode_ret);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue command_queue, cl_mem memobj, void *mapped_ptr,
                               cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                               cl_event *event)
{
    struct request request = {command_queue, num_events_in_wait_list, event_wait_list, event,
                              false};
    cl_int error = request_check_buffer(&request, memobj);
    if (error)
        return error;
    struct mapping *mapping = take_mapping(memobj, mapped_ptr);
    if (!mapping)
        return CL_INVALID_VALUE;
    error = enqueue_copy(&request, CL_COMMAND_UNMAP_MEM_OBJECT, memobj, mapping, mapping->writes);
    if (error)
        add_mapping(memobj, mapping);
    else
        mapping_unref(mapping);
    return error;
}
