/*
 * What an append call puts in a list: a runtime command, with the events that it waits for and
 * signals. Each kind, in append/, is a struct that starts with this one.
 */
#pragma once

#include "client/level_zero/event/event.h"

/* The arguments that append calls share. */
struct append_call {
    ze_command_list_handle_t list;
    ze_event_handle_t signal; /* or NULL */
    uint32_t wait_count;
    ze_event_handle_t *waits;
};

struct list_command {
    struct runtime_command runtime;
    /* Submits the command's jobs, as a runtime command's `run` does. May be NULL. */
    xpud_status (*submit)(struct list_command *command, xpud_queue *queue, xpud_event *job);
    /*
     * Returns a copy that is enqueued in the command's place, with what the command must capture at
     * each execution, or NULL if malloc fails. May be NULL.
     */
    struct list_command *(*capture)(struct list_command *command);
    /* Drops what the larger struct holds. May be NULL. */
    void (*release)(struct list_command *command);

    ze_context_handle_t context; /* a reference */
    ze_event_handle_t signal;    /* a reference, or NULL */
    struct runtime_counter signal_counter;
    ze_event_handle_t timed_event; /* a reference, or NULL; see list_command_time_by_host */
    bool keeps_start;              /* an earlier command has noted the start of `signal` */
    ze_event_handle_t *waits;      /* references */
    uint32_t wait_count;
};

/*
 * Allocates a zeroed struct of `size` bytes that starts with a command, for a call that has been
 * checked. The command does not wait for `skipped`, which may be NULL. NULL if malloc fails.
 */
void *list_command_new(ze_context_handle_t context, size_t size, const struct append_call *call,
                       ze_event_handle_t skipped);

/* The same for a copy of `command`, without `capture` and without the rest of the larger struct. */
void *list_command_copy(const struct list_command *command, size_t size);

/* Accepts NULL. */
static inline void list_command_unref(struct list_command *command)
{
    if (command)
        runtime_command_unref(&command->runtime);
}

/* Whether the command signals an event that has timestamps. */
bool list_command_is_timed(const struct list_command *command);

/*
 * The device times only single jobs. For other work, this makes the command start once all before
 * it have ended, and makes that moment the start of `event`.
 */
void list_command_time_by_host(struct list_command *command, ze_event_handle_t event);

/*
 * Adds the command to a runtime queue, and gives a reference to its runtime event. It also waits
 * for `after`, which may be NULL. `skips_waits` is that of the runtime event.
 */
xpud_status list_command_enqueue(struct list_command *command, struct runtime_queue *queue,
                                 struct runtime_event *after, bool skips_waits, bool may_block,
                                 struct runtime_event **enqueued);
