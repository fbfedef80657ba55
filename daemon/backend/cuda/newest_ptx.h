/*
 * xpud writes PTX for Volta, but a program's inline PTX may use whatever its GPU and driver have.
 * Volta's comes first all the same, because later versions have dropped instructions, such as the
 * shuffles without `.sync`.
 */
#pragma once

#include "daemon/code/buffer.h"

/*
 * Copies PTX, with the version and target that suit a driver and a GPU. `cuda_version` is as 12080,
 * and `capability` as 90.
 */
bool newest_ptx_copy(struct span ptx, int cuda_version, unsigned capability, struct blob *copy,
                     struct failure *failure);
