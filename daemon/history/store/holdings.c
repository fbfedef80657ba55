#include "daemon/history/store/holdings.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

static const char select_text[] =
    "SELECT sum(bytes * (tier = 0)), sum(bytes * (tier = 1)), sum(bytes * (tier = 2)), "
    "  sum(bytes * (tier = 3)), sum(bytes), max(oldest * (tier = 0)), tenant "
    "FROM holdings GROUP BY tenant HAVING max(bytes * (tier <= 3)) > 0 ORDER BY tenant";

enum column {
    COLUMN_TOTAL = TIER_COUNT,
    COLUMN_OLDEST_JOB,
    COLUMN_TENANT,
};

static bool add_holding(sqlite3_stmt *select, void *data, struct failure *failure)
{
    struct holdings *holdings = data;
    struct holding *items = reallocarray(holdings->items, holdings->count + 1, sizeof *items);
    if (!items)
        return fail_no_memory(failure);
    holdings->items = items;
    const char *tenant = sql_text(select, COLUMN_TENANT);
    struct holding holding = {
        .tenant = tenant ? strdup(tenant) : NULL,
        .total_bytes = sqlite3_column_int64(select, COLUMN_TOTAL),
        .oldest_job = sqlite3_column_int64(select, COLUMN_OLDEST_JOB),
    };
    if (!holding.tenant)
        return fail_no_memory(failure);
    for (int tier = TIER_JOBS; tier < TIER_COUNT; tier++)
        holding.bytes[tier] = sqlite3_column_int64(select, tier);
    items[holdings->count++] = holding;
    return true;
}

bool holdings_load(struct holdings *holdings, struct sql *sql, struct failure *failure)
{
    return sql_for_each(sql, select_text, add_holding, holdings, failure);
}

void holdings_fini(struct holdings *holdings)
{
    for (size_t i = 0; i < holdings->count; i++)
        free(holdings->items[i].tenant);
    free(holdings->items);
    *holdings = (struct holdings){0};
}

static int compare_name(const void *tenant, const void *holding)
{
    return strcmp(tenant, ((const struct holding *)holding)->tenant);
}

struct holding *holdings_find(const struct holdings *holdings, const char *tenant)
{
    if (holdings->count == 0)
        return NULL;
    return bsearch(tenant, holdings->items, holdings->count, sizeof *holdings->items, compare_name);
}

struct holding *holdings_largest(const struct holdings *holdings)
{
    struct holding *largest = NULL;
    for (size_t i = 0; i < holdings->count; i++) {
        if (!largest || holdings->items[i].total_bytes > largest->total_bytes)
            largest = &holdings->items[i];
    }
    return largest;
}

enum tier holding_largest_tier(const struct holding *holding)
{
    enum tier largest = TIER_JOBS;
    for (enum tier tier = TIER_MINUTES; tier < TIER_COUNT; tier++) {
        if (holding->bytes[tier] > holding->bytes[largest])
            largest = tier;
    }
    return largest;
}
