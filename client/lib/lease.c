#include "client/lib/lease.h"

#include <sys/mman.h>

#include "proto/file.h"

/* Some drivers give device memory addresses from here up, which no process can map. */
#define FIRST_UNMAPPABLE_ADDRESS (1ULL << 47)

/* Each try looks twice as far beyond the last, which passes 2 TiB of other mappings. */
#define MAX_PLACEMENTS 16
#define FIRST_STRIDE_BYTES (64ULL << 20)

xpud_memory_kind heap_kind(unsigned heap)
{
    return heap == HEAP_SHARED_READ_ONLY ? XPUD_MEMORY_SHARED : (xpud_memory_kind)heap;
}

static void give_back(xpud_context *context, uint64_t address)
{
    Xpud__ReturnSlab message = XPUD__RETURN_SLAB__INIT;
    message.context = context->id;
    message.address = address;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_RETURN_SLAB;
    request.return_slab = &message;
    struct failure ignored;
    link_tell(context->connection->link, &request, &ignored);
}

static bool map_slab(const struct pool_slab *slab, int fd, struct failure *failure)
{
    if (slab->heap != HEAP_DEVICE && fd < 0)
        return fail(failure, PROTOCOL, "the daemon sent a slab with no descriptor");
    return slab->address >= FIRST_UNMAPPABLE_ADDRESS ||
           memfd_map_at(fd, address_to_pointer(slab->address), slab->size, failure);
}

void lease_unmap(const struct pool_slab *slab)
{
    if (slab->address < FIRST_UNMAPPABLE_ADDRESS)
        munmap(address_to_pointer(slab->address), slab->size);
}

void lease_return(xpud_context *context, const struct pool_slab *slab)
{
    lease_unmap(slab);
    give_back(context, slab->address);
}

/* If it fails with slab->address set, the slab is leased but could not be mapped. */
static bool lease_once(xpud_context *context, Xpud__LeaseSlab *lease, struct pool_slab *slab,
                       struct failure *failure)
{
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_SLAB};
    call.request.body_case = XPUD__REQUEST__BODY_LEASE_SLAB;
    call.request.lease_slab = lease;
    slab->address = 0;
    bool ok = link_call(context->connection->link, &call, failure);
    if (ok) {
        slab->address = call.reply->slab->address;
        slab->size = call.reply->slab->size;
        ok = map_slab(slab, call.reply_fd, failure);
    }
    link_call_fini(&call);
    return ok;
}

/*
 * The daemon cannot know what this process has mapped: another daemon's slabs, say. A slab that
 * clashes is kept until the end, so that a driver that chooses addresses cannot offer it again.
 */
bool lease_slab(xpud_context *context, unsigned heap, uint64_t size, struct pool_slab *slab,
                struct failure *failure)
{
    Xpud__LeaseSlab lease = XPUD__LEASE_SLAB__INIT;
    lease.context = context->id;
    lease.kind = (Xpud__MemoryKind)heap_kind(heap);
    lease.size = size;
    lease.device_read_only = heap == HEAP_SHARED_READ_ONLY;
    slab->heap = heap;

    uint64_t unusable[MAX_PLACEMENTS];
    size_t count = 0;
    bool ok;
    while (!(ok = lease_once(context, &lease, slab, failure)) && slab->address) {
        lease.lowest_address = slab->address + (FIRST_STRIDE_BYTES << count);
        unusable[count++] = slab->address;
        if (failure->code != XPUD__CODE__EXISTS || count == MAX_PLACEMENTS)
            break;
    }
    while (count > 0)
        give_back(context, unusable[--count]);
    return ok;
}
