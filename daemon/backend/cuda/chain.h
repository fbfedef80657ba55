/*
 * Launches that run one after another, as a CUDA graph. Starting one costs about as much as a
 * single launch, and changing one of its launches a fraction of that. Changes affect later starts
 * only.
 */
#pragma once

#include "daemon/backend/cuda/device.h"

/* It starts as zeros. */
struct chain {
    struct cu_graph *graph;
    struct cu_graph_exec *exec; /* made by chain_finish */
    struct cu_graph_node *last;
    struct cu_graph_node **nodes; /* of the launches */
    size_t count;
    size_t capacity;
};

/* These two come before chain_finish only. */
enum cu_result chain_add(struct chain *chain, const struct backend_job *launch);
enum cu_result chain_add_event(struct chain *chain, struct cu_event *event);

/* After chain_finish only. */
enum cu_result chain_set(struct chain *chain, size_t index, const struct backend_job *launch);

/* May be called again, and then does nothing. */
enum cu_result chain_finish(struct chain *chain);

/* Leaves it empty. Starts that are in flight go on. */
void chain_clear(struct chain *chain);
