#include "client/runtime/aside.h"

#include "client/runtime/dependency.h"

static bool passes_earlier(enum runtime_order order)
{
    return order == RUNTIME_ANY_ORDER || order == RUNTIME_BEFORE_LATER;
}

static bool is_barrier(enum runtime_order order)
{
    return order == RUNTIME_IN_ORDER || order == RUNTIME_BEFORE_LATER;
}

static bool waits_outside_queue(const struct runtime_event *event)
{
    for (uint32_t i = 0; i < event->dependency_count; i++) {
        const struct runtime_event *other = event->dependencies[i].event;
        if (other->queue == event->queue ? other->is_aside
                                         : dependency_holds_back(other, event->queue))
            return !dependencies_have_failed(event);
    }
    return false;
}

bool aside_is_needed(const struct runtime_event *event, const struct runtime_command *command)
{
    const struct runtime_queue *queue = event->queue;
    if (queue->aside_barriers > 0 ||
        (!passes_earlier(command->order) && !list_is_empty(&queue->aside)))
        return true;
    return command->order != RUNTIME_IN_ORDER && !queue->inherited && waits_outside_queue(event);
}

void aside_add(struct runtime_event *event)
{
    event->serial = ++event->context->last_serial;
    event->is_aside = true;
    event->queue->aside_barriers += is_barrier(event->command->order);
    list_append(&event->queue->aside, &event->node);
}

static void bring_back(struct runtime_event *event)
{
    event->is_aside = false;
    event->queue->aside_barriers -= is_barrier(event->command->order);
    list_remove(&event->node);
    queue_hold_event(event);
}

bool aside_bring_back(struct runtime_queue *queue)
{
    unsigned changes = queue->dependency_changes;
    if (changes == queue->seen_changes)
        return false;
    queue->seen_changes = changes;
    bool any_stays = false;
    bool any_back = false;
    list_for_each (event, &queue->aside, struct runtime_event, node) {
        enum runtime_order order = event->command->order;
        if ((any_stays && !passes_earlier(order)) || waits_outside_queue(event)) {
            if (is_barrier(order))
                break;
            any_stays = true;
            continue;
        }
        bring_back(event);
        queue->watched_serial = event->serial; /* It may have been watched by its old number. */
        any_back = true;
    }
    return any_back;
}

void aside_bring_back_all(struct runtime_queue *queue)
{
    list_for_each (event, &queue->aside, struct runtime_event, node)
        bring_back(event);
}
