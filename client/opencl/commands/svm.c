/* Enqueues the commands on shared virtual memory, which memory/svm.c allocates. */
#include <string.h>

#include "client/opencl/commands/transfer.h"
#include "client/opencl/context/context.h"
#include "client/opencl/context/inherited.h"

typedef void CL_CALLBACK free_function(cl_command_queue, cl_uint, void *[], void *);

/* Whether the range lies within one allocation of shared virtual memory. */
static bool is_svm(cl_command_queue queue, const void *pointer, size_t size)
{
    xpud_pointer_info info = xpud_pointer_query(queue->context->backing[0], pointer);
    return info.kind == XPUD_MEMORY_SHARED &&
           size <= info.size - (size_t)((const char *)pointer - (const char *)info.base);
}

/* ---- Freeing in queue order ---- */

struct svm_free_command {
    struct opencl_command command;
    cl_command_queue queue;
    free_function *function;
    void *data;
    cl_uint count;
    void *pointers[];
};

static xpud_status run_free(struct opencl_command *command, xpud_queue *queue,
                            UNUSED xpud_event *job)
{
    struct svm_free_command *freeing = (struct svm_free_command *)command;
    if (!freeing->function) {
        /* libxpud keeps the memory until the jobs submitted so far have ended. */
        for (cl_uint i = 0; i < freeing->count; i++)
            clSVMFree(freeing->queue->context, freeing->pointers[i]);
        return XPUD_OK;
    }
    xpud_status status = xpud_queue_wait(queue, XPUD_FOREVER);
    if (!status)
        freeing->function(freeing->queue, freeing->count, freeing->pointers, freeing->data);
    return status;
}

cl_int clEnqueueSVMFree(cl_command_queue command_queue, cl_uint num_svm_pointers,
                        void *svm_pointers[], free_function *pfn_free_func, void *user_data,
                        cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                        cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check(&request);
    if (error)
        return error;
    if ((num_svm_pointers > 0) != (svm_pointers != NULL))
        return CL_INVALID_VALUE;
    size_t bytes = num_svm_pointers * sizeof(void *);
    struct svm_free_command *freeing = command_new(sizeof *freeing + bytes, CL_COMMAND_SVM_FREE, 0);
    if (!freeing)
        return CL_OUT_OF_HOST_MEMORY;
    freeing->command.run = run_free;
    freeing->command.runtime.blocks = pfn_free_func != NULL;
    freeing->queue = command_queue;
    freeing->function = pfn_free_func;
    freeing->data = user_data;
    freeing->count = num_svm_pointers;
    if (svm_pointers)
        memcpy(freeing->pointers, svm_pointers, bytes);
    return command_enqueue(&request, &freeing->command);
}

/* ---- Copies and fills ---- */

cl_int clEnqueueSVMMemcpy(cl_command_queue command_queue, cl_bool blocking_copy, void *dst_ptr,
                          const void *src_ptr, size_t size, cl_uint num_events_in_wait_list,
                          const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_copy};
    cl_int error = request_check(&request);
    if (error)
        return error;
    if (!dst_ptr || !src_ptr)
        return CL_INVALID_VALUE;
    if (transfer_ranges_overlap((uintptr_t)dst_ptr, (uintptr_t)src_ptr, size))
        return CL_MEM_COPY_OVERLAP;
    return transfer_enqueue_copy(&request, CL_COMMAND_SVM_MEMCPY,
                                 (struct copy_side){.pointer = dst_ptr},
                                 (struct copy_side){.pointer = src_ptr}, size);
}

cl_int clEnqueueSVMMemFill(cl_command_queue command_queue, void *svm_ptr, const void *pattern,
                           size_t pattern_size, size_t size, cl_uint num_events_in_wait_list,
                           const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check(&request);
    if (error)
        return error;
    if (!svm_ptr || !transfer_fill_is_valid(pattern, pattern_size, (uintptr_t)svm_ptr, size) ||
        (size > 0 && !is_svm(command_queue, svm_ptr, size)))
        return CL_INVALID_VALUE;
    return transfer_enqueue_fill(&request, CL_COMMAND_SVM_MEMFILL,
                                 (struct copy_side){.pointer = svm_ptr}, pattern, pattern_size,
                                 size);
}

/* ---- Maps and migration. The memory never moves, so these are only markers. ---- */

cl_int clEnqueueSVMMap(cl_command_queue command_queue, cl_bool blocking_map, cl_map_flags flags,
                       void *svm_ptr, size_t size, cl_uint num_events_in_wait_list,
                       const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_map};
    cl_int error = request_check(&request);
    if (error)
        return error;
    if (!svm_ptr || size == 0 || !transfer_map_is_valid(flags))
        return CL_INVALID_VALUE;
    error = command_enqueue_marker(&request, CL_COMMAND_SVM_MAP);
    if (!error)
        inherited_add(command_queue->context, svm_ptr, size);
    return error;
}

cl_int clEnqueueSVMUnmap(cl_command_queue command_queue, void *svm_ptr,
                         cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                         cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check(&request);
    if (error)
        return error;
    error = svm_ptr ? command_enqueue_marker(&request, CL_COMMAND_SVM_UNMAP) : CL_INVALID_VALUE;
    if (!error)
        inherited_remove(svm_ptr);
    return error;
}

cl_int clEnqueueSVMMigrateMem(cl_command_queue command_queue, cl_uint num_svm_pointers,
                              const void **svm_pointers, const size_t *sizes,
                              cl_mem_migration_flags flags, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check(&request);
    if (error)
        return error;
    if (num_svm_pointers == 0 || !svm_pointers || !transfer_migration_is_valid(flags))
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < num_svm_pointers; i++) {
        if (!is_svm(command_queue, svm_pointers[i], sizes ? sizes[i] : 0))
            return CL_INVALID_VALUE;
    }
    return command_enqueue_marker(&request, CL_COMMAND_SVM_MIGRATE_MEM);
}
