#include "daemon/compiler/frontend/overlay.h"

#include <dirent.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/frontend/clang_builtins.h"
#include "daemon/compiler/frontend/features.h"
#include "daemon/compiler/frontend/inline_asm.h"
#include "daemon/compiler/frontend/sampler_copies.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"
#include "proto/limits.h"

#define BASE_HEADER "opencl-c-base.h"
#define FULL_HEADER "opencl-c.h"
#define MAX_CLIMB 256

/* Clang's own headers are in lib/clang/VERSION/include, under the folder above its bin/. */
static bool find_under(const char *root, char path[PATH_MAX])
{
    if (snprintf(path, PATH_MAX, "%s/lib/clang", root) >= PATH_MAX)
        return false;
    DIR *versions = opendir(path);
    if (!versions)
        return false;
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(versions));) {
        found = span_starts(span_of_text(entry->d_name), QUOTED_VALUE(LLVM_VERSION)) &&
                snprintf(path, PATH_MAX, "%s/lib/clang/%s/include/" BASE_HEADER, root,
                         entry->d_name) < PATH_MAX &&
                access(path, R_OK) == 0;
    }
    closedir(versions);
    return found;
}

static bool find_beside(const char *clang, char path[PATH_MAX])
{
    char real[PATH_MAX];
    return realpath(clang, real) && find_under(dirname(dirname(real)), path);
}

bool overlay_clang_is_wrapper(void)
{
    char clang[PATH_MAX];
    char real[PATH_MAX];
    char header[PATH_MAX];
    struct failure ignored;
    return !tool_find(TOOL_CLANG, clang, &ignored) || !find_beside(clang, header) ||
           !realpath(clang, real) || !span_starts(span_of_text(basename(real)), "clang");
}

static bool find_base_header(char path[PATH_MAX], struct failure *failure)
{
    char clang[PATH_MAX];
    if (!tool_find(TOOL_CLANG, clang, failure))
        return false;
    /* The second is for a clang that is a wrapper script. */
    if (find_beside(clang, path) || find_under("/usr/lib/llvm-" QUOTED_VALUE(LLVM_VERSION), path))
        return true;
    return fail(failure, UNSUPPORTED,
                BASE_HEADER " is not installed: Debian's package libclang-common-" QUOTED_VALUE(
                    LLVM_VERSION) "-dev has it");
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool check_file_path(const char *path, struct failure *failure)
{
    const char *name = last_part(path);
    if (strlen(path) >= PATH_MAX)
        return fail(failure, LIMIT, "the path %.100s... is longer than the limit of %d bytes", path,
                    PATH_MAX - 1);
    return (name[0] && strcmp(name, ".") != 0 && strcmp(name, "..") != 0) ||
           fail(failure, INVALID_ARGUMENT, "the path '%.200s' does not name a file", path);
}

/* How many folders above its start a path reaches. */
static size_t climb_of(const char *path)
{
    long level = 0;
    long lowest = 0;
    for (struct span rest = span_of_text(path[0] == '/' ? "" : path); rest.size;) {
        struct span part = span_take_field(&rest, "/");
        if (span_equals(part, ".."))
            level--;
        else if (part.size && !span_equals(part, "."))
            level++;
        lowest = MIN(lowest, level);
    }
    return (size_t)-lowest;
}

bool overlay_make_folder(const struct scratch *scratch, size_t climb, char folder[PATH_MAX],
                         struct failure *failure)
{
    size_t used = strlen(scratch->path);
    if (climb > MAX_CLIMB || used + 2 * (climb + 1) >= PATH_MAX)
        return fail(failure, LIMIT, "a path climbs more than the limit of %d folders", MAX_CLIMB);
    memcpy(folder, scratch->path, used);
    for (size_t level = 0; level <= climb; level++, used += 2)
        memcpy(folder + used, "/_", sizeof "/_");
    return file_make_folders(folder, failure);
}

/* Deep enough that relative paths stay below the temporary folder, apart from all absolute ones. */
static bool make_working_folder(const struct scratch *scratch, const Xpud__ModuleSource *source,
                                const struct build_options *options, struct overlay *overlay,
                                struct failure *failure)
{
    size_t climb = climb_of(overlay->main);
    for (size_t i = 0; i < source->n_headers; i++)
        climb = MAX(climb, climb_of(source->headers[i]->path));
    for (size_t i = 0; i < options->count; i++) {
        if (options->words[i][1] == 'I')
            climb = MAX(climb, climb_of(options->words[i] + 2));
    }
    return overlay_make_folder(scratch, climb, overlay->folder, failure);
}

static void add_escaped(struct buffer *yaml, const char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            buffer_printf(yaml, "\\x%02x", *text);
        else
            buffer_add(yaml, span_of(text, 1));
    }
}

/* With no `real_path`, an empty folder. Clang resolves "." and ".." in `path` by their text. */
static void add_entry(struct buffer *yaml, const struct overlay *overlay, const char *path,
                      const char *real_path)
{
    buffer_add_text(yaml, "{\"name\": \"");
    if (path[0] != '/') {
        add_escaped(yaml, overlay->folder);
        buffer_add_text(yaml, "/");
    }
    add_escaped(yaml, path);
    if (real_path) {
        buffer_add_text(yaml, "\", \"type\": \"file\", \"external-contents\": \"");
        add_escaped(yaml, real_path);
        buffer_add_text(yaml, "\"},\n");
    } else {
        buffer_add_text(yaml, "\", \"type\": \"directory\", \"contents\": []},\n");
    }
}

/* A header that is reached by two paths must be one file to clang, or #pragma once fails. */
static size_t first_copy_of(const Xpud__ModuleSource *source, size_t index)
{
    const Xpud__SourceFile *header = source->headers[index];
    struct span content = span_of(header->content.data, header->content.len);
    if (!span_contains(content, "pragma once"))
        return index;
    for (size_t i = 0; i < index; i++) {
        const Xpud__SourceFile *other = source->headers[i];
        if (other->content.len == content.size &&
            strcmp(last_part(other->path), last_part(header->path)) == 0 &&
            memcmp(other->content.data, content.start, content.size) == 0)
            return i;
    }
    return index;
}

static struct span content_of(const Xpud__SourceFile *file)
{
    return span_of(file->content.data, file->content.len);
}

static bool write_source(const struct scratch *scratch, const char *name, struct span source,
                         struct span samplers, char path[PATH_MAX], struct failure *failure)
{
    struct buffer marked = {0};
    struct buffer text = {0};
    sampler_copies_add_source(source, samplers, &marked);
    inline_asm_add_source(buffer_span(&marked), &text);
    bool ok = (!(marked.failed || text.failed) || fail_no_memory(failure)) &&
              scratch_write(scratch, name, buffer_span(&text), path, failure);
    buffer_fini(&marked);
    buffer_fini(&text);
    return ok;
}

static bool add_headers(struct buffer *yaml, const struct scratch *scratch,
                        const Xpud__ModuleSource *source, struct span samplers,
                        const struct overlay *overlay, struct failure *failure)
{
    for (size_t i = 0; i < source->n_headers; i++) {
        const Xpud__SourceFile *header = source->headers[i];
        char name[32];
        char path[PATH_MAX];
        snprintf(name, sizeof name, "header.%zu", first_copy_of(source, i));
        if (!check_file_path(header->path, failure) ||
            !write_source(scratch, name, content_of(header), samplers, path, failure))
            return false;
        add_entry(yaml, overlay, header->path, path);
    }
    return true;
}

static bool add_features_header(struct buffer *yaml, const struct build_context *build,
                                const struct overlay *overlay, struct failure *failure)
{
    struct buffer text = {0};
    features_add_header(&build->device, &text);
    clang_builtins_add_header(&build->device, &text);
    sampler_copies_add_header(&text);
    char path[PATH_MAX];
    bool ok = (!text.failed || fail_no_memory(failure)) &&
              scratch_write(build->scratch, "features", buffer_span(&text), path, failure);
    if (ok)
        add_entry(yaml, overlay, OVERLAY_FEATURES_HEADER, path);
    buffer_fini(&text);
    return ok;
}

static bool add_files(struct buffer *yaml, const struct scratch *scratch,
                      const Xpud__ModuleSource *source, const struct overlay *overlay,
                      struct failure *failure)
{
    char path[PATH_MAX];
    if (!find_base_header(path, failure))
        return false;
    add_entry(yaml, overlay, OVERLAY_SYSTEM_FOLDER "/" BASE_HEADER, path);
    memcpy(strrchr(path, '/') + 1, FULL_HEADER, sizeof FULL_HEADER); /* the shorter name */
    add_entry(yaml, overlay, OVERLAY_SYSTEM_FOLDER "/" FULL_HEADER, path);

    struct sampler_names samplers = {0};
    for (size_t i = 0; i < source->n_headers; i++)
        sampler_copies_find_names(content_of(source->headers[i]), &samplers);
    sampler_copies_find_names(content_of(source->main), &samplers);
    bool ok = (!(samplers.types.failed || samplers.values.failed) || fail_no_memory(failure)) &&
              write_source(scratch, "main", span_trim_source(content_of(source->main)),
                           buffer_span(&samplers.values), path, failure);
    if (ok)
        add_entry(yaml, overlay, overlay->main, path);
    ok = ok && add_headers(yaml, scratch, source, buffer_span(&samplers.values), overlay, failure);
    sampler_names_fini(&samplers);
    return ok;
}

static bool name_main(const char *path, struct overlay *overlay, struct failure *failure)
{
    if (!path[0])
        path = "source.cl";
    /* Clang would take these for an option, or for a file of options. */
    const char *prefix = strchr("-@", path[0]) ? "./" : "";
    snprintf(overlay->main, sizeof overlay->main, "%s%s", prefix, path);
    return check_file_path(path, failure);
}

bool overlay_create(const struct build_context *build, const Xpud__ModuleSource *source,
                    const struct build_options *options, struct overlay *overlay,
                    struct failure *failure)
{
    const struct scratch *scratch = build->scratch;
    if (source->n_headers > LIMIT_HEADERS)
        return fail(failure, LIMIT, "it has %zu headers, and the limit is %d", source->n_headers,
                    LIMIT_HEADERS);
    if (!name_main(source->main->path, overlay, failure) ||
        !make_working_folder(scratch, source, options, overlay, failure))
        return false;

    struct buffer yaml = {0};
    buffer_add_text(&yaml, "{\"version\": 0, \"case-sensitive\": true, \"fallthrough\": false,\n"
                           "\"use-external-names\": false, \"roots\": [\n");
    add_entry(&yaml, overlay, ".", NULL); /* clang crashes if it cannot see where it runs */
    bool ok = add_features_header(&yaml, build, overlay, failure) &&
              add_files(&yaml, scratch, source, overlay, failure);
    /* Clang drops an -I folder that does not exist, though "../x.h" may be found from it. */
    for (size_t i = 0; i < options->count; i++) {
        if (options->words[i][1] == 'I')
            add_entry(&yaml, overlay, options->words[i] + 2, NULL);
    }
    buffer_add_text(&yaml, "]}\n");
    ok = ok && (!yaml.failed || fail_no_memory(failure)) &&
         scratch_write(scratch, "overlay", buffer_span(&yaml), overlay->description, failure);
    buffer_fini(&yaml);
    return ok;
}
