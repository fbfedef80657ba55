/*
 * Makes `sampler_t copy = original;` work where the original is a constant. Clang gives such a
 * sampler its value only where it is a function's argument, and elsewhere reads a variable that is
 * undefined or 0. So the source is changed to pass it to a marker, which
 * daemon/codegen/ir/sampler_copies.h removes.
 */
#pragma once

#include "daemon/code/buffer.h"

/* Adds a line to `names` for each sampler to which a source or a header gives a value. */
void sampler_copies_find_names(struct span source, struct buffer *names);

/* Adds a source or a header to `out`, with each copy of those samplers marked. */
void sampler_copies_add_source(struct span source, struct span names, struct buffer *out);

/* Declares the marker. */
void sampler_copies_add_header(struct buffer *header);
