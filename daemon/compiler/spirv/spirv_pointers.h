/*
 * Mends how older translators write a struct that points to itself. They declare the type of the
 * pointer twice, and use the two as one.
 */
#pragma once

#include "daemon/code/spirv.h"

/* Leaves one of each set of equal pointer types. It is safe on a module that is not valid. */
bool spirv_merge_pointer_types(struct blob *module, struct failure *failure);
