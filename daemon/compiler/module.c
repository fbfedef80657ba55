#include "daemon/compiler/module.h"

#include "daemon/compiler/bundle.h"
#include "daemon/compiler/format.h"
#include "daemon/compiler/frontend/opencl.h"
#include "daemon/compiler/ptx/ptx_lower.h"
#include "daemon/compiler/ptx/ptx_range.h"
#include "daemon/compiler/ptx/ptx_reader.h"
#include "daemon/compiler/ptx/ptx_state.h"
#include "daemon/compiler/spirv/spirv_tools.h"
#include "daemon/compiler/state/state.h"

struct span module_source_content(const Xpud__ModuleSource *source)
{
    return span_of(source->main->content.data, source->main->content.len);
}

static bool validate(struct blob *blob, struct failure *failure)
{
    struct spirv spirv;
    return spirv_open_valid(blob, &spirv, failure);
}

bool module_compile_source(struct build_context *build, const Xpud__ModuleSource *source,
                           enum linkage linkage, struct blob *spirv, struct failure *failure)
{
    struct build_options options;
    *spirv = (struct blob){0};
    bool ok = options_parse(source->options, source->n_options, &options, failure) &&
              opencl_compile(build, source, &options, linkage, spirv, failure);
    options_fini(&options);
    if (!ok || validate(spirv, failure))
        return ok;
    blob_fini(spirv);
    if (failure->code == XPUD__CODE__BAD_MODULE) {
        failure->code = XPUD__CODE__BUILD_FAILED;
        failure_prefix(failure, "it uses something that LLVM's translator gets wrong");
    }
    return false;
}

bool module_ignore_options(struct build_context *build, const Xpud__ModuleSource *source,
                           struct failure *failure)
{
    struct build_options options;
    bool ok = options_parse(source->options, source->n_options, &options, failure);
    options_fini(&options);
    if (ok && source->n_options > 0)
        build_warn(build, "the module is already compiled, so the options have no effect");
    return ok;
}

static struct span ptx_of(const struct portable_module *module)
{
    return span_of(module->ptx.data, module->ptx.size);
}

static bool read_ptx(struct portable_module *module, struct failure *failure)
{
    uint64_t state_bytes;
    return ptx_read(ptx_of(module), module->signatures, failure) &&
           ptx_state_measure(ptx_of(module), &state_bytes, failure) &&
           (state_bytes == 0 || state_leave_in_code(module->signatures, state_bytes, failure));
}

static bool read_signatures(struct portable_module *module, struct failure *failure)
{
    module->signatures = signatures_new(failure);
    if (!module->signatures)
        return false;
    if (module->spirv.size == 0)
        return read_ptx(module, failure);
    struct spirv spirv;
    return spirv_open(&module->spirv, &spirv, failure) &&
           spirv_read(&spirv, module->signatures, failure) &&
           state_separate(&module->spirv, module->signatures, &module->stateless, failure);
}

static bool take_compiled(struct portable_module *module, struct span content, enum format format,
                          struct failure *failure)
{
    struct span text = span_trim_source(content);
    if (format == FORMAT_PTX)
        return blob_copy(text.start, text.size, &module->ptx, failure);
    bool ok = format == FORMAT_SPIRV
                  ? blob_copy(content.start, content.size, &module->spirv, failure)
                  : bundle_unpack(content, &module->spirv, &module->ptx, failure);
    return ok && (module->spirv.size == 0 || validate(&module->spirv, failure));
}

bool module_init(struct portable_module *module, struct build_context *build,
                 const Xpud__ModuleSource *source, struct failure *failure)
{
    enum format format;
    *module = (struct portable_module){0};
    if (!format_detect(module_source_content(source), &format, failure))
        return false;
    bool ok = format == FORMAT_OPENCL_C
                  ? module_compile_source(build, source, LINKAGE_WHOLE, &module->spirv, failure)
                  : module_ignore_options(build, source, failure) &&
                        take_compiled(module, module_source_content(source), format, failure);
    return ok && read_signatures(module, failure);
}

bool module_init_from_spirv(struct portable_module *module, struct span spirv,
                            struct failure *failure)
{
    *module = (struct portable_module){0};
    return blob_copy(spirv.start, spirv.size, &module->spirv, failure) &&
           read_signatures(module, failure);
}

const struct blob *module_device_spirv(const struct portable_module *module)
{
    return module->stateless.size ? &module->stateless : &module->spirv;
}

static bool ptx_lacks_state_param(const struct portable_module *module)
{
    return module->stateless.size && !ptx_state_is_passed(ptx_of(module));
}

bool module_make_ptx(struct portable_module *module, struct build_context *build,
                     struct failure *failure)
{
    if (module->spirv.size == 0)
        return true;
    if (module->ptx.size == 0 || ptx_lacks_state_param(module)) {
        struct blob lowered = {0};
        if (ptx_lower(build, module_device_spirv(module), module->signatures, &module->facts,
                      &lowered, failure)) {
            blob_fini(&module->ptx);
            module->ptx = lowered;
        } else if (module->ptx.size == 0 || failure->code == XPUD__CODE__OUT_OF_MEMORY) {
            return false;
        }
    }
    ptx_range_mark(ptx_of(module), module->signatures);
    return !ptx_lacks_state_param(module) ||
           state_leave_in_code(module->signatures, module->signatures->state->bytes, failure);
}

void module_fini(struct portable_module *module)
{
    blob_fini(&module->spirv);
    blob_fini(&module->ptx);
    blob_fini(&module->stateless);
    message_free(module->signatures);
    module->signatures = NULL;
}
