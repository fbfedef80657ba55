/*
 * Writes the LLVM assembly that joins OpenCL's calling conventions to CUDA's: an entry point for
 * each kernel, a function for each call of printf, and one that reads ptx_range.h's parameter.
 * A zeroed struct is ready for use.
 */
#pragma once

#include "daemon/code/buffer.h"
#include "daemon/compiler/base/signature.h"

/* Before the name of all that the module defines. No entry point's name can have a dot. */
#define PTX_GLUE_PREFIX "module."

struct ptx_glue {
    struct buffer text;
    size_t entry_count;
    size_t printf_count;
};

/* Takes "(...)" from the front of `text`, and returns what is inside. */
struct span ptx_glue_take_list(struct span *text);

/* PTX allows fewer characters in a name than OpenCL C and SPIR-V do. */
bool ptx_glue_check_names(const Xpud__CompiledModule *signatures, struct failure *failure);

/* `parameters` are those of the kernel's own function, which the entry point calls. */
bool ptx_glue_add_entry(struct ptx_glue *glue, const Xpud__Kernel *kernel, struct span parameters,
                        struct failure *failure);

/* Adds to `call` the callee and arguments that replace "printf(ARGUMENTS)". */
bool ptx_glue_add_printf(struct ptx_glue *glue, struct span arguments, struct buffer *call,
                         struct failure *failure);

/* Adds all of it to the end of the module. */
bool ptx_glue_finish(struct ptx_glue *glue, const Xpud__CompiledModule *signatures,
                     struct buffer *module, struct failure *failure);

void ptx_glue_fini(struct ptx_glue *glue);
