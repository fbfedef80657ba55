#include "daemon/compiler/frontend/sampler_copies.h"

#include "daemon/compiler/frontend/token.h"
#include "proto/base/image.h"

/* Another variable may have a sampler's name, and the macro leaves that one as it is. */
static const char marker[] =
    "void " SAMPLER_COPY_MARKER "(sampler_t);\n"
    "#define __xpud_if_sampler(x, yes, no) \\\n"
    "    __builtin_choose_expr(__builtin_types_compatible_p(__typeof__(x), sampler_t), yes, no)\n"
    "#define __xpud_copy(x) __xpud_if_sampler(x, ({ \\\n"
    "    " SAMPLER_COPY_MARKER "(__xpud_if_sampler(x, x, CLK_FILTER_NEAREST)); \\\n"
    "    sampler_t __copy = CLK_FILTER_NEAREST; \\\n"
    "    __copy; }), x)\n";

void sampler_copies_add_header(struct buffer *header)
{
    buffer_add_text(header, marker);
}

void sampler_copies_find_names(struct span source, struct buffer *names)
{
    if (!span_contains(source, "sampler_t"))
        return;
    bool in_declaration = false;
    for (struct span last = {0}, token; (token = token_take(&source)).size; last = token) {
        if (span_equals(token, "sampler_t"))
            in_declaration = true;
        else if (span_equals(token, ";") || span_equals(token, "{"))
            in_declaration = false;
        else if (in_declaration && span_equals(token, "=") && char_is_word(last.start[0]))
            buffer_printf(names, "%.*s\n", SPAN_ARGS(last));
    }
}

static struct span take_past(struct span *text, const char *bracket)
{
    struct span token = token_take(text);
    while (span_equals(token, bracket))
        token = token_take(text);
    return token;
}

void sampler_copies_add_source(struct span source, struct span names, struct buffer *out)
{
    struct span rest = source;
    for (struct span token; names.size && (token = token_take(&rest)).size;) {
        if (!span_equals(token, "="))
            continue;
        struct span value = rest;
        struct span name = take_past(&value, "(");
        struct span next = take_past(&value, ")");
        if (!(span_equals(next, ";") || span_equals(next, ",")) || !span_has_line(names, name))
            continue;
        buffer_add(out, span_take(&source, (size_t)(name.start - source.start)));
        buffer_printf(out, "__xpud_copy(%.*s)", SPAN_ARGS(name));
        span_take(&source, name.size);
    }
    buffer_add(out, source);
}
