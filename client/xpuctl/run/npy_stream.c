#include "client/xpuctl/run/npy_stream.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base/file.h"
#include "proto/base/util.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "hosts have the devices' byte order");

/* ---- Layout ---- */

/* Reverses the bytes of each element, or of each half of a complex number. */
static void swap_bytes(const struct npy_dtype *dtype, uint8_t *data, size_t size)
{
    size_t width = dtype->kind == 'c' ? dtype->size / 2 : dtype->size;
    for (uint8_t *number = data; dtype->big_endian && number < data + size; number += width) {
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            uint8_t byte = number[low];
            number[low] = number[high];
            number[high] = byte;
        }
    }
}

static bool is_reordered(const struct npy_header *header)
{
    return header->fortran_order && header->rank > 1 && header->data_bytes > 0;
}

/* Moves the elements of the next piece from or to their places in the Fortran array. */
static void reorder(const struct npy_stream *stream, uint8_t *piece, size_t size, bool to_piece)
{
    const struct npy_header *header = &stream->header;
    size_t width = header->dtype.size;
    uint64_t strides[NPY_MAX_RANK];
    uint64_t index[NPY_MAX_RANK];
    uint64_t stride = header->data_bytes;
    uint64_t earlier_elements = stream->position / width;
    uint64_t offset = 0;
    for (uint32_t axis = header->rank; axis-- > 0;) {
        stride /= header->shape[axis];
        strides[axis] = stride;
        index[axis] = earlier_elements % header->shape[axis];
        earlier_elements /= header->shape[axis];
        offset += index[axis] * stride;
    }

    for (uint8_t *element = piece; element < piece + size; element += width) {
        if (to_piece)
            memcpy(element, stream->fortran_data + offset, width);
        else
            memcpy(stream->fortran_data + offset, element, width);
        for (uint32_t axis = header->rank; axis-- > 0;) {
            offset += strides[axis];
            if (++index[axis] < header->shape[axis])
                break;
            offset -= index[axis] * strides[axis];
            index[axis] = 0;
        }
    }
}

static bool allocate_whole(struct npy_stream *stream, struct failure *failure)
{
    stream->fortran_data = malloc(stream->header.data_bytes);
    return stream->fortran_data || fail_no_memory(failure);
}

/* ---- Reading ---- */

/* Reads `size` bytes, or fewer at the end of the file. */
static bool read_up_to(int fd, uint8_t *data, size_t size, size_t *done, struct failure *failure)
{
    for (*done = 0; *done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, data + *done, size - *done));
        if (got < 0)
            return fail_errno(failure, "cannot read it");
        if (got == 0)
            break;
        *done += (size_t)got;
    }
    return true;
}

static bool fail_truncated(const struct npy_stream *stream, uint64_t present,
                           struct failure *failure)
{
    return fail(failure, INVALID_ARGUMENT,
                "it is truncated: its shape needs %" PRIu64 " bytes of data, but it has %" PRIu64,
                stream->header.data_bytes, present);
}

static bool check_file_size(struct npy_stream *stream, size_t header_size, struct failure *failure)
{
    struct stat info;
    if (fstat(stream->fd, &info) < 0)
        return fail_errno(failure, "cannot read it");
    if (!S_ISREG(info.st_mode))
        return true;
    uint64_t present = (uint64_t)info.st_size - MIN((uint64_t)info.st_size, header_size);
    if (present < stream->header.data_bytes)
        return fail_truncated(stream, present, failure);
    stream->extra_bytes = present - stream->header.data_bytes;
    return true;
}

bool npy_stream_init_read(struct npy_stream *stream, int fd, struct failure *failure)
{
    *stream = (struct npy_stream){.fd = fd};
    uint8_t *data = malloc(NPY_HEADER_LIMIT);
    if (!data)
        return fail_no_memory(failure);
    size_t start;
    size_t rest;
    size_t size;
    bool ok = read_up_to(fd, data, NPY_START_BYTES, &start, failure) &&
              npy_header_size(data, start, &size, failure) &&
              read_up_to(fd, data + start, size - start, &rest, failure) &&
              npy_parse(data, start + rest, &stream->header, failure) &&
              check_file_size(stream, size, failure);
    free(data);
    return ok;
}

static bool read_data(const struct npy_stream *stream, uint8_t *data, size_t size,
                      struct failure *failure)
{
    size_t got;
    return read_up_to(stream->fd, data, size, &got, failure) &&
           (got == size || fail_truncated(stream, stream->position + got, failure));
}

bool npy_stream_read(struct npy_stream *stream, void *piece, size_t size, struct failure *failure)
{
    if (is_reordered(&stream->header)) {
        if (!stream->fortran_data &&
            !(allocate_whole(stream, failure) &&
              read_data(stream, stream->fortran_data, stream->header.data_bytes, failure)))
            return false;
        reorder(stream, piece, size, true);
    } else if (!read_data(stream, piece, size, failure)) {
        return false;
    }
    swap_bytes(&stream->header.dtype, piece, size);
    stream->position += size;
    return true;
}

/* ---- Writing ---- */

bool npy_stream_init_write(struct npy_stream *stream, int fd, const struct npy_header *header,
                           struct failure *failure)
{
    *stream = (struct npy_stream){.fd = fd, .header = *header};
    uint8_t text[NPY_WRITTEN_LIMIT];
    return file_write_fd(fd, text, npy_format(header, text), failure) &&
           (!is_reordered(header) || allocate_whole(stream, failure));
}

bool npy_stream_write(struct npy_stream *stream, void *piece, size_t size, struct failure *failure)
{
    swap_bytes(&stream->header.dtype, piece, size);
    if (stream->fortran_data)
        reorder(stream, piece, size, false);
    stream->position += size;
    if (!stream->fortran_data)
        return file_write_fd(stream->fd, piece, size, failure);
    return stream->position < stream->header.data_bytes ||
           file_write_fd(stream->fd, stream->fortran_data, stream->header.data_bytes, failure);
}

void npy_stream_fini(struct npy_stream *stream)
{
    free(stream->fortran_data);
    stream->fortran_data = NULL;
}
