#include "client/level_zero/context/counter_sets.h"

void counter_sets_init(struct counter_sets *sets)
{
    pthread_mutex_init(&sets->lock, NULL);
    list_init(&sets->all);
}

void counter_sets_add(struct counter_sets *sets, struct counter_set *set)
{
    pthread_mutex_lock(&sets->lock);
    list_append(&sets->all, &set->node);
    pthread_mutex_unlock(&sets->lock);
}

void counter_sets_close(struct counter_sets *sets, struct counter_set *set)
{
    if (!set->counters)
        return;
    pthread_mutex_lock(&sets->lock);
    list_remove(&set->node);
    pthread_mutex_unlock(&sets->lock);
    xpud_counters_close(set->counters);
}

bool counter_sets_cancel_waits(struct counter_sets *sets)
{
    bool cancelled_all = true;
    pthread_mutex_lock(&sets->lock);
    list_for_each (set, &sets->all, struct counter_set, node) {
        cancelled_all &= !set->is_shared;
        for (uint32_t i = 0; !set->is_shared && i < xpud_counters_count(set->counters); i++) {
            uint64_t value;
            if (xpud_counter_read(set->counters, i, &value) == XPUD_OK && value == 0)
                xpud_counter_fail(set->counters, i, XPUD_ERROR_CANCELLED);
        }
    }
    pthread_mutex_unlock(&sets->lock);
    return cancelled_all;
}
