#include "client/runtime/dependency.h"

#include <stdlib.h>

#include "client/runtime/event_state.h"

bool runtime_event_reserve_dependencies(struct runtime_event *event, uint32_t count)
{
    if (count == 0)
        return true;
    event->dependencies = calloc(count, sizeof *event->dependencies);
    return event->dependencies != NULL;
}

void runtime_event_depend_on(struct runtime_event *event, struct runtime_event *other)
{
    event->dependencies[event->dependency_count++] = (struct runtime_dependency){
        .event = runtime_event_ref(other), .waiting_queue = event->queue};
}

bool dependency_must_end_first(const struct runtime_event *other, const struct runtime_queue *queue)
{
    return !other->queue || (other->queue != queue &&
                             (other->queue->device != queue->device || other->behind_counter));
}

bool dependency_holds_back(const struct runtime_event *other, const struct runtime_queue *queue)
{
    enum runtime_state state = other->state;
    return state == RUNTIME_HELD ||
           (state != RUNTIME_ENDED && dependency_must_end_first(other, queue));
}

void dependencies_drop(struct runtime_event *event)
{
    for (uint32_t i = 0; i < event->dependency_count; i++) {
        struct runtime_dependency *dependency = &event->dependencies[i];
        if (dependency->linked) {
            pthread_mutex_lock(event_lock_of(dependency->event));
            list_remove(&dependency->node);
            pthread_mutex_unlock(event_lock_of(dependency->event));
        }
        runtime_event_unref(dependency->event);
    }
    free(event->dependencies);
    event->dependencies = NULL;
    event->dependency_count = 0;
}

bool dependencies_have_failed(const struct runtime_event *event)
{
    for (uint32_t i = 0; i < event->dependency_count; i++) {
        if (event->dependencies[i].event->error)
            return true;
    }
    return false;
}

bool dependencies_allow_submit(const struct runtime_event *event)
{
    for (uint32_t i = 0; i < event->dependency_count && !event->queue->inherited; i++) {
        if (dependency_holds_back(event->dependencies[i].event, event->queue))
            return dependencies_have_failed(event);
    }
    return true;
}

struct runtime_event *dependencies_first_ready(const struct runtime_queue *queue)
{
    struct runtime_event *first = queue_first_of(&queue->held);
    return first && dependencies_allow_submit(first) ? first : NULL;
}
