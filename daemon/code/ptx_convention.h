/*
 * How the kernels in xpud's own PTX are named and take their arguments. The code generator and the
 * CUDA backend both follow this.
 *
 * A `local` parameter is a 64-bit offset into the launch's dynamic shared memory. After a kernel's
 * own parameters, and the address of its module's state, come a `struct ptx_range` and then a
 * `struct ptx_stamp`, as far as CUDA's limit on the size of parameters leaves room for them. The
 * signature's takes_offset and stamps_start say which of the two a kernel has.
 */
#pragma once

#include <stdint.h>

/* The number by which a bundle says that its PTX follows this file. */
#define PTX_CONVENTION 4

#define PTX_ENTRY_PREFIX "kernel$"

/* What CUDA's registers do not tell a kernel about its launch. */
struct ptx_range {
    uint64_t offset[3];
    uint64_t dimensions;
};

/*
 * Tells a kernel how to stamp its start; see daemon/backend/device_stamp.h.
 *
 * The first block writes the stamp. With a notice, no block runs the kernel's own code before the
 * stamp has reached the host: the first block sets the notice to the ticket after a fence, and the
 * others wait for that. A block that has waited long stamps by itself, so none can wait for ever.
 */
struct ptx_stamp {
    uint64_t address;  /* where to write, in host memory; with 0, the kernel writes nothing */
    uint64_t sequence; /* what to write */
    uint64_t notice;   /* the address of a word of device memory, or 0 */
    uint64_t ticket;   /* a value that the notice has never held */
};

/*
 * Returns the name of a kernel's entry point, from malloc, or NULL when out of memory. PTX allows
 * few characters in a name and reserves some words, so the name gets a prefix, and other characters
 * are written in hexadecimal: "a.b" becomes "kernel$a$2eb".
 */
char *ptx_entry_name(const char *kernel);
