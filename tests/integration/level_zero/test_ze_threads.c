/*
 * Random commands in several lists and threads, against a model that runs them one after another.
 * Each command uses one or two cells of memory, and waits for the events of the commands that used
 * those last. So every order that the events allow gives the model's result.
 */
#include <pthread.h>
#include <stdlib.h>

#include "tests/harness/level_zero_commands.h"

#define LANES 6 /* runners, each with a thread */
#define CELLS 8
#define STEPS 300
#define ROUNDS 3

enum operation {
    LAUNCH,
    COPY,
    FILL,
    BARRIER,
    HOST_STORE,
    OPERATIONS
};

struct step {
    enum operation operation;
    unsigned lane;
    unsigned cells[2]; /* the destination and the source */
    uint32_t value;
    bool starts; /* a regular list is executed after it */
    ze_event_handle_t signal;
    ze_event_handle_t waits[2];
    uint32_t wait_count;
};

static struct step steps[STEPS];
static struct runner runners[LANES];
static ze_kernel_handle_t kernels[LANES];
static uint64_t *cells[CELLS];
static uint64_t model[CELLS];
static unsigned cell_kinds = MEMORY_KINDS;

static int kind_of_cell(unsigned cell)
{
    return (int)(cell % cell_kinds);
}

static void set_up(void)
{
    for (unsigned i = 0; i < LANES; i++) {
        runners[i] = runner_new(i % RUNNER_KINDS);
        kernels[i] = kernel_new(BASIC_BUNDLE, "append_digit");
    }
    for (unsigned i = 0; i < CELLS; i++) {
        model[i] = i;
        cells[i] = memory_new(kind_of_cell(i), sizeof *cells[i]);
        copy_now(cells[i], &model[i], sizeof model[i]);
    }
}

/* Chooses a step, and applies it to the model. */
static struct step choose_step(unsigned *seed, unsigned operations)
{
    struct step step = {.operation = (unsigned)rand_r(seed) % operations};
    step.lane = (unsigned)rand_r(seed) % LANES;
    step.cells[0] = (unsigned)rand_r(seed) % CELLS;
    step.cells[1] = (step.cells[0] + 1 + (unsigned)rand_r(seed) % (CELLS - 1)) % CELLS;
    step.value = (uint32_t)rand_r(seed);
    step.starts = rand_r(seed) % 4 == 0;
    int kind = kind_of_cell(step.cells[0]);
    if (step.operation == LAUNCH && kind == PLAIN_MEMORY)
        step.operation = COPY;
    if (step.operation == HOST_STORE && kind == DEVICE_MEMORY)
        step.operation = LAUNCH;

    /* Stores and fills change only a part, so that earlier steps still show in the result. */
    uint64_t *cell = &model[step.cells[0]];
    if (step.operation == LAUNCH)
        *cell = *cell * 31 + step.value;
    else if (step.operation == COPY)
        memcpy(cell, (char *)&model[step.cells[1]] + 1, 2);
    else if (step.operation == FILL)
        memcpy((char *)cell + 1, &step.value, 2);
    else if (step.operation == HOST_STORE)
        *cell += step.value;
    return step;
}

static void append_step(struct step *step)
{
    struct runner runner = runners[step->lane];
    uint64_t *cell = cells[step->cells[0]];
    ze_event_handle_t *waits = step->wait_count ? step->waits : NULL;
    ze_kernel_handle_t kernel = kernels[step->lane];
    switch (step->operation) {
    case LAUNCH:
        set_argument(kernel, 0, void *, cell);
        set_argument(kernel, 1, uint32_t, step->value);
        assert_ze(zeCommandListAppendLaunchKernel(runner.list, kernel, ONE_GROUP, step->signal,
                                                  step->wait_count, waits));
        break;
    case COPY:
        assert_ze(zeCommandListAppendMemoryCopy(runner.list, cell,
                                                (char *)cells[step->cells[1]] + 1, 2, step->signal,
                                                step->wait_count, waits));
        break;
    case FILL:
        assert_ze(zeCommandListAppendMemoryFill(runner.list, (char *)cell + 1, &step->value, 2, 2,
                                                step->signal, step->wait_count, waits));
        break;
    default:
        assert_ze(zeCommandListAppendBarrier(runner.list, step->signal, step->wait_count, waits));
    }
}

/* Checks each cell after waiting only for its last event. */
static void check_cells(ze_event_handle_t *last_events)
{
    for (unsigned i = 0; i < CELLS; i++) {
        if (last_events[i])
            assert_ze(zeEventHostSynchronize(last_events[i], UINT64_MAX));
        uint64_t found;
        copy_now(&found, cells[i], sizeof found);
        ck_assert_uint_eq(found, model[i]);
    }
    for (unsigned i = 0; i < LANES; i++)
        assert_ze(runner_wait(runners[i], UINT64_MAX));
}

/* ---- Ordinary events: each lane's thread goes ahead, so waits come before their signals ---- */

static void *run_lane(void *runner)
{
    unsigned lane = (unsigned)((struct runner *)runner - runners);
    for (struct step *step = steps; step < steps + STEPS; step++) {
        if (step->lane != lane || step->operation == HOST_STORE)
            continue;
        append_step(step);
        if (step->starts)
            runner_start(runners[lane]);
    }
    runner_start(runners[lane]);
    return NULL;
}

static void run_host_steps(void)
{
    for (struct step *step = steps; step < steps + STEPS; step++) {
        if (step->operation != HOST_STORE)
            continue;
        for (uint32_t i = 0; i < step->wait_count; i++)
            assert_ze(zeEventHostSynchronize(step->waits[i], UINT64_MAX));
        *cells[step->cells[0]] += step->value;
        assert_ze(zeEventHostSignal(step->signal));
    }
}

START_TEST(threads_order_their_commands_by_events)
{
#ifdef __SANITIZE_THREAD__
    /* The worker orders two queues' copies of plain memory, and a race detector cannot see that. */
    cell_kinds = PLAIN_MEMORY;
#endif
    unsigned seed = _i;
    set_up();
    ze_event_pool_handle_t pools[] = {
        event_pool_new(0, STEPS),
        event_pool_new(_i % 2 ? ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP : 0, STEPS)};
    ze_event_handle_t events[STEPS];
    for (uint32_t i = 0; i < STEPS; i++)
        events[i] = event_new_in(pools[i >= STEPS / 2], i);

    for (int round = 0; round < ROUNDS; round++) {
        ze_event_handle_t last_events[CELLS] = {0};
        for (size_t i = 0; i < STEPS; i++) {
            struct step *step = &steps[i];
            *step = choose_step(&seed, OPERATIONS);
            step->signal = events[i];
            assert_ze(zeEventHostReset(events[i]));
            for (size_t j = 0; j < (step->operation == COPY ? 2 : 1); j++) {
                if (last_events[step->cells[j]])
                    step->waits[step->wait_count++] = last_events[step->cells[j]];
                last_events[step->cells[j]] = step->signal;
            }
        }
        pthread_t threads[LANES];
        for (size_t i = 0; i < LANES; i++)
            ck_assert_int_eq(pthread_create(&threads[i], NULL, run_lane, &runners[i]), 0);
        run_host_steps();
        for (size_t i = 0; i < LANES; i++)
            pthread_join(threads[i], NULL);
        check_cells(last_events);
    }
}
END_TEST

/* ---- Counter-based events: one for each cell, used again and again while threads poll it ---- */

static _Atomic bool finished;

static void *poll_events(void *events)
{
    for (size_t i = 0; !finished; i++) {
        ze_result_t result =
            zeEventHostSynchronize(((ze_event_handle_t *)events)[i % CELLS], i % 2 * NS_PER_MS);
        if (result != ZE_RESULT_NOT_READY)
            assert_ze(result);
        test_pause();
    }
    return NULL;
}

START_TEST(counter_based_events_are_reused_without_a_wait)
{
    unsigned seed = _i;
    set_up();
    ze_event_pool_handle_t pool =
        event_pool_new(COUNTER_BASED | (_i % 2 ? ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP : 0), CELLS);
    ze_event_handle_t events[CELLS];
    for (uint32_t i = 0; i < CELLS; i++)
        events[i] = event_new_in(pool, i);
    pthread_t poller;
    ck_assert_int_eq(pthread_create(&poller, NULL, poll_events, events), 0);
    for (int i = 0; i < ROUNDS * STEPS; i++) {
        struct step step = choose_step(&seed, HOST_STORE);
        step.signal = step.waits[0] = events[step.cells[0]];
        step.waits[1] = events[step.cells[1]];
        step.wait_count = step.operation == COPY ? 2 : 1;
        append_step(&step);
        if (step.operation == COPY)
            assert_ze(zeCommandListAppendSignalEvent(runners[step.lane].list, step.waits[1]));
        runner_start(runners[step.lane]);
    }
    check_cells(events);
    finished = true;
    pthread_join(poller, NULL);
}
END_TEST

/* ---- Threads that share a list, and make and destroy their own ---- */

#define THREADS 4
#define TURNS 40

static void *take_turns(void *kernel)
{
    const ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    const ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC};
    ze_event_pool_handle_t pool = event_pool_new(0, 1);
    for (int i = 0; i < TURNS; i++) {
        ze_event_handle_t event;
        ze_command_list_handle_t list;
        assert_ze(zeEventCreate(pool, &description, &event));
        assert_ze(zeCommandListCreateImmediate(ze.context, ze.device, &queue, &list));
        uint32_t *count = memory_new(HOST_MEMORY, sizeof *count);
        uint32_t found = 0;
        assert_ze(
            zeCommandListAppendMemoryFill(list, count, &i, sizeof i, sizeof i, NULL, 0, NULL));
        assert_ze(zeCommandListAppendMemoryCopy(list, &found, count, sizeof found, event, 0, NULL));
        append_launch(runners[0], kernel, NULL, NULL);
        assert_ze(zeEventHostSynchronize(event, UINT64_MAX));
        assert_ze(zeEventDestroy(event));
        assert_ze(zeMemFree(ze.context, count));
        assert_ze(zeCommandListDestroy(list));
        ck_assert_int_eq(found, i);
    }
    return NULL;
}

START_TEST(things_may_go_as_soon_as_their_event_is_signalled)
{
    runners[0] = runner_new(IMMEDIATE_ASYNCHRONOUS);
    uint32_t *count = memory_new(HOST_MEMORY, sizeof *count);
    *count = 0;
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "increment");
    set_argument(kernel, 0, void *, count);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, take_turns, kernel), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    runner_finish(runners[0]);
    ck_assert_uint_eq(*count, (size_t)THREADS * TURNS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ze_threads");
    TCase *tcase = level_zero_commands_case(suite, "threads");
    tcase_add_loop_test(tcase, threads_order_their_commands_by_events, 0, 4);
    tcase_add_loop_test(tcase, counter_based_events_are_reused_without_a_wait, 0, 4);
    tcase_add_test(tcase, things_may_go_as_soon_as_their_event_is_signalled);
    return suite;
}
