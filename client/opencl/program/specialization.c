#include "client/opencl/program/specialization.h"

#include <stdlib.h>

#include "daemon/code/spirv_constants.h"

static cl_int set_defaults(struct spirv *spirv, struct spirv_spec_constants constants, size_t size,
                           const void *value)
{
    for (size_t i = 0; i < constants.count; i++) {
        if (!value || size == 0 || size != constants.all[i].size)
            return CL_INVALID_VALUE;
    }
    for (size_t i = 0; i < constants.count; i++)
        spirv_set_default(spirv, constants.all[i], value);
    return constants.count ? CL_SUCCESS : CL_INVALID_SPEC_ID;
}

/* The program's lock is held. */
static cl_int specialize(cl_program program, uint32_t id, size_t size, const void *value)
{
    struct program_code *code = &program->specialized;
    if (!code->data && !code_copy(code, program->input.data, program->input.size))
        return CL_OUT_OF_HOST_MEMORY;
    struct failure ignored;
    struct spirv spirv;
    struct spirv_spec_constants list;
    if (!spirv_open(&(struct blob){(uint8_t *)code->data, code->size}, &spirv, &ignored))
        return CL_INVALID_SPEC_ID;
    if (!spirv_list_spec_constants(&spirv, &list, &ignored))
        return CL_OUT_OF_HOST_MEMORY;
    cl_int error = set_defaults(&spirv, spirv_find_spec_constants(list, id), size, value);
    free(list.all);
    return error;
}

cl_int clSetProgramSpecializationConstant(cl_program program, cl_uint spec_id, size_t spec_size,
                                          const void *spec_value)
{
    if (!object_is(program, OBJECT_PROGRAM) || program->origin != PROGRAM_FROM_IL)
        return CL_INVALID_PROGRAM;
    pthread_mutex_lock(&program->lock);
    cl_int error = specialize(program, spec_id, spec_size, spec_value);
    pthread_mutex_unlock(&program->lock);
    return error;
}

bool copy_specialized_il(cl_program program, struct program_code *code)
{
    pthread_mutex_lock(&program->lock);
    const struct program_code *il =
        program->specialized.data ? &program->specialized : &program->input;
    bool copied = code_copy(code, il->data, il->size);
    pthread_mutex_unlock(&program->lock);
    return copied;
}
