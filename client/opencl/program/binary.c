#include "client/opencl/program/binary.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "client/opencl/platform/device.h"

#define MAGIC "\x89XCL\r\n\x1a\n"
#define FORMAT_VERSION 1
#define BUNDLE_MAGIC "\x89XPB\r\n\x1a\n"
#define SPIRV_HEADER_BYTES 20

struct program_binary_header {
    char magic[8];
    uint32_t version;
    uint32_t type; /* a cl_program_binary_type */
    uint64_t size;
    uint64_t checksum;
};

_Static_assert(sizeof(struct program_binary_header) == 32, "programs keep binaries on disk");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the header is little-endian");

bool code_copy(struct program_code *code, const void *data, size_t size)
{
    *code = (struct program_code){0};
    char *copy = size < SIZE_MAX ? malloc(size + 1) : NULL;
    if (!copy)
        return false;
    memcpy(copy, data, size);
    copy[size] = '\0';
    *code = (struct program_code){copy, size};
    return true;
}

void code_fini(struct program_code *code)
{
    free(code->data);
    *code = (struct program_code){0};
}

static bool starts_with(const void *data, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(data, magic, strlen(magic)) == 0;
}

bool code_is_spirv(const void *data, size_t size)
{
    return size >= SPIRV_HEADER_BYTES && size % sizeof(uint32_t) == 0 &&
           (starts_with(data, size, "\x03\x02\x23\x07") ||
            starts_with(data, size, "\x07\x23\x02\x03"));
}

static const char *skip_past(const char *text, const char *end, const char *mark)
{
    const char *found = memmem(text, (size_t)(end - text), mark, strlen(mark));
    return found ? found + strlen(mark) : end;
}

/*
 * PTX starts with .version, after any comments. Searching the whole text for that would also accept
 * a damaged bundle, which has PTX further in.
 */
static bool is_ptx(const char *text, size_t size)
{
    const char *end = text + size;
    while (text < end) {
        size_t left = (size_t)(end - text);
        if (starts_with(text, left, "//"))
            text = skip_past(text, end, "\n");
        else if (starts_with(text, left, "/*"))
            text = skip_past(text + 2, end, "*/");
        else if (isspace((unsigned char)*text))
            text++;
        else
            return starts_with(text, left, ".version");
    }
    return false;
}

/* Checks only the code's format. The daemon checks the rest when the program is built. */
static bool device_accepts_code(cl_device_id device, const void *data, size_t size)
{
    if (code_is_spirv(data, size) || starts_with(data, size, BUNDLE_MAGIC))
        return true;
    return strcmp(device->info->backend, "cuda") == 0 && is_ptx(data, size);
}

/* 64-bit FNV-1a. */
static uint64_t checksum(const char *data, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (uint8_t)data[i]) * 0x100000001b3;
    return hash;
}

size_t binary_size(const struct program_code *code)
{
    return code->data ? sizeof(struct program_binary_header) + code->size : 0;
}

void binary_write(void *binary, cl_program_binary_type type, const struct program_code *code)
{
    const struct program_binary_header header = {MAGIC, FORMAT_VERSION, type, code->size,
                                                 checksum(code->data, code->size)};
    memcpy(mempcpy(binary, &header, sizeof header), code->data, code->size);
}

static bool header_is_valid(const struct program_binary_header *header, const char *code,
                            size_t size)
{
    bool known_type = header->type == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT ||
                      header->type == CL_PROGRAM_BINARY_TYPE_LIBRARY ||
                      header->type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
    return header->version == FORMAT_VERSION && known_type && header->size == size &&
           header->checksum == checksum(code, size);
}

cl_int binary_read(cl_device_id device, const void *binary, size_t size,
                   cl_program_binary_type *type, struct program_code *code)
{
    const char *data = binary;
    struct program_binary_header header = {.type = CL_PROGRAM_BINARY_TYPE_EXECUTABLE};
    if (size >= sizeof header && starts_with(data, size, MAGIC)) {
        memcpy(&header, data, sizeof header);
        data += sizeof header;
        size -= sizeof header;
        if (!header_is_valid(&header, data, size))
            return CL_INVALID_BINARY;
    }
    if (!device_accepts_code(device, data, size))
        return CL_INVALID_BINARY;
    *type = header.type;
    return code_copy(code, data, size) ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
}
