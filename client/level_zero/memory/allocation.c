#include "client/level_zero/memory/allocation.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "client/level_zero/base/lock.h"

/* Guarded by records_lock, as every context's `allocations` is. */
static uint64_t last_id;

/* Ranges that overlap are equal. No two in a tree do. */
static int compare_ranges(const void *left, const void *right)
{
    const struct allocation *a = left;
    const struct allocation *b = right;
    uintptr_t a_start = (uintptr_t)a->base;
    uintptr_t b_start = (uintptr_t)b->base;
    if (a_start < b_start)
        return b_start - a_start < a->size ? 0 : -1;
    return a_start - b_start < b->size ? 0 : 1;
}

static struct allocation *find_locked(ze_context_handle_t context, const void *pointer)
{
    const struct allocation key = {.base = (char *)pointer, .size = 1};
    struct allocation **node = tfind(&key, &context->allocations, compare_ranges);
    return node ? *node : NULL;
}

bool allocation_find(ze_context_handle_t context, const void *pointer, struct allocation *found)
{
    records_lock();
    const struct allocation *allocation = find_locked(context, pointer);
    if (allocation)
        *found = *allocation;
    records_unlock();
    return allocation != NULL;
}

bool allocation_add(ze_context_handle_t context, const struct allocation *values)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation)
        return false;
    *allocation = *values;
    records_lock();
    allocation->id = ++last_id;
    struct allocation **node = tsearch(allocation, &context->allocations, compare_ranges);
    bool is_new = node && *node == allocation;
    if (node && !is_new) {
        (*node)->is_owned |= values->is_owned;
        (*node)->openings += values->openings;
    }
    records_unlock();
    if (!is_new)
        free(allocation);
    return node != NULL;
}

bool allocation_remove(ze_context_handle_t context, const void *base, bool is_opening)
{
    records_lock();
    struct allocation *allocation = find_locked(context, base);
    bool exists = allocation && allocation->base == base &&
                  (is_opening ? allocation->openings > 0 : allocation->is_owned);
    if (exists) {
        if (is_opening)
            allocation->openings--;
        else
            allocation->is_owned = allocation->is_published = false;
        if (!allocation->is_owned && allocation->openings == 0) {
            tdelete(allocation, &context->allocations, compare_ranges);
            free(allocation);
        }
    }
    records_unlock();
    return exists;
}

void allocation_agree_on_name(ze_context_handle_t context, const void *base,
                              char name[IPC_NAME_BYTES])
{
    records_lock();
    struct allocation *allocation = find_locked(context, base);
    if (allocation && allocation->name[0])
        memcpy(name, allocation->name, IPC_NAME_BYTES);
    else if (allocation)
        memcpy(allocation->name, name, IPC_NAME_BYTES);
    records_unlock();
}

void allocation_note_published(ze_context_handle_t context, const void *base)
{
    records_lock();
    struct allocation *allocation = find_locked(context, base);
    if (allocation)
        allocation->is_published = allocation->is_owned;
    records_unlock();
}
