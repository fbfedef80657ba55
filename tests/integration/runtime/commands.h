/* What the runtime's tests share: a runtime context on the session's device, and a few commands. */
#pragma once

#include "client/runtime/runtime.h"
#include "tests/harness/busy.h"

extern struct runtime_context *the_runtime;
extern xpud_counters *the_counters; /* 64 of them */
extern atomic_int reported_failures;

/* A session_case whose tests also get the above, and must leave no command and no thread behind. */
TCase *runtime_case(Suite *suite, const char *name);

struct runtime_queue *open_queue(void);

struct test_command {
    struct runtime_command command;
    struct runtime_counter wait;
    struct runtime_counter signal;
    void *destination;
    const void *source;
    size_t size;
    xpud_status failure;
};

/* Each returns a new command. */
struct test_command *marker_command(void);
struct test_command *increment_command(uint32_t *word);
struct test_command *copy_command(void *destination, const void *source, size_t size);
struct test_command *failing_command(xpud_status failure);

/* Both return `command`, which now waits for one of the_counters, or sets it. */
struct test_command *waiting_for(uint32_t index, uint64_t value, struct test_command *command);
struct test_command *signalling(uint32_t index, uint64_t value, struct test_command *command);

/* Enqueues the command behind `after`, which may be NULL, drops it, and returns its event. */
struct runtime_event *enqueue_after(struct runtime_queue *queue, struct runtime_event *after,
                                    struct test_command *command);

/* The same with no dependency and no event. */
void enqueue(struct runtime_queue *queue, struct test_command *command);

struct runtime_event *host_event(void);
