#include "daemon/compiler/ptx/ptx_glue.h"

#include <string.h>

#include "daemon/compiler/ptx/ptx_range.h"
#include "proto/base/util.h"
#include "proto/job/job.h"

#define LOCAL_MEMORY "@xpud$local_arguments"
#define RANGE_WORD "@glue.range_word"

/* Above the number of any metadata that a module within the size limit can have. */
#define FIRST_METADATA 1000000000U

/* CUDA's limits for a block. A kernel that requires more is refused when it is launched. */
#define MAX_GROUP_SIZE 1024
#define MAX_GROUP_DEPTH 64

/* CUDA's printf takes a format and this many values. */
#define MAX_PRINTF_VALUES 32

/* Takes text up to the first `end` that is outside brackets and strings, and that character. */
static struct span take_balanced(struct span *text, char end)
{
    size_t depth = 0;
    size_t size = 0;
    for (bool quoted = false; size < text->size; size++) {
        char c = text->start[size];
        quoted ^= c == '"';
        if (quoted)
            continue;
        if (depth == 0 && c == end)
            break;
        if (c == '(' || c == '[' || c == '{' || c == '<')
            depth++;
        else if (depth && (c == ')' || c == ']' || c == '}' || c == '>'))
            depth--;
    }
    struct span taken = span_take(text, size);
    span_take(text, 1);
    return taken;
}

struct span ptx_glue_take_list(struct span *text)
{
    span_skip(text, "(");
    return take_balanced(text, ')');
}

static struct span take_item(struct span *list)
{
    span_take_while(list, char_is_space);
    return take_balanced(list, ',');
}

/* A parameter's type and attributes, without its name. */
static struct span take_parameter(struct span *list)
{
    struct span item = take_item(list);
    struct span rest = item;
    take_balanced(&rest, ' '); /* the type, whose own name may start with '%' */
    struct span attributes = take_balanced(&rest, '%');
    return span_take(&item, (size_t)(attributes.start - item.start) + attributes.size);
}

static bool is_ptx_name(const char *name)
{
    for (const char *c = name; *c; c++) {
        if (!char_is_word(*c))
            return false;
    }
    return !char_is_digit(name[0]) && strcmp(name, "_") != 0 && strcmp(name, "WARP_SZ") != 0;
}

bool ptx_glue_check_names(const Xpud__CompiledModule *signatures, struct failure *failure)
{
    for (size_t i = 0; i < signatures->n_kernels; i++) {
        const char *name = signatures->kernels[i]->name;
        if (!is_ptx_name(name))
            return fail(failure, BUILD_FAILED,
                        "PTX does not allow the kernel name '%s'; use ASCII letters, digits and _",
                        name);
    }
    return true;
}

/* The three parts of an entry point that each parameter adds to. */
struct glue_entry {
    struct buffer parameters;
    struct buffer prologue;
    struct buffer arguments;
};

static void add_parameter(struct glue_entry *entry, size_t i, const Xpud__Param *param,
                          struct span type)
{
    const char *comma = i ? ", " : "";
    const char *argument = "%a";
    if (param->kind == XPUD__ARG_KIND__ARG_LOCAL) {
        buffer_printf(&entry->parameters, "%si64 %%p%zu", comma, i);
        buffer_printf(&entry->prologue,
                      "  %%a%zu = getelementptr inbounds i8, ptr addrspace(3) " LOCAL_MEMORY
                      ", i64 %%p%zu\n",
                      i, i);
    } else if (param->kind == XPUD__ARG_KIND__ARG_VALUE && param->lanes > 1) {
        /* As bytes in memory, because LLVM 15 misreads some vector parameters. */
        struct span rest = type;
        struct span vector = take_balanced(&rest, ' ');
        buffer_printf(&entry->parameters, "%sptr byval(%.*s) align %u %%p%zu", comma,
                      SPAN_ARGS(vector), param->size, i);
        buffer_printf(&entry->prologue, "  %%a%zu = load %.*s, ptr %%p%zu\n", i, SPAN_ARGS(vector),
                      i);
    } else {
        buffer_printf(&entry->parameters, "%s%.*s %%p%zu", comma, SPAN_ARGS(type), i);
        argument = "%p";
    }
    buffer_printf(&entry->arguments, "%s%.*s %s%zu", comma, SPAN_ARGS(type), argument, i);
}

/* A known group size lets the driver use as many registers as that size allows, and no more. */
static void add_annotation(struct ptx_glue *glue, const Xpud__Kernel *kernel)
{
    buffer_printf(&glue->text, "!%zu = !{ptr @%s, !\"kernel\", i32 1",
                  FIRST_METADATA + glue->entry_count++, kernel->name);
    const uint32_t *size = kernel->required_group;
    if (kernel->n_required_group && size[2] <= MAX_GROUP_DEPTH &&
        (uint64_t)size[0] * size[1] <= MAX_GROUP_SIZE / size[2])
        buffer_printf(&glue->text,
                      ", !\"maxntidx\", i32 %u, !\"maxntidy\", i32 %u, !\"maxntidz\", i32 %u",
                      size[0], size[1], size[2]);
    buffer_add_text(&glue->text, "}\n");
}

bool ptx_glue_add_entry(struct ptx_glue *glue, const Xpud__Kernel *kernel, struct span parameters,
                        struct failure *failure)
{
    struct glue_entry entry = {0};
    for (size_t i = 0; i < kernel->n_params; i++)
        add_parameter(&entry, i, kernel->params[i], take_parameter(&parameters));
    buffer_printf(&glue->text,
                  "define void @%s(%.*s) convergent nounwind {\n"
                  "%.*s"
                  "  %%keeps_it_linked = call i64 " RANGE_WORD "(i32 0)\n"
                  "  call void @" PTX_GLUE_PREFIX "%s(%.*s)\n"
                  "  ret void\n"
                  "}\n",
                  kernel->name, SPAN_ARGS(buffer_span(&entry.parameters)),
                  SPAN_ARGS(buffer_span(&entry.prologue)), kernel->name,
                  SPAN_ARGS(buffer_span(&entry.arguments)));
    add_annotation(glue, kernel);
    bool ok = !entry.parameters.failed && !entry.prologue.failed && !entry.arguments.failed;
    buffer_fini(&entry.parameters);
    buffer_fini(&entry.prologue);
    buffer_fini(&entry.arguments);
    return ok || fail_no_memory(failure);
}

/* How a value of each type reaches vprintf. The longer of two names that start alike is first. */
static const struct printf_type {
    const char *given;
    const char *conversion;
    const char *passed;
} printf_types[] = {
    {"i8", "sext", "i32"},
    {"i16", "sext", "i32"},
    {"i32", "bitcast", "i32"},
    {"i64", "bitcast", "i64"},
    {"half", "fpext", "double"},
    {"float", "fpext", "double"},
    {"double", "bitcast", "double"},
    {"ptr addrspace(1)", "addrspacecast", "ptr"},
    {"ptr addrspace(3)", "addrspacecast", "ptr"},
    {"ptr", "bitcast", "ptr"},
};

static const struct printf_type *printf_type_of(struct span argument)
{
    for (size_t i = 0; i < LENGTH(printf_types); i++) {
        if (span_starts(argument, printf_types[i].given))
            return &printf_types[i];
    }
    return NULL;
}

/* vprintf takes the format, which is argument 0, and a struct of the other arguments. */
static void add_printf_function(struct buffer *out, size_t number,
                                const struct printf_type *const *types, size_t count)
{
    buffer_printf(out, "%%glue.values.%zu = type {", number);
    for (size_t i = 1; i < count; i++)
        buffer_printf(out, "%s%s", i > 1 ? ", " : "", types[i]->passed);
    buffer_printf(out, "}\ndefine internal i32 @glue.printf.%zu(", number);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s%s %%p%zu", i ? ", " : "", types[i]->given, i);
    buffer_printf(out, ") alwaysinline {\n  %%values = alloca %%glue.values.%zu, align 8\n",
                  number);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "  %%a%zu = %s %s %%p%zu to %s\n", i, types[i]->conversion,
                      types[i]->given, i, types[i]->passed);
    for (size_t i = 1; i < count; i++) {
        buffer_printf(out,
                      "  %%at%zu = getelementptr %%glue.values.%zu, ptr %%values, i32 0, i32 %zu\n",
                      i, number, i - 1);
        buffer_printf(out, "  store %s %%a%zu, ptr %%at%zu\n", types[i]->passed, i, i);
    }
    buffer_add_text(out, "  %count = call i32 @vprintf(ptr %a0, ptr %values)\n"
                         "  %result = ashr i32 %count, 31\n"
                         "  ret i32 %result\n"
                         "}\n");
}

bool ptx_glue_add_printf(struct ptx_glue *glue, struct span arguments, struct buffer *call,
                         struct failure *failure)
{
    const struct printf_type *types[1 + MAX_PRINTF_VALUES];
    size_t count = 0;
    for (struct span rest = arguments; rest.size; count++) {
        const struct printf_type *type = printf_type_of(take_item(&rest));
        if (!type || count == LENGTH(types))
            return fail(failure, BUILD_FAILED,
                        "on NVIDIA devices printf takes at most %d values, and no vectors",
                        MAX_PRINTF_VALUES);
        types[count] = type;
    }
    add_printf_function(&glue->text, glue->printf_count, types, count);
    buffer_printf(call, "@glue.printf.%zu(%.*s)", glue->printf_count++, SPAN_ARGS(arguments));
    return true;
}

/* Written in OpenCL C, the assembly would be convergent, and no loop around it be unrolled. */
static void add_range_word(struct buffer *out)
{
    buffer_add_text(out, "define linkonce_odr i64 " RANGE_WORD "(i32 %index) alwaysinline {\n"
                         "  %chosen0 = add i64 0, 0\n");
    for (int i = 0; i < PTX_RANGE_WORDS; i++) {
        buffer_printf(out,
                      "  %%word%d = call i64 asm \"ld.param.u64 $0, [%s+%d];\", \"=l\"() "
                      "nounwind readnone willreturn\n",
                      i, PTX_RANGE_NAME_IN_ASSEMBLY, 8 * i);
        buffer_printf(out, "  %%is%d = icmp eq i32 %%index, %d\n", i, i);
        buffer_printf(out, "  %%chosen%d = select i1 %%is%d, i64 %%word%d, i64 %%chosen%d\n", i + 1,
                      i, i, i);
    }
    buffer_printf(out, "  ret i64 %%chosen%d\n}\n", PTX_RANGE_WORDS);
}

bool ptx_glue_finish(struct ptx_glue *glue, const Xpud__CompiledModule *signatures,
                     struct buffer *module, struct failure *failure)
{
    if (glue->text.failed)
        return fail_no_memory(failure);
    if (glue->entry_count != signatures->n_kernels)
        return fail(failure, BUILD_FAILED, "the translator made %zu of the module's %zu kernels",
                    glue->entry_count, signatures->n_kernels);
    buffer_add(module, buffer_span(&glue->text));
    add_range_word(module);
    buffer_printf(module, LOCAL_MEMORY " = external addrspace(3) global [0 x i8], align %d\n",
                  LOCAL_ARG_ALIGNMENT);
    if (glue->printf_count)
        buffer_add_text(module, "declare i32 @vprintf(ptr, ptr)\n");
    buffer_add_text(module, "!nvvm.annotations = !{");
    for (size_t i = 0; i < glue->entry_count; i++)
        buffer_printf(module, "%s!%zu", i ? ", " : "", FIRST_METADATA + i);
    buffer_add_text(module, "}\n");
    return true;
}

void ptx_glue_fini(struct ptx_glue *glue)
{
    buffer_fini(&glue->text);
}
