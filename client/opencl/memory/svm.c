/*
 * Allocates coarse-grained shared virtual memory (SVM), which is xpud's shared memory on the
 * context's first device. The other devices cannot have it at the same address, so their queues
 * treat it as host memory.
 */
#include "client/opencl/context/context.h"
#include "client/opencl/context/inherited.h"
#include "client/opencl/memory/buffer.h"

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    bool flags_are_valid = flags == 0 || flags == CL_MEM_READ_WRITE || flags == CL_MEM_WRITE_ONLY ||
                           flags == CL_MEM_READ_ONLY;
    if (!object_is(context, OBJECT_CONTEXT) || !flags_are_valid || size == 0 ||
        size > buffer_size_limit(context))
        return NULL;
    void *pointer;
    xpud_status status = context_alloc(context, 0, XPUD_MEMORY_SHARED, size, alignment, &pointer);
    if (context_is_shortage(status)) {
        runtime_context_drain(context->runtime);
        status = context_alloc(context, 0, XPUD_MEMORY_SHARED, size, alignment, &pointer);
    }
    context_report(context, status);
    return pointer;
}

void clSVMFree(cl_context context, void *svm_pointer)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return;
    xpud_pointer_info block = xpud_pointer_query(context->backing[0], svm_pointer);
    inherited_remove_within(context, block.base, block.size);
    context_report(context, xpud_free(context->backing[0], svm_pointer));
}
