/*
 * A CUDA graph whose launches run one after another. Starting the graph costs about as much as a
 * single launch, and changing one of its launches a fraction of that. A change does not affect runs
 * that have already been started.
 *
 * The graph is built node by node. A stream capture would break whenever another thread waits for
 * the context, as loading a module does.
 */
#pragma once

#include "daemon/backend/cuda/device.h"

/* A zeroed graph is empty. */
struct launch_graph {
    struct cu_graph *handle;
    struct cu_graph_exec *exec; /* made by launch_graph_finish */
    struct stream_slots *slots; /* where `exec` has taken one */
    struct cu_graph_node *last;
    struct cu_graph_node **nodes; /* the kernel nodes, in order */
    size_t count;
    size_t capacity;
};

/*
 * Append a launch or the recording of an event. Allowed only before launch_graph_finish. `times` is
 * as for cuda_launch_init.
 */
enum cu_result launch_graph_add(struct launch_graph *graph, const struct backend_job *launch,
                                struct ptx_times *times);
enum cu_result launch_graph_add_event(struct launch_graph *graph, struct cu_event *event);

/* Replaces the launch at `index`. Allowed only after launch_graph_finish. */
enum cu_result launch_graph_set(struct launch_graph *graph, size_t index,
                                const struct backend_job *launch, struct ptx_times *times);

/* Makes the graph ready to start. A second call does nothing. */
enum cu_result launch_graph_finish(struct launch_graph *graph, struct stream_slots *slots);

/* Frees the graph and leaves it empty. Runs that are in flight go on. */
void launch_graph_clear(struct launch_graph *graph);
