/* Many threads on many of the runtime's queues, which they also open and close. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/integration/runtime/commands.h"

#define THREADS 6
#define QUEUES 4
#define ROUNDS 100

/* A thread that adds to its own word through a chain of commands, each on any queue. */
struct chain_thread {
    pthread_t thread;
    uint32_t index; /* also that of its counter */
    unsigned seed;
    uint32_t *word;
};

static struct runtime_queue *queues[QUEUES];
static atomic_int callbacks_run;

static void count_callback(UNUSED struct runtime_callback *callback, struct runtime_event *event,
                           bool failed)
{
    callbacks_run += !failed && event->state == RUNTIME_ENDED;
}

static void add_callback(struct runtime_event *event)
{
    struct runtime_callback *callback = malloc(sizeof *callback);
    if (!callback)
        abort();
    *callback = (struct runtime_callback){.state = RUNTIME_ENDED, .run = count_callback};
    ck_assert(runtime_event_add_callback(event, callback));
}

/* Adds 1 behind `after`. The command may first wait for the host, in either of two ways. */
static struct runtime_event *add_one(struct chain_thread *own, struct runtime_queue *queue,
                                     struct runtime_event *after, uint32_t round)
{
    int choice = rand_r(&own->seed) % 4;
    struct runtime_event *gate = choice == 0 ? host_event() : NULL;
    if (gate)
        runtime_event_unref(enqueue_after(queue, gate, marker_command()));
    struct test_command *command = increment_command(own->word);
    if (choice == 1)
        waiting_for(own->index, round, command);
    struct runtime_event *event = enqueue_after(queue, after, command);
    add_callback(event);
    if (gate)
        ck_assert(runtime_event_end(gate, XPUD_OK));
    assert_ok(xpud_counter_set(the_counters, own->index, round));
    runtime_event_unref(gate);
    return event;
}

/* Reads the word behind `after`, and waits for that in one of three ways. */
static uint32_t read_word(struct chain_thread *own, struct runtime_event *after)
{
    struct runtime_queue *queue = queues[rand_r(&own->seed) % QUEUES];
    uint32_t word = 0;
    struct runtime_event *read =
        enqueue_after(queue, after, copy_command(&word, own->word, sizeof word));
    int choice = rand_r(&own->seed) % 3;
    if (choice == 0)
        assert_ok(runtime_queue_wait(queue, XPUD_FOREVER));
    while (choice == 1 && runtime_event_wait(read, NS_PER_MS) == XPUD_ERROR_NOT_READY)
        runtime_context_watch(the_runtime);
    assert_ok(runtime_event_wait(read, choice == 2 ? XPUD_FOREVER : 0));
    runtime_event_unref(read);
    return word;
}

static void *run_chain(void *data)
{
    struct chain_thread *own = data;
    struct runtime_event *last = NULL;
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        int choice = rand_r(&own->seed) % 16;
        struct runtime_queue *brief = choice == 0 ? open_queue() : NULL;
        struct runtime_event *next =
            add_one(own, brief ? brief : queues[choice % QUEUES], last, round);
        runtime_queue_close(brief);
        runtime_event_unref(last);
        last = next;
        if (choice == 1)
            runtime_context_drain(the_runtime);
        if (choice == 2)
            runtime_queue_set_dormant(queues[0], round % 2);
        if (round % 5 == 0)
            ck_assert_uint_eq(read_word(own, last), round);
    }
    runtime_event_unref(last);
    return NULL;
}

START_TEST(chains_of_commands_keep_their_order_across_queues)
{
    for (size_t i = 0; i < QUEUES; i++)
        queues[i] = open_queue();
    struct chain_thread chains[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        chains[i] = (struct chain_thread){.index = i, .seed = i, .word = counter_new(&the)};
        ck_assert_int_eq(pthread_create(&chains[i].thread, NULL, run_chain, &chains[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(chains[i].thread, NULL);
    wait_until(callbacks_run == THREADS * ROUNDS);
    assert_ok(runtime_context_poll(the_runtime));
    ck_assert_int_eq(reported_failures, 0);
    for (size_t i = 0; i < QUEUES; i++)
        runtime_queue_close(queues[i]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("runtime_threads");
    tcase_add_test(runtime_case(suite, "threads"),
                   chains_of_commands_keep_their_order_across_queues);
    return suite;
}
