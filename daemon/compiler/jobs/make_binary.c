#include "daemon/compiler/jobs/make_binary.h"

#include <stdlib.h>

#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/forms/format.h"
#include "daemon/compiler/forms/module.h"
#include "daemon/compiler/frontend/opencl.h"
#include "daemon/compiler/frontend/plugin.h"
#include "daemon/compiler/jobs/cached_step.h"
#include "daemon/compiler/link/link.h"
#include "daemon/compiler/link/link_input.h"

struct link_job {
    Xpud__SourceFile *const *files;
    struct portable_module *objects; /* one for each file */
    size_t count;
};

static bool is_blank(struct span content)
{
    struct span text = span_trim_source(content);
    span_take_while(&text, char_is_space);
    return text.size == 0;
}

static bool open_main(struct build_context *build, const Xpud__ModuleSource *source,
                      struct portable_module *module, struct failure *failure)
{
    if (!source->main)
        return fail(failure, INVALID_ARGUMENT, "there is nothing to compile or link");
    if (is_blank(source_file_content(source->main)))
        return opencl_compile(build, source, &module->bitcode, failure);
    return module_open(module, build, source, failure) &&
           (module->ptx.size == 0 ||
            fail(failure, BAD_MODULE, "it is PTX or a bundle, which can only be loaded"));
}

/* An object is SPIR-V, or a bundle that holds only bitcode. SPIR-V is validated by its linker. */
static bool open_object(struct span content, struct portable_module *object,
                        struct failure *failure)
{
    enum format format;
    if (!format_detect(content, &format, failure))
        return false;
    if (format == FORMAT_SPIRV)
        return true;
    if (format == FORMAT_BUNDLE && !bundle_unpack(content, object, failure))
        return false;
    return (object->bitcode.size && !object->spirv.size && !object->ptx.size) ||
           fail(failure, BAD_MODULE,
                "it is not SPIR-V or a compiled object, and nothing else can be linked");
}

static bool link_bitcode(const struct link_job *job, struct blob *linked, struct failure *failure)
{
    struct codegen_object objects[LINK_MAX_OBJECTS];
    for (size_t i = 0; i < job->count; i++)
        objects[i] =
            (struct codegen_object){job->files[i]->path, span_of_blob(&job->objects[i].bitcode)};
    const struct codegen *codegen = plugin_get(failure);
    return codegen && codegen->link(objects, job->count, linked, failure);
}

static bool link_as_spirv(struct build_context *build, const struct link_job *job,
                          struct blob *linked, struct failure *failure)
{
    Xpud__SourceFile files[LINK_MAX_OBJECTS];
    Xpud__SourceFile *list[LINK_MAX_OBJECTS];
    for (size_t i = 0; i < job->count; i++) {
        struct portable_module *object = &job->objects[i];
        files[i] = *job->files[i];
        list[i] = &files[i];
        if (object->bitcode.size == 0)
            continue;
        if (!module_need_spirv(object, build, CODEGEN_OBJECT, failure)) {
            failure_prefix(failure, "%.200s", files[i].path);
            return false;
        }
        files[i].content = (ProtobufCBinaryData){object->spirv.size, object->spirv.data};
    }
    return link_objects(list, job->count, linked, failure);
}

static bool run_link(struct build_context *build, const struct link_job *job,
                     struct portable_module *linked, struct failure *failure)
{
    bool all_bitcode = true;
    for (size_t i = 0; i < job->count; i++) {
        if (!open_object(source_file_content(job->files[i]), &job->objects[i], failure)) {
            failure_prefix(failure, "%.200s", job->files[i]->path);
            return false;
        }
        all_bitcode &= job->objects[i].bitcode.size > 0;
    }
    return all_bitcode ? link_bitcode(job, &linked->bitcode, failure)
                       : link_as_spirv(build, job, &linked->spirv, failure);
}

static bool link_source(struct build_context *build, const Xpud__ModuleSource *source,
                        struct portable_module *linked, struct failure *failure)
{
    if (source->n_objects > LINK_MAX_OBJECTS)
        return fail(failure, LIMIT, "there are %zu objects, and the limit is %d", source->n_objects,
                    LINK_MAX_OBJECTS);
    const struct link_job job = {source->objects, calloc(source->n_objects, sizeof *job.objects),
                                 source->n_objects};
    if (!job.objects)
        return fail_no_memory(failure);
    bool ok = run_link(build, &job, linked, failure);
    for (size_t i = 0; i < job.count; i++)
        portable_module_fini(&job.objects[i]);
    free(job.objects);
    return ok;
}

static bool take_spirv(struct portable_module *module, struct build_context *build,
                       enum codegen_linkage linkage, struct blob *spirv, struct failure *failure)
{
    return module_need_spirv(module, build, linkage, failure) &&
           blob_copy(module->spirv.data, module->spirv.size, spirv, failure);
}

static bool compile_or_link(struct build_context *build, const Xpud__ModuleSource *source,
                            enum binary_form form, struct blob *binary, struct failure *failure)
{
    struct portable_module module = {0};
    bool ok = source->n_objects > 0 ? link_source(build, source, &module, failure)
                                    : open_main(build, source, &module, failure);
    if (ok && form == BINARY_PORTABLE && module.bitcode.size)
        ok = bundle_pack(&module, binary, failure);
    else if (ok)
        ok = take_spirv(&module, build, CODEGEN_OBJECT, binary, failure);
    portable_module_fini(&module);
    return ok;
}

static bool make_cached(struct build_context *build, const Xpud__ModuleSource *source,
                        enum binary_form form, bool needs_llvm, struct blob *binary,
                        struct failure *failure)
{
    struct cached_step step;
    *binary = (struct blob){0};
    if (!cached_step_init(&step, build, CACHED_PORTABLE, &source->base,
                          form == BINARY_SPIRV ? "spirv" : "portable", failure))
        return false;
    if (cached_step_load(&step, binary))
        return true;
    if (!cached_step_begin(&step, failure))
        return false;
    if (needs_llvm)
        plugin_preload();
    if (!compile_or_link(build, source, form, binary, failure))
        return false;
    cached_step_store(&step, binary);
    return true;
}

bool make_binary(struct build_context *build, const Xpud__ModuleSource *source,
                 enum binary_form form, struct blob *binary, struct failure *failure)
{
    bool translates = form == BINARY_SPIRV && source->n_objects == 0 &&
                      !format_is_spirv(source_file_content(source->main));
    return make_cached(build, source, form, translates, binary, failure);
}

bool make_bitcode_for_device(struct build_context *build, const Xpud__ModuleSource *source,
                             struct blob *bundle, struct failure *failure)
{
    Xpud__ModuleSource alone = *source;
    alone.n_objects = 0;
    return make_cached(build, &alone, BINARY_PORTABLE, true, bundle, failure);
}

bool make_binary_of_module(struct build_context *build, const Xpud__CompiledModule *module,
                           struct blob *spirv, struct failure *failure)
{
    Xpud__SourceFile file = XPUD__SOURCE_FILE__INIT;
    Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
    file.content = module->portable;
    source.main = &file;
    struct cached_step step;
    *spirv = (struct blob){0};
    if (module->portable.len == 0)
        return fail(failure, UNSUPPORTED, "the module is PTX, and has no SPIR-V");
    if (!cached_step_init(&step, build, CACHED_PORTABLE, &source.base, "of module", failure))
        return false;
    if (cached_step_load(&step, spirv))
        return true;
    struct portable_module opened = {0};
    bool ok = cached_step_begin(&step, failure) && module_open(&opened, build, &source, failure) &&
              take_spirv(&opened, build, CODEGEN_WHOLE, spirv, failure);
    portable_module_fini(&opened);
    if (ok)
        cached_step_store(&step, spirv);
    return ok;
}
