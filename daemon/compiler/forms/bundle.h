/* Bundles (.xpb): a module's bitcode, SPIR-V and PTX in one checksummed file. */
#pragma once

#include "daemon/code/span.h"
#include "daemon/compiler/forms/portable.h"

/* As in PNG, these bytes show a transfer that strips the top bit or converts line ends. */
#define BUNDLE_MAGIC "\x89XPB\r\n\x1a\n"

/* The module's bitcode must be clang's. Its signatures are written only with PTX_CURRENT. */
bool bundle_pack(const struct portable_module *module, struct blob *file, struct failure *failure);

/*
 * Leaves out what this host cannot use: bitcode of a newer LLVM, and PTX of an unknown convention.
 * The signatures are set, and checked, only with PTX_CURRENT. Nothing else is validated. The caller
 * ends with portable_module_fini, also on failure.
 */
bool bundle_unpack(struct span file, struct portable_module *module, struct failure *failure);
