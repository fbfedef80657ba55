#include "daemon/code/span.h"

#include <string.h>

#include "proto/base/util.h"

struct span span_of(const void *data, size_t size)
{
    return (struct span){data ? data : "", size};
}

struct span span_of_text(const char *text)
{
    return (struct span){text, strlen(text)};
}

static bool span_same(struct span a, struct span b)
{
    return a.size == b.size && memcmp(a.start, b.start, a.size) == 0;
}

bool span_equals(struct span span, const char *text)
{
    return span_same(span, span_of_text(text));
}

bool span_starts(struct span span, const char *prefix)
{
    size_t length = strlen(prefix);
    return span.size >= length && memcmp(span.start, prefix, length) == 0;
}

/*
 * Returns the offset of `part`. memmem is avoided because under a sanitizer it checks the whole
 * span on every call.
 */
static size_t span_find(struct span span, const char *part)
{
    size_t at = 0;
    while (at < span.size && !(span.start[at] == part[0] &&
                               span_starts(span_of(span.start + at, span.size - at), part)))
        at++;
    return at;
}

bool span_contains(struct span span, const char *part)
{
    return span_find(span, part) < span.size;
}

bool span_has_line(struct span lines, struct span line)
{
    while (lines.size) {
        if (span_same(span_take_field(&lines, "\n"), line))
            return true;
    }
    return false;
}

struct span span_trim_source(struct span source)
{
    span_skip(&source, "\xef\xbb\xbf");
    while (source.size && source.start[source.size - 1] == '\0')
        source.size--;
    return source;
}

struct span span_take(struct span *span, size_t count)
{
    struct span front = {span->start, MIN(count, span->size)};
    span->start += front.size;
    span->size -= front.size;
    return front;
}

bool span_skip(struct span *span, const char *prefix)
{
    if (!span_starts(*span, prefix))
        return false;
    span_take(span, strlen(prefix));
    return true;
}

struct span span_take_while(struct span *span, bool (*wanted)(char))
{
    size_t count = 0;
    while (count < span->size && wanted(span->start[count]))
        count++;
    return span_take(span, count);
}

struct span span_take_until(struct span *span, const char *separator)
{
    return span_take(span, span_find(*span, separator));
}

struct span span_take_field(struct span *span, const char *separator)
{
    struct span field = span_take_until(span, separator);
    span_skip(span, separator);
    return field;
}

bool char_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool char_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

bool char_is_word(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || char_is_digit(c) || c == '_';
}
