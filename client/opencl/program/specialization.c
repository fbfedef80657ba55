#include "client/opencl/program/specialization.h"

#include <spirv/unified1/spirv.h>
#include <string.h>

#define HEADER_WORDS 5

/* SPIR-V in the host's byte order, which has not been validated. */
struct spirv_words {
    uint32_t *words;
    size_t count;
};

static uint32_t opcode_of(const uint32_t *instruction)
{
    return instruction[0] & SpvOpCodeMask;
}

static uint32_t length_of(const uint32_t *instruction)
{
    return instruction[0] >> SpvWordCountShift;
}

/*
 * Returns the instruction after `previous`, or the first for NULL. Returns NULL where the
 * declarations end, and at an instruction that does not fit.
 */
static uint32_t *next_declaration(struct spirv_words module, const uint32_t *previous)
{
    size_t at = previous ? (size_t)(previous - module.words) + length_of(previous) : HEADER_WORDS;
    uint32_t *next = module.words + at;
    bool fits = at < module.count && length_of(next) > 0 && length_of(next) <= module.count - at;
    return fits && opcode_of(next) != SpvOpFunction ? next : NULL;
}

/* Returns the size of an integer or floating-point type, or 0. */
static size_t size_of_type(struct spirv_words module, uint32_t type)
{
    for (const uint32_t *at = NULL; (at = next_declaration(module, at));) {
        bool is_number = opcode_of(at) == SpvOpTypeInt || opcode_of(at) == SpvOpTypeFloat;
        if (is_number && length_of(at) >= 3 && at[1] == type)
            return at[2] / 8;
    }
    return 0;
}

static bool is_bool_constant(const uint32_t *instruction)
{
    return opcode_of(instruction) == SpvOpSpecConstantTrue ||
           opcode_of(instruction) == SpvOpSpecConstantFalse;
}

static uint32_t *find_constant(struct spirv_words module, uint32_t result)
{
    for (uint32_t *at = NULL; (at = next_declaration(module, at));) {
        bool is_constant = is_bool_constant(at) || opcode_of(at) == SpvOpSpecConstant;
        if (is_constant && length_of(at) >= 3 && at[2] == result)
            return at;
    }
    return NULL;
}

static cl_int set_default(struct spirv_words module, uint32_t *constant, size_t size,
                          const void *value)
{
    if (is_bool_constant(constant)) {
        if (size != 1)
            return CL_INVALID_VALUE;
        constant[0] &= ~SpvOpCodeMask;
        constant[0] |= *(const uint8_t *)value ? SpvOpSpecConstantTrue : SpvOpSpecConstantFalse;
        return CL_SUCCESS;
    }
    size_t room = (length_of(constant) - 3) * sizeof *constant;
    if (size == 0 || size > room || size != size_of_type(module, constant[1]))
        return CL_INVALID_VALUE;
    memset(&constant[3], 0, room);
    memcpy(&constant[3], value, size);
    return CL_SUCCESS;
}

/* Sets each constant that has this SpecId. A linked module may have several. */
static cl_int set_constants(struct spirv_words module, uint32_t id, size_t size, const void *value)
{
    cl_int error = CL_INVALID_SPEC_ID;
    for (const uint32_t *at = NULL;
         error != CL_INVALID_VALUE && (at = next_declaration(module, at));) {
        bool has_id = opcode_of(at) == SpvOpDecorate && length_of(at) == 4 &&
                      at[2] == SpvDecorationSpecId && at[3] == id;
        uint32_t *constant = has_id ? find_constant(module, at[1]) : NULL;
        if (constant)
            error = value ? set_default(module, constant, size, value) : CL_INVALID_VALUE;
    }
    return error;
}

/* The program's lock is held. */
static cl_int specialize(cl_program program, uint32_t id, size_t size, const void *value)
{
    struct program_code *code = &program->specialized;
    if (!code->data && !code_copy(code, program->input.data, program->input.size))
        return CL_OUT_OF_HOST_MEMORY;
    struct spirv_words module = {(void *)code->data, code->size / sizeof(uint32_t)};
    bool is_swapped = module.words[0] != SpvMagicNumber;
    for (size_t i = 0; is_swapped && i < module.count; i++)
        module.words[i] = __builtin_bswap32(module.words[i]);
    return set_constants(module, id, size, value);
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
