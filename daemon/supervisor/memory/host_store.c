#include "daemon/supervisor/memory/host_store.h"

#include <fcntl.h>
#include <stdlib.h>

#include "proto/base/file.h"
#include "proto/base/util.h"

struct release {
    uv_work_t work;
    struct host_store *store;
    uint64_t address;
    uint64_t size;
    bool failed;
};

static void close_files(uv_work_t *work)
{
    struct host_store *store = CONTAINER_OF(work, struct host_store, closing);
    for (size_t i = 0; i < HOST_FILE_COUNT; i++)
        close_fd(&store->files[i]);
}

static void on_closed(uv_work_t *work, UNUSED int status)
{
    struct host_store *store = CONTAINER_OF(work, struct host_store, closing);
    struct residence *residence = store->residence;
    residence_refund_host(residence, store->charged_bytes);
    residence->tenant->other_fds -= HOST_FILE_COUNT;
    residence->table->host_releases--;
    free(store);
}

static void store_unref(struct host_store *store)
{
    struct worker_table *table = store->residence->table;
    if (--store->refs > 0)
        return;
    table->host_releases++;
    uv_queue_work(&table->services->loop, &store->closing, close_files, on_closed);
}

bool host_store_open(struct residence *residence, struct failure *failure)
{
    if (residence->store)
        return true;
    struct host_store *store = malloc(sizeof *store);
    if (!store)
        return fail_no_memory(failure);
    *store = (struct host_store){.residence = residence, .refs = 1};
    residence->store = store;
    residence->tenant->other_fds += HOST_FILE_COUNT;
    bool opened = true;
    for (size_t i = 0; i < HOST_FILE_COUNT; i++) {
        store->files[i] = opened ? memfd_new_sized("xpud-moved", HOST_FILE_BYTES, failure) : -1;
        opened = store->files[i] >= 0;
    }
    if (!opened)
        host_store_close(residence);
    return opened;
}

void host_store_close(struct residence *residence)
{
    if (residence->store)
        store_unref(residence->store);
    residence->store = NULL;
}

void host_store_charge(struct host_store *store, uint64_t size)
{
    store->charged_bytes += size;
    residence_charge_host(store->residence, size);
}

static void punch_holes(uv_work_t *work)
{
    struct release *release = CONTAINER_OF(work, struct release, work);
    for (size_t i = 0; i < HOST_FILE_COUNT; i++)
        release->failed |=
            fallocate(release->store->files[i], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)release->address, (off_t)release->size) < 0;
}

static void on_punched(uv_work_t *work, UNUSED int status)
{
    struct release *release = CONTAINER_OF(work, struct release, work);
    struct host_store *store = release->store;
    if (!release->failed) {
        store->charged_bytes -= release->size;
        residence_refund_host(store->residence, release->size);
    }
    store->residence->table->host_releases--;
    store_unref(store);
    free(release);
}

/* What cannot be released stays charged until the store closes. */
void host_store_release(struct host_store *store, uint64_t address, uint64_t size)
{
    struct worker_table *table = store->residence->table;
    struct release *release = malloc(sizeof *release);
    if (!release)
        return;
    *release = (struct release){.store = store, .address = address, .size = size};
    store->refs++;
    table->host_releases++;
    uv_queue_work(&table->services->loop, &release->work, punch_holes, on_punched);
}
