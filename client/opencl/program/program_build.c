/*
 * The entry points that build, compile and link. Each has finished when it returns, even if it was
 * given a callback. A device's new build is made separately, and then replaces the old one at once.
 */
#include <stdlib.h>
#include <string.h>

#include "client/opencl/context/context.h"
#include "client/opencl/program/build_options.h"
#include "client/opencl/program/build_step.h"

typedef void program_notify_fn(cl_program program, void *data);

/* ---- Running a task ---- */

static void replace_build(cl_program program, cl_uint device, struct device_build *build)
{
    pthread_mutex_lock(&program->lock);
    struct device_build before = program->builds[device];
    if (program->origin == PROGRAM_FROM_BINARY) {
        build->code = before.code;
        before.code = (struct program_code){0};
        if (build->status == CL_BUILD_ERROR)
            build->type = before.type;
    }
    program->builds[device] = *build;
    pthread_mutex_unlock(&program->lock);
    build_fini(&before);
}

static cl_int run_step(const struct build_task *task, cl_uint device)
{
    struct device_build build = {.options = strdup(task->options ? task->options : "")};
    cl_int error = build.options ? task->step(task, device, &build) : CL_OUT_OF_HOST_MEMORY;
    build.status = error == CL_SUCCESS ? CL_BUILD_SUCCESS : CL_BUILD_ERROR;
    if (error != CL_SUCCESS) {
        build.type = CL_PROGRAM_BINARY_TYPE_NONE;
        code_fini(&build.code);
    }
    replace_build(task->program, device, &build);
    return error;
}

/* Fails if kernels exist, or a chosen device is being built. `chosen` is by device index. */
static cl_int mark_builds_in_progress(cl_program program, const bool *chosen)
{
    cl_uint count = program->context->device_count;
    pthread_mutex_lock(&program->lock);
    bool is_free = program->kernel_refs == 0;
    for (cl_uint i = 0; i < count; i++)
        is_free &= !chosen[i] || program->builds[i].status != CL_BUILD_IN_PROGRESS;
    for (cl_uint i = 0; i < count && is_free; i++) {
        if (chosen[i])
            program->builds[i].status = CL_BUILD_IN_PROGRESS;
    }
    pthread_mutex_unlock(&program->lock);
    return is_free ? CL_SUCCESS : CL_INVALID_OPERATION;
}

static cl_int run_steps(const struct build_task *task, const bool *chosen)
{
    cl_int first_error = CL_SUCCESS;
    for (cl_uint i = 0; i < task->program->context->device_count; i++) {
        cl_int error = chosen[i] ? run_step(task, i) : CL_SUCCESS;
        if (first_error == CL_SUCCESS)
            first_error = error;
    }
    return first_error;
}

static cl_int choose_listed(cl_program program, cl_uint count, const cl_device_id *list,
                            bool *chosen)
{
    for (cl_uint i = 0; i < program->device_count && count == 0; i++)
        chosen[program->devices[i]] = true;
    for (cl_uint i = 0; i < count; i++) {
        cl_uint index;
        if (!program_find_device(program, list[i], &index))
            return CL_INVALID_DEVICE;
        chosen[index] = true;
    }
    return CL_SUCCESS;
}

/* A device for which no input is compiled is left out; one for which only some are is an error. */
static cl_int choose_linkable(const struct build_task *task, bool *chosen)
{
    bool any = false;
    for (cl_uint device = 0; device < task->program->context->device_count; device++) {
        cl_uint linkable = 0;
        for (cl_uint i = 0; i < task->input_count && chosen[device]; i++) {
            pthread_mutex_lock(&task->inputs[i]->lock);
            linkable += build_is_linkable(&task->inputs[i]->builds[device]);
            pthread_mutex_unlock(&task->inputs[i]->lock);
        }
        if (linkable > 0 && linkable < task->input_count)
            return CL_INVALID_OPERATION;
        chosen[device] = linkable > 0;
        any |= chosen[device];
    }
    return any ? CL_SUCCESS : CL_INVALID_OPERATION;
}

/* Runs the task's step on each listed device. `*began` is false if it failed before any step. */
static cl_int run_task(const struct build_task *task, cl_uint count, const cl_device_id *list,
                       bool *began)
{
    bool *chosen = calloc(task->program->context->device_count, sizeof *chosen);
    cl_int error =
        chosen ? choose_listed(task->program, count, list, chosen) : CL_OUT_OF_HOST_MEMORY;
    if (error == CL_SUCCESS && task->program->origin == PROGRAM_FROM_LINK)
        error = choose_linkable(task, chosen);
    if (error == CL_SUCCESS)
        error = mark_builds_in_progress(task->program, chosen);
    *began = error == CL_SUCCESS;
    if (*began)
        error = run_steps(task, chosen);
    free(chosen);
    return error;
}

static cl_int run_and_notify(const struct build_task *task, cl_uint count, const cl_device_id *list,
                             program_notify_fn *notify, void *data)
{
    bool began;
    cl_int error = run_task(task, count, list, &began);
    if (began && notify)
        notify(task->program, data);
    return error;
}

/* ---- Entry points ---- */

static bool is_list(cl_uint count, const void *items)
{
    return (count > 0) == (items != NULL);
}

cl_int clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
                      const char *options, program_notify_fn *pfn_notify, void *user_data)
{
    if (!object_is(program, OBJECT_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!is_list(num_devices, device_list) || (user_data && !pfn_notify))
        return CL_INVALID_VALUE;
    if (program->origin == PROGRAM_FROM_LINK)
        return CL_INVALID_OPERATION;
    const struct build_task task = {
        .step = build_step_load,
        .failure = CL_BUILD_PROGRAM_FAILURE,
        .bad_options = CL_INVALID_BUILD_OPTIONS,
        .program = program,
        .options = options,
    };
    return run_and_notify(&task, num_devices, device_list, pfn_notify, user_data);
}

cl_int clCompileProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
                        const char *options, cl_uint num_input_headers,
                        const cl_program *input_headers, const char **header_include_names,
                        program_notify_fn *pfn_notify, void *user_data)
{
    if (!object_is(program, OBJECT_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!is_list(num_devices, device_list) || !is_list(num_input_headers, input_headers) ||
        !is_list(num_input_headers, header_include_names) || (user_data && !pfn_notify))
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < num_input_headers; i++) {
        if (!object_is(input_headers[i], OBJECT_PROGRAM))
            return CL_INVALID_PROGRAM;
        if (!header_include_names[i])
            return CL_INVALID_VALUE;
        if (input_headers[i]->origin != PROGRAM_FROM_SOURCE)
            return CL_INVALID_OPERATION;
    }
    if (program->origin != PROGRAM_FROM_SOURCE && program->origin != PROGRAM_FROM_IL)
        return CL_INVALID_OPERATION;
    const struct build_task task = {
        .step = build_step_compile,
        .failure = CL_COMPILE_PROGRAM_FAILURE,
        .bad_options = CL_INVALID_COMPILER_OPTIONS,
        .program = program,
        .options = options,
        .input_count = num_input_headers,
        .inputs = input_headers,
        .input_names = header_include_names,
    };
    return run_and_notify(&task, num_devices, device_list, pfn_notify, user_data);
}

/* A link that began and failed still returns its program, so that the log can be read. */
cl_program clLinkProgram(cl_context context, cl_uint num_devices, const cl_device_id *device_list,
                         const char *options, cl_uint num_input_programs,
                         const cl_program *input_programs, program_notify_fn *pfn_notify,
                         void *user_data, cl_int *errcode_ret)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return object_or_error(NULL, CL_INVALID_CONTEXT, errcode_ret);
    if (!is_list(num_devices, device_list) || num_input_programs == 0 || !input_programs ||
        (user_data && !pfn_notify))
        return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
    for (cl_uint i = 0; i < num_input_programs; i++) {
        if (!object_is(input_programs[i], OBJECT_PROGRAM) || input_programs[i]->context != context)
            return object_or_error(NULL, CL_INVALID_PROGRAM, errcode_ret);
    }
    struct build_task task = {
        .step = build_step_link,
        .failure = CL_LINK_PROGRAM_FAILURE,
        .bad_options = CL_LINK_PROGRAM_FAILURE, /* libxpud is given none */
        .options = options,
        .input_count = num_input_programs,
        .inputs = input_programs,
    };
    bool began = false;
    cl_int error = build_options_read_for_link(options, &task.create_library);
    if (error == CL_SUCCESS)
        error = program_new(context, PROGRAM_FROM_LINK, num_devices, device_list, &task.program);
    if (error == CL_SUCCESS)
        error = run_task(&task, 0, NULL, &began);
    if (!began) {
        object_unref(task.program);
        return object_or_error(NULL, error, errcode_ret);
    }
    task.program->failed_to_link = error != CL_SUCCESS;
    if (pfn_notify)
        pfn_notify(task.program, user_data);
    if (errcode_ret)
        *errcode_ret = error;
    return task.program;
}
