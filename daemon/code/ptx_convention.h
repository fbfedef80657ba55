/*
 * How the kernels in xpud's own PTX are named and take their arguments. The code generator and the
 * CUDA backend both follow this.
 *
 * A `local` parameter is a 64-bit offset into the launch's dynamic shared memory, and a multiple of
 * PTX_LOCAL_OFFSET_UNIT. After a kernel's own parameters, and the address of its module's state,
 * come a `struct ptx_range` and then a `struct ptx_stamp`, as far as CUDA's limit on the size of
 * parameters leaves room for them. The signature's takes_offset and stamps_start say which of the
 * two a kernel has.
 */
#pragma once

#include <stdint.h>

/* The number by which a bundle says that its PTX follows this file. */
#define PTX_CONVENTION 5

#define PTX_ENTRY_PREFIX "kernel$"

/* The line before each piece of PTX that a program wrote itself, in an `asm` statement. */
#define PTX_INLINE_MARK "// the program's PTX"
#define PTX_LOCAL_OFFSET_UNIT 16

/* What CUDA's registers do not tell a kernel about its launch. */
struct ptx_range {
    uint64_t offset[3];
    uint64_t dimensions;
};

/*
 * More blocks than a GPU runs at a time. It hands them out in rising order, so a block beyond these
 * starts only after one of them has ended, and need not wait for the stamp.
 */
#define PTX_EARLY_BLOCKS 8192

/* Device memory that the kernels of one queue share. It starts zeroed. */
struct ptx_scratch {
    uint64_t notice;
    uint32_t blocks_ended; /* 0 again when the kernel has ended */
};

/* A kernel's start and end on the GPU's clock, in host memory. `ended_ns` is written last. */
struct ptx_times {
    _Atomic uint64_t started_ns;
    _Atomic uint64_t ended_ns;
};

/*
 * Tells a kernel how to stamp its start, and whether to time itself. Zeroed, it asks for neither.
 *
 * The first block writes the start stamp; see daemon/backend/device_stamp.h. With a ticket, no
 * block runs the kernel's own code before the stamp is on its way to the host, beyond the reach of
 * a fault: the first block sets the notice to the ticket after a fence, and the others wait for
 * that. A block that has waited long stamps by itself, so none can wait for ever.
 *
 * A kernel that times itself has at most PTX_EARLY_BLOCKS blocks. Each counts its threads down as
 * they end, and then counts itself. The last thread of all writes the end, after fences that make
 * every thread's writes visible to the host.
 */
struct ptx_stamp {
    uint64_t address;      /* where to write the start stamp, in host memory */
    uint64_t sequence;     /* what to write there */
    uint64_t scratch;      /* the address of a `struct ptx_scratch` */
    uint64_t ticket;       /* a value that the notice has never held, or 0 */
    uint64_t times;        /* the address of a `struct ptx_times`, or 0 */
    uint64_t count_offset; /* with `times`: a 32-bit word of dynamic shared memory, for the count */
};

/*
 * Returns the name of a kernel's entry point, from malloc, or NULL when out of memory. PTX allows
 * few characters in a name and reserves some words, so the name gets a prefix, and other characters
 * are written in hexadecimal: "a.b" becomes "kernel$a$2eb".
 */
char *ptx_entry_name(const char *kernel);
