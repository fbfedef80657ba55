/*
 * Copies and fills that never block the calling thread. Each is one command on the stream.
 *
 * xpud's own kernels do what the driver does badly: fills with a pattern wider than 4 bytes; copies
 * between two host ranges, which the driver does on the calling thread; and most region copies. For
 * regions the driver limits pitches, may refuse a pitch within the device that it did not choose
 * itself, and measures a slice in whole rows.
 */
#pragma once

#include "daemon/backend/cuda/api.h"

struct cuda_transfer_kernels {
    struct cu_module *module;
    struct cu_function *fill;
    struct cu_function *copy;
    struct cu_function *copy_region;
    uint32_t max_blocks;
};

/* Every function of this file needs the device's context to be current. */
bool cuda_transfer_kernels_init(struct cuda_transfer_kernels *kernels, int device,
                                struct failure *failure);
void cuda_transfer_kernels_fini(struct cuda_transfer_kernels *kernels);

enum cu_result cuda_transfer_copy(const struct cuda_transfer_kernels *kernels,
                                  const Xpud__Copy *copy, struct cu_stream *stream);
enum cu_result cuda_transfer_fill(const struct cuda_transfer_kernels *kernels,
                                  const Xpud__Fill *fill, struct cu_stream *stream);

/* The PTX source of the fill and copy kernels. */
extern const char transfer_ptx[];
