/*
 * Starts a batch of jobs on a stream with few driver calls. A queue keeps CUDA graphs of several
 * sizes, and rewrites their kernel nodes for each batch. A run of consecutive launches uses the
 * largest graph that it fills, and the jobs that are left over start one by one.
 */
#pragma once

#include "daemon/backend/cuda/launch_graph.h"

/* How many sizes of graph a queue keeps: 8, 16, 32 and 64 launches. */
#define BATCH_GRAPH_SIZES 4
#define SMALLEST_GRAPH 8U

#define TIMED_GRAPH_LAUNCHES 16
#define TIMED_GRAPHS (BACKEND_QUEUE_DEPTH / TIMED_GRAPH_LAUNCHES)

/*
 * A graph with an event before and after each launch. It cannot start again until the times of
 * those events have been read.
 */
struct timed_graph {
    struct launch_graph graph;
    struct cu_event *events[TIMED_GRAPH_LAUNCHES + 1];
    bool in_use;
};

/* The graphs of one queue. A zeroed batcher is ready, and builds each graph when first needed. */
struct cuda_batcher {
    struct launch_graph graphs[BATCH_GRAPH_SIZES];
    struct timed_graph timed_graphs[TIMED_GRAPHS];
    uint64_t commands; /* how many graphs and single jobs batcher_start has ever started */
};

/*
 * Starts jobs in order, and returns how many it started. Stops at a job that fails, or after
 * `most_commands` graphs and single jobs, which must be at least 1. Unless `times` is NULL, the
 * jobs are launches that time themselves, and it says where each reports.
 */
size_t batcher_start(struct cuda_batcher *batcher, struct cuda_device *device,
                     const struct backend_job *jobs, struct ptx_times *const *times, size_t count,
                     size_t most_commands, struct cu_stream *stream, struct failure *failure);

/*
 * Starts the first TIMED_GRAPH_LAUNCHES jobs as a timed graph, if they are all launches and a graph
 * is free. Otherwise starts nothing and returns NULL. The caller clears the graph's `in_use` once
 * it has read the times.
 */
struct timed_graph *batcher_start_timed(struct cuda_batcher *batcher, struct cuda_device *device,
                                        const struct backend_job *jobs, size_t count,
                                        struct cu_stream *stream);

/* Destroys the graphs but keeps their events, whose times may still be read. */
void batcher_clear(struct cuda_batcher *batcher);

void batcher_fini(struct cuda_batcher *batcher);
