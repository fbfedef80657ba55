/*
 * Recorded runs of small kernels. Each launch writes a word of device memory of its own, which is
 * cleared before and compared after.
 */
#include <string.h>

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define CHANGED_STEP (RECORDED_LAUNCHES / 2)

enum {
    XPUD,
    DIRECT,
    XPUD_UNTIMED,
    XPUD_CHANGING,
    DIRECT_CHANGING,
};

enum variant {
    UNCHANGED,
    CHANGING,
};

struct word_buffers {
    struct bench_session *session;
    size_t count;
    uint32_t *device;
    uint32_t *host;
};

static bool words_clear(struct word_buffers *words, struct contender_state *state, size_t count,
                        struct failure *failure)
{
    size_t size = count * sizeof(uint32_t);
    struct bench_session *session =
        contender_session(state, (struct session_options){.max_pending = (uint32_t)count}, failure);
    if (!session)
        return false;
    *words = (struct word_buffers){.session = session, .count = count};
    words->device = session_block(session, 0, MEMORY_DEVICE, size, failure);
    words->host = words->device ? session_block(session, 1, MEMORY_PINNED, size, failure) : NULL;
    if (!words->host)
        return false;
    /* No square ends in these bits. */
    memset(words->host, 0xff, size);
    return session_copy(session, words->device, words->host, size, failure);
}

static bool words_fetch(const struct word_buffers *words, struct failure *failure)
{
    return session_copy(words->session, words->host, words->device, words->count * sizeof(uint32_t),
                        failure);
}

static bool words_check(const struct word_buffers *words, size_t index, uint32_t value,
                        struct failure *failure)
{
    return words->host[index] == value * value || fail(failure, SYSTEM, "word %zu is %u, not %u",
                                                       index, words->host[index], value * value);
}

static bool record(const struct word_buffers *words, struct failure *failure)
{
    struct bench_launch steps[RECORDED_LAUNCHES];
    for (uint32_t i = 0; i < RECORDED_LAUNCHES; i++)
        steps[i] = (struct bench_launch){KERNEL_SQUARE, &words->device[i], i + 1, 0};
    return words->session->side->record(words->session, steps, failure);
}

/* The changed step writes a further word in each replay, which shows that every one ran. */
static bool measure_replay(struct contender_state *state, struct turn *turn,
                           struct failure *failure)
{
    uint32_t replays = state->bench->sizes[SIZE_REPLAYS];
    bool changing = state->contender->variant == CHANGING;
    bool recorded = state->session != NULL;
    struct word_buffers words;
    if (!words_clear(&words, state, RECORDED_LAUNCHES + (changing ? replays : 0), failure) ||
        (!recorded && !record(&words, failure)))
        return false;
    struct bench_session *session = words.session;
    uint64_t begun_ns = monotonic_ns();
    for (uint32_t i = 0; i < replays; i++) {
        if (changing && !session->side->redirect(session, CHANGED_STEP,
                                                 &words.device[RECORDED_LAUNCHES + i], failure))
            return false;
        if (!session->side->replay(session, failure))
            return false;
    }
    if (!session_wait(session, failure))
        return false;
    turn->figures[0] = rate_since((double)replays * RECORDED_LAUNCHES, begun_ns);
    bool right = words_fetch(&words, failure);
    for (uint32_t i = 0; right && i < words.count; i++) {
        if (!changing || i != CHANGED_STEP)
            right = words_check(&words, i, (i < RECORDED_LAUNCHES ? i : CHANGED_STEP) + 1, failure);
    }
    return right;
}

const struct experiment experiment_replay = {
    .name = "replay",
    .measure = measure_replay,
    .turn_limit_s = 4,
    .contenders =
        {
            [XPUD] =
                {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS, .variant = UNCHANGED},
            [DIRECT] = {.name = "direct_untimed",
                        .route = ROUTE_DIRECT,
                        .timing = TIMING_NONE,
                        .variant = UNCHANGED},
            [XPUD_UNTIMED] = {.name = "xpud_untimed",
                              .route = ROUTE_XPUD,
                              .timing = TIMING_NONE,
                              .variant = UNCHANGED},
            [XPUD_CHANGING] = {.name = "xpud_changing",
                               .route = ROUTE_XPUD,
                               .timing = TIMING_JOBS,
                               .variant = CHANGING},
            [DIRECT_CHANGING] = {.name = "direct_changing",
                                 .route = ROUTE_DIRECT,
                                 .timing = TIMING_NONE,
                                 .variant = CHANGING},
        },
    .rows =
        {
            {.name = "replay",
             .description = "launches a second in back-to-back replays of 100; xpud times each "
                            "step, and the baseline is an untimed graph or command list",
             .unit = UNIT_PER_S,
             .xpud = {XPUD, 0},
             .baseline = {DIRECT, 0}},
            {.name = "replay_untimed",
             .description = "the same, when xpud times nothing",
             .unit = UNIT_PER_S,
             .xpud = {XPUD_UNTIMED, 0},
             .baseline = {DIRECT, 0},
             .on_gpu = {RATIO_AT_LEAST, 0.9}},
            {.name = "replay_changed_argument",
             .description = "as replay, with one argument changed before each; the baseline "
                            "updates the graph's node, or records its list again",
             .unit = UNIT_PER_S,
             .xpud = {XPUD_CHANGING, 0},
             .baseline = {DIRECT_CHANGING, 0}},
        },
};
