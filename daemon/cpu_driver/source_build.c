#include "daemon/cpu_driver/source_build.h"

#include <string.h>

#include "daemon/code/spirv.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/tools/compile.h"
#include "daemon/tools/compile.pb-c.h"
#include "daemon/tools/scratch.h"
#include "proto/base/prefix.h"
#include "proto/base/text.h"
#include "proto/limits.h"

/* The specification's -ze-opt flags are hints or describe GPU addressing: none changes a result. */
static bool check_flags(const char *flags, struct failure *failure)
{
    static const char accepted[] = "-ze-opt-";
    for (flags += strspn(flags, " "); *flags; flags += strspn(flags, " ")) {
        size_t length = strcspn(flags, " ");
        if (strncmp(flags, accepted, strlen(accepted)) != 0)
            return fail(failure, BUILD_FAILED, "the build flag '%.*s' is not supported",
                        (int)length, flags);
        flags += length;
    }
    return true;
}

static bool check_spirv(struct span spirv, struct failure *failure)
{
    uint32_t magic = 0;
    if (spirv.size >= sizeof magic)
        memcpy(&magic, spirv.start, sizeof magic);
    return magic == SpvMagicNumber || fail(failure, BUILD_FAILED, "the module is not SPIR-V");
}

/* The cache is a temporary folder, since the driver has no place of its own. */
static bool run_compiler(const Xpud__ModuleSource *source, struct compile_files *files,
                         struct failure *failure)
{
    char program[PATH_MAX];
    struct scratch cache;
    files->source = memfd_from_message("xpud-source", &source->base, failure);
    if (files->source < 0 || !prefix_path(COMPILE_PROGRAM, program, failure) ||
        !scratch_init(&cache, failure))
        return false;
    struct short_text uuid = text_uuid(device_uuid.id);
    const char *const argv[] = {
        program, "--driver",    "cpu",      "--device", uuid.text, "--device-version",
        "0",     "--cache-dir", cache.path, NULL};
    bool ok = compile_run(argv, files, failure);
    scratch_fini(&cache);
    return ok;
}

static bool read_result(int fd, char **log, struct failure *failure)
{
    Xpud__CompileResult *result =
        file_read_message(fd, &xpud__compile_result__descriptor, LIMIT_REPLY_BYTES, failure);
    bool ok = result && !result->failure;
    if (result && result->log[0])
        *log = strdup(result->log);
    if (result && result->failure)
        failure_from_message(failure, result->failure);
    message_free(result);
    return ok;
}

static bool check_module(const Xpud__CompiledModule *module, struct failure *failure)
{
    for (size_t i = 0; i < module->n_kernels; i++) {
        if (module->kernels[i]->failure) {
            failure_from_message(failure, module->kernels[i]->failure);
            return false;
        }
    }
    return !module->state ||
           fail(failure, BUILD_FAILED, "only xpud can load a module with program-scope variables");
}

static bool read_image(int fd, struct blob *native, struct failure *failure)
{
    Xpud__CompiledModule *module =
        file_read_message(fd, &xpud__compiled_module__descriptor, LIMIT_COMPILED_BYTES, failure);
    bool ok = module && check_module(module, failure) &&
              blob_copy(module->image.data, module->image.len, native, failure);
    message_free(module);
    return ok;
}

bool source_build(const Xpud__ModuleSource *source, struct blob *native, char **log,
                  struct failure *failure)
{
    struct compile_files files = {-1, -1, -1};
    bool ok = run_compiler(source, &files, failure) && read_result(files.result, log, failure) &&
              read_image(files.output, native, failure);
    compile_files_close(&files);
    return ok;
}

bool source_build_spirv(struct span spirv, const char *flags, struct blob *native, char **log,
                        struct failure *failure)
{
    Xpud__SourceFile file = XPUD__SOURCE_FILE__INIT;
    Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
    file.content = (ProtobufCBinaryData){spirv.size, (uint8_t *)spirv.start};
    source.main = &file;
    return check_flags(flags ? flags : "", failure) && check_spirv(spirv, failure) &&
           source_build(&source, native, log, failure);
}
