#include "client/lib/memory/mapping.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "proto/base/file.h"
#include "proto/base/map.h"
#include "proto/base/util.h"
#include "proto/limits.h"
#include "proto/transport/addresses.h"

struct slab_mapping {
    uint64_t identity;
    uint64_t size;
    size_t refs;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map mappings;

static void lock_mappings(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_mappings(void)
{
    pthread_mutex_unlock(&lock);
}

/* A forked child inherits no slab's mapping, so its table must be emptied. */
static void forget_mappings_in_child(void)
{
    for (struct slab_mapping *mapping; (mapping = map_remove_last(&mappings));)
        free(mapping);
    unlock_mappings();
}

static void watch_forks(void)
{
    pthread_atfork(lock_mappings, unlock_mappings, forget_mappings_in_child);
}

static uint64_t lowest_address;

/*
 * Probes just below WIDE_ADDRESSES_START. No slab is ever there, and a sanitizer that occupies the
 * range above occupies that place too.
 */
static void find_lowest_address(void)
{
    void *probe = address_to_pointer(WIDE_ADDRESSES_START - SLAB_UNIT_BYTES);
    bool is_mapped = msync(probe, 1, MS_ASYNC) == 0;
    if (is_mapped)
        lowest_address = NARROW_ADDRESSES_START;
}

uint64_t slab_mapping_lowest_address(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_lowest_address);
    return lowest_address;
}

static bool add_mapping(const Xpud__Slab *slab, int fd, struct failure *failure)
{
    void *address = address_to_pointer(slab->address);
    struct slab_mapping *mapping = map_find(&mappings, slab->address);
    if (mapping && mapping->identity != slab->identity)
        return fail(failure, EXISTS, "the addresses at %p are in use", address);
    if (mapping) {
        mapping->refs++;
        return true;
    }
    if (!memfd_map_at(fd, address, slab->size, failure))
        return false;
    mapping = malloc(sizeof *mapping);
    if (!mapping || !map_insert(&mappings, slab->address, mapping)) {
        munmap(address, slab->size);
        free(mapping);
        return fail_no_memory(failure);
    }
    *mapping = (struct slab_mapping){slab->identity, slab->size, 1};
    return true;
}

bool slab_mapping_ref(const Xpud__Slab *slab, int fd, struct failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_mappings();
    bool ok = slab->address >= FIRST_UNMAPPABLE_ADDRESS || add_mapping(slab, fd, failure);
    unlock_mappings();
    return ok;
}

void slab_mapping_unref(uint64_t address)
{
    lock_mappings();
    struct slab_mapping *mapping = map_find(&mappings, address);
    if (mapping && --mapping->refs == 0) {
        munmap(address_to_pointer(address), mapping->size);
        free(map_remove(&mappings, address));
    }
    unlock_mappings();
}
