#include "daemon/worker/resources/grants.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base/text.h"

struct revocation {
    struct list link;
    struct resource *resource;
    uint64_t spans_before; /* the device's `spans_started` when the resource was revoked */
};

struct resource *grants_find_slab(const struct grants *grants, uint64_t address)
{
    struct resource *slab = map_find_at_or_below(&grants->slabs, address);
    return slab && address - slab->memory.address <= slab->memory.size ? slab : NULL;
}

static bool check_range(void *grants, uint64_t address, uint64_t size, struct failure *failure)
{
    const struct resource *slab = grants_find_slab(grants, address);
    if (!slab)
        return fail(failure, BAD_POINTER, "0x%" PRIx64 " is not in this context's memory", address);
    if (size > slab->memory.size - (address - slab->memory.address))
        return fail(failure, BAD_POINTER,
                    "%" PRIu64 " bytes at 0x%" PRIx64 " run past the end of a slab of %s", size,
                    address, text_bytes(slab->memory.size).text);
    if (size == 0 && slab->memory.copies_only)
        return fail(failure, UNSUPPORTED,
                    "this driver lets only copies reach host and shared memory; use device memory");
    return true;
}

void grants_init(struct grants *grants, const Xpud__DeviceProperties *device)
{
    *grants = (struct grants){.scope = {device, check_range, grants}};
    list_init(&grants->revoked);
}

static void release_all(struct map *resources)
{
    for (struct resource *resource; (resource = map_remove_last(resources));)
        resource_unuse(resource);
    map_fini(resources);
}

void grants_fini(struct grants *grants)
{
    grants_release_revoked(grants, UINT64_MAX);
    release_all(&grants->slabs);
    release_all(&grants->modules);
    while (grants->counters.count > 0)
        mapped_counters_unref(map_remove_last(&grants->counters));
    map_fini(&grants->counters);
}

/* The map in which the resource belongs, and its key there. */
static struct map *choose_map(struct grants *grants, const struct resource *resource, uint64_t *key)
{
    bool is_slab = resource->kind == RESOURCE_SLAB;
    *key = is_slab ? resource->memory.address : resource->id;
    return is_slab ? &grants->slabs : &grants->modules;
}

bool grants_add(struct grants *grants, struct resource *resource, struct failure *failure)
{
    uint64_t key;
    struct map *map = choose_map(grants, resource, &key);
    if (map_find(map, key))
        return true;
    if (!map_insert(map, key, resource))
        return fail_no_memory(failure);
    resource_use(resource);
    return true;
}

bool grants_revoke(struct grants *grants, struct resource *resource, uint64_t spans_started)
{
    uint64_t key;
    struct map *map = choose_map(grants, resource, &key);
    if (!map_remove(map, key))
        return false;
    struct revocation *revocation = malloc(sizeof *revocation);
    if (!revocation) {
        struct failure failure;
        fail_no_memory(&failure);
        worker_abort(&failure);
    }
    *revocation = (struct revocation){.resource = resource, .spans_before = spans_started};
    list_append(&grants->revoked, &revocation->link);
    return true;
}

void grants_release_revoked(struct grants *grants, uint64_t oldest_span)
{
    while (!list_is_empty(&grants->revoked) &&
           CONTAINER_OF(grants->revoked.next, struct revocation, link)->spans_before <
               oldest_span) {
        struct revocation *first =
            CONTAINER_OF(list_shift(&grants->revoked), struct revocation, link);
        resource_unuse(first->resource);
        free(first);
    }
}

bool grants_add_counters(struct grants *grants, uint64_t id, uint32_t count,
                         const int fds[COUNTER_FD_COUNT], struct failure *failure)
{
    if (map_find(&grants->counters, id))
        return true;
    struct mapped_counters *set = mapped_counters_new(fds, count, failure);
    if (!set || map_insert(&grants->counters, id, set))
        return set != NULL;
    mapped_counters_unref(set);
    return fail_no_memory(failure);
}

void grants_revoke_counters(struct grants *grants, uint64_t id)
{
    mapped_counters_unref(map_remove(&grants->counters, id));
}

bool grants_use_counter(const struct grants *grants, const Xpud__Counter *message,
                        struct counter_use *use, struct failure *failure)
{
    struct mapped_counters *set = map_find(&grants->counters, message->counters);
    if (!set)
        return fail(failure, NOT_FOUND, "this context has no counter set %" PRIu64,
                    message->counters);
    if (!job_check_counter(message->index, set->memory.count, failure))
        return false;
    set->refs++;
    *use = (struct counter_use){set, &set->memory.counters[message->index], message->value};
    return true;
}
