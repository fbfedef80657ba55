/*
 * An event's dependencies. A device can wait by itself for a job that has been submitted to it. For
 * any other dependency (a host event, a held event, or another device's job) the event is held. So
 * it is for a job behind a counter wait, which would leave this queue waiting for the program too.
 */
#pragma once

#include "client/runtime/queue.h"

/* Whether the queue's device cannot, or should not, wait for `other` even once it is submitted. */
bool dependency_must_end_first(const struct runtime_event *other,
                               const struct runtime_queue *queue);

/* Whether an event of the queue that depends on `other` must be held for it now. */
bool dependency_holds_back(const struct runtime_event *other, const struct runtime_queue *queue);

/* Drops the event's dependencies. No lock is held. */
void dependencies_drop(struct runtime_event *event);

bool dependencies_have_failed(const struct runtime_event *event);

/*
 * Whether the event need not be held: the device can do all the waiting that is left, or the event
 * can only fail. Its queue's lock is held.
 */
bool dependencies_allow_submit(const struct runtime_event *event);

/* Returns the queue's first held event if that is ready to submit, or NULL. The lock is held. */
struct runtime_event *dependencies_first_ready(const struct runtime_queue *queue);
