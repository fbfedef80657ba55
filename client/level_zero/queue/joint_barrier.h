/*
 * Mends the barrier of an out-of-order SYCL queue in DPC++ 2025.3's second adapter. Such a queue is
 * four immediate lists. For a barrier each signals a counter-based event, and each should then wait
 * for all four events, but the adapter appends every wait to the first list. The other lists' next
 * commands would overtake the barrier, and give wrong results.
 *
 * So when a list waits for four such signals, of which the first is its own, the other three lists
 * wait with it. Later adapters ask for just that.
 */
#pragma once

#include "client/level_zero/queue/command.h"

/*
 * Looks at a command that an engine has enqueued. `*last_signal` is the engine's: a reference to
 * the counter-based event that its last command signalled, if that did nothing else, or NULL.
 */
void joint_barrier_note(ze_event_handle_t *last_signal, const struct list_command *command,
                        struct runtime_event *enqueued);

/* Returns a reference to the barrier that the engine's next command must wait for, or NULL. */
struct runtime_event *joint_barrier_find(ze_event_handle_t last_signal);
