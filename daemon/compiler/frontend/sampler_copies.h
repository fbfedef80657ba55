/*
 * Makes `sampler_t copy = original;` work where the original is a constant. Clang gives such a
 * sampler its value only where it is a function's argument, and elsewhere reads a variable that is
 * undefined or 0. So the source is changed to pass it to a marker, which
 * daemon/codegen/ir/sampler_copies.h removes.
 */
#pragma once

#include "daemon/code/buffer.h"

/* Each has a name in each line. Zeroed, it is empty. */
struct sampler_names {
    struct buffer types;  /* that stand for sampler_t */
    struct buffer values; /* of samplers that are given a value, and of macros for those */
};

/* Adds those of a source or a header. Give the headers first. */
void sampler_copies_find_names(struct span source, struct sampler_names *names);
void sampler_names_fini(struct sampler_names *names);

/* Adds a source or a header to `out`, with each copy of one of `names` marked. */
void sampler_copies_add_source(struct span source, struct span names, struct buffer *out);

/* Defines the macro that marks a copy. */
void sampler_copies_add_header(struct buffer *header);
