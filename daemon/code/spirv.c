#define SPV_ENABLE_UTILITY_CODE
#include "daemon/code/spirv.h"

#include <byteswap.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "strings are read in place");

static bool check_instructions(const struct spirv *spirv, struct failure *failure)
{
    for (uint32_t at = SPIRV_HEADER_WORDS, size; at < spirv->size; at += size) {
        size = spirv->words[at] >> SpvWordCountShift;
        if (size == 0)
            return fail(failure, BAD_MODULE,
                        "the SPIR-V is damaged: the instruction at word %u has no length", at);
        if (size > spirv->size - at)
            return fail(failure, BAD_MODULE,
                        "the SPIR-V is truncated: it ends inside the instruction at word %u", at);
    }
    return true;
}

bool spirv_open(struct blob *blob, struct spirv *spirv, struct failure *failure)
{
    size_t size = blob->size / sizeof(uint32_t);
    if (size <= SPIRV_HEADER_WORDS || size > INT32_MAX || blob->size % sizeof(uint32_t))
        return fail(failure, BAD_MODULE, "the SPIR-V is truncated: it has %zu bytes", blob->size);
    uint32_t *words = (uint32_t *)blob->data;
    if (words[0] == bswap_32(SpvMagicNumber)) {
        for (size_t i = 0; i < size; i++)
            words[i] = bswap_32(words[i]);
    }
    *spirv = (struct spirv){words, (uint32_t)size, words[SPIRV_BOUND_WORD]};
    if (words[0] != SpvMagicNumber || spirv->id_bound == 0 || spirv->id_bound > SPIRV_MAX_ID_BOUND)
        return fail(failure, BAD_MODULE, "the SPIR-V is damaged: its header is wrong");
    return check_instructions(spirv, failure);
}

struct instruction spirv_at(const struct spirv *spirv, uint32_t at)
{
    if (at < SPIRV_HEADER_WORDS || at >= spirv->size)
        return (struct instruction){SpvOpNop, spirv->size, 0, spirv->words};
    const uint32_t *words = spirv->words + at;
    return (struct instruction){words[0] & SpvOpCodeMask, at, words[0] >> SpvWordCountShift, words};
}

struct instruction spirv_first(const struct spirv *spirv)
{
    return spirv_at(spirv, SPIRV_HEADER_WORDS);
}

struct instruction spirv_next(const struct spirv *spirv, struct instruction instruction)
{
    return spirv_at(spirv, instruction.at + instruction.size);
}

uint32_t instruction_word(struct instruction instruction, uint32_t index)
{
    return index < instruction.size ? instruction.words[index] : 0;
}

struct span instruction_string(struct instruction instruction, uint32_t index)
{
    if (index >= instruction.size)
        return span_of_text("");
    const char *text = (const char *)(instruction.words + index);
    return span_of(text, strnlen(text, (instruction.size - index) * sizeof(uint32_t)));
}

/* SPIR-V's header gives only an inline definition. This makes it an external one. */
extern void SpvHasResultAndType(SpvOp opcode, bool *hasResult, bool *hasResultType);

bool instruction_has_value(struct instruction instruction)
{
    bool has_result;
    bool has_type;
    SpvHasResultAndType(instruction.opcode, &has_result, &has_type);
    return has_result && has_type;
}

static bool precedes_names(SpvOp opcode)
{
    return opcode != SpvOpName && opcode != SpvOpDecorate && opcode != SpvOpFunction;
}

struct span spirv_find_note(const struct spirv *spirv, const char *kind, const char *kernel)
{
    for (struct instruction i = spirv_first(spirv); i.size && precedes_names(i.opcode);
         i = spirv_next(spirv, i)) {
        struct span text = i.opcode == SpvOpString ? instruction_string(i, 2) : span_of_text("");
        if (span_skip(&text, kind) && span_skip(&text, ".") && span_skip(&text, kernel) &&
            span_skip(&text, "."))
            return text;
    }
    return span_of_text("");
}

bool spirv_check_model(const struct spirv *spirv, struct failure *failure)
{
    struct instruction model = spirv_first(spirv);
    while (model.size && model.opcode != SpvOpMemoryModel)
        model = spirv_next(spirv, model);
    if (model.size == 0)
        return fail(failure, BAD_MODULE,
                    "the SPIR-V is truncated or damaged: it has no memory model");
    if (instruction_word(model, 2) != SpvMemoryModelOpenCL)
        return fail(failure, BAD_MODULE,
                    "it is SPIR-V for a Vulkan or OpenGL shader, not for OpenCL kernels");
    if (instruction_word(model, 1) == SpvAddressingModelPhysical32)
        return fail(failure, BAD_MODULE, "it is 32-bit SPIR-V: compile it for the target spir64");
    return instruction_word(model, 1) == SpvAddressingModelPhysical64 ||
           fail(failure, BAD_MODULE, "the SPIR-V does not use 64-bit physical addresses");
}
