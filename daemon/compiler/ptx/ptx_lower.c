#include "daemon/compiler/ptx/ptx_lower.h"

#include "daemon/compiler/ptx/ptx_ir.h"
#include "daemon/compiler/ptx/ptx_range.h"
#include "daemon/compiler/ptx/ptx_state.h"
#include "daemon/tools/tool.h"

/* The file is empty to a C compiler. Including it has make rebuild this one when it changes. */
#include "daemon/compiler/ptx/ptx_builtins.cl" // NOLINT(bugprone-suspicious-include): see above

__asm__(".pushsection .rodata\n"
        "ptx_builtins_source: .incbin \"daemon/compiler/ptx/ptx_builtins.cl\"\n"
        ".byte 0\n"
        ".popsection");
extern const char ptx_builtins_source[] __attribute__((visibility("hidden")));

#define PURPOSE "cannot lower it to PTX"
#define SPIRV_FILE "module.spv"
#define KERNELS_FILE "kernels.bc"
#define BUILTINS_FILE "builtins.bc"

/* Volta and every later GPU: the driver compiles this PTX for the one that it has. */
#define CLANG_FOR_PTX                                                                     \
    TOOL_CLANG, "-cc1", "-triple", PTX_TRIPLE, "-target-cpu", "sm_70", "-target-feature", \
        "+ptx63", "-w", "-o", "-"

static bool step_to_file(struct build_context *build, const char *const *argv,
                         const struct blob *input, const char *name, struct failure *failure)
{
    struct blob output;
    char path[PATH_MAX];
    bool ok = build_step(build, PURPOSE, argv, input, &output, failure) &&
              scratch_write(build->scratch, name, span_of(output.data, output.size), path, failure);
    blob_fini(&output);
    return ok;
}

static bool write_kernels(struct build_context *build, const struct blob *spirv,
                          const Xpud__CompiledModule *signatures, struct failure *failure)
{
    static const char *const translate[] = {
        TOOL_TRANSLATOR, "-r", "--spirv-target-env=CL1.2", "-o=-", SPIRV_FILE, NULL,
    };
    /* libclc has opaque pointers, and the translator cannot be trusted to write them. */
    static const char *const disassemble[] = {
        TOOL_CLANG,
        "-cc1",
        "-triple=spir64",
        "-mllvm",
        "-opaque-pointers",
        "-disable-llvm-passes",
        "-w",
        "-emit-llvm",
        "-o",
        "-",
        "-xir",
        "-",
        NULL,
    };
    static const char *const assemble[] = {
        CLANG_FOR_PTX, "-disable-llvm-passes", "-emit-llvm-bc", "-xir", "-", NULL,
    };
    struct blob bitcode = {0};
    struct blob portable = {0};
    struct blob retargeted = {0};
    char path[PATH_MAX];
    bool ok =
        scratch_write(build->scratch, SPIRV_FILE, span_of(spirv->data, spirv->size), path,
                      failure) &&
        build_step(build, PURPOSE, translate, NULL, &bitcode, failure) &&
        build_step(build, PURPOSE, disassemble, &bitcode, &portable, failure) &&
        ptx_ir_retarget(span_of(portable.data, portable.size), signatures, &retargeted, failure) &&
        step_to_file(build, assemble, &retargeted, KERNELS_FILE, failure);
    blob_fini(&bitcode);
    blob_fini(&portable);
    blob_fini(&retargeted);
    return ok;
}

static bool write_builtins(struct build_context *build, const struct spirv_facts *facts,
                           struct failure *failure)
{
    const char *const compile[] = {
        CLANG_FOR_PTX,
        "-cl-std=CL1.2",
        "-cl-ext=+cl_khr_fp16",
        "-O2",
        "-disable-llvm-passes",
        facts->ordered_atomics ? "-DORDERED_ATOMICS=1" : "-DORDERED_ATOMICS=0",
        "-emit-llvm-bc",
        "-xcl",
        "-",
        NULL,
    };
    struct span text = span_of_text(ptx_builtins_source);
    const struct blob source = {(uint8_t *)text.start, text.size};
    return step_to_file(build, compile, &source, BUILTINS_FILE, failure);
}

/* Clang 15 links bitcode only into a source file, so it is given an empty one. */
static bool generate(struct build_context *build, const char *libclc, struct blob *ptx,
                     struct failure *failure)
{
    const char *const argv[] = {
        CLANG_FOR_PTX,
        "-cl-std=CL1.2",
        "-O3",
        "-fno-builtin",
        "-mcmodel=large", /* or a table of strings becomes offsets, which this target cannot load */
        "-mlink-bitcode-file",
        KERNELS_FILE,
        "-mlink-builtin-bitcode",
        BUILTINS_FILE,
        "-mlink-builtin-bitcode",
        libclc,
        "-S",
        "-xcl",
        "-",
        NULL,
    };
    return build_step(build, PURPOSE, argv, NULL, ptx, failure);
}

/* LLVM declares what nothing defined as ".extern .func [(RESULT)] NAME". */
static bool check_resolved(const struct blob *ptx, struct failure *failure)
{
    struct span rest = span_of(ptx->data, ptx->size);
    for (;;) {
        span_take_field(&rest, "\n.extern .func");
        if (rest.size == 0)
            return true;
        span_take_while(&rest, char_is_space);
        if (span_starts(rest, "("))
            span_take_field(&rest, ") ");
        struct span name = symbol_plain_name(span_take_while(&rest, char_is_word));
        if (!span_equals(name, "vprintf"))
            return fail(failure, BUILD_FAILED,
                        "the built-in function %.*s is not available on NVIDIA devices, or not "
                        "for the types that it is called with",
                        SPAN_ARGS(name));
    }
}

bool ptx_lower(struct build_context *build, const struct blob *spirv,
               const Xpud__CompiledModule *signatures, const struct spirv_facts *facts,
               struct blob *ptx, struct failure *failure)
{
    char libclc[PATH_MAX];
    if (!tool_find(TOOL_LIBCLC, libclc, failure)) {
        failure_prefix(failure, PURPOSE);
        return false;
    }
    struct blob generated = {0};
    bool ok = write_kernels(build, spirv, signatures, failure) &&
              write_builtins(build, facts, failure) &&
              generate(build, libclc, &generated, failure) && check_resolved(&generated, failure) &&
              ptx_range_declare(span_of(generated.data, generated.size), ptx, failure) &&
              (!signatures->state || ptx_state_note_passed(ptx, failure));
    blob_fini(&generated);
    return ok;
}
