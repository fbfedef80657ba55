#include "daemon/cpu_driver/pocl/vector_calls.h"

#include "daemon/code/buffer.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"

#define LIBRARY_PREFIX "_cl_"
#define MAX_PARAMETERS 4

/* How x86-64 passes a value. */
enum passing {
    PASS_AS_IT_IS,
    PASS_AS_SCALAR, /* a vector of at most 8 bytes */
    PASS_IN_MEMORY, /* an argument that is wider than the registers */
    PASS_AS_FLAT_POINTER,
};

struct type {
    struct span text;
    struct span element; /* of a vector; or what a pointer points to */
    unsigned lanes;      /* 0 unless it is a vector */
    unsigned bytes;      /* of a vector, where 3 lanes take the room of 4 */
    enum passing passing;
};

struct function {
    struct span symbol;
    struct span name;
    struct span mangled_parameters;
    struct type result;
    struct type parameters[MAX_PARAMETERS];
    size_t count;
};

static const struct {
    const char *name;
    unsigned bytes;
} elements[] = {{"i8", 1}, {"i16", 2}, {"i32", 4}, {"i64", 8}, {"float", 4}, {"double", 8}};

/* The first that matches counts. */
static const struct {
    const char *in_spir;
    const char *in_library;
} pointer_manglings[] = {
    {"PU3AS1", "PU8CLglobal"},
    {"PU3AS2", "PU10CLconstant"},
    {"PU3AS3", "PU7CLlocal"},
    {"P", "PU9CLprivate"},
};

/* ---- Reading a declaration ---- */

/* 0 unless it has one or two digits. */
static unsigned take_number(struct span *text)
{
    struct span digits = span_take_while(text, char_is_digit);
    unsigned number = 0;
    for (size_t i = 0; i < digits.size && digits.size <= 2; i++)
        number = number * 10 + (unsigned)(digits.start[i] - '0');
    return number;
}

static unsigned element_bytes(struct span name)
{
    for (size_t i = 0; i < LENGTH(elements); i++) {
        if (span_equals(name, elements[i].name))
            return elements[i].bytes;
    }
    return 0;
}

/* False for a type that no built-in function with a vector has in SPIR-V. */
static bool read_type(struct span text, unsigned register_bytes, struct type *type)
{
    *type = (struct type){.text = text};
    if (text.size && text.start[text.size - 1] == '*') {
        text.size--;
        type->element = span_take_until(&text, " addrspace(");
        type->passing = text.size ? PASS_AS_FLAT_POINTER : PASS_AS_IT_IS;
        return true;
    }
    if (!span_skip(&text, "<"))
        return span_equals(text, "void") || element_bytes(text) >= 4;

    type->lanes = take_number(&text);
    span_skip(&text, " x ");
    type->element = span_take_while(&text, char_is_word);
    type->bytes = (type->lanes == 3 ? 4 : type->lanes) * element_bytes(type->element);
    if (type->bytes <= 8)
        type->passing = PASS_AS_SCALAR;
    else if (type->bytes > register_bytes)
        type->passing = PASS_IN_MEMORY;
    return type->bytes > 0 && span_equals(text, ">");
}

/* As in "declare spir_func <4 x float> @_Z3sinDv4_f(<4 x float>) #0". */
static bool read_declaration(struct span line, unsigned register_bytes, struct function *function)
{
    *function = (struct function){0};
    if (!span_skip(&line, "declare spir_func ") ||
        !read_type(span_take_field(&line, " @"), register_bytes, &function->result))
        return false;
    function->symbol = span_take_while(&line, char_is_word);
    struct span rest = function->symbol;
    if (!span_skip(&rest, "_Z") || !span_skip(&line, "("))
        return false;
    unsigned length = take_number(&rest);
    function->name = span_take(&rest, length);
    function->mangled_parameters = rest;

    while (line.size && line.start[line.size - 1] != ')')
        line.size--;
    struct span list = span_take(&line, line.size ? line.size - 1 : 0);
    bool takes_vector = false;
    while (list.size && function->count < MAX_PARAMETERS) {
        struct type *type = &function->parameters[function->count++];
        if (!read_type(span_take_field(&list, ", "), register_bytes, type))
            return false;
        takes_vector |= type->lanes > 0;
    }
    return takes_vector && list.size == 0;
}

/* ---- Writing an adapter ---- */

/* The type that the library has in its place, unless it is passed in memory. */
static void add_library_type(struct buffer *out, const struct type *type)
{
    if (type->passing == PASS_AS_SCALAR && type->bytes == 8)
        buffer_add_text(out, "double");
    else if (type->passing == PASS_AS_SCALAR)
        buffer_printf(out, "i%u", type->bytes * 8);
    else if (type->passing == PASS_AS_FLAT_POINTER)
        buffer_printf(out, "%.*s*", SPAN_ARGS(type->element));
    else
        buffer_add(out, type->text);
}

static void add_library_symbol(struct buffer *out, const struct function *function)
{
    buffer_printf(out, "@_Z%zu" LIBRARY_PREFIX "%.*s",
                  sizeof LIBRARY_PREFIX - 1 + function->name.size, SPAN_ARGS(function->name));
    for (struct span rest = function->mangled_parameters; rest.size;) {
        buffer_add(out, span_take_until(&rest, "P"));
        for (size_t i = 0; i < LENGTH(pointer_manglings); i++) {
            if (span_skip(&rest, pointer_manglings[i].in_spir)) {
                buffer_add_text(out, pointer_manglings[i].in_library);
                break;
            }
        }
    }
}

/* What follows both "declare" and "call". */
static void add_library_function(struct buffer *out, const struct function *function)
{
    add_library_type(out, &function->result);
    buffer_add_text(out, " ");
    add_library_symbol(out, function);
    buffer_add_text(out, "(");
    for (size_t i = 0; i < function->count; i++) {
        const struct type *type = &function->parameters[i];
        buffer_add_text(out, i ? ", " : "");
        add_library_type(out, type);
        if (type->passing == PASS_IN_MEMORY)
            buffer_printf(out, "* byval(%.*s) align %u", SPAN_ARGS(type->text), type->bytes);
        buffer_printf(out, " %%%s%zu", type->passing == PASS_AS_IT_IS ? "given" : "passed", i);
    }
    buffer_add_text(out, ")\n");
}

/* Makes %passedN of %givenN. */
static void add_conversion(struct buffer *out, const struct type *type, size_t index)
{
    if (type->passing == PASS_AS_IT_IS)
        return;
    if (type->passing == PASS_IN_MEMORY) {
        buffer_printf(out, "  %%passed%zu = alloca %.*s, align %u\n", index, SPAN_ARGS(type->text),
                      type->bytes);
        buffer_printf(out, "  store %.*s %%given%zu, %.*s* %%passed%zu, align %u\n",
                      SPAN_ARGS(type->text), index, SPAN_ARGS(type->text), index, type->bytes);
        return;
    }
    if (type->lanes == 3) {
        buffer_printf(out,
                      "  %%padded%zu = shufflevector %.*s %%given%zu, %.*s zeroinitializer, "
                      "<4 x i32> <i32 0, i32 1, i32 2, i32 3>\n",
                      index, SPAN_ARGS(type->text), index, SPAN_ARGS(type->text));
        buffer_printf(out, "  %%passed%zu = bitcast <4 x %.*s> %%padded%zu to ", index,
                      SPAN_ARGS(type->element), index);
    } else {
        buffer_printf(out, "  %%passed%zu = %s %.*s %%given%zu to ", index,
                      type->lanes ? "bitcast" : "addrspacecast", SPAN_ARGS(type->text), index);
    }
    add_library_type(out, type);
    buffer_add_text(out, "\n");
}

static void add_return(struct buffer *out, const struct type *type)
{
    const char *value = "%returned";
    if (type->passing == PASS_AS_SCALAR) {
        buffer_add_text(out, "  %vector = bitcast ");
        add_library_type(out, type);
        buffer_printf(out, " %%returned to <%u x %.*s>\n", type->lanes == 3 ? 4 : type->lanes,
                      SPAN_ARGS(type->element));
        value = "%vector";
    }
    if (type->passing == PASS_AS_SCALAR && type->lanes == 3) {
        buffer_printf(out,
                      "  %%three = shufflevector <4 x %.*s> %%vector, <4 x %.*s> undef, "
                      "<3 x i32> <i32 0, i32 1, i32 2>\n",
                      SPAN_ARGS(type->element), SPAN_ARGS(type->element));
        value = "%three";
    }
    buffer_printf(out, "  ret %.*s %s\n", SPAN_ARGS(type->text), value);
}

static void add_adapter(struct buffer *out, const struct function *function)
{
    buffer_add_text(out, "declare ");
    add_library_function(out, function);

    buffer_printf(out, "define internal spir_func %.*s @%.*s(", SPAN_ARGS(function->result.text),
                  SPAN_ARGS(function->symbol));
    for (size_t i = 0; i < function->count; i++)
        buffer_printf(out, "%s%.*s %%given%zu", i ? ", " : "",
                      SPAN_ARGS(function->parameters[i].text), i);
    buffer_add_text(out, ") alwaysinline nounwind {\n");
    for (size_t i = 0; i < function->count; i++)
        add_conversion(out, &function->parameters[i], i);

    bool returns = !span_equals(function->result.text, "void");
    buffer_add_text(out, returns ? "  %returned = call " : "  call ");
    add_library_function(out, function);
    if (returns)
        add_return(out, &function->result);
    else
        buffer_add_text(out, "  ret void\n");
    buffer_add_text(out, "}\n");
}

/* ---- The module ---- */

static bool adapt_assembly(struct span ir, unsigned register_bytes, struct blob *adapted,
                           struct failure *failure)
{
    struct buffer out = {0};
    while (ir.size) {
        struct span line = span_take_field(&ir, "\n");
        struct function function;
        if (read_declaration(line, register_bytes, &function))
            add_adapter(&out, &function);
        else
            buffer_add_line(&out, line);
    }
    return buffer_finish(&out, adapted, failure);
}

/* A daemon that is given no compiler still loads bundles, with the clang of Debian's PoCL. */
static const char *clang_name(void)
{
    char path[PATH_MAX];
    struct failure ignored;
    return tool_find(TOOL_CLANG, path, &ignored) ? TOOL_CLANG : "/usr/bin/" TOOL_CLANG;
}

/* Between bitcode and assembly. */
static bool convert(const struct blob *input, const char *action, struct blob *output,
                    struct failure *failure)
{
    const char *const argv[] = {
        clang_name(),
        "-cc1",
        "-triple=spir64",
        "-no-opaque-pointers",
        "-disable-llvm-passes",
        action,
        "-o",
        "-",
        "-xir",
        "-",
        NULL,
    };
    struct tool_result result;
    bool ok = tool_run(&(struct tool_call){.argv = argv, .input = input}, &result, failure);
    if (ok) {
        blob_fini(output);
        *output = result.output;
        result.output = (struct blob){0};
    }
    tool_result_fini(&result);
    return ok;
}

/* Bitcode holds its symbols as plain text, and most modules can be spared two runs of clang. */
static bool may_pass_vectors(const struct blob *bitcode)
{
    static const char *const vectors[] = {"Dv2_", "Dv3_", "Dv4_", "Dv8_", "Dv16_"};
    for (size_t i = 0; i < LENGTH(vectors); i++) {
        if (span_contains(span_of(bitcode->data, bitcode->size), vectors[i]))
            return true;
    }
    return false;
}

bool vector_calls_adapt(struct blob *bitcode, unsigned register_bytes, struct failure *failure)
{
    if (!may_pass_vectors(bitcode))
        return true;
    struct blob ir = {0};
    struct blob adapted = {0};
    bool ok = convert(bitcode, "-emit-llvm", &ir, failure) &&
              adapt_assembly(span_of(ir.data, ir.size), register_bytes, &adapted, failure) &&
              convert(&adapted, "-emit-llvm-bc", bitcode, failure);
    blob_fini(&ir);
    blob_fini(&adapted);
    return ok;
}
