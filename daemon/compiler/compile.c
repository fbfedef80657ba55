#include "daemon/compiler/compile.h"

#include <stdlib.h>

#include "daemon/backend/driver.h"
#include "daemon/compiler/bundle.h"
#include "daemon/compiler/cache.h"
#include "daemon/compiler/format.h"
#include "daemon/compiler/link.h"
#include "daemon/compiler/module.h"
#include "daemon/compiler/ptx/ptx_stamp.h"
#include "daemon/compiler/spirv/spirv_tools.h"
#include "daemon/compiler/toolchain.h"
#include "proto/base/prefix.h"
#include "proto/base/text.h"

#define BUILTIN_BUNDLE "share/xpud/builtin.xpb"

/* A ModuleSource with a main file, which for `builtin` is the bundle that comes with xpud. */
struct input {
    Xpud__ModuleSource source;
    Xpud__SourceFile main;
    struct blob builtin;
};

static bool input_init(struct input *input, const Xpud__ModuleSource *source,
                       struct failure *failure)
{
    *input = (struct input){XPUD__MODULE_SOURCE__INIT, XPUD__SOURCE_FILE__INIT, {0}};
    if (!source->builtin)
        input->source = *source;
    if (!input->source.main)
        input->source.main = &input->main;
    if (!source->builtin)
        return true;

    char path[PATH_MAX];
    if (!prefix_path(BUILTIN_BUNDLE, path, failure) ||
        !file_read(path, LIMIT_MODULE_BYTES, &input->builtin, failure)) {
        failure_prefix(failure, "the built-in kernels are missing");
        return false;
    }
    input->main.content = (ProtobufCBinaryData){input->builtin.size, input->builtin.data};
    return true;
}

/* The bundle is still of use on the other devices, so only our own troubles are failures. */
static bool add_ptx_if_possible(struct portable_module *module, struct build_context *build,
                                struct failure *failure)
{
    if (module_make_ptx(module, build, failure))
        return true;
    if (failure->code != XPUD__CODE__BUILD_FAILED && failure->code != XPUD__CODE__UNSUPPORTED)
        return false;
    failure_prefix(failure, "the bundle holds SPIR-V alone, and no PTX for NVIDIA devices");
    build_warn(build, failure->message);
    return true;
}

bool compile_bundle(struct build_context *build, const Xpud__ModuleSource *source,
                    struct blob *bundle, struct failure *failure)
{
    struct input input;
    struct portable_module module = {0};
    *bundle = (struct blob){0};
    bool ok = input_init(&input, source, failure) &&
              module_init(&module, build, &input.source, failure) &&
              signatures_check(module.signatures, failure) &&
              add_ptx_if_possible(&module, build, failure) &&
              bundle_pack(&module.spirv, &module.ptx, bundle, failure);
    module_fini(&module);
    blob_fini(&input.builtin);
    return ok;
}

/* NULL if the module cannot be had in the form that the backend takes. */
static const struct blob *backend_input(const struct backend *backend,
                                        struct portable_module *module, struct build_context *build,
                                        struct failure *failure)
{
    if (backend->input == BACKEND_INPUT_PTX) {
        bool made = module_make_ptx(module, build, failure) &&
                    ptx_stamp_add(&module->ptx, module->signatures, failure);
        return made ? &module->ptx : NULL;
    }
    if (module->spirv.size)
        return module_device_spirv(module);
    fail(failure, UNSUPPORTED, "it is PTX, which runs only on NVIDIA devices");
    return NULL;
}

static bool pack_module(const struct portable_module *module, const struct blob *image,
                        struct blob *compiled, struct failure *failure)
{
    Xpud__CompiledModule message = *module->signatures;
    message.image = (ProtobufCBinaryData){image->size, image->data};
    message.portable = (ProtobufCBinaryData){module->spirv.size, module->spirv.data};
    if (protobuf_c_message_get_packed_size(&message.base) > LIMIT_COMPILED_BYTES)
        return fail(failure, LIMIT, "the compiled module is larger than the limit of %u bytes",
                    LIMIT_COMPILED_BYTES);
    return blob_from_message(&message.base, compiled, failure);
}

static bool run_backend(struct portable_module *module, struct build_context *build,
                        const struct compile_target *target, struct blob *compiled,
                        struct failure *failure)
{
    /*
     * The driver's own cache would only repeat ours. In the temporary folder it can be written even
     * if ours cannot, and is removed even if the driver is killed.
     */
    const struct driver *driver = driver_find(target->driver, failure);
    const struct backend *backend =
        driver ? driver_load(driver, build->scratch->path, failure) : NULL;
    const struct blob *input = backend ? backend_input(backend, module, build, failure) : NULL;
    if (!input)
        return false;

    struct blob image = {0};
    char *log = NULL;
    bool ok = backend->compile(target->device, input, &image, &log, failure) &&
              pack_module(module, &image, compiled, failure);
    if (log)
        build_log(build, span_of_text(log));
    free(log);
    blob_fini(&image);
    return ok;
}

/* ---- The cache's first level, from OpenCL C to SPIR-V ---- */

/* NULL on failure. */
static const char *toolchain_of(struct build_context *build, struct failure *failure)
{
    bool known = build->toolchain.data || toolchain_describe(&build->toolchain, failure);
    return known ? (const char *)build->toolchain.data : NULL;
}

/* With what was logged from `log_start` on. */
static void store(const struct cache *cache, const struct cache_key *key, const struct blob *result,
                  struct build_context *build, size_t log_start)
{
    struct span log = span_of_text(build_log_text(build));
    span_take(&log, log_start);
    if (!build->log.failed)
        cache_store(cache, key, result, log);
}

static bool make_spirv(struct build_context *build, const Xpud__ModuleSource *source,
                       enum linkage linkage, const char *cache_dir, struct blob *spirv,
                       bool *cached, struct failure *failure)
{
    const struct cache cache = {cache_dir, "spirv", CACHE_LIMIT_SPIRV_BYTES, CACHE_LIMIT_FILES};
    const char *toolchain = toolchain_of(build, failure);
    if (!toolchain)
        return false;
    struct cache_key key = cache_key(
        source, (const char *[]){toolchain, linkage == LINKAGE_WHOLE ? "whole" : "object", NULL});
    *cached = cache_load(&cache, &key, spirv, &build->log);
    if (*cached)
        return true;
    if (!module_compile_source(build, source, linkage, spirv, failure))
        return false;
    store(&cache, &key, spirv, build, 0);
    return true;
}

static bool is_blank(struct span content)
{
    struct span text = span_trim_source(content);
    span_take_while(&text, char_is_space);
    return text.size == 0;
}

static bool compile_object(struct build_context *build, const Xpud__ModuleSource *source,
                           const char *cache_dir, struct blob *spirv, struct failure *failure)
{
    struct span content = module_source_content(source);
    enum format format = FORMAT_OPENCL_C;
    struct spirv view;
    bool cached;
    if (!is_blank(content) && !format_detect(content, &format, failure))
        return false;
    if (format == FORMAT_OPENCL_C)
        return make_spirv(build, source, LINKAGE_OBJECT, cache_dir, spirv, &cached, failure);
    if (format != FORMAT_SPIRV)
        return fail(failure, BAD_MODULE, "it is PTX or a bundle, which can only be loaded");
    return module_ignore_options(build, source, failure) &&
           blob_copy(content.start, content.size, spirv, failure) &&
           spirv_open_valid(spirv, &view, failure);
}

bool compile_binary(struct build_context *build, const Xpud__ModuleSource *source,
                    const char *cache_dir, struct blob *spirv, struct failure *failure)
{
    *spirv = (struct blob){0};
    if (source->n_objects > 0)
        return link_objects(source->objects, source->n_objects, spirv, failure);
    if (!source->main)
        return fail(failure, INVALID_ARGUMENT, "there is nothing to compile or link");
    return compile_object(build, source, cache_dir, spirv, failure);
}

/* ---- The second level, from any other format to a device's code ---- */

/* `is_ours` says that `content` is the first level's SPIR-V, which needs no second validation. */
static bool make_device_code(struct build_context *build, struct span content, bool is_ours,
                             const struct compile_target *target, struct blob *compiled,
                             bool *cached, struct failure *failure)
{
    Xpud__SourceFile file = XPUD__SOURCE_FILE__INIT;
    Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
    file.content = (ProtobufCBinaryData){content.size, (uint8_t *)content.start};
    source.main = &file;
    const struct cache cache = {target->cache_dir, "modules", CACHE_LIMIT_BYTES, CACHE_LIMIT_FILES};
    struct short_text device = text_uuid(target->device);
    const char *toolchain = toolchain_of(build, failure);
    if (!toolchain)
        return false;
    struct cache_key key =
        cache_key(&source, (const char *[]){toolchain, target->driver, device.text,
                                            target->device_version, NULL});
    *cached = cache_load(&cache, &key, compiled, &build->log);
    if (*cached)
        return true;

    size_t log_start = build->log.blob.size;
    struct portable_module module;
    bool ok = is_ours ? module_init_from_spirv(&module, content, failure)
                      : module_init(&module, build, &source, failure);
    ok = ok && run_backend(&module, build, target, compiled, failure);
    module_fini(&module);
    if (ok)
        store(&cache, &key, compiled, build, log_start);
    return ok;
}

static bool compile_in_levels(struct build_context *build, const Xpud__ModuleSource *source,
                              const struct compile_target *target, struct blob *compiled,
                              bool *cached, struct failure *failure)
{
    enum format format;
    if (!format_detect(module_source_content(source), &format, failure))
        return false;
    if (format != FORMAT_OPENCL_C)
        return module_ignore_options(build, source, failure) &&
               make_device_code(build, module_source_content(source), false, target, compiled,
                                cached, failure);

    struct blob spirv = {0};
    bool spirv_cached = false;
    bool ok = make_spirv(build, source, LINKAGE_WHOLE, target->cache_dir, &spirv, &spirv_cached,
                         failure) &&
              make_device_code(build, span_of(spirv.data, spirv.size), true, target, compiled,
                               cached, failure);
    *cached = *cached && spirv_cached;
    blob_fini(&spirv);
    return ok;
}

static bool describe(const struct blob *compiled, Xpud__CompileResult *result,
                     struct failure *failure)
{
    Xpud__CompiledModule *module =
        xpud__compiled_module__unpack(NULL, compiled->size, compiled->data);
    if (!module)
        return fail_no_memory(failure);
    result->portable_offset = module->portable.len ? compiled->size - module->portable.len : 0;
    result->portable_is_spirv = module->portable.len > 0;
    result->state_bytes = module->state ? module->state->bytes : 0;
    result->state_in_code = module->state && module->state->in_code;
    message_free(module);
    return true;
}

bool compile_for_device(struct build_context *build, const Xpud__ModuleSource *source,
                        const struct compile_target *target, struct blob *compiled,
                        Xpud__CompileResult *result, struct failure *failure)
{
    struct input input;
    bool cached = false;
    *compiled = (struct blob){0};
    bool ok = input_init(&input, source, failure) &&
              compile_in_levels(build, &input.source, target, compiled, &cached, failure) &&
              describe(compiled, result, failure);
    result->cached = cached;
    blob_fini(&input.builtin);
    return ok;
}
