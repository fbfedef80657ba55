#include "daemon/compiler/ptx/ptx_lexer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

static const struct ptx_type types[] = {
    {".s8", 1, XPUD__TYPE__TYPE_I8, false},       {".u8", 1, XPUD__TYPE__TYPE_I8, true},
    {".s16", 2, XPUD__TYPE__TYPE_I16, false},     {".u16", 2, XPUD__TYPE__TYPE_I16, true},
    {".s32", 4, XPUD__TYPE__TYPE_I32, false},     {".u32", 4, XPUD__TYPE__TYPE_I32, true},
    {".s64", 8, XPUD__TYPE__TYPE_I64, false},     {".u64", 8, XPUD__TYPE__TYPE_I64, true},
    {".f16", 2, XPUD__TYPE__TYPE_F16, false},     {".f32", 4, XPUD__TYPE__TYPE_F32, false},
    {".f64", 8, XPUD__TYPE__TYPE_F64, false},     {".b8", 1, XPUD__TYPE__TYPE_UNKNOWN, false},
    {".b16", 2, XPUD__TYPE__TYPE_UNKNOWN, false}, {".b32", 4, XPUD__TYPE__TYPE_UNKNOWN, false},
    {".b64", 8, XPUD__TYPE__TYPE_UNKNOWN, false}, {".b128", 16, XPUD__TYPE__TYPE_UNKNOWN, false},
};

static bool is_name_char(char c)
{
    return char_is_word(c) || c == '$' || c == '%';
}

static void skip_blanks(struct span *text)
{
    for (;;) {
        span_take_while(text, char_is_space);
        if (span_skip(text, "//"))
            span_take_field(text, "\n");
        else if (span_skip(text, "/*"))
            span_take_field(text, "*/");
        else
            return;
    }
}

void ptx_advance(struct ptx_lexer *lexer)
{
    skip_blanks(&lexer->rest);
    const char *start = lexer->rest.start;
    if (span_skip(&lexer->rest, "\"")) {
        span_take_field(&lexer->rest, "\"");
    } else {
        bool dotted = span_skip(&lexer->rest, ".");
        if (span_take_while(&lexer->rest, is_name_char).size == 0 && !dotted)
            span_take(&lexer->rest, 1);
    }
    lexer->token = span_of(start, (size_t)(lexer->rest.start - start));
}

struct ptx_lexer ptx_lexer_start(struct span text)
{
    struct ptx_lexer lexer = {.rest = text};
    ptx_advance(&lexer);
    return lexer;
}

bool ptx_accept(struct ptx_lexer *lexer, const char *token)
{
    if (!span_equals(lexer->token, token))
        return false;
    ptx_advance(lexer);
    return true;
}

bool ptx_accept_name(struct ptx_lexer *lexer, struct span *name)
{
    if (lexer->token.size == 0 || !is_name_char(lexer->token.start[0]))
        return false;
    *name = lexer->token;
    ptx_advance(lexer);
    return true;
}

bool ptx_accept_number(struct ptx_lexer *lexer, uint32_t *number)
{
    char text[24];
    if (lexer->token.size == 0 || lexer->token.size >= sizeof text ||
        !char_is_digit(lexer->token.start[0]))
        return false;
    snprintf(text, sizeof text, "%.*s", SPAN_ARGS(lexer->token));
    char *end;
    unsigned long long value = strtoull(text, &end, 0);
    if (value > UINT32_MAX || (*end && strcmp(end, "U") != 0))
        return false;
    *number = (uint32_t)value;
    ptx_advance(lexer);
    return true;
}

const struct ptx_type *ptx_accept_type(struct ptx_lexer *lexer)
{
    for (size_t i = 0; i < LENGTH(types); i++) {
        if (ptx_accept(lexer, types[i].word))
            return &types[i];
    }
    return NULL;
}

bool ptx_fail_syntax(struct ptx_lexer *lexer, const char *expected, struct failure *failure)
{
    if (lexer->token.size == 0)
        return fail(failure, BAD_MODULE, "the PTX is truncated: it ends before %s", expected);
    struct span token = span_take(&lexer->token, 40);
    return fail(failure, BAD_MODULE, "the PTX has '%.*s' in place of %s", SPAN_ARGS(token),
                expected);
}
