/*
 * The ring through which a worker tells the supervisor about the jobs that have ended. Both sides
 * are always of one release.
 */
#pragma once

#include "daemon/backend/device_stamp.h"
#include "proto/limits.h"
#include "proto/transport/ring.h"

#define JOURNAL_RING_BYTES (4U << 20)

/* The most jobs that a worker has in flight. With many more, CUDA's launches start to block. */
#define JOURNAL_SLOTS 8192

/* One ended job. The supervisor checks every field, since a CPU kernel can write to the ring. */
struct journal_entry {
    uint64_t context;
    uint64_t queue;
    uint64_t module;
    uint64_t bytes;
    uint64_t global[3];
    uint32_t local[3];
    uint32_t kernel;
    int64_t submitted_ns;
    int64_t started_ns;
    uint64_t duration_ns;
    uint8_t kind;     /* enum job_kind */
    uint8_t status;   /* Xpud__Code */
    uint8_t measured; /* if not, any times are those at which the worker saw it running */
    char label[LIMIT_LABEL_BYTES + 1]; /* in the ring, an entry ends with the label's NUL */
};

struct journal_memory {
    struct ring_header header;
    alignas(4096) uint8_t data[JOURNAL_RING_BYTES];
    struct device_stamps device_stamps;
};
