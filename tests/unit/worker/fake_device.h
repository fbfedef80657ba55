/*
 * A backend with no device, which takes only replays. It runs nothing, and notes what a real driver
 * would have run and what its recordings would hold on to. It aborts if the worker breaks the rules
 * of backend.h. It uses nothing of Check, so that a fuzzer can link it too.
 */
#pragma once

#include "daemon/backend/backend.h"

/* What a context can be granted. The second slab starts where the first ends. */
enum fake_resource {
    FIRST_SLAB,
    SECOND_SLAB,
    DISTANT_SLAB,
    FIRST_MODULE,
    SECOND_MODULE,
    MODULE_INSTANCE,
    FAKE_RESOURCE_COUNT
};

#define FAKE_SLAB_COUNT 3
#define FAKE_SLAB_BYTES SLAB_UNIT_BYTES

struct backend_module {
    enum fake_resource resource;
};

struct fake_device {
    bool is_busy; /* while this is set, no replay begins */
    size_t recordings_opened;
    size_t replays_run;
    uint64_t digest; /* of every step that has run, in order; see fake_digest_add */
};

extern struct fake_device fake_device;

/* The first can change a launch of a recording, as CUDA can. The second cannot, like Level Zero. */
extern const struct backend fake_backends[2];

uint64_t fake_slab_address(enum fake_resource slab);

/* A hash of all that a driver reads of a launch, a copy or a fill. */
uint64_t fake_digest_job(const struct backend_job *job);

/* Adds a job's digest to that of a replay, or a replay's to the device's. Both start at 0. */
uint64_t fake_digest_add(uint64_t so_far, uint64_t digest);

/* How many backend recordings are open. */
size_t fake_count_recordings(void);

/* Whether an open recording holds the resource, by a step that it has or once had. */
bool fake_recordings_hold(enum fake_resource resource);
