/*
 * A fast decoder for an ordinary launch. protobuf-c takes as long to decode one as a GPU's driver
 * takes to add it to a batch. This decoder reads only the form that protobuf libraries write, with
 * fields in order and lists packed, and leaves anything else to protobuf-c. The job fuzzer checks
 * that the two decoders agree.
 */
#pragma once

#include <stdbool.h>

#include "proto/limits.h"
#include "proto/xpud.pb-c.h"

#define QUICK_LAUNCH_ARGS 32
#define QUICK_LAUNCH_ARG_BYTES 256

/* A decoded launch, with room for its lists. Never copy it, since `job` points into it. */
struct quick_launch {
    Xpud__Job job;
    Xpud__Launch launch;
    uint64_t global[3];
    uint64_t offset[3];
    uint32_t local[3];
    uint32_t kinds[QUICK_LAUNCH_ARGS];
    uint32_t types[QUICK_LAUNCH_ARGS];
    uint32_t sizes[QUICK_LAUNCH_ARGS];
    uint8_t data[QUICK_LAUNCH_ARG_BYTES];
    char label[LIMIT_LABEL_BYTES + 1];
};

/* Returns false for anything that it cannot decode. Such a job may be valid: try protobuf-c. */
bool quick_launch_decode(struct quick_launch *decoded, const uint8_t *packed, size_t size);
