#include "daemon/compiler/state/state_rewrite.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/code/spirv_writer.h"
#include "daemon/compiler/spirv/spirv_tools.h"
#include "proto/base/util.h"

#define ADD(out, opcode, ...)                               \
    spirv_add(out, opcode, (const uint32_t[]){__VA_ARGS__}, \
              LENGTH(((const uint32_t[]){__VA_ARGS__})))

struct old_id {
    bool removed;
    uint32_t replacement; /* of a function's type, or of a removed id in the function below */
    uint32_t computed_in; /* that function's `block` */
};

struct state_rewriter {
    const struct state_layout *layout;
    const struct spirv *spirv;
    uint8_t *roles; /* an enum word_role for each word */
    struct old_id *ids;
    struct buffer globals; /* all that comes before the first function */
    struct buffer functions;
    uint32_t next_id;
    uint32_t word_type;
    uint32_t block_type; /* a pointer to words */
    uint32_t block;      /* the new parameter of the function at hand */
    bool too_deep;
};

static bool is_removed(const struct state_rewriter *rewriter, struct instruction i, uint32_t index)
{
    return index < i.size && rewriter->roles[i.at + index] != WORD_LITERAL &&
           rewriter->ids[i.words[index]].removed;
}

static bool mentions_removed(const struct state_rewriter *rewriter, struct instruction i)
{
    for (uint32_t index = 1; index < i.size; index++) {
        if (is_removed(rewriter, i, index))
            return true;
    }
    return false;
}

/* ---- Outside functions ---- */

/* An id is defined before a constant uses it, so one pass finds all that depend on a variable. */
static void mark_removed(struct state_rewriter *rewriter)
{
    const struct spirv *spirv = rewriter->spirv;
    for (size_t i = 0; i < rewriter->layout->count; i++)
        rewriter->ids[rewriter->layout->variables[i]].removed = true;
    for (struct instruction i = spirv_first(spirv); i.size && i.opcode != SpvOpFunction;
         i = spirv_next(spirv, i)) {
        if (i.size > 2 && rewriter->roles[i.at + 2] == WORD_RESULT && mentions_removed(rewriter, i))
            rewriter->ids[i.words[2]].removed = true;
    }
}

/* These notes have an item for each of a kernel's parameters, and would lack the new one's. */
static bool describes_parameters(struct instruction i)
{
    return i.opcode == SpvOpString && span_starts(instruction_string(i, 2), "kernel_arg_type");
}

static void add_global(struct state_rewriter *rewriter, struct instruction i)
{
    bool is_list = i.opcode == SpvOpEntryPoint || i.opcode == SpvOpGroupDecorate;
    if (describes_parameters(i) || (!is_list && mentions_removed(rewriter, i)))
        return;
    if (i.opcode == SpvOpTypeInt && i.words[2] == 8 * STATE_WORD_BYTES)
        rewriter->word_type = i.words[1];
    size_t start = spirv_begin(&rewriter->globals, i.opcode);
    for (uint32_t index = 1; index < i.size; index++) {
        if (!is_removed(rewriter, i, index))
            spirv_add_word(&rewriter->globals, i.words[index]);
    }
    spirv_end(&rewriter->globals, start);
}

/* A pointer type may be declared twice. A new one keeps the new function types unique. */
static void add_block_type(struct state_rewriter *rewriter)
{
    if (!rewriter->word_type) {
        rewriter->word_type = rewriter->next_id++;
        ADD(&rewriter->globals, SpvOpTypeInt, rewriter->word_type, 8 * STATE_WORD_BYTES, 0);
    }
    rewriter->block_type = rewriter->next_id++;
    ADD(&rewriter->globals, SpvOpTypePointer, rewriter->block_type, SpvStorageClassCrossWorkgroup,
        rewriter->word_type);
}

static uint32_t function_type_with_block(struct state_rewriter *rewriter, uint32_t old_type)
{
    struct old_id *type = &rewriter->ids[old_type];
    if (type->replacement)
        return type->replacement;
    struct instruction old = spirv_definition(&rewriter->layout->index, old_type);
    type->replacement = rewriter->next_id++;
    size_t start = spirv_begin(&rewriter->globals, SpvOpTypeFunction);
    spirv_add_word(&rewriter->globals, type->replacement);
    for (uint32_t index = 2; index < old.size; index++)
        spirv_add_word(&rewriter->globals, old.words[index]);
    spirv_add_word(&rewriter->globals, rewriter->block_type);
    spirv_end(&rewriter->globals, start);
    return type->replacement;
}

/* ---- Computing what was removed. Each of these returns the id of the result. ---- */

static uint32_t word_in_function(const struct state_rewriter *rewriter, struct instruction i,
                                 uint32_t index)
{
    uint32_t word = i.words[index];
    return is_removed(rewriter, i, index) ? rewriter->ids[word].replacement : word;
}

static uint32_t convert(struct state_rewriter *rewriter, SpvOp opcode, uint32_t type,
                        uint32_t value)
{
    uint32_t result = rewriter->next_id++;
    ADD(&rewriter->functions, opcode, type, result, value);
    return result;
}

static uint32_t compute_address(struct state_rewriter *rewriter, struct instruction variable)
{
    uint64_t words = rewriter->layout->places[variable.words[2]].offset / STATE_WORD_BYTES;
    uint32_t index = rewriter->next_id++;
    uint32_t address = rewriter->next_id++;
    ADD(&rewriter->globals, SpvOpConstant, rewriter->word_type, index, (uint32_t)words,
        (uint32_t)(words >> 32));
    ADD(&rewriter->functions, SpvOpInBoundsPtrAccessChain, rewriter->block_type, address,
        rewriter->block, index);
    if (variable.words[3] == SpvStorageClassCrossWorkgroup)
        return convert(rewriter, SpvOpBitcast, variable.words[1], address);
    /* No cast leads to the constant address space, which is global memory on all our devices. */
    uint32_t number = convert(rewriter, SpvOpConvertPtrToU, rewriter->word_type, address);
    return convert(rewriter, SpvOpConvertUToPtr, variable.words[1], number);
}

static uint32_t compute_operation(struct state_rewriter *rewriter, struct instruction constant)
{
    uint32_t result = rewriter->next_id++;
    size_t start = spirv_begin(&rewriter->functions, (SpvOp)constant.words[3]);
    spirv_add_word(&rewriter->functions, constant.words[1]);
    spirv_add_word(&rewriter->functions, result);
    for (uint32_t index = 4; index < constant.size; index++)
        spirv_add_word(&rewriter->functions, word_in_function(rewriter, constant, index));
    spirv_end(&rewriter->functions, start);
    return result;
}

/* Member by member, because LLVM's translator takes only constants in an OpCompositeConstruct. */
static uint32_t compute_composite(struct state_rewriter *rewriter, struct instruction constant)
{
    uint32_t result = rewriter->next_id++;
    ADD(&rewriter->globals, SpvOpUndef, constant.words[1], result);
    for (uint32_t index = 3; index < constant.size; index++) {
        uint32_t before = result;
        result = rewriter->next_id++;
        ADD(&rewriter->functions, SpvOpCompositeInsert, constant.words[1], result,
            word_in_function(rewriter, constant, index), before, index - 3);
    }
    return result;
}

static void compute_operands(struct state_rewriter *rewriter, struct instruction i, unsigned depth);

static uint32_t compute(struct state_rewriter *rewriter, uint32_t id, unsigned depth)
{
    struct instruction definition = spirv_definition(&rewriter->layout->index, id);
    if (rewriter->layout->places[id].moved)
        return compute_address(rewriter, definition);
    compute_operands(rewriter, definition, depth + 1);
    switch (definition.opcode) {
    case SpvOpSpecConstantOp:
        return compute_operation(rewriter, definition);
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite:
        return compute_composite(rewriter, definition);
    default:
        return id; /* It is no longer defined, which the validator reports. */
    }
}

static void compute_operands(struct state_rewriter *rewriter, struct instruction i, unsigned depth)
{
    rewriter->too_deep |= depth == STATE_MAX_DEPTH;
    for (uint32_t index = 1; index < i.size && !rewriter->too_deep; index++) {
        if (rewriter->roles[i.at + index] != WORD_ID || !is_removed(rewriter, i, index))
            continue;
        struct old_id *operand = &rewriter->ids[i.words[index]];
        if (operand->computed_in != rewriter->block)
            operand->replacement = compute(rewriter, i.words[index], depth);
        operand->computed_in = rewriter->block;
    }
}

/* ---- Functions ---- */

static bool has_body(const struct state_rewriter *rewriter, uint32_t function)
{
    return !spirv_id(&rewriter->layout->index, function).import;
}

static bool starts_from_state(const struct state_rewriter *rewriter, struct instruction i)
{
    return i.opcode == SpvOpVariable && is_removed(rewriter, i, 4);
}

static void add_prologue(struct state_rewriter *rewriter, struct instruction label)
{
    for (struct instruction i = label; i.size && i.opcode != SpvOpFunctionEnd;
         i = spirv_next(rewriter->spirv, i)) {
        compute_operands(rewriter, i, 0);
        if (starts_from_state(rewriter, i))
            ADD(&rewriter->functions, SpvOpStore, i.words[2], word_in_function(rewriter, i, 4));
    }
}

static void add_instruction(struct state_rewriter *rewriter, struct instruction i)
{
    struct buffer *out = &rewriter->functions;
    uint32_t size = starts_from_state(rewriter, i) ? 4 : i.size;
    size_t start = spirv_begin(out, i.opcode);
    for (uint32_t index = 1; index < size; index++)
        spirv_add_word(out, word_in_function(rewriter, i, index));
    if (i.opcode == SpvOpFunctionCall && has_body(rewriter, i.words[3]))
        spirv_add_word(out, rewriter->block);
    spirv_end(out, start);
}

/* Adds the instructions from `i` on that have this opcode. Returns the first that does not. */
static struct instruction add_run(struct state_rewriter *rewriter, struct instruction i,
                                  SpvOp opcode)
{
    for (; i.opcode == opcode || i.opcode == SpvOpLine || i.opcode == SpvOpNoLine;
         i = spirv_next(rewriter->spirv, i))
        add_instruction(rewriter, i);
    return i;
}

/* Adds all that comes before a function's first statement, and returns that statement. */
static struct instruction start_function(struct state_rewriter *rewriter,
                                         struct instruction function)
{
    const struct spirv *spirv = rewriter->spirv;
    ADD(&rewriter->functions, SpvOpFunction, function.words[1], function.words[2],
        function.words[3], function_type_with_block(rewriter, function.words[4]));
    struct instruction label =
        add_run(rewriter, spirv_next(spirv, function), SpvOpFunctionParameter);
    rewriter->block = rewriter->next_id++;
    ADD(&rewriter->functions, SpvOpFunctionParameter, rewriter->block_type, rewriter->block);
    add_instruction(rewriter, label);
    struct instruction statement = add_run(rewriter, spirv_next(spirv, label), SpvOpVariable);
    add_prologue(rewriter, label);
    return statement;
}

/* ---- The module ---- */

static bool calls_indirectly(struct instruction i)
{
    return i.opcode == SpvOpFunctionPointerCallINTEL || i.opcode == SpvOpEnqueueKernel;
}

static bool rewrite(struct state_rewriter *rewriter, struct failure *failure)
{
    const struct spirv *spirv = rewriter->spirv;
    mark_removed(rewriter);
    buffer_add(&rewriter->globals, span_of(spirv->words, SPIRV_HEADER_WORDS * sizeof(uint32_t)));
    ADD(&rewriter->globals, SpvOpCapability, SpvCapabilityInt64);
    struct instruction i = spirv_first(spirv);
    for (; i.size && i.opcode != SpvOpFunction; i = spirv_next(spirv, i))
        add_global(rewriter, i);
    add_block_type(rewriter);
    for (; i.size; i = spirv_next(spirv, i)) {
        if (i.opcode == SpvOpFunction && has_body(rewriter, i.words[2]))
            i = start_function(rewriter, i);
        if (calls_indirectly(i))
            return fail(failure, UNSUPPORTED, "it calls a function through a pointer");
        add_instruction(rewriter, i);
    }
    return !rewriter->too_deep ||
           fail(failure, LIMIT, "a constant is nested more than %d deep", STATE_MAX_DEPTH);
}

static bool finish(struct state_rewriter *rewriter, struct blob *code, struct failure *failure)
{
    struct spirv view;
    buffer_add(&rewriter->globals, buffer_span(&rewriter->functions));
    rewriter->globals.failed |= rewriter->functions.failed;
    if (!buffer_finish(&rewriter->globals, code, failure))
        return false;
    memcpy(code->data + SPIRV_BOUND_WORD * sizeof(uint32_t), &rewriter->next_id, sizeof(uint32_t));
    return spirv_open_valid(code, &view, failure);
}

bool state_rewrite(const struct state_layout *layout, struct blob *code, struct failure *failure)
{
    const struct spirv *spirv = layout->index.spirv;
    struct state_rewriter rewriter = {
        .layout = layout,
        .spirv = spirv,
        .roles = calloc(spirv->size, sizeof *rewriter.roles),
        .ids = calloc(spirv->id_bound, sizeof *rewriter.ids),
        .next_id = spirv->id_bound,
    };
    bool ok = ((rewriter.roles && rewriter.ids) || fail_no_memory(failure)) &&
              spirv_find_roles(spirv, rewriter.roles, failure) && rewrite(&rewriter, failure) &&
              finish(&rewriter, code, failure);
    if (!ok)
        failure_prefix(failure, "cannot give each load of it its own program-scope variables");
    free(rewriter.roles);
    free(rewriter.ids);
    buffer_fini(&rewriter.globals);
    buffer_fini(&rewriter.functions);
    return ok;
}
