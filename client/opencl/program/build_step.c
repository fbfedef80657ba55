#include "client/opencl/program/build_step.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/opencl/context/context.h"
#include "client/opencl/program/build_options.h"
#include "client/opencl/program/specialization.h"

/* The source's name has no folder, so that an #include looks in the current one. */
#define SOURCE_NAME "program.cl"
#define CODE_NAME "program"

/* Drops the first line of libxpud's message if the build log after it repeats that line. */
static const char *without_repeat(const char *reason)
{
    const char *log = strchr(reason, '\n');
    return log && memmem(log, strlen(log), reason, (size_t)(log - reason)) ? log + 1 : reason;
}

/* Returns the OpenCL error for a call of libxpud, and keeps a failure's message as the log. */
static cl_int translate_status(const struct build_task *task, xpud_status status,
                               struct device_build *build)
{
    if (status == XPUD_OK)
        return CL_SUCCESS;
    free(build->log);
    build->log = strdup(without_repeat(xpud_last_error()));
    context_report(task->program->context, status);
    switch (status) {
    case XPUD_ERROR_INVALID_ARGUMENT:
        return task->bad_options;
    case XPUD_ERROR_BAD_MODULE:
        return task->program->origin == PROGRAM_FROM_BINARY ? CL_INVALID_BINARY : task->failure;
    case XPUD_ERROR_OUT_OF_MEMORY:
    case XPUD_ERROR_DISCONNECTED:
    case XPUD_ERROR_SHUTTING_DOWN:
        return CL_OUT_OF_RESOURCES;
    default:
        return task->failure;
    }
}

static cl_int keep_log(struct device_build *build, const char *log)
{
    if (!log[0])
        return CL_SUCCESS;
    free(build->log);
    build->log = strdup(log);
    return build->log ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
}

/* Copies the code and the log into the build, and frees `binary`. */
static cl_int keep_binary(struct device_build *build, cl_program_binary_type type,
                          xpud_binary *binary)
{
    build->type = type;
    cl_int error = code_copy(&build->code, binary->data, binary->size)
                       ? keep_log(build, binary->build_log)
                       : CL_OUT_OF_HOST_MEMORY;
    xpud_binary_free(binary);
    return error;
}

/* Takes over `module`. */
static cl_int keep_module(struct device_build *build, xpud_module *module)
{
    build->executable = malloc(sizeof *build->executable);
    if (!build->executable) {
        xpud_module_unload(module);
        return CL_OUT_OF_HOST_MEMORY;
    }
    *build->executable = (struct executable){1, module};
    build->type = CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
    return keep_log(build, xpud_module_get_info(module)->build_log);
}

static cl_int load_module(const struct build_task *task, cl_uint device, xpud_source file,
                          const char *options, struct device_build *build)
{
    xpud_module *module;
    xpud_status status = xpud_module_load(task->program->context->backing[device], file.name,
                                          file.data, file.size, options, &module);
    return status == XPUD_OK ? keep_module(build, module) : translate_status(task, status, build);
}

static cl_int load_code(const struct build_task *task, cl_uint device,
                        const struct program_code *code, struct device_build *build)
{
    return load_module(task, device, (xpud_source){CODE_NAME, code->data, code->size}, NULL, build);
}

/* Returns the program's source. A blank one becomes a comment, since only OpenCL allows it. */
static xpud_source source_of(cl_program program, const char *name)
{
    static const char comment[] = "/* blank */";
    const struct program_code *source = &program->input;
    if (strspn(source->data, " \t\r\n\v\f") == source->size)
        return (xpud_source){name, comment, strlen(comment)};
    return (xpud_source){name, source->data, source->size};
}

static cl_int translate_options(const struct build_task *task, cl_uint device, char **options)
{
    cl_int error =
        build_options_translate(task->options, task->program->context->devices[device], options);
    return error == CL_INVALID_BUILD_OPTIONS ? task->bad_options : error;
}

cl_int build_step_load(const struct build_task *task, cl_uint device, struct device_build *build)
{
    cl_program program = task->program;
    if (program->origin == PROGRAM_FROM_BINARY)
        return load_code(task, device, &program->builds[device].code, build);
    if (program->origin == PROGRAM_FROM_IL)
        return copy_specialized_il(program, &build->code)
                   ? load_code(task, device, &build->code, build)
                   : CL_OUT_OF_HOST_MEMORY;
    /* As in clang, this option governs only the names. Programs expect them with NULL options. */
    build->hides_arg_names = task->options && !strstr(task->options, "-cl-kernel-arg-info");
    char *options;
    cl_int error = translate_options(task, device, &options);
    if (error == CL_SUCCESS)
        error = load_module(task, device, source_of(program, SOURCE_NAME), options, build);
    free(options);
    return error;
}

static cl_int compile_source(const struct build_task *task, cl_uint device, const char *options,
                             struct device_build *build)
{
    xpud_source *headers = calloc((size_t)task->input_count + 1, sizeof *headers);
    if (!headers)
        return CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; i < task->input_count; i++)
        headers[i] = source_of(task->inputs[i], task->input_names[i]);
    xpud_source source = source_of(task->program, SOURCE_NAME);
    xpud_binary *binary;
    xpud_status status = xpud_compile_portable(task->program->context->backing[device], &source,
                                               headers, task->input_count, options, &binary);
    free(headers);
    if (status != XPUD_OK)
        return translate_status(task, status, build);
    return keep_binary(build, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, binary);
}

cl_int build_step_compile(const struct build_task *task, cl_uint device, struct device_build *build)
{
    if (task->program->origin == PROGRAM_FROM_IL) {
        build->type = CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;
        return copy_specialized_il(task->program, &build->code) ? CL_SUCCESS
                                                                : CL_OUT_OF_HOST_MEMORY;
    }
    char *options;
    cl_int error = translate_options(task, device, &options);
    if (error == CL_SUCCESS)
        error = compile_source(task, device, options, build);
    free(options);
    return error;
}

bool build_is_linkable(const struct device_build *build)
{
    return build->status != CL_BUILD_IN_PROGRESS &&
           (build->type == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT ||
            build->type == CL_PROGRAM_BINARY_TYPE_LIBRARY);
}

/* Copies an input's compiled code, since another thread may compile it again during the link. */
static cl_int copy_object(cl_program input, cl_uint device, xpud_source *object)
{
    struct program_code code = {0};
    cl_int error = CL_INVALID_OPERATION;
    pthread_mutex_lock(&input->lock);
    const struct device_build *build = &input->builds[device];
    if (build_is_linkable(build))
        error = code_copy(&code, build->code.data, build->code.size) ? CL_SUCCESS
                                                                     : CL_OUT_OF_HOST_MEMORY;
    pthread_mutex_unlock(&input->lock);
    object->data = code.data;
    object->size = code.size;
    return error;
}

cl_int build_step_link(const struct build_task *task, cl_uint device, struct device_build *build)
{
    xpud_source *objects = calloc(task->input_count, sizeof *objects);
    char(*names)[sizeof "input_programs[4294967295]"] = calloc(task->input_count, sizeof *names);
    if (!objects || !names) {
        free(objects);
        free(names);
        return CL_OUT_OF_HOST_MEMORY;
    }
    cl_int error = CL_SUCCESS;
    xpud_binary *binary = NULL;
    xpud_context *backing = task->program->context->backing[device];
    for (cl_uint i = 0; i < task->input_count && error == CL_SUCCESS; i++) {
        snprintf(names[i], sizeof names[i], "input_programs[%u]", i);
        objects[i].name = names[i];
        error = copy_object(task->inputs[i], device, &objects[i]);
    }
    if (error == CL_SUCCESS)
        error = translate_status(
            task, xpud_link_portable(backing, objects, task->input_count, &binary), build);
    for (cl_uint i = 0; i < task->input_count; i++)
        free((void *)objects[i].data);
    free(objects);
    free(names);

    if (binary)
        error = keep_binary(build, CL_PROGRAM_BINARY_TYPE_LIBRARY, binary);
    if (error == CL_SUCCESS && !task->create_library)
        error = load_code(task, device, &build->code, build);
    return error;
}
