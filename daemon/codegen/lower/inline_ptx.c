#include "daemon/codegen/lower/inline_ptx.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/code/ptx_convention.h"
#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"

#define REFUSE(failure, ...) fail(failure, BUILD_FAILED, "its inline PTX " __VA_ARGS__)

struct asm_statement {
    struct buffer text;
    struct buffer constraints; /* as in "=l,r,~{memory}" */
    bool is_volatile;
};

/* ---- Reading a statement ---- */

/* Takes the next quoted string, in which LLVM writes a byte as \0A and a backslash as two. */
static void take_string(struct span *printed, struct buffer *out)
{
    span_take_field(printed, "\"");
    for (struct span rest = span_take_field(printed, "\""); rest.size;) {
        buffer_add(out, span_take_until(&rest, "\\"));
        if (span_skip(&rest, "\\\\")) {
            buffer_add_text(out, "\\");
        } else if (rest.size >= 3) {
            const char *escape = span_take(&rest, 3).start;
            char byte = (char)strtol((char[]){escape[1], escape[2], '\0'}, NULL, 16);
            buffer_add(out, span_of(&byte, 1));
        }
    }
}

/* Before LLVM 18, the C API gives a statement's parts only as text. */
static bool read_statement(LLVMValueRef assembly, struct asm_statement *statement,
                           struct failure *failure)
{
    char *text = LLVMPrintValueToString(assembly);
    struct span printed = span_of_text(text);
    statement->is_volatile = span_contains(span_take_until(&printed, "\""), "sideeffect");
    buffer_add_text(&statement->text, PTX_INLINE_MARK "\n");
    take_string(&printed, &statement->text);
    take_string(&printed, &statement->constraints);
    LLVMDisposeMessage(text);
    return (!statement->text.failed && !statement->constraints.failed) || fail_no_memory(failure);
}

/* ---- The text ---- */

static bool is_part_of_name(char c)
{
    return char_is_word(c) || c == '$' || c == '%';
}

/* These declare what belongs to one thread or block, and the driver reports its size. */
static bool check_directive(struct span name, struct failure *failure)
{
    static const char *const allowed[] = {"reg", "local", "shared", "param", "pragma"};
    for (size_t i = 0; i < LENGTH(allowed); i++) {
        if (span_equals(name, allowed[i]))
            return true;
    }
    return REFUSE(failure,
                  "has the directive .%.*s; there are .reg, .local, .shared, .param and .pragma",
                  (int)MIN(name.size, 40), name.start);
}

/* Skips a comment or a string, which may hold anything. False if it has no end. */
static bool skip_remark(struct span *text, const char *end)
{
    span_take_until(text, end);
    return span_skip(text, end);
}

static bool check_text(struct span text, struct failure *failure)
{
    if (memchr(text.start, '\0', text.size))
        return REFUSE(failure, "has a NUL");
    bool starts_statement = true;
    while (span_take_while(&text, char_is_space), text.size) {
        struct span word = span_take_while(&text, is_part_of_name);
        if (span_equals(word, "exit") || span_equals(word, "ret"))
            return REFUSE(failure,
                          "has `%.*s`, which would skip the kernel's end; use OpenCL C's `return`",
                          SPAN_ARGS(word));
        if (word.size) {
            starts_statement = false;
        } else if (span_skip(&text, "//")) {
            skip_remark(&text, "\n");
        } else if (span_starts(text, "/*") || span_starts(text, "\"")) {
            bool is_comment = span_skip(&text, "/*") || !span_skip(&text, "\"");
            if (!skip_remark(&text, is_comment ? "*/" : "\""))
                return REFUSE(failure, "has a comment or a string with no end");
        } else if (span_skip(&text, ".")) {
            struct span name = span_take_while(&text, char_is_word);
            if (starts_statement && !check_directive(name, failure))
                return false;
            starts_statement = false;
        } else {
            starts_statement = strchr(";{}:", *span_take(&text, 1).start);
        }
    }
    return true;
}

/* ---- The operands ---- */

/* 0 for a type that no register holds. */
static unsigned bits_of(LLVMTypeRef type)
{
    switch (LLVMGetTypeKind(type)) {
    case LLVMIntegerTypeKind:
        return ir_is_odd_integer(type) ? 0 : LLVMGetIntTypeWidth(type);
    case LLVMHalfTypeKind:
        return 16;
    case LLVMFloatTypeKind:
        return 32;
    case LLVMDoubleTypeKind:
    case LLVMPointerTypeKind:
        return 64;
    default:
        return 0;
    }
}

/* An integer is cut or extended to an integer register. Any other operand must fill its own. */
static bool check_operand(struct span constraint, LLVMTypeRef type, struct failure *failure)
{
    static const char letters[] = "hrlfd";
    static const unsigned bits[] = {16, 32, 64, 32, 64};
    bool is_integer = LLVMGetTypeKind(type) == LLVMIntegerTypeKind;
    if (span_equals(constraint, "n") || span_equals(constraint, "i"))
        return is_integer || REFUSE(failure, "has a constant that is no integer");
    const char *letter =
        constraint.size == 1 ? memchr(letters, constraint.start[0], LENGTH(bits)) : NULL;
    if (!letter)
        return REFUSE(failure, "has the constraint \"%.*s\"; there are h, r, l, f, d and n",
                      (int)MIN(constraint.size, 40), constraint.start);
    bool may_resize = strchr("hrl", *letter) && (is_integer || ir_is_pointer(type));
    return (may_resize ? bits_of(type) > 0 : bits_of(type) == bits[letter - letters]) ||
           REFUSE(failure, "has an operand that does not fit the constraint \"%c\"", *letter);
}

static LLVMTypeRef output_type(LLVMTypeRef result, unsigned index)
{
    return LLVMGetTypeKind(result) == LLVMStructTypeKind ? LLVMStructGetTypeAtIndex(result, index)
                                                         : result;
}

/*
 * Checks each operand, and takes away the `r` that daemon/compiler/frontend/inline_asm.h puts after
 * an output's letter. LLVM has verified that the constraints and the type have the same operands.
 */
static bool lower_constraints(struct span rest, LLVMTypeRef result, LLVMValueRef *arguments,
                              struct buffer *lowered, struct failure *failure)
{
    for (unsigned outputs = 0, inputs = 0; rest.size;) {
        struct span whole = span_take_field(&rest, ",");
        struct span letters = whole;
        bool ok = true;
        if (span_skip(&letters, "=")) {
            span_skip(&letters, "&");
            bool has_extra =
                letters.size == 2 && letters.start[1] == 'r' && letters.start[0] != '*';
            letters.size -= has_extra;
            whole.size -= has_extra;
            ok = check_operand(letters, output_type(result, outputs++), failure);
        } else if (letters.size && char_is_digit(letters.start[0])) { /* an output's register */
            inputs++;
        } else if (!span_starts(letters, "~")) {
            ok = check_operand(letters, LLVMTypeOf(arguments[inputs++]), failure);
        }
        if (!ok)
            return false;
        buffer_printf(lowered, "%.*s%s", SPAN_ARGS(whole), rest.size ? "," : "");
    }
    return !lowered->failed || fail_no_memory(failure);
}

/* ---- The call ---- */

static LLVMValueRef build_call(LLVMBuilderRef builder, LLVMTypeRef type,
                               const struct asm_statement *statement, struct span constraints,
                               LLVMValueRef *arguments)
{
    struct span text = buffer_span(&statement->text);
    LLVMValueRef assembly = LLVMGetInlineAsm(
        type, (char *)text.start, text.size, (char *)constraints.start, constraints.size,
        statement->is_volatile, false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef copy =
        LLVMBuildCall2(builder, type, assembly, arguments, LLVMCountParamTypes(type), "");
    ir_add_attribute(copy, IR_FUNCTION, "nounwind", 0);
    ir_add_attribute(copy, IR_FUNCTION, "convergent", 0); /* it may be a shuffle or a barrier */
    return copy;
}

LLVMValueRef inline_ptx_copy(struct origin *origin, LLVMBuilderRef builder, LLVMValueRef call,
                             LLVMValueRef *arguments, struct failure *failure)
{
    LLVMTypeRef type = origin_lower_type(origin, LLVMGetCalledFunctionType(call));
    struct asm_statement statement = {0};
    struct buffer constraints = {0};
    LLVMValueRef copy = NULL;
    if (read_statement(LLVMGetCalledValue(call), &statement, failure) &&
        check_text(buffer_span(&statement.text), failure) &&
        lower_constraints(buffer_span(&statement.constraints), LLVMGetReturnType(type), arguments,
                          &constraints, failure))
        copy = build_call(builder, type, &statement, buffer_span(&constraints), arguments);
    if (copy && ir_touches_no_memory(call))
        ir_set_touches_no_memory(copy);
    buffer_fini(&statement.text);
    buffer_fini(&statement.constraints);
    buffer_fini(&constraints);
    return copy;
}
