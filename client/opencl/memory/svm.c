/*
 * Coarse-grained SVM is xpud's shared memory on the context's first device. The other devices
 * cannot have it at the same address, so their queues treat it as host memory. Fine-grained SVM is
 * xpud's host memory, which never migrates.
 */
#include "client/opencl/memory/svm.h"

#include "client/opencl/context/context.h"
#include "client/opencl/context/inherited.h"
#include "client/opencl/memory/buffer.h"
#include "client/opencl/platform/device.h"

struct pointer_block svm_find_block(cl_context context, const void *pointer)
{
    for (cl_uint i = 0; i < context->device_count; i++) {
        xpud_pointer_info info = xpud_pointer_query(context->backing[i], pointer);
        if (info.kind != XPUD_MEMORY_UNKNOWN)
            return (struct pointer_block){info, i};
    }
    return (struct pointer_block){0};
}

bool svm_holds(cl_context context, const void *pointer, size_t size)
{
    xpud_pointer_info info = svm_find_block(context, pointer).info;
    return info.base && size <= info.size - (size_t)((const char *)pointer - (char *)info.base);
}

static xpud_status try_alloc(cl_context context, cl_uint device, xpud_memory_kind kind, size_t size,
                             size_t alignment, void **pointer)
{
    if (kind != XPUD_MEMORY_SHARED)
        return context_alloc(context, device, kind, size, alignment, pointer);
    xpud_context_reserve_staging(context->backing[device]);
    return migration_alloc(context->backing[device], size, alignment, pointer);
}

xpud_status svm_alloc(cl_context context, cl_uint device, xpud_memory_kind kind, size_t size,
                      size_t alignment, void **pointer)
{
    xpud_status status = try_alloc(context, device, kind, size, alignment, pointer);
    if (context_is_shortage(status)) {
        runtime_context_drain(context->runtime);
        status = try_alloc(context, device, kind, size, alignment, pointer);
    }
    context_report(context, status);
    return status;
}

xpud_status svm_free(cl_context context, void *pointer)
{
    struct pointer_block block = svm_find_block(context, pointer);
    if (block.info.base == pointer)
        inherited_remove_block(context, pointer, block.info.size);
    return migration_free(context->backing[block.device], pointer);
}

static bool has_fine_grain(cl_context context)
{
    for (cl_uint i = 0; i < context->device_count; i++) {
        if (!device_is_host(context->devices[i])) {
            context_explain(context, "only the CPU device has fine-grained SVM");
            return false;
        }
    }
    return true;
}

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    bool is_fine = flags & CL_MEM_SVM_FINE_GRAIN_BUFFER;
    cl_svm_mem_flags access = flags & ~(cl_svm_mem_flags)CL_MEM_SVM_FINE_GRAIN_BUFFER;
    bool flags_are_valid = access == 0 || access == CL_MEM_READ_WRITE ||
                           access == CL_MEM_WRITE_ONLY || access == CL_MEM_READ_ONLY;
    if (!object_is(context, OBJECT_CONTEXT))
        return NULL;
    if (flags & CL_MEM_SVM_ATOMICS)
        context_explain(context, "SVM atomics are not supported");
    if (!flags_are_valid || !buffer_check_size(context, "a block of SVM", size) ||
        (is_fine && !has_fine_grain(context)))
        return NULL;
    void *pointer;
    xpud_memory_kind kind = is_fine ? XPUD_MEMORY_HOST : XPUD_MEMORY_SHARED;
    if (svm_alloc(context, 0, kind, size, alignment, &pointer))
        return NULL;
    if (is_fine)
        inherited_add_block(context, pointer, size);
    return pointer;
}

void clSVMFree(cl_context context, void *svm_pointer)
{
    if (object_is(context, OBJECT_CONTEXT))
        context_report(context, svm_free(context, svm_pointer));
}
