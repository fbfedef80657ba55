/* Enqueues the commands on SVM, and those on Intel's USM, which do the same under other names. */
#include <string.h>

#include "client/opencl/commands/transfer.h"
#include "client/opencl/context/context.h"
#include "client/opencl/context/inherited.h"
#include "client/opencl/memory/svm.h"

typedef void CL_CALLBACK free_function(cl_command_queue, cl_uint, void *[], void *);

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

static cl_int enqueue_copy(const struct enqueue_request *request, cl_command_type type,
                           void *destination, const void *source, size_t size)
{
    cl_int error = request_check(request);
    if (error)
        return error;
    if (!destination || !source)
        return CL_INVALID_VALUE;
    if (transfer_ranges_overlap((uintptr_t)destination, (uintptr_t)source, size))
        return CL_MEM_COPY_OVERLAP;
    return transfer_enqueue_copy(request, type, (struct copy_side){.pointer = destination},
                                 (struct copy_side){.pointer = source}, size);
}

cl_int clEnqueueSVMMemcpy(cl_command_queue command_queue, cl_bool blocking_copy, void *dst_ptr,
                          const void *src_ptr, size_t size, cl_uint num_events_in_wait_list,
                          const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_copy};
    return enqueue_copy(&request, CL_COMMAND_SVM_MEMCPY, dst_ptr, src_ptr, size);
}

cl_int clEnqueueMemcpyINTEL(cl_command_queue command_queue, cl_bool blocking, void *dst_ptr,
                            const void *src_ptr, size_t size, cl_uint num_events_in_wait_list,
                            const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking};
    return enqueue_copy(&request, CL_COMMAND_MEMCPY_INTEL, dst_ptr, src_ptr, size);
}

static cl_int enqueue_fill(const struct enqueue_request *request, cl_command_type type,
                           void *destination, const void *pattern, size_t pattern_size, size_t size)
{
    cl_int error = request_check(request);
    if (error)
        return error;
    if (!destination ||
        !transfer_fill_is_valid(pattern, pattern_size, (uintptr_t)destination, size) ||
        (size > 0 && !svm_holds(request->queue->context, destination, size)))
        return CL_INVALID_VALUE;
    struct pointer_block block = svm_find_block(request->queue->context, destination);
    if (block.info.kind == XPUD_MEMORY_DEVICE && block.device != request->queue->device_index)
        return CL_INVALID_VALUE;
    return transfer_enqueue_fill(request, type, (struct copy_side){.pointer = destination}, pattern,
                                 pattern_size, size);
}

cl_int clEnqueueSVMMemFill(cl_command_queue command_queue, void *svm_ptr, const void *pattern,
                           size_t pattern_size, size_t size, cl_uint num_events_in_wait_list,
                           const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    return enqueue_fill(&request, CL_COMMAND_SVM_MEMFILL, svm_ptr, pattern, pattern_size, size);
}

cl_int clEnqueueMemFillINTEL(cl_command_queue command_queue, void *dst_ptr, const void *pattern,
                             size_t pattern_size, size_t size, cl_uint num_events_in_wait_list,
                             const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    return enqueue_fill(&request, CL_COMMAND_MEMFILL_INTEL, dst_ptr, pattern, pattern_size, size);
}

cl_int clEnqueueMemsetINTEL(cl_command_queue command_queue, void *dst_ptr, cl_int value,
                            size_t size, cl_uint num_events_in_wait_list,
                            const cl_event *event_wait_list, cl_event *event)
{
    return clEnqueueMemFillINTEL(command_queue, dst_ptr, &(uint8_t){(uint8_t)value}, 1, size,
                                 num_events_in_wait_list, event_wait_list, event);
}

/* ---- Maps. Memory that migrates comes back when the host touches it, so they move nothing. ----
 */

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

/* ---- Migration ---- */

struct prefetch_command {
    struct opencl_command command;
    cl_uint count;
    struct migration_range ranges[];
};

static xpud_status run_prefetch(struct opencl_command *command, xpud_queue *queue,
                                UNUSED xpud_event *job)
{
    const struct prefetch_command *prefetch = (struct prefetch_command *)command;
    xpud_status status = XPUD_OK;
    for (cl_uint i = 0; i < prefetch->count && !status; i++) {
        const struct migration_access access = {.ranges = {prefetch->ranges[i]}};
        struct migration_job migration = {.queue = queue, .access = &access};
        status = migration_begin_job(&migration);
        migration_end_job(&migration, (xpud_event){0});
    }
    return status;
}

/* A size of 0 stands for the pointer's whole block, and so does a NULL `sizes`. */
static cl_int enqueue_migration(const struct enqueue_request *request, cl_command_type type,
                                cl_uint count, const void **pointers, const size_t *sizes,
                                cl_mem_migration_flags flags)
{
    cl_int error = request_check(request);
    if (error)
        return error;
    cl_context context = request->queue->context;
    if (count == 0 || !pointers || !transfer_migration_is_valid(flags))
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++) {
        if (!svm_holds(context, pointers[i], sizes ? sizes[i] : 0))
            return CL_INVALID_VALUE;
    }
    if (flags & CL_MIGRATE_MEM_OBJECT_HOST)
        return command_enqueue_marker(request, type);
    struct prefetch_command *prefetch =
        command_new(sizeof *prefetch + count * sizeof *prefetch->ranges, type, 0);
    if (!prefetch)
        return CL_OUT_OF_HOST_MEMORY;
    prefetch->command.run = run_prefetch;
    prefetch->count = count;
    for (cl_uint i = 0; i < count; i++) {
        xpud_pointer_info whole = svm_find_block(context, pointers[i]).info;
        prefetch->ranges[i] = sizes && sizes[i]
                                  ? (struct migration_range){pointers[i], sizes[i], false}
                                  : (struct migration_range){whole.base, whole.size, false};
    }
    return command_enqueue(request, &prefetch->command);
}

cl_int clEnqueueSVMMigrateMem(cl_command_queue command_queue, cl_uint num_svm_pointers,
                              const void **svm_pointers, const size_t *sizes,
                              cl_mem_migration_flags flags, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    return enqueue_migration(&request, CL_COMMAND_SVM_MIGRATE_MEM, num_svm_pointers, svm_pointers,
                             sizes, flags);
}

cl_int clEnqueueMigrateMemINTEL(cl_command_queue command_queue, const void *ptr, size_t size,
                                cl_mem_migration_flags flags, cl_uint num_events_in_wait_list,
                                const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    return enqueue_migration(&request, CL_COMMAND_MIGRATEMEM_INTEL, 1, &ptr, &size, flags);
}

/* The extension defines no advice other than 0. */
cl_int clEnqueueMemAdviseINTEL(cl_command_queue command_queue, const void *ptr, size_t size,
                               cl_mem_advice_intel advice, cl_uint num_events_in_wait_list,
                               const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    cl_int error = request_check(&request);
    if (error)
        return error;
    if (advice != 0 || !svm_holds(command_queue->context, ptr, size))
        return CL_INVALID_VALUE;
    return command_enqueue_marker(&request, CL_COMMAND_MEMADVISE_INTEL);
}
