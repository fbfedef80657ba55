#include "daemon/supervisor/tenants/budget.h"

#include <stdlib.h>

#include "proto/base/text.h"

static struct budget *budget_ref(struct budget *budget)
{
    if (budget)
        budget->refs++;
    return budget;
}

struct budget *budget_join(struct tenant *tenant, struct budget *outer, uint64_t id,
                           uint64_t limit_bytes, struct failure *failure)
{
    limit_bytes = limit_bytes / SLAB_UNIT_BYTES * SLAB_UNIT_BYTES;
    if (limit_bytes == 0) {
        fail(failure, INVALID_ARGUMENT, "a budget of memory has at least %s",
             text_bytes(SLAB_UNIT_BYTES).text);
        return NULL;
    }
    list_for_each (budget, &tenant->budgets, struct budget, link) {
        if (budget->id == id && budget->outer == outer && budget->limit_bytes == limit_bytes)
            return budget_ref(budget);
    }
    struct budget *budget = malloc(sizeof *budget);
    if (!budget) {
        fail_no_memory(failure);
        return NULL;
    }
    *budget = (struct budget){
        .refs = 1, .outer = budget_ref(outer), .id = id, .limit_bytes = limit_bytes};
    list_append(&tenant->budgets, &budget->link);
    return budget;
}

void budget_unref(struct budget *budget)
{
    while (budget && --budget->refs == 0) {
        struct budget *outer = budget->outer;
        list_remove(&budget->link);
        free(budget);
        budget = outer;
    }
}

uint64_t budget_limit_bytes(const struct budget *budget)
{
    uint64_t least = UINT64_MAX;
    for (; budget; budget = budget->outer)
        least = MIN(least, budget->limit_bytes);
    return least;
}

uint64_t budget_free_bytes(const struct budget *budget, const struct device *device)
{
    uint64_t least = UINT64_MAX;
    for (; budget; budget = budget->outer)
        least = MIN(least, budget->limit_bytes - budget->used_bytes[device->description.index]);
    return least;
}

bool budget_check(const struct budget *budget, const struct device *device, uint64_t size,
                  struct failure *failure)
{
    const uint32_t index = device->description.index;
    for (; budget; budget = budget->outer) {
        if (size > budget->limit_bytes - budget->used_bytes[index])
            return fail(failure, LIMIT,
                        "this command holds %s on device %u, and its limit is %s, from "
                        "xpuctl exec --memory or XPUD_MEMORY",
                        text_bytes(budget->used_bytes[index]).text, index,
                        text_bytes(budget->limit_bytes).text);
    }
    return true;
}

struct budget *budget_charge(struct budget *budget, const struct device *device, uint64_t size)
{
    for (struct budget *each = budget; each; each = each->outer)
        each->used_bytes[device->description.index] += size;
    return budget_ref(budget);
}

void budget_refund(struct budget *budget, const struct device *device, uint64_t size)
{
    for (struct budget *each = budget; each; each = each->outer)
        each->used_bytes[device->description.index] -= size;
    budget_unref(budget);
}
