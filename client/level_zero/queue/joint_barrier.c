#include "client/level_zero/queue/joint_barrier.h"

#define LISTS_OF_A_QUEUE 4

/* Behind a wait for an ordinary event, making other lists wait too might be a deadlock. */
static bool is_joint_barrier(const struct list_command *command, ze_event_handle_t last_signal,
                             const struct runtime_event *enqueued)
{
    return !command->submit && command->wait_count == LISTS_OF_A_QUEUE &&
           command->waits[0] == last_signal && !enqueued->behind_counter;
}

void joint_barrier_note(ze_event_handle_t *last_signal, const struct list_command *command,
                        struct runtime_event *enqueued)
{
    if (is_joint_barrier(command, *last_signal, enqueued)) {
        for (uint32_t i = 1; i < command->wait_count; i++)
            latest_command_set(&command->waits[i]->joint_barrier, enqueued);
    }
    ze_event_handle_t signal = command->signal;
    bool only_signals =
        signal && event_is_counter_based(signal) && !command->submit && command->wait_count == 0;
    if (only_signals)
        latest_command_set(&signal->joint_barrier, NULL);
    handle_unref(*last_signal);
    *last_signal = only_signals ? handle_ref(signal) : NULL;
}

struct runtime_event *joint_barrier_find(ze_event_handle_t last_signal)
{
    return last_signal ? latest_command_get(&last_signal->joint_barrier) : NULL;
}
