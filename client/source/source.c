#include "client/source/source.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/source/source_headers.h"

#define MEMFD_NAME "xpud-module"
#define UNNAMED_SOURCE "unnamed.cl"

static const Xpud__ModuleSource nothing_else = XPUD__MODULE_SOURCE__INIT;

static int write_sealed_memfd(const Xpud__ModuleSource *source, struct failure *failure)
{
    if (protobuf_c_message_get_packed_size(&source->base) <= LIMIT_MODULE_BYTES)
        return memfd_from_message(MEMFD_NAME, &source->base, failure);
    fail(failure, LIMIT, "with its headers and options it is over the limit of %u bytes",
         LIMIT_MODULE_BYTES);
    return -1;
}

/* `source` has the fields other than the files and the options. */
static int pack_files(const struct source_files *set, const struct source_options *options,
                      Xpud__ModuleSource source, struct failure *failure)
{
    Xpud__SourceFile *messages = calloc(set->count, sizeof *messages);
    Xpud__SourceFile **pointers = calloc(set->count, sizeof *pointers);
    int fd = -1;
    if (messages && pointers) {
        for (size_t i = 0; i < set->count; i++) {
            const struct source_file *file = set->files[i];
            xpud__source_file__init(&messages[i]);
            messages[i].path = file->path;
            messages[i].content = (ProtobufCBinaryData){file->content.size, file->content.data};
            pointers[i] = &messages[i];
        }
        source.main = &messages[0];
        source.n_headers = set->count - 1;
        source.headers = pointers + 1;
        source.n_options = options->count;
        source.options = options->words;
        fd = write_sealed_memfd(&source, failure);
    } else {
        fail_no_memory(failure);
    }
    free(messages);
    free(pointers);
    return fd;
}

/* Packs a source with the headers that it includes, and frees `content`. */
static int pack_source(const char *path, struct blob *content, const xpud_source *headers,
                       size_t header_count, const char *option_text, const Xpud__ModuleSource *rest,
                       struct failure *failure)
{
    struct source_options options;
    int fd = -1;
    if (source_options_init(&options, option_text, failure)) {
        struct source_files set;
        if (header_count > 0)
            source_options_prepend(&options, "-I" SOURCE_MEMORY_FOLDER);
        if (source_files_init(&set, path, content, failure) &&
            source_files_add_headers(&set, headers, header_count, failure) &&
            source_files_search(&set, &options, failure))
            fd = pack_files(&set, &options, *rest, failure);
        if (fd < 0)
            failure_prefix(failure, "%s", path);
        source_files_fini(&set);
    }
    source_options_fini(&options);
    blob_fini(content);
    return fd;
}

int source_pack_file(const char *path, const char *options, struct failure *failure)
{
    struct blob content;
    if (!file_read(path, LIMIT_MODULE_BYTES, &content, failure))
        return -1;
    return pack_source(path, &content, NULL, 0, options, &nothing_else, failure);
}

static int pack_copy(const xpud_source *source, const xpud_source *headers, size_t header_count,
                     const char *options, const Xpud__ModuleSource *rest, struct failure *failure)
{
    const char *name = source->name && source->name[0] ? source->name : UNNAMED_SOURCE;
    struct blob content;
    if (source_copy_content(source, &content, failure))
        return pack_source(name, &content, headers, header_count, options, rest, failure);
    failure_prefix(failure, "%s", name);
    return -1;
}

int source_pack_with_headers(const xpud_source *source, const xpud_source *headers,
                             size_t header_count, const char *options, struct failure *failure)
{
    return pack_copy(source, headers, header_count, options, &nothing_else, failure);
}

int source_pack_specialized(const xpud_source *source, const char *options,
                            const xpud_spec_constant *constants, size_t constant_count,
                            struct failure *failure)
{
    Xpud__SpecConstant *messages = calloc(constant_count + 1, sizeof *messages);
    Xpud__ModuleSource rest = XPUD__MODULE_SOURCE__INIT;
    rest.n_spec_constants = constant_count;
    rest.spec_constants = calloc(constant_count + 1, sizeof *rest.spec_constants);
    int fd = -1;
    if (messages && rest.spec_constants) {
        for (size_t i = 0; i < constant_count; i++) {
            xpud__spec_constant__init(&messages[i]);
            messages[i].id = constants[i].id;
            messages[i].value =
                (ProtobufCBinaryData){constants[i].size, (uint8_t *)constants[i].value};
            rest.spec_constants[i] = &messages[i];
        }
        fd = pack_copy(source, NULL, 0, options, &rest, failure);
    } else {
        fail_no_memory(failure);
    }
    free(messages);
    free(rest.spec_constants);
    return fd;
}

int source_pack_memory(const char *name, const void *data, size_t size, const char *options,
                       struct failure *failure)
{
    return source_pack_with_headers(&(xpud_source){name, data, size}, NULL, 0, options, failure);
}

static bool check_objects(const xpud_source *objects, size_t count, struct failure *failure)
{
    size_t room = LIMIT_MODULE_BYTES;
    for (size_t i = 0; i < count; i++) {
        if (objects[i].size > room)
            return fail(failure, LIMIT, "the objects are over the limit of %u bytes together",
                        LIMIT_MODULE_BYTES);
        room -= objects[i].size;
    }
    return count > 0 || fail(failure, INVALID_ARGUMENT, "there are no objects to link");
}

int source_pack_objects(const xpud_source *objects, size_t count, struct failure *failure)
{
    if (!check_objects(objects, count, failure))
        return -1;
    struct {
        Xpud__SourceFile message;
        char default_name[32];
    } *files = calloc(count, sizeof *files);
    Xpud__SourceFile **pointers = calloc(count, sizeof *pointers);
    int fd = -1;
    if (files && pointers) {
        for (size_t i = 0; i < count; i++) {
            const xpud_source *object = &objects[i];
            snprintf(files[i].default_name, sizeof files[i].default_name, "object %zu", i + 1);
            pointers[i] = &files[i].message;
            xpud__source_file__init(pointers[i]);
            pointers[i]->path =
                object->name && object->name[0] ? (char *)object->name : files[i].default_name;
            pointers[i]->content = (ProtobufCBinaryData){object->size, (uint8_t *)object->data};
        }
        Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
        source.n_objects = count;
        source.objects = pointers;
        fd = write_sealed_memfd(&source, failure);
    } else {
        fail_no_memory(failure);
    }
    free(files);
    free(pointers);
    return fd;
}

int source_pack_builtin(struct failure *failure)
{
    Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
    source.builtin = true;
    return write_sealed_memfd(&source, failure);
}
