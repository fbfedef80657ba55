/*
 * Clang offers built-in functions of C that it would turn into calls of a runtime library, which no
 * device has. A header gives them meanings that every target and the SPIR-V translator know.
 */
#pragma once

#include "daemon/compiler/base/build.h"

void clang_builtins_add_header(const struct build_device *device, struct buffer *header);
