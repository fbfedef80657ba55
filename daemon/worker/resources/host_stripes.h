/* Cuts the addresses of one copy into the stripes of the host files, and prepares their pages. */
#pragma once

#include <stdatomic.h>

#include "daemon/ipc/host_files.h"
#include "proto/base/failure.h"

/* Both are multiples of SLAB_UNIT_BYTES. */
struct host_range {
    uint64_t start;
    uint64_t end;
};

/* The part of a range that lies in one stripe. */
struct host_stripe {
    int file;
    uint64_t address; /* on the device, and the offset in the file */
    size_t size;
    void *mapped; /* only to ask for huge pages */
};

struct host_stripes {
    struct host_stripe *all;
    size_t count;
    void *window; /* holds every stripe's mapping; or NULL */
    size_t window_bytes;
    atomic_bool has_huge_pages;
};

bool host_stripes_init(struct host_stripes *stripes, const int files[HOST_FILE_COUNT],
                       const struct host_range *ranges, size_t range_count,
                       struct failure *failure);
void host_stripes_fini(struct host_stripes *stripes);

/*
 * Huge pages are several times quicker to get, read and free, and most systems give them to a memfd
 * only through a mapping. This maps all stripes at once, because changing a process's mappings
 * holds up its other threads. A system that refuses costs only speed.
 */
void host_stripes_map(struct host_stripes *stripes);

/* Asks for huge pages behind a stripe that is about to be overwritten. Any thread may call it. */
void host_stripes_make_huge_pages(struct host_stripes *stripes, const struct host_stripe *stripe);
