/*
 * A Level Zero program on a discrete device, which the CPU device acts as. These tests are linked
 * with libxpud-preload.so, as if `xpuctl exec` had started them.
 */
#pragma once

#include "tests/harness/level_zero.h"

#define MIB ((size_t)1 << 20)
#define CHUNK_BYTES ((size_t)256 << 10)
#define BLOCK_BYTES (4 * MIB)
#define BLOCK_WORDS (BLOCK_BYTES / sizeof(uint32_t))

/* A queue of the program: an immediate list, and an event to wait for it with. */
struct program_queue {
    ze_command_list_handle_t list;
    ze_event_pool_handle_t pool;
    ze_event_handle_t done;
};

extern struct program_queue main_queue;

/* A level_zero_case whose tests also get `main_queue`, and the kernels of basic.cl. */
TCase *program_case(Suite *suite, const char *name);

/* The same for a test with a daemon of its own. */
void program_open(const struct daemon *daemon);
void program_close(void);

void queue_open(struct program_queue *queue);
void queue_close(struct program_queue *queue);
ze_result_t queue_try_wait(const struct program_queue *queue);
void queue_wait(const struct program_queue *queue);

/* Returns the queue's one spare event, which the caller destroys. */
ze_event_handle_t queue_new_event(const struct program_queue *queue);

/* Allocates a shared block, in which each word holds its index. */
uint32_t *block_new(size_t size);

/* The same, with each word one more, after a kernel has taken the block to the device. */
uint32_t *block_new_on_device(size_t size);

/* Checks that each word holds its index plus `added`. */
void assert_counts(const volatile uint32_t *words, size_t size, uint32_t added);

/* Whether a byte is on the host. Asking does not bring it there. */
bool is_on_host(const void *pointer);

double copied_bytes(const struct daemon *daemon);

struct kernel_argument {
    size_t size;
    const void *value;
};

/* Creates a kernel, which the caller destroys. `arguments` end with zeros. */
ze_kernel_handle_t kernel_with(const char *name, const struct kernel_argument *arguments);

/* Appends such a kernel. `after` may be NULL. */
void launch(const struct program_queue *queue, const char *name, uint32_t items,
            const struct kernel_argument *arguments, ze_event_handle_t after);

/* Appends a kernel that adds 1 to each word. */
void launch_increment(const struct program_queue *queue, uint32_t *words, size_t size,
                      ze_event_handle_t after);
