#include "daemon/compiler/opencl_ir.h"

#include "daemon/compiler/buffer.h"
#include "proto/util.h"

#define ANY_DIMENSION "@xpud_any_dimension"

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

struct editor {
    struct buffer out;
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

static void edit_definition(struct buffer *out, struct span line)
{
    struct span rest = line;
    struct span front = span_take_until(&rest, "@");
    if (span_contains(front, " spir_kernel ")) {
        edit_kernel_header(out, line);
    } else if (span_contains(front, " spir_func ")) {
        span_take_until(&line, " spir_func ");
        buffer_add_text(out, "define internal");
        buffer_add(out, line);
    } else {
        buffer_add(out, line);
    }
}

static bool is_constant_dimension(struct span argument)
{
    return span_skip(&argument, "i32 noundef ") &&
           (span_starts(argument, "0)") || span_starts(argument, "1)") ||
            span_starts(argument, "2)"));
}

static void edit_instruction(struct editor *editor, struct span line)
{
    struct span arguments = line;
    struct span front = span_take_field(&arguments, "@");
    struct span callee = span_take_field(&arguments, "(");
    for (size_t i = 0; i < LENGTH(work_item_functions); i++) {
        if (span_equals(callee, work_item_functions[i].symbol) &&
            !is_constant_dimension(arguments)) {
            editor->wrapped[i] = true;
            buffer_printf(&editor->out, "%.*s" ANY_DIMENSION "%.*s(%.*s", SPAN_ARGS(front),
                          SPAN_ARGS(callee), SPAN_ARGS(arguments));
            return;
        }
    }
    buffer_add(&editor->out, line);
}

static void add_wrapper(struct buffer *out, const char *symbol, int out_of_range)
{
    buffer_printf(out,
                  "define internal spir_func i64 " ANY_DIMENSION
                  "%s(i32 %%dimension) alwaysinline nounwind {\n"
                  "  switch i32 %%dimension, label %%other\n"
                  "      [i32 0, label %%is0 i32 1, label %%is1 i32 2, label %%is2]\n",
                  symbol);
    for (int i = 0; i < 3; i++) {
        buffer_printf(out, "is%d:\n  %%value%d = call spir_func i64 @%s(i32 %d)\n", i, i, symbol,
                      i);
        buffer_printf(out, "  ret i64 %%value%d\n", i);
    }
    buffer_printf(out, "other:\n  ret i64 %d\n}\n", out_of_range);
}

bool opencl_ir_prepare(struct span ir, struct blob *out, struct failure *failure)
{
    struct editor editor = {0};
    while (ir.size) {
        struct span line = span_take_field(&ir, "\n");
        if (span_starts(line, "define "))
            edit_definition(&editor.out, line);
        else if (span_starts(line, "  "))
            edit_instruction(&editor, line);
        else
            buffer_add(&editor.out, line);
        buffer_add_text(&editor.out, "\n");
    }
    for (size_t i = 0; i < LENGTH(work_item_functions); i++) {
        if (editor.wrapped[i])
            add_wrapper(&editor.out, work_item_functions[i].symbol,
                        work_item_functions[i].out_of_range);
    }
    return buffer_finish(&editor.out, out, failure);
}
