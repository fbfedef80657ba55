/*
 * PoCL 3.1 lacks some built-in functions under the names that the translator calls them by. This
 * rewrites a module to use only ones that it has, and lets it inline every function. Any thread may
 * call it.
 */
#pragma once

#include "proto/base/file.h"

/* `spirv` may be anything. `out` declares some types twice, which only the translator accepts. */
bool builtins_replace(const uint8_t *spirv, size_t size, struct blob *out, struct failure *failure);
