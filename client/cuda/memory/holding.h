/*
 * The memory that the program holds outside pools and graphs, under the keys by which it frees it.
 * A holding is charged until its last key and reference have gone.
 */
#pragma once

#include "client/cuda/driver/api.h"
#include "client/cuda/session/device.h"

enum key_kind {
    KEY_ADDRESS, /* of an allocation */
    KEY_ARRAY,
    KEY_HANDLE,  /* of cuMemCreate */
    KEY_MAPPING, /* an address at which such a handle is mapped */
    KEY_KIND_COUNT,
};

/* Why memory cannot move to the host. */
enum bond {
    BOND_NONE,
    BOND_MANAGED,
    BOND_SHARED, /* with another process */
};

struct holding;

/*
 * Charges `bytes`, unless `device` is NULL, and gives a reference. If they do not fit, it first
 * frees what pools and graphs keep unused, as the driver would. The memory ends with `context`,
 * which may be NULL.
 */
enum cu_result holding_new(struct device *device, struct cu_context *context, uint64_t bytes,
                           struct holding **holding);

/* Each of the following accepts a holding that is NULL. */

/* Adds a key, which takes over the reference. A key that is added twice must be taken twice. */
void holding_add_key(struct holding *holding, enum key_kind kind, uint64_t key);

void holding_release(struct holding *holding);

/* Follows the call that allocates, and returns its result. `key` is read only after a success. */
enum cu_result holding_end_allocation(struct holding *holding, enum cu_result result,
                                      enum key_kind kind, const void *key);

/* Follows the call that frees what holding_take gave, and returns its result. */
enum cu_result holding_end_free(struct holding *holding, enum cu_result result, enum key_kind kind,
                                uint64_t key);

/* Charges more, for memory that turned out larger than expected. */
enum cu_result holding_grow(struct holding *holding, uint64_t bytes);

void holding_bind(struct holding *holding, enum bond bond);

/*
 * Removes a key and returns its reference, or NULL. This comes before the driver frees the memory,
 * since another thread may then be given the same key.
 */
struct holding *holding_take(enum key_kind kind, uint64_t key);

/* These return a new reference, or NULL. `address` lies anywhere in an allocation or mapping. */
struct holding *holding_find(enum key_kind kind, uint64_t key);
struct holding *holding_find_around(enum key_kind kind, uint64_t address);

/* Finds the last mapping that starts in the range. The caller holds the account lock. */
bool holding_find_mapping(uint64_t address, uint64_t bytes, uint64_t *start);

void holding_release_context(const struct cu_context *context);

/* Returns the bond of any holding that has one. */
enum bond holding_any_bond(void);
