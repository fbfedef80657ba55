/* Formats the text of kernels' printf. kernels/library/primitives.h describes __xpud_print. */
#pragma once

#include <stddef.h>

#define PRINT_BUFFER_BYTES (16U << 20)

struct print_buffer {
    char *text; /* PRINT_BUFFER_BYTES */
    size_t used;
};

/* Appends the text. Returns 0, or -1 if the format is invalid or some text did not fit. */
int print_append(struct print_buffer *buffer, const char *format, const void *values);

/* Writes the text to standard output, and empties the buffer. */
void print_flush(struct print_buffer *buffer);
