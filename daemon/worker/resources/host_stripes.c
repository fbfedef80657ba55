#include "daemon/worker/resources/host_stripes.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/base/util.h"
#include "proto/limits.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* since Linux 6.1 */
#endif

bool host_stripes_init(struct host_stripes *stripes, const int files[HOST_FILE_COUNT],
                       const struct host_range *ranges, size_t range_count, struct failure *failure)
{
    size_t most = 1;
    for (size_t i = 0; i < range_count; i++)
        most += (ranges[i].end - ranges[i].start) / HOST_STRIPE_BYTES + 2;
    *stripes = (struct host_stripes){.all = calloc(most, sizeof *stripes->all)};
    if (!stripes->all)
        return fail_no_memory(failure);
    for (size_t i = 0; i < range_count; i++) {
        for (uint64_t address = ranges[i].start; address < ranges[i].end;) {
            uint64_t end = MIN(round_up(address + 1, HOST_STRIPE_BYTES), ranges[i].end);
            stripes->all[stripes->count++] = (struct host_stripe){
                .file = files[host_file_index(address)], .address = address, .size = end - address};
            address = end;
        }
    }
    return true;
}

void host_stripes_fini(struct host_stripes *stripes)
{
    if (stripes->window)
        munmap(stripes->window, stripes->window_bytes);
    free(stripes->all);
}

void host_stripes_map(struct host_stripes *stripes)
{
    stripes->window_bytes = SLAB_UNIT_BYTES;
    for (size_t i = 0; i < stripes->count; i++)
        stripes->window_bytes += stripes->all[i].size;
    void *window = mmap(NULL, stripes->window_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (window == MAP_FAILED)
        return;
    stripes->window = window;
    uint64_t next = round_up((uintptr_t)window, SLAB_UNIT_BYTES);
    for (size_t i = 0; i < stripes->count; i++) {
        struct host_stripe *stripe = &stripes->all[i];
        stripe->mapped = mmap(address_to_pointer(next), stripe->size, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_FIXED, stripe->file, (off_t)stripe->address);
        if (stripe->mapped == MAP_FAILED)
            return;
        next += stripe->size;
    }
    atomic_store(&stripes->has_huge_pages, true);
}

static bool collapse(const struct host_stripe *stripe)
{
    for (size_t done = 0; done < stripe->size; done += SLAB_UNIT_BYTES) {
        /* A mere hole would be left as it is. */
        if (pwrite(stripe->file, "", 1, (off_t)(stripe->address + done)) != 1)
            return false;
    }
    return madvise(stripe->mapped, stripe->size, MADV_COLLAPSE) == 0 || errno == EAGAIN;
}

void host_stripes_make_huge_pages(struct host_stripes *stripes, const struct host_stripe *stripe)
{
    if (atomic_load(&stripes->has_huge_pages) && !collapse(stripe))
        atomic_store(&stripes->has_huge_pages, false);
}
