#include "daemon/history/store/tenant_stats.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct tenant_stats *tenant_stats_get(struct tenant_stats_table *table,
                                      const struct tenant_key *key)
{
    struct tenant_stats **found = tfind(key, &table->tree, tenant_key_compare);
    if (found)
        return *found;
    size_t name_bytes = strlen(key->name) + 1;
    struct tenant_stats *stats = calloc(1, sizeof *stats + name_bytes);
    if (!stats)
        return NULL;
    stats->key = (struct tenant_key){memcpy(stats->text, key->name, name_bytes), key->owner};
    if (tsearch(stats, &table->tree, tenant_key_compare))
        return stats;
    free(stats);
    return NULL;
}

void tenant_stats_fini(struct tenant_stats_table *table)
{
    tdestroy(table->tree, free);
}
