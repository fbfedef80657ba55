/*
 * Mends the barrier of an out-of-order SYCL queue in DPC++ 2025.3's second adapter. Such a queue is
 * four immediate lists. For a barrier each signals a counter-based event, and each should then wait
 * for all four events, but the adapter appends every wait to the first list. The other lists' next
 * commands would overtake the barrier, and give wrong results.
 *
 * No other program has a reason to repeat a wait. So when a list waits for the same four events
 * twice in a row, the lists that have just signalled them wait with it.
 */
#pragma once

#include "client/level_zero/queue/command.h"

/*
 * Looks at a command that an engine has enqueued. `*previous` is the engine's: a reference to its
 * last command if that may be a part of such a barrier, and otherwise NULL.
 */
void joint_barrier_note(struct list_command **previous, struct list_command *command,
                        struct runtime_event *enqueued);

/* Returns a reference to the barrier that the engine's next command must wait for, or NULL. */
struct runtime_event *joint_barrier_find(const struct list_command *previous);
