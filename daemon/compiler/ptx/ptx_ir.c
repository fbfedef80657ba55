#include "daemon/compiler/ptx/ptx_ir.h"

#include "daemon/compiler/ptx/ptx_glue.h"
#include "proto/base/util.h"

#define DATA_LAYOUT "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"

struct retargeter {
    const Xpud__CompiledModule *signatures;
    struct buffer out;
    struct buffer line;     /* the one at hand, with its words replaced */
    struct buffer imported; /* the functions that the module declares, a line each */
    struct buffer declared; /* those of them that `out` has, under their new names */
    struct ptx_glue glue;
};

static bool is_name_char(char c)
{
    return char_is_word(c) || c == '.' || c == '$' || c == '-';
}

/* A bare name, or one in quotes, which it keeps. LLVM writes a quote inside one as \22. */
static struct span take_name(struct span *text)
{
    struct span inside = *text;
    if (!span_skip(&inside, "\""))
        return span_take_while(text, is_name_char);
    return span_take(text, span_take_until(&inside, "\"").size + 2);
}

/* The first global name of a line. */
static struct span symbol_of(struct span line)
{
    span_take_field(&line, "@");
    return take_name(&line);
}

/* A built-in function's mangled name holds the address spaces of its pointers. */
static void add_imported_name(struct buffer *out, struct span name)
{
    while (name.size) {
        buffer_add(out, span_take_until(&name, "U3AS"));
        if (span_skip(&name, "U3AS2"))
            buffer_add_text(out, "U3AS1");
        else if (!span_skip(&name, "U3AS4"))
            buffer_add(out, span_take(&name, 1));
    }
}

static void add_symbol(struct retargeter *retargeter, struct span name)
{
    struct buffer *out = &retargeter->line;
    if (span_has_line(buffer_span(&retargeter->imported), name)) {
        add_imported_name(out, name);
        return;
    }
    buffer_add_text(out, span_skip(&name, "\"") ? "\"" PTX_GLUE_PREFIX : PTX_GLUE_PREFIX);
    buffer_add(out, name);
}

static bool starts_with_flat_pointer(struct span type)
{
    return span_skip(&type, "ptr") &&
           (span_starts(type, " addrspace(4)") || !span_starts(type, " addrspace("));
}

/* Whether both sides of " ptr X to ptr", which may be in brackets, end up in space 0. */
static bool is_flat_cast(struct span operands)
{
    span_skip(&operands, " ");
    span_skip(&operands, "(");
    struct span from = span_take_field(&operands, " to ");
    return starts_with_flat_pointer(from) && starts_with_flat_pointer(operands);
}

/* Returns the new form of a keyword, and may take what belongs to it from `rest`. */
static struct span replace_word(struct span word, struct span *rest)
{
    if (span_equals(word, "spir_func") || span_equals(word, "spir_kernel"))
        return span_of_text("");
    if (span_equals(word, "noinline") || span_equals(word, "optnone"))
        return span_of_text("nounwind");
    if (span_equals(word, "addrspace") && span_skip(rest, "(2)"))
        return span_of_text("addrspace(1)");
    if (span_equals(word, "addrspace") && span_skip(rest, "(4)"))
        return span_of_text("");
    if (span_equals(word, "addrspacecast") && is_flat_cast(*rest))
        return span_of_text("bitcast");
    return word;
}

/* Strings, labels and the names of values stay as they are, and the comment goes. */
static struct span replace_words(struct retargeter *retargeter, struct span rest)
{
    struct buffer *out = &retargeter->line;
    buffer_clear(out);
    while (rest.size && rest.start[0] != ';') {
        struct span word = take_name(&rest);
        if (word.size) {
            buffer_add(out, span_starts(rest, ":") ? word : replace_word(word, &rest));
            continue;
        }
        struct span mark = span_take(&rest, 1);
        buffer_add(out, mark);
        if (span_equals(mark, "@"))
            add_symbol(retargeter, take_name(&rest));
        else if (span_equals(mark, "%") || span_equals(mark, "!"))
            buffer_add(out, take_name(&rest));
    }
    return buffer_span(out);
}

static void skip_linkage(struct span *text)
{
    static const char *const words[] = {
        "internal ", "private ",      "common ",    "weak ",   "weak_odr ",
        "linkonce ", "linkonce_odr ", "dso_local ", "hidden ", "available_externally ",
    };
    for (size_t i = 0; i < LENGTH(words); i++)
        span_skip(text, words[i]);
}

/* Constant and global pointers may now make the same function be declared twice. */
static void add_declaration(struct retargeter *retargeter, struct span line)
{
    struct span name = symbol_of(line);
    if (span_has_line(buffer_span(&retargeter->declared), name))
        return;
    buffer_add_line(&retargeter->declared, name);
    buffer_add(&retargeter->out, line);
}

static bool add_variable(struct retargeter *retargeter, struct span line, struct failure *failure)
{
    span_skip(&line, "@");
    struct span name = take_name(&line);
    span_skip(&line, " = ");
    if (span_starts(line, "external ")) {
        span_skip(&name, PTX_GLUE_PREFIX);
        name = symbol_plain_name(name);
        return fail(failure, BUILD_FAILED,
                    "the built-in variable %.*s is not available on NVIDIA devices",
                    SPAN_ARGS(name));
    }
    skip_linkage(&line);
    buffer_printf(&retargeter->out, "@%.*s = internal ", SPAN_ARGS(name));
    buffer_add(&retargeter->out, line);
    return true;
}

/* The translator drops `convergent`, without which LLVM may copy a barrier into two branches. */
static bool add_definition(struct retargeter *retargeter, struct span original, struct span line,
                           struct failure *failure)
{
    span_skip(&line, "define ");
    skip_linkage(&line);
    struct span result = span_take_field(&line, "@");
    struct span name = take_name(&line);
    struct span parameters = ptx_glue_take_list(&line);
    buffer_printf(&retargeter->out,
                  "define internal %.*s@%.*s(%.*s) alwaysinline convergent nounwind {",
                  SPAN_ARGS(result), SPAN_ARGS(name), SPAN_ARGS(parameters));

    if (!span_contains(span_take_until(&original, "@"), " spir_kernel "))
        return true;
    const Xpud__Kernel *kernel = signatures_find(retargeter->signatures, symbol_of(original));
    return !kernel || ptx_glue_add_entry(&retargeter->glue, kernel, parameters, failure);
}

static bool add_instruction(struct retargeter *retargeter, struct span line,
                            struct failure *failure)
{
    struct span call = line;
    struct span front = span_take_field(&call, "@");
    if (!span_contains(front, "...)") ||
        !span_equals(symbol_plain_name(take_name(&call)), "printf")) {
        buffer_add(&retargeter->out, line);
        return true;
    }
    buffer_add(&retargeter->out, span_take_until(&front, "("));
    return ptx_glue_add_printf(&retargeter->glue, ptx_glue_take_list(&call), &retargeter->out,
                               failure);
}

/* Named metadata describes the SPIR module. Without it, LLVM drops debug information too. */
static bool is_dropped(struct span line)
{
    return span_starts(line, "target ") || span_starts(line, "@llvm.") ||
           (span_skip(&line, "!") && span_take_while(&line, char_is_digit).size == 0);
}

static bool add_line(struct retargeter *retargeter, struct span original, struct failure *failure)
{
    if (is_dropped(original))
        return true;
    struct span line = replace_words(retargeter, original);
    if (span_starts(line, "define "))
        return add_definition(retargeter, original, line, failure);
    if (span_starts(line, "@"))
        return add_variable(retargeter, line, failure);
    if (span_starts(line, "  "))
        return add_instruction(retargeter, line, failure);
    if (span_starts(line, "declare "))
        add_declaration(retargeter, line);
    else
        buffer_add(&retargeter->out, line);
    return true;
}

bool ptx_ir_retarget(struct span ir, const Xpud__CompiledModule *signatures, struct blob *out,
                     struct failure *failure)
{
    struct retargeter retargeter = {.signatures = signatures};
    for (struct span rest = ir; rest.size;) {
        struct span line = span_take_field(&rest, "\n");
        if (span_starts(line, "declare "))
            buffer_add_line(&retargeter.imported, symbol_of(line));
    }
    buffer_add_text(&retargeter.out, "target datalayout = \"" DATA_LAYOUT "\"\n"
                                     "target triple = \"" PTX_TRIPLE "\"\n");
    bool ok = ptx_glue_check_names(signatures, failure);
    while (ok && ir.size) {
        ok = add_line(&retargeter, span_take_field(&ir, "\n"), failure);
        buffer_add_text(&retargeter.out, "\n");
    }
    if (retargeter.line.failed || retargeter.imported.failed || retargeter.declared.failed)
        ok = fail_no_memory(failure);
    ok = ok && ptx_glue_finish(&retargeter.glue, signatures, &retargeter.out, failure) &&
         buffer_finish(&retargeter.out, out, failure);
    buffer_fini(&retargeter.out);
    buffer_fini(&retargeter.line);
    buffer_fini(&retargeter.imported);
    buffer_fini(&retargeter.declared);
    ptx_glue_fini(&retargeter.glue);
    return ok;
}
