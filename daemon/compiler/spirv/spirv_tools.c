#include "daemon/compiler/spirv/spirv_tools.h"

#include <spirv-tools/libspirv.h>

#include "daemon/compiler/spirv/spirv_addresses.h"
#include "daemon/compiler/spirv/spirv_bfloat16.h"
#include "daemon/compiler/spirv/spirv_edit.h"
#include "daemon/compiler/spirv/spirv_hints.h"
#include "daemon/compiler/spirv/spirv_interface.h"
#include "daemon/compiler/spirv/spirv_pointers.h"
#include "daemon/compiler/spirv/spirv_repair.h"
#include "daemon/compiler/spirv/spirv_widths.h"

#define VERSION_1_0 0x10000
#define CAPABILITY_LONG_COMPOSITES 6089 /* its name differs between releases of the headers */
#define MAX_DIAGNOSTIC_BYTES 600

/* Frees `diagnostic`. */
static bool check_result(spv_result_t result, spv_diagnostic diagnostic, struct failure *failure)
{
    if (result != SPV_SUCCESS) {
        struct span reason = span_of_text(diagnostic ? diagnostic->error : "no reason given");
        reason = span_take(&reason, MAX_DIAGNOSTIC_BYTES);
        reason = span_take_until(&reason, "\n");
        fail(failure, BAD_MODULE, "the SPIR-V is truncated or invalid: %.*s", SPAN_ARGS(reason));
    }
    spvDiagnosticDestroy(diagnostic);
    return result == SPV_SUCCESS;
}

static bool run_validator(const struct blob *module, struct failure *failure)
{
    spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
    if (!context)
        return fail_no_memory(failure);
    /* Naming every id for the messages takes time that is quadratic in the number of functions. */
    spv_validator_options options = spvValidatorOptionsCreate();
    spvValidatorOptionsSetFriendlyNames(options, false);
    spv_const_binary_t binary = {(const uint32_t *)module->data, module->size / sizeof(uint32_t)};
    spv_diagnostic diagnostic = NULL;
    spv_result_t result = spvValidateWithOptions(context, options, &binary, &diagnostic);
    spvValidatorOptionsDestroy(options);
    spvContextDestroy(context);
    return check_result(result, diagnostic, failure);
}

static bool continues_constant(struct instruction i)
{
    return i.opcode == SpvOpConstantCompositeContinuedINTEL ||
           i.opcode == SpvOpSpecConstantCompositeContinuedINTEL;
}

static bool hide_long_constant(struct spirv_edit *edit, struct instruction i, UNUSED void *data,
                               UNUSED struct failure *failure)
{
    if (continues_constant(i) ||
        (i.opcode == SpvOpCapability && instruction_word(i, 1) == CAPABILITY_LONG_COMPOSITES))
        return true;
    if (continues_constant(spirv_next(&edit->spirv, i)))
        SPIRV_ADD(edit->out, SpvOpConstantNull, instruction_word(i, 1), instruction_word(i, 2));
    else
        spirv_edit_copy(edit, i);
    return true;
}

/* Debian 12's validator refuses a constant that takes several instructions, so it sees zeros. */
static bool validate(const struct spirv *spirv, struct failure *failure)
{
    struct blob copy;
    bool ok = blob_copy(spirv->words, spirv->size * sizeof(uint32_t), &copy, failure) &&
              spirv_edit(&copy, hide_long_constant, NULL, failure) &&
              spirv_hide_odd_widths(&copy, failure) && run_validator(&copy, failure);
    blob_fini(&copy);
    return ok;
}

static bool is_known_capability(spv_context context, uint32_t capability)
{
    const uint32_t module[] = {
        SpvMagicNumber, VERSION_1_0, 0, 1, 0, 2 << SpvWordCountShift | SpvOpCapability, capability};
    return spvBinaryParse(context, NULL, module, LENGTH(module), NULL, NULL, NULL) == SPV_SUCCESS;
}

static bool fail_for_capability(const struct spirv *spirv, uint32_t capability,
                                struct failure *failure)
{
    struct buffer names = {0};
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        if (i.opcode == SpvOpExtension)
            buffer_printf(&names, "%s%.*s", names.blob.size ? ", " : "; its extensions are ",
                          SPAN_ARGS(instruction_string(i, 1)));
    }
    fail(failure, UNSUPPORTED, "the SPIR-V needs capability %u, which xpud does not support%.*s",
         capability, SPAN_ARGS(buffer_span(&names)));
    buffer_fini(&names);
    return false;
}

/* The validator would call a module invalid that is only newer than itself. */
static bool check_capabilities(const struct spirv *spirv, struct failure *failure)
{
    spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
    bool ok = context || fail_no_memory(failure);
    for (struct instruction i = spirv_first(spirv); ok && i.opcode == SpvOpCapability;
         i = spirv_next(spirv, i)) {
        uint32_t capability = instruction_word(i, 1);
        if (!is_known_capability(context, capability))
            ok = fail_for_capability(spirv, capability, failure);
    }
    spvContextDestroy(context);
    return ok;
}

bool spirv_open_valid(struct blob *blob, struct spirv *spirv, struct failure *failure)
{
    if (!spirv_open(blob, spirv, failure) || !spirv_check_model(spirv, failure) ||
        !spirv_order_blocks(spirv, failure) || !spirv_drop_hints(blob, failure) ||
        !spirv_expand_bfloat16(blob, failure) || !spirv_open(blob, spirv, failure) ||
        !check_capabilities(spirv, failure) || !spirv_mend_offsets(blob, failure) ||
        !spirv_mend_failure_orders(blob, failure) || !spirv_drop_stray_capability(blob, failure) ||
        !spirv_mark_cut_switches(blob, failure) || !spirv_complete_interfaces(blob, failure) ||
        !spirv_open(blob, spirv, failure))
        return false;
    if (validate(spirv, failure))
        return true;
    if (!spirv_mend_addresses(blob, spirv, failure))
        return false;
    bool valid =
        validate(spirv, failure) || (spirv_drop_loop_hints(spirv) && validate(spirv, failure));
    blob->size = spirv->size * sizeof(uint32_t);
    /* This comes last, because it can make two function types equal, which is invalid too. */
    return valid || (spirv_merge_pointer_types(blob, failure) && spirv_open(blob, spirv, failure) &&
                     validate(spirv, failure));
}

static enum word_role role_of(spv_operand_type_t type)
{
    switch (type) {
    case SPV_OPERAND_TYPE_RESULT_ID:
        return WORD_RESULT;
    case SPV_OPERAND_TYPE_ID:
    case SPV_OPERAND_TYPE_TYPE_ID:
    case SPV_OPERAND_TYPE_SCOPE_ID:
    case SPV_OPERAND_TYPE_MEMORY_SEMANTICS_ID:
        return WORD_ID;
    default:
        return WORD_LITERAL;
    }
}

static spv_result_t on_instruction(void *data, const spv_parsed_instruction_t *instruction)
{
    uint8_t **roles = data;
    for (size_t i = 0; i < instruction->num_operands; i++)
        (*roles)[instruction->operands[i].offset] = role_of(instruction->operands[i].type);
    *roles += instruction->num_words;
    return SPV_SUCCESS;
}

bool spirv_find_roles(const struct spirv *spirv, uint8_t *roles, struct failure *failure)
{
    spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
    if (!context)
        return fail_no_memory(failure);
    spv_diagnostic diagnostic = NULL;
    roles += SPIRV_HEADER_WORDS;
    spv_result_t result = spvBinaryParse(context, &roles, spirv->words, spirv->size, NULL,
                                         on_instruction, &diagnostic);
    spvContextDestroy(context);
    return check_result(result, diagnostic, failure);
}
