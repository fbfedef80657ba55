/*
 * The benchmark's own control daemon of NVIDIA's Multi-Process Service. Its pipes and logs are in
 * the target's folder, and it starts a server for its first client.
 */
#pragma once

#include <sys/types.h>

#include "tests/bench/side.h"

#define MPS_CONTROL "nvidia-cuda-mps-control"

/* Zeroed, it is not running. */
struct mps {
    pid_t pid;
    char log[64];
    char server_log[64];
};

bool mps_is_installed(void);

/* Returns once it answers. mps_stop follows, also after a failure. */
bool mps_start(struct mps *mps, const struct target *target, struct failure *failure);
void mps_stop(struct mps *mps, const struct target *target);
void mps_show_log(const struct mps *mps);

/* Puts this process and its children under our MPS, or under none, not even the machine's own. */
bool mps_choose(const struct target *target, bool under_mps, struct failure *failure);

/* A client that does not reach MPS runs without it, and says nothing. This notices. */
bool mps_check_serving(const struct target *target, struct failure *failure);
