#include "daemon/backend/cuda/launch_graph.h"

#include <stdlib.h>

#include "daemon/backend/cuda/job.h"

enum cu_result launch_graph_add(struct launch_graph *graph, const struct backend_job *launch,
                                struct ptx_times *times)
{
    if (graph->count == graph->capacity) {
        size_t capacity = MAX(2 * graph->capacity, 8);
        struct cu_graph_node **nodes = reallocarray(graph->nodes, capacity, sizeof *nodes);
        if (!nodes)
            return CU_OUT_OF_MEMORY;
        graph->nodes = nodes;
        graph->capacity = capacity;
    }
    enum cu_result result = graph->handle ? CU_OK : cuda.graph_create(&graph->handle, 0);
    if (result != CU_OK)
        return result;

    struct cuda_launch described;
    cuda_launch_init(&described, launch, times);
    struct cu_graph_node **node = &graph->nodes[graph->count];
    result = cuda.graph_add_kernel(node, graph->handle, graph->last ? &graph->last : NULL,
                                   graph->last != NULL, &described.node);
    if (result == CU_OK) {
        graph->last = *node;
        graph->count++;
    }
    return result;
}

enum cu_result launch_graph_add_event(struct launch_graph *graph, struct cu_event *event)
{
    struct cu_graph_node *node;
    enum cu_result result = graph->handle ? CU_OK : cuda.graph_create(&graph->handle, 0);
    if (result == CU_OK)
        result = cuda.graph_add_event(&node, graph->handle, graph->last ? &graph->last : NULL,
                                      graph->last != NULL, event);
    if (result == CU_OK)
        graph->last = node;
    return result;
}

enum cu_result launch_graph_finish(struct launch_graph *graph, struct stream_slots *slots)
{
    if (graph->exec)
        return CU_OK;
    enum cu_result result = cuda.exec_create(&graph->exec, graph->handle, 0);
    if (result == CU_OK) {
        graph->slots = slots;
        slots->taken++;
    }
    return result;
}

enum cu_result launch_graph_set(struct launch_graph *graph, size_t index,
                                const struct backend_job *launch, struct ptx_times *times)
{
    struct cuda_launch described;
    cuda_launch_init(&described, launch, times);
    return cuda.exec_set_kernel(graph->exec, graph->nodes[index], &described.node);
}

void launch_graph_clear(struct launch_graph *graph)
{
    if (graph->exec) {
        cuda.exec_destroy(graph->exec);
        graph->slots->taken--;
    }
    if (graph->handle)
        cuda.graph_destroy(graph->handle);
    free(graph->nodes);
    *graph = (struct launch_graph){0};
}
