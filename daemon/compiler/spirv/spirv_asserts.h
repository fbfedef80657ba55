/*
 * A failed assert in SYCL calls a function whose body, as DPC++ supplies it, only sets a flag that
 * nothing reads. Drivers are to know that function by its name. Ours prints a line that starts with
 * FAILED_ASSERT_TEXT, and the drop-in drivers abort the program when they see it.
 */
#pragma once

#include "daemon/compiler/spirv/spirv_index.h"

bool spirv_is_assert_handler(const struct spirv_index *index, uint32_t function);

/* `module` is valid. The result is only for the translator. */
bool spirv_print_asserts(struct blob *module, struct failure *failure);
