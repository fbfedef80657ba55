#include "daemon/cpu_driver/ready.h"

void ready_init(struct ready *ready)
{
    for (size_t i = 0; i < READY_LEVELS; i++) {
        list_init(&ready->levels[i]);
        ready->passed_over[i] = 0;
    }
}

size_t ready_level_of(ze_command_queue_priority_t priority)
{
    static const size_t levels[] = {
        [ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH] = 0,
        [ZE_COMMAND_QUEUE_PRIORITY_NORMAL] = 1,
        [ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW] = 2,
    };
    return levels[priority];
}

void ready_add(struct ready *ready, ze_command_queue_priority_t priority, struct list *node)
{
    list_append(&ready->levels[ready_level_of(priority)], node);
}

size_t ready_first_level(const struct ready *ready)
{
    size_t level = 0;
    while (level < READY_LEVELS && list_is_empty(&ready->levels[level]))
        level++;
    return level;
}

struct list *ready_take(struct ready *ready)
{
    size_t chosen = READY_LEVELS;
    for (size_t i = 0; i < READY_LEVELS; i++) {
        if (list_is_empty(&ready->levels[i]))
            continue;
        if (chosen == READY_LEVELS || (ready->passed_over[i] >= READY_PATIENCE &&
                                       ready->passed_over[chosen] < READY_PATIENCE))
            chosen = i;
    }
    if (chosen == READY_LEVELS)
        return NULL;

    ready->passed_over[chosen] = 0;
    for (size_t i = chosen + 1; i < READY_LEVELS; i++)
        ready->passed_over[i] += !list_is_empty(&ready->levels[i]);
    return list_shift(&ready->levels[chosen]);
}
