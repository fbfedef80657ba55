#include "client/opencl/memory/buffer.h"

#include <stdlib.h>

#include "client/opencl/context/context.h"
#include "client/opencl/memory/image.h"
#include "client/opencl/platform/answer.h"
#include "client/opencl/platform/device.h"

#define KERNEL_ACCESS (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)
#define HOST_ACCESS (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_POINTER (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)

/*
 * How much memory of released buffers may wait for the program's next call: this fraction of the
 * quota, and no more than this many bytes.
 */
#define UNWATCHED_DIVISOR 32
#define MOST_UNWATCHED_BYTES (64U << 20)

struct buffer_destructor {
    struct buffer_destructor *earlier;
    void(CL_CALLBACK *function)(cl_mem, void *);
    void *data;
};

bool buffer_is_valid(cl_mem handle)
{
    return object_is(handle, OBJECT_BUFFER) && !handle->image;
}

cl_mem buffer_whole(cl_mem buffer)
{
    while (buffer->parent)
        buffer = buffer->parent;
    return buffer;
}

static bool origin_is_aligned(size_t origin, cl_device_id device)
{
    cl_uint bits = 0;
    clGetDeviceInfo(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof bits, &bits, NULL);
    return origin % MAX(bits / 8, 1) == 0;
}

bool buffer_is_aligned_for(cl_mem buffer, cl_device_id device)
{
    return buffer->origin == 0 || buffer->context->device_count == 1 ||
           origin_is_aligned(buffer->origin, device);
}

bool buffer_holds(cl_mem buffer, size_t offset, size_t size)
{
    return offset <= buffer->size && size <= buffer->size - offset;
}

bool buffer_host_can_read(cl_mem buffer)
{
    return !(buffer->flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS));
}

bool buffer_host_can_write(cl_mem buffer)
{
    return !(buffer->flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS));
}

cl_int buffer_reserve(cl_mem buffer, cl_uint device, char **address)
{
    xpud_status status = storage_reserve(buffer->storage, device, address);
    if (context_is_shortage(status)) {
        runtime_context_drain(buffer->context->runtime);
        status = storage_reserve(buffer->storage, device, address);
    }
    if (status)
        return storage_report(buffer->storage, status);
    *address += buffer->origin;
    return CL_SUCCESS;
}

cl_ulong buffer_size_limit(cl_context context)
{
    cl_ulong most = 0;
    for (cl_uint i = 0; i < context->device_count; i++) {
        cl_ulong limit = 0;
        clGetDeviceInfo(context->devices[i], CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof limit, &limit,
                        NULL);
        most = MAX(most, limit);
    }
    return most;
}

/* ---- Making and destroying ---- */

static void buffer_destroy(struct object *object)
{
    cl_mem buffer = (cl_mem)object;
    while (buffer->destructors) {
        struct buffer_destructor *destructor = buffer->destructors;
        buffer->destructors = destructor->earlier;
        destructor->function(buffer, destructor->data);
        free(destructor);
    }
    mapping_list_fini(&buffer->mappings);
    if (!buffer->parent)
        storage_free(buffer->storage);
    object_unref(buffer->parent);
    object_unref(buffer->context);
    free(buffer->image);
    free(buffer);
}

/* A sub-buffer may hold the last reference to its parent, so the parent's callbacks count too. */
static bool buffer_has_destructors(const struct object *object)
{
    const struct _cl_mem *buffer = (const struct _cl_mem *)object;
    while (buffer && !buffer->destructors)
        buffer = buffer->parent;
    return buffer != NULL;
}

cl_mem buffer_new(cl_context context, cl_mem_flags flags, size_t size)
{
    cl_mem buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return NULL;
    object_init(&buffer->object, OBJECT_BUFFER, buffer_destroy);
    buffer->object.has_destructors = buffer_has_destructors;
    buffer->context = object_ref(context);
    buffer->flags = flags ? flags : CL_MEM_READ_WRITE;
    buffer->size = size;
    mapping_list_init(&buffer->mappings, context);
    return buffer;
}

static bool flags_are_valid(cl_mem_flags flags, cl_mem_flags allowed)
{
    return !(flags & ~allowed) && __builtin_popcountll(flags & KERNEL_ACCESS) <= 1 &&
           __builtin_popcountll(flags & HOST_ACCESS) <= 1 &&
           (!(flags & CL_MEM_USE_HOST_PTR) || (flags & HOST_POINTER) == CL_MEM_USE_HOST_PTR);
}

bool buffer_flags_are_valid(cl_mem_flags flags)
{
    return flags_are_valid(flags, KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER);
}

bool buffer_flags_suit_pointer(cl_mem_flags flags, const void *host_pointer)
{
    bool needs_pointer = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    return needs_pointer == (host_pointer != NULL);
}

cl_int buffer_check_creation(cl_context context, const cl_mem_properties *properties,
                             cl_mem_flags flags)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (properties && properties[0])
        return CL_INVALID_PROPERTY;
    return buffer_flags_are_valid(flags) ? CL_SUCCESS : CL_INVALID_VALUE;
}

bool buffer_check_size(cl_context context, const char *what, size_t size)
{
    cl_ulong limit = buffer_size_limit(context);
    if (size > 0 && size <= limit)
        return true;
    context_explain(context, "%s can have 1 to %lu bytes, not %zu", what, limit, size);
    return false;
}

static cl_int check_new_buffer(cl_context context, const cl_mem_properties *properties,
                               cl_mem_flags flags, size_t size, const void *host_pointer)
{
    cl_int error = buffer_check_creation(context, properties, flags);
    if (error)
        return error;
    if (!buffer_check_size(context, "a buffer", size))
        return CL_INVALID_BUFFER_SIZE;
    return buffer_flags_suit_pointer(flags, host_pointer) ? CL_SUCCESS : CL_INVALID_HOST_PTR;
}

static cl_int use_host_pointer(cl_mem buffer, char *pointer)
{
    buffer->host_pointer = pointer;
    xpud_pointer_info info = xpud_pointer_query(buffer->context->backing[0], pointer);
    buffer->uses_svm = info.kind == XPUD_MEMORY_SHARED;
    if (buffer->uses_svm && buffer->size > info.size - (size_t)(pointer - (char *)info.base))
        return CL_INVALID_BUFFER_SIZE;
    return CL_SUCCESS;
}

cl_int buffer_create_storage(cl_mem buffer, char *contents)
{
    cl_context context = buffer->context;
    cl_int error =
        storage_new(context, buffer->size, buffer->uses_svm ? contents : NULL, &buffer->storage);
    /* With several devices, allocate later if we can, once we know which of them uses it. */
    char *address;
    if (!error && (contents || context->device_count == 1))
        error = buffer_reserve(buffer, 0, &address);
    if (!error && contents)
        error = storage_fill(buffer->storage, contents);
    return error;
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties,
                                    cl_mem_flags flags, size_t size, void *host_ptr,
                                    cl_int *errcode_ret)
{
    cl_int error = check_new_buffer(context, properties, flags, size, host_ptr);
    if (error)
        return object_or_error(NULL, error, errcode_ret);
    cl_mem buffer = buffer_new(context, flags, size);
    if (!buffer)
        return object_or_error(NULL, CL_OUT_OF_HOST_MEMORY, errcode_ret);
    buffer->has_property_list = properties != NULL;
    error = buffer->flags & CL_MEM_USE_HOST_PTR ? use_host_pointer(buffer, host_ptr) : CL_SUCCESS;
    if (!error)
        error = buffer_create_storage(buffer, host_ptr);
    if (error)
        object_unref(buffer);
    return object_or_error(error ? NULL : buffer, error, errcode_ret);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret)
{
    return clCreateBufferWithProperties(context, NULL, flags, size, host_ptr, errcode_ret);
}

bool buffer_flags_suit_parent(cl_mem_flags flags, cl_mem parent)
{
    cl_mem_flags kernel_limit = parent->flags & (CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY);
    return flags_are_valid(flags, KERNEL_ACCESS | HOST_ACCESS) &&
           !(kernel_limit && (flags & KERNEL_ACCESS & ~kernel_limit)) &&
           (buffer_host_can_read(parent) || !(flags & CL_MEM_HOST_READ_ONLY)) &&
           (buffer_host_can_write(parent) || !(flags & CL_MEM_HOST_WRITE_ONLY));
}

cl_mem buffer_new_part(cl_mem parent, cl_mem_flags flags, size_t offset, size_t size)
{
    cl_mem_flags inherited = HOST_POINTER | (flags & KERNEL_ACCESS ? 0 : KERNEL_ACCESS) |
                             (flags & HOST_ACCESS ? 0 : HOST_ACCESS);
    cl_mem part = buffer_new(parent->context, flags | (parent->flags & inherited), size);
    if (!part)
        return NULL;
    part->parent = object_ref(parent);
    part->origin = parent->origin + offset;
    part->storage = parent->storage;
    part->host_pointer = parent->host_pointer ? parent->host_pointer + offset : NULL;
    part->uses_svm = parent->uses_svm;
    return part;
}

static cl_int check_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                               const cl_buffer_region *region)
{
    if (!buffer_is_valid(parent) || parent->parent)
        return CL_INVALID_MEM_OBJECT;
    if (!buffer_flags_suit_parent(flags, parent) || type != CL_BUFFER_CREATE_TYPE_REGION ||
        !region || !buffer_holds(parent, region->origin, region->size))
        return CL_INVALID_VALUE;
    if (region->size == 0)
        return CL_INVALID_BUFFER_SIZE;
    for (cl_uint i = 0; i < parent->context->device_count; i++) {
        if (origin_is_aligned(region->origin, parent->context->devices[i]))
            return CL_SUCCESS;
    }
    return CL_MISALIGNED_SUB_BUFFER_OFFSET;
}

cl_mem clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags,
                         cl_buffer_create_type buffer_create_type, const void *buffer_create_info,
                         cl_int *errcode_ret)
{
    const cl_buffer_region *region = buffer_create_info;
    cl_int error = check_sub_buffer(buffer, flags, buffer_create_type, region);
    if (error)
        return object_or_error(NULL, error, errcode_ret);
    cl_mem part = buffer_new_part(buffer, flags, region->origin, region->size);
    return object_or_error(part, part ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, errcode_ret);
}

cl_int clSetMemObjectDestructorCallback(cl_mem memobj,
                                        void(CL_CALLBACK *pfn_notify)(cl_mem, void *),
                                        void *user_data)
{
    if (!object_is(memobj, OBJECT_BUFFER))
        return CL_INVALID_MEM_OBJECT;
    if (!pfn_notify)
        return CL_INVALID_VALUE;
    struct buffer_destructor *destructor = malloc(sizeof *destructor);
    if (!destructor)
        return CL_OUT_OF_HOST_MEMORY;
    *destructor = (struct buffer_destructor){.function = pfn_notify, .data = user_data};
    /* Nothing walks the list while the caller holds its reference. */
    destructor->earlier = atomic_exchange(&memobj->destructors, destructor);
    return CL_SUCCESS;
}

cl_int clRetainMemObject(cl_mem memobj)
{
    return object_retain(memobj, OBJECT_BUFFER);
}

/*
 * Counts a buffer that the program has released but commands keep alive. Returns true once so much
 * has added up that it must be freed without waiting for the program's next call, which may never
 * come.
 */
static bool count_released_bytes(cl_mem buffer)
{
    static atomic_size_t unwatched_bytes;
    cl_mem whole = buffer_whole(buffer);
    if (whole->object.user_refs > 0)
        return false;
    uint64_t quota = buffer->context->devices[0]->info->properties->global_mem_size;
    size_t total = atomic_fetch_add(&unwatched_bytes, whole->size) + whole->size;
    if (total < MIN(quota / UNWATCHED_DIVISOR, MOST_UNWATCHED_BYTES))
        return false;
    unwatched_bytes = 0;
    return true;
}

cl_int clReleaseMemObject(cl_mem memobj)
{
    if (!object_is(memobj, OBJECT_BUFFER))
        return CL_INVALID_MEM_OBJECT;
    object_ref(memobj);
    cl_int error = object_release(memobj, OBJECT_BUFFER);
    /*
     * If commands keep the buffer alive, watch them: the program may be waiting only for the
     * buffer's destructor callback, or others may need the memory.
     */
    if (memobj->object.user_refs == 0 && memobj->object.refs > 1 &&
        (buffer_has_destructors(&memobj->object) || count_released_bytes(memobj)))
        runtime_context_watch(memobj->context->runtime);
    object_unref(memobj);
    return error;
}

/* ---- Queries ---- */

cl_int clGetMemObjectInfo(cl_mem memobj, cl_mem_info param_name, size_t param_value_size,
                          void *param_value, size_t *param_value_size_ret)
{
    static const cl_mem_properties empty_list[] = {0};
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(memobj, OBJECT_BUFFER))
        return CL_INVALID_MEM_OBJECT;
    switch (param_name) {
    case CL_MEM_TYPE:
        return answer_uint(answer,
                           memobj->image ? memobj->image->kind->type : CL_MEM_OBJECT_BUFFER);
    case CL_MEM_FLAGS:
        return answer_ulong(answer, memobj->flags);
    case CL_MEM_SIZE:
        return answer_size(answer, memobj->size);
    case CL_MEM_HOST_PTR:
        return answer_pointer(answer, memobj->host_pointer);
    case CL_MEM_MAP_COUNT:
        return answer_uint(answer, mapping_list_count(&memobj->mappings));
    case CL_MEM_REFERENCE_COUNT:
        return answer_uint(answer, memobj->object.user_refs);
    case CL_MEM_CONTEXT:
        return answer_pointer(answer, memobj->context);
    case CL_MEM_ASSOCIATED_MEMOBJECT:
        return answer_pointer(answer, memobj->parent);
    case CL_MEM_OFFSET:
        return answer_size(answer, memobj->image ? 0 : memobj->origin);
    case CL_MEM_USES_SVM_POINTER:
        return answer_uint(answer, memobj->uses_svm);
    case CL_MEM_PROPERTIES:
        return answer_bytes(answer, empty_list, memobj->has_property_list ? sizeof empty_list : 0);
    default:
        return CL_INVALID_VALUE;
    }
}
