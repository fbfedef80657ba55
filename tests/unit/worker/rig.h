/*
 * The worker's own code from a queue's ring to the backend, in the caller's thread and on the fake
 * device. The rig plays the client and the supervisor, for one context with one queue. It uses
 * nothing of Check, so that a fuzzer can link it too.
 */
#pragma once

#include "proto/transport/queue_memory.h"
#include "tests/unit/worker/fake_device.h"

/* Where the variables of MODULE_INSTANCE are, which its launches get as a last argument. */
#define RIG_VARIABLES_ADDRESS (1ULL << 41)

extern const Xpud__DeviceProperties rig_device_properties;

/* The one kernel of each module. It takes a pointer and a 32-bit number. */
extern const Xpud__Kernel rig_kernel;

/* A step to send. A module's id is its fake_resource. */
struct rig_step {
    uint32_t recording;
    uint32_t index;
    bool first;
    enum job_kind kind;        /* kernel, copy or fill */
    enum fake_resource module; /* of a launch */
    uint64_t address;          /* a launch's pointer, or the destination */
    uint64_t source;           /* of a copy */
    uint32_t size;             /* in work-items or in bytes */
    uint32_t value;            /* a launch's number, or a fill's pattern */
    size_t padding;            /* makes the packed step about this much larger */
};

/* Starts a worker whose context has every resource, and resets the fake device. */
void rig_open(const struct backend *backend);
void rig_close(void);

/* These two write a packed Job, and return its size. */
size_t rig_pack_step(struct rig_step step, uint8_t packed[LIMIT_JOB_BYTES]);
size_t rig_pack_replay(uint32_t recording, uint8_t packed[LIMIT_JOB_BYTES]);

/* Puts a Job into the ring. If that is full, it first lets the device and the worker run. */
void rig_send(const uint8_t *packed, size_t size);

/* Gives the queue turns until nothing more happens. */
void rig_run(void);

/* Ends the worker between two turns, and gives the queue and the grants to a new one. */
void rig_replace_worker(void);

void rig_grant(enum fake_resource resource);
void rig_revoke(enum fake_resource resource);
bool rig_is_granted(enum fake_resource resource);

/* Whether the worker would keep the resource from being destroyed. */
bool rig_is_in_use(enum fake_resource resource);

const struct completion_page *rig_completion_page(void);

/* How much of the queue's memory the log of steps takes. */
uint64_t rig_step_log_bytes(void);
