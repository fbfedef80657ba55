/*
 * The memfds that hold a tenant's device memory while it is on the host. The supervisor owns them,
 * so the contents outlive any worker.
 *
 * A byte's offset is its address on the device, and the files are mostly holes. Linux lets only one
 * thread at a time write to a file, so the addresses are dealt out to several files in stripes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HOST_FILE_COUNT 16
#define HOST_FILE_BYTES (1ULL << 47)
#define HOST_STRIPE_BYTES (16ULL << 20)

/* The most slabs in one CopySlabs. */
#define HOST_COPY_SLABS 2048

/* The file in which an address belongs. */
static inline size_t host_file_index(uint64_t address)
{
    return address / HOST_STRIPE_BYTES % HOST_FILE_COUNT;
}
