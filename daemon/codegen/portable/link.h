/* Links objects of portable bitcode. */
#pragma once

#include "daemon/codegen/codegen.h"

/* See `link` in codegen.h. */
bool portable_link(const struct codegen_object *objects, size_t count, struct blob *linked,
                   struct failure *failure);
