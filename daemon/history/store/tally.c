#include "daemon/history/store/tally.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct tally *tallies_get(struct tallies *tallies, const struct tenant_key *key)
{
    struct tally **found = tfind(key, &tallies->tree, tenant_key_compare);
    if (found)
        return *found;
    size_t name_bytes = strlen(key->name) + 1;
    struct tally *tally = calloc(1, sizeof *tally + name_bytes);
    if (!tally)
        return NULL;
    tally->key = (struct tenant_key){memcpy(tally->text, key->name, name_bytes), key->owner};
    if (tsearch(tally, &tallies->tree, tenant_key_compare))
        return tally;
    free(tally);
    return NULL;
}

void tallies_fini(struct tallies *tallies)
{
    tdestroy(tallies->tree, free);
}
