#include "daemon/compiler/module.h"

#include <spirv-tools/libspirv.h>

#include "daemon/compiler/bundle.h"
#include "daemon/compiler/format.h"
#include "daemon/compiler/opencl.h"
#include "daemon/compiler/ptx_lower.h"
#include "daemon/compiler/ptx_reader.h"
#include "daemon/compiler/spirv_repair.h"

#define MAX_DIAGNOSTIC_BYTES 600

static bool validate(const struct spirv *spirv, struct failure *failure)
{
    spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
    if (!context)
        return fail_no_memory(failure);
    spv_diagnostic diagnostic = NULL;
    bool valid = spvValidateBinary(context, spirv->words, spirv->size, &diagnostic) == SPV_SUCCESS;
    if (!valid) {
        struct span reason = span_of_text(diagnostic ? diagnostic->error : "no reason given");
        reason = span_take(&reason, MAX_DIAGNOSTIC_BYTES);
        reason = span_take_until(&reason, "\n");
        fail(failure, BAD_MODULE, "the SPIR-V is truncated or invalid: %.*s", SPAN_ARGS(reason));
    }
    spvDiagnosticDestroy(diagnostic);
    spvContextDestroy(context);
    return valid;
}

static bool repair_and_validate(struct blob *blob, struct spirv *spirv, struct failure *failure)
{
    if (!spirv_order_blocks(spirv, failure))
        return false;
    bool valid =
        validate(spirv, failure) || (spirv_drop_loop_hints(spirv) && validate(spirv, failure));
    blob->size = spirv->size * sizeof(uint32_t);
    return valid;
}

static bool check_spirv(struct module *module, enum format origin, struct failure *failure)
{
    struct spirv spirv;
    if (spirv_open(&module->spirv, &spirv, failure) && spirv_check_model(&spirv, failure) &&
        repair_and_validate(&module->spirv, &spirv, failure))
        return spirv_read(&spirv, module->signatures, &module->facts, failure);
    if (origin == FORMAT_OPENCL_C && failure->code == XPUD__CODE__BAD_MODULE) {
        failure->code = XPUD__CODE__BUILD_FAILED;
        failure_prefix(failure, "it uses something that LLVM's translator gets wrong");
    }
    return false;
}

static bool take_content(struct module *module, struct build *build,
                         const Xpud__ModuleSource *source, const struct options *options,
                         struct failure *failure)
{
    struct span content = span_of(source->main->content.data, source->main->content.len);
    struct span text = format_trim_text(content);
    enum format format;
    if (!format_detect(content, &format, failure))
        return false;
    if (format != FORMAT_OPENCL_C && source->n_options > 0)
        build_warn(build, "the module is already compiled, so the options have no effect");
    bool ok;
    if (format == FORMAT_OPENCL_C)
        ok = opencl_compile(build, source, options, &module->spirv, failure);
    else if (format == FORMAT_SPIRV)
        ok = blob_copy(content.start, content.size, &module->spirv, failure);
    else if (format == FORMAT_PTX)
        ok = blob_copy(text.start, text.size, &module->ptx, failure);
    else
        ok = bundle_unpack(content, &module->spirv, &module->ptx, failure);
    if (!ok)
        return false;
    if (module->spirv.size || module->ptx.size == 0)
        return check_spirv(module, format, failure);
    return ptx_read(span_of(module->ptx.data, module->ptx.size), module->signatures, failure);
}

bool module_init(struct module *module, struct build *build, const Xpud__ModuleSource *source,
                 struct failure *failure)
{
    *module = (struct module){.signatures = signatures_new(failure)};
    if (!module->signatures)
        return false;
    struct options options;
    bool ok = options_parse(source->options, source->n_options, &options, failure) &&
              take_content(module, build, source, &options, failure);
    options_fini(&options);
    return ok;
}

bool module_make_ptx(struct module *module, struct build *build, struct failure *failure)
{
    if (module->ptx.size)
        return true;
    blob_fini(&module->ptx);
    return ptx_lower(build, &module->spirv, module->signatures, &module->facts, &module->ptx,
                     failure);
}

void module_fini(struct module *module)
{
    blob_fini(&module->spirv);
    blob_fini(&module->ptx);
    message_free(module->signatures);
    module->signatures = NULL;
}
