/*
 * Everything that needs LLVM as a library. It is a plug-in, lib/xpud/codegen.so, which exports one
 * `struct codegen` named `xpud_codegen`. The compiler process loads it only when the cache misses,
 * so a cached load does not pay for LLVM, and a host without LLVM still runs bundles.
 *
 * Its input is portable bitcode: unoptimised LLVM IR for the spir64 target, whose kernels call
 * OpenCL C's built-in functions by their mangled names. Clang makes that of OpenCL C, and LLVM's
 * translator of SPIR-V. It may come from a user's file, so it is verified before use.
 */
#pragma once

#include "daemon/code/buffer.h"
#include "daemon/tools/compile.pb-c.h"
#include "daemon/tools/scratch.h"

#define CODEGEN_PLUGIN "lib/xpud/codegen.so"

enum codegen_linkage {
    CODEGEN_WHOLE,  /* only kernels are exported */
    CODEGEN_OBJECT, /* so is everything that is neither `static` nor `inline` */
};

enum codegen_target {
    CODEGEN_TARGET_CPU,   /* gives a shared object for this host's processor */
    CODEGEN_TARGET_NVPTX, /* gives PTX for Volta and later, followed by a NUL */
};

/* One input of a link. */
struct codegen_object {
    const char *name; /* for messages */
    struct span bitcode;
};

/* Which device code to make. */
struct codegen_request {
    enum codegen_target target;
    struct span bitcode;
    Xpud__Kernel **kernels; /* some or all of the module's; see `generate` */
    size_t kernel_count;
    const struct scratch *scratch; /* for tools that need files */
};

struct codegen {
    /*
     * Adds a signature to `module` for each kernel of bitcode that clang made. Refuses what no
     * device can run: a symbol that nothing defines and that is no built-in function, or recursion.
     */
    bool (*read_signatures)(struct span bitcode, Xpud__CompiledModule *module,
                            struct failure *failure);

    /*
     * Sets `module->state` if the bitcode has program-scope variables that each load must have to
     * itself. Code from `generate` finds them at the places that this describes.
     */
    bool (*read_state)(struct span bitcode, Xpud__CompiledModule *module, struct failure *failure);

    /* Joins objects into one, which can be linked again. */
    bool (*link)(const struct codegen_object *objects, size_t count, struct blob *linked,
                 struct failure *failure);

    /*
     * Rewrites clang's bitcode so that its meaning survives LLVM's SPIR-V translator. `notes` gets
     * what SPIR-V cannot say, as lines for spirv_add_notes.
     */
    bool (*prepare_for_spirv)(struct span bitcode, enum codegen_linkage linkage,
                              struct blob *prepared, struct blob *notes, struct failure *failure);

    /*
     * Makes code for the request's kernels, and for nothing that they do not reach. It sets the
     * fields of their signatures that depend on the code, such as takes_offset and stamps_start. A
     * failure names the kernel and what it lacks. If the module has state, each kernel takes its
     * address as one more parameter after those of its signature.
     */
    bool (*generate)(const struct codegen_request *request, struct blob *code,
                     struct failure *failure);
};

extern const struct codegen xpud_codegen;
