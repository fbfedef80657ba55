#include "daemon/cpu_driver/pocl_binary.h"

#include <endian.h>
#include <string.h>

#include "daemon/code/buffer.h"

/* Numbers are little-endian, and a string is its 32-bit length and its bytes. */
struct __attribute__((packed)) header {
    char magic[8];
    uint64_t device;
    uint32_t version;
    uint32_t kernel_count;
    uint64_t flags;
    uint32_t entry_count; /* each is a 64-bit size and that many bytes of the program's files */
    char folder[POCL_FOLDER_NAME_BYTES];
};

/* With this flag, the size of the program's variables follows the header. */
#define FLAG_HAS_VARIABLES 2

/* The kernel's name and parameters follow it, and its files come last. */
struct __attribute__((packed)) kernel_header {
    uint64_t bytes; /* with this header */
    uint64_t file_bytes;
    uint32_t parameter_bytes;
};

struct kernel_record {
    struct kernel_header header;
    struct span description;
    struct span name;
    struct span files;
};

/* PoCL spells its hashes with the letters A to P. */
#define LOADED_FOLDER_INITIAL 'Z'

static bool fail_layout(struct failure *failure)
{
    return fail(failure, UNSUPPORTED, "this release of PoCL has binaries of an unknown layout");
}

static bool take_span(struct span *rest, uint64_t size, struct span *out)
{
    *out = span_take(rest, size);
    return out->size == size;
}

static bool take_value(struct span *rest, void *value, size_t size)
{
    struct span bytes;
    if (!take_span(rest, size, &bytes))
        return false;
    memcpy(value, bytes.start, size);
    return true;
}

static bool take_string(struct span *rest, struct span *string)
{
    uint32_t length;
    return take_value(rest, &length, sizeof length) && take_span(rest, le32toh(length), string);
}

static bool take_header(struct span *rest, struct header *header)
{
    uint64_t variable_bytes;
    return take_value(rest, header, sizeof *header) &&
           header->folder[sizeof header->folder - 1] == '\0' && header->folder[2] == '/' &&
           (!(le64toh(header->flags) & FLAG_HAS_VARIABLES) ||
            take_value(rest, &variable_bytes, sizeof variable_bytes));
}

static bool take_entry(struct span *rest, struct span *files)
{
    uint64_t size;
    return take_value(rest, &size, sizeof size) && take_span(rest, le64toh(size), files);
}

static bool take_kernel(struct span *rest, struct kernel_record *kernel)
{
    if (!take_value(rest, &kernel->header, sizeof kernel->header))
        return false;
    uint64_t file_bytes = le64toh(kernel->header.file_bytes);
    uint64_t description_bytes = le64toh(kernel->header.bytes) - sizeof kernel->header - file_bytes;
    if (!take_span(rest, description_bytes, &kernel->description))
        return false;
    struct span description = kernel->description;
    return take_string(&description, &kernel->name) && take_span(rest, file_bytes, &kernel->files);
}

static bool visit_files(struct span files, struct span kernel, pocl_file_fn *visit, void *data,
                        struct failure *failure)
{
    while (files.size) {
        struct pocl_file file = {.kernel = kernel};
        if (!take_string(&files, &file.path) || !take_string(&files, &file.content))
            return fail_layout(failure);
        if (!visit(data, &file, failure))
            return false;
    }
    return true;
}

bool pocl_binary_folder(struct span binary, char name[POCL_FOLDER_NAME_BYTES],
                        struct failure *failure)
{
    struct header header;
    if (!take_header(&binary, &header))
        return fail_layout(failure);
    memcpy(name, header.folder, sizeof header.folder);
    return true;
}

bool pocl_binary_visit(struct span binary, pocl_file_fn *visit, void *data, struct failure *failure)
{
    struct header header;
    if (!take_header(&binary, &header))
        return fail_layout(failure);
    for (uint32_t i = 0; i < le32toh(header.entry_count); i++) {
        struct span files;
        if (!take_entry(&binary, &files))
            return fail_layout(failure);
        if (!visit_files(files, span_of_text(""), visit, data, failure))
            return false;
    }
    for (uint32_t i = 0; i < le32toh(header.kernel_count); i++) {
        struct kernel_record kernel;
        if (!take_kernel(&binary, &kernel))
            return fail_layout(failure);
        if (!visit_files(kernel.files, kernel.name, visit, data, failure))
            return false;
    }
    return true;
}

/* ---- Stripping ---- */

static bool path_ends_with(const struct pocl_file *file, const char *ending)
{
    struct span path = file->path;
    span_take(&path, path.size > strlen(ending) ? path.size - strlen(ending) : 0);
    return span_equals(path, ending);
}

bool pocl_file_is_final_bitcode(const struct pocl_file *file)
{
    return path_ends_with(file, "/parallel.bc");
}

static void add_string(struct buffer *out, struct span string)
{
    uint32_t length = htole32((uint32_t)string.size);
    buffer_add(out, span_of(&length, sizeof length));
    buffer_add(out, string);
}

static bool add_file_if_needed(void *data, const struct pocl_file *file, struct failure *failure)
{
    struct buffer *files = data;
    if (!pocl_file_is_final_bitcode(file) && !path_ends_with(file, ".so.o")) {
        add_string(files, file->path);
        add_string(files, file->content);
    }
    return !files->failed || fail_no_memory(failure);
}

static bool strip_kernel(struct span *rest, struct buffer *out, struct failure *failure)
{
    struct kernel_record kernel;
    if (!take_kernel(rest, &kernel))
        return fail_layout(failure);
    struct buffer files = {0};
    bool ok = visit_files(kernel.files, kernel.name, add_file_if_needed, &files, failure);
    kernel.header.file_bytes = htole64(files.blob.size);
    kernel.header.bytes = htole64(sizeof kernel.header + kernel.description.size + files.blob.size);
    buffer_add(out, span_of(&kernel.header, sizeof kernel.header));
    buffer_add(out, kernel.description);
    buffer_add(out, buffer_span(&files));
    buffer_fini(&files);
    return ok;
}

bool pocl_binary_strip(struct span binary, struct blob *stripped, struct failure *failure)
{
    *stripped = (struct blob){0};
    struct span kernels = binary;
    struct header header;
    if (!take_header(&kernels, &header))
        return fail_layout(failure);
    for (uint32_t i = 0; i < le32toh(header.entry_count); i++) {
        struct span files;
        if (!take_entry(&kernels, &files))
            return fail_layout(failure);
    }

    struct buffer out = {0};
    buffer_add(&out, span_take(&binary, binary.size - kernels.size));
    for (uint32_t i = 0; i < le32toh(header.kernel_count); i++) {
        if (!strip_kernel(&kernels, &out, failure)) {
            buffer_fini(&out);
            return false;
        }
    }
    if (!buffer_finish(&out, stripped, failure))
        return false;
    stripped->data[offsetof(struct header, folder)] = LOADED_FOLDER_INITIAL;
    return true;
}
