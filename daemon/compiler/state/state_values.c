#include "daemon/compiler/state/state_values.h"

#include <stdlib.h>

#include "daemon/code/buffer.h"
#include "daemon/compiler/base/signature.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* A longer run of zeros is left out, and ends a chunk. */
#define MAX_ZEROS (16U << 10)

struct value_writer {
    struct state_layout *layout;
    const struct spirv_index *index;
    Xpud__ModuleState *state;
    struct failure *failure;
    uint64_t written_bytes; /* of the finished chunks */

    /* The chunk at hand. Values are written in the order of their offsets. */
    uint64_t offset;
    struct buffer data;
    struct buffer addresses;
};

/* A number, or an address in the block. */
struct scalar {
    uint64_t bits;
    bool is_address; /* `bits` is then an offset from the block's start */
};

/* ---- Chunks ---- */

static bool finish_chunk(struct value_writer *writer)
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

static bool write_scalar(struct value_writer *writer, struct scalar value, uint64_t offset,
                         size_t size)
{
    static const char zeros[MAX_ZEROS];
    if (value.bits == 0 && !value.is_address)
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
    if (value.is_address)
        buffer_add(&writer->addresses, span_of(&position, sizeof position));
    buffer_add(&writer->data, span_of(zeros, gap));
    buffer_add(&writer->data, span_of(&value.bits, size));
    return true;
}

/* ---- Types ---- */

static uint32_t type_of(const struct value_writer *writer, uint32_t value)
{
    return instruction_word(spirv_definition(writer->index, value), 1);
}

static uint64_t size_of(const struct value_writer *writer, uint32_t type)
{
    return spirv_id(writer->index, type).size;
}

/* Where a member of a composite type starts, if the one before it ends at `end`. */
static uint64_t align_member(const struct value_writer *writer, uint32_t type, uint32_t member_type,
                             uint64_t end)
{
    bool packed = spirv_id(writer->index, type).marks & MARK_PACKED;
    return packed ? end : round_up(end, MAX(spirv_id(writer->index, member_type).alignment, 1));
}

/* Returns the offset of a member or an element, and changes `*type` to its type. */
static uint64_t enter_member(const struct value_writer *writer, uint32_t *type, uint64_t number)
{
    struct instruction outer = spirv_definition(writer->index, *type);
    if (outer.opcode != SpvOpTypeStruct) {
        *type = instruction_word(outer, 2);
        return number * size_of(writer, *type);
    }
    uint64_t offset = 0;
    uint64_t end = 0;
    for (uint32_t i = 0; i <= number && 2 + i < outer.size; i++) {
        *type = outer.words[2 + i];
        offset = align_member(writer, outer.words[1], *type, end);
        end = offset + size_of(writer, *type);
    }
    return offset;
}

/* ---- Numbers and addresses ---- */

static bool evaluate(struct value_writer *writer, uint32_t id, unsigned depth,
                     struct scalar *value);

static bool fail_unknown(const struct value_writer *writer)
{
    return fail(writer->failure, UNSUPPORTED, "it is an expression that xpud cannot work out");
}

static bool check_depth(const struct value_writer *writer, unsigned depth)
{
    return depth < STATE_MAX_DEPTH ||
           fail(writer->failure, LIMIT, "it is nested more than %d deep", STATE_MAX_DEPTH);
}

static uint64_t extend_sign(uint64_t bits, uint64_t size)
{
    uint64_t sign = 1ULL << (8 * size - 1);
    return (bits ^ sign) - sign;
}

static bool evaluate_signed(struct value_writer *writer, uint32_t id, unsigned depth,
                            uint64_t *number)
{
    struct scalar value;
    if (!evaluate(writer, id, depth, &value))
        return false;
    *number = extend_sign(value.bits, size_of(writer, type_of(writer, id)));
    return !value.is_address || fail_unknown(writer);
}

/* `value` is its base. With `steps_first`, the first index counts whole objects. */
static bool follow_chain(struct value_writer *writer, struct instruction chain, bool steps_first,
                         unsigned depth, struct scalar *value)
{
    uint32_t pointer_type = type_of(writer, instruction_word(chain, 4));
    uint32_t type = instruction_word(spirv_definition(writer->index, pointer_type), 3);
    for (uint32_t i = 5; i < chain.size; i++) {
        uint64_t number;
        if (!evaluate_signed(writer, chain.words[i], depth, &number))
            return false;
        value->bits += i == 5 && steps_first ? number * size_of(writer, type)
                                             : enter_member(writer, &type, number);
    }
    return true;
}

static bool add_or_subtract(struct value_writer *writer, struct instruction operation,
                            unsigned depth, struct scalar *value)
{
    struct scalar other;
    if (!evaluate(writer, instruction_word(operation, 5), depth, &other))
        return false;
    int sign = instruction_word(operation, 3) == SpvOpIAdd ? 1 : -1;
    int addresses = value->is_address + sign * other.is_address;
    *value = (struct scalar){value->bits + (uint64_t)sign * other.bits, addresses == 1};
    return addresses == 0 || addresses == 1 || fail_unknown(writer);
}

/* Of an OpSpecConstantOp, whose word 3 is the operation. */
static bool evaluate_operation(struct value_writer *writer, struct instruction operation,
                               unsigned depth, struct scalar *value)
{
    uint32_t operand = instruction_word(operation, 4);
    if (!evaluate(writer, operand, depth, value))
        return false;
    switch (instruction_word(operation, 3)) {
    case SpvOpBitcast:
    case SpvOpConvertPtrToU:
    case SpvOpConvertUToPtr:
    case SpvOpPtrCastToGeneric:
    case SpvOpGenericCastToPtr:
    case SpvOpUConvert:
        return true;
    case SpvOpSConvert:
        value->bits = extend_sign(value->bits, size_of(writer, type_of(writer, operand)));
        return true;
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain:
        return follow_chain(writer, operation, false, depth, value);
    case SpvOpPtrAccessChain:
    case SpvOpInBoundsPtrAccessChain:
        return follow_chain(writer, operation, true, depth, value);
    case SpvOpIAdd:
    case SpvOpISub:
        return add_or_subtract(writer, operation, depth, value);
    default:
        return fail_unknown(writer);
    }
}

static bool is_zero(struct instruction constant)
{
    return constant.opcode == SpvOpConstantNull || constant.opcode == SpvOpUndef ||
           constant.opcode == SpvOpConstantFalse || constant.opcode == SpvOpSpecConstantFalse;
}

static bool evaluate_whole(struct value_writer *writer, struct instruction i, unsigned depth,
                           struct scalar *value)
{
    switch (i.opcode) {
    case SpvOpConstantTrue:
    case SpvOpSpecConstantTrue:
        value->bits = 1;
        return true;
    case SpvOpConstant:
    case SpvOpSpecConstant:
        value->bits = instruction_word(i, 3) | (uint64_t)instruction_word(i, 4) << 32;
        return true;
    case SpvOpVariable:
        if (!state_layout_move(writer->layout, i.words[2], writer->failure))
            return false;
        *value = (struct scalar){writer->layout->places[i.words[2]].offset, true};
        return true;
    case SpvOpSpecConstantOp:
        return evaluate_operation(writer, i, depth, value);
    default:
        return is_zero(i) || fail_unknown(writer);
    }
}

/* Cuts the value to the width of its type, which an address does not survive. */
static bool evaluate(struct value_writer *writer, uint32_t id, unsigned depth, struct scalar *value)
{
    uint64_t size = size_of(writer, type_of(writer, id));
    *value = (struct scalar){0};
    if (size == 0 || size > sizeof value->bits)
        return fail_unknown(writer);
    if (!check_depth(writer, depth) ||
        !evaluate_whole(writer, spirv_definition(writer->index, id), depth + 1, value))
        return false;
    value->bits &= UINT64_MAX >> (64 - 8 * size);
    return size == sizeof value->bits || !value->is_address || fail_unknown(writer);
}

/* ---- Variables ---- */

static bool write_value(struct value_writer *writer, uint32_t id, uint64_t offset, unsigned depth)
{
    struct instruction constant = spirv_definition(writer->index, id);
    uint32_t type = type_of(writer, id);
    if (is_zero(constant))
        return true;
    if (constant.opcode != SpvOpConstantComposite &&
        constant.opcode != SpvOpSpecConstantComposite) {
        struct scalar value;
        return evaluate(writer, id, depth, &value) &&
               write_scalar(writer, value, offset, size_of(writer, type));
    }
    bool ok = check_depth(writer, depth);
    uint64_t end = 0;
    for (uint32_t i = 3; ok && i < constant.size; i++) {
        uint32_t member_type = type_of(writer, constant.words[i]);
        uint64_t start = align_member(writer, type, member_type, end);
        end = start + size_of(writer, member_type);
        ok = write_value(writer, constant.words[i], offset + start, depth + 1);
    }
    return ok;
}

static bool write_variable(struct value_writer *writer, uint32_t variable)
{
    uint32_t initializer = instruction_word(spirv_definition(writer->index, variable), 4);
    if (!initializer ||
        write_value(writer, initializer, writer->layout->places[variable].offset, 0))
        return true;
    struct span name = symbol_plain_name(spirv_name(writer->index, variable));
    failure_prefix(writer->failure, "the initial value of the variable '%.*s'", SPAN_ARGS(name));
    return false;
}

bool state_find_values(struct state_layout *layout, Xpud__ModuleState *state,
                       struct failure *failure)
{
    struct value_writer writer = {
        .layout = layout,
        .index = &layout->index,
        .state = state,
        .failure = failure,
    };
    bool ok = true;
    for (size_t i = 0; ok && i < layout->count; i++)
        ok = write_variable(&writer, layout->variables[i]);
    ok = ok && finish_chunk(&writer);
    state->bytes = layout->bytes;
    buffer_fini(&writer.data);
    buffer_fini(&writer.addresses);
    return ok;
}
