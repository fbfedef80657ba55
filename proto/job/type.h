/* The fourteen element types, in one table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/xpud.pb-c.h"

struct type_info {
    const char *name;        /* NumPy's: "float32" */
    const char *numpy_code;  /* "f4"; the letter is the class: b, i, u, f or c */
    const char *opencl_name; /* "float" */
    uint32_t size;
};

/* Describes a type. Returns NULL for TYPE_UNKNOWN and for any number that is no type. */
const struct type_info *type_info(Xpud__Type type);

/* Finds a type by its NumPy name or code. Returns TYPE_UNKNOWN if there is none. */
Xpud__Type type_find(const char *name);

bool type_is_integer(Xpud__Type type);
