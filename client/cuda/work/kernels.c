#include "client/cuda/work/kernels.h"

#include <pthread.h>
#include <stdlib.h>

#include "client/cuda/driver/driver.h"
#include "daemon/demangle/demangle.h"
#include "proto/base/map.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/* The maps' values are counters of the page. */
struct kernel_table {
    struct map by_handle;
    struct map by_symbol; /* by its hash */
    int64_t *aside;       /* a count for each entry; NULL until kernels are timed */
};

/* It is never held while the driver is called, which may block. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel_table tables[MAX_ORDINALS];
static atomic_bool is_timing;

static uint64_t hash_of(const char *symbol)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *at = symbol; *at; at++)
        hash = (hash ^ (uint8_t)*at) * 0x100000001b3;
    return hash;
}

static _Atomic uint64_t *counter_of_symbol(struct device *device, const char *symbol)
{
    struct program_page *page = device->page;
    struct map *by_symbol = &tables[device->ordinal].by_symbol;
    if (!symbol || !symbol[0])
        return &page->launches[PROGRAM_OTHER_KERNELS];
    uint64_t hash = hash_of(symbol);
    _Atomic uint64_t *counter = map_find(by_symbol, hash);
    if (counter)
        return counter;
    uint32_t entry = page->kernel_count;
    if (entry >= LIMIT_PROGRAM_KERNELS || !map_insert(by_symbol, hash, &page->launches[entry]))
        return &page->launches[PROGRAM_OTHER_KERNELS];
    struct readable_name name;
    text_copy(page->names[entry], sizeof *page->names,
              demangle_kernel(symbol, &name) ? name.text : symbol);
    page->kernel_count = entry + 1;
    return &page->launches[entry];
}

uint32_t kernels_find(struct device *device, const char *symbol)
{
    pthread_mutex_lock(&lock);
    uint32_t entry = (uint32_t)(counter_of_symbol(device, symbol) - device->page->launches);
    pthread_mutex_unlock(&lock);
    return entry;
}

/* The lock is held, but released while the driver is asked. */
static _Atomic uint64_t *learn_handle(struct device *device, struct cu_function *function)
{
    const char *symbol;
    pthread_mutex_unlock(&lock);
    if (driver.cuKernelGetName(&symbol, function) != CU_OK &&
        driver.cuFuncGetName(&symbol, function) != CU_OK)
        symbol = NULL;
    pthread_mutex_lock(&lock);
    struct map *by_handle = &tables[device->ordinal].by_handle;
    _Atomic uint64_t *counter = counter_of_symbol(device, symbol);
    if (!map_find(by_handle, (uintptr_t)function))
        map_insert(by_handle, (uintptr_t)function, counter);
    return counter;
}

/* Returns NULL if the host has no memory. */
static int64_t *counts_aside(const struct device *device)
{
    struct kernel_table *table = &tables[device->ordinal];
    if (!table->aside)
        table->aside = calloc(LIMIT_PROGRAM_KERNELS, sizeof *table->aside);
    return table->aside;
}

void kernels_count(struct device *device, struct cu_function *function)
{
    pthread_mutex_lock(&lock);
    _Atomic uint64_t *counter = map_find(&tables[device->ordinal].by_handle, (uintptr_t)function);
    if (!counter)
        counter = learn_handle(device, function);
    uint32_t entry = (uint32_t)(counter - device->page->launches);
    int64_t *aside = is_timing ? counts_aside(device) : NULL;
    if (aside)
        aside[entry]++;
    else
        atomic_fetch_add_explicit(counter, 1, memory_order_release);
    atomic_store_explicit(&device->page->last_kernel, entry, memory_order_relaxed);
    pthread_mutex_unlock(&lock);
}

void kernels_forget_handles(void)
{
    if (!device_any_known())
        return;
    pthread_mutex_lock(&lock);
    device_for_each(device) map_fini(&tables[device->ordinal].by_handle);
    pthread_mutex_unlock(&lock);
}

void kernels_set_timed(bool is_timed)
{
    pthread_mutex_lock(&lock);
    is_timing = is_timed;
    device_for_each(device)
    {
        int64_t *aside = tables[device->ordinal].aside;
        for (size_t i = 0; aside && i < LIMIT_PROGRAM_KERNELS; i++) {
            if (aside[i] > 0)
                device->page->launches[i] += (uint64_t)aside[i];
            aside[i] = 0;
        }
    }
    pthread_mutex_unlock(&lock);
}

bool kernels_are_timed(void)
{
    return is_timing;
}

void kernels_note_timed(struct device *device, const uint32_t *entries, size_t count)
{
    pthread_mutex_lock(&lock);
    int64_t *aside = counts_aside(device);
    for (size_t i = 0; aside && i < count; i++)
        aside[entries[i]]--;
    pthread_mutex_unlock(&lock);
}

enum cu_result cuModuleUnload(void *module)
{
    enum cu_result result = driver.cuModuleUnload(module);
    kernels_forget_handles();
    return result;
}

enum cu_result cuLibraryUnload(void *library)
{
    enum cu_result result = driver.cuLibraryUnload(library);
    kernels_forget_handles();
    return result;
}
