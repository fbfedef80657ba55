#include "client/cuda/memory/holding.h"

#include <stdlib.h>
#include <string.h>

#include "client/cuda/memory/cached.h"
#include "client/cuda/session/account.h"
#include "proto/base/map.h"

/* Guarded by the account lock, as the tables are. */
struct holding {
    struct device *device;
    struct cu_context *context;
    uint64_t bytes;
    enum bond bond;
    size_t refs;
    size_t repeats; /* how many times more than once its handle or address has been added */
};

static struct map tables[KEY_KIND_COUNT];

enum cu_result holding_new(struct device *device, struct cu_context *context, uint64_t bytes,
                           struct holding **holding)
{
    *holding = NULL;
    if (!device_any_known())
        return CU_OK;
    struct holding *made = malloc(sizeof *made);
    enum cu_result result = !made    ? CU_OUT_OF_MEMORY
                            : device ? cached_charge(device, bytes)
                                     : CU_OK;
    if (result != CU_OK) {
        free(made);
        return result;
    }
    *made = (struct holding){.device = device, .context = context, .bytes = bytes, .refs = 1};
    *holding = made;
    return CU_OK;
}

void holding_release(struct holding *holding)
{
    if (!holding)
        return;
    account_lock();
    if (--holding->refs == 0) {
        if (holding->device)
            account_refund(holding->device, holding->bytes);
        free(holding);
    }
    account_unlock();
}

void holding_add_key(struct holding *holding, enum key_kind kind, uint64_t key)
{
    if (!holding)
        return;
    account_lock();
    struct holding *old = map_find(&tables[kind], key);
    if (old == holding && kind != KEY_MAPPING) {
        holding->repeats++;
        holding->refs--;
    } else {
        /* The old one was freed in a way that we do not see. */
        holding_release(map_remove(&tables[kind], key));
        if (!map_insert(&tables[kind], key, holding))
            holding_release(holding);
    }
    account_unlock();
}

struct holding *holding_take(enum key_kind kind, uint64_t key)
{
    if (!device_any_known())
        return NULL;
    account_lock();
    struct holding *holding = map_find(&tables[kind], key);
    if (holding && holding->repeats > 0 && kind != KEY_MAPPING) {
        holding->repeats--;
        holding->refs++;
    } else {
        map_remove(&tables[kind], key);
    }
    account_unlock();
    return holding;
}

enum cu_result holding_end_allocation(struct holding *holding, enum cu_result result,
                                      enum key_kind kind, const void *key)
{
    uint64_t value = 0;
    if (result == CU_OK)
        memcpy(&value, key, sizeof value);
    if (value)
        holding_add_key(holding, kind, value);
    else
        holding_release(holding);
    return result;
}

enum cu_result holding_end_free(struct holding *holding, enum cu_result result, enum key_kind kind,
                                uint64_t key)
{
    if (result == CU_OK)
        holding_release(holding);
    else
        holding_add_key(holding, kind, key);
    return result;
}

enum cu_result holding_grow(struct holding *holding, uint64_t bytes)
{
    if (!holding || !holding->device || bytes <= holding->bytes)
        return CU_OK;
    enum cu_result result = cached_charge(holding->device, bytes - holding->bytes);
    if (result == CU_OK)
        holding->bytes = bytes;
    return result;
}

void holding_bind(struct holding *holding, enum bond bond)
{
    if (!holding)
        return;
    account_lock();
    holding->bond = bond;
    account_unlock();
}

static struct holding *find(void *(*search)(const struct map *, uint64_t), enum key_kind kind,
                            uint64_t key)
{
    if (!device_any_known())
        return NULL;
    account_lock();
    struct holding *holding = search(&tables[kind], key);
    if (holding)
        holding->refs++;
    account_unlock();
    return holding;
}

struct holding *holding_find(enum key_kind kind, uint64_t key)
{
    return find(map_find, kind, key);
}

struct holding *holding_find_around(enum key_kind kind, uint64_t address)
{
    return find(map_find_at_or_below, kind, address);
}

bool holding_find_mapping(uint64_t address, uint64_t bytes, uint64_t *start)
{
    const struct map *table = &tables[KEY_MAPPING];
    size_t rank = map_rank(table, address + bytes - 1);
    *start = rank ? table->entries[rank - 1].key : 0;
    return bytes > 0 && rank > 0 && *start >= address;
}

void holding_release_context(const struct cu_context *context)
{
    account_lock();
    for (struct map *table = tables; table < tables + KEY_KIND_COUNT; table++) {
        for (size_t i = table->count; i-- > 0;) {
            const struct holding *holding = table->entries[i].value;
            if (holding->context == context)
                holding_release(map_remove(table, table->entries[i].key));
        }
    }
    account_unlock();
}

enum bond holding_any_bond(void)
{
    enum bond bond = BOND_NONE;
    account_lock();
    for (const struct map *table = tables; table < tables + KEY_KIND_COUNT; table++) {
        for (size_t i = 0; i < table->count && bond == BOND_NONE; i++)
            bond = ((const struct holding *)table->entries[i].value)->bond;
    }
    account_unlock();
    return bond;
}
