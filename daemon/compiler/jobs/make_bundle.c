#include "daemon/compiler/jobs/make_bundle.h"

#include "daemon/compiler/base/signature.h"
#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/forms/module.h"
#include "daemon/compiler/jobs/generate.h"
#include "daemon/compiler/spirv/spirv_specialize.h"

/* The bundle is still of use on other devices, so only our own troubles are failures. */
static bool leave_out(struct build_context *build, const char *warning, struct failure *failure)
{
    if (failure->code != XPUD__CODE__BUILD_FAILED && failure->code != XPUD__CODE__UNSUPPORTED)
        return false;
    failure_prefix(failure, "%s", warning);
    build_warn(build, failure->message);
    return true;
}

/* Keeps any PTX that the module has if new PTX cannot be made. */
static bool generate_ptx(struct portable_module *module, struct build_context *build,
                         struct failure *failure)
{
    const struct generate_request request = {
        .target = CODEGEN_TARGET_NVPTX,
        .bitcode = span_of_blob(&module->bitcode),
        .signatures = module->signatures,
    };
    struct blob ptx;
    if (!generate_image(build, &request, &ptx, failure))
        return false;
    blob_fini(&module->ptx);
    module->ptx = ptx;
    module->ptx_convention = PTX_CURRENT;
    return true;
}

static bool leave_out_ptx(const struct portable_module *module, struct build_context *build,
                          struct failure *failure)
{
    if (module->ptx.size && failure->code == XPUD__CODE__UNSUPPORTED)
        return true;
    return leave_out(build, "the bundle holds no PTX for NVIDIA devices", failure);
}

/* The warning quotes the translator's error, so the log does not need it too. */
static bool add_spirv(struct portable_module *module, struct build_context *build,
                      struct failure *failure)
{
    size_t log_size = build->log.blob.size;
    if (module_need_spirv(module, build, CODEGEN_WHOLE, failure))
        return true;
    build_cut_log(build, log_size);
    return leave_out(build, "the bundle holds no SPIR-V for Intel GPUs", failure);
}

static bool complete_bitcode(struct portable_module *module, struct build_context *build,
                             struct failure *failure)
{
    return module_prepare_bitcode(module, build, failure) &&
           signatures_check(module->signatures, failure) && add_spirv(module, build, failure) &&
           (generate_ptx(module, build, failure) || leave_out_ptx(module, build, failure));
}

/* The translator's bitcode is not kept: the SPIR-V has better signatures, and its constants. */
static bool complete_with_defaults(struct portable_module *module, struct build_context *build,
                                   struct failure *failure)
{
    if (!spirv_specialize(&module->spirv, NULL, 0, failure) ||
        !module_prepare_spirv(module, build, failure) ||
        !signatures_check(module->signatures, failure))
        return false;
    bool made =
        module_prepare_bitcode(module, build, failure) && generate_ptx(module, build, failure);
    blob_fini(&module->bitcode);
    return made || leave_out_ptx(module, build, failure);
}

/* The signatures and the PTX are for the constants' defaults, but the SPIR-V leaves them open. */
static bool complete_spirv(struct portable_module *module, struct build_context *build,
                           struct failure *failure)
{
    struct blob unspecialized;
    if (!module_need_spirv(module, build, CODEGEN_WHOLE, failure) ||
        !blob_copy(module->spirv.data, module->spirv.size, &unspecialized, failure))
        return false;
    bool ok = complete_with_defaults(module, build, failure);
    blob_fini(&module->spirv);
    module->spirv = unspecialized;
    return ok;
}

static bool complete(struct portable_module *module, struct build_context *build,
                     struct failure *failure)
{
    bool has_final_ptx =
        module->ptx_convention == PTX_HAND_WRITTEN || module->ptx_convention == PTX_CURRENT;
    if (module->ptx.size && has_final_ptx)
        return module_prepare_ptx(module, failure) && signatures_check(module->signatures, failure);
    return module->bitcode.size ? complete_bitcode(module, build, failure)
                                : complete_spirv(module, build, failure);
}

bool make_bundle(struct build_context *build, const Xpud__ModuleSource *source, struct blob *bundle,
                 struct failure *failure)
{
    struct portable_module module;
    *bundle = (struct blob){0};
    bool ok = module_open(&module, build, source, failure) && complete(&module, build, failure) &&
              bundle_pack(&module, bundle, failure);
    portable_module_fini(&module);
    return ok;
}
