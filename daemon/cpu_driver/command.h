/* One appended command, with all that it needs to run later on one of the device's threads. */
#pragma once

#include "daemon/cpu_driver/event.h"
#include "daemon/cpu_driver/launch.h"
#include "proto/base/list.h"
#include "proto/job/region.h"
#include "proto/limits.h"

enum command_kind {
    COMMAND_LAUNCH,
    COMMAND_COPY,
    COMMAND_COPY_REGION,
    COMMAND_FILL,
    COMMAND_BARRIER,
};

/* A copy or a fill. */
struct transfer {
    uint8_t *destination;
    size_t size;
    const void *source;
    size_t pattern_bytes;
    uint8_t pattern[LIMIT_PATTERN_BYTES];
};

/* The commands of a regular list. They leave it for a stream, and come back as they end. */
struct script {
    struct list commands;
    size_t away; /* under the scheduler lock, as `commands` is while this is not 0 */
};

struct command {
    struct list node;
    struct script *script; /* NULL if it runs only once */
    enum command_kind kind;
    struct launch *launch;
    union {
        struct transfer transfer;
        struct region region;
    };
    struct event *signal; /* may be NULL */
    uint32_t wait_count;
    uint32_t unmet_count; /* of the waits, which have those first */
    struct event *waits[];
};

/* NULL when out of memory. */
struct command *command_new(enum command_kind kind, ze_event_handle_t signal, uint32_t wait_count,
                            const ze_event_handle_t *waits);
void command_free(struct command *command);

/* Whether it takes less time than waking a thread would: a barrier, or a small copy or fill. */
bool command_is_quick(const struct command *command);

/* Runs anything but a launch, on this thread. */
void command_run(const struct command *command);
