#include "daemon/codegen/state/values.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/codegen/ir/address.h"
#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/portable.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/state/layout.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* A longer run of zeros is left out, and ends a chunk. */
#define MAX_ZEROS (16U << 10)

struct chunk_writer {
    const struct variable_layout *layout;
    LLVMTargetDataRef sizes;
    LLVMBuilderRef folder; /* it has no block, and is only given constants to fold */
    Xpud__ModuleState *state;
    struct failure *failure;
    uint64_t written_bytes; /* of the finished chunks */

    /* The chunk at hand. Values are written in the order of their offsets. */
    uint64_t offset;
    struct buffer data;
    struct buffer addresses;
};

/* A number, or an address in the state. */
struct state_word {
    uint64_t bits;
    bool is_address; /* `bits` is then an offset from the state's start */
};

/* ---- Chunks ---- */

static bool finish_chunk(struct chunk_writer *writer)
{
    Xpud__ModuleState *state = writer->state;
    if (writer->data.failed || writer->addresses.failed)
        return fail_no_memory(writer->failure);
    if (writer->data.blob.size == 0)
        return true;
    Xpud__StateChunk **chunks = reallocarray(state->chunks, state->n_chunks + 1, sizeof *chunks);
    if (!chunks)
        return fail_no_memory(writer->failure);
    state->chunks = chunks;
    Xpud__StateChunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return fail_no_memory(writer->failure);
    xpud__state_chunk__init(chunk);
    chunk->offset = writer->offset;
    chunk->data = (ProtobufCBinaryData){writer->data.blob.size, writer->data.blob.data};
    chunk->n_addresses = writer->addresses.blob.size / sizeof *chunk->addresses;
    chunk->addresses = (uint64_t *)writer->addresses.blob.data;
    chunks[state->n_chunks++] = chunk;
    writer->written_bytes += chunk->data.len;
    writer->data = writer->addresses = (struct buffer){0};
    return true;
}

static bool write_word(struct chunk_writer *writer, struct state_word word, uint64_t offset,
                       size_t size)
{
    static const char zeros[MAX_ZEROS];
    if (word.bits == 0 && !word.is_address)
        return true;
    uint64_t gap = offset - writer->offset - writer->data.blob.size;
    if (writer->data.blob.size == 0 || gap > MAX_ZEROS) {
        if (!finish_chunk(writer))
            return false;
        writer->offset = offset;
        gap = 0;
    }
    uint64_t position = offset - writer->offset;
    if (writer->written_bytes + position > LIMIT_COMPILED_BYTES)
        return fail(writer->failure, LIMIT, "it is larger than the limit of %u bytes",
                    LIMIT_COMPILED_BYTES);
    if (word.is_address)
        buffer_add(&writer->addresses, span_of(&position, sizeof position));
    buffer_add(&writer->data, span_of(zeros, gap));
    buffer_add(&writer->data, span_of(&word.bits, size));
    return true;
}

/* ---- Numbers and addresses ---- */

static bool evaluate(struct chunk_writer *writer, LLVMValueRef constant, unsigned depth,
                     struct state_word *word);

static bool fail_unknown(const struct chunk_writer *writer)
{
    return fail(writer->failure, UNSUPPORTED, "it is an expression that xpud cannot work out");
}

static bool check_depth(const struct chunk_writer *writer, unsigned depth)
{
    return depth < CONSTANT_MAX_DEPTH ||
           fail(writer->failure, LIMIT, "it is nested more than %d deep", CONSTANT_MAX_DEPTH);
}

static bool is_zero(LLVMValueRef constant)
{
    return LLVMIsNull(constant) || LLVMIsUndef(constant);
}

static bool evaluate_variable(const struct chunk_writer *writer, LLVMValueRef variable,
                              struct state_word *word)
{
    const struct variable_place *place = variable_layout_find(writer->layout, variable);
    struct span name = ir_plain_name(ir_name(variable));
    if (!place && LLVMIsDeclaration(variable))
        return fail(writer->failure, BUILD_FAILED, "the variable %.*s is used but not defined",
                    SPAN_ARGS(name));
    if (!place)
        return fail(writer->failure, UNSUPPORTED,
                    "the variable '%.*s' cannot be kept in global memory", SPAN_ARGS(name));
    *word = (struct state_word){place->offset, true};
    return true;
}

static bool add_or_subtract(struct chunk_writer *writer, LLVMValueRef expression, unsigned depth,
                            struct state_word *word)
{
    struct state_word other;
    if (!evaluate(writer, LLVMGetOperand(expression, 0), depth, word) ||
        !evaluate(writer, LLVMGetOperand(expression, 1), depth, &other))
        return false;
    int sign = ir_opcode(expression) == LLVMAdd ? 1 : -1;
    int addresses = word->is_address + sign * other.is_address;
    *word = (struct state_word){word->bits + (uint64_t)sign * other.bits, addresses == 1};
    return addresses == 0 || addresses == 1 || fail_unknown(writer);
}

/* `constant` is neither a cast between pointers nor a step from one. */
static bool evaluate_base(struct chunk_writer *writer, LLVMValueRef constant, unsigned depth,
                          struct state_word *word)
{
    if (is_zero(constant) || LLVMIsAFunction(constant)) /* nothing can call through a pointer */
        return true;
    if (LLVMIsAGlobalVariable(constant))
        return evaluate_variable(writer, constant, word);
    if (LLVMIsAConstantInt(constant)) {
        word->bits = LLVMConstIntGetZExtValue(constant);
        return true;
    }
    if (LLVMIsAConstantFP(constant)) {
        unsigned bits = (unsigned)LLVMSizeOfTypeInBits(writer->sizes, LLVMTypeOf(constant));
        LLVMTypeRef integer = LLVMIntTypeInContext(ir_context_of(constant), bits);
        return evaluate(writer, LLVMConstBitCast(constant, integer), depth, word);
    }
    switch (ir_opcode(constant)) {
    case LLVMPtrToInt:
    case LLVMIntToPtr:
    case LLVMBitCast:
    case LLVMTrunc:
    case LLVMZExt:
        return evaluate(writer, LLVMGetOperand(constant, 0), depth, word);
    case LLVMAdd:
    case LLVMSub:
        return add_or_subtract(writer, constant, depth, word);
    default:
        return fail_unknown(writer);
    }
}

/* Cuts the value to the width of its type, which an address does not survive. */
static bool evaluate(struct chunk_writer *writer, LLVMValueRef constant, unsigned depth,
                     struct state_word *word)
{
    uint64_t bits = LLVMSizeOfTypeInBits(writer->sizes, LLVMTypeOf(constant));
    uint64_t offset = 0;
    *word = (struct state_word){0};
    if (bits == 0 || bits > 64)
        return fail_unknown(writer);
    if (!check_depth(writer, depth) ||
        !evaluate_base(writer, ir_base_address(writer->sizes, constant, &offset), depth + 1, word))
        return false;
    word->bits = (word->bits + offset) & (UINT64_MAX >> (64 - bits));
    return bits == 64 || !word->is_address || fail_unknown(writer);
}

/* ---- Initial values ---- */

static bool write_value(struct chunk_writer *writer, LLVMValueRef constant, uint64_t offset,
                        unsigned depth);

static bool write_string(struct chunk_writer *writer, LLVMValueRef constant, uint64_t offset)
{
    size_t size;
    const uint8_t *bytes = (const uint8_t *)LLVMGetAsString(constant, &size);
    bool ok = true;
    for (size_t i = 0; ok && i < size; i++)
        ok = write_word(writer, (struct state_word){.bits = bytes[i]}, offset + i, 1);
    return ok;
}

static bool write_members(struct chunk_writer *writer, LLVMValueRef constant, uint64_t offset,
                          unsigned depth)
{
    LLVMTypeRef type = LLVMTypeOf(constant);
    bool is_struct = LLVMGetTypeKind(type) == LLVMStructTypeKind;
    uint64_t stride = is_struct ? 0 : LLVMABISizeOfType(writer->sizes, LLVMGetElementType(type));
    bool ok = check_depth(writer, depth);
    LLVMValueRef member;
    for (unsigned i = 0; ok && (member = LLVMGetAggregateElement(constant, i)); i++) {
        uint64_t start = is_struct ? LLVMOffsetOfElement(writer->sizes, type, i) : i * stride;
        ok = write_value(writer, member, offset + start, depth + 1);
    }
    return ok;
}

static bool write_wide_integer(struct chunk_writer *writer, LLVMValueRef constant, uint64_t offset)
{
    LLVMTypeRef type = LLVMTypeOf(constant);
    LLVMTypeRef byte = LLVMInt8TypeInContext(ir_context_of(constant));
    bool ok = true;
    for (unsigned bit = 0; ok && bit < LLVMGetIntTypeWidth(type); bit += 8) {
        LLVMValueRef rest =
            LLVMBuildLShr(writer->folder, constant, LLVMConstInt(type, bit, false), "");
        ok = write_value(writer, LLVMConstTrunc(rest, byte), offset + bit / 8, 0);
    }
    return ok;
}

static bool write_value(struct chunk_writer *writer, LLVMValueRef constant, uint64_t offset,
                        unsigned depth)
{
    if (is_zero(constant))
        return true;
    if (LLVMIsAConstantDataArray(constant) && LLVMIsConstantString(constant))
        return write_string(writer, constant, offset);
    if (LLVMIsAConstantDataSequential(constant) || LLVMIsAConstantStruct(constant) ||
        LLVMIsAConstantArray(constant) || LLVMIsAConstantVector(constant))
        return write_members(writer, constant, offset, depth);
    struct state_word word;
    size_t size = LLVMStoreSizeOfType(writer->sizes, LLVMTypeOf(constant));
    if (LLVMIsAConstantInt(constant) && size > sizeof word.bits)
        return write_wide_integer(writer, constant, offset);
    return evaluate(writer, constant, depth, &word) && write_word(writer, word, offset, size);
}

static bool write_variable(struct chunk_writer *writer, const struct variable_place *place)
{
    if (write_value(writer, LLVMGetInitializer(place->variable), place->offset, 0))
        return true;
    struct span name = ir_plain_name(ir_name(place->variable));
    failure_prefix(writer->failure, "the initial value of the variable '%.*s'", SPAN_ARGS(name));
    return false;
}

static bool write_values(const struct variable_layout *layout, LLVMModuleRef module,
                         Xpud__ModuleState *state, struct failure *failure)
{
    struct chunk_writer writer = {
        .layout = layout,
        .sizes = LLVMGetModuleDataLayout(module),
        .folder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module)),
        .state = state,
        .failure = failure,
    };
    bool ok = true;
    for (size_t i = 0; ok && i < layout->count; i++)
        ok = write_variable(&writer, &layout->places[i]);
    ok = ok && finish_chunk(&writer);
    LLVMDisposeBuilder(writer.folder);
    buffer_fini(&writer.data);
    buffer_fini(&writer.addresses);
    return ok;
}

/* ---- Names ---- */

/* String literals and the initial values of private arrays have names that the compiler made up. */
static bool has_own_name(LLVMValueRef variable)
{
    struct span name = ir_name(variable);
    return name.size && name.size <= LIMIT_KERNEL_NAME_BYTES && !span_starts(name, ".") &&
           !span_starts(name, "__const.");
}

static bool list_variables(const struct variable_layout *layout, Xpud__ModuleState *state,
                           struct failure *failure)
{
    state->variables = calloc(layout->count, sizeof *state->variables);
    if (!state->variables)
        return fail_no_memory(failure);
    for (size_t i = 0; i < layout->count; i++) {
        const struct variable_place *place = &layout->places[i];
        if (!has_own_name(place->variable))
            continue;
        Xpud__Variable *variable = malloc(sizeof *variable);
        if (!variable)
            return fail_no_memory(failure);
        xpud__variable__init(variable);
        state->variables[state->n_variables++] = variable;
        variable->offset = place->offset;
        variable->bytes = place->bytes;
        variable->name = strdup(ir_name(place->variable).start);
        if (!variable->name)
            return fail_no_memory(failure);
        text_repair_utf8(variable->name);
    }
    return true;
}

static bool describe(const struct variable_layout *layout, LLVMModuleRef program,
                     Xpud__CompiledModule *module, struct failure *failure)
{
    module->state = malloc(sizeof *module->state);
    if (!module->state)
        return fail_no_memory(failure);
    xpud__module_state__init(module->state);
    module->state->bytes = layout->bytes;
    return list_variables(layout, module->state, failure) &&
           write_values(layout, program, module->state, failure);
}

bool state_read(struct span bitcode, Xpud__CompiledModule *module, struct failure *failure)
{
    struct variable_layout layout = {0};
    LLVMContextRef context = ir_context_new(IR_POINTERS_OPAQUE, failure);
    LLVMModuleRef program = context ? ir_read_lazily(context, bitcode, failure) : NULL;
    bool ok = program && ir_check_portable(program, failure) &&
              variable_layout_init(&layout, program, failure) &&
              (layout.count == 0 || describe(&layout, program, module, failure));
    variable_layout_fini(&layout);
    ir_context_free(context);
    return ok;
}
