/* The public functions on element types, which wrap the table in proto/job/type.h. */
#include <string.h>

#include "client/lib/base/error.h"
#include "proto/job/type.h"

static xpud_status report_unknown_type(xpud_type type)
{
    struct failure failure;
    fail(&failure, INVALID_ARGUMENT, "there is no element type %d", type);
    return error_report(&failure);
}

xpud_status xpud_type_size(xpud_type type, size_t *size)
{
    const struct type_info *info = type_info((Xpud__Type)type);
    if (!size)
        return error_null();
    if (!info)
        return report_unknown_type(type);
    *size = info->size;
    return XPUD_OK;
}

xpud_status xpud_type_to_numpy(xpud_type type, const char **code)
{
    const struct type_info *info = type_info((Xpud__Type)type);
    if (!code)
        return error_null();
    *code = info ? info->numpy_code : NULL;
    return info ? XPUD_OK : report_unknown_type(type);
}

xpud_status xpud_type_from_numpy(const char *code, xpud_type *type)
{
    if (!code || !type)
        return error_null();
    bool has_order = code[0] != '\0' && strchr("<=|", code[0]);
    *type = (xpud_type)type_find(strcmp(code + has_order, "?") == 0 ? "b1" : code + has_order);
    if (*type != XPUD_TYPE_UNKNOWN)
        return XPUD_OK;
    struct failure failure;
    fail(&failure, INVALID_ARGUMENT,
         "'%.100s' is not the NumPy code of a little-endian element type", code);
    return error_report(&failure);
}
