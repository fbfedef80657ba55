/*
 * The files that hold a tenant's device memory while it is on the host (daemon/ipc/host_files.h),
 * and their charge against host_memory. Freeing pages is slow, so the thread pool does it, and the
 * charge ends only afterwards.
 */
#pragma once

#include "daemon/ipc/host_files.h"
#include "daemon/supervisor/workers/worker_table.h"

struct host_store {
    struct residence *residence;
    size_t refs; /* its residence, and each release that is under way */
    int files[HOST_FILE_COUNT];
    uint64_t charged_bytes;
    uv_work_t closing;
};

/* Gives the residence an empty store, unless it has one. */
bool host_store_open(struct residence *residence, struct failure *failure);

/* Takes the residence's store away, if it has one, and frees all that is in it. */
void host_store_close(struct residence *residence);

/* Charges for bytes that are about to be written. The caller has checked that they fit. */
void host_store_charge(struct host_store *store, uint64_t size);

/* Frees what was charged for these addresses, which this store is not asked to hold again. */
void host_store_release(struct host_store *store, uint64_t address, uint64_t size);
