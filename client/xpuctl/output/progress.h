/*
 * One line on standard error that says what is taking long. It appears only on a terminal, and only
 * after half a second. A thread draws it, so the step itself may block. Print nothing between
 * progress_begin and progress_end.
 */
#pragma once

#include <stdint.h>

/*
 * Begins a step, as in ("Reading", "x.npy"), and ends the one before. `subject` may be untrusted
 * text.
 */
void progress_begin(const char *action, const char *subject);

void progress_set_bytes(uint64_t done_bytes, uint64_t total_bytes);

/* Erases the line. Does nothing if no step has begun. */
void progress_end(void);
