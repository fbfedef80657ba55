#include "daemon/compiler/forms/module.h"

#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/forms/format.h"
#include "daemon/compiler/forms/state.h"
#include "daemon/compiler/frontend/opencl.h"
#include "daemon/compiler/frontend/options.h"
#include "daemon/compiler/frontend/plugin.h"
#include "daemon/compiler/frontend/translator.h"
#include "daemon/compiler/ptx/ptx_range.h"
#include "daemon/compiler/ptx/ptx_reader.h"
#include "daemon/compiler/ptx/ptx_state.h"
#include "daemon/compiler/spirv/spirv_hints.h"
#include "daemon/compiler/spirv/spirv_reader.h"
#include "daemon/compiler/spirv/spirv_specialize.h"
#include "daemon/compiler/spirv/spirv_tools.h"
#include "daemon/compiler/spirv/spirv_translate.h"

struct span source_file_content(const Xpud__SourceFile *file)
{
    return file ? span_of(file->content.data, file->content.len) : span_of_text("");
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

/* SPIR-V that lies beside bitcode serves only those who call module_need_spirv. */
static bool depends_on_spirv(const struct portable_module *module)
{
    return module->spirv.size > 0 && module->bitcode.size == 0;
}

static bool take_compiled(struct portable_module *module, struct span content, enum format format,
                          struct failure *failure)
{
    struct span text = span_trim_source(content);
    if (format == FORMAT_PTX)
        return blob_copy(text.start, text.size, &module->ptx, failure);
    bool ok = format == FORMAT_SPIRV
                  ? blob_copy(content.start, content.size, &module->spirv, failure)
                  : bundle_unpack(content, module, failure);
    struct spirv view;
    return ok && (!depends_on_spirv(module) || spirv_open_valid(&module->spirv, &view, failure));
}

bool module_open(struct portable_module *module, struct build_context *build,
                 const Xpud__ModuleSource *source, struct failure *failure)
{
    struct span content = source_file_content(source->main);
    enum format format;
    *module = (struct portable_module){0};
    if (!format_detect(content, &format, failure))
        return false;
    if (format == FORMAT_OPENCL_C)
        return opencl_compile(build, source, &module->bitcode, failure);
    return module_ignore_options(build, source, failure) &&
           take_compiled(module, content, format, failure);
}

bool module_specialize(struct portable_module *module, const Xpud__ModuleSource *source,
                       struct failure *failure)
{
    if (source->n_spec_constants > 0) {
        if (!depends_on_spirv(module))
            return fail(failure, INVALID_ARGUMENT,
                        "it has no specialization constants, because it was not made from SPIR-V");
        blob_fini(&module->ptx);
    }
    return !depends_on_spirv(module) || spirv_specialize(&module->spirv, source->spec_constants,
                                                         source->n_spec_constants, failure);
}

/* For a module that has neither bitcode nor SPIR-V. */
static bool refuse_ptx(const struct portable_module *module, struct failure *failure)
{
    if (module->ptx_convention == PTX_HAND_WRITTEN)
        return fail(failure, UNSUPPORTED, "it is PTX, which runs only on NVIDIA devices");
    return fail(failure, UNSUPPORTED,
                "the bundle has no SPIR-V, and its bitcode is too new for LLVM %d, so it runs only "
                "on NVIDIA devices",
                LLVM_VERSION);
}

bool module_need_spirv(struct portable_module *module, struct build_context *build,
                       enum codegen_linkage linkage, struct failure *failure)
{
    struct spirv view;
    if (module->spirv.size)
        return depends_on_spirv(module) || spirv_open_valid(&module->spirv, &view, failure);
    if (module->bitcode.size == 0)
        return refuse_ptx(module, failure);
    blob_fini(&module->spirv);
    return translate_to_spirv(build, span_of_blob(&module->bitcode), linkage, &module->spirv,
                              failure);
}

static bool clear_signatures(struct portable_module *module, struct failure *failure)
{
    message_free(module->signatures);
    module->signatures = signatures_new(failure);
    return module->signatures != NULL;
}

static bool read_spirv(struct portable_module *module, struct spirv *view, struct failure *failure)
{
    return spirv_open(&module->spirv, view, failure) &&
           spirv_read(view, module->signatures, failure);
}

static bool translate_to_bitcode(struct portable_module *module, struct build_context *build,
                                 struct failure *failure)
{
    struct spirv view;
    if (module->spirv.size == 0)
        return refuse_ptx(module, failure);
    plugin_preload();
    blob_fini(&module->bitcode);
    return read_spirv(module, &view, failure) &&
           spirv_to_bitcode(build, &module->spirv, &module->bitcode, failure);
}

static bool add_host_names(struct portable_module *module, struct failure *failure)
{
    struct spirv view;
    return spirv_open(&module->spirv, &view, failure) &&
           spirv_add_host_names(&view, module->signatures->state, failure);
}

bool module_prepare_bitcode(struct portable_module *module, struct build_context *build,
                            struct failure *failure)
{
    bool is_clangs = module->bitcode.size > 0;
    if (!clear_signatures(module, failure) ||
        (!is_clangs && !translate_to_bitcode(module, build, failure)))
        return false;
    const struct codegen *codegen = plugin_get(failure);
    struct span bitcode = span_of_blob(&module->bitcode);
    return codegen &&
           (!is_clangs || codegen->read_signatures(bitcode, module->signatures, failure)) &&
           codegen->read_state(bitcode, module->signatures, failure) &&
           (is_clangs || add_host_names(module, failure)) &&
           state_add_parameters(module->signatures, failure);
}

/* Our images need our built-in functions, which are no part of code that a driver makes of SPIR-V.
 */
static bool fail_kernels_with_images(Xpud__CompiledModule *list, struct failure *failure)
{
    for (size_t k = 0; k < list->n_kernels; k++) {
        Xpud__Kernel *kernel = list->kernels[k];
        for (size_t i = 0; i < kernel->n_params && !kernel->failure; i++) {
            const Xpud__Param *param = kernel->params[i];
            if (param->kind != XPUD__ARG_KIND__ARG_IMAGE &&
                param->kind != XPUD__ARG_KIND__ARG_SAMPLER)
                continue;
            fail(failure, UNSUPPORTED,
                 "parameter %zu is of type %s, and xpud has no images or samplers on Intel GPUs",
                 i + 1, param->type_name);
            if (!signature_set_failure(kernel, failure, failure))
                return false;
        }
    }
    return true;
}

/* Reads the signatures of code that keeps the SPIR-V's variables to itself. */
static bool read_spirv_with_state(struct portable_module *module, struct failure *failure)
{
    struct spirv view;
    uint64_t state_bytes;
    return clear_signatures(module, failure) && read_spirv(module, &view, failure) &&
           fail_kernels_with_images(module->signatures, failure) &&
           state_measure_spirv(&view, &state_bytes, failure) &&
           state_leave_in_code(module->signatures, state_bytes, failure);
}

bool module_prepare_spirv(struct portable_module *module, struct build_context *build,
                          struct failure *failure)
{
    return module_need_spirv(module, build, CODEGEN_WHOLE, failure) &&
           read_spirv_with_state(module, failure);
}

bool module_prepare_ptx(struct portable_module *module, struct failure *failure)
{
    struct span ptx = span_of_blob(&module->ptx);
    uint64_t state_bytes;
    switch (module->ptx_convention) {
    case PTX_CURRENT:
        return true;
    case PTX_HAND_WRITTEN:
        return clear_signatures(module, failure) && ptx_read(ptx, module->signatures, failure) &&
               ptx_state_measure(ptx, &state_bytes, failure) &&
               state_leave_in_code(module->signatures, state_bytes, failure);
    default:
        if (!read_spirv_with_state(module, failure))
            return false;
        ptx_range_mark(ptx, module->signatures);
        return true;
    }
}
