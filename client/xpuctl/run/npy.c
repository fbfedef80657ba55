#include "client/xpuctl/run/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/job/type.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define LENGTH_OFFSET 8 /* after the magic and two bytes of version */
#define DATA_ALIGNMENT 64
#define WORD_BYTES 32 /* longer than any key or dtype */

/* ---- Dtypes ---- */

static const char *other_contents(char kind)
{
    switch (kind) {
    case 'O':
        return "Python objects; convert them to numbers with astype()";
    case 'S':
    case 'U':
    case 'a':
        return "strings; convert them to numbers with astype(), or save view('u1')";
    case 'M':
    case 'm':
        return "dates or times; save view('i8')";
    case 'V':
        return "raw records; save view('u1')";
    default:
        return NULL;
    }
}

bool npy_parse_dtype(const char *text, struct npy_dtype *dtype, struct failure *failure)
{
    /*
     * NumPy's dtypes of extended precision are padded to 12 bytes on 32-bit x86, and 16 elsewhere.
     */
    static const struct {
        const char *code;
        uint32_t size;
    } extended[] = {{"f12", 12}, {"f16", 16}, {"c24", 24}, {"c32", 32}};

    const char *code = text[0] && strchr("<>|=", text[0]) ? text + 1 : text;
    *dtype = (struct npy_dtype){.type = type_find(code), .big_endian = text[0] == '>'};
    const struct type_info *info = type_info(dtype->type);
    if (info) {
        dtype->kind = info->numpy_code[0];
        dtype->size = info->size;
        return true;
    }
    for (size_t i = 0; i < LENGTH(extended); i++) {
        if (strcmp(code, extended[i].code) == 0) {
            dtype->kind = code[0];
            dtype->size = extended[i].size;
            return true;
        }
    }
    if (other_contents(code[0]))
        return fail(failure, UNSUPPORTED, "its dtype '%s' holds %s", text, other_contents(code[0]));
    return fail(failure, UNSUPPORTED, "its dtype '%s' is not one of NumPy's for numbers", text);
}

const char *npy_dtype_name(const struct npy_dtype *dtype)
{
    const struct type_info *info = type_info(dtype->type);
    if (info)
        return info->name;
    return dtype->kind == 'c' ? "clongdouble" : "longdouble";
}

bool npy_measure(struct npy_header *header, struct failure *failure)
{
    /* As in NumPy, the other lengths must not overflow even if one length is zero. */
    int64_t bytes = header->dtype.size;
    bool empty = false;
    for (uint32_t axis = 0; axis < header->rank; axis++) {
        if (header->shape[axis] == 0)
            empty = true;
        else if (__builtin_mul_overflow(bytes, header->shape[axis], &bytes))
            return fail(failure, LIMIT, "its shape is too large: the size overflows 63 bits");
    }
    header->data_bytes = empty ? 0 : (uint64_t)bytes;
    return true;
}

/* ---- The dictionary, which is a Python literal ---- */

struct cursor {
    const char *start; /* of the file */
    const char *at;
    const char *end;
};

static bool fail_expected(const struct cursor *cursor, const char *what, struct failure *failure)
{
    return fail(failure, INVALID_ARGUMENT, "its header is damaged: expected %s at byte %td", what,
                cursor->at - cursor->start);
}

static void skip_spaces(struct cursor *cursor)
{
    while (cursor->at < cursor->end && *cursor->at && strchr(" \t\r\n", *cursor->at))
        cursor->at++;
}

static bool take(struct cursor *cursor, const char *text)
{
    size_t length = strlen(text);
    skip_spaces(cursor);
    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, text, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static bool read_string(struct cursor *cursor, char word[WORD_BYTES], struct failure *failure)
{
    take(cursor, "u"); /* Python 2's mark for Unicode */
    if (!take(cursor, "'") && !take(cursor, "\""))
        return fail_expected(cursor, "a string", failure);
    size_t room = MIN((size_t)(cursor->end - cursor->at), WORD_BYTES);
    const char *close = memchr(cursor->at, cursor->at[-1], room);
    if (!close || memchr(cursor->at, '\0', (size_t)(close - cursor->at)))
        return fail_expected(cursor, "a short string", failure);
    memcpy(word, cursor->at, (size_t)(close - cursor->at));
    word[close - cursor->at] = '\0';
    cursor->at = close + 1;
    return true;
}

static bool read_dtype(struct cursor *cursor, struct npy_header *header, struct failure *failure)
{
    char text[WORD_BYTES];
    if (take(cursor, "["))
        return fail(failure, UNSUPPORTED,
                    "it is a structured array; save each field as an array, or view('u1') for a "
                    "kernel that takes structs");
    return read_string(cursor, text, failure) && npy_parse_dtype(text, &header->dtype, failure);
}

static bool read_order(struct cursor *cursor, struct npy_header *header, struct failure *failure)
{
    header->fortran_order = take(cursor, "True");
    return header->fortran_order || take(cursor, "False") ||
           fail_expected(cursor, "True or False", failure);
}

static bool read_length(struct cursor *cursor, uint64_t *length, struct failure *failure)
{
    skip_spaces(cursor);
    const char *first = cursor->at;
    for (*length = 0; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';
         cursor->at++) {
        if (__builtin_mul_overflow(*length, 10, length) ||
            __builtin_add_overflow(*length, *cursor->at - '0', length))
            return fail(failure, LIMIT, "its shape is too large: a length overflows 64 bits");
    }
    if (cursor->at == first)
        return fail_expected(cursor, "a length of zero or more", failure);
    take(cursor, "L"); /* Python 2's mark for a long integer */
    return true;
}

static bool read_shape(struct cursor *cursor, struct npy_header *header, struct failure *failure)
{
    if (!take(cursor, "("))
        return fail_expected(cursor, "a shape", failure);
    while (!take(cursor, ")")) {
        if (header->rank == NPY_MAX_RANK)
            return fail(failure, LIMIT, "it has more than %d dimensions", NPY_MAX_RANK);
        if (!read_length(cursor, &header->shape[header->rank++], failure))
            return false;
        if (!take(cursor, ","))
            return take(cursor, ")") || fail_expected(cursor, "',' or ')'", failure);
    }
    return true;
}

static const struct {
    const char *name;
    bool (*read)(struct cursor *cursor, struct npy_header *header, struct failure *failure);
} keys[] = {{"descr", read_dtype}, {"fortran_order", read_order}, {"shape", read_shape}};

static bool read_entry(struct cursor *cursor, bool seen[LENGTH(keys)], struct npy_header *header,
                       struct failure *failure)
{
    char name[WORD_BYTES];
    if (!read_string(cursor, name, failure))
        return false;
    if (!take(cursor, ":"))
        return fail_expected(cursor, "':'", failure);
    for (size_t i = 0; i < LENGTH(keys); i++) {
        if (!seen[i] && strcmp(name, keys[i].name) == 0) {
            seen[i] = true;
            return keys[i].read(cursor, header, failure);
        }
    }
    return fail(failure, INVALID_ARGUMENT, "its header is damaged: it has an extra key '%s'", name);
}

static bool read_dictionary(struct cursor *cursor, struct npy_header *header,
                            struct failure *failure)
{
    bool seen[LENGTH(keys)] = {0};
    if (!take(cursor, "{"))
        return fail_expected(cursor, "'{'", failure);
    for (bool more = true; !take(cursor, "}"); more = take(cursor, ",")) {
        if (!more)
            return fail_expected(cursor, "',' or '}'", failure);
        if (!read_entry(cursor, seen, header, failure))
            return false;
    }
    for (size_t i = 0; i < LENGTH(keys); i++) {
        if (!seen[i])
            return fail(failure, INVALID_ARGUMENT, "its header is damaged: it lacks '%s'",
                        keys[i].name);
    }
    skip_spaces(cursor);
    return cursor->at == cursor->end || fail_expected(cursor, "only spaces", failure);
}

/* ---- The file ---- */

static bool check_magic(const uint8_t *data, size_t size, struct failure *failure)
{
    if (size == 0)
        return fail(failure, INVALID_ARGUMENT, "it is empty, and not a .npy file");
    if (size >= 4 && (memcmp(data, "PK\3\4", 4) == 0 || memcmp(data, "PK\5\6", 4) == 0))
        return fail(failure, UNSUPPORTED,
                    "it is a .npz archive; unzip it, or save each array with numpy.save");
    if (memcmp(data, MAGIC, MIN(size, MAGIC_BYTES)) != 0)
        return fail(failure, INVALID_ARGUMENT,
                    "it is not a .npy file; write the array with numpy.save");
    return true;
}

static bool fail_truncated(size_t size, struct failure *failure)
{
    return fail(failure, INVALID_ARGUMENT, "it is truncated: it ends in its header, at byte %zu",
                size);
}

static size_t dictionary_offset(uint8_t version)
{
    return LENGTH_OFFSET + (version == 1 ? 2 : 4);
}

bool npy_header_size(const uint8_t *data, size_t size, size_t *header_size, struct failure *failure)
{
    if (!check_magic(data, size, failure))
        return false;
    if (size < NPY_START_BYTES)
        return fail_truncated(size, failure);
    uint8_t version = data[MAGIC_BYTES];
    if (version < 1 || version > 3 || data[MAGIC_BYTES + 1] != 0)
        return fail(failure, UNSUPPORTED, "it has .npy format version %u.%u; 1.0 to 3.0 are known",
                    version, data[MAGIC_BYTES + 1]);

    uint64_t length = 0;
    for (size_t i = dictionary_offset(version); i > LENGTH_OFFSET; i--)
        length = length << 8 | data[i - 1];
    if (dictionary_offset(version) + length > NPY_HEADER_LIMIT)
        return fail(failure, LIMIT, "its header of %" PRIu64 " bytes is over the limit of %d",
                    length, NPY_HEADER_LIMIT);
    *header_size = dictionary_offset(version) + (size_t)length;
    return *header_size >= NPY_START_BYTES ||
           fail(failure, INVALID_ARGUMENT, "its header is damaged: it is empty");
}

bool npy_parse(const uint8_t *data, size_t size, struct npy_header *header, struct failure *failure)
{
    *header = (struct npy_header){0};
    size_t header_size;
    if (!npy_header_size(data, size, &header_size, failure))
        return false;
    if (size < header_size)
        return fail_truncated(size, failure);
    const char *start = (const char *)data;
    struct cursor cursor = {start, start + dictionary_offset(data[MAGIC_BYTES]),
                            start + header_size};
    return read_dictionary(&cursor, header, failure) && npy_measure(header, failure);
}

size_t npy_format(const struct npy_header *header, uint8_t out[NPY_WRITTEN_LIMIT])
{
    _Static_assert(NPY_MAX_RANK * 22 + 4 * DATA_ALIGNMENT <= NPY_WRITTEN_LIMIT, "it must fit");
    const struct npy_dtype *dtype = &header->dtype;
    const char *order = dtype->size == 1 ? "|" : dtype->big_endian ? ">" : "<";
    char *text = (char *)out;
    size_t used = dictionary_offset(1);
    used += (size_t)snprintf(text + used, NPY_WRITTEN_LIMIT - used,
                             "{'descr': '%s%c%u', 'fortran_order': %s, 'shape': (", order,
                             dtype->kind, dtype->size, header->fortran_order ? "True" : "False");
    for (uint32_t axis = 0; axis < header->rank; axis++)
        used += (size_t)snprintf(text + used, NPY_WRITTEN_LIMIT - used, "%s%" PRIu64,
                                 axis ? ", " : "", header->shape[axis]);
    used += (size_t)snprintf(text + used, NPY_WRITTEN_LIMIT - used, "%s), }",
                             header->rank == 1 ? "," : "");

    size_t size = round_up(used + 1, DATA_ALIGNMENT);
    memset(out + used, ' ', size - used);
    out[size - 1] = '\n';
    size_t length = size - dictionary_offset(1);
    const uint8_t after_magic[] = {1, 0, (uint8_t)length, (uint8_t)(length >> 8)};
    memcpy(mempcpy(out, MAGIC, MAGIC_BYTES), after_magic, sizeof after_magic);
    return size;
}
