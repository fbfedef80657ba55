#include "daemon/compiler/link/link.h"

#include <stdio.h>
#include <string.h>

#include "daemon/code/spirv_writer.h"
#include "daemon/compiler/link/link_plan.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* The limit that SPIR-V sets, and validation has checked. */
#define MAX_PARAMETERS 255

/* The parts of a module, in their order. */
enum section {
    CAPABILITIES,
    EXTENSIONS,
    INSTRUCTION_SETS,
    MEMORY_MODEL,
    ENTRY_POINTS,
    MODES,
    STRINGS,
    NAMES,
    PROCESSES,
    DECORATIONS,
    GLOBALS,
    DECLARATIONS,
    DEFINITIONS,
    SECTION_COUNT,
};

struct link_writer {
    struct link_plan *plan;
    struct buffer sections[SECTION_COUNT];
    struct buffer put_off; /* the places of globals that need a later object's variable */
    uint32_t next_id;
};

/* For an instruction outside every function. */
static enum section section_of(SpvOp opcode)
{
    switch (opcode) {
    case SpvOpCapability:
        return CAPABILITIES;
    case SpvOpExtension:
        return EXTENSIONS;
    case SpvOpExtInstImport:
        return INSTRUCTION_SETS;
    case SpvOpMemoryModel:
        return MEMORY_MODEL;
    case SpvOpEntryPoint:
        return ENTRY_POINTS;
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId:
        return MODES;
    case SpvOpString:
    case SpvOpSource:
    case SpvOpSourceContinued:
    case SpvOpSourceExtension:
        return STRINGS;
    case SpvOpName:
    case SpvOpMemberName:
        return NAMES;
    case SpvOpModuleProcessed:
        return PROCESSES;
    case SpvOpDecorate:
    case SpvOpDecorateId:
    case SpvOpDecorateString:
    case SpvOpMemberDecorate:
    case SpvOpMemberDecorateString:
    case SpvOpDecorationGroup:
    case SpvOpGroupDecorate:
    case SpvOpGroupMemberDecorate:
        return DECORATIONS;
    default:
        return GLOBALS;
    }
}

static void copy(struct link_writer *writer, enum section section, struct instruction i)
{
    for (uint32_t index = 0; index < i.size; index++)
        spirv_add_word(&writer->sections[section], link_plan_word(writer->plan, i, index));
}

/* ---- Functions ---- */

static uint32_t cast(struct link_writer *writer, uint32_t value, uint32_t from, uint32_t to)
{
    if (from == to)
        return value;
    const uint32_t operands[] = {to, writer->next_id++, value};
    spirv_add(&writer->sections[DEFINITIONS], SpvOpBitcast, operands, LENGTH(operands));
    return operands[1];
}

static void add_forwarding_body(struct link_writer *writer, struct instruction function)
{
    const struct link_plan *plan = writer->plan;
    const struct spirv *spirv = &plan->input->spirv;
    struct buffer *out = &writer->sections[DEFINITIONS];
    uint32_t target = plan->ids[function.words[2]].target;
    struct instruction type = link_plan_function_type(plan, target);
    uint32_t label = writer->next_id++;
    spirv_add(out, SpvOpLabel, &label, 1);

    /* Its operands are in step with the type's, which has the first parameter at word 3. */
    uint32_t call[3 + MAX_PARAMETERS] = {link_plan_word(plan, type, 2), writer->next_id++, target};
    uint32_t count = 3;
    for (struct instruction i = function; i.size && i.opcode != SpvOpFunctionEnd;
         i = spirv_next(spirv, i)) {
        if (i.opcode != SpvOpFunctionParameter || count == LENGTH(call))
            continue;
        call[count] =
            cast(writer, i.words[2], link_plan_word(plan, i, 1), link_plan_word(plan, type, count));
        count++;
    }
    spirv_add(out, SpvOpFunctionCall, call, count);
    if (spirv_definition(&plan->index, call[0]).opcode == SpvOpTypeVoid) {
        spirv_add(out, SpvOpReturn, NULL, 0);
    } else {
        uint32_t result = cast(writer, call[1], call[0], link_plan_word(plan, function, 1));
        spirv_add(out, SpvOpReturnValue, &result, 1);
    }
}

/* Returns its last instruction. */
static struct instruction add_function(struct link_writer *writer, struct instruction function)
{
    const struct link_plan *plan = writer->plan;
    bool forwards = plan->ids[function.words[2]].target;
    bool is_import = spirv_id(&plan->index, function.words[2]).import;
    enum section section = is_import && !forwards ? DECLARATIONS : DEFINITIONS;
    struct instruction i = function;
    for (; i.size && i.opcode != SpvOpFunctionEnd; i = spirv_next(&plan->input->spirv, i))
        copy(writer, section, i);
    if (forwards)
        add_forwarding_body(writer, function);
    copy(writer, section, i);
    return i;
}

/* ---- Types, constants and variables ---- */

static bool must_wait(const struct link_plan *plan, struct instruction i, uint32_t result)
{
    uint32_t target = plan->ids[result].target;
    if (target)
        return !plan->ids[target].written;
    for (uint32_t index = 1; result && index < i.size; index++) {
        if (link_input_role(plan->input, i, index) == WORD_ID && plan->ids[i.words[index]].waiting)
            return true;
    }
    return false;
}

static void add_global(struct link_writer *writer, struct instruction i)
{
    struct link_plan *plan = writer->plan;
    uint32_t result = link_plan_result(plan, i);
    struct link_id *id = &plan->ids[result];
    id->waiting = must_wait(plan, i, result);
    id->written = !id->waiting;
    if (id->waiting) {
        spirv_add_word(&writer->put_off, i.at);
    } else if (id->target) {
        const uint32_t operands[] = {link_plan_word(plan, i, 1), result, SpvOpBitcast, id->target};
        spirv_add(&writer->sections[GLOBALS], SpvOpSpecConstantOp, operands, LENGTH(operands));
    } else {
        copy(writer, GLOBALS, i);
    }
}

static bool add_globals_put_off(struct link_writer *writer, struct failure *failure)
{
    while (writer->put_off.blob.size && !writer->put_off.failed) {
        struct buffer due = writer->put_off;
        const uint32_t *places = (const uint32_t *)due.blob.data;
        writer->put_off = (struct buffer){0};
        for (size_t i = 0; i < due.blob.size / sizeof *places; i++)
            add_global(writer, spirv_at(&writer->plan->input->spirv, places[i]));
        bool stuck = writer->put_off.blob.size == due.blob.size;
        buffer_fini(&due);
        if (stuck)
            return fail(failure, BUILD_FAILED,
                        "the objects' variables hold each other's addresses, which SPIR-V cannot "
                        "express");
    }
    return !writer->put_off.failed || fail_no_memory(failure);
}

/* ---- The module ---- */

/* Validating the result lists the variables that the kernel now reaches. */
static void add_entry_point(struct link_writer *writer, struct instruction i)
{
    size_t name_words = instruction_string(i, 3).size / sizeof(uint32_t) + 1;
    spirv_add(&writer->sections[ENTRY_POINTS], SpvOpEntryPoint, i.words + 1, 2 + name_words);
}

static void add_new_name(struct link_writer *writer, struct instruction i)
{
    char name[LIMIT_NAME_BYTES + 16];
    struct span old = instruction_string(i, 2);
    old = span_take(&old, LIMIT_NAME_BYTES);
    snprintf(name, sizeof name, "%.*s.%u", SPAN_ARGS(old), i.words[1]);
    struct buffer *out = &writer->sections[NAMES];
    size_t start = spirv_begin(out, SpvOpName);
    spirv_add_word(out, i.words[1]);
    spirv_add_text(out, span_of_text(name));
    spirv_end(out, start);
}

/* Whether it names or decorates something that is no longer what it was. */
static bool is_outdated(const struct link_plan *plan, struct instruction i)
{
    if (i.opcode != SpvOpName && i.opcode != SpvOpDecorate && i.opcode != SpvOpDecorateId)
        return false;
    const struct link_id *id = &plan->ids[i.words[1]];
    return id->same_as || id->target;
}

static bool fill_sections(struct link_writer *writer, struct failure *failure)
{
    const struct link_plan *plan = writer->plan;
    const struct spirv *spirv = &plan->input->spirv;
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        enum section section = section_of(i.opcode);
        if (plan->dropped[i.at] || is_outdated(plan, i))
            continue;
        if (i.opcode == SpvOpFunction)
            i = add_function(writer, i);
        else if (i.opcode == SpvOpName && plan->ids[i.words[1]].renamed)
            add_new_name(writer, i);
        else if (section == ENTRY_POINTS)
            add_entry_point(writer, i);
        else if (section == GLOBALS)
            add_global(writer, i);
        else
            copy(writer, section, i);
    }
    return add_globals_put_off(writer, failure);
}

static bool join_sections(const struct link_writer *writer, struct blob *linked,
                          struct failure *failure)
{
    uint32_t header[SPIRV_HEADER_WORDS];
    memcpy(header, writer->plan->input->spirv.words, sizeof header);
    header[SPIRV_BOUND_WORD] = writer->next_id;
    struct buffer out = {0};
    buffer_add(&out, span_of(header, sizeof header));
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        buffer_add(&out, buffer_span(&writer->sections[i]));
        out.failed |= writer->sections[i].failed;
    }
    return buffer_finish(&out, linked, failure);
}

static bool write_module(struct link_plan *plan, struct blob *linked, struct failure *failure)
{
    struct link_writer writer = {.plan = plan, .next_id = plan->input->spirv.id_bound};
    bool ok = fill_sections(&writer, failure) && join_sections(&writer, linked, failure);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        buffer_fini(&writer.sections[i]);
    buffer_fini(&writer.put_off);
    return ok;
}

static bool check_result(struct blob *linked, struct failure *failure)
{
    struct spirv spirv;
    if (spirv_open_valid(linked, &spirv, failure))
        return true;
    blob_fini(linked);
    if (failure->code == XPUD__CODE__BAD_MODULE)
        failure->code = XPUD__CODE__BUILD_FAILED;
    failure_prefix(failure, "the objects do not go together");
    return false;
}

bool link_objects(Xpud__SourceFile *const *objects, size_t count, struct blob *linked,
                  struct failure *failure)
{
    struct link_input input;
    struct link_plan plan = {0};
    *linked = (struct blob){0};
    bool ok = link_input_init(&input, objects, count, failure) &&
              link_plan_init(&plan, &input, failure) && write_module(&plan, linked, failure);
    link_plan_fini(&plan);
    link_input_fini(&input);
    return ok && check_result(linked, failure);
}
