/* Makes portable bitcode for tests, and runs a lowered kernel as one work-item in this process. */
#pragma once

#include "tests/support/test.h"

#include "daemon/codegen/lower/lower.h"

struct program {
    struct blob bitcode;
    Xpud__CompiledModule *module; /* its signatures and state */
    uint64_t *state;              /* NULL if it has none */
};

/* From test_suite(): whether the tools are installed. If not, it reports `tests` as skipped. */
bool program_have_tools(const char *tests);

/* Compiles OpenCL C 2.0. `option` may be NULL. */
struct blob bitcode_from_source(const char *source, const char *option);

/* Assembles LLVM's text form, for spir64. */
struct blob bitcode_from_ir(const char *text);

/* Translates bitcode to SPIR-V and back, and frees it. */
struct blob bitcode_through_spirv(struct blob bitcode, enum codegen_linkage linkage);

/* Takes over the bitcode, also on failure, and reads its signatures and state. */
bool program_open(struct program *program, struct blob bitcode, struct failure *failure);

/* Compiles a source that must be accepted. */
void program_open_source(struct program *program, const char *source);

/* Lowers one kernel for this processor. */
bool program_lower(struct program *program, const char *kernel, struct lowered_module *lowered,
                   struct failure *failure);

/*
 * Runs a kernel whose one parameter is `buffer`. Returns what it printed, which is valid until the
 * next run.
 */
const char *program_run(struct program *program, const char *kernel, void *buffer);

void program_fini(struct program *program);
