#include "daemon/compiler/spirv/spirv_tools.h"

#include <spirv-tools/libspirv.h>

#include "daemon/compiler/spirv/spirv_addresses.h"
#include "daemon/compiler/spirv/spirv_repair.h"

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

static bool validate(const struct spirv *spirv, struct failure *failure)
{
    spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
    if (!context)
        return fail_no_memory(failure);
    spv_diagnostic diagnostic = NULL;
    spv_result_t result = spvValidateBinary(context, spirv->words, spirv->size, &diagnostic);
    spvContextDestroy(context);
    return check_result(result, diagnostic, failure);
}

bool spirv_open_valid(struct blob *blob, struct spirv *spirv, struct failure *failure)
{
    if (!spirv_open(blob, spirv, failure) || !spirv_check_model(spirv, failure) ||
        !spirv_order_blocks(spirv, failure))
        return false;
    if (validate(spirv, failure))
        return true;
    if (!spirv_mend_addresses(blob, spirv, failure))
        return false;
    bool valid =
        validate(spirv, failure) || (spirv_drop_loop_hints(spirv) && validate(spirv, failure));
    blob->size = spirv->size * sizeof(uint32_t);
    return valid;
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
