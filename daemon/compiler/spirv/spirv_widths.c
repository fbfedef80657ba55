#include "daemon/compiler/spirv/spirv_widths.h"

#include "daemon/compiler/spirv/spirv_edit.h"

#define CAPABILITY_ANY_WIDTH 5844 /* its name differs between releases of the headers */
#define EXTENSION_ANY_WIDTH "SPV_INTEL_arbitrary_precision_integers"

/* With this the validator lets a module declare the same type twice. */
#define EXTENSION_REPEATED_TYPES "SPV_VALIDATOR_ignore_type_decl_unique"

/* Far more than compilers write, and little enough for LLVM to split into words quickly. */
#define MAX_INTEGER_BITS 4096

static bool is_capability(struct instruction i)
{
    return i.opcode == SpvOpCapability && instruction_word(i, 1) == CAPABILITY_ANY_WIDTH;
}

static bool is_extension(struct instruction i)
{
    return i.opcode == SpvOpExtension && span_equals(instruction_string(i, 1), EXTENSION_ANY_WIDTH);
}

static bool declares(const struct spirv *spirv, bool (*is_wanted)(struct instruction))
{
    for (struct instruction i = spirv_first(spirv);
         i.opcode == SpvOpCapability || i.opcode == SpvOpExtension; i = spirv_next(spirv, i)) {
        if (is_wanted(i))
            return true;
    }
    return false;
}

static bool copy_unless_capability(struct spirv_edit *edit, struct instruction i, UNUSED void *data,
                                   UNUSED struct failure *failure)
{
    if (!is_capability(i))
        spirv_edit_copy(edit, i);
    return true;
}

bool spirv_drop_stray_capability(struct blob *module, struct failure *failure)
{
    struct spirv spirv;
    if (!spirv_open(module, &spirv, failure))
        return false;
    bool is_stray = declares(&spirv, is_capability) && !declares(&spirv, is_extension);
    return !is_stray || spirv_edit(module, copy_unless_capability, NULL, failure);
}

static struct spirv_shape shape_of_value(const struct spirv_edit *edit, uint32_t id)
{
    return spirv_shape(&edit->index, spirv_id(&edit->index, id).type);
}

static uint32_t literal_words(struct spirv_shape shape)
{
    return (uint32_t)(round_up(shape.width, 32) / 32);
}

/* ---- Switches whose cases were cut ---- */

/* With this start it counts as a built-in function, whose absence fails only its callers. */
#define CUT_SWITCH "__switch on a _BitInt of over 32 bits (DPC++ cuts its cases short)"

/* The function that stands for such switches. */
struct switch_stub {
    uint32_t id; /* 0 until its name has been written */
    bool is_called;
    uint32_t void_type;
    uint32_t int_type;
    uint32_t selector; /* a constant of 32 bits, which the cases fit */
};

static bool has_labels_every(const struct spirv_edit *edit, struct instruction i, uint32_t step)
{
    for (uint32_t at = 3; at < i.size; at += step) {
        if (spirv_definition(&edit->index, instruction_word(i, at + step - 1)).opcode != SpvOpLabel)
            return false;
    }
    return true;
}

static bool is_cut_switch(const struct spirv_edit *edit, struct instruction i)
{
    if (i.opcode != SpvOpSwitch || i.size < 3)
        return false;
    struct spirv_shape shape = shape_of_value(edit, instruction_word(i, 1));
    return shape.is_odd && !has_labels_every(edit, i, literal_words(shape) + 1) &&
           has_labels_every(edit, i, 2);
}

/* The name comes before the first type, and the declaration before the first function. */
static void declare_stub(struct spirv_edit *edit, struct instruction i, struct switch_stub *stub)
{
    struct buffer *out = &edit->globals;
    if (!stub->id && i.opcode >= SpvOpTypeVoid && i.opcode <= SpvOpTypeForwardPointer) {
        stub->id = edit->next_id++;
        size_t start = spirv_begin(out, SpvOpDecorate);
        spirv_add_word(out, stub->id);
        spirv_add_word(out, SpvDecorationLinkageAttributes);
        spirv_add_text(out, span_of_text(CUT_SWITCH));
        spirv_add_word(out, SpvLinkageTypeImport);
        spirv_end(out, start);
    }
    if (i.opcode == SpvOpTypeVoid)
        stub->void_type = instruction_word(i, 1);
    if (i.opcode == SpvOpTypeInt && instruction_word(i, 2) == 32)
        stub->int_type = i.words[1];
    if (i.opcode == SpvOpFunction && !stub->selector) {
        if (!stub->int_type) {
            stub->int_type = edit->next_id++;
            SPIRV_ADD(out, SpvOpTypeInt, stub->int_type, 32, 0);
        }
        stub->selector = edit->next_id++;
        SPIRV_ADD(out, SpvOpConstant, stub->int_type, stub->selector, 0);
        uint32_t type = edit->next_id++;
        SPIRV_ADD(out, SpvOpTypeFunction, type, stub->void_type);
        SPIRV_ADD(out, SpvOpFunction, stub->void_type, stub->id, SpvFunctionControlMaskNone, type);
        spirv_add(out, SpvOpFunctionEnd, NULL, 0);
    }
}

static bool mark_switch(struct spirv_edit *edit, struct instruction i, void *data,
                        UNUSED struct failure *failure)
{
    struct switch_stub *stub = data;
    declare_stub(edit, i, stub);
    if (!is_cut_switch(edit, i)) {
        spirv_edit_copy(edit, i);
        return true;
    }
    stub->is_called = true;
    uint32_t call = edit->next_id++;
    SPIRV_ADD(edit->out, SpvOpFunctionCall, stub->void_type, call, stub->id);
    size_t start = spirv_begin(edit->out, SpvOpSwitch);
    spirv_add_word(edit->out, stub->selector);
    spirv_add_word(edit->out, i.words[2]);
    for (uint32_t at = 3; at < i.size; at += 2) {
        spirv_add_word(edit->out, at); /* any values that differ */
        spirv_add_word(edit->out, i.words[at + 1]);
    }
    spirv_end(edit->out, start);
    return true;
}

bool spirv_mark_cut_switches(struct blob *module, struct failure *failure)
{
    struct spirv spirv;
    struct blob marked;
    struct switch_stub stub = {0};
    if (!spirv_open(module, &spirv, failure))
        return false;
    if (!declares(&spirv, is_capability))
        return true;
    bool ok = blob_copy(module->data, module->size, &marked, failure) &&
              spirv_edit(&marked, mark_switch, &stub, failure);
    if (ok && stub.is_called) {
        blob_fini(module);
        *module = marked;
    } else {
        blob_fini(&marked);
    }
    return ok;
}

/* ---- The validator's copy ---- */

static bool fail_for_width(struct instruction i, const char *what, struct failure *failure)
{
    return fail(failure, BAD_MODULE,
                "the SPIR-V is truncated or invalid: the %s at word %u has the wrong width", what,
                i.at);
}

static bool hide_type(struct spirv_edit *edit, struct instruction i, struct failure *failure)
{
    if (i.words[2] == 0 || i.words[2] > MAX_INTEGER_BITS)
        return fail(failure, UNSUPPORTED,
                    "the SPIR-V has integers of %u bits, and xpud takes from 1 to %d", i.words[2],
                    MAX_INTEGER_BITS);
    SPIRV_ADD(edit->out, SpvOpTypeInt, i.words[1], 32, i.words[3]);
    return true;
}

static bool hide_constant(struct spirv_edit *edit, struct instruction i, struct failure *failure)
{
    if (i.size != 3 + literal_words(spirv_shape(&edit->index, i.words[1])))
        return fail_for_width(i, "constant", failure);
    spirv_add(edit->out, i.opcode, i.words + 1, 3);
    return true;
}

static bool hide_switch(struct spirv_edit *edit, struct instruction i, struct failure *failure)
{
    uint32_t step = literal_words(shape_of_value(edit, i.words[1])) + 1;
    if ((i.size - 3) % step)
        return fail_for_width(i, "switch", failure);
    size_t start = spirv_begin(edit->out, SpvOpSwitch);
    spirv_add_word(edit->out, i.words[1]);
    spirv_add_word(edit->out, i.words[2]);
    for (uint32_t at = 3; at < i.size; at += step) {
        spirv_add_word(edit->out, i.words[at]);
        spirv_add_word(edit->out, i.words[at + step - 1]);
    }
    spirv_end(edit->out, start);
    return true;
}

/* What stands for a cast has no rule about widths, and still lets the validator see the operand. */
static bool hide_cast(struct spirv_edit *edit, struct instruction i, struct failure *failure)
{
    struct spirv_shape to = spirv_shape(&edit->index, i.words[1]);
    struct spirv_shape from = shape_of_value(edit, i.words[3]);
    if (i.opcode != SpvOpBitcast) {
        SPIRV_ADD(edit->out, SpvOpSatConvertSToU, i.words[1], i.words[2], i.words[3]);
        return to.width != from.width || fail_for_width(i, "conversion", failure);
    }
    uint32_t copy = edit->next_id++;
    SPIRV_ADD(edit->out, SpvOpCopyObject, spirv_id(&edit->index, i.words[3]).type, copy,
              i.words[3]);
    SPIRV_ADD(edit->out, SpvOpUndef, i.words[1], i.words[2]);
    return (uint64_t)to.width * to.lanes == (uint64_t)from.width * from.lanes ||
           fail_for_width(i, "bit cast", failure);
}

static bool hide(struct spirv_edit *edit, struct instruction i, UNUSED void *data,
                 struct failure *failure)
{
    uint32_t first = instruction_word(i, 1);
    switch (i.opcode) {
    case SpvOpTypeInt:
        if (i.size == 4 && spirv_shape(&edit->index, first).is_odd)
            return hide_type(edit, i, failure);
        break;
    case SpvOpConstant:
    case SpvOpSpecConstant:
        if (i.size >= 4 && spirv_shape(&edit->index, first).is_odd)
            return hide_constant(edit, i, failure);
        break;
    case SpvOpSwitch:
        if (i.size >= 3 && shape_of_value(edit, first).is_odd)
            return hide_switch(edit, i, failure);
        break;
    case SpvOpUConvert:
    case SpvOpSConvert:
    case SpvOpBitcast:
        if (i.size == 4 &&
            (spirv_shape(&edit->index, first).is_odd || shape_of_value(edit, i.words[3]).is_odd))
            return hide_cast(edit, i, failure);
        break;
    default:
        break;
    }
    spirv_edit_copy(edit, i);
    if (is_extension(i)) {
        size_t start = spirv_begin(edit->out, SpvOpExtension);
        spirv_add_text(edit->out, span_of_text(EXTENSION_REPEATED_TYPES));
        spirv_end(edit->out, start);
    }
    return true;
}

bool spirv_hide_odd_widths(struct blob *module, struct failure *failure)
{
    struct spirv spirv;
    return spirv_open(module, &spirv, failure) &&
           (!declares(&spirv, is_capability) || spirv_edit(module, hide, NULL, failure));
}
