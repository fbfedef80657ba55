#include "daemon/codegen/lower/origin.h"

#include <stdlib.h>

#include "daemon/codegen/ir/portable.h"
#include "daemon/codegen/ir/spaces.h"

#define LIBCLC_SPACE_CONSTANT 4

static enum lowered_space lower_space(const struct origin *origin, unsigned space)
{
    if (origin->kind == ORIGIN_LIBCLC && space == LIBCLC_SPACE_CONSTANT)
        return LOWERED_SPACE_GLOBAL;
    switch (space) {
    case SPIR_SPACE_GLOBAL:
    case SPIR_SPACE_CONSTANT:
    case SPIR_SPACE_GLOBAL_DEVICE:
    case SPIR_SPACE_GLOBAL_HOST:
        return LOWERED_SPACE_GLOBAL;
    case SPIR_SPACE_LOCAL:
        return LOWERED_SPACE_LOCAL;
    default:
        return LOWERED_SPACE_GENERIC;
    }
}

/* Of a struct or a function. A struct that changes loses its name, so that equal ones stay equal.
 */
static LLVMTypeRef lower_parts(struct origin *origin, LLVMTypeRef type)
{
    unsigned count = LLVMGetNumContainedTypes(type);
    LLVMTypeRef *parts = calloc(count + 1, sizeof(LLVMTypeRef));
    if (!parts) {
        origin->out_of_memory = true;
        return type;
    }
    LLVMGetSubtypes(type, parts);
    /* A struct that ends with a flag is the result of an intrinsic, whose type LLVM fixes. */
    bool is_stored = LLVMGetTypeKind(type) == LLVMStructTypeKind && count > 0 &&
                     parts[count - 1] != LLVMInt1TypeInContext(LLVMGetTypeContext(type));
    bool changed = false;
    for (unsigned i = 0; i < count; i++) {
        LLVMTypeRef part = is_stored ? origin_lower_member_type(origin, parts[i])
                                     : origin_lower_type(origin, parts[i]);
        changed |= part != parts[i];
        parts[i] = part;
    }
    LLVMTypeRef lowered = type;
    if (changed && LLVMGetTypeKind(type) == LLVMFunctionTypeKind)
        lowered = LLVMFunctionType(parts[0], parts + 1, count - 1, LLVMIsFunctionVarArg(type));
    else if (changed)
        lowered = LLVMStructTypeInContext(LLVMGetTypeContext(type), parts, count,
                                          LLVMIsPackedStruct(type));
    free(parts);
    origin->out_of_memory |= !ir_table_set(&origin->types, type, lowered);
    return lowered;
}

static LLVMTypeRef lower_sequence(struct origin *origin, LLVMTypeRef type)
{
    bool is_array = LLVMGetTypeKind(type) == LLVMArrayTypeKind;
    LLVMTypeRef element = is_array ? origin_lower_member_type(origin, LLVMGetElementType(type))
                                   : origin_lower_type(origin, LLVMGetElementType(type));
    if (element == LLVMGetElementType(type))
        return type;
    return is_array ? LLVMArrayType(element, LLVMGetArrayLength(type))
                    : LLVMVectorType(element, LLVMGetVectorSize(type));
}

LLVMTypeRef origin_lower_type(struct origin *origin, LLVMTypeRef type)
{
    switch (LLVMGetTypeKind(type)) {
    case LLVMPointerTypeKind:
        return LLVMPointerTypeInContext(LLVMGetTypeContext(type),
                                        lower_space(origin, LLVMGetPointerAddressSpace(type)));
#if LLVM_VERSION >= 16
    case LLVMTargetExtTypeKind: /* as event_t, which earlier versions make a pointer */
        return LLVMPointerTypeInContext(LLVMGetTypeContext(type), LOWERED_SPACE_GENERIC);
#endif
    case LLVMArrayTypeKind:
    case LLVMVectorTypeKind:
        return lower_sequence(origin, type);
    case LLVMStructTypeKind:
    case LLVMFunctionTypeKind: {
        LLVMTypeRef known = ir_table_get(&origin->types, type);
        return known ? known : lower_parts(origin, type);
    }
    default:
        return type;
    }
}

LLVMTypeRef origin_lower_member_type(struct origin *origin, LLVMTypeRef type)
{
    if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind || LLVMGetIntTypeWidth(type) <= 64)
        return origin_lower_type(origin, type);
    return LLVMArrayType(LLVMInt64TypeInContext(LLVMGetTypeContext(type)),
                         (LLVMGetIntTypeWidth(type) + 63) / 64);
}

/* A suffix is as "p2" for a pointer, or "v4p2" for a vector of them. */
static void lower_suffix(const struct origin *origin, struct span suffix, struct buffer *out)
{
    struct span rest = suffix;
    if (span_skip(&rest, "v"))
        span_take_while(&rest, char_is_digit);
    if (span_skip(&rest, "p") && rest.size == 1 && char_is_digit(rest.start[0])) {
        buffer_add(out, span_take(&suffix, suffix.size - 1));
        buffer_printf(out, "%d", lower_space(origin, (unsigned)(rest.start[0] - '0')));
    } else {
        buffer_add(out, suffix);
    }
}

void origin_lower_intrinsic_name(const struct origin *origin, struct span name, struct buffer *out)
{
    while (name.size) {
        lower_suffix(origin, span_take_field(&name, "."), out);
        buffer_add_text(out, name.size ? "." : "");
    }
}

void origin_fini(struct origin *origin)
{
    ir_table_fini(&origin->types);
    ir_table_fini(&origin->constants);
}
