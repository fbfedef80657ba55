/* Has a program that loads NVIDIA's driver load our library in front of it; see client/cuda. */
#pragma once

#include "client/xpuctl/base/options.h"

/*
 * Changes the environment, unless the daemon has no NVIDIA device or this process finds no driver.
 * `chosen` is the index of the only device that the program is to see, or NULL.
 */
bool cuda_front_pass(const struct cli_options *options, const uint32_t *chosen,
                     struct failure *failure);
