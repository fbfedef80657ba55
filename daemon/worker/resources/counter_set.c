#include "daemon/worker/resources/counter_set.h"

#include <stdlib.h>

struct mapped_counters *mapped_counters_new(const int fds[COUNTER_FD_COUNT], uint32_t count,
                                            struct failure *failure)
{
    struct mapped_counters *set = malloc(sizeof *set);
    if (!set) {
        fail_no_memory(failure);
        return NULL;
    }
    set->refs = 1;
    if (counter_memory_map(&set->memory, fds, count, failure))
        return set;
    mapped_counters_unref(set);
    return NULL;
}

void mapped_counters_unref(struct mapped_counters *set)
{
    if (!set || --set->refs > 0)
        return;
    counter_memory_unmap(&set->memory);
    free(set);
}

void counter_use_release(struct counter_use *use)
{
    mapped_counters_unref(use->set);
    *use = (struct counter_use){0};
}
