/*
 * The header of NumPy's .npy format, versions 1 to 3, for arrays of numbers. Pure functions on
 * bytes: they allocate nothing, open nothing, and take any input.
 */
#pragma once

#include <stdint.h>

#include "proto/base/failure.h"

#define NPY_MAX_RANK 64         /* NumPy's own limit */
#define NPY_START_BYTES 12      /* enough to tell a header's size; no header is shorter */
#define NPY_HEADER_LIMIT 131072 /* above all that version 1 can hold */
#define NPY_WRITTEN_LIMIT 2048  /* of the headers that npy_format writes */

struct npy_dtype {
    Xpud__Type type; /* unknown for longdouble and clongdouble, which no device has */
    char kind;       /* b, i, u, f or c */
    uint32_t size;
    bool big_endian;
};

struct npy_header {
    struct npy_dtype dtype;
    bool fortran_order;
    uint32_t rank;
    uint64_t shape[NPY_MAX_RANK];
    uint64_t data_bytes;
};

/*
 * Parses a dtype such as "<f4", ">c16" or "u1". A failure says what such an array holds, and what
 * to do.
 */
bool npy_parse_dtype(const char *text, struct npy_dtype *dtype, struct failure *failure);

/* Returns NumPy's name for a dtype, such as "float32" or "longdouble". */
const char *npy_dtype_name(const struct npy_dtype *dtype);

/* Sets data_bytes from the dtype and the shape. */
bool npy_measure(struct npy_header *header, struct failure *failure);

/* Finds where the data starts, from a file's first NPY_START_BYTES, or all of a shorter file. */
bool npy_header_size(const uint8_t *data, size_t size, size_t *header_size,
                     struct failure *failure);

/* Parses a header. `data` is the start of a file, and may go on past the header. */
bool npy_parse(const uint8_t *data, size_t size, struct npy_header *header,
               struct failure *failure);

/* Writes a header as numpy.save does, and returns its size. */
size_t npy_format(const struct npy_header *header, uint8_t out[NPY_WRITTEN_LIMIT]);
