#include "daemon/compiler/spirv/spirv_hints.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/spirv/spirv_edit.h"

#define NOTE_HOST_NAME "xpud_host_name"

/* Debian 12's SPIR-V headers lack most of the numbers in this file. */
#define DECORATION_HOST_ACCESS_DRAFT 6147
#define DECORATION_HOST_ACCESS 6188

/* The numbers from `first` to `last`, or none if both are 0. */
struct number_range {
    uint32_t first;
    uint32_t last;
};

static const struct hint_extension {
    const char *name;
    uint32_t capability;
    struct number_range decorations;
    struct number_range modes;
} hint_extensions[] = {
    {"SPV_INTEL_cache_controls", 6441, {6442, 6443}, {0}},
    {"SPV_INTEL_global_variable_decorations", 6146, {6147, 6149}, {0}},
    {"SPV_INTEL_global_variable_fpga_decorations", 6189, {6190, 6191}, {0}},
    {"SPV_INTEL_global_variable_host_access", 6187, {6188, 6188}, {0}},
    {"SPV_INTEL_maximum_registers", 6460, {0}, {6461, 6463}},
    {"SPV_INTEL_memory_access_aliasing", 5910, {5914, 5915}, {0}},
    {"SPV_INTEL_subgroup_requirements", 6445, {0}, {6446, 6446}},
};

static bool is_in_range(uint32_t number, struct number_range range)
{
    return range.first && number >= range.first && number <= range.last;
}

static bool belongs_to(struct instruction i, const struct hint_extension *extension)
{
    switch (i.opcode) {
    case SpvOpExtension:
        return span_equals(instruction_string(i, 1), extension->name);
    case SpvOpCapability:
        return instruction_word(i, 1) == extension->capability;
    case SpvOpDecorate:
    case SpvOpDecorateId:
    case SpvOpDecorateString:
        return is_in_range(instruction_word(i, 2), extension->decorations);
    case SpvOpMemberDecorate:
        return is_in_range(instruction_word(i, 3), extension->decorations);
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId:
        return is_in_range(instruction_word(i, 2), extension->modes);
    default:
        return false;
    }
}

static bool is_debug_set(struct instruction import)
{
    struct span name = instruction_string(import, 2);
    return import.opcode == SpvOpExtInstImport &&
           (span_starts(name, "NonSemantic.") || span_starts(name, "OpenCL.DebugInfo.") ||
            span_equals(name, "SPIRV.debug") || span_equals(name, "DebugInfo"));
}

static bool is_hint(const struct spirv_index *index, struct instruction i)
{
    switch (i.opcode) {
    case SpvOpAliasDomainDeclINTEL:
    case SpvOpAliasScopeDeclINTEL:
    case SpvOpAliasScopeListDeclINTEL:
        return true;
    case SpvOpExtInstImport:
        return is_debug_set(i);
    case SpvOpExtInst:
        return is_debug_set(spirv_definition(index, instruction_word(i, 3)));
    default:
        for (size_t n = 0; n < LENGTH(hint_extensions); n++) {
            if (belongs_to(i, &hint_extensions[n]))
                return true;
        }
        return false;
    }
}

/* The word at which an instruction's memory operands start, or its size if it can have none. */
static uint32_t first_memory_operand(struct instruction i)
{
    if (i.opcode == SpvOpStore || i.opcode == SpvOpCopyMemory)
        return MIN(3, i.size);
    return i.opcode == SpvOpLoad || i.opcode == SpvOpCopyMemorySized ? MIN(4, i.size) : i.size;
}

/* Each mask is followed by one word for each of some of its bits, and the aliasing bits are last.
 */
static void copy_without_alias_scopes(struct spirv_edit *edit, struct instruction i)
{
    const uint32_t aliasing =
        SpvMemoryAccessAliasScopeINTELMaskMask | SpvMemoryAccessNoAliasINTELMaskMask;
    const uint32_t others = SpvMemoryAccessAlignedMask | SpvMemoryAccessMakePointerAvailableMask |
                            SpvMemoryAccessMakePointerVisibleMask;
    uint32_t at = first_memory_operand(i);
    size_t start = spirv_begin(edit->out, i.opcode);
    buffer_add(edit->out, span_of(i.words + 1, (at - 1) * sizeof(uint32_t)));
    while (at < i.size) {
        uint32_t mask = i.words[at++];
        spirv_add_word(edit->out, mask & ~aliasing);
        for (int kept = __builtin_popcount(mask & others); kept > 0 && at < i.size; kept--)
            spirv_add_word(edit->out, i.words[at++]);
        at += (uint32_t)__builtin_popcount(mask & aliasing);
    }
    spirv_end(edit->out, start);
}

static void note_host_name(const struct spirv_index *index, struct instruction i,
                           struct buffer *notes)
{
    uint32_t kind = instruction_word(i, 2);
    if ((i.opcode != SpvOpDecorate && i.opcode != SpvOpDecorateString) ||
        (kind != DECORATION_HOST_ACCESS && kind != DECORATION_HOST_ACCESS_DRAFT))
        return;
    struct span name = spirv_symbol(index, instruction_word(i, 1));
    struct span host_name = instruction_string(i, 4);
    buffer_printf(notes, NOTE_HOST_NAME ".%.*s.%.*s\n", SPAN_ARGS(name), SPAN_ARGS(host_name));
}

static bool drop_hint(struct spirv_edit *edit, struct instruction i, void *notes,
                      UNUSED struct failure *failure)
{
    note_host_name(&edit->index, i, notes);
    if (!is_hint(&edit->index, i))
        copy_without_alias_scopes(edit, i);
    return true;
}

bool spirv_drop_hints(struct blob *module, struct failure *failure)
{
    struct buffer notes = {0};
    bool ok = spirv_edit(module, drop_hint, &notes, failure) &&
              (!notes.failed || fail_no_memory(failure)) &&
              spirv_add_notes(module, buffer_span(&notes), failure);
    buffer_fini(&notes);
    return ok;
}

static bool add_alias(Xpud__ModuleState *state, const Xpud__Variable *variable, struct span name,
                      struct failure *failure)
{
    Xpud__Variable **all = reallocarray(state->variables, state->n_variables + 1, sizeof *all);
    if (all)
        state->variables = all;
    Xpud__Variable *alias = all ? malloc(sizeof *alias) : NULL;
    if (!alias)
        return fail_no_memory(failure);
    *alias = *variable;
    alias->name = strndup(name.start, name.size);
    all[state->n_variables++] = alias;
    return alias->name || fail_no_memory(failure);
}

bool spirv_add_host_names(const struct spirv *spirv, Xpud__ModuleState *state,
                          struct failure *failure)
{
    size_t count = state ? state->n_variables : 0;
    for (size_t i = 0; i < count; i++) {
        const Xpud__Variable *variable = state->variables[i];
        struct span name = spirv_find_note(spirv, NOTE_HOST_NAME, variable->name);
        if (name.size && !span_equals(name, variable->name) &&
            !add_alias(state, variable, name, failure))
            return false;
    }
    return true;
}
