#include "tests/soak/session.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/base/util.h"

#define LONG_LIVED_WORDS 16384
#define PATTERN_STEP 2654435761U

void client_fail(const struct soak_client *client, const char *format, ...)
{
    char message[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    fprintf(stderr, "xpud-soak: client %d, in %s: %s\n", getpid(), client->activity, message);
    _exit(1);
}

uint32_t session_random(struct soak_session *session, uint32_t bound)
{
    return random_below(&session->client->random, bound);
}

static void require_ok(const struct soak_session *session, xpud_status status)
{
    if (status != XPUD_OK)
        client_fail(session->client, "%s: %s", xpud_status_name(status), xpud_last_error());
}

bool session_check(const struct soak_session *session, xpud_status status)
{
    bool is_interrupted = status == XPUD_ERROR_DEVICE_FAULT || status == XPUD_ERROR_CANCELLED;
    if (is_interrupted && !session->client->plan->bystanders)
        return false;
    require_ok(session, status);
    return true;
}

/* ---- Patterns ---- */

void pattern_write(uint32_t *words, size_t count, uint32_t seed)
{
    for (uint32_t i = 0; i < count; i++)
        words[i] = seed + i * PATTERN_STEP;
}

void pattern_check(const struct soak_session *session, const uint32_t *words, size_t count,
                   uint32_t seed)
{
    for (uint32_t i = 0; i < count; i++) {
        if (words[i] != seed + i * PATTERN_STEP)
            client_fail(session->client, "wrong result: word %u of %zu is %#x, not %#x", i, count,
                        words[i], seed + i * PATTERN_STEP);
    }
}

static uint32_t *plain_words(const struct soak_session *session, size_t count)
{
    uint32_t *words = calloc(count, sizeof *words);
    if (!words)
        client_fail(session->client, "out of host memory");
    return words;
}

bool pattern_upload(struct soak_session *session, uint32_t *block, size_t count, uint32_t seed)
{
    uint32_t *plain = plain_words(session, count);
    pattern_write(plain, count, seed);
    xpud_status status = xpud_copy(session->queue, block, plain, count * sizeof *plain, NULL);
    free(plain);
    return session_check(session, status) &&
           session_check(session, xpud_queue_wait(session->queue, XPUD_FOREVER));
}

bool pattern_download_and_check(struct soak_session *session, const uint32_t *block, size_t count,
                                uint32_t seed)
{
    uint32_t *plain = plain_words(session, count);
    bool copied = session_check(
        session, xpud_copy(session->queue, plain, block, count * sizeof *plain, NULL));
    if (copied)
        pattern_check(session, plain, count, seed);
    free(plain);
    return copied;
}

/* ---- Rounds ---- */

static void *alloc_words(struct soak_session *session, xpud_memory_kind kind, size_t words)
{
    void *block;
    while (!session_check(session,
                          xpud_alloc(session->context, kind, words * sizeof(uint32_t), &block)))
        continue;
    return block;
}

uint32_t *session_alloc(struct soak_session *session, xpud_memory_kind kind, size_t words)
{
    if (session->block_count == MAX_ROUND_BLOCKS)
        abort();
    return session->blocks[session->block_count++] = alloc_words(session, kind, words);
}

xpud_queue *session_open_queue(struct soak_session *session)
{
    xpud_queue *queue;
    while (!session_check(session, xpud_queue_open(session->context, NULL, &queue)))
        continue;
    return queue;
}

static void clear_error(struct soak_session *session)
{
    session->client->board->interruptions++;
    session_check(session, xpud_queue_wait(session->queue, XPUD_FOREVER));
    while (!session_check(session, xpud_queue_clear_error(session->queue)))
        continue;
}

static void check_long_lived_blocks(struct soak_session *session)
{
    session->client->activity = "memory that no job wrote";
    for (size_t i = 0; i < LENGTH(session->long_lived_blocks); i++) {
        while (!pattern_download_and_check(session, session->long_lived_blocks[i], LONG_LIVED_WORDS,
                                           session->long_lived_seed))
            clear_error(session);
    }
}

void session_end_round(struct soak_session *session, bool completed)
{
    if (!completed) {
        clear_error(session);
        check_long_lived_blocks(session);
    }
    while (session->block_count > 0)
        require_ok(session, xpud_free(session->context, session->blocks[--session->block_count]));
}

/* ---- Sessions ---- */

void session_open(struct soak_session *session, struct soak_client *client)
{
    *session = (struct soak_session){.client = client};
    uint32_t device;
    require_ok(session, xpud_connect(client->plan->socket, &session->connection));
    require_ok(session, xpud_device_find(session->connection, client->plan->device, &device));
    while (!session_check(session,
                          xpud_context_open(session->connection, device, NULL, &session->context)))
        continue;
    while (!session_check(session, xpud_module_load_file(session->context, client->plan->module,
                                                         NULL, &session->module)))
        continue;
    require_ok(session, xpud_module_find_kernel(session->module, "increment", &session->increment));
    require_ok(session,
               xpud_module_find_kernel(session->module, "append_digit", &session->append_digit));
    session->queue = session_open_queue(session);

    session->long_lived_seed = session_random(session, UINT32_MAX);
    session->long_lived_blocks[0] = alloc_words(session, XPUD_MEMORY_DEVICE, LONG_LIVED_WORDS);
    session->long_lived_blocks[1] = alloc_words(session, XPUD_MEMORY_SHARED, LONG_LIVED_WORDS);
    pattern_write(session->long_lived_blocks[1], LONG_LIVED_WORDS, session->long_lived_seed);
    while (!pattern_upload(session, session->long_lived_blocks[0], LONG_LIVED_WORDS,
                           session->long_lived_seed))
        clear_error(session);
}

void session_close(struct soak_session *session)
{
    check_long_lived_blocks(session);
    xpud_queue_close(session->queue);
    xpud_module_unload(session->module);
    xpud_context_close(session->context);
    xpud_disconnect(session->connection);
}
