/*
 * The page through which a context tells the supervisor how much leased memory it could do without,
 * and the supervisor asks for that memory when another context needs it. libxpud keeps freed slabs
 * for its next allocation, and has no thread that reads the control socket, so neither side could
 * do this with a message.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "proto/base/failure.h"

struct spare_page {
    /*
     * The bytes of the slabs that hold no live block. The client writes it, and lowers it for a
     * slab that it returns only once the supervisor has answered.
     */
    _Atomic uint64_t spare_bytes;
    _Atomic uint32_t wanted;  /* set by the supervisor, and cleared by the client */
    _Atomic uint32_t wakeups; /* the futex on which the client's thread sleeps */
};

/* Maps a client's memfd. */
struct spare_page *spare_page_map(int fd, struct failure *failure);
void spare_page_unmap(struct spare_page *page); /* accepts NULL */

/* Asks the client to return its spare slabs. */
void spare_page_ask(struct spare_page *page);

void spare_page_wake(struct spare_page *page);

/*
 * Sleeps until spare_page_wake or the timeout, unless `wakeups` is no longer the page's count.
 * UINT64_MAX means no timeout.
 */
void spare_page_wait(struct spare_page *page, uint32_t wakeups, uint64_t timeout_ns);
