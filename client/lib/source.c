#include "client/lib/source.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/source_headers.h"

#define MEMFD_NAME "xpud-module"
#define UNNAMED_SOURCE "unnamed.cl"

static int seal(const Xpud__ModuleSource *source, struct failure *failure)
{
    if (protobuf_c_message_get_packed_size(&source->base) <= LIMIT_MODULE_BYTES)
        return memfd_from_message(MEMFD_NAME, &source->base, failure);
    fail(failure, LIMIT, "with its headers and options it is over the limit of %u bytes",
         LIMIT_MODULE_BYTES);
    return -1;
}

static int pack_files(const struct source_files *set, const struct source_options *options,
                      struct failure *failure)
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
        Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
        source.main = &messages[0];
        source.n_headers = set->count - 1;
        source.headers = pointers + 1;
        source.n_options = options->count;
        source.options = options->words;
        fd = seal(&source, failure);
    } else {
        fail_no_memory(failure);
    }
    free(messages);
    free(pointers);
    return fd;
}

/* Frees `content`. */
static int pack(const char *path, struct blob *content, const char *option_text,
                struct failure *failure)
{
    struct source_options options;
    int fd = -1;
    if (source_options_init(&options, option_text, failure)) {
        struct source_files set;
        if (source_files_init(&set, path, content, &options, failure))
            fd = pack_files(&set, &options, failure);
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
    return pack(path, &content, options, failure);
}

int source_pack_memory(const char *name, const void *data, size_t size, const char *options,
                       struct failure *failure)
{
    if (!name || !name[0])
        name = UNNAMED_SOURCE;
    if (size > LIMIT_MODULE_BYTES) {
        fail(failure, LIMIT, "%s: it is larger than the limit of %u bytes", name,
             LIMIT_MODULE_BYTES);
        return -1;
    }
    struct blob content = {.data = calloc(size + 1, 1), .size = size};
    if (!content.data) {
        fail_no_memory(failure);
        return -1;
    }
    if (size > 0)
        memcpy(content.data, data, size);
    return pack(name, &content, options, failure);
}

int source_pack_builtin(struct failure *failure)
{
    Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
    source.builtin = true;
    return seal(&source, failure);
}
