#include "daemon/compiler/frontend/translator.h"

#include "daemon/code/spirv_writer.h"
#include "daemon/compiler/frontend/plugin.h"
#include "daemon/compiler/spirv/spirv_tools.h"
#include "daemon/tools/tool.h"

/*
 * The translator writes the lowest version that a module needs, and only sub-group functions need
 * 1.3. The first extension keeps "signed arithmetic does not wrap", on which fast loops depend.
 */
static const char extensions[] =
    "--spirv-ext=+SPV_KHR_no_integer_wrap_decoration,+SPV_EXT_shader_atomic_float_add,"
    "+SPV_EXT_shader_atomic_float_min_max,+SPV_INTEL_subgroups";

static const char *const translator[] = {
    (TOOL_TRANSLATOR),
    "--spirv-max-version=1.3",
    extensions,
    "--preserve-ocl-kernel-arg-type-metadata-through-string",
    "-o=-",
    NULL,
};

static bool validate(struct blob *spirv, struct failure *failure)
{
    struct spirv view;
    if (spirv_open_valid(spirv, &view, failure))
        return true;
    if (failure->code == XPUD__CODE__BAD_MODULE) {
        failure->code = XPUD__CODE__BUILD_FAILED;
        failure_prefix(failure, "it uses something that LLVM's translator gets wrong");
    }
    return false;
}

bool translate_to_spirv(struct build_context *build, struct span bitcode,
                        enum codegen_linkage linkage, struct blob *spirv, struct failure *failure)
{
    struct blob prepared = {0};
    struct blob notes = {0};
    *spirv = (struct blob){0};
    const struct codegen *codegen = plugin_get(failure);
    bool ok =
        codegen && codegen->prepare_for_spirv(bitcode, linkage, &prepared, &notes, failure) &&
        build_step(build, "cannot translate it to SPIR-V", translator, &prepared, spirv, failure) &&
        spirv_add_notes(spirv, span_of_blob(&notes), failure) && validate(spirv, failure);
    blob_fini(&prepared);
    blob_fini(&notes);
    if (!ok)
        blob_fini(spirv);
    return ok;
}
