/* Lists, events and kernels for the tests of Level Zero's commands. Each is destroyed with `ze`. */
#pragma once

#include "tests/harness/level_zero.h"

#define assert_not_ready(call) assert_ze_error(call, ZE_RESULT_NOT_READY, "")

/* The four ways to run commands. A loop test takes them by number. */
enum runner_kind {
    REGULAR_ASYNCHRONOUS,
    IMMEDIATE_ASYNCHRONOUS,
    REGULAR_SYNCHRONOUS,
    IMMEDIATE_SYNCHRONOUS,
};

#define ASYNCHRONOUS_KINDS 2
#define RUNNER_KINDS 4

/* An immediate list, or a regular list and its command queue. */
struct runner {
    ze_command_list_handle_t list;
    ze_command_queue_handle_t queue; /* NULL for an immediate list */
};

struct runner runner_new(enum runner_kind kind);

/* Executes a regular list, and resets it for more commands. An immediate one needs nothing. */
void runner_start(struct runner runner);

ze_result_t runner_wait(struct runner runner, uint64_t timeout_ns);

/* Starts the runner and waits for it. */
void runner_finish(struct runner runner);

/* Or this with a pool's flags to make it counter-based. */
#define COUNTER_BASED (1U << 31)

ze_event_pool_handle_t event_pool_new(uint32_t flags, uint32_t count);
ze_event_handle_t event_new_in(ze_event_pool_handle_t pool, uint32_t index);

/* Creates an event in a pool of its own. */
ze_event_handle_t event_new(uint32_t flags);

ze_fence_handle_t fence_new(ze_command_queue_handle_t queue, ze_fence_flags_t flags);

/* Creates a kernel of a bundle of the build, whose groups have one work-item. */
ze_kernel_handle_t kernel_new(const char *bundle, const char *name);

#define set_argument(kernel, index, type, value) \
    assert_ze(zeKernelSetArgumentValue(kernel, index, sizeof(type), &(type){value}))

/* Creates a kernel that adds one to a number, which starts at 0. */
ze_kernel_handle_t counting_kernel_new(volatile uint32_t **count);

#define ONE_GROUP (&(const ze_group_count_t){1, 1, 1})

/* Appends a launch of one group. `signal` and `wait` may be NULL. */
void append_launch(struct runner runner, ze_kernel_handle_t kernel, ze_event_handle_t signal,
                   ze_event_handle_t wait);

/* Appends a kernel that runs until the first of the returned flags is set. It sets the second. */
volatile uint32_t *append_hold(struct runner runner, ze_event_handle_t signal);

/* The three kinds of allocation, and then malloc's memory. */
#define MEMORY_KINDS 4
#define HOST_MEMORY 0
#define DEVICE_MEMORY 1
#define SHARED_MEMORY 2
#define PLAIN_MEMORY 3
void *memory_new(int kind, size_t size);

/* Copies between any kinds of memory, and waits. */
void copy_now(void *destination, const void *source, size_t size);

/* A level_zero_case whose tests may use the calls above. */
TCase *level_zero_commands_case(Suite *suite, const char *name);

/* Destroys all that the calls above have made, the latest first. */
void level_zero_commands_clean_up(void);
