#include "tests/integration/runtime/commands.h"

#include <stdlib.h>

struct runtime_context *the_runtime;
xpud_counters *the_counters;
atomic_int reported_failures;

static atomic_int live_commands;
static const xpud_kernel *increment;

static void count_failure(UNUSED void *data, UNUSED xpud_status status)
{
    reported_failures++;
}

static void open_runtime(void)
{
    the_runtime = runtime_context_new(count_failure, NULL);
    ck_assert_ptr_nonnull(the_runtime);
    assert_ok(xpud_counters_open(the.context, 64, &the_counters));
    increment = session_kernel(&the, "increment");
}

static void close_runtime(void)
{
    wait_until(live_commands == 0 && !test_has_thread("xpud-queue"));
    xpud_counters_close(the_counters);
    runtime_context_unref(the_runtime);
}

TCase *runtime_case(Suite *suite, const char *name)
{
    TCase *tcase = session_case(suite, name);
    tcase_add_checked_fixture(tcase, open_runtime, close_runtime);
    return tcase;
}

struct runtime_queue *open_queue(void)
{
    const xpud_queue_options options = {.struct_size = sizeof options};
    struct runtime_queue *queue;
    assert_ok(runtime_queue_open(the_runtime, the.context, &options, &queue));
    return queue;
}

/* ---- Commands ---- */

static void destroy_command(struct runtime_command *command)
{
    free(command);
    live_commands--;
}

struct test_command *marker_command(void)
{
    struct test_command *made = calloc(1, sizeof *made);
    if (!made)
        abort();
    runtime_command_init(&made->command, destroy_command);
    live_commands++;
    return made;
}

static xpud_status run_increment(struct runtime_command *command, xpud_queue *queue,
                                 xpud_event *job)
{
    const struct test_command *own = (struct test_command *)command;
    return xpud_launch(queue, increment, RANGE(1), ARGS(xpud_arg_pointer(own->destination)), job);
}

struct test_command *increment_command(uint32_t *word)
{
    struct test_command *made = marker_command();
    made->command.run = run_increment;
    made->destination = word;
    return made;
}

static xpud_status run_copy(struct runtime_command *command, xpud_queue *queue, xpud_event *job)
{
    const struct test_command *own = (struct test_command *)command;
    return xpud_copy(queue, own->destination, own->source, own->size, job);
}

static bool is_plain(const void *pointer)
{
    return xpud_pointer_query(the.context, pointer).kind == XPUD_MEMORY_UNKNOWN;
}

struct test_command *copy_command(void *destination, const void *source, size_t size)
{
    struct test_command *made = marker_command();
    made->command.run = run_copy;
    made->command.blocks = is_plain(destination);
    made->command.start = is_plain(source) ? RUNTIME_START_AFTER_WAITS : RUNTIME_START_ANY_TIME;
    made->destination = destination;
    made->source = source;
    made->size = size;
    return made;
}

static xpud_status run_failing(struct runtime_command *command, UNUSED xpud_queue *queue,
                               UNUSED xpud_event *job)
{
    return ((struct test_command *)command)->failure;
}

struct test_command *failing_command(xpud_status failure)
{
    struct test_command *made = marker_command();
    made->command.run = run_failing;
    made->failure = failure;
    return made;
}

struct test_command *waiting_for(uint32_t index, uint64_t value, struct test_command *command)
{
    command->wait = (struct runtime_counter){the_counters, index, value};
    command->command.waits = &command->wait;
    command->command.wait_count = 1;
    return command;
}

struct test_command *signalling(uint32_t index, uint64_t value, struct test_command *command)
{
    command->signal = (struct runtime_counter){the_counters, index, value};
    command->command.signals = &command->signal;
    command->command.signal_count = 1;
    return command;
}

/* ---- Events ---- */

struct runtime_event *enqueue_after(struct runtime_queue *queue, struct runtime_event *after,
                                    struct test_command *command)
{
    struct runtime_event *event = runtime_event_new(queue);
    if (!event || !runtime_event_reserve_dependencies(event, after != NULL))
        abort();
    if (after)
        runtime_event_depend_on(event, after);
    assert_ok(runtime_enqueue_event(event, &command->command, false));
    runtime_command_unref(&command->command);
    return event;
}

void enqueue(struct runtime_queue *queue, struct test_command *command)
{
    runtime_event_unref(enqueue_after(queue, NULL, command));
}

static void free_event(struct runtime_event *event)
{
    free(event);
}

struct runtime_event *host_event(void)
{
    struct runtime_event *event = malloc(sizeof *event);
    if (!event)
        abort();
    runtime_event_init_host(event, the_runtime, free_event);
    return event;
}
