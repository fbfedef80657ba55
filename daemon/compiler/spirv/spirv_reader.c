#include "daemon/compiler/spirv/spirv_reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xpud.h>

#include "daemon/compiler/spirv/spirv_attributes.h"
#include "daemon/compiler/spirv/spirv_calls.h"
#include "proto/base/util.h"
#include "proto/job/type.h"
#include "proto/limits.h"

/* One parameter, while it is worked out. */
struct parameter {
    Xpud__Param param;
    uint16_t marks;
    struct span spelling; /* its type in the source, as in "uint4*"; empty if not recorded */
    struct span keywords; /* as in "restrict const"; empty if not recorded */
    struct span base;     /* the type's name, without lanes or star */
};

static Xpud__Type scalar_type(struct instruction type, bool is_unsigned)
{
    if (type.opcode == SpvOpTypeBool)
        return XPUD__TYPE__TYPE_BOOL;
    if ((type.opcode != SpvOpTypeInt && type.opcode != SpvOpTypeFloat) ||
        instruction_word(type, 2) % 8)
        return XPUD__TYPE__TYPE_UNKNOWN;
    const char *class = type.opcode == SpvOpTypeFloat ? "f" : is_unsigned ? "u" : "i";
    char code[16];
    snprintf(code, sizeof code, "%s%u", class, instruction_word(type, 2) / 8);
    return type_find(code);
}

/* Whether the source's type is `name`, a vector of it, or a pointer to either. */
static bool is_spelled(struct span spelling, const char *name)
{
    if (!span_skip(&spelling, name))
        return false;
    span_take_while(&spelling, char_is_digit);
    return spelling.size == 0 || !char_is_word(spelling.start[0]);
}

/* SPIR-V's integers have no sign. */
static void refine_integer(struct parameter *parameter, struct instruction scalar)
{
    Xpud__Param *param = &parameter->param;
    Xpud__Type as_unsigned = scalar_type(scalar, true);
    if (parameter->marks & MARK_UNSIGNED ||
        is_spelled(parameter->spelling, type_info(as_unsigned)->opencl_name))
        param->type = as_unsigned;
    else if (!(parameter->marks & MARK_SIGNED))
        param->sign_unknown = !is_spelled(parameter->spelling, type_info(param->type)->opencl_name);
}

static struct span name_of_other_type(const struct spirv_index *index, uint32_t type_id,
                                      struct span spelling)
{
    if (spelling.size && spelling.start[spelling.size - 1] == '*')
        spelling.size--;
    if (spelling.size)
        return spelling;
    if (spirv_definition(index, type_id).opcode != SpvOpTypeStruct)
        return span_of_text("void");
    struct span name = spirv_name(index, type_id);
    span_skip(&name, "struct.");
    return name.size ? name : span_of_text("struct");
}

/* Of a value, or of what a pointer points to. */
static void describe_element(const struct spirv_index *index, uint32_t type_id,
                             struct parameter *parameter)
{
    Xpud__Param *param = &parameter->param;
    struct instruction type = spirv_definition(index, type_id);
    bool is_vector = type.opcode == SpvOpTypeVector && spirv_id(index, type_id).size;
    struct instruction scalar =
        is_vector ? spirv_definition(index, instruction_word(type, 2)) : type;
    param->type = scalar_type(scalar, false);
    if (type_is_integer(param->type))
        refine_integer(parameter, scalar);
    const struct type_info *info = type_info(param->type);
    param->lanes = is_vector && info ? instruction_word(type, 3) : 1;
    parameter->base = info ? span_of_text(info->opencl_name)
                           : name_of_other_type(index, type_id, parameter->spelling);
}

/* Takes the type from a spelling such as "uint4*", if it is that of a scalar or a vector. */
static bool describe_spelled_pointee(struct parameter *parameter)
{
    for (Xpud__Type type = XPUD__TYPE__TYPE_UNKNOWN + 1; type_info(type); type++) {
        struct span rest = parameter->spelling;
        if (type_info(type)->numpy_code[0] == 'c' ||
            !span_skip(&rest, type_info(type)->opencl_name))
            continue;
        bool has_attribute = span_skip(&rest, " __attribute__((ext_vector_type(");
        struct span digits = span_take_while(&rest, char_is_digit);
        if (digits.size > 2 || !span_equals(rest, has_attribute ? ")))*" : "*"))
            continue;
        parameter->param.type = type;
        parameter->param.lanes = MAX(1, (uint32_t)strtoul(digits.start, NULL, 10));
        parameter->base = span_of_text(type_info(type)->opencl_name);
        return true;
    }
    return false;
}

/*
 * Newer translators, and so DPC++, guess what a pointer points to from its uses, and say bytes if
 * those do not tell. So the source's spelling comes first, and their bytes may be anything.
 */
static void describe_pointee(const struct spirv_index *index, uint32_t type_id,
                             struct parameter *parameter)
{
    if (describe_spelled_pointee(parameter))
        return;
    bool is_byte = scalar_type(spirv_definition(index, type_id), false) == XPUD__TYPE__TYPE_I8;
    bool is_guess = is_byte && (parameter->spelling.size || index->is_from_cpp);
    describe_element(index, is_guess ? 0 : type_id, parameter);
}

static const char *unsupported_type(SpvOp opcode)
{
    switch (opcode) {
    case SpvOpTypeImage:
        return "a depth or multi-sample image";
    case SpvOpTypeSampledImage:
        return "an image with its own sampler";
    case SpvOpTypePipe:
        return "a pipe";
    case SpvOpTypeQueue:
        return "a device queue";
    default:
        return "of a type that has no size";
    }
}

static bool describe_value(const struct spirv_index *index, uint32_t type_id,
                           struct parameter *parameter, struct failure *failure)
{
    parameter->param.size = spirv_id(index, type_id).size;
    if (parameter->param.size == 0)
        return fail(failure, UNSUPPORTED, "it is %s, which xpud does not support",
                    unsupported_type(spirv_definition(index, type_id).opcode));
    describe_element(index, type_id, parameter);
    return true;
}

static uint32_t qualifiers_of(const struct parameter *parameter, uint32_t storage)
{
    static const struct {
        const char *keyword;
        enum spirv_mark mark;
        uint32_t bit;
    } qualifiers[] = {
        {"const", MARK_CONST, XPUD_PARAM_CONST},
        {"restrict", MARK_RESTRICT, XPUD_PARAM_RESTRICT},
        {"volatile", MARK_VOLATILE, XPUD_PARAM_VOLATILE},
    };
    uint32_t bits = 0;
    if (storage == SpvStorageClassUniformConstant)
        bits = XPUD_PARAM_CONSTANT_SPACE | XPUD_PARAM_CONST;
    for (size_t i = 0; i < LENGTH(qualifiers); i++) {
        if (parameter->marks & qualifiers[i].mark ||
            span_contains(parameter->keywords, qualifiers[i].keyword))
            bits |= qualifiers[i].bit;
    }
    return bits;
}

/* OpenCL C's name for the type of an image or a sampler. Empty for any that xpud lacks. */
static const char *handle_spelling(struct instruction type)
{
    enum {
        DIMENSIONS = 3,
        DEPTH,
        ARRAYED,
        MULTI_SAMPLED
    };
    if (type.opcode == SpvOpTypeSampler)
        return "sampler_t";
    if (type.opcode != SpvOpTypeImage || instruction_word(type, DEPTH) == 1 ||
        instruction_word(type, MULTI_SAMPLED))
        return "";
    bool is_array = instruction_word(type, ARRAYED);
    switch (instruction_word(type, DIMENSIONS)) {
    case SpvDim1D:
        return is_array ? "image1d_array_t" : "image1d_t";
    case SpvDim2D:
        return is_array ? "image2d_array_t" : "image2d_t";
    case SpvDim3D:
        return is_array ? "" : "image3d_t";
    case SpvDimBuffer:
        return is_array ? "" : "image1d_buffer_t";
    default:
        return "";
    }
}

static bool describe_handle(struct instruction type, struct parameter *parameter)
{
    enum {
        ACCESS = 9
    };
    uint32_t access = instruction_word(type, ACCESS);
    const char *word = access == SpvAccessQualifierReadWrite   ? "read_write"
                       : access == SpvAccessQualifierWriteOnly ? "write_only"
                                                               : "read_only";
    parameter->base = span_of_text(handle_spelling(type));
    return signature_describe_handle(&parameter->param, parameter->base, span_of_text(word));
}

static bool describe(const struct spirv_index *index, uint32_t type_id, struct parameter *parameter,
                     struct failure *failure)
{
    struct instruction type = spirv_definition(index, type_id);
    if (type.opcode != SpvOpTypePointer)
        return describe_handle(type, parameter) ||
               describe_value(index, type_id, parameter, failure);
    uint32_t storage = instruction_word(type, 2);
    uint32_t pointee = instruction_word(type, 3);
    if (storage == SpvStorageClassFunction && parameter->marks & MARK_BY_VALUE)
        return describe_value(index, pointee, parameter, failure);

    if (storage == SpvStorageClassWorkgroup) {
        parameter->param.kind = XPUD__ARG_KIND__ARG_LOCAL;
    } else if (storage == SpvStorageClassCrossWorkgroup ||
               storage == SpvStorageClassUniformConstant) {
        parameter->param.kind = XPUD__ARG_KIND__ARG_POINTER;
        parameter->param.size = sizeof(uint64_t);
    } else {
        return fail(failure, UNSUPPORTED, "it points to neither global, constant nor local memory");
    }
    parameter->param.qualifiers = qualifiers_of(parameter, storage);
    describe_pointee(index, pointee, parameter);
    return true;
}

static bool add_parameter(const struct spirv_index *index, Xpud__Kernel *kernel,
                          struct instruction declaration, struct span name, struct span spelling,
                          struct span keywords, struct failure *failure)
{
    struct parameter parameter = {
        .param = XPUD__PARAM__INIT,
        .marks = spirv_id(index, instruction_word(declaration, 2)).marks,
        .spelling = spelling,
        .keywords = keywords,
    };
    if (!describe(index, instruction_word(declaration, 1), &parameter, failure)) {
        name = span_take(&name, LIMIT_NAME_BYTES);
        failure_prefix(failure, "kernel %.1000s: parameter %zu%s%.*s%s", kernel->name,
                       kernel->n_params + 1, name.size ? " (" : "", SPAN_ARGS(name),
                       name.size ? ")" : "");
        return false;
    }
    char lanes[16] = "";
    char type_name[LIMIT_NAME_BYTES + 1];
    if (parameter.param.lanes > 1)
        snprintf(lanes, sizeof lanes, "%u", parameter.param.lanes);
    snprintf(type_name, sizeof type_name, "%.*s%s%s", SPAN_ARGS(parameter.base), lanes,
             signature_is_pointer(&parameter.param) ? "*" : "");
    return signature_add_param(kernel, &parameter.param, name, span_of_text(type_name), failure);
}

static struct instruction next_parameter(const struct spirv *spirv, struct instruction i)
{
    do
        i = spirv_next(spirv, i);
    while (i.opcode == SpvOpLine || i.opcode == SpvOpNoLine);
    return i.opcode == SpvOpFunctionParameter ? i : spirv_at(spirv, 0);
}

/* A comma inside a type's name would shift every later one. */
static bool has_one_spelling_each(const struct spirv *spirv, struct instruction function,
                                  struct span spellings)
{
    for (struct instruction i = next_parameter(spirv, function); i.size;
         i = next_parameter(spirv, i))
        span_take_field(&spellings, ",");
    return spellings.size == 0;
}

/* The translator's entry points only call a function of the same name, which has the source's. */
static struct instruction function_with_names(const struct spirv_index *index,
                                              struct instruction function, const char *kernel)
{
    struct instruction i = spirv_next(index->spirv, function);
    while (i.opcode == SpvOpFunctionParameter || i.opcode == SpvOpLabel)
        i = spirv_next(index->spirv, i);
    uint32_t callee = instruction_word(i, 3);
    bool wraps = i.opcode == SpvOpFunctionCall && span_equals(spirv_name(index, callee), kernel);
    return wraps ? spirv_definition(index, callee) : function;
}

static bool add_parameters(const struct spirv_index *index, Xpud__Kernel *kernel,
                           struct instruction function, struct failure *failure)
{
    const struct spirv *spirv = index->spirv;
    /* As in "int*,uint," and "const,,". */
    struct span spellings = spirv_find_note(spirv, "kernel_arg_type", kernel->name);
    struct span keywords = spirv_find_note(spirv, "kernel_arg_type_qual", kernel->name);
    if (!has_one_spelling_each(spirv, function, spellings))
        spellings.size = 0;
    struct instruction named = function_with_names(index, function, kernel->name);
    for (struct instruction i = next_parameter(spirv, function); i.size;
         i = next_parameter(spirv, i)) {
        named = next_parameter(spirv, named);
        if (!add_parameter(index, kernel, i, spirv_name(index, instruction_word(named, 2)),
                           span_take_field(&spellings, ","), span_take_field(&keywords, ","),
                           failure))
            return false;
    }
    return true;
}

static bool add_required_group(const struct spirv_index *index, Xpud__Kernel *kernel,
                               struct instruction mode, struct failure *failure)
{
    uint32_t size[3];
    spirv_mode_sizes(index, mode, size);
    return signature_require_group(kernel, size, failure);
}

/* A parameter that xpud does not support fails its kernel, and not the module's others. */
static bool fail_kernel_alone(Xpud__Kernel *kernel, struct failure *failure)
{
    return failure->code == XPUD__CODE__UNSUPPORTED &&
           signature_set_failure(kernel, failure, failure);
}

static bool add_kernel(const struct spirv_index *index, struct instruction entry_point,
                       Xpud__CompiledModule *list, struct failure *failure)
{
    uint32_t id = instruction_word(entry_point, 2);
    struct instruction function = spirv_definition(index, id);
    if (instruction_word(entry_point, 1) != SpvExecutionModelKernel ||
        function.opcode != SpvOpFunction)
        return fail(failure, BAD_MODULE, "the SPIR-V has an entry point that is not a kernel");
    Xpud__Kernel *kernel = signatures_add_kernel(list, instruction_string(entry_point, 3), failure);
    if (!kernel)
        return false;
    kernel->prints = spirv_id(index, id).marks & MARK_PRINTS;
    kernel->takes_offset = true;
    kernel->sub_group_size = spirv_id(index, id).sub_group_size;
    struct instruction mode = spirv_at(index->spirv, spirv_id(index, id).group_size);
    return (add_parameters(index, kernel, function, failure) ||
            fail_kernel_alone(kernel, failure)) &&
           spirv_read_attributes(index, id, kernel, failure) &&
           (mode.size == 0 || add_required_group(index, kernel, mode, failure));
}

bool spirv_read(const struct spirv *spirv, Xpud__CompiledModule *list, struct failure *failure)
{
    struct spirv_index index;
    bool ok = spirv_index_init(&index, spirv, failure) && spirv_follow_calls(&index, failure);
    for (struct instruction i = spirv_first(spirv); ok && i.size; i = spirv_next(spirv, i)) {
        if (i.opcode == SpvOpEntryPoint)
            ok = add_kernel(&index, i, list, failure);
    }
    spirv_index_fini(&index);
    return ok;
}
