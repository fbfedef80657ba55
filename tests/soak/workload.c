#include "tests/soak/workload.h"

#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdio.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

#define MAX_CHAIN 200
#define CHURN_BLOCKS 12
#define BUFFER_WORDS 4096
#define QUEUES 3

/* Each kind of round returns false if a worker's death interrupted it. */

static bool wait_for_queue(struct soak_session *session)
{
    return session_check(session, xpud_queue_wait(session->queue, XPUD_FOREVER));
}

static bool increment(struct soak_session *session, uint32_t *block, size_t words)
{
    const xpud_range range = {.dimensions = 1, .local = {GROUP_ITEMS}, .global = {words}};
    const xpud_arg arg = xpud_arg_pointer(block);
    return session_check(session,
                         xpud_launch(session->queue, session->increment, &range, &arg, 1, NULL));
}

static bool copy(struct soak_session *session, uint32_t *to, const uint32_t *from, size_t words)
{
    return session_check(session, xpud_copy(session->queue, to, from, words * sizeof *to, NULL));
}

static bool launch_kernels(struct soak_session *session)
{
    size_t words = GROUP_ITEMS * (1 + session_random(session, 64));
    uint32_t launches = 1 + session_random(session, 50);
    uint32_t seed = session_random(session, UINT32_MAX);
    uint32_t *block = session_alloc(session, XPUD_MEMORY_DEVICE, words);
    bool ok = pattern_upload(session, block, words, seed);
    for (uint32_t i = 0; ok && i < launches; i++)
        ok = increment(session, block, words);
    return ok && pattern_download_and_check(session, block, words, seed + launches);
}

static bool copy_pinned(struct soak_session *session)
{
    size_t words = 1 + session_random(session, 200000);
    uint32_t seed = session_random(session, UINT32_MAX);
    uint32_t *source = session_alloc(session, XPUD_MEMORY_HOST, words);
    uint32_t *first = session_alloc(session, XPUD_MEMORY_DEVICE, words);
    uint32_t *second = session_alloc(session, XPUD_MEMORY_DEVICE, words);
    uint32_t *result = session_alloc(session, XPUD_MEMORY_HOST, words);
    pattern_write(source, words, seed);
    bool ok = copy(session, first, source, words) && copy(session, second, first, words) &&
              copy(session, result, second, words) && wait_for_queue(session);
    pattern_check(session, ok ? result : source, words, seed);
    return ok;
}

/* Up to three of the library's pieces. */
static bool copy_plain(struct soak_session *session)
{
    size_t words = 1 + session_random(session, 600000);
    uint32_t seed = session_random(session, UINT32_MAX);
    uint32_t *block = session_alloc(session, XPUD_MEMORY_DEVICE, words);
    return pattern_upload(session, block, words, seed) &&
           pattern_download_and_check(session, block, words, seed);
}

/* If the block were reused too early, this fill would spoil its next owner's pattern. */
static bool free_while_in_use(struct soak_session *session, xpud_memory_kind kind, size_t size)
{
    void *block;
    if (!session_check(session, xpud_alloc(session->context, kind, size, &block)))
        return false;
    bool filled = session_check(session, xpud_fill(session->queue, block, "x", 1, size, NULL));
    return session_check(session, xpud_free(session->context, block)) && filled;
}

static bool churn_memory(struct soak_session *session)
{
    uint32_t seed = session_random(session, UINT32_MAX);
    uint32_t *blocks[CHURN_BLOCKS];
    size_t words[CHURN_BLOCKS];
    bool ok = true;
    for (uint32_t i = 0; ok && i < CHURN_BLOCKS; i++) {
        xpud_memory_kind kind = XPUD_MEMORY_HOST + session_random(session, 3);
        words[i] = 1 + session_random(session, 1U << session_random(session, 19));
        ok = free_while_in_use(session, kind, words[i] * sizeof(uint32_t));
        blocks[i] = session_alloc(session, kind, words[i]);
        if (kind != XPUD_MEMORY_DEVICE)
            pattern_write(blocks[i], words[i], seed + i);
        else
            ok = ok && pattern_upload(session, blocks[i], words[i], seed + i);
    }
    for (uint32_t i = 0; ok && i < CHURN_BLOCKS; i++)
        ok = pattern_download_and_check(session, blocks[i], words[i], seed + i);
    return ok && session_check(session, xpud_pool_trim(session->context));
}

/* ---- Host tasks ---- */

struct handover {
    const struct soak_session *session;
    uint32_t *block;
    uint32_t seed_before;
    uint32_t seed_after;
    sem_t called;
};

static xpud_status replace_pattern(void *data, xpud_status status)
{
    struct handover *handover = data;
    if (session_check(handover->session, status)) {
        pattern_check(handover->session, handover->block, GROUP_ITEMS, handover->seed_before);
        pattern_write(handover->block, GROUP_ITEMS, handover->seed_after);
    }
    sem_post(&handover->called);
    return XPUD_OK;
}

static bool run_host_task(struct soak_session *session)
{
    uint32_t seed = session_random(session, UINT32_MAX);
    uint32_t *block = session_alloc(session, XPUD_MEMORY_SHARED, GROUP_ITEMS);
    struct handover handover = {session, block, seed + 1, .seed_after = ~seed};
    pattern_write(block, GROUP_ITEMS, seed);
    sem_init(&handover.called, 0, 0);
    bool submitted =
        increment(session, block, GROUP_ITEMS) &&
        session_check(session, xpud_host_task(session->queue, replace_pattern, &handover, NULL));
    bool ok = submitted && increment(session, block, GROUP_ITEMS) && wait_for_queue(session);
    if (submitted)
        TEMP_FAILURE_RETRY(sem_wait(&handover.called));
    sem_destroy(&handover.called);
    if (ok)
        pattern_check(session, block, GROUP_ITEMS, handover.seed_after + 1);
    return ok;
}

/* ---- Order ---- */

static bool append_digit(struct soak_session *session, xpud_queue *queue, uint64_t *number,
                         uint32_t digit, xpud_event *event)
{
    const xpud_range range = {.dimensions = 1, .local = {1}, .global = {1}};
    const xpud_arg args[] = {xpud_arg_pointer(number), xpud_arg_u32(digit)};
    return session_check(
        session, xpud_launch(queue, session->append_digit, &range, args, LENGTH(args), event));
}

/* Jobs that succeeded ran once each, in order. Those that failed may have, but only in order. */
static void check_chain(const struct soak_session *session, uint64_t number, uint32_t succeeded,
                        uint32_t submitted)
{
    uint64_t expected = 0;
    for (uint32_t ran = 0; ran <= submitted; ran++) {
        expected = expected * 31 + ran;
        if (ran >= succeeded && number == expected)
            return;
    }
    client_fail(session->client, "wrong result: %" PRIu64 " is not that of %u to %u jobs in order",
                number, succeeded, submitted);
}

static bool chain_queues(struct soak_session *session)
{
    uint64_t *number = (uint64_t *)session_alloc(session, XPUD_MEMORY_SHARED, 2);
    *number = 0;
    xpud_queue *queues[QUEUES];
    for (size_t i = 0; i < QUEUES; i++)
        queues[i] = session_open_queue(session);

    xpud_event events[MAX_CHAIN];
    uint32_t length = 1 + session_random(session, MAX_CHAIN);
    uint32_t submitted = 0;
    for (; submitted < length; submitted++) {
        xpud_queue *queue = queues[session_random(session, QUEUES)];
        if (submitted > 0 &&
            !session_check(session, xpud_queue_wait_for_event(queue, events[submitted - 1])))
            break;
        if (!append_digit(session, queue, number, submitted + 1, &events[submitted]))
            break;
    }
    uint32_t succeeded = 0;
    for (uint32_t i = 0; i < submitted; i++) {
        if (session_check(session, xpud_event_wait(events[i], XPUD_FOREVER)))
            succeeded = i + 1;
    }
    for (size_t i = 0; i < QUEUES; i++)
        xpud_queue_close(queues[i]);
    check_chain(session, *number, succeeded, submitted);
    return succeeded == length;
}

/* ---- Named buffers: each client's is named for its pid, and holds the pattern of that ---- */

static struct short_text buffer_name(int pid)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, "soak-%d", pid);
    return name;
}

static bool publish_buffer(struct soak_session *session)
{
    struct soak_client *client = session->client;
    const xpud_alloc_options options = {.struct_size = sizeof options, .publishable = true};
    xpud_memory_kind kind = session_random(session, 2) ? XPUD_MEMORY_DEVICE : XPUD_MEMORY_SHARED;
    session_check(session, xpud_free(session->context, client->published));
    return session_check(session,
                         xpud_alloc_with(session->context, kind, BUFFER_WORDS * sizeof(uint32_t),
                                         &options, &client->published)) &&
           pattern_upload(session, client->published, BUFFER_WORDS, (uint32_t)getpid()) &&
           session_check(session,
                         xpud_buffer_publish(session->context, client->published,
                                             buffer_name(getpid()).text, XPUD_BUFFER_WITH_MAKER));
}

static bool read_buffer(struct soak_session *session)
{
    const struct soak_client *client = session->client;
    int pid = client->board->seats[session_random(session, (uint32_t)client->plan->clients)].pid;
    void *block;
    xpud_status status = xpud_buffer_open(session->context, buffer_name(pid).text, &block, NULL);
    if (status == XPUD_ERROR_NOT_FOUND) /* its maker has none now, or was killed */
        return true;
    if (!session_check(session, status))
        return false;
    bool ok = pattern_download_and_check(session, block, BUFFER_WORDS, (uint32_t)pid);
    return session_check(session, xpud_free(session->context, block)) && ok;
}

/* ---- The mix ---- */

static bool connect_briefly(struct soak_session *session)
{
    struct soak_session brief;
    session_open(&brief, session->client);
    session_end_round(&brief, launch_kernels(&brief));
    session_close(&brief);
    return true;
}

static const struct {
    const char *name;
    bool (*run)(struct soak_session *session);
} rounds[] = {
    {"launches", launch_kernels},
    {"copies of pinned memory", copy_pinned},
    {"copies of plain memory", copy_plain},
    {"allocation", churn_memory},
    {"a host task", run_host_task},
    {"several queues", chain_queues},
    {"publishing a buffer", publish_buffer},
    {"reading a named buffer", read_buffer},
    {"a short connection", connect_briefly},
};

void workload_run(struct soak_client *client, struct seat *seat)
{
    struct soak_session session;
    client->activity = "connecting";
    session_open(&session, client);
    while (!client->board->stopping) {
        uint32_t choice = session_random(&session, LENGTH(rounds));
        client->activity = rounds[choice].name;
        bool completed = rounds[choice].run(&session);
        session_end_round(&session, completed);
        if (completed) {
            client->board->rounds++;
            seat->progress_ns = monotonic_ns();
        }
    }
    session_close(&session);
}
