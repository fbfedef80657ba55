/* What takes SPIR-V's whole grammar, which SPIRV-Tools has. */
#pragma once

#include "daemon/code/spirv.h"

/*
 * A view of `blob`, if that is valid SPIR-V of kernels. It first mends the faults that LLVM's
 * translator and DPC++ are known for, and drops hints, which replaces the blob's data.
 */
bool spirv_open_valid(struct blob *blob, struct spirv *spirv, struct failure *failure);

enum word_role {
    WORD_LITERAL,
    WORD_ID,
    WORD_RESULT, /* the id that its instruction defines */
};

/* `roles` is zeroed, and gets an enum word_role for each word. */
bool spirv_find_roles(const struct spirv *spirv, uint8_t *roles, struct failure *failure);
