#include "daemon/compiler/compile.h"

#include <stdlib.h>

#include "daemon/common/driver.h"
#include "daemon/compiler/bundle.h"
#include "daemon/compiler/cache.h"
#include "daemon/compiler/module.h"
#include "proto/prefix.h"
#include "proto/text.h"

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
static bool add_ptx_if_possible(struct module *module, struct build *build, struct failure *failure)
{
    if (module_make_ptx(module, build, failure))
        return true;
    if (failure->code != XPUD__CODE__BUILD_FAILED && failure->code != XPUD__CODE__UNSUPPORTED)
        return false;
    failure_prefix(failure, "the bundle holds SPIR-V alone, and no PTX for NVIDIA devices");
    build_warn(build, failure->message);
    return true;
}

bool compile_bundle(struct build *build, const Xpud__ModuleSource *source, struct blob *bundle,
                    struct failure *failure)
{
    struct input input;
    struct module module = {0};
    *bundle = (struct blob){0};
    bool ok = input_init(&input, source, failure) &&
              module_init(&module, build, &input.source, failure) &&
              add_ptx_if_possible(&module, build, failure) &&
              bundle_pack(&module.spirv, &module.ptx, bundle, failure);
    module_fini(&module);
    blob_fini(&input.builtin);
    return ok;
}

/* NULL if the module cannot be had in the form that the backend takes. */
static const struct blob *backend_input(const struct backend *backend, struct module *module,
                                        struct build *build, struct failure *failure)
{
    if (backend->input == BACKEND_INPUT_PTX)
        return module_make_ptx(module, build, failure) ? &module->ptx : NULL;
    if (module->spirv.size)
        return &module->spirv;
    fail(failure, UNSUPPORTED, "it is PTX, which runs only on NVIDIA devices");
    return NULL;
}

static bool pack_module(const struct module *module, const struct blob *image,
                        struct blob *compiled, struct failure *failure)
{
    Xpud__CompiledModule message = *module->signatures;
    message.image = (ProtobufCBinaryData){image->size, image->data};
    if (protobuf_c_message_get_packed_size(&message.base) > LIMIT_COMPILED_BYTES)
        return fail(failure, LIMIT, "the compiled module is larger than the limit of %u bytes",
                    LIMIT_COMPILED_BYTES);
    return blob_from_message(&message.base, compiled, failure);
}

static bool run_backend(struct module *module, struct build *build,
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

static bool compile_unless_cached(struct build *build, const Xpud__ModuleSource *source,
                                  const struct compile_target *target, struct blob *compiled,
                                  bool *cached, struct failure *failure)
{
    const struct cache cache = {target->cache_dir, CACHE_LIMIT_BYTES, CACHE_LIMIT_FILES};
    struct short_text device = text_uuid(target->device);
    struct cache_key key = cache_key(
        source, (const char *[]){target->driver, device.text, target->device_version, NULL});
    *cached = cache_load(&cache, &key, compiled, &build->log);
    if (*cached)
        return true;

    struct module module;
    bool ok = module_init(&module, build, source, failure) &&
              run_backend(&module, build, target, compiled, failure);
    module_fini(&module);
    if (ok && !build->log.failed)
        cache_store(&cache, &key, compiled, span_of_text(build_log_text(build)));
    return ok;
}

bool compile_for_device(struct build *build, const Xpud__ModuleSource *source,
                        const struct compile_target *target, struct blob *compiled, bool *cached,
                        struct failure *failure)
{
    struct input input;
    *compiled = (struct blob){0};
    *cached = false;
    bool ok = input_init(&input, source, failure) &&
              compile_unless_cached(build, &input.source, target, compiled, cached, failure);
    blob_fini(&input.builtin);
    return ok;
}
