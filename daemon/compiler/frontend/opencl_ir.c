#include "daemon/compiler/frontend/opencl_ir.h"

#include <stdio.h>

#include "daemon/code/buffer.h"
#include "daemon/code/spirv.h"
#include "daemon/compiler/base/signature.h"
#include "daemon/compiler/spirv/spirv_attributes.h"
#include "proto/base/util.h"

#define MANGLED "_Z"
#define NO_LENGTH "[0 x "

#define ANY_DIMENSION "xpud_any_dimension"

#define LOCAL_AND_GLOBAL_FENCE 3
#define ORDER_SEQ_CST 5
#define SCOPE_ALL_DEVICES 3

/* The translator makes each of these an index into a vector of three. */
static const struct {
    const char *symbol;
    int out_of_range;
} work_item_functions[] = {
    {"_Z13get_global_idj", 0},   {"_Z12get_local_idj", 0},
    {"_Z12get_group_idj", 0},    {"_Z17get_global_offsetj", 0},
    {"_Z15get_global_sizej", 1}, {"_Z14get_local_sizej", 1},
    {"_Z14get_num_groupsj", 1},  {"_Z23get_enqueued_local_sizej", 1},
};

/* The first argument of these is the memory to order. */
static const char *const fences[] = {
    "_Z7barrierj",         "_Z18work_group_barrierj", "_Z9mem_fencej",
    "_Z14read_mem_fencej", "_Z15write_mem_fencej",    "_Z22atomic_work_item_fencej",
};

/* The strongest values of a function's last arguments, which say how it orders memory. */
struct ordering {
    int strongest[4];
    size_t count;
};

struct editor {
    enum linkage linkage;
    bool sizes_arrays; /* those of no length get one element */
    struct span previous_line;
    struct buffer out;
    struct buffer overloads; /* the mangled names that the module defines, a line each */
    bool wrapped[LENGTH(work_item_functions)];
};

/* The translator records kernel_arg_type alone, so that is pointed at kernel_arg_base_type. */
static void edit_kernel_header(struct buffer *out, struct span line)
{
    struct span base = line;
    span_take_field(&base, " !kernel_arg_base_type !");
    base = span_take_while(&base, char_is_digit);
    if (base.size) {
        buffer_add(out, span_take_field(&line, " !kernel_arg_type !"));
        span_take_while(&line, char_is_digit);
        buffer_printf(out, " !kernel_arg_type !%.*s", SPAN_ARGS(base));
    }
    buffer_add(out, line);
}

/* The translator garbles exported names that are not ASCII, which LLVM quotes. */
static bool may_export(const struct editor *editor, struct span name)
{
    return editor->linkage == LINKAGE_OBJECT && !span_starts(name, "\"");
}

/* Several objects may have an inline function from one header. A comment lists the attributes. */
static bool is_inline(const struct editor *editor)
{
    return span_contains(editor->previous_line, " inlinehint") ||
           span_contains(editor->previous_line, " alwaysinline");
}

static void edit_definition(struct editor *editor, struct span line)
{
    struct buffer *out = &editor->out;
    struct span rest = line;
    struct span front = span_take_field(&rest, "@");
    if (span_contains(front, " spir_kernel ")) {
        edit_kernel_header(out, line);
        return;
    }
    bool exported = span_equals(span_take_until(&front, " spir_func "), "define dso_local") &&
                    may_export(editor, rest) && !is_inline(editor);
    if (front.size)
        buffer_printf(out, "define%s%.*s@%s%.*s", exported ? "" : " internal", SPAN_ARGS(front),
                      span_starts(rest, MANGLED) ? SYMBOL_OWN_OVERLOAD : "", SPAN_ARGS(rest));
    else
        buffer_add(out, line);
}

static void edit_variable(struct editor *editor, struct span line)
{
    span_skip(&line, "@");
    struct span name = span_take_field(&line, " = ");
    bool hidden = span_starts(line, "addrspace(") && !may_export(editor, name);
    buffer_printf(&editor->out, "@%.*s = %s", SPAN_ARGS(name), hidden ? "internal " : "");
    buffer_add(&editor->out, line);
}

static bool is_constant_dimension(struct span argument)
{
    return span_skip(&argument, "i32 noundef ") &&
           (span_starts(argument, "0)") || span_starts(argument, "1)") ||
            span_starts(argument, "2)"));
}

static struct ordering ordering_of(struct span callee)
{
    struct ordering ordering = {0};
    for (size_t i = 0; i < LENGTH(fences); i++) {
        if (span_starts(callee, fences[i]))
            ordering = (struct ordering){{LOCAL_AND_GLOBAL_FENCE}, 1};
    }
    if (span_contains(callee, "12memory_order")) {
        ordering.strongest[ordering.count++] = ORDER_SEQ_CST;
        if (span_contains(callee, "atomic_compare_exchange_"))
            ordering.strongest[ordering.count++] = ORDER_SEQ_CST;
    }
    if (span_contains(callee, "12memory_scope"))
        ordering.strongest[ordering.count++] = SCOPE_ALL_DEVICES;
    return ordering;
}

static size_t count_fields(struct span list)
{
    size_t count = 0;
    for (; list.size; count++)
        span_take_field(&list, ", ");
    return count;
}

/* The translator aborts, or writes invalid SPIR-V, unless the ordering is a constant. */
static void add_arguments(struct buffer *out, struct ordering ordering, struct span rest)
{
    /* Counted from the end, because an earlier argument may hold commas and brackets. */
    size_t size = rest.size;
    while (size && rest.start[size - 1] != ')')
        size--;
    struct span list = span_take(&rest, size ? size - 1 : 0);
    for (size_t left = count_fields(list); left > 0; left--) {
        struct span field = span_take_field(&list, ", ");
        if (left <= ordering.count && span_starts(field, "i32 noundef %"))
            buffer_printf(out, "i32 %d", ordering.strongest[ordering.count - left]);
        else
            buffer_add(out, field);
        buffer_add_text(out, left > 1 ? ", " : "");
    }
    buffer_add(out, rest);
}

/* What goes before the callee's name. */
static const char *prefix_for_call(struct editor *editor, struct span callee, struct span arguments)
{
    if (span_has_line(buffer_span(&editor->overloads), callee))
        return SYMBOL_OWN_OVERLOAD;
    for (size_t i = 0; i < LENGTH(work_item_functions); i++) {
        if (span_equals(callee, work_item_functions[i].symbol) &&
            !is_constant_dimension(arguments)) {
            editor->wrapped[i] = true;
            return ANY_DIMENSION;
        }
    }
    return "";
}

static void edit_instruction(struct editor *editor, struct span line)
{
    struct span arguments = line;
    struct span front = span_take_field(&arguments, "@");
    struct span callee = span_take_field(&arguments, "(");
    if (!span_starts(callee, MANGLED) || arguments.size == 0) {
        buffer_add(&editor->out, line);
        return;
    }
    const char *prefix = prefix_for_call(editor, callee, arguments);
    buffer_printf(&editor->out, "%.*s@%s%.*s(", SPAN_ARGS(front), prefix, SPAN_ARGS(callee));
    struct ordering ordering = ordering_of(callee);
    if (!prefix[0] && ordering.count)
        add_arguments(&editor->out, ordering, arguments);
    else
        buffer_add(&editor->out, arguments);
}

static void list_overloads(struct span ir, struct buffer *overloads)
{
    while (ir.size) {
        struct span line = span_take_field(&ir, "\n");
        struct span front = span_take_field(&line, "@");
        if (span_starts(front, "define ") && span_contains(front, " spir_func ") &&
            span_starts(line, MANGLED))
            buffer_add_line(overloads, span_take_until(&line, "("));
    }
}

/* With no branch: LLVM would merge the branches' loads into one that PoCL cannot resolve. */
static void add_wrapper(struct buffer *out, const char *symbol, int out_of_range)
{
    buffer_printf(out,
                  "define internal spir_func i64 @" ANY_DIMENSION
                  "%s(i32 %%dimension) alwaysinline nounwind {\n"
                  "  %%result0 = add i64 0, %d\n",
                  symbol, out_of_range);
    for (int i = 0; i < 3; i++) {
        buffer_printf(out, "  %%value%d = call spir_func i64 @%s(i32 %d)\n", i, symbol, i);
        buffer_printf(out, "  %%is%d = icmp eq i32 %%dimension, %d\n", i, i);
        buffer_printf(out, "  %%result%d = select i1 %%is%d, i64 %%value%d, i64 %%result%d\n",
                      i + 1, i, i, i);
    }
    buffer_add_text(out, "  ret i64 %result3\n}\n");
}

/*
 * SPIR-V has no type for `extern constant int table[]`. Any length will do for it, but would change
 * the size of a struct that ends in such an array.
 */
static bool can_size_arrays(struct span ir)
{
    bool found = false;
    while (ir.size) {
        struct span line = span_take_field(&ir, "\n");
        if (span_starts(line, "%") && span_contains(line, NO_LENGTH))
            return false;
        found |= span_starts(line, "@") && span_contains(line, " constant " NO_LENGTH);
    }
    return found;
}

/* In what was added from `start` on, up to any string. */
static void size_arrays(struct buffer *out, size_t start)
{
    struct span rest = buffer_span(out);
    span_take(&rest, start);
    rest = span_take_until(&rest, " c\"");
    for (span_take_until(&rest, NO_LENGTH); rest.size; span_take_until(&rest, NO_LENGTH)) {
        out->blob.data[rest.start + 1 - buffer_span(out).start] = '1';
        span_take(&rest, 1);
    }
}

static void edit_line(struct editor *editor, struct span line)
{
    size_t start = editor->out.blob.size;
    if (span_starts(line, "define "))
        edit_definition(editor, line);
    else if (span_starts(line, "@"))
        edit_variable(editor, line);
    else if (span_starts(line, "  "))
        edit_instruction(editor, line);
    else
        buffer_add(&editor->out, line);
    buffer_add_text(&editor->out, "\n");
    if (editor->sizes_arrays)
        size_arrays(&editor->out, start);
    editor->previous_line = line;
}

bool opencl_ir_prepare(struct span ir, enum linkage linkage, struct blob *out,
                       struct failure *failure)
{
    /* LLVM quotes a name that is not plain ASCII. A kernel's has to be exported. */
    if (span_contains(ir, "\ndefine dso_local spir_kernel void @\""))
        return fail(failure, BUILD_FAILED,
                    "a kernel's name may hold only ASCII letters, digits and _");
    /* The translator drops a trap, and the kernel would run on. */
    if (span_contains(ir, "\ndeclare void @llvm.trap("))
        return fail(failure, BUILD_FAILED, "__builtin_trap is not supported");
    /* SPIR-V with variables and no kernel is valid only if it exports something. */
    if (!span_contains(ir, " spir_kernel "))
        linkage = LINKAGE_OBJECT;
    struct editor editor = {.linkage = linkage, .sizes_arrays = can_size_arrays(ir)};
    list_overloads(ir, &editor.overloads);
    while (ir.size)
        edit_line(&editor, span_take_field(&ir, "\n"));
    for (size_t i = 0; i < LENGTH(work_item_functions); i++) {
        if (editor.wrapped[i])
            add_wrapper(&editor.out, work_item_functions[i].symbol,
                        work_item_functions[i].out_of_range);
    }
    editor.out.failed |= editor.overloads.failed;
    buffer_fini(&editor.overloads);
    return buffer_finish(&editor.out, out, failure);
}

/* As in "!13 = !{<4 x i32> undef, i32 0}", whose last value says whether it is signed. */
static bool is_unsigned_hint(struct span ir, struct span number)
{
    char start[32];
    snprintf(start, sizeof start, "\n!%.*s = !{", SPAN_ARGS(number));
    span_take_field(&ir, start);
    struct span node = span_take_until(&ir, "\n");
    struct span type = span_take_field(&node, " undef, ");
    return (span_starts(type, "i") || span_contains(type, " x i")) && span_equals(node, "i32 0}");
}

bool opencl_ir_take_notes(struct span ir, bool flushes_denormals, struct blob *notes,
                          struct failure *failure)
{
    struct buffer out = {0};
    if (flushes_denormals)
        buffer_add_text(&out, NOTE_FLUSH_DENORMALS "." NOTE_EVERY_KERNEL ".true\n");
    while (ir.size) {
        struct span line = span_take_field(&ir, "\n");
        if (!span_skip(&line, "define dso_local spir_kernel void @"))
            continue;
        struct span name = span_take_while(&line, char_is_word);
        span_take_field(&line, " !vec_type_hint !");
        if (line.size && is_unsigned_hint(ir, span_take_while(&line, char_is_digit)))
            buffer_printf(&out, NOTE_UNSIGNED_HINT ".%.*s.true\n", SPAN_ARGS(name));
    }
    return buffer_finish(&out, notes, failure);
}
