/*
 * Leases slabs from the daemon, and returns them. A slab is a large range of memory, which has the
 * same address in this process, in the worker and in kernels. These functions wait for the daemon's
 * reply, and touch neither the pool nor a lock of the allocator's.
 */
#pragma once

#include "client/lib/connection/remote_context.h"
#include "client/lib/pool/pool.h"

/*
 * If a slab's address is taken in this process, each new attempt skips twice as far as the one
 * before. All attempts together get past 2 TiB of other mappings.
 */
#define MAX_PLACEMENTS 16
#define FIRST_STRIDE_BYTES (64ULL << 20)

/* The pool's heaps: one for each kind of memory, and one for shared memory that jobs only read. */
enum heap_number {
    HEAP_SHARED_READ_ONLY = 0,
    HEAP_HOST = XPUD_MEMORY_HOST,
    HEAP_DEVICE = XPUD_MEMORY_DEVICE,
    HEAP_SHARED = XPUD_MEMORY_SHARED,
};

unsigned heap_of(xpud_memory_kind kind, bool device_read_only);
xpud_memory_kind heap_kind(unsigned heap);

struct lease_request {
    unsigned heap;
    uint64_t size;
    bool publishable;
    bool first_try;    /* a refusal will be followed by trimming, and by another lease */
    int spare_page_fd; /* to send along, or -1; see trimmer.h */
};

/* Leases a new slab, and maps it. */
bool lease_slab(const struct remote_context *remote, const struct lease_request *wanted,
                struct pool_slab *slab, struct failure *failure);

/* Maps a slab that the daemon has sent. If that fails, call lease_return_unmapped. */
bool lease_map(const Xpud__Slab *message, int fd, struct pool_slab *slab, struct failure *failure);

/* Unmaps a slab, and returns it to the daemon. */
void lease_return(const struct remote_context *remote, const struct pool_slab *slab);
void lease_return_unmapped(const struct remote_context *remote, uint64_t address);

/* Removes the names of the block at `address` that returning its slab would, but keeps the slab. */
void lease_withdraw_names(const struct remote_context *remote, const struct pool_slab *slab,
                          uint64_t address);
