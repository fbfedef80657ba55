/*
 * Which of the streams that need a thread gets the next one: the most urgent, and among equals the
 * one that has waited longest. A priority that was passed over READY_PATIENCE times goes first.
 */
#pragma once

#include "daemon/cpu_driver/api.h"
#include "proto/base/list.h"

#define READY_PATIENCE 8
#define READY_LEVELS 3

struct ready {
    struct list levels[READY_LEVELS]; /* the most urgent first */
    unsigned passed_over[READY_LEVELS];
};

void ready_init(struct ready *ready);

/* list_remove takes the node out again. */
void ready_add(struct ready *ready, ze_command_queue_priority_t priority, struct list *node);

/* Its index in `levels`: the more urgent, the lower. */
size_t ready_level_of(ze_command_queue_priority_t priority);

/* That of the most urgent stream, or READY_LEVELS if there is none. */
size_t ready_first_level(const struct ready *ready);

/* NULL if there is none. */
struct list *ready_take(struct ready *ready);
