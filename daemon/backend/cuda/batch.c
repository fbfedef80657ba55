#include "daemon/backend/cuda/batch.h"

#include "daemon/backend/cuda/job.h"

_Static_assert(SMALLEST_GRAPH << (BATCH_GRAPH_SIZES - 1) == BACKEND_BATCH_JOBS,
               "the largest graph holds a whole batch");

/* Consecutive launches, and how they are timed. At most one of `times` and `events` is set. */
struct launch_run {
    const struct backend_job *launches;
    size_t count;
    struct ptx_times *const *times; /* where each launch reports its own */
    struct cu_event **events;       /* one before each launch, and one after the last */
};

static struct ptx_times *times_at(struct ptx_times *const *times, size_t index)
{
    return times ? times[index] : NULL;
}

static enum cu_result build_graph(struct launch_graph *graph, struct stream_slots *slots,
                                  const struct launch_run *run)
{
    struct cu_event **events = run->events;
    enum cu_result result = CU_OK;
    for (size_t i = 0; result == CU_OK && i <= run->count; i++) {
        if (events && !events[i])
            result = cuda.event_create(&events[i], CU_EVENT_TIMED);
        if (events && result == CU_OK)
            result = launch_graph_add_event(graph, events[i]);
        if (i < run->count && result == CU_OK)
            result = launch_graph_add(graph, &run->launches[i], times_at(run->times, i));
    }
    return result == CU_OK ? launch_graph_finish(graph, slots) : result;
}

/* Starts the launches as one graph, which is built on first use and rewritten after that. */
static bool start_graph(struct launch_graph *graph, struct stream_slots *slots,
                        const struct launch_run *run, struct cu_stream *stream)
{
    enum cu_result result = CU_OK;
    if (graph->exec) {
        for (size_t i = 0; result == CU_OK && i < run->count; i++)
            result = launch_graph_set(graph, i, &run->launches[i], times_at(run->times, i));
    } else if (stream_slots_can_spare_one(slots)) {
        result = build_graph(graph, slots, run);
    } else {
        return false;
    }
    if (result == CU_OK)
        result = cuda.exec_launch(graph->exec, stream);
    if (result != CU_OK)
        launch_graph_clear(graph);
    return result == CU_OK;
}

static size_t count_launches(const struct backend_job *jobs, size_t count)
{
    size_t launches = 0;
    while (launches < count && jobs[launches].kind == JOB_KIND_KERNEL)
        launches++;
    return launches;
}

size_t batcher_start(struct cuda_batcher *batcher, struct cuda_device *device,
                     const struct backend_job *jobs, struct ptx_times *const *times, size_t count,
                     size_t most_commands, struct cu_stream *stream, struct failure *failure)
{
    /*
     * Once a graph has failed, launches start singly, which shows whether one of them is at fault.
     */
    bool graphs_work = true;
    size_t started = 0;
    uint64_t last_command = batcher->commands + most_commands;
    while (started < count && batcher->commands < last_command) {
        size_t launches = graphs_work ? count_launches(jobs + started, count - started) : 0;
        if (launches < SMALLEST_GRAPH) {
            if (!cuda_job_start(device, &jobs[started], times_at(times, started), stream, failure))
                break;
            started++;
            batcher->commands++;
            continue;
        }
        size_t rank = BATCH_GRAPH_SIZES - 1;
        while (SMALLEST_GRAPH << rank > launches)
            rank--;
        struct launch_run run = {jobs + started, SMALLEST_GRAPH << rank,
                                 .times = times ? times + started : NULL};
        graphs_work = start_graph(&batcher->graphs[rank], &device->slots, &run, stream);
        started += graphs_work ? run.count : 0;
        batcher->commands += graphs_work;
    }
    return started;
}

struct timed_graph *batcher_start_timed(struct cuda_batcher *batcher, struct cuda_device *device,
                                        const struct backend_job *jobs, size_t count,
                                        struct cu_stream *stream)
{
    if (count_launches(jobs, count) < TIMED_GRAPH_LAUNCHES)
        return NULL;
    for (size_t i = 0; i < TIMED_GRAPHS; i++) {
        struct timed_graph *timed = &batcher->timed_graphs[i];
        if (timed->in_use)
            continue;
        struct launch_run run = {jobs, TIMED_GRAPH_LAUNCHES, .events = timed->events};
        timed->in_use = start_graph(&timed->graph, &device->slots, &run, stream);
        return timed->in_use ? timed : NULL;
    }
    return NULL;
}

void batcher_clear(struct cuda_batcher *batcher)
{
    for (size_t i = 0; i < BATCH_GRAPH_SIZES; i++)
        launch_graph_clear(&batcher->graphs[i]);
    for (size_t i = 0; i < TIMED_GRAPHS; i++)
        launch_graph_clear(&batcher->timed_graphs[i].graph);
}

void batcher_fini(struct cuda_batcher *batcher)
{
    batcher_clear(batcher);
    for (size_t i = 0; i < TIMED_GRAPHS; i++) {
        struct cu_event **events = batcher->timed_graphs[i].events;
        for (size_t j = 0; j <= TIMED_GRAPH_LAUNCHES && events[j]; j++)
            cuda.event_destroy(events[j]);
    }
}
