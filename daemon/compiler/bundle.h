/* Bundles (.xpb): a module's SPIR-V and PTX in one checksummed file. */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

/* As in PNG, these bytes show a transfer that strips the top bit or converts line ends. */
#define BUNDLE_MAGIC "\x89XPB\r\n\x1a\n"

/* Either may be empty. PTX that comes with SPIR-V is what ptx_lower made of it. */
bool bundle_pack(const struct blob *spirv, const struct blob *ptx, struct blob *out,
                 struct failure *failure);

/* `ptx` stays empty if its calling convention is unknown. The caller frees both, always. */
bool bundle_unpack(struct span file, struct blob *spirv, struct blob *ptx, struct failure *failure);
