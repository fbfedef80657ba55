#include "client/lib/memory/lease.h"

#include "client/lib/memory/mapping.h"
#include "proto/transport/addresses.h"

xpud_memory_kind heap_kind(unsigned heap)
{
    return heap == HEAP_SHARED_READ_ONLY ? XPUD_MEMORY_SHARED : (xpud_memory_kind)heap;
}

static void send_return(const struct remote_context *remote, uint64_t address, bool names_only,
                        uint64_t offset)
{
    Xpud__ReturnSlab message = XPUD__RETURN_SLAB__INIT;
    message.context = remote->id;
    message.address = address;
    message.names_only = names_only;
    message.offset = offset;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_RETURN_SLAB;
    request.return_slab = &message;
    struct failure ignored;
    link_tell(remote->link, &request, &ignored);
}

void lease_return_unmapped(const struct remote_context *remote, uint64_t address)
{
    send_return(remote, address, false, 0);
}

void lease_withdraw_names(const struct remote_context *remote, const struct pool_slab *slab,
                          uint64_t address)
{
    send_return(remote, slab->address, true, address - slab->address);
}

unsigned heap_of(xpud_memory_kind kind, bool device_read_only)
{
    return kind == XPUD_MEMORY_SHARED && device_read_only ? HEAP_SHARED_READ_ONLY : kind;
}

bool lease_map(const Xpud__Slab *message, int fd, struct pool_slab *slab, struct failure *failure)
{
    *slab = (struct pool_slab){message->address, message->size,
                               heap_of((xpud_memory_kind)message->kind, message->device_read_only)};
    if (slab->heap != HEAP_DEVICE && fd < 0)
        return fail(failure, PROTOCOL, "the daemon sent a slab with no descriptor");
    return slab_mapping_ref(message, fd, failure);
}

void lease_return(const struct remote_context *remote, const struct pool_slab *slab)
{
    slab_mapping_unref(slab->address);
    lease_return_unmapped(remote, slab->address);
}

/* Leases a slab and maps it. A failure with slab->address set means that only mapping failed. */
static bool lease_once(const struct remote_context *remote, Xpud__LeaseSlab *lease,
                       int spare_page_fd, struct pool_slab *slab, struct failure *failure)
{
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_SLAB};
    call.request.body_case = XPUD__REQUEST__BODY_LEASE_SLAB;
    call.request.lease_slab = lease;
    call.send_fd = lease->has_spare_page ? &spare_page_fd : NULL;
    slab->address = 0;
    bool ok = link_call(remote->link, &call, failure) &&
              lease_map(call.reply->slab, call.reply_fd, slab, failure);
    link_call_fini(&call);
    return ok;
}

/*
 * The daemon cannot know what this process has mapped, such as another daemon's slabs, so a slab's
 * address may be taken. Such a slab is returned at once, since the next attempt may need its quota.
 * But one whose address a driver chose is kept until the end, so that the driver cannot offer the
 * same address again.
 */
bool lease_slab(const struct remote_context *remote, const struct lease_request *wanted,
                struct pool_slab *slab, struct failure *failure)
{
    Xpud__LeaseSlab lease = XPUD__LEASE_SLAB__INIT;
    lease.context = remote->id;
    lease.kind = (Xpud__MemoryKind)heap_kind(wanted->heap);
    lease.size = wanted->size;
    lease.device_read_only = wanted->heap == HEAP_SHARED_READ_ONLY;
    lease.publishable = wanted->publishable;
    lease.first_try = wanted->first_try;
    lease.has_spare_page = wanted->spare_page_fd >= 0;
    lease.lowest_address = slab_mapping_lowest_address();

    uint64_t unusable[MAX_PLACEMENTS];
    size_t count = 0;
    bool ok;
    for (size_t attempt = 0;
         !(ok = lease_once(remote, &lease, wanted->spare_page_fd, slab, failure)) && slab->address;
         attempt++) {
        lease.lowest_address = slab->address + (FIRST_STRIDE_BYTES << attempt);
        if (slab->address >= WIDE_ADDRESSES_START && slab->address < NARROW_ADDRESSES_END)
            lease_return_unmapped(remote, slab->address);
        else
            unusable[count++] = slab->address;
        if (failure->code != XPUD__CODE__EXISTS || attempt + 1 == MAX_PLACEMENTS)
            break;
    }
    while (count > 0)
        lease_return_unmapped(remote, unusable[--count]);
    return ok;
}
