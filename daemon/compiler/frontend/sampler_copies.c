#include "daemon/compiler/frontend/sampler_copies.h"

#include "daemon/compiler/frontend/token.h"
#include "proto/base/image.h"

/*
 * Another variable may have a sampler's name, and the macro leaves that one as it is. It declares
 * the marker itself, since a device without images has no sampler_t.
 */
static const char marker[] =
    "#define __xpud_if_sampler(x, yes, no) \\\n"
    "    __builtin_choose_expr(__builtin_types_compatible_p(__typeof__(x), sampler_t), yes, no)\n"
    "#define __xpud_copy(x) __xpud_if_sampler(x, ({ \\\n"
    "    void " SAMPLER_COPY_MARKER "(sampler_t); \\\n"
    "    " SAMPLER_COPY_MARKER "(__xpud_if_sampler(x, x, CLK_FILTER_NEAREST)); \\\n"
    "    sampler_t __copy = CLK_FILTER_NEAREST; \\\n"
    "    __copy; }), x)\n";

void sampler_copies_add_header(struct buffer *header)
{
    buffer_add_text(header, marker);
}

static void add_name(struct buffer *lines, struct span name)
{
    if (name.size && char_is_word(name.start[0]))
        buffer_printf(lines, "%.*s\n", SPAN_ARGS(name));
}

static bool is_type(const struct sampler_names *names, struct span token)
{
    return span_equals(token, "sampler_t") || span_has_line(buffer_span(&names->types), token);
}

/* `line` follows the word `define`. */
static void add_macro(struct span line, struct sampler_names *names)
{
    struct span macro = token_take(&line);
    struct span last = {0};
    for (struct span token; (token = token_take(&line)).size;)
        last = token;
    if (is_type(names, last))
        add_name(&names->types, macro);
    else if (span_has_line(buffer_span(&names->values), last))
        add_name(&names->values, macro);
}

void sampler_copies_find_names(struct span source, struct sampler_names *names)
{
    if (!buffer_span(&names->types).size && !buffer_span(&names->values).size &&
        !span_contains(source, "sampler_t"))
        return;
    bool has_type = false;
    bool is_typedef = false;
    const char *macro_end = NULL;
    for (struct span last = {0}, token; (token = token_take(&source)).size; last = token) {
        if (macro_end && token.start >= macro_end) {
            has_type = is_typedef = false;
            macro_end = NULL;
        }
        has_type |= is_type(names, token);
        is_typedef |= span_equals(token, "typedef");
        if (span_equals(token, "define")) {
            struct span rest = source;
            add_macro(span_take_until(&rest, "\n"), names);
            macro_end = rest.start;
        } else if (has_type && span_equals(token, "=")) {
            add_name(&names->values, last);
        } else if (has_type && is_typedef && span_equals(token, ";")) {
            add_name(&names->types, last);
        }
        if (span_equals(token, ";") || span_equals(token, "{"))
            has_type = is_typedef = false;
    }
}

void sampler_names_fini(struct sampler_names *names)
{
    buffer_fini(&names->types);
    buffer_fini(&names->values);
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
