/* The worker's end of its socket to the supervisor: carries out its commands, which it trusts. */
#pragma once

#include "daemon/worker/engine/engine.h"
#include "daemon/worker/resources/slab_move.h"

/* Everything in the process that a command can reach. */
struct worker_process {
    struct worker_engine engine;
    uv_loop_t loop;
    struct channel *supervisor;
    const char *driver_name;
    const char *cache_dir;
    Xpud__Command *start; /* kept because `device` points into it */
    struct worker_device device;
    struct resource_table resources;
    struct slab_mover mover;
};

/* The owner of a channel with these callbacks is the `struct worker_process`. */
extern const struct channel_ops supervisor_channel_ops;
