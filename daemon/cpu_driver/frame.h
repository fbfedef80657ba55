/*
 * How much stack a kernel takes. One thread runs a whole work-group, and PoCL keeps the private
 * variables of all its work-items on that thread's stack, with every value that lives across a
 * barrier. PoCL neither reports that size nor checks it, so we read it from the code that PoCL
 * generated, and admit only the groups that fit. Any thread may call these.
 */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/failure.h"

/* What a work-group may take. Only the pages that a kernel touches become memory. */
#define FRAME_LIMIT_BYTES (64ULL << 20)

/* The rest is for what is not measured: spilled registers, and PoCL's own calls. */
#define FRAME_STACK_BYTES (FRAME_LIMIT_BYTES + (8ULL << 20))

/* Larger than the stack, so that no frame that was admitted can reach past it. */
#define FRAME_GUARD_BYTES (2 * FRAME_STACK_BYTES)

struct frame {
    uint64_t item_bytes;  /* for each work-item of the group */
    uint64_t fixed_bytes; /* once: the variables of functions that work-items call in turn */
};

/* `bitcode` is what PoCL generated the kernel's machine code from. */
bool frame_measure(struct span bitcode, const char *kernel, struct frame *frame,
                   struct failure *failure);

/* The most work-items that fit, which may be none. */
uint64_t frame_max_items(struct frame frame);

/* What one work-item needs. */
uint64_t frame_private_bytes(struct frame frame);
