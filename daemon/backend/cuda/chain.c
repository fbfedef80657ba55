#include "daemon/backend/cuda/chain.h"

#include <stdlib.h>

#include "daemon/backend/cuda/job.h"

enum cu_result chain_add(struct chain *chain, const struct backend_job *launch)
{
    if (chain->count == chain->capacity) {
        size_t capacity = MAX(2 * chain->capacity, 8);
        struct cu_graph_node **nodes = reallocarray(chain->nodes, capacity, sizeof *nodes);
        if (!nodes)
            return CU_OUT_OF_MEMORY;
        chain->nodes = nodes;
        chain->capacity = capacity;
    }
    enum cu_result result = chain->graph ? CU_OK : cuda.graph_create(&chain->graph, 0);
    if (result != CU_OK)
        return result;

    struct cuda_launch described;
    cuda_launch_init(&described, launch);
    struct cu_graph_node **node = &chain->nodes[chain->count];
    result = cuda.graph_add_kernel(node, chain->graph, chain->last ? &chain->last : NULL,
                                   chain->last != NULL, &described.node);
    if (result == CU_OK) {
        chain->last = *node;
        chain->count++;
    }
    return result;
}

enum cu_result chain_add_event(struct chain *chain, struct cu_event *event)
{
    struct cu_graph_node *node;
    enum cu_result result = chain->graph ? CU_OK : cuda.graph_create(&chain->graph, 0);
    if (result == CU_OK)
        result = cuda.graph_add_event(&node, chain->graph, chain->last ? &chain->last : NULL,
                                      chain->last != NULL, event);
    if (result == CU_OK)
        chain->last = node;
    return result;
}

enum cu_result chain_finish(struct chain *chain)
{
    return chain->exec ? CU_OK : cuda.exec_create(&chain->exec, chain->graph, 0);
}

enum cu_result chain_set(struct chain *chain, size_t index, const struct backend_job *launch)
{
    struct cuda_launch described;
    cuda_launch_init(&described, launch);
    return cuda.exec_set_kernel(chain->exec, chain->nodes[index], &described.node);
}

void chain_clear(struct chain *chain)
{
    if (chain->exec)
        cuda.exec_destroy(chain->exec);
    if (chain->graph)
        cuda.graph_destroy(chain->graph);
    free(chain->nodes);
    *chain = (struct chain){0};
}
