/* A view of text that is not NUL-terminated, for reading logs, PTX and LLVM's assembly. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct span {
    const char *start;
    size_t size;
};

/* The two arguments that "%.*s" takes. */
#define SPAN_ARGS(span) (int)(span).size, (span).start

/* `data` may be NULL if `size` is 0. */
struct span span_of(const void *data, size_t size);
struct span span_of_text(const char *text);

bool span_equals(struct span span, const char *text);
bool span_starts(struct span span, const char *prefix);
bool span_contains(struct span span, const char *part);
bool span_has_line(struct span lines, struct span line);

/*
 * Returns a module's source without the NULs that end a C string, and without the UTF-8 byte order
 * mark that libxpud 0.2.0 leaves in place. NVIDIA's driver accepts neither in PTX.
 */
struct span span_trim_source(struct span source);

/* The span_take functions and span_skip consume bytes from the front of `*span`. */

/* Consumes and returns at most `count` bytes. */
struct span span_take(struct span *span, size_t count);

/* Consumes `prefix` and returns true, if the span starts with it. */
bool span_skip(struct span *span, const char *prefix);

/* Consumes and returns the leading bytes for which `wanted` is true. */
struct span span_take_while(struct span *span, bool (*wanted)(char));

/* Consumes and returns the bytes before `separator`, or all bytes if there is no separator. */
struct span span_take_until(struct span *span, const char *separator);

/* Works as span_take_until does, and also consumes the separator. */
struct span span_take_field(struct span *span, const char *separator);

/* Classes of ASCII characters, whatever the locale. */
bool char_is_digit(char c);
bool char_is_space(char c);
bool char_is_word(char c); /* a letter, a digit or '_' */
