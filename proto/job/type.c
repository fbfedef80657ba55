#include "proto/job/type.h"

#include <string.h>

#include "proto/base/util.h"

static const struct type_info types[] = {
    [XPUD__TYPE__TYPE_BOOL] = {"bool", "b1", "bool", 1},
    [XPUD__TYPE__TYPE_I8] = {"int8", "i1", "char", 1},
    [XPUD__TYPE__TYPE_U8] = {"uint8", "u1", "uchar", 1},
    [XPUD__TYPE__TYPE_I16] = {"int16", "i2", "short", 2},
    [XPUD__TYPE__TYPE_U16] = {"uint16", "u2", "ushort", 2},
    [XPUD__TYPE__TYPE_I32] = {"int32", "i4", "int", 4},
    [XPUD__TYPE__TYPE_U32] = {"uint32", "u4", "uint", 4},
    [XPUD__TYPE__TYPE_I64] = {"int64", "i8", "long", 8},
    [XPUD__TYPE__TYPE_U64] = {"uint64", "u8", "ulong", 8},
    [XPUD__TYPE__TYPE_F16] = {"float16", "f2", "half", 2},
    [XPUD__TYPE__TYPE_F32] = {"float32", "f4", "float", 4},
    [XPUD__TYPE__TYPE_F64] = {"float64", "f8", "double", 8},
    [XPUD__TYPE__TYPE_C64] = {"complex64", "c8", "float2", 8},
    [XPUD__TYPE__TYPE_C128] = {"complex128", "c16", "double2", 16},
};

const struct type_info *type_info(Xpud__Type type)
{
    return type > 0 && (size_t)type < LENGTH(types) ? &types[type] : NULL;
}

Xpud__Type type_find(const char *name)
{
    for (size_t i = 1; i < LENGTH(types); i++) {
        if (strcmp(name, types[i].name) == 0 || strcmp(name, types[i].numpy_code) == 0)
            return (Xpud__Type)i;
    }
    return XPUD__TYPE__TYPE_UNKNOWN;
}

bool type_is_integer(Xpud__Type type)
{
    return type >= XPUD__TYPE__TYPE_I8 && type <= XPUD__TYPE__TYPE_U64;
}
