#include "daemon/codegen/lower/printf.h"

#include <math.h>
#include <string.h>

#include "daemon/codegen/ir/address.h"
#include "daemon/codegen/ir/spaces.h"
#include "daemon/codegen/lower/symbols.h"
#include "proto/base/util.h"

/* What one call of __xpud_print takes. */
#define MAX_VALUES 32

/* The most %F conversions in one call. Each doubles the number of its formats; see choose_format.
 */
#define MAX_CAPITAL_FS 8

/* As in "%-8.3v4hlf". */
struct conversion {
    struct span layout; /* the flags, the width and the precision */
    unsigned stars;     /* how many of those two are arguments */
    unsigned lanes;     /* 0 for a scalar */
    unsigned bits;      /* of an integer, as the length modifier says; 0 if there is none */
    char letter;
};

struct capital_f {
    size_t place; /* of its letter in the format */
    LLVMValueRef value;
};

struct printer {
    LLVMValueRef call;
    LLVMValueRef kernel;
    LLVMModuleRef module;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    const struct variable_layout *state;
    unsigned next_argument;
    LLVMValueRef results; /* of the calls so far, joined so that it is negative if one is */

    /* The call of __xpud_print at hand. */
    struct buffer format;
    LLVMValueRef values[MAX_VALUES];
    unsigned value_count;
    struct capital_f capital_fs[MAX_CAPITAL_FS];
    unsigned capital_f_count;
};

/* ---- Strings ---- */

/* False unless the pointer is known to point to a constant string. */
static bool read_string(const struct printer *printer, LLVMValueRef pointer, struct span *text)
{
    uint64_t offset = 0;
    LLVMValueRef base = ir_base_address(LLVMGetModuleDataLayout(printer->module), pointer, &offset);
    if (printer->state->count && base == LLVMGetLastParam(printer->kernel)) {
        const struct variable_place *place = variable_layout_at(printer->state, offset);
        if (!place)
            return false;
        base = place->variable;
        offset -= place->offset;
    }
    if (!LLVMIsAGlobalVariable(base) || !LLVMIsGlobalConstant(base))
        return false;
    LLVMValueRef value = LLVMGetInitializer(base);
    size_t size = 0;
    const char *bytes = "";
    if (LLVMIsAConstantDataArray(value) && LLVMIsConstantString(value))
        bytes = LLVMGetAsString(value, &size);
    else if (!LLVMIsNull(value))
        return false;
    offset = MIN(offset, size);
    *text = span_of(bytes + offset, strnlen(bytes + offset, size - offset));
    return true;
}

static LLVMValueRef as_generic(const struct printer *printer, LLVMValueRef pointer)
{
    LLVMTypeRef generic = LLVMPointerTypeInContext(printer->context, LOWERED_SPACE_GENERIC);
    return LLVMBuildPointerCast(printer->builder, pointer, generic, "");
}

/* The string is part of the code, where a driver can read it even after the launch has ended. */
static LLVMValueRef add_string(const struct printer *printer, struct span text)
{
    LLVMValueRef value =
        LLVMConstStringInContext(printer->context, text.start, (unsigned)text.size, false);
    LLVMValueRef variable = LLVMAddGlobalInAddressSpace(printer->module, LLVMTypeOf(value),
                                                        IR_OWN_PREFIX "text", LOWERED_SPACE_GLOBAL);
    LLVMSetLinkage(variable, LLVMInternalLinkage);
    LLVMSetUnnamedAddress(variable, LLVMGlobalUnnamedAddr);
    LLVMSetGlobalConstant(variable, true);
    LLVMSetInitializer(variable, value);
    return as_generic(printer, variable);
}

/* ---- Calls of the primitive ---- */

/* A struct lays out the values as the primitive wants them. */
static LLVMValueRef store_values(const struct printer *printer)
{
    LLVMTypeRef types[MAX_VALUES];
    for (unsigned i = 0; i < printer->value_count; i++)
        types[i] = LLVMTypeOf(printer->values[i]);
    LLVMTypeRef type =
        LLVMStructTypeInContext(printer->context, types, printer->value_count, false);
    LLVMPositionBuilderBefore(printer->builder, ir_first_instruction(printer->kernel));
    LLVMValueRef block = LLVMBuildAlloca(printer->builder, type, "");
    LLVMSetAlignment(block, sizeof(uint64_t));
    LLVMPositionBuilderBefore(printer->builder, printer->call);
    for (unsigned i = 0; i < printer->value_count; i++)
        LLVMBuildStore(printer->builder, printer->values[i],
                       LLVMBuildStructGEP2(printer->builder, type, block, i, ""));
    return block;
}

static void print_values(struct printer *printer, LLVMValueRef format)
{
    LLVMTypeRef pointer = LLVMTypeOf(format);
    LLVMTypeRef type = LLVMFunctionType(LLVMInt32TypeInContext(printer->context),
                                        (LLVMTypeRef[]){pointer, pointer}, 2, false);
    LLVMValueRef arguments[] = {
        format,
        printer->value_count ? store_values(printer) : LLVMConstNull(pointer),
    };
    LLVMValueRef result = LLVMBuildCall2(
        printer->builder, type, ir_declare(printer->module, SYMBOL_PRINT, type), arguments, 2, "");
    printer->results = LLVMBuildOr(printer->builder, result, printer->results, "");
    printer->value_count = 0;
}

static LLVMValueRef is_finite(const struct printer *printer, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMValueRef size = ir_call_intrinsic(printer->builder, "llvm.fabs", &type, 1, &value, 1);
    return LLVMBuildFCmp(printer->builder, LLVMRealOLT, size, LLVMConstReal(type, INFINITY), "");
}

/*
 * NVIDIA's printf has no %F. That prints a finite number as %f does, and any other as %E does. So
 * there is a format for each combination of the two, and the values choose one.
 */
static LLVMValueRef choose_format(struct printer *printer)
{
    struct buffer *format = &printer->format;
    if (printer->capital_f_count == 0 || format->failed)
        return add_string(printer, buffer_span(format));
    size_t stride = format->blob.size + 1;
    struct buffer all = {0};
    for (unsigned choice = 0; choice < 1U << printer->capital_f_count; choice++) {
        for (unsigned i = 0; i < printer->capital_f_count; i++)
            format->blob.data[printer->capital_fs[i].place] = choice >> i & 1 ? 'E' : 'f';
        buffer_add(&all, span_of(format->blob.data, stride));
    }
    LLVMValueRef chosen = add_string(printer, buffer_span(&all));
    format->failed = all.failed;
    buffer_fini(&all);

    LLVMContextRef context = printer->context;
    for (unsigned i = 0; i < printer->capital_f_count; i++) {
        LLVMValueRef step =
            LLVMBuildSelect(printer->builder, is_finite(printer, printer->capital_fs[i].value),
                            ir_int64(context, 0), ir_int64(context, stride << i), "");
        chosen =
            LLVMBuildGEP2(printer->builder, LLVMInt8TypeInContext(context), chosen, &step, 1, "");
    }
    return chosen;
}

static void print_so_far(struct printer *printer)
{
    print_values(printer, choose_format(printer));
    buffer_clear(&printer->format);
    printer->capital_f_count = 0;
}

/* ---- Formats ---- */

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_flag(char c)
{
    return is_one_of(c, "-+ #0");
}

static void skip_number(struct span *format, struct conversion *conversion)
{
    if (span_skip(format, "*"))
        conversion->stars++;
    else
        span_take_while(format, char_is_digit);
}

/* `format` starts after the percent sign. */
static struct conversion take_conversion(struct span *format)
{
    static const struct {
        const char *modifier;
        unsigned bits;
    } lengths[] = {{"hh", 8}, {"hl", 32}, {"h", 16}, {"ll", 64}, {"l", 64}, {"z", 64}};
    static const struct {
        const char *specifier;
        unsigned lanes;
    } vectors[] = {{"v2", 2}, {"v3", 3}, {"v4", 4}, {"v8", 8}, {"v16", 16}};

    struct conversion conversion = {.layout = *format};
    span_take_while(format, is_flag);
    skip_number(format, &conversion);
    if (span_skip(format, "."))
        skip_number(format, &conversion);
    conversion.layout.size -= format->size;
    for (size_t i = 0; !conversion.lanes && i < LENGTH(vectors); i++)
        conversion.lanes = span_skip(format, vectors[i].specifier) ? vectors[i].lanes : 0;
    for (size_t i = 0; !conversion.bits && i < LENGTH(lengths); i++)
        conversion.bits = span_skip(format, lengths[i].modifier) ? lengths[i].bits : 0;
    if (format->size)
        conversion.letter = span_take(format, 1).start[0];
    return conversion;
}

/* ---- Values ---- */

static bool is_integer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind;
}

static bool is_floating(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    return kind == LLVMHalfTypeKind || kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind;
}

static bool suits(const struct conversion *conversion, LLVMTypeRef type)
{
    bool is_vector = LLVMGetTypeKind(type) == LLVMVectorTypeKind;
    if (conversion->lanes != (is_vector ? LLVMGetVectorSize(type) : 0))
        return false;
    type = is_vector ? LLVMGetElementType(type) : type;
    if (is_one_of(conversion->letter, "diouxXcp"))
        return is_integer(type) || ir_is_pointer(type);
    if (is_one_of(conversion->letter, "fFeEgGaA"))
        return is_floating(type);
    return conversion->letter == 's' && ir_is_pointer(type);
}

/* Cuts an integer to the conversion's length, and then widens it to an int or a long. */
static LLVMValueRef convert_integer(const struct printer *printer,
                                    const struct conversion *conversion, LLVMValueRef value)
{
    LLVMBuilderRef builder = printer->builder;
    if (ir_is_pointer(LLVMTypeOf(value)))
        value = LLVMBuildPtrToInt(builder, value, LLVMInt64TypeInContext(printer->context), "");
    unsigned bits = conversion->lanes ? LLVMGetIntTypeWidth(LLVMTypeOf(value)) : 32;
    bits = conversion->letter == 'c' ? 8 : conversion->bits ? conversion->bits : MIN(bits, 64);
    bool is_signed = is_one_of(conversion->letter, "di");
    value = LLVMBuildIntCast2(builder, value, LLVMIntTypeInContext(printer->context, bits),
                              is_signed, "");
    return LLVMBuildIntCast2(
        builder, value, LLVMIntTypeInContext(printer->context, bits > 32 ? 64 : 32), is_signed, "");
}

/* C's promotion of a value that nothing more is known of. NULL for a vector or a struct. */
static LLVMValueRef promote(const struct printer *printer, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    if (is_floating(type))
        return LLVMBuildFPCast(printer->builder, value, LLVMDoubleTypeInContext(printer->context),
                               "");
    if (ir_is_pointer(type))
        return as_generic(printer, value);
    if (!is_integer(type))
        return NULL;
    unsigned bits = LLVMGetIntTypeWidth(type) > 32 ? 64 : 32;
    return LLVMBuildIntCast2(printer->builder, value, LLVMIntTypeInContext(printer->context, bits),
                             true, "");
}

static LLVMValueRef convert(const struct printer *printer, const struct conversion *conversion,
                            LLVMValueRef value)
{
    struct span text;
    if (is_one_of(conversion->letter, "diouxXc"))
        return convert_integer(printer, conversion, value);
    if (conversion->letter == 's' && read_string(printer, value, &text))
        return add_string(printer, text);
    if (conversion->letter == 'p' && is_integer(LLVMTypeOf(value)))
        return LLVMBuildIntToPtr(printer->builder, value,
                                 LLVMPointerTypeInContext(printer->context, LOWERED_SPACE_GENERIC),
                                 "");
    return promote(printer, value);
}

/* The arguments for the conversion's stars start at the index `first`. */
static void add_scalar(struct printer *printer, const struct conversion *conversion, unsigned first,
                       LLVMValueRef value)
{
    static const struct conversion of_star = {.letter = 'd'};
    bool is_capital_f = conversion->letter == 'F';
    if (printer->value_count + conversion->stars >= MAX_VALUES ||
        (is_capital_f && printer->capital_f_count == MAX_CAPITAL_FS))
        print_so_far(printer);
    for (unsigned i = 0; i < conversion->stars; i++)
        printer->values[printer->value_count++] =
            convert_integer(printer, &of_star, LLVMGetOperand(printer->call, first + i));
    value = convert(printer, conversion, value);
    printer->values[printer->value_count++] = value;
    bool is_long = LLVMTypeOf(value) == LLVMInt64TypeInContext(printer->context);
    buffer_printf(&printer->format, "%%%.*s%s%c", SPAN_ARGS(conversion->layout),
                  is_long ? "ll" : "", conversion->letter);
    if (is_capital_f)
        printer->capital_fs[printer->capital_f_count++] =
            (struct capital_f){printer->format.blob.size - 1, value};
}

/* Takes the conversion's arguments. False if they are missing or of the wrong kinds. */
static bool add_conversion(struct printer *printer, const struct conversion *conversion)
{
    unsigned first = printer->next_argument;
    printer->next_argument += conversion->stars + 1;
    if (printer->next_argument > LLVMGetNumArgOperands(printer->call))
        return false;
    for (unsigned i = 0; i < conversion->stars; i++) {
        if (!is_integer(LLVMTypeOf(LLVMGetOperand(printer->call, first + i))))
            return false;
    }
    LLVMValueRef value = LLVMGetOperand(printer->call, first + conversion->stars);
    if (!suits(conversion, LLVMTypeOf(value)))
        return false;
    if (!conversion->lanes)
        add_scalar(printer, conversion, first, value);
    for (unsigned i = 0; i < conversion->lanes; i++) {
        buffer_add_text(&printer->format, i ? "," : "");
        add_scalar(
            printer, conversion, first,
            LLVMBuildExtractElement(printer->builder, value, ir_int32(printer->context, i), ""));
    }
    return true;
}

/* OpenCL leaves a wrong conversion undefined. It is printed as it stands, which shows the mistake.
 */
static void print_known_format(struct printer *printer, struct span format)
{
    while (format.size) {
        buffer_add(&printer->format, span_take_until(&format, "%"));
        if (!span_skip(&format, "%"))
            break;
        struct span written = format;
        struct conversion conversion = take_conversion(&format);
        written.size -= format.size;
        if (conversion.letter == '%')
            buffer_add_text(&printer->format, "%%");
        else if (!add_conversion(printer, &conversion))
            buffer_printf(&printer->format, "%%%%%.*s", SPAN_ARGS(written));
    }
    print_so_far(printer);
}

static bool print_unknown_format(struct printer *printer, LLVMValueRef format,
                                 struct failure *failure)
{
    for (unsigned i = 1; i < LLVMGetNumArgOperands(printer->call); i++) {
        LLVMValueRef value = promote(printer, LLVMGetOperand(printer->call, i));
        if (!value || printer->value_count == MAX_VALUES)
            return fail(failure, BUILD_FAILED,
                        "printf's format must be a literal string to print a vector, or more than "
                        "%d values",
                        MAX_VALUES);
        printer->values[printer->value_count++] = value;
    }
    print_values(printer, format);
    return true;
}

bool printf_lower(LLVMValueRef call, const struct variable_layout *state, struct failure *failure)
{
    LLVMContextRef context = ir_context_of(call);
    struct printer printer = {
        .call = call,
        .kernel = ir_function_of(call),
        .module = LLVMGetGlobalParent(ir_function_of(call)),
        .context = context,
        .builder = LLVMCreateBuilderInContext(context),
        .state = state,
        .next_argument = 1,
        .results = ir_int32(context, 0),
    };
    LLVMPositionBuilderBefore(printer.builder, call);
    struct span format;
    bool ok = true;
    if (read_string(&printer, LLVMGetOperand(call, 0), &format))
        print_known_format(&printer, format);
    else
        ok = print_unknown_format(&printer, LLVMGetOperand(call, 0), failure);
    /* The sign alone gives OpenCL's result, which is 0 or -1. */
    if (ok)
        ir_replace(call,
                   LLVMBuildAShr(printer.builder, printer.results, ir_int32(context, 31), ""));
    ok = ok && (!printer.format.failed || fail_no_memory(failure));
    LLVMDisposeBuilder(printer.builder);
    buffer_fini(&printer.format);
    return ok;
}
