/*
 * Reads and writes a .npy file piece by piece. The pieces are always little-endian and in C order,
 * as devices take them, whatever the file has. Only an array in Fortran order is held whole.
 * Failures do not name the file.
 */
#pragma once

#include "client/xpuctl/run/npy.h"

struct npy_stream {
    int fd; /* the caller's */
    struct npy_header header;
    uint64_t position;    /* in the data */
    uint64_t extra_bytes; /* of a regular file, after the array */
    uint8_t *fortran_data;
};

/* Reads the header from a file or a pipe. Always follow with npy_stream_fini. */
bool npy_stream_init_read(struct npy_stream *stream, int fd, struct failure *failure);

/* Writes the header. Always follow with npy_stream_fini. */
bool npy_stream_init_write(struct npy_stream *stream, int fd, const struct npy_header *header,
                           struct failure *failure);

void npy_stream_fini(struct npy_stream *stream);

/*
 * Reads the next piece of the array. `size` is a multiple of the element's size, and the pieces add
 * up to the header's data_bytes.
 */
bool npy_stream_read(struct npy_stream *stream, void *piece, size_t size, struct failure *failure);

/* Writes the next piece, sized as for npy_stream_read. It may change the bytes of `piece`. */
bool npy_stream_write(struct npy_stream *stream, void *piece, size_t size, struct failure *failure);
