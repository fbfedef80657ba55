#include "daemon/supervisor/ledger.h"

static uint64_t host_capacity(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static bool check_room(const char *whose, uint64_t size, uint64_t used, uint64_t capacity,
                       struct failure *failure)
{
    return size <= capacity - MIN(used, capacity) ||
           fail(failure, OUT_OF_MEMORY, "the %s has %s, of which xpud's clients hold %s", whose,
                text_bytes(capacity).text, text_bytes(used).text);
}

static bool check_quota(const struct worker *worker, uint64_t size, struct failure *failure)
{
    uint64_t used = worker->share->slab_bytes;
    uint64_t limit = worker->tenant->limits->memory_bytes;
    return size <= limit - MIN(used, limit) ||
           fail(failure, LIMIT, "tenant %s holds %s on device %u, and its limit is memory = %s",
                worker->tenant->name, text_bytes(used).text, worker->device->description.index,
                text_bytes(limit).text);
}

bool ledger_charge(struct slab *slab, struct failure *failure)
{
    struct server *server = slab->worker->server;
    struct device *device = slab->worker->device;
    uint64_t size = slab->spec.size;
    bool on_device = slab->spec.kind == XPUD__MEMORY_KIND__MEMORY_DEVICE;
    if (!check_quota(slab->worker, size, failure))
        return false;
    if (on_device && !check_room("device", size, device->slab_bytes,
                                 device->description.properties->global_mem_size, failure))
        return false;
    if (slab->in_host_memory &&
        !check_room("host", size, server->host_slab_bytes, host_capacity(), failure))
        return false;
    if (!address_space_reserve(&slab->worker->tenant->addresses,
                               slab->in_host_memory ? ADDRESSES_HOST : ADDRESSES_DEVICE, size,
                               slab->spec.lowest_address, &slab->reserved_address, failure))
        return false;
    slab->worker->tenant->other_fds++;
    slab->worker->share->slab_bytes += size;
    device->slab_bytes += on_device ? size : 0;
    server->host_slab_bytes += slab->in_host_memory ? size : 0;
    return true;
}

void ledger_refund(const struct slab *slab)
{
    struct worker *worker = slab->worker;
    worker->tenant->other_fds--;
    worker->share->slab_bytes -= slab->spec.size;
    if (slab->spec.kind == XPUD__MEMORY_KIND__MEMORY_DEVICE)
        worker->device->slab_bytes -= slab->spec.size;
    if (slab->in_host_memory)
        worker->server->host_slab_bytes -= slab->spec.size;
    address_space_release(&worker->tenant->addresses, slab->reserved_address);
}

bool ledger_could_ever_fit(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size)
{
    uint64_t capacity = kind == XPUD__MEMORY_KIND__MEMORY_DEVICE
                            ? worker->device->description.properties->global_mem_size
                            : host_capacity();
    return size <= MIN(capacity, worker->tenant->limits->memory_bytes);
}
