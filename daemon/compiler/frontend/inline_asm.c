#include "daemon/compiler/frontend/inline_asm.h"

static bool names_register(char c)
{
    return c == 'h' || c == 'l' || c == 'f' || c == 'd';
}

static bool is_space_or_backslash(char c)
{
    return char_is_space(c) || c == '\\';
}

/* The length of =l in `=l"(x)`, or 0. Only in an `asm` does a bracket follow a string. */
static size_t constraint_length(struct span text)
{
    struct span rest = text;
    if (!span_skip(&rest, "=") && !span_skip(&rest, "+"))
        return 0;
    span_skip(&rest, "&");
    if (span_take_while(&rest, names_register).size != 1)
        return 0;
    size_t length = text.size - rest.size;
    if (!span_skip(&rest, "\""))
        return 0;
    span_take_while(&rest, is_space_or_backslash);
    return span_starts(rest, "(") ? length : 0;
}

void inline_asm_add_source(struct span source, struct buffer *out)
{
    struct span rest = source;
    while (span_take_field(&rest, "\""), rest.size) {
        size_t length = constraint_length(rest);
        if (length == 0)
            continue;
        buffer_add(out, span_take(&source, source.size - rest.size + length));
        buffer_add_text(out, "r");
    }
    buffer_add(out, source);
}
