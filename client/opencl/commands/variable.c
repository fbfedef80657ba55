#include "client/opencl/commands/variable.h"

#include "client/opencl/commands/transfer.h"
#include "client/opencl/program/program.h"

#define COMMAND_READ_GLOBAL_VARIABLE_INTEL 0x418e
#define COMMAND_WRITE_GLOBAL_VARIABLE_INTEL 0x418f

struct variable_command {
    struct copy_command copy;
    struct executable *executable; /* a reference, which keeps the variable */
};

struct variable_range {
    cl_program program;
    const char *name;
    size_t offset;
    size_t size;
};

static void release_variable(struct opencl_command *command)
{
    executable_unref(((struct variable_command *)command)->executable);
}

/* Gives the start of the range on the queue's device, and the command a reference to its module. */
static cl_int find_range(cl_command_queue queue, const struct variable_range *range,
                         struct variable_command *command, struct copy_side *place)
{
    pthread_mutex_lock(&range->program->lock);
    struct executable *built = range->program->builds[queue->device_index].executable;
    command->executable = built ? executable_ref(built) : NULL;
    pthread_mutex_unlock(&range->program->lock);
    if (!built)
        return CL_INVALID_PROGRAM_EXECUTABLE;
    void *address;
    size_t size;
    xpud_status status = xpud_module_variable(built->module, range->name, &address, &size);
    cl_int error = context_report(queue->context, status);
    if (error)
        return status == XPUD_ERROR_NOT_FOUND ? CL_INVALID_ARG_VALUE : error;
    *place = (struct copy_side){.offset = range->offset, .pointer = address};
    return range->offset <= size && range->size <= size - range->offset ? CL_SUCCESS
                                                                        : CL_INVALID_VALUE;
}

static cl_int enqueue_copy(const struct enqueue_request *request, cl_command_type type,
                           const struct variable_range *range, const void *pointer)
{
    cl_int error = request_check(request);
    if (error)
        return error;
    if (!object_is(range->program, OBJECT_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (range->program->context != request->queue->context)
        return CL_INVALID_CONTEXT;
    if (!range->name || !pointer)
        return CL_INVALID_VALUE;
    struct variable_command *command = command_new(sizeof *command, type, 0);
    if (!command)
        return CL_OUT_OF_HOST_MEMORY;
    command->copy.command.release = release_variable;
    struct copy_side variable;
    struct copy_side other = {.pointer = pointer};
    error = find_range(request->queue, range, command, &variable);
    if (error) {
        runtime_command_unref(&command->copy.command.runtime);
        return error;
    }
    bool writes = type == COMMAND_WRITE_GLOBAL_VARIABLE_INTEL;
    copy_command_init(&command->copy, request, writes ? variable : other, range->size,
                      writes ? other : variable, range->size);
    return command_enqueue(request, &command->copy.command);
}

cl_int clEnqueueReadGlobalVariableINTEL(cl_command_queue command_queue, cl_program program,
                                        const char *name, cl_bool blocking_read, size_t size,
                                        size_t offset, void *ptr, cl_uint num_events_in_wait_list,
                                        const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_read};
    return enqueue_copy(&request, COMMAND_READ_GLOBAL_VARIABLE_INTEL,
                        &(struct variable_range){program, name, offset, size}, ptr);
}

cl_int clEnqueueWriteGlobalVariableINTEL(cl_command_queue command_queue, cl_program program,
                                         const char *name, cl_bool blocking_write, size_t size,
                                         size_t offset, const void *ptr,
                                         cl_uint num_events_in_wait_list,
                                         const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, blocking_write};
    return enqueue_copy(&request, COMMAND_WRITE_GLOBAL_VARIABLE_INTEL,
                        &(struct variable_range){program, name, offset, size}, ptr);
}
