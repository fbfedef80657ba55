#include "daemon/compiler/spirv/spirv_simplify.h"

#include <spirv/unified1/OpenCL.std.h>
#include <stdio.h>

#include "daemon/compiler/spirv/spirv_edit.h"

#define NAMED_OPCODE(name)      \
    {                           \
        SpvOp##name, "Op" #name \
    }

static const struct {
    SpvOp opcode;
    const char *name;
} unsupported_instructions[] = {
    {SpvOpControlBarrier, "OpControlBarrier with a variable execution scope"},
    NAMED_OPCODE(ControlBarrierArriveINTEL),
    NAMED_OPCODE(ControlBarrierWaitINTEL),
    NAMED_OPCODE(CopyLogical),
    NAMED_OPCODE(QuantizeToF16),
    NAMED_OPCODE(ReadClockKHR),
};

/* Each member is an id, which is 0 until it is first needed. */
struct simplifier {
    uint32_t opencl_set;
    uint32_t void_type;
    uint32_t odd_stub;
    uint32_t switch_stub;
    uint32_t stubs[LENGTH(unsupported_instructions)];
};

/* Writes an instruction that has a result into the current function, and gives its id. */
#define ADD_VALUE(edit, opcode, type, ...)                                      \
    add_value(edit, (edit)->out, opcode, type, (const uint32_t[]){__VA_ARGS__}, \
              sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

static uint32_t add_value(struct spirv_edit *edit, struct buffer *out, SpvOp opcode, uint32_t type,
                          const uint32_t *operands, size_t count)
{
    size_t start = spirv_begin(out, opcode);
    spirv_add_word(out, type);
    spirv_add_word(out, edit->next_id);
    buffer_add(out, span_of(operands, count * sizeof *operands));
    spirv_end(out, start);
    return edit->next_id++;
}

static uint32_t add_undefined(struct spirv_edit *edit, uint32_t type)
{
    return add_value(edit, &edit->globals, SpvOpUndef, type, NULL, 0);
}

static uint32_t add_long_type(struct spirv_edit *edit)
{
    SPIRV_ADD(&edit->globals, SpvOpTypeInt, edit->next_id, 64, 0);
    return edit->next_id++;
}

static uint32_t add_long(struct spirv_edit *edit, uint32_t long_type, uint32_t value)
{
    return add_value(edit, &edit->globals, SpvOpConstant, long_type, (uint32_t[]){value, 0}, 2);
}

static struct instruction type_of(const struct spirv_edit *edit, uint32_t id)
{
    return spirv_definition(&edit->index, spirv_id(&edit->index, id).type);
}

static uint32_t pointee_size(const struct spirv_edit *edit, uint32_t pointer)
{
    return spirv_id(&edit->index, instruction_word(type_of(edit, pointer), 3)).size;
}

/* ---- Composites ---- */

/* Translator 15 takes only constants as the members. A vector may be made of shorter vectors. */
static void add_construct(struct spirv_edit *edit, struct instruction i)
{
    uint32_t type = i.words[1];
    bool is_vector = spirv_definition(&edit->index, type).opcode == SpvOpTypeVector;
    uint32_t whole = add_undefined(edit, type);
    uint32_t position = 0;
    for (uint32_t word = 3; word < i.size; word++) {
        struct instruction part = type_of(edit, i.words[word]);
        bool is_split = is_vector && part.opcode == SpvOpTypeVector;
        uint32_t lanes = is_split ? part.words[3] : 1;
        for (uint32_t lane = 0; lane < lanes; lane++, position++) {
            uint32_t member = i.words[word];
            if (is_split)
                member = ADD_VALUE(edit, SpvOpCompositeExtract, part.words[2], member, lane);
            if (word + 1 < i.size || lane + 1 < lanes)
                whole = ADD_VALUE(edit, SpvOpCompositeInsert, type, member, whole, position);
            else
                SPIRV_ADD(edit->out, SpvOpCompositeInsert, type, i.words[2], member, whole,
                          position);
        }
    }
    if (position == 0)
        SPIRV_ADD(&edit->globals, SpvOpUndef, type, i.words[2]);
}

/* ---- Arithmetic with two results ---- */

static uint32_t add_opencl_set(struct spirv_edit *edit, struct simplifier *simplifier)
{
    if (!simplifier->opencl_set) {
        simplifier->opencl_set = edit->next_id++;
        size_t start = spirv_begin(&edit->globals, SpvOpExtInstImport);
        spirv_add_word(&edit->globals, simplifier->opencl_set);
        spirv_add_text(&edit->globals, span_of_text("OpenCL.std"));
        spirv_end(&edit->globals, start);
    }
    return simplifier->opencl_set;
}

/* Gives 1 in each lane where a < b, and 0 in the others. */
static uint32_t add_is_below(struct spirv_edit *edit, uint32_t type_id, uint32_t a, uint32_t b)
{
    struct instruction type = spirv_definition(&edit->index, type_id);
    uint32_t condition_type = edit->next_id++;
    SPIRV_ADD(&edit->globals, SpvOpTypeBool, condition_type);
    if (type.opcode == SpvOpTypeVector) {
        SPIRV_ADD(&edit->globals, SpvOpTypeVector, edit->next_id, condition_type, type.words[3]);
        condition_type = edit->next_id++;
    }
    uint32_t zero = ADD_VALUE(edit, SpvOpBitwiseXor, type_id, a, a);
    uint32_t minus_one = ADD_VALUE(edit, SpvOpNot, type_id, zero);
    uint32_t one = ADD_VALUE(edit, SpvOpISub, type_id, zero, minus_one);
    uint32_t condition = ADD_VALUE(edit, SpvOpULessThan, condition_type, a, b);
    return ADD_VALUE(edit, SpvOpSelect, type_id, condition, one, zero);
}

static void add_extended(struct spirv_edit *edit, struct simplifier *simplifier,
                         struct instruction i)
{
    uint32_t a = i.words[3];
    uint32_t b = i.words[4];
    uint32_t type = spirv_id(&edit->index, a).type;
    uint32_t low;
    uint32_t high;
    if (i.opcode == SpvOpIAddCarry) {
        low = ADD_VALUE(edit, SpvOpIAdd, type, a, b);
        high = add_is_below(edit, type, low, a);
    } else if (i.opcode == SpvOpISubBorrow) {
        low = ADD_VALUE(edit, SpvOpISub, type, a, b);
        high = add_is_below(edit, type, a, b);
    } else {
        uint32_t set = add_opencl_set(edit, simplifier);
        uint32_t function = i.opcode == SpvOpUMulExtended ? OpenCLstd_UMul_hi : OpenCLstd_SMul_hi;
        low = ADD_VALUE(edit, SpvOpIMul, type, a, b);
        high = ADD_VALUE(edit, SpvOpExtInst, type, set, function, a, b);
    }
    uint32_t empty = add_undefined(edit, i.words[1]);
    uint32_t half = ADD_VALUE(edit, SpvOpCompositeInsert, i.words[1], low, empty, 0);
    SPIRV_ADD(edit->out, SpvOpCompositeInsert, i.words[1], i.words[2], high, half, 1);
}

/* ---- Pointers and memory ---- */

static void add_pointer_comparison(struct spirv_edit *edit, struct instruction i)
{
    bool is_difference = i.opcode == SpvOpPtrDiff;
    struct instruction result_type = spirv_definition(&edit->index, i.words[1]);
    bool gives_long = is_difference && result_type.words[2] == 64;
    uint32_t type = gives_long ? i.words[1] : add_long_type(edit);
    uint32_t a = ADD_VALUE(edit, SpvOpConvertPtrToU, type, i.words[3]);
    uint32_t b = ADD_VALUE(edit, SpvOpConvertPtrToU, type, i.words[4]);
    if (!is_difference) {
        SpvOp opcode = i.opcode == SpvOpPtrEqual ? SpvOpIEqual : SpvOpINotEqual;
        SPIRV_ADD(edit->out, opcode, i.words[1], i.words[2], a, b);
        return;
    }
    uint32_t size = add_long(edit, type, pointee_size(edit, i.words[3]));
    uint32_t bytes = ADD_VALUE(edit, SpvOpISub, type, a, b);
    uint32_t count = gives_long ? i.words[2] : edit->next_id++;
    SPIRV_ADD(edit->out, SpvOpSDiv, type, count, bytes, size);
    if (!gives_long)
        SPIRV_ADD(edit->out, SpvOpSConvert, i.words[1], i.words[2], count);
}

/* Translator 15 lacks OpCopyMemory, and takes the target's alignment for the source's too. */
static void add_memory_copy(struct spirv_edit *edit, struct instruction i)
{
    bool is_sized = i.opcode == SpvOpCopyMemorySized;
    uint32_t size =
        is_sized ? i.words[3] : add_long(edit, add_long_type(edit), pointee_size(edit, i.words[1]));
    uint32_t flags = SpvMemoryAccessAlignedMask;
    uint32_t alignment = UINT32_MAX;
    uint32_t at = is_sized ? 4 : 3;
    do {
        uint32_t mask = instruction_word(i, at++);
        uint32_t stated = mask & SpvMemoryAccessAlignedMask ? instruction_word(i, at++) : 1;
        flags |= mask & SpvMemoryAccessVolatileMask;
        alignment = MIN(alignment, stated);
    } while (at < i.size);
    SPIRV_ADD(edit->out, SpvOpCopyMemorySized, i.words[1], i.words[2], size, flags, alignment);
}

/* The translator makes one global variable, for all work-items, of a private one with a value. */
static void add_variable(struct spirv_edit *edit, struct instruction i)
{
    if (i.words[3] != SpvStorageClassFunction || i.size < 5) {
        spirv_edit_copy(edit, i);
        return;
    }
    SPIRV_ADD(edit->out, SpvOpVariable, i.words[1], i.words[2], SpvStorageClassFunction);
    SPIRV_ADD(edit->out, SpvOpStore, i.words[2], i.words[4]);
}

static bool is_constant(const struct spirv_edit *edit, uint32_t id)
{
    return spirv_definition(&edit->index, id).opcode == SpvOpConstant;
}

static uint32_t constant_or(struct spirv_edit *edit, uint32_t id, uint32_t strongest)
{
    if (is_constant(edit, id))
        return id;
    return add_value(edit, &edit->globals, SpvOpConstant, spirv_id(&edit->index, id).type,
                     &strongest, 1);
}

/*
 * DPC++ writes the barrier of a part of a sub-group as a fence, since Intel's GPUs run the lanes in
 * step. Ours meet only at a sub-group function, so this adds one, and a second fence after it.
 */
static void meet_after_fence(struct spirv_edit *edit, uint32_t scope, uint32_t semantics)
{
    uint32_t bool_type = edit->next_id++;
    SPIRV_ADD(&edit->globals, SpvOpTypeBool, bool_type);
    ADD_VALUE(edit, SpvOpGroupNonUniformElect, bool_type, scope);
    SPIRV_ADD(edit->out, SpvOpMemoryBarrier, scope, semantics);
}

/* The translator needs a barrier's memory scope and semantics to be constants. */
static void add_barrier(struct spirv_edit *edit, struct instruction i)
{
    const uint32_t all_memory = SpvMemorySemanticsSequentiallyConsistentMask |
                                SpvMemorySemanticsWorkgroupMemoryMask |
                                SpvMemorySemanticsCrossWorkgroupMemoryMask;
    uint32_t scope = constant_or(edit, i.words[i.size - 2], SpvScopeCrossDevice);
    uint32_t semantics = constant_or(edit, i.words[i.size - 1], all_memory);
    if (i.opcode == SpvOpControlBarrier)
        SPIRV_ADD(edit->out, i.opcode, i.words[1], scope, semantics);
    else
        SPIRV_ADD(edit->out, i.opcode, scope, semantics);
    if (i.opcode == SpvOpMemoryBarrier && edit->index.is_from_cpp &&
        spirv_constant(&edit->index, scope) == SpvScopeSubgroup)
        meet_after_fence(edit, scope, semantics);
}

/* ---- What has no simpler form ---- */

/* `types` are those of the result and of the parameters. */
static uint32_t declare_import(struct spirv_edit *edit, const char *name, const uint32_t *types,
                               size_t count)
{
    struct buffer *out = &edit->globals;
    uint32_t type = edit->next_id++;
    uint32_t function = edit->next_id++;
    size_t start = spirv_begin(out, SpvOpDecorate);
    spirv_add_word(out, function);
    spirv_add_word(out, SpvDecorationLinkageAttributes);
    spirv_add_text(out, span_of_text(name));
    spirv_add_word(out, SpvLinkageTypeImport);
    spirv_end(out, start);
    start = spirv_begin(out, SpvOpTypeFunction);
    spirv_add_word(out, type);
    buffer_add(out, span_of(types, count * sizeof *types));
    spirv_end(out, start);
    SPIRV_ADD(out, SpvOpFunction, types[0], function, SpvFunctionControlMaskNone, type);
    for (size_t n = 1; n < count; n++)
        add_value(edit, out, SpvOpFunctionParameter, types[n], NULL, 0);
    spirv_add(out, SpvOpFunctionEnd, NULL, 0);
    return function;
}

/* `*stub` is 0 until the function has been declared. */
static void add_stub_call(struct spirv_edit *edit, struct simplifier *simplifier,
                          struct instruction i, const char *name, uint32_t *stub)
{
    if (!simplifier->void_type) {
        simplifier->void_type = edit->next_id++;
        SPIRV_ADD(&edit->globals, SpvOpTypeVoid, simplifier->void_type);
    }
    if (!*stub)
        *stub = declare_import(edit, name, &simplifier->void_type, 1);
    ADD_VALUE(edit, SpvOpFunctionCall, simplifier->void_type, *stub);
    if (instruction_has_value(i))
        SPIRV_ADD(&edit->globals, SpvOpUndef, i.words[1], i.words[2]);
}

static void add_other(struct spirv_edit *edit, struct simplifier *simplifier, struct instruction i)
{
    size_t n = 0;
    while (n < LENGTH(unsupported_instructions) && unsupported_instructions[n].opcode != i.opcode)
        n++;
    if (n == LENGTH(unsupported_instructions))
        spirv_edit_copy(edit, i);
    else
        add_stub_call(edit, simplifier, i, unsupported_instructions[n].name, &simplifier->stubs[n]);
}

/* ---- Integers of odd widths ---- */

/* The translator miscounts the words of such a switch's cases, so they are widened to 64 bits. */
static void add_switch(struct spirv_edit *edit, struct simplifier *simplifier, struct instruction i)
{
    struct spirv_shape shape = spirv_shape(&edit->index, spirv_id(&edit->index, i.words[1]).type);
    uint32_t width = shape.width;
    if (!shape.is_odd) {
        spirv_edit_copy(edit, i);
        return;
    }
    if (width > 64)
        add_stub_call(edit, simplifier, i, "OpSwitch on more than 64 bits",
                      &simplifier->switch_stub);
    uint32_t selector = ADD_VALUE(edit, SpvOpUConvert, add_long_type(edit), i.words[1]);
    uint32_t step = (width + 31) / 32 + 1;
    size_t start = spirv_begin(edit->out, SpvOpSwitch);
    spirv_add_word(edit->out, selector);
    spirv_add_word(edit->out, i.words[2]);
    for (uint32_t at = 3; at < i.size; at += step) {
        spirv_add_word(edit->out, width > 64 ? at : i.words[at]); /* cases must differ */
        spirv_add_word(edit->out, width > 32 ? i.words[at + 1] : 0);
        spirv_add_word(edit->out, i.words[at + step - 1]);
    }
    spirv_end(edit->out, start);
}

/* OpenCL C has no names for these, so each becomes LLVM's intrinsic. */
static const struct odd_function {
    SpvOp opcode;
    uint32_t function; /* of OpenCL.std, for OpExtInst */
    const char *intrinsic;
    bool takes_flag; /* which would leave the result for one input undefined */
} odd_functions[] = {
    {SpvOpBitCount, 0, "ctpop", false},
    {SpvOpBitReverse, 0, "bitreverse", false},
    {SpvOpExtInst, OpenCLstd_Popcount, "ctpop", false},
    {SpvOpExtInst, OpenCLstd_Clz, "ctlz", true},
    {SpvOpExtInst, OpenCLstd_Ctz, "cttz", true},
    {SpvOpExtInst, OpenCLstd_SAbs, "abs", true},
    {SpvOpExtInst, OpenCLstd_SAdd_sat, "sadd.sat", false},
    {SpvOpExtInst, OpenCLstd_UAdd_sat, "uadd.sat", false},
    {SpvOpExtInst, OpenCLstd_SSub_sat, "ssub.sat", false},
    {SpvOpExtInst, OpenCLstd_USub_sat, "usub.sat", false},
    {SpvOpExtInst, OpenCLstd_SMin, "smin", false},
    {SpvOpExtInst, OpenCLstd_UMin, "umin", false},
    {SpvOpExtInst, OpenCLstd_SMax, "smax", false},
    {SpvOpExtInst, OpenCLstd_UMax, "umax", false},
};

static void add_intrinsic_call(struct spirv_edit *edit, struct instruction i, uint32_t first,
                               const struct odd_function *function)
{
    uint32_t type = i.words[1];
    uint32_t types[] = {type, type, type};
    uint32_t call[] = {type, i.words[2], 0, i.words[first], instruction_word(i, first + 1)};
    if (function->takes_flag) {
        types[2] = edit->next_id++;
        SPIRV_ADD(&edit->globals, SpvOpTypeBool, types[2]);
        call[4] = add_value(edit, &edit->globals, SpvOpConstantFalse, types[2], NULL, 0);
    }
    char name[64];
    snprintf(name, sizeof name, "llvm.%s.i%u", function->intrinsic,
             spirv_shape(&edit->index, type).width);
    size_t count = call[4] ? 2 : 1;
    call[2] = declare_import(edit, name, types, 1 + count);
    spirv_add(edit->out, SpvOpFunctionCall, call, 3 + count);
}

static void add_function(struct spirv_edit *edit, struct simplifier *simplifier,
                         struct instruction i)
{
    bool is_extended = i.opcode == SpvOpExtInst;
    uint32_t first = is_extended ? 5 : 3;
    uint32_t operand_type = spirv_id(&edit->index, instruction_word(i, first)).type;
    struct spirv_shape shape = spirv_shape(&edit->index, operand_type);
    if (!shape.is_odd || (is_extended && i.words[3] != simplifier->opencl_set)) {
        spirv_edit_copy(edit, i);
        return;
    }
    for (size_t n = 0; n < LENGTH(odd_functions); n++) {
        if (odd_functions[n].opcode == i.opcode && shape.lanes == 1 && operand_type == i.words[1] &&
            (!is_extended || odd_functions[n].function == i.words[4])) {
            add_intrinsic_call(edit, i, first, &odd_functions[n]);
            return;
        }
    }
    add_stub_call(edit, simplifier, i, "OpExtInst or OpBitCount on integers of an odd width",
                  &simplifier->odd_stub);
}

static bool simplify(struct spirv_edit *edit, struct instruction i, void *data,
                     UNUSED struct failure *failure)
{
    struct simplifier *simplifier = data;
    switch (i.opcode) {
    case SpvOpName:
        /* The translator takes functions of one name for one, and renames a kernel by this. */
        if (spirv_definition(&edit->index, i.words[1]).opcode != SpvOpFunction)
            spirv_edit_copy(edit, i);
        break;
    case SpvOpDecorate:
        /* By this name it puts back the intrinsic that a function stands for, in a wrong form. */
        if (i.words[2] != SpvDecorationLinkageAttributes ||
            !span_starts(instruction_string(i, 3), "spirv.llvm_memset_"))
            spirv_edit_copy(edit, i);
        break;
    case SpvOpExtension:       /* it refuses those that it has not heard of, even unused ones */
    case SpvOpExecutionModeId: /* only signatures need these */
    case SpvOpLine:
    case SpvOpNoLine:
    case SpvOpNop:
    case SpvOpSourceContinued:
        break;
    case SpvOpExtInstImport:
        if (span_equals(instruction_string(i, 2), "OpenCL.std"))
            simplifier->opencl_set = i.words[1];
        spirv_edit_copy(edit, i);
        break;
    case SpvOpCompositeConstruct:
        add_construct(edit, i);
        break;
    case SpvOpIAddCarry ... SpvOpSMulExtended:
        add_extended(edit, simplifier, i);
        break;
    case SpvOpPtrEqual ... SpvOpPtrDiff:
        add_pointer_comparison(edit, i);
        break;
    case SpvOpCopyMemory:
    case SpvOpCopyMemorySized:
        add_memory_copy(edit, i);
        break;
    case SpvOpControlBarrier:
    case SpvOpMemoryBarrier:
        if (i.opcode == SpvOpMemoryBarrier || is_constant(edit, i.words[1]))
            add_barrier(edit, i);
        else
            add_other(edit, simplifier, i);
        break;
    case SpvOpVariable:
        add_variable(edit, i);
        break;
    case SpvOpSwitch:
        add_switch(edit, simplifier, i);
        break;
    case SpvOpExtInst:
    case SpvOpBitCount:
    case SpvOpBitReverse:
        add_function(edit, simplifier, i);
        break;
    default:
        add_other(edit, simplifier, i);
    }
    return true;
}

bool spirv_simplify(struct blob *module, struct failure *failure)
{
    return spirv_edit(module, simplify, &(struct simplifier){0}, failure);
}
