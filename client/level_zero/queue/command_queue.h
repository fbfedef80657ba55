/* A command queue: an engine that executes regular lists. */
#pragma once

#include "client/level_zero/queue/engine.h"

struct _ze_command_queue_handle_t {
    struct handle handle;
    struct engine engine;
};
