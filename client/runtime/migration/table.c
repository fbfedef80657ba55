/* A sorted array under a sequence lock: a lookup that overlaps a change is made again. */
#include "client/runtime/migration/table.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

static struct table_slot {
    char *_Atomic start;
    atomic_size_t size;
    char *_Atomic host_copy;
    struct migration_block *_Atomic block;
} slots[MAX_MIGRATING_BLOCKS];
static atomic_size_t count;
static atomic_uint version; /* odd during a change */

static struct table_entry load_slot(size_t index)
{
    const struct table_slot *slot = &slots[index];
    return (struct table_entry){slot->start, slot->size, slot->host_copy, slot->block};
}

static void store_slot(size_t index, struct table_entry entry)
{
    struct table_slot *slot = &slots[index];
    atomic_store_explicit(&slot->start, entry.start, memory_order_release);
    atomic_store_explicit(&slot->size, entry.size, memory_order_release);
    atomic_store_explicit(&slot->host_copy, entry.host_copy, memory_order_release);
    atomic_store_explicit(&slot->block, entry.block, memory_order_release);
}

static size_t count_at_or_below(const void *pointer)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)slots[middle].start <= (uintptr_t)pointer)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Blocks signals, since a lookup in a handler on this thread would wait for the change for ever. */
static void begin_change(sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, before);
    version++;
}

static void end_change(const sigset_t *before)
{
    version++;
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

bool table_add(const struct table_entry *entry)
{
    if (count == MAX_MIGRATING_BLOCKS)
        return false;
    sigset_t before;
    size_t index = count_at_or_below(entry->start);
    begin_change(&before);
    for (size_t i = count; i > index; i--)
        store_slot(i, load_slot(i - 1));
    store_slot(index, *entry);
    count++;
    end_change(&before);
    return true;
}

void table_remove(const void *start)
{
    sigset_t before;
    begin_change(&before);
    for (size_t i = count_at_or_below(start); i < count; i++)
        store_slot(i - 1, load_slot(i));
    count--;
    end_change(&before);
}

void table_clear(void)
{
    count = 0;
    version = 0;
}

bool table_is_empty(void)
{
    return count == 0;
}

struct table_entry table_find(const void *pointer)
{
    for (;; sched_yield()) {
        unsigned seen = version;
        size_t below = count_at_or_below(pointer);
        struct table_entry entry = below > 0 ? load_slot(below - 1) : (struct table_entry){0};
        if (seen % 2 == 0 && seen == version)
            return (uintptr_t)pointer - (uintptr_t)entry.start < entry.size
                       ? entry
                       : (struct table_entry){0};
    }
}
