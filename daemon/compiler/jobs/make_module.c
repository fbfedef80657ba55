#include "daemon/compiler/jobs/make_module.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/backend/driver.h"
#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/forms/format.h"
#include "daemon/compiler/forms/module.h"
#include "daemon/compiler/frontend/plugin.h"
#include "daemon/compiler/jobs/cached_step.h"
#include "daemon/compiler/jobs/generate.h"
#include "daemon/compiler/jobs/make_binary.h"
#include "daemon/compiler/spirv/spirv_translate.h"
#include "daemon/demangle/demangle.h"
#include "proto/base/prefix.h"
#include "proto/base/util.h"

#define BUILTIN_BUNDLE "share/xpud/builtin.xpb"

/* A module on its way from a compiled format to a device. */
struct device_job {
    struct build_context *build;
    bool lazy;
    struct portable_module module;
    struct blob portable; /* what CompiledModule.portable will hold */
    bool portable_has_bitcode;
    struct blob image;
};

/* A finish_code_fn. The CPU's driver has nothing to compile, and is never loaded here. */
static bool compile_with_driver(struct build_context *build, const struct blob *code,
                                struct blob *image, struct failure *failure)
{
    /* Loading a driver changes the environment, which the thread that loads LLVM may read. */
    plugin_wait();
    /*
     * The driver's own cache would only repeat ours. In the temporary folder it can be written even
     * if ours cannot, and is removed even if the driver is killed.
     */
    const struct driver *driver = driver_find(build->device.driver, failure);
    const struct backend *backend =
        driver ? driver_load(driver, build->scratch->path, failure) : NULL;
    if (!backend)
        return false;
    char *log = NULL;
    bool ok = backend->compile(build->device.uuid, code, image, &log, failure);
    if (log)
        build_log(build, span_of_text(log));
    free(log);
    return ok;
}

static bool generate_for_device(struct build_context *build, struct span bitcode,
                                const Xpud__CompiledModule *signatures, struct blob *image,
                                struct failure *failure)
{
    bool is_cpu = build->device.kind == DEVICE_CPU;
    const struct generate_request request = {
        .target = is_cpu ? CODEGEN_TARGET_CPU : CODEGEN_TARGET_NVPTX,
        .bitcode = bitcode,
        .signatures = signatures,
        .finish = is_cpu ? NULL : compile_with_driver,
    };
    return generate_image(build, &request, image, failure);
}

static bool build_from_bitcode(struct device_job *job, bool lazy, struct failure *failure)
{
    struct portable_module *module = &job->module;
    if (!module_prepare_bitcode(module, job->build, failure))
        return false;
    /* A module's only kernel will be needed, and making it now saves a process. */
    if (lazy && module->signatures->n_kernels != 1)
        return true;
    return generate_for_device(job->build, span_of_blob(&module->bitcode), module->signatures,
                               &job->image, failure);
}

/* `signatures` may be NULL. */
static size_t count_failed(const Xpud__CompiledModule *signatures)
{
    size_t count = 0;
    for (size_t i = 0; signatures && i < signatures->n_kernels; i++)
        count += signatures->kernels[i]->failure != NULL;
    return count;
}

/* Generates the code again. If that leaves out more kernels than the bundle did, nothing changes.
 */
static bool try_to_replace_ptx(struct device_job *job)
{
    struct portable_module *module = &job->module;
    Xpud__CompiledModule *bundled = module->signatures;
    size_t log_size = job->build->log.blob.size;
    struct failure ignored;
    module->signatures = NULL;
    if (build_from_bitcode(job, false, &ignored) &&
        count_failed(module->signatures) <= count_failed(bundled)) {
        message_free(bundled);
        return true;
    }
    message_free(module->signatures);
    module->signatures = bundled;
    blob_fini(&job->image);
    build_cut_log(job->build, log_size);
    return false;
}

/*
 * PTX of xpud 0.2.0 has no start stamps, and its state does not survive a fault. Newer PTX may lack
 * a kernel only because a tool was missing where the bundle was built.
 */
static bool build_from_ptx(struct device_job *job, struct failure *failure)
{
    struct portable_module *module = &job->module;
    bool is_old = module->ptx_convention == PTX_PLAIN || module->ptx_convention == PTX_WITH_RANGE;
    if ((is_old || count_failed(module->signatures) > 0) && try_to_replace_ptx(job))
        return true;
    return module_prepare_ptx(module, failure) &&
           compile_with_driver(job->build, &module->ptx, &job->image, failure);
}

static bool build_image(struct device_job *job, struct failure *failure)
{
    struct portable_module *module = &job->module;
    if (job->build->device.kind == DEVICE_INTEL)
        return module_prepare_spirv(module, job->build, failure) &&
               spirv_prepare_for_intel(&module->spirv, failure) &&
               compile_with_driver(job->build, &module->spirv, &job->image, failure);
    if (job->build->device.kind == DEVICE_NVIDIA && module->ptx.size)
        return build_from_ptx(job, failure);
    return build_from_bitcode(job, job->lazy, failure);
}

/* Comes before specialization, so that a load of the portable form can choose other values. */
static bool keep_portable_form(struct device_job *job, struct span content, struct failure *failure)
{
    job->portable_has_bitcode = job->module.bitcode.size > 0;
    struct span form = job->portable_has_bitcode ? content : span_of_blob(&job->module.spirv);
    return blob_copy(form.start, form.size, &job->portable, failure);
}

static bool pack(const Xpud__CompiledModule *module, struct blob *compiled, struct failure *failure)
{
    if (protobuf_c_message_get_packed_size(&module->base) > LIMIT_COMPILED_BYTES)
        return fail(failure, LIMIT, "the compiled module is larger than the limit of %u bytes",
                    LIMIT_COMPILED_BYTES);
    return blob_from_message(&module->base, compiled, failure);
}

static bool add_readable_names(Xpud__CompiledModule *signatures, struct failure *failure)
{
    for (size_t i = 0; i < signatures->n_kernels; i++) {
        Xpud__Kernel *kernel = signatures->kernels[i];
        struct readable_name name;
        if (!demangle_kernel(kernel->name, &name))
            continue;
        char *copy = strdup(name.text);
        if (!copy)
            return fail_no_memory(failure);
        kernel->readable_name = copy;
    }
    return true;
}

static bool pack_job(const struct device_job *job, struct cache_key *key, struct blob *compiled,
                     struct failure *failure)
{
    Xpud__CompiledModule message = *job->module.signatures;
    message.image = (ProtobufCBinaryData){job->image.size, job->image.data};
    message.portable = (ProtobufCBinaryData){job->portable.size, job->portable.data};
    if (job->image.size == 0)
        message.cache_key = key->name;
    if (job->image.size == 0 && !job->portable_has_bitcode)
        message.bitcode = (ProtobufCBinaryData){job->module.bitcode.size, job->module.bitcode.data};
    return pack(&message, compiled, failure);
}

/* The source's main file is SPIR-V, PTX or a bundle. */
static bool make_from_compiled(struct build_context *build, const Xpud__ModuleSource *source,
                               bool lazy, struct blob *compiled, struct failure *failure)
{
    struct cached_step whole;
    if (!cached_step_init(&whole, build, CACHED_DEVICE_CODE, &source->base, "whole", failure))
        return false;
    if (cached_step_load(&whole, compiled))
        return true;
    struct cached_step partial;
    if (!cached_step_init(&partial, build, CACHED_DEVICE_CODE, NULL, whole.key.name, failure))
        return false;
    if (lazy && cached_step_load(&partial, compiled))
        return true;

    struct device_job job = {.build = build, .lazy = lazy};
    bool ok = cached_step_begin(&whole, failure) &&
              module_open(&job.module, build, source, failure) &&
              keep_portable_form(&job, source_file_content(source->main), failure) &&
              module_specialize(&job.module, source, failure) && build_image(&job, failure) &&
              add_readable_names(job.module.signatures, failure) &&
              pack_job(&job, &partial.key, compiled, failure);
    if (ok)
        cached_step_store(job.image.size ? &whole : &partial, compiled);
    portable_module_fini(&job.module);
    blob_fini(&job.portable);
    blob_fini(&job.image);
    return ok;
}

static bool read_builtin(struct blob *bundle, struct failure *failure)
{
    char path[PATH_MAX];
    if (prefix_path(BUILTIN_BUNDLE, path, failure) &&
        file_read(path, LIMIT_MODULE_BYTES, bundle, failure))
        return true;
    failure_prefix(failure, "the built-in kernels are missing");
    return false;
}

/*
 * Gives the module in a compiled format. `made` holds it, unless the source did. Paths, and options
 * that leave the bitcode as it is, do not reach the keys of device code.
 */
static bool find_compiled(struct build_context *build, const Xpud__ModuleSource *source,
                          struct blob *made, struct span *content, struct failure *failure)
{
    enum format format = FORMAT_BUNDLE;
    *content = source_file_content(source->main);
    if (!source->builtin && !format_detect(*content, &format, failure))
        return false;
    if (!source->builtin && format != FORMAT_OPENCL_C)
        return module_ignore_options(build, source, failure);
    bool ok = source->builtin ? read_builtin(made, failure)
                              : make_bitcode_for_device(build, source, made, failure);
    *content = span_of_blob(made);
    return ok;
}

bool make_module(struct build_context *build, const Xpud__ModuleSource *source, bool lazy,
                 struct blob *compiled, struct failure *failure)
{
    struct blob made = {0};
    struct span content;
    *compiled = (struct blob){0};
    bool ok = find_compiled(build, source, &made, &content, failure);
    if (ok) {
        Xpud__SourceFile file = XPUD__SOURCE_FILE__INIT;
        Xpud__ModuleSource essentials = XPUD__MODULE_SOURCE__INIT;
        file.content = (ProtobufCBinaryData){content.size, (uint8_t *)content.start};
        essentials.main = &file;
        essentials.spec_constants = source->spec_constants;
        essentials.n_spec_constants = source->n_spec_constants;
        ok = make_from_compiled(build, &essentials, lazy, compiled, failure);
    }
    blob_fini(&made);
    return ok;
}

/* ---- The kernels of a lazy module ---- */

/* The code of a batch is cached under its first kernel. */
static bool batch_step_init(struct cached_step *step, struct build_context *build,
                            const Xpud__CompiledModule *module, uint32_t first,
                            struct failure *failure)
{
    return cached_step_init(step, build, CACHED_DEVICE_CODE, &module->kernels[first]->base,
                            module->cache_key, failure);
}

/* On a hit, gives the packed CompiledModule and the kernels that it has. It logs nothing. */
static bool load_batch(const struct cached_step *step, struct blob *compiled,
                       struct kernel_batch *batch)
{
    if (!cached_step_load(step, compiled))
        return false;
    build_cut_log(step->build, step->log_start);
    Xpud__CompiledModule *module =
        xpud__compiled_module__unpack(NULL, compiled->size, compiled->data);
    bool valid =
        module && module->n_kernel_indexes > 0 && module->n_kernel_indexes <= COMPILE_BATCH_KERNELS;
    *batch = (struct kernel_batch){0};
    for (size_t i = 0; valid && i < module->n_kernel_indexes; i++)
        batch->indexes[batch->count++] = module->kernel_indexes[i];
    message_free(module);
    if (!valid)
        blob_fini(compiled);
    return valid;
}

static bool generate_batch(struct build_context *build, const Xpud__CompiledModule *module,
                           const struct kernel_batch *batch, struct blob *compiled,
                           struct failure *failure)
{
    Xpud__Kernel *kernels[COMPILE_BATCH_KERNELS];
    for (uint32_t i = 0; i < batch->count; i++)
        kernels[i] = module->kernels[batch->indexes[i]];
    Xpud__CompiledModule message = XPUD__COMPILED_MODULE__INIT;
    message.kernels = kernels;
    message.kernel_indexes = (uint32_t *)batch->indexes;
    message.n_kernels = message.n_kernel_indexes = batch->count;
    message.state = module->state;
    struct portable_module forms = {0};
    struct blob image = {0};
    struct span bitcode = span_of(module->bitcode.data, module->bitcode.len);
    bool ok = true;
    if (bitcode.size == 0) {
        ok = bundle_unpack(span_of(module->portable.data, module->portable.len), &forms, failure);
        bitcode = span_of_blob(&forms.bitcode);
    }
    ok = ok && generate_for_device(build, bitcode, &message, &image, failure);
    message.state = NULL;
    message.image = (ProtobufCBinaryData){image.size, image.data};
    ok = ok && pack(&message, compiled, failure);
    portable_module_fini(&forms);
    blob_fini(&image);
    return ok;
}

bool make_kernels(struct build_context *build, const Xpud__CompiledModule *module,
                  const struct kernel_batch *batch, struct blob *compiled, struct failure *failure)
{
    *compiled = (struct blob){0};
    if (!module->cache_key[0] || build->device.kind == DEVICE_INTEL)
        return fail(failure, INVALID_ARGUMENT, "the module's kernels are not made one by one");
    for (uint32_t i = 0; i < batch->count; i++) {
        if (batch->indexes[i] >= module->n_kernels)
            return fail(failure, NOT_FOUND, "the module has no kernel %u", batch->indexes[i]);
    }
    struct cached_step step;
    struct kernel_batch cached;
    if (!batch_step_init(&step, build, module, batch->indexes[0], failure))
        return false;
    if (load_batch(&step, compiled, &cached) && cached.count == batch->count &&
        memcmp(cached.indexes, batch->indexes, batch->count * sizeof *batch->indexes) == 0)
        return true;
    blob_fini(compiled);
    if (!cached_step_begin(&step, failure) ||
        !generate_batch(build, module, batch, compiled, failure))
        return false;
    cached_step_store(&step, compiled);
    return true;
}

/* Marks the batch's kernels as `taken`, unless one of them is taken already or does not exist. */
static bool take_kernels(const struct kernel_batch *batch, bool *taken, size_t kernel_count)
{
    for (uint32_t i = 0; i < batch->count; i++) {
        if (batch->indexes[i] >= kernel_count || taken[batch->indexes[i]])
            return false;
    }
    for (uint32_t i = 0; i < batch->count; i++)
        taken[batch->indexes[i]] = true;
    return true;
}

void cached_batches_find(struct cached_batches *found, struct build_context *build,
                         const Xpud__CompiledModule *module)
{
    bool taken[LIMIT_KERNELS] = {0};
    const size_t kernel_count = MIN(module->n_kernels, LIMIT_KERNELS);
    size_t room = COMPILE_CACHED_CODE_BYTES;
    for (uint32_t i = 0; i < kernel_count && found->count < COMPILE_CACHED_CODE_COUNT; i++) {
        struct kernel_batch *batch = &found->batches[found->count];
        struct cached_step step;
        struct failure ignored;
        struct blob code;
        if (taken[i] || !batch_step_init(&step, build, module, i, &ignored) ||
            !load_batch(&step, &code, batch))
            continue;
        if (code.size > room) {
            blob_fini(&code);
            return;
        }
        if (!take_kernels(batch, taken, kernel_count)) {
            blob_fini(&code);
            continue;
        }
        room -= code.size;
        Xpud__CachedCode *message = &found->messages[found->count];
        xpud__cached_code__init(message);
        message->kernels = batch->indexes;
        message->n_kernels = batch->count;
        message->module = (ProtobufCBinaryData){code.size, code.data};
        found->list[found->count++] = message;
    }
}

void cached_batches_fini(struct cached_batches *found)
{
    for (size_t i = 0; i < found->count; i++)
        free(found->messages[i].module.data);
}
