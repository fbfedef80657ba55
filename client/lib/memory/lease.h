/* Slabs leased from the daemon. */
#pragma once

#include "client/lib/context/context.h"

/* The pool's heaps. */
enum heap {
    HEAP_SHARED_READ_ONLY = 0,
    HEAP_HOST = XPUD_MEMORY_HOST,
    HEAP_DEVICE = XPUD_MEMORY_DEVICE,
    HEAP_SHARED = XPUD_MEMORY_SHARED,
};

unsigned heap_of(xpud_memory_kind kind, bool device_read_only);
xpud_memory_kind heap_kind(unsigned heap);

struct lease {
    unsigned heap;
    uint64_t size;
    bool publishable;
    int spare_page_fd; /* to send along, or -1 */
};

/* These ask the daemon, and do not touch the pool. */
bool lease_slab(xpud_context *context, const struct lease *wanted, struct pool_slab *slab,
                struct failure *failure);
void lease_return(xpud_context *context, const struct pool_slab *slab);

/* Maps a slab that the daemon has sent. If that fails, it must still be given back. */
bool lease_adopt(const Xpud__Slab *message, int fd, struct pool_slab *slab,
                 struct failure *failure);
void lease_give_back(xpud_context *context, uint64_t address);

/* Keeps the slab for now, but drops the names that would go with it. */
void lease_withdraw_names(xpud_context *context, uint64_t address);
