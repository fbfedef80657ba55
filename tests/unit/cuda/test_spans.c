/* Submitting and polling, on a simulated driver that runs a command only when the test says so. */
#include "daemon/backend/cuda/span.h"

#include <stdlib.h>

#include "daemon/backend/cuda/module.h"
#include "daemon/backend/cuda/queue.h"
#include "tests/support/test.h"

#define BLOCKING_COMMANDS 340
#define JOBS 6000
#define MULTIPROCESSORS 10
#define BLOCKS_PER_MULTIPROCESSOR 8
#define LARGEST_SMALL_GRID (4 * MULTIPROCESSORS * BLOCKS_PER_MULTIPROCESSOR)

/*
 * One command of the simulated stream: a job, which takes as many milliseconds as its number; the
 * recording of an event; or a write to memory. A job with `times` reports them itself.
 */
struct cu_graph_node {
    uint32_t job;
    struct ptx_times *times;
    struct cu_event *event;
    uint32_t *address;
    uint32_t value;
    bool ends_command;
};

struct cu_event {
    unsigned pending;
    uint64_t time_ms;
};

/* A simulated graph, which also serves as its own cu_graph_exec. */
struct cu_graph {
    size_t count;
    struct cu_graph_node nodes[BACKEND_BATCH_JOBS];
};

static struct {
    struct cu_graph_node nodes[4 * JOBS];
    size_t added;
    size_t run;
    size_t commands;
    size_t graph_launches;
    size_t self_timed;
    uint32_t last_job;
    uint64_t now_ms;
    bool loses_reports;
    bool faulted; /* shows only when the stream is queried */
} stream;

static enum cu_result add_command(const struct cu_graph_node *nodes, size_t count)
{
    if (++stream.commands == BLOCKING_COMMANDS)
        ck_abort_msg("the driver would block");
    for (size_t i = 0; i < count; i++) {
        if (nodes[i].event)
            nodes[i].event->pending++;
        stream.nodes[stream.added++] = nodes[i];
    }
    stream.nodes[stream.added - 1].ends_command = true;
    return CU_OK;
}

static void run_node(void)
{
    const struct cu_graph_node *node = &stream.nodes[stream.run++];
    stream.commands -= node->ends_command;
    if (node->event) {
        node->event->pending--;
        node->event->time_ms = stream.now_ms;
    } else if (node->address) {
        *node->address = node->value;
    } else {
        ck_assert_uint_eq(node->job, ++stream.last_job);
        if (node->times)
            node->times->started_ns = stream.now_ms * NS_PER_MS;
        stream.now_ms += node->job;
        if (node->times && !stream.loses_reports)
            node->times->ended_ns = stream.now_ms * NS_PER_MS;
        stream.self_timed += node->times != NULL;
    }
}

static enum cu_result describe_error(UNUSED enum cu_result result, const char **text)
{
    *text = "simulated";
    return CU_OK;
}

static enum cu_result stream_query(UNUSED struct cu_stream *handle)
{
    if (stream.faulted)
        return CU_ILLEGAL_ADDRESS;
    return stream.run == stream.added ? CU_OK : CU_NOT_READY;
}

static enum cu_result stream_write(UNUSED struct cu_stream *handle, uint64_t address,
                                   uint32_t value, UNUSED unsigned flags)
{
    return add_command(
        &(struct cu_graph_node){.address = address_to_pointer(address), .value = value}, 1);
}

static enum cu_result copy(UNUSED uint64_t destination, UNUSED uint64_t source, size_t size,
                           UNUSED struct cu_stream *handle)
{
    return add_command(&(struct cu_graph_node){.job = (uint32_t)size}, 1);
}

/* The simulated kernel has no parameters of its own, so the range and the stamp come first. */
static void set_launch(struct cu_graph_node *node, void *const *params)
{
    const struct ptx_stamp *stamp = params[1];
    node->job = (uint32_t)stamp->sequence;
    node->times = address_to_pointer(stamp->times);
}

static enum cu_result launch(UNUSED struct cu_function *function, UNUSED unsigned grid_x,
                             UNUSED unsigned grid_y, UNUSED unsigned grid_z,
                             UNUSED unsigned block_x, UNUSED unsigned block_y,
                             UNUSED unsigned block_z, UNUSED unsigned shared_bytes,
                             UNUSED struct cu_stream *handle, void **params, UNUSED void **extra)
{
    struct cu_graph_node node = {0};
    set_launch(&node, params);
    return add_command(&node, 1);
}

static enum cu_result function_occupancy(int *blocks, UNUSED struct cu_function *function,
                                         UNUSED int threads, UNUSED size_t shared_bytes)
{
    *blocks = BLOCKS_PER_MULTIPROCESSOR;
    return CU_OK;
}

static enum cu_result pointer_attribute(UNUSED void *value, UNUSED int attribute,
                                        UNUSED uint64_t address)
{
    return CU_INVALID_VALUE;
}

static enum cu_result event_create(struct cu_event **event, UNUSED unsigned flags)
{
    static struct cu_event events[4 * SLOT_COUNT];
    static size_t used;
    *event = &events[used++ % LENGTH(events)];
    return CU_OK;
}

static enum cu_result event_record(struct cu_event *event, UNUSED struct cu_stream *handle)
{
    return add_command(&(struct cu_graph_node){.event = event}, 1);
}

static enum cu_result event_query(struct cu_event *event)
{
    return event->pending ? CU_NOT_READY : CU_OK;
}

static enum cu_result event_elapsed(float *ms, struct cu_event *start, struct cu_event *end)
{
    *ms = (float)((int64_t)end->time_ms - (int64_t)start->time_ms);
    return start->pending || end->pending ? CU_NOT_READY : CU_OK;
}

static enum cu_result graph_create(struct cu_graph **graph, UNUSED unsigned flags)
{
    *graph = calloc(1, sizeof **graph);
    return *graph ? CU_OK : CU_OUT_OF_MEMORY;
}

static enum cu_result graph_destroy(struct cu_graph *graph)
{
    free(graph);
    return CU_OK;
}

static enum cu_result graph_add_event(struct cu_graph_node **node, struct cu_graph *graph,
                                      struct cu_graph_node *const *after, size_t after_count,
                                      struct cu_event *event)
{
    ck_assert_uint_eq(after_count, graph->count > 0);
    ck_assert(graph->count == 0 || *after == &graph->nodes[graph->count - 1]);
    *node = &graph->nodes[graph->count++];
    (*node)->event = event;
    return CU_OK;
}

static enum cu_result exec_set_kernel(UNUSED struct cu_graph_exec *exec, struct cu_graph_node *node,
                                      const struct cu_kernel_node *kernel)
{
    set_launch(node, kernel->params);
    return CU_OK;
}

static enum cu_result graph_add_kernel(struct cu_graph_node **node, struct cu_graph *graph,
                                       struct cu_graph_node *const *after, size_t after_count,
                                       const struct cu_kernel_node *kernel)
{
    graph_add_event(node, graph, after, after_count, NULL);
    return exec_set_kernel(NULL, *node, kernel);
}

static enum cu_result exec_create(struct cu_graph_exec **exec, struct cu_graph *graph,
                                  UNUSED uint64_t flags)
{
    *exec = (struct cu_graph_exec *)graph;
    return CU_OK;
}

static enum cu_result exec_destroy(UNUSED struct cu_graph_exec *exec)
{
    return CU_OK;
}

static enum cu_result exec_launch(struct cu_graph_exec *exec, UNUSED struct cu_stream *handle)
{
    const struct cu_graph *graph = (const struct cu_graph *)exec;
    stream.graph_launches++;
    return add_command(graph->nodes, graph->count);
}

static const struct cuda_api simulated = {
    .error_name = describe_error,
    .error_text = describe_error,
    .stream_query = stream_query,
    .stream_write = stream_write,
    .copy = copy,
    .launch = launch,
    .function_occupancy = function_occupancy,
    .pointer_attribute = pointer_attribute,
    .event_create = event_create,
    .event_record = event_record,
    .event_query = event_query,
    .event_elapsed = event_elapsed,
    .graph_create = graph_create,
    .graph_destroy = graph_destroy,
    .graph_add_kernel = graph_add_kernel,
    .graph_add_event = graph_add_event,
    .exec_create = exec_create,
    .exec_destroy = exec_destroy,
    .exec_set_kernel = exec_set_kernel,
    .exec_launch = exec_launch,
};

static struct device_stamps stamps;
static struct cuda_device device = {
    .multiprocessors = MULTIPROCESSORS, .slots.made = 1024, .stamps.table = &stamps};
static struct cuda_queue queue = {.device = &device};
static struct cuda_module *module;
static uint32_t jobs_started;
static uint32_t jobs_ended;
static uint32_t last_job_of_span[JOBS];

/* Launches come in runs of small grids, of large ones, and of both. */
static bool is_small_grid(uint32_t number)
{
    return number % 1000 < 400 || (number % 1000 > 700 && number % 5 < 2);
}

static struct backend_job launch_init(struct launch_plan *plan, struct start_gate *gate,
                                      uint32_t number)
{
    *gate = (struct start_gate){.sequence = number, .device_stamp = stamps.entries};
    *plan = (struct launch_plan){.group_size = {64, 1, 1},
                                 .group_count = {LARGEST_SMALL_GRID + !is_small_grid(number), 1, 1},
                                 .start_gate = gate};
    return (struct backend_job){JOB_KIND_KERNEL,
                                .launch = {(struct backend_module *)module, 0, plan}};
}

/*
 * Submits the next jobs. Runs of launches and of copies alternate, and each run has more commands
 * than the driver accepts without blocking.
 */
static void submit(Xpud__Timing timing)
{
    static struct launch_plan plans[BACKEND_BATCH_JOBS];
    struct start_gate gates[BACKEND_BATCH_JOBS];
    Xpud__Copy copies[BACKEND_BATCH_JOBS];
    struct backend_job jobs[BACKEND_BATCH_JOBS];
    bool singly = timing == XPUD__TIMING__TIMING_JOBS;
    size_t count = MIN(singly ? 1 + jobs_started % 37 : BACKEND_BATCH_JOBS - jobs_started % 7,
                       JOBS - jobs_started);
    if (singly)
        count = MIN(count, BACKEND_QUEUE_DEPTH - (queue.submitted - queue.ended));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = jobs_started + 1 + i;
        copies[i] = (Xpud__Copy){.size = number};
        if (number / 1000 % 2)
            jobs[i] = launch_init(&plans[i], &gates[i], number);
        else
            jobs[i] = (struct backend_job){JOB_KIND_COPY, .copy = &copies[i]};
    }
    struct failure failure;
    uint64_t span = queue.submitted;
    size_t started = cuda_submit(&queue, jobs, count, timing, &failure);
    assert_succeeds(started > 0);
    ck_assert_uint_eq(queue.submitted - span, singly ? started : 1);
    for (; span < queue.submitted; span++)
        last_job_of_span[span] = jobs_started += singly ? 1 : (uint32_t)started;
}

static void end_span(Xpud__Timing timing)
{
    struct failure failure;
    struct backend_times times;
    uint32_t last = last_job_of_span[queue.ended];
    enum backend_progress progress;
    while ((progress = cuda_poll(&queue, &times, &failure)) == BACKEND_RUNNING &&
           stream.run < stream.added)
        run_node();
    ck_assert_int_eq(progress, BACKEND_DONE);
    ck_assert_uint_eq(stream.last_job, last);
    ck_assert_int_eq(times.measured, timing != XPUD__TIMING__TIMING_NONE);
    uint64_t duration_ms = (uint64_t)(last - jobs_ended) * (jobs_ended + 1 + last) / 2;
    ck_assert_uint_eq(times.duration_ns, times.measured ? duration_ms * NS_PER_MS : 0);
    jobs_ended = last;
}

/* Variants 0 to 2 are the timing levels. Variant 3 is untimed, on a queue that has no reports. */
static Xpud__Timing set_up(int variant)
{
    static struct cuda_reports reports = {.counter = 12345};
    cuda = simulated;
    module = calloc(1, sizeof *module + sizeof module->kernels[0]);
    ck_assert_ptr_nonnull(module);
    module->device = &device;
    module->kernels[0] = (struct cuda_kernel){.most_dynamic_bytes = 1024, .stamps_start = true};
    queue.reports = variant <= XPUD__TIMING__TIMING_NONE ? &reports : NULL;
    event_create(&device.anchor, 0);
    return (Xpud__Timing)MIN(variant, XPUD__TIMING__TIMING_NONE);
}

START_TEST(spans_end_in_order_with_their_own_times_and_never_block)
{
    Xpud__Timing timing = set_up(_i);
    for (size_t round = 0; jobs_ended < JOBS; round++) {
        while (jobs_started < JOBS && queue.submitted - queue.ended < BACKEND_QUEUE_DEPTH)
            submit(timing);
        if (round % 5 == 4)
            cuda_queue_forget(&queue);
        for (size_t i = 0; i <= round * 29 % 80 && queue.ended < queue.submitted; i++)
            end_span(timing);
    }
    ck_assert_uint_gt(stream.graph_launches, 0);
    if (timing == XPUD__TIMING__TIMING_JOBS)
        ck_assert_uint_gt(stream.self_timed, JOBS / 6);
    cuda_queue_forget(&queue);
    free(module);
}
END_TEST

START_TEST(a_fault_ends_a_span_that_stands_still)
{
    struct failure failure;
    struct backend_times times;
    submit(set_up(_i));
    stream.faulted = true;
    enum backend_progress progress;
    do
        progress = cuda_poll(&queue, &times, &failure);
    while (progress == BACKEND_RUNNING);
    ck_assert(progress == BACKEND_FAILED && !times.measured);
    ck_assert_int_eq(failure.code, XPUD__CODE__DEVICE_FAULT);
    free(module);
}
END_TEST

/* Runs one launch, and returns how the backend sees it end. */
static enum backend_progress run_alone(const struct backend_job *job, Xpud__Timing timing,
                                       struct failure *failure)
{
    struct backend_times times;
    ck_assert_uint_eq(cuda_submit(&queue, job, 1, timing, failure), 1);
    while (stream.run < stream.added)
        run_node();
    enum backend_progress progress;
    do
        progress = cuda_poll(&queue, &times, failure);
    while (progress == BACKEND_RUNNING);
    ck_assert_int_eq(times.measured,
                     progress == BACKEND_DONE && timing != XPUD__TIMING__TIMING_NONE);
    return progress;
}

START_TEST(a_lone_launch_times_itself_if_its_grid_and_local_memory_leave_room)
{
    struct failure failure;
    struct launch_plan plan;
    struct start_gate gate;
    Xpud__Timing timing = set_up(_i);
    for (uint32_t number = 1; number <= 4; number++) {
        struct backend_job job = launch_init(&plan, &gate, number);
        plan.group_count[0] += number == 3;
        plan.local_bytes = number == 2 ? 896 : number == 4 ? 1024 : 0;
        ck_assert_int_eq(run_alone(&job, timing, &failure), BACKEND_DONE);
        ck_assert_uint_eq(stream.self_timed, MIN(number, 2));
    }
    free(module);
}
END_TEST

START_TEST(a_kernel_that_ends_without_its_report_is_a_fault)
{
    struct failure failure;
    struct launch_plan plan;
    struct start_gate gate;
    Xpud__Timing timing = set_up(XPUD__TIMING__TIMING_JOBS);
    struct backend_job job = launch_init(&plan, &gate, 1);
    stream.loses_reports = true;
    ck_assert_int_eq(run_alone(&job, timing, &failure), BACKEND_FAILED);
    ck_assert_int_eq(failure.code, XPUD__CODE__DEVICE_FAULT);
    free(module);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda spans");
    TCase *tcase = test_case(suite, "simulated driver");
    tcase_add_loop_test(tcase, spans_end_in_order_with_their_own_times_and_never_block, 0, 4);
    tcase_add_loop_test(tcase, a_fault_ends_a_span_that_stands_still, 0, 4);
    tcase_add_loop_test(tcase, a_lone_launch_times_itself_if_its_grid_and_local_memory_leave_room,
                        0, 3);
    tcase_add_test(tcase, a_kernel_that_ends_without_its_report_is_a_fault);
    return suite;
}
