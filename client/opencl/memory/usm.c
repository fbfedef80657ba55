/*
 * The allocations of cl_intel_unified_shared_memory, which are xpud's three kinds of memory. One
 * that names no device is on the context's first.
 */
#include <stdlib.h>

#include "client/opencl/context/context.h"
#include "client/opencl/context/inherited.h"
#include "client/opencl/memory/buffer.h"
#include "client/opencl/memory/svm.h"
#include "client/opencl/platform/answer.h"

#define PLACEMENTS \
    (CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL)

/* What libxpud does not know of an allocation. Most have nothing of the kind, and so no note. */
struct usm_note {
    struct list node;
    void *base;
    cl_mem_alloc_flags_intel flags; /* hints, which only a query reads */
    bool shared_without_device;
};

/* Returns a copy of the block's note, or zeros. With `forget`, the note is dropped. */
static struct usm_note read_note(cl_context context, const void *base, bool forget)
{
    struct usm_note found = {0};
    pthread_mutex_lock(&context->usm_lock);
    list_for_each (note, &context->usm_notes, struct usm_note, node) {
        if (note->base != base)
            continue;
        found = *note;
        if (forget) {
            list_remove(&note->node);
            free(note);
        }
        break;
    }
    pthread_mutex_unlock(&context->usm_lock);
    return found;
}

static bool keep_note(cl_context context, struct usm_note note)
{
    if (!note.flags && !note.shared_without_device)
        return true;
    struct usm_note *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    *kept = note;
    pthread_mutex_lock(&context->usm_lock);
    list_append(&context->usm_notes, &kept->node);
    pthread_mutex_unlock(&context->usm_lock);
    return true;
}

/* ---- Allocating ---- */

static bool read_flags(const cl_mem_properties_intel *properties, xpud_memory_kind kind,
                       cl_mem_alloc_flags_intel *flags)
{
    if (!properties || !properties[0])
        return true;
    *flags = properties[1];
    cl_mem_alloc_flags_intel allowed =
        CL_MEM_ALLOC_WRITE_COMBINED_INTEL | (kind == XPUD_MEMORY_SHARED ? PLACEMENTS : 0);
    return properties[0] == CL_MEM_ALLOC_FLAGS_INTEL && !properties[2] && !(*flags & ~allowed) &&
           (*flags & PLACEMENTS) != PLACEMENTS;
}

static void *usm_alloc(cl_context context, cl_device_id device, xpud_memory_kind kind,
                       const cl_mem_properties_intel *properties, size_t size, cl_uint alignment,
                       cl_int *errcode_ret)
{
    cl_uint index = 0;
    struct usm_note note = {.shared_without_device = kind == XPUD_MEMORY_SHARED && !device};
    if (!object_is(context, OBJECT_CONTEXT))
        return object_or_error(NULL, CL_INVALID_CONTEXT, errcode_ret);
    if ((device || kind == XPUD_MEMORY_DEVICE) && !context_find_device(context, device, &index))
        return object_or_error(NULL, CL_INVALID_DEVICE, errcode_ret);
    if (!read_flags(properties, kind, &note.flags))
        return object_or_error(NULL, CL_INVALID_PROPERTY, errcode_ret);
    if (!buffer_check_size(context, "a block of USM", size))
        return object_or_error(NULL, CL_INVALID_BUFFER_SIZE, errcode_ret);
    xpud_status status = svm_alloc(context, index, kind, size, alignment, &note.base);
    if (status)
        return object_or_error(
            NULL, status == XPUD_ERROR_INVALID_ARGUMENT ? CL_INVALID_VALUE : CL_OUT_OF_RESOURCES,
            errcode_ret);
    inherited_add_block(context, note.base, size);
    if (keep_note(context, note))
        return object_or_error(note.base, CL_SUCCESS, errcode_ret);
    svm_free(context, note.base);
    return object_or_error(NULL, CL_OUT_OF_HOST_MEMORY, errcode_ret);
}

void *clHostMemAllocINTEL(cl_context context, const cl_mem_properties_intel *properties,
                          size_t size, cl_uint alignment, cl_int *errcode_ret)
{
    return usm_alloc(context, NULL, XPUD_MEMORY_HOST, properties, size, alignment, errcode_ret);
}

void *clDeviceMemAllocINTEL(cl_context context, cl_device_id device,
                            const cl_mem_properties_intel *properties, size_t size,
                            cl_uint alignment, cl_int *errcode_ret)
{
    return usm_alloc(context, device, XPUD_MEMORY_DEVICE, properties, size, alignment, errcode_ret);
}

void *clSharedMemAllocINTEL(cl_context context, cl_device_id device,
                            const cl_mem_properties_intel *properties, size_t size,
                            cl_uint alignment, cl_int *errcode_ret)
{
    return usm_alloc(context, device, XPUD_MEMORY_SHARED, properties, size, alignment, errcode_ret);
}

/* ---- Freeing ---- */

struct pending_free {
    cl_context context; /* a reference */
    void *base;
};

static void finish_free(void *data)
{
    struct pending_free *pending = data;
    svm_free(pending->context, pending->base);
    object_unref(pending->context);
    free(pending);
}

/* Any command may use the block, so it stays until those that are held now have ended. */
cl_int clMemFreeINTEL(cl_context context, void *ptr)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (!ptr)
        return CL_SUCCESS;
    if (svm_find_block(context, ptr).info.base != ptr)
        return CL_INVALID_VALUE;
    read_note(context, ptr, true);
    struct pending_free *pending = malloc(sizeof *pending);
    if (!pending)
        return CL_OUT_OF_HOST_MEMORY;
    *pending = (struct pending_free){object_ref(context), ptr};
    if (runtime_context_defer(context->runtime, finish_free, pending))
        return CL_SUCCESS;
    object_unref(context);
    free(pending);
    return CL_OUT_OF_HOST_MEMORY;
}

/* This does not wait for commands that wait for the program. */
cl_int clMemBlockingFreeINTEL(cl_context context, void *ptr)
{
    if (object_is(context, OBJECT_CONTEXT) && ptr)
        runtime_context_drain(context->runtime);
    return clMemFreeINTEL(context, ptr);
}

/* ---- Queries ---- */

cl_int clGetMemAllocInfoINTEL(cl_context context, const void *ptr, cl_mem_info_intel param_name,
                              size_t param_value_size, void *param_value,
                              size_t *param_value_size_ret)
{
    static const cl_unified_shared_memory_type_intel types[] = {
        [XPUD_MEMORY_UNKNOWN] = CL_MEM_TYPE_UNKNOWN_INTEL,
        [XPUD_MEMORY_HOST] = CL_MEM_TYPE_HOST_INTEL,
        [XPUD_MEMORY_DEVICE] = CL_MEM_TYPE_DEVICE_INTEL,
        [XPUD_MEMORY_SHARED] = CL_MEM_TYPE_SHARED_INTEL,
    };
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(context, OBJECT_CONTEXT))
        return CL_INVALID_CONTEXT;
    struct pointer_block block = svm_find_block(context, ptr);
    struct usm_note note = read_note(context, block.info.base, false);
    bool has_device =
        block.info.base && block.info.kind != XPUD_MEMORY_HOST && !note.shared_without_device;
    switch (param_name) {
    case CL_MEM_ALLOC_TYPE_INTEL:
        return answer_uint(answer, types[block.info.kind]);
    case CL_MEM_ALLOC_BASE_PTR_INTEL:
        return answer_pointer(answer, block.info.base);
    case CL_MEM_ALLOC_SIZE_INTEL:
        return answer_size(answer, block.info.size);
    case CL_MEM_ALLOC_DEVICE_INTEL:
        return answer_pointer(answer, has_device ? context->devices[block.device] : NULL);
    case CL_MEM_ALLOC_FLAGS_INTEL:
        return answer_ulong(answer, note.flags);
    default:
        return CL_INVALID_VALUE;
    }
}
