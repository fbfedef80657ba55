/*
 * Events that step aside, so that later ones can pass. Only an event that is not in order does so
 * by itself, while it would be held for something outside its queue. Those that must follow such an
 * event go aside with it. The queue's thread brings each back, to the end of the held events. The
 * queue's lock is held in these functions.
 */
#pragma once

#include "client/runtime/queue.h"

/* Whether an event that is being enqueued with `command` must go aside. */
bool aside_is_needed(const struct runtime_event *event, const struct runtime_command *command);

void aside_add(struct runtime_event *event);

/* Brings back the events that need wait no longer, and returns whether there were any. */
bool aside_bring_back(struct runtime_queue *queue);

/* Brings back all events, in a forked child, where they can only fail. */
void aside_bring_back_all(struct runtime_queue *queue);
