#include "client/level_zero/queue/joint_barrier.h"

#include <string.h>

#define LISTS_OF_A_QUEUE 4

static bool waits_for_all_lists(const struct list_command *command)
{
    return command && !command->submit && command->wait_count == LISTS_OF_A_QUEUE &&
           command->runtime.wait_count == 0;
}

static bool only_signals(const struct list_command *command)
{
    return command && !command->submit && command->wait_count == 0 && command->signal &&
           event_is_counter_based(command->signal);
}

void joint_barrier_note(struct list_command **previous, struct list_command *command,
                        struct runtime_event *enqueued)
{
    if (waits_for_all_lists(command) && waits_for_all_lists(*previous) &&
        memcmp(command->waits, (*previous)->waits, sizeof(ze_event_handle_t[LISTS_OF_A_QUEUE])) ==
            0) {
        for (uint32_t i = 1; i < LISTS_OF_A_QUEUE; i++)
            latest_command_set(&command->waits[i]->joint_barrier, enqueued);
    }
    if (only_signals(command))
        latest_command_set(&command->signal->joint_barrier, NULL);
    list_command_unref(*previous);
    *previous = NULL;
    if (only_signals(command) || waits_for_all_lists(command)) {
        runtime_command_ref(&command->runtime);
        *previous = command;
    }
}

struct runtime_event *joint_barrier_find(const struct list_command *previous)
{
    return only_signals(previous) ? latest_command_get(&previous->signal->joint_barrier) : NULL;
}
