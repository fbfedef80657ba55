/*
 * Replays on Level Zero, without xpud. A command list cannot be submitted again while it runs, and
 * changing it means recording it anew, so several take turns on one queue.
 */
#pragma once

#include "tests/bench/sides/ze_table.h"

#define ZE_REPLAY_LISTS 4

struct ze_replay_list {
    ze_command_list_handle_t handle;
    ze_fence_handle_t fence;
    uint64_t version; /* of the steps that it holds */
    bool running;
};

/* Zeroed, it can be waited for and finished. */
struct ze_replayer {
    const ze_kernel_handle_t *kernels;
    struct bench_launch steps[RECORDED_LAUNCHES];
    uint64_t version;
    ze_command_queue_handle_t queue;
    struct ze_replay_list lists[ZE_REPLAY_LISTS];
    size_t submitted;
};

bool ze_replayer_init(struct ze_replayer *replayer, ze_context_handle_t context,
                      ze_device_handle_t device, const ze_kernel_handle_t kernels[KERNEL_COUNT],
                      const struct bench_launch steps[RECORDED_LAUNCHES], struct failure *failure);
void ze_replayer_fini(struct ze_replayer *replayer);

void ze_replayer_redirect(struct ze_replayer *replayer, uint32_t step, uint32_t *result);
bool ze_replayer_submit(struct ze_replayer *replayer, struct failure *failure);
bool ze_replayer_wait(struct ze_replayer *replayer, struct failure *failure);
