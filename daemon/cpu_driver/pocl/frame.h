/*
 * How much stack a kernel takes. One thread runs a whole work-group, and PoCL keeps the private
 * variables of all its work-items on that thread's stack, with every value that lives across a
 * barrier. PoCL neither reports that size nor checks it, so we read it from the code that PoCL
 * generated, and admit only the groups that fit. Any thread may call these.
 */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/failure.h"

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
