#include "daemon/cpu_driver/pocl/pocl_binary.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/code/buffer.h"
#include "daemon/cpu_driver/pocl/pocl.h"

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

static bool take_up_to_kernels(struct span *rest, struct header *header)
{
    struct span files;
    bool ok = take_header(rest, header);
    for (uint32_t i = 0; ok && i < le32toh(header->entry_count); i++)
        ok = take_entry(rest, &files);
    return ok;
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

/* ---- Describing kernels ---- */

/* It follows a kernel's name. Then come its local variables' sizes, attributes and parameters. */
struct __attribute__((packed)) kernel_summary {
    uint32_t param_count;
    uint32_t local_variable_count;
    uint64_t required_group[3];
};

/* The parameter's name and the name of its type follow it. */
struct __attribute__((packed)) param_record {
    uint32_t access_qualifier;
    uint32_t address_qualifier;
    uint64_t type_qualifier;
    uint32_t type;
    uint32_t bytes;
};

#define PARAM_TYPE_VALUE 0
#define PARAM_TYPE_POINTER 1

static bool take_param(struct span *rest, struct param *param)
{
    struct param_record record;
    struct span name;
    struct span type_name;
    if (!take_value(rest, &record, sizeof record) || !take_string(rest, &name) ||
        !take_string(rest, &type_name))
        return false;
    if (le32toh(record.address_qualifier) == CL_KERNEL_ARG_ADDRESS_LOCAL)
        *param = (struct param){.kind = PARAM_LOCAL};
    else if (le32toh(record.type) == PARAM_TYPE_POINTER)
        *param = (struct param){.kind = PARAM_POINTER};
    else if (le32toh(record.type) == PARAM_TYPE_VALUE)
        *param = (struct param){.kind = PARAM_VALUE, .bytes = le32toh(record.bytes)};
    else
        *param = (struct param){.kind = PARAM_UNSUPPORTED};
    return true;
}

static bool take_params(struct span *rest, struct kernel_code *kernel)
{
    struct param *local_variables = &kernel->params[kernel->param_count];
    for (uint32_t i = 0; i < kernel->local_variable_count; i++) {
        uint64_t bytes;
        if (!take_value(rest, &bytes, sizeof bytes))
            return false;
        local_variables[i] = (struct param){.kind = PARAM_LOCAL, .bytes = le64toh(bytes)};
        kernel->local_bytes += le64toh(bytes);
    }
    struct span attributes;
    uint64_t metadata_flags;
    bool ok =
        take_string(rest, &attributes) && take_value(rest, &metadata_flags, sizeof metadata_flags);
    for (uint32_t i = 0; ok && i < kernel->param_count; i++)
        ok = take_param(rest, &kernel->params[i]);
    return ok;
}

static bool describe_kernel(struct span description, struct kernel_code *kernel,
                            struct failure *failure)
{
    struct span name;
    struct kernel_summary summary;
    if (!take_string(&description, &name) || !take_value(&description, &summary, sizeof summary))
        return fail_layout(failure);
    kernel->param_count = le32toh(summary.param_count);
    kernel->local_variable_count = le32toh(summary.local_variable_count);
    for (size_t axis = 0; axis < 3; axis++)
        kernel->required_group[axis] = le64toh(summary.required_group[axis]);
    kernel->name = strndup(name.start, name.size);
    kernel->params = calloc((size_t)kernel->param_count + kernel->local_variable_count + 1,
                            sizeof *kernel->params);
    if (!kernel->name || !kernel->params)
        return fail_no_memory(failure);
    return (take_params(&description, kernel) && description.size == 0) || fail_layout(failure);
}

bool pocl_binary_describe_kernels(struct span binary, struct kernel_code *kernels, uint32_t count,
                                  struct failure *failure)
{
    struct header header;
    if (!take_up_to_kernels(&binary, &header) || le32toh(header.kernel_count) != count)
        return fail_layout(failure);
    for (uint32_t i = 0; i < count; i++) {
        struct kernel_record record;
        if (!take_kernel(&binary, &record))
            return fail_layout(failure);
        if (!describe_kernel(record.description, &kernels[i], failure))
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

/* The folder that holds it is named after the group size that it is for, and zeros mean any. */
bool pocl_file_is_library(const struct pocl_file *file)
{
    return span_contains(file->path, "/0-0-0/") && path_ends_with(file, ".so");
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
    if (!take_up_to_kernels(&kernels, &header))
        return fail_layout(failure);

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
