#include "daemon/supervisor/memory/ledger.h"

#include "daemon/supervisor/memory/allowance.h"
#include "daemon/supervisor/memory/host_memory.h"
#include "daemon/supervisor/memory/way_back.h"

/* A tenant's second worker takes over from its first, so it may use the reserve meanwhile. */
#define WORKERS_ALWAYS_ALLOWED 2

/* ---- What there is ---- */

static uint64_t device_bytes(const struct device *device)
{
    return device->description.properties->global_mem_size;
}

uint64_t ledger_gpu_context_bytes(const struct device *device)
{
    const Xpud__DeviceProperties *properties = device->description.properties;
    return device->description.uses_host_memory
               ? 0
               : allowance_gpu_context(properties->global_mem_size);
}

static struct memory_supply supply_of(const struct config *config, uint64_t size)
{
    uint64_t reserve = config->reserve_is_automatic
                           ? allowance_default_reserve(size)
                           : config_bytes(config->reserve_bytes, config->reserve_percent, size);
    return (struct memory_supply){.size = size, .reserve = reserve};
}

/* Returns the device's supply for a tenant that is alone on it, with one worker. */
static struct memory_supply whole_device(const struct config *config, const struct device *device)
{
    struct memory_supply supply = supply_of(config, device_bytes(device));
    supply.gpu_contexts = ledger_gpu_context_bytes(device);
    return supply;
}

static struct memory_supply whole_host(const struct config *config)
{
    uint64_t ram = host_memory_bytes();
    uint64_t wanted = config_bytes(config->host_memory_bytes, config->host_memory_percent, ram);
    return supply_of(config, MIN(wanted, ram));
}

static uint64_t quota_bytes(const struct device *device, const struct limits *limits)
{
    uint64_t whole = device_bytes(device);
    if (device->description.uses_host_memory)
        whole = MIN(whole, host_memory_bytes());
    return MAX(config_bytes(limits->memory_bytes, limits->memory_percent, whole), SLAB_UNIT_BYTES);
}

uint64_t ledger_limit_of_kind(const struct config *config, const struct device *device,
                              const struct limits *limits, Xpud__MemoryKind kind)
{
    const struct memory_supply on_device = whole_device(config, device);
    const struct memory_supply on_host = whole_host(config);
    uint64_t limit = quota_bytes(device, limits) / SLAB_UNIT_BYTES * SLAB_UNIT_BYTES;
    if (kind == XPUD__MEMORY_KIND__MEMORY_DEVICE)
        limit = MIN(limit, allowance_of(&on_device));
    if (device_keeps_in_host_memory(device, kind))
        limit = MIN(limit, allowance_of(&on_host));
    return limit;
}

uint64_t ledger_limit(const struct config *config, const struct device *device,
                      const struct limits *limits)
{
    uint64_t limit = ledger_limit_of_kind(config, device, limits, XPUD__MEMORY_KIND__MEMORY_HOST);
    if (!device->description.uses_host_memory)
        limit += ledger_limit_of_kind(config, device, limits, XPUD__MEMORY_KIND__MEMORY_DEVICE);
    return MIN(limit, quota_bytes(device, limits) / SLAB_UNIT_BYTES * SLAB_UNIT_BYTES);
}

/* ---- What a tenant holds, and may hold, now ---- */

struct account {
    struct memory_supply supply;
    uint64_t held;
    uint64_t way_back; /* the part of `supply.others` that nobody holds; see way_back.h */
};

/* Counts the workers that have a process: those of one tenant or, with NULL, of all. */
static uint64_t count_workers(const struct worker_table *table, const struct device *device,
                              const struct tenant *tenant)
{
    uint64_t count = 0;
    list_for_each (worker, &table->all, struct worker, link)
        count += worker->child && worker->device == device && (!tenant || worker->tenant == tenant);
    return count;
}

static struct account device_account(const struct worker_table *table, const struct device *device,
                                     const struct tenant *tenant)
{
    const struct share *share = &tenant->shares[device->description.index];
    struct account account = {whole_device(table->services->config, device),
                              .held = share->device_bytes};
    uint64_t own = count_workers(table, device, tenant);
    uint64_t foreign = count_workers(table, device, NULL) - own;
    account.supply.gpu_contexts *= foreign + MAX(own, WORKERS_ALWAYS_ALLOWED) - 1;
    account.supply.others = device->slab_bytes - account.held;
    if (share->residence)
        account.held += share->residence->moved_bytes;
    return account;
}

static struct account host_account(const struct worker_table *table, const struct tenant *tenant)
{
    struct account account = {whole_host(table->services->config), tenant->host_bytes,
                              way_back_bytes(table, NULL)};
    account.supply.others = table->host_slab_bytes - account.held + account.way_back;
    return account;
}

uint64_t ledger_quota_used_bytes(const struct device *device, const struct tenant *tenant)
{
    uint32_t index = device->description.index;
    return tenant->shares[index].slab_bytes +
           (tenant->counterpart ? tenant->counterpart->shares[index].slab_bytes : 0);
}

static uint64_t excess(uint64_t wanted, uint64_t limit)
{
    return wanted - MIN(wanted, limit);
}

uint64_t ledger_shortfall(const struct residence *residence, Xpud__MemoryKind kind, uint64_t size)
{
    const struct device *device = residence->device;
    uint64_t shortfall = excess(ledger_quota_used_bytes(device, residence->tenant) + size,
                                quota_bytes(device, residence->tenant->limits));
    if (kind == XPUD__MEMORY_KIND__MEMORY_DEVICE) {
        const struct account account = device_account(residence->table, device, residence->tenant);
        shortfall = MAX(shortfall, excess(account.held + size, allowance_of(&account.supply)));
    }
    if (device_keeps_in_host_memory(device, kind)) {
        const struct account account = host_account(residence->table, residence->tenant);
        shortfall = MAX(shortfall, excess(account.held + size, allowance_of(&account.supply)));
    }
    return shortfall;
}

uint64_t ledger_room_needed(const struct residence *residence, uint64_t size, bool keep_reserve)
{
    const struct account account =
        device_account(residence->table, residence->device, residence->tenant);
    const struct memory_supply *supply = &account.supply;
    if (account.held + size <= allowance_of(supply))
        return 0;
    uint64_t usable =
        excess(supply->size, supply->gpu_contexts + (keep_reserve ? supply->reserve : 0));
    return excess(account.held + size + supply->others, usable / SLAB_UNIT_BYTES * SLAB_UNIT_BYTES);
}

static uint64_t room_in(struct account account, uint64_t unused_bytes)
{
    return excess(allowance_of(&account.supply), excess(account.held, unused_bytes));
}

uint64_t ledger_free_bytes(const struct worker_table *table, const struct device *device,
                           const struct tenant *tenant, uint64_t unused_bytes)
{
    uint64_t room = excess(quota_bytes(device, tenant->limits),
                           excess(ledger_quota_used_bytes(device, tenant), unused_bytes));
    room = MIN(room, room_in(device_account(table, device, tenant), unused_bytes));
    if (device->description.uses_host_memory)
        room = MIN(room, room_in(host_account(table, tenant), unused_bytes));
    return room / SLAB_UNIT_BYTES * SLAB_UNIT_BYTES;
}

/* ---- Refusing ---- */

bool ledger_check_quota(const struct residence *residence, uint64_t size, struct failure *failure)
{
    const struct limits *limits = residence->tenant->limits;
    uint64_t used = ledger_quota_used_bytes(residence->device, residence->tenant);
    uint64_t limit = quota_bytes(residence->device, limits);
    if (used + size <= limit)
        return true;
    struct short_text percent = {""};
    if (limits->memory_percent > 0)
        snprintf(percent.text, sizeof percent.text, "%g%%, which is ", limits->memory_percent);
    return fail(failure, LIMIT, "tenant %s holds %s on device %u, and its limit is memory = %s%s",
                residence->tenant->name, text_bytes(used).text,
                residence->device->description.index, percent.text, text_bytes(limit).text);
}

static bool check_device(const struct residence *residence, uint64_t size, struct failure *failure)
{
    const struct account account =
        device_account(residence->table, residence->device, residence->tenant);
    uint64_t allowance = allowance_of(&account.supply);
    return account.held + size <= allowance ||
           fail(failure, OUT_OF_MEMORY,
                "tenant %s holds %s of device %u's memory, and may hold %s: the device has %s, "
                "other tenants hold %s, and the rest is kept for workers and newcomers",
                residence->tenant->name, text_bytes(account.held).text,
                residence->device->description.index, text_bytes(allowance).text,
                text_bytes(account.supply.size).text, text_bytes(account.supply.others).text);
}

static bool check_host(const struct residence *residence, uint64_t size, struct failure *failure)
{
    const struct account account = host_account(residence->table, residence->tenant);
    uint64_t allowance = allowance_of(&account.supply);
    return account.held + size <= allowance ||
           fail(failure, OUT_OF_MEMORY,
                "tenant %s holds %s of the host's RAM, and may hold %s: host_memory gives xpud %s, "
                "other tenants hold %s, and the rest is kept for newcomers%s",
                residence->tenant->name, text_bytes(account.held).text, text_bytes(allowance).text,
                text_bytes(account.supply.size).text,
                text_bytes(account.supply.others - account.way_back).text,
                account.way_back > 0 ? " and for moving device memory" : "");
}

bool ledger_check_way_back(const struct residence *residence, uint64_t size,
                           struct failure *failure)
{
    if (!way_back_is_needed_by_others(residence))
        return true;
    const struct device_change change = {residence->device, .arriving_bytes = size};
    uint64_t more =
        excess(way_back_bytes(residence->table, &change), way_back_bytes(residence->table, NULL));
    if (more == 0 || check_host(residence, more, failure))
        return true;
    failure_prefix(failure,
                   "the room on device %u belongs to a tenant that was moved out, and the host "
                   "could not take %s more when that one returns",
                   residence->device->description.index, text_bytes(more).text);
    return false;
}

bool ledger_check_move(const struct worker_table *table, const struct device_change *change,
                       enum move_purpose purpose, struct failure *failure)
{
    const struct memory_supply supply = whole_host(table->services->config);
    uint64_t kept = purpose == MOVE_FOR_RETURN ? 0 : supply.reserve;
    uint64_t wanted = change->leaving_bytes;
    if (purpose == MOVE_FOR_ALLOCATION)
        wanted += way_back_bytes(table, change);
    else if (purpose == MOVE_FOR_SUSPENSION)
        kept += way_back_bytes(table, NULL);
    uint64_t free_bytes = excess(supply.size, table->host_slab_bytes + kept);
    return wanted <= free_bytes ||
           fail(failure, OUT_OF_MEMORY,
                "moving %s from device %u needs %s of the host's RAM, and host_memory has %s free",
                text_bytes(change->leaving_bytes).text, change->device->description.index,
                text_bytes(wanted).text, text_bytes(free_bytes).text);
}

bool ledger_check_driver_memory(const struct residence *residence, uint64_t size,
                                struct failure *failure)
{
    const struct device *device = residence->device;
    list_for_each (other, &residence->table->residences, struct residence, link) {
        if (other->device != device || other->tenant == residence->tenant ||
            !residence_is_displaced(other))
            continue;
        struct account account = device_account(residence->table, device, other->tenant);
        account.supply.others = device->driver_bytes + size;
        if (account.held > allowance_of(&account.supply))
            return fail(failure, OUT_OF_MEMORY,
                        "that memory could never move, and a tenant that was moved out needs its "
                        "room on device %u to return",
                        device->description.index);
    }
    return ledger_check(residence, XPUD__MEMORY_KIND__MEMORY_DEVICE, size, failure);
}

bool ledger_check_worker(const struct worker_table *table, const struct device *device,
                         const struct tenant *tenant, struct failure *failure)
{
    uint64_t context_bytes = ledger_gpu_context_bytes(device);
    if (context_bytes == 0 || count_workers(table, device, tenant) < WORKERS_ALWAYS_ALLOWED)
        return true;
    const struct account account = device_account(table, device, tenant);
    const struct memory_supply *supply = &account.supply;
    return device->slab_bytes + supply->gpu_contexts + context_bytes + supply->reserve <=
               supply->size ||
           fail(failure, OUT_OF_MEMORY,
                "another worker for tenant %s would take up to %s of device %u's memory, and all "
                "that is free there is kept for newcomers",
                tenant->name, text_bytes(context_bytes).text, device->description.index);
}

/* The host comes first: where both apply, it is the one that sets the reported size. */
bool ledger_check(const struct residence *residence, Xpud__MemoryKind kind, uint64_t size,
                  struct failure *failure)
{
    return ledger_check_quota(residence, size, failure) &&
           (!device_keeps_in_host_memory(residence->device, kind) ||
            check_host(residence, size, failure)) &&
           (kind != XPUD__MEMORY_KIND__MEMORY_DEVICE ||
            (check_device(residence, size, failure) &&
             ledger_check_way_back(residence, size, failure)));
}

/* ---- Charging ---- */

static void charge_device(struct residence *residence, uint64_t size)
{
    residence->share->device_bytes += size;
    residence->device->slab_bytes += size;
    residence->claim_until_ms = 0;
    if (!way_back_is_needed_by_others(residence))
        return;
    if (residence->borrowed_bytes == 0)
        residence->turn_since_ms = uv_now(&residence->table->services->loop);
    residence->borrowed_bytes += size;
}

static void refund_device(struct residence *residence, uint64_t size)
{
    residence->share->device_bytes -= size;
    residence->device->slab_bytes -= size;
    residence->borrowed_bytes = excess(residence->borrowed_bytes, size);
}

void ledger_recount_driver_memory(struct residence *residence, uint64_t before_bytes,
                                  uint64_t now_bytes)
{
    residence->share->slab_bytes = residence->share->slab_bytes - before_bytes + now_bytes;
    residence->device->driver_bytes = residence->device->driver_bytes - before_bytes + now_bytes;
    if (now_bytes > before_bytes)
        charge_device(residence, now_bytes - before_bytes);
    else
        refund_device(residence, before_bytes - now_bytes);
}

bool ledger_charge(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size,
                   struct failure *failure)
{
    if (!ledger_check(worker->share->residence, kind, size, failure))
        return false;
    worker->tenant->other_fds++;
    worker->share->slab_bytes += size;
    if (kind == XPUD__MEMORY_KIND__MEMORY_DEVICE)
        charge_device(worker->share->residence, size);
    if (device_keeps_in_host_memory(worker->device, kind))
        residence_charge_host(worker->share->residence, size);
    return true;
}

void ledger_refund(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size)
{
    worker->tenant->other_fds--;
    worker->share->slab_bytes -= size;
    if (kind == XPUD__MEMORY_KIND__MEMORY_DEVICE)
        refund_device(worker->share->residence, size);
    if (device_keeps_in_host_memory(worker->device, kind))
        residence_refund_host(worker->share->residence, size);
}

void ledger_move_out(struct residence *residence, uint64_t size)
{
    refund_device(residence, size);
    residence->moved_bytes += size;
}

void ledger_move_in(struct residence *residence, uint64_t size)
{
    residence->moved_bytes -= size;
    charge_device(residence, size);
}

void ledger_refund_moved(const struct worker *worker, uint64_t size)
{
    worker->tenant->other_fds--;
    worker->share->slab_bytes -= size;
    worker->share->residence->moved_bytes -= size;
}
