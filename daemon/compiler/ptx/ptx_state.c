#include "daemon/compiler/ptx/ptx_state.h"

#include "daemon/code/buffer.h"
#include "daemon/compiler/base/signature.h"
#include "daemon/compiler/ptx/ptx_lexer.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* For the types that only variables have, such as .f16x2 and .texref. */
#define OTHER_TYPE_BYTES 8

struct variable_totals {
    uint64_t bytes;
    bool writable;
};

/* What the variables of one declaration have in common. */
struct element {
    uint64_t bytes;
    uint32_t alignment;
};

/* From after the opening one. */
static void skip_parentheses(struct ptx_lexer *lexer)
{
    for (size_t depth = 1; depth > 0 && lexer->token.size; ptx_advance(lexer)) {
        depth += span_equals(lexer->token, "(");
        depth -= span_equals(lexer->token, ")");
    }
}

static struct element read_element(struct ptx_lexer *lexer)
{
    const struct ptx_type *type = NULL;
    uint32_t alignment = 1;
    uint64_t lanes = 1;
    while (span_starts(lexer->token, ".") || span_equals(lexer->token, "(")) {
        const struct ptx_type *named = ptx_accept_type(lexer);
        if (named)
            type = named;
        else if (ptx_accept(lexer, ".align"))
            ptx_accept_number(lexer, &alignment);
        else if (ptx_accept(lexer, ".v2"))
            lanes = 2;
        else if (ptx_accept(lexer, ".v4"))
            lanes = 4;
        else if (ptx_accept(lexer, ".v8"))
            lanes = 8;
        else if (ptx_accept(lexer, "(")) /* of an .attribute */
            skip_parentheses(lexer);
        else
            ptx_advance(lexer);
    }
    return (struct element){lanes * (type ? type->size : OTHER_TYPE_BYTES), MAX(alignment, 1)};
}

/* Moves to the end of a variable's declaration. Returns how many items its initializer lists. */
static uint64_t skip_initializer(struct ptx_lexer *lexer)
{
    uint64_t items = 1;
    for (size_t depth = 0; lexer->token.size && !span_equals(lexer->token, ";");
         ptx_advance(lexer)) {
        if (span_equals(lexer->token, ",") && depth == 0)
            break;
        items += span_equals(lexer->token, ",") && depth == 1;
        depth += span_equals(lexer->token, "{");
        depth -= span_equals(lexer->token, "}") && depth > 0;
    }
    return items;
}

/* A product that is too large for a variable stays so, and does not overflow. */
static uint64_t multiply(uint64_t bytes, uint64_t count)
{
    uint64_t product;
    return __builtin_mul_overflow(bytes, count, &product) ? UINT64_MAX : product;
}

/* nvcc keeps string literals and its mathematical library's tables under these names. */
static bool is_compilers_constant(struct span name)
{
    return span_starts(name, "$str") || span_starts(name, "__cudart_");
}

/* As in "table[][4] = {...}", or "name<8>" for eight variables. */
static bool read_variable(struct ptx_lexer *lexer, struct element element,
                          struct variable_totals *totals, struct failure *failure)
{
    struct span name;
    uint64_t bytes = element.bytes;
    bool lacks_length = false;
    if (!ptx_accept_name(lexer, &name))
        return ptx_fail_syntax(lexer, "a variable's name", failure);
    while (ptx_accept(lexer, "[") || ptx_accept(lexer, "<")) {
        uint32_t length = 1;
        lacks_length |= !ptx_accept_number(lexer, &length);
        bytes = multiply(bytes, length);
        if (!ptx_accept(lexer, "]") && !ptx_accept(lexer, ">"))
            return ptx_fail_syntax(lexer, "a 32-bit length of an array", failure);
    }
    uint64_t items = skip_initializer(lexer);
    bytes = multiply(bytes, lacks_length ? items : 1);
    name = span_take(&name, LIMIT_NAME_BYTES);
    if (bytes > LIMIT_VARIABLE_BYTES)
        return fail(failure, LIMIT, "the variable '%.*s' is larger than the limit of %s",
                    SPAN_ARGS(name), text_bytes(LIMIT_VARIABLE_BYTES).text);
    totals->bytes = round_up(totals->bytes, element.alignment) + bytes;
    totals->writable |= !is_compilers_constant(name);
    return true;
}

static bool read_declaration(struct ptx_lexer *lexer, struct variable_totals *totals,
                             struct failure *failure)
{
    struct element element = read_element(lexer);
    do {
        if (!read_variable(lexer, element, totals, failure))
            return false;
    } while (ptx_accept(lexer, ","));
    return true;
}

static bool is_letter(char c)
{
    return char_is_word(c) && !char_is_digit(c);
}

/* The word .global also follows an opcode in a function's body, and .ptr in a parameter list. */
bool ptx_state_measure(struct span ptx, uint64_t *bytes, struct failure *failure)
{
    struct ptx_lexer lexer = ptx_lexer_start(ptx);
    struct variable_totals totals = {0};
    size_t depth = 0;
    bool after_opcode = false;
    while (lexer.token.size) {
        if (ptx_accept(&lexer, "(")) {
            skip_parentheses(&lexer);
        } else if (!after_opcode && ptx_accept(&lexer, ".global")) {
            if (!read_declaration(&lexer, &totals, failure))
                return false;
        } else {
            depth += span_equals(lexer.token, "{");
            depth -= span_equals(lexer.token, "}") && depth > 0;
            if (!span_starts(lexer.token, "."))
                after_opcode = depth > 0 && is_letter(lexer.token.start[0]);
            ptx_advance(&lexer);
        }
    }
    *bytes = totals.writable || totals.bytes > STATE_SHARED_CONSTANT_BYTES ? totals.bytes : 0;
    return true;
}
