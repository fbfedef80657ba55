/*
 * For --bystanders: one program after another that submits a short kernel, an endless one, or one
 * that also fills the device, and is then interrupted, kicked or timed out.
 */
#pragma once

#include "proto/base/failure.h"
#include "tests/soak/plan.h"

/* Runs one such program to its end, and counts it on the board. The process must have no threads.
 */
bool victim_run(const struct plan *plan, struct soak_board *board, uint64_t *random,
                struct failure *failure);
