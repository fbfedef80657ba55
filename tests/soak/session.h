/*
 * A client's connection, and how it gets over a worker's death. Any other error, and any wrong
 * result, ends the process with a message.
 */
#pragma once

#include <xpud.h>

#include "tests/soak/plan.h"

#define GROUP_ITEMS 64
#define MAX_ROUND_BLOCKS 16

/* One for each process. */
struct soak_client {
    const struct plan *plan;
    struct soak_board *board;
    uint64_t random;
    const char *activity; /* for messages */
    void *published;      /* its named buffer, or NULL */
};

struct soak_session {
    struct soak_client *client;
    xpud_connection *connection;
    xpud_context *context;
    xpud_module *module;
    const xpud_kernel *increment;
    const xpud_kernel *append_digit;
    xpud_queue *queue;
    uint32_t
        *long_lived_blocks[2]; /* device and shared memory that no job writes once they are set */
    uint32_t long_lived_seed;
    void *blocks[MAX_ROUND_BLOCKS];
    size_t block_count;
};

_Noreturn void client_fail(const struct soak_client *client, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

uint32_t session_random(struct soak_session *session, uint32_t bound);

/* Returns false if a worker's death interrupted the call, and ends the process on other errors. */
bool session_check(const struct soak_session *session, xpud_status status);

void session_open(struct soak_session *session, struct soak_client *client);
void session_close(struct soak_session *session);

/* The two functions below retry until they succeed. A block lasts until the round ends. */
uint32_t *session_alloc(struct soak_session *session, xpud_memory_kind kind, size_t words);
xpud_queue *session_open_queue(struct soak_session *session);

/*
 * Frees the round's blocks. After an interruption, it clears the error and checks that the
 * long-lived blocks still have their contents.
 */
void session_end_round(struct soak_session *session, bool completed);

/* Word i of a pattern is `seed` plus a multiple of i: adding 1 to each gives seed + 1's. */
void pattern_write(uint32_t *words, size_t count, uint32_t seed);
void pattern_check(const struct soak_session *session, const uint32_t *words, size_t count,
                   uint32_t seed);

/*
 * Write or check a pattern in any kind of block, by copying through plain memory. They return false
 * if a worker's death interrupted them.
 */
bool pattern_upload(struct soak_session *session, uint32_t *block, size_t count, uint32_t seed);
bool pattern_download_and_check(struct soak_session *session, const uint32_t *block, size_t count,
                                uint32_t seed);
