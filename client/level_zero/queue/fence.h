/* A fence: tells the host that one execution of command lists has ended. */
#pragma once

#include "client/level_zero/queue/engine.h"

/* Creates a fence for the command queue that has this engine. */
ze_result_t fence_new(const struct engine *engine, const ze_fence_desc_t *desc,
                      ze_fence_handle_t *created);

/* Checks that the fence, which may be NULL, is for this engine. */
ze_result_t fence_check(ze_fence_handle_t fence, const struct engine *engine);

/* Makes the fence signalled once `command` has ended, or now for NULL. Takes over the reference. */
void fence_signal_after(ze_fence_handle_t fence, struct runtime_event *command);
