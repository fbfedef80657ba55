#include "client/lib/memory/allocator.h"

#include <inttypes.h>
#include <string.h>

#include "client/lib/memory/lease.h"
#include "client/lib/memory/mapping.h"

#define MAX_BLOCK_BYTES (1ULL << 56)
#define CACHE_SLACK_BYTES (256ULL << 20)
#define SLABS_IN_QUOTA 64
#define MAX_ALIGNMENT (1ULL << 30)

/* When memory is short, how long to wait for the jobs that keep freed blocks from reuse. */
#define RETIRED_TIMEOUT_NS (10 * NS_PER_S)
#define RETIRED_POLL_NS NS_PER_MS

bool allocator_init(struct block_allocator *allocator, const struct remote_context *remote,
                    uint64_t idle_trim_ns, struct failure *failure)
{
    *allocator = (struct block_allocator){
        .remote = remote,
        .scope = {remote->device->properties, allocator_check_range, allocator},
        .pool = pool_new(),
        .dedicated = {.trimmer = &allocator->trimmer},
        .migrating = {.retire_list = &allocator->retire_list},
    };
    if (!allocator->pool)
        return fail_no_memory(failure);
    pthread_mutex_init(&allocator->lock, NULL);
    retire_init(&allocator->retire_list, allocator->pool);
    trimmer_init(&allocator->trimmer, &allocator->lock, remote, &allocator->retire_list,
                 idle_trim_ns);
    return true;
}

void allocator_fini(struct block_allocator *allocator)
{
    trimmer_stop(&allocator->trimmer);
    retire_fini(&allocator->retire_list);
    for (struct pool_slab slab; pool_take_any_slab(allocator->pool, &slab);)
        slab_mapping_unref(slab.address);
    migrating_fini(&allocator->migrating);
    dedicated_fini(&allocator->dedicated);
    map_fini(&allocator->variables.by_address);
    pool_free(allocator->pool);
    pthread_mutex_destroy(&allocator->lock);
}

bool allocator_lock(struct block_allocator *allocator, struct failure *failure)
{
    if (!link_check_owner(allocator->remote->link, failure))
        return false;
    pthread_mutex_lock(&allocator->lock);
    return true;
}

void allocator_unlock(struct block_allocator *allocator)
{
    pthread_mutex_unlock(&allocator->lock);
}

/* ---- Looking up addresses. The lock is held. ---- */

bool allocator_find_block(const struct block_allocator *allocator, uint64_t address,
                          struct pool_block *block)
{
    const struct migrating_block *migrating = migrating_find(&allocator->migrating, address);
    if (migrating) {
        *block = (struct pool_block){migrating->address, migrating->size, HEAP_SHARED};
        return address - block->address < block->size;
    }
    return pool_find_block(allocator->pool, address, block) ||
           dedicated_find_block(&allocator->dedicated, address, block) ||
           variables_find_block(&allocator->variables, address, block);
}

bool allocator_covers(const struct block_allocator *allocator, uint64_t address)
{
    return pool_covers(allocator->pool, address) ||
           dedicated_covers(&allocator->dedicated, address) ||
           variables_cover(&allocator->variables, address);
}

static bool fail_no_block(const struct block_allocator *allocator, uint64_t address,
                          struct failure *failure)
{
    if (allocator_covers(allocator, address))
        return fail(failure, BAD_POINTER,
                    "0x%" PRIx64 " is in no block: it was freed, or never allocated", address);
    return fail(failure, BAD_POINTER, "0x%" PRIx64 " is not this context's memory", address);
}

bool allocator_check_range(void *data, uint64_t address, uint64_t size, struct failure *failure)
{
    const struct block_allocator *allocator = data;
    struct pool_block block;
    if (!allocator_find_block(allocator, address, &block) &&
        !(size == 0 && allocator_find_block(allocator, address - 1, &block)))
        return fail_no_block(allocator, address, failure);
    uint64_t offset = address - block.address;
    return size <= block.size - offset || fail(failure, BAD_POINTER,
                                               "%" PRIu64 " bytes at offset %" PRIu64
                                               " run past the end of a block of %" PRIu64 " bytes",
                                               size, offset, block.size);
}

/* ---- Allocating and freeing. The lock is held, but released while waiting. ---- */

/* Waits until some retired memory is released. False if there is none, or at the deadline. */
static bool wait_for_release(struct block_allocator *allocator, uint64_t deadline_ns)
{
    const struct timespec pause = timespec_from_ns(RETIRED_POLL_NS);
    uint64_t released = allocator->retire_list.release_count;
    while (!retire_collect(&allocator->retire_list) &&
           allocator->retire_list.release_count == released && monotonic_ns() < deadline_ns) {
        pthread_mutex_unlock(&allocator->lock);
        nanosleep(&pause, NULL);
        pthread_mutex_lock(&allocator->lock);
    }
    return allocator->retire_list.release_count != released;
}

struct block_request {
    struct pool_request request;
    bool dedicated;   /* see dedicated.h */
    bool publishable; /* only a dedicated block can be */
    uint64_t address; /* the result */
};

/*
 * Returns the empty slabs if the heap would hold far more than its peak use. Otherwise a program
 * that keeps growing a buffer would leave behind a slab of each size that the buffer had.
 */
static void limit_cached_slabs(struct block_allocator *allocator,
                               const struct pool_request *request)
{
    struct pool_stats stats;
    pool_get_stats(allocator->pool, request->heap, &stats);
    uint64_t peak_bytes = MAX(stats.peak_used_bytes, stats.used_bytes + request->size);
    if (stats.slab_bytes + request->size > 2 * peak_bytes + CACHE_SLACK_BYTES)
        trimmer_return_empty_slabs(&allocator->trimmer);
}

/*
 * One long-lived block keeps its whole slab leased, so a slab that is divided among blocks must be
 * a small part of the quota.
 */
static uint64_t largest_preferred_slab_bytes(const struct block_allocator *allocator)
{
    return round_up(allocator->remote->device->properties->global_mem_size / SLABS_IN_QUOTA,
                    SLAB_UNIT_BYTES);
}

/*
 * Allocates from the pool, or else leases a slab. With `smallest_slab`, a new slab is no larger
 * than this one block needs.
 */
static bool try_allocate(struct block_allocator *allocator, struct block_request *allocation,
                         bool smallest_slab, struct failure *failure)
{
    const struct pool_request *request = &allocation->request;
    uint64_t preferred_bytes = request->size;
    uint64_t least_bytes = request->size;
    if (!allocation->dedicated) {
        enum pool_result result = pool_allocate(allocator->pool, request, &allocation->address);
        if (result != POOL_NEEDS_SLAB)
            return result == POOL_OK || fail_no_memory(failure);
        limit_cached_slabs(allocator, request);
        pool_plan_slab(allocator->pool, request, &preferred_bytes, &least_bytes);
        preferred_bytes =
            MAX(MIN(preferred_bytes, largest_preferred_slab_bytes(allocator)), least_bytes);
    }

    struct pool_slab slab;
    struct lease_request lease = {
        .heap = request->heap,
        .size = smallest_slab ? least_bytes : preferred_bytes,
        .publishable = allocation->publishable,
        .first_try = !smallest_slab,
    };
    if (!trimmer_before_lease(&allocator->trimmer, &lease.spare_page_fd, failure))
        return false;
    pthread_mutex_unlock(&allocator->lock);
    bool leased = lease_slab(allocator->remote, &lease, &slab, failure);
    pthread_mutex_lock(&allocator->lock);
    trimmer_after_lease(&allocator->trimmer, lease.spare_page_fd, leased);
    if (!leased)
        return false;
    allocation->address = slab.address;
    if (allocation->dedicated
            ? dedicated_add(&allocator->dedicated, &slab, slab.address, request->size)
            : pool_allocate_from_new_slab(allocator->pool, request, &slab, &allocation->address))
        return true;
    lease_return(allocator->remote, &slab);
    return fail_no_memory(failure);
}

static bool is_shortage(const struct failure *failure)
{
    return failure->code == XPUD__CODE__OUT_OF_MEMORY || failure->code == XPUD__CODE__LIMIT;
}

/* One attempt to get memory from the daemon. It releases the lock while it waits for the reply. */
typedef bool attempt_fn(struct block_allocator *allocator, void *data, struct failure *failure);

/*
 * Handles a failed attempt. While `failure` is a lack of memory or quota, this returns freed memory
 * to the daemon and calls `attempt` again, waiting a bounded time for the jobs that keep freed
 * blocks from reuse. True if an attempt succeeds.
 */
static bool retry_after_shortage(struct block_allocator *allocator, attempt_fn *attempt, void *data,
                                 struct failure *failure)
{
    uint64_t deadline_ns = monotonic_ns() + RETIRED_TIMEOUT_NS;
    while (is_shortage(failure)) {
        uint64_t released = allocator->retire_list.release_count;
        trimmer_return_empty_slabs(&allocator->trimmer);
        if (attempt(allocator, data, failure))
            return true;
        if (monotonic_ns() >= deadline_ns || (allocator->retire_list.release_count == released &&
                                              !wait_for_release(allocator, deadline_ns)))
            break;
    }
    if (is_shortage(failure) && allocator->retire_list.has_batch)
        failure_prefix(failure, "while freed blocks still wait for submitted jobs");
    return false;
}

static bool try_allocate_smallest_slab(struct block_allocator *allocator, void *allocation,
                                       struct failure *failure)
{
    return try_allocate(allocator, allocation, true, failure);
}

static void note_shared_peak(struct block_allocator *allocator)
{
    struct pool_stats writable;
    struct pool_stats read_only;
    pool_get_stats(allocator->pool, HEAP_SHARED, &writable);
    pool_get_stats(allocator->pool, HEAP_SHARED_READ_ONLY, &read_only);
    allocator->peak_shared_bytes =
        MAX(allocator->peak_shared_bytes, writable.used_bytes + read_only.used_bytes);
}

static bool free_pool_block(struct block_allocator *allocator, uint64_t address)
{
    struct pool_slab slab;
    if (pool_block_is_shared(allocator->pool, address, &slab))
        lease_withdraw_names(allocator->remote, &slab, address);
    if (!retire_block(&allocator->retire_list, address))
        return false;
    trimmer_note_free(&allocator->trimmer);
    return true;
}

static bool free_block(struct block_allocator *allocator, uint64_t address, struct failure *failure)
{
    struct pool_block block;
    /* If a context has opened a block of its own pool, the opening goes first. */
    if (dedicated_retire(&allocator->dedicated, address) || free_pool_block(allocator, address)) {
        allocator->freed_blocks++;
        return true;
    }
    if (variables_cover(&allocator->variables, address))
        fail(failure, BAD_POINTER, "0x%" PRIx64 " is a module's variable", address);
    else if (allocator_find_block(allocator, address, &block))
        fail(failure, BAD_POINTER, "0x%" PRIx64 " is %" PRIu64 " bytes into a block, not its start",
             address, address - block.address);
    else
        fail_no_block(allocator, address, failure);
    failure_prefix(failure, "cannot free");
    return false;
}

static bool free_migrating_block(struct block_allocator *allocator,
                                 const struct migrating_block *block, struct failure *failure)
{
    struct migrating_block parts = *block;
    migrating_retire(&allocator->migrating, block->address);
    return free_block(allocator, parts.address, failure) &&
           free_block(allocator, parts.host_address, failure);
}

/* ---- Entry points, which take the lock ---- */

static bool check_request(xpud_memory_kind kind, size_t size, const xpud_alloc_options *options,
                          struct failure *failure)
{
    uint64_t most = options->publishable ? SLAB_UNIT_BYTES : MAX_ALIGNMENT;
    if (options->alignment > most || (options->alignment & (options->alignment - 1)))
        return fail(failure, INVALID_ARGUMENT,
                    "the alignment must be a power of two up to %s, not %zu", text_bytes(most).text,
                    options->alignment);
    if (memcmp(options->reserved, (uint8_t[sizeof options->reserved]){0},
               sizeof options->reserved) != 0)
        return fail(failure, UNSUPPORTED, "an option is newer than libxpud " RELEASE_VERSION);
    if (options->device_read_only && kind != XPUD_MEMORY_SHARED)
        return fail(failure, INVALID_ARGUMENT, "only shared memory can be read-only to the device");
    if (options->migrating &&
        (kind != XPUD_MEMORY_SHARED || options->device_read_only || options->publishable))
        return fail(failure, INVALID_ARGUMENT,
                    "only shared memory can migrate, and not if it is read-only or publishable");
    return size <= MAX_BLOCK_BYTES || fail(failure, OUT_OF_MEMORY, "no device has so much");
}

static void *allocate_block(struct block_allocator *allocator, struct block_request *allocation,
                            struct failure *failure)
{
    if (!allocator_lock(allocator, failure))
        return NULL;
    retire_collect(&allocator->retire_list);
    bool ok = try_allocate(allocator, allocation, false, failure) ||
              retry_after_shortage(allocator, try_allocate_smallest_slab, allocation, failure);
    unsigned heap = allocation->request.heap;
    if (ok && (heap == HEAP_SHARED || heap == HEAP_SHARED_READ_ONLY))
        note_shared_peak(allocator);
    trimmer_publish(&allocator->trimmer);
    allocator_unlock(allocator);
    return ok ? address_to_pointer(allocation->address) : NULL;
}

static void *allocate_migrating_block(struct block_allocator *allocator,
                                      const struct pool_request *request, struct failure *failure)
{
    uint64_t page = migrating_page_bytes();
    uint64_t size = round_up(request->size, page);
    struct block_request device = {.request = {HEAP_DEVICE, size, MAX(request->alignment, page)}};
    struct block_request host = {.request = {HEAP_SHARED, size, page}};
    if (!allocate_block(allocator, &device, failure))
        return NULL;
    bool has_host = allocate_block(allocator, &host, failure);

    struct failure ignored;
    struct migrating_block block = {
        .address = device.address, .host_address = host.address, .size = request->size};
    pthread_mutex_lock(&allocator->lock);
    bool ok = has_host && migrating_add(&allocator->migrating, &block, failure);
    if (!ok)
        free_block(allocator, device.address, &ignored);
    if (!ok && has_host)
        free_block(allocator, host.address, &ignored);
    allocator_unlock(allocator);
    return ok ? address_to_pointer(block.address) : NULL;
}

void *allocator_alloc(struct block_allocator *allocator, xpud_memory_kind kind, size_t size,
                      const xpud_alloc_options *options, struct failure *failure)
{
    struct block_request allocation = {
        .request = {heap_of(kind, options->device_read_only), MAX(size, 1),
                    MAX(options->alignment, POOL_MIN_ALIGNMENT)},
        .dedicated = options->publishable,
        .publishable = options->publishable,
    };
    if (!check_request(kind, size, options, failure))
        return NULL;
    if (options->migrating && allocator->remote->device->info.is_discrete)
        return allocate_migrating_block(allocator, &allocation.request, failure);
    return allocate_block(allocator, &allocation, failure);
}

void *allocator_alloc_staging(struct block_allocator *allocator, size_t size,
                              struct failure *failure)
{
    struct block_request allocation = {.request = {HEAP_HOST, size, POOL_MIN_ALIGNMENT},
                                       .dedicated = true};
    return allocate_block(allocator, &allocation, failure);
}

static bool call_again(struct block_allocator *allocator, void *call, struct failure *failure)
{
    pthread_mutex_unlock(&allocator->lock);
    link_call_fini(call);
    bool ok = link_call(allocator->remote->link, call, failure);
    pthread_mutex_lock(&allocator->lock);
    return ok;
}

bool allocator_repeat_call(struct block_allocator *allocator, struct link_call *call,
                           struct failure *failure)
{
    if (!allocator_lock(allocator, failure))
        return false;
    retire_collect(&allocator->retire_list);
    bool ok = retry_after_shortage(allocator, call_again, call, failure);
    allocator_unlock(allocator);
    return ok;
}

void allocator_note_made(struct block_allocator *allocator, struct retired_object *object)
{
    pthread_mutex_lock(&allocator->lock);
    retire_note_made(&allocator->retire_list, object);
    pthread_mutex_unlock(&allocator->lock);
}

bool allocator_free(struct block_allocator *allocator, void *pointer, struct failure *failure)
{
    if (!allocator_lock(allocator, failure))
        return false;
    uint64_t address = (uintptr_t)pointer;
    const struct migrating_block *migrating = migrating_find(&allocator->migrating, address);
    bool ok = migrating && migrating->address == address
                  ? free_migrating_block(allocator, migrating, failure)
                  : free_block(allocator, address, failure);
    allocator_unlock(allocator);
    return ok;
}
