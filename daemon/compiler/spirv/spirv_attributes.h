/* Spells out a kernel's attributes, as OpenCL C has them, from its execution modes. */
#pragma once

#include "daemon/compiler/spirv/spirv_index.h"
#include "proto/xpud.pb-c.h"

/* The three sizes of a LocalSize or LocalSizeHint mode, in either of its forms. */
void spirv_mode_sizes(const struct spirv_index *index, struct instruction mode, uint32_t size[3]);

/* Sets kernel->attributes. `id` is that of its entry point. */
bool spirv_read_attributes(const struct spirv_index *index, uint32_t id, Xpud__Kernel *kernel,
                           struct failure *failure);
