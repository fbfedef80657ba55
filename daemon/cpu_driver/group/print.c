#include "daemon/cpu_driver/group/print.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/file.h"
#include "proto/base/util.h"

/* Of one conversion, from its "%" to its letter. */
#define MAX_CONVERSION_BYTES 64

struct packed_values {
    const char *start;
    size_t taken;
};

static void take_value(struct packed_values *values, void *value, size_t size)
{
    values->taken = round_up(values->taken, size);
    memcpy(value, values->start + values->taken, size);
    values->taken += size;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
#pragma GCC diagnostic ignored "-Wsuggest-attribute=format"
static bool append(struct print_buffer *buffer, const char *format, ...)
{
    size_t room = PRINT_BUFFER_BYTES - buffer->used;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(buffer->text + buffer->used, room, format, arguments);
    va_end(arguments);
    buffer->used += MIN((size_t)MAX(length, 0), room - 1);
    return length >= 0 && (size_t)length < room;
}
#pragma GCC diagnostic pop

static bool append_value(struct print_buffer *buffer, const char *conversion, char letter,
                         struct packed_values *values)
{
    union {
        int small;
        long long wide;
        double real;
        const void *pointer;
    } value;
    bool is_wide = strchr(conversion, 'l');
    if (strchr("aAeEfFgG", letter)) {
        take_value(values, &value, sizeof value.real);
        return append(buffer, conversion, value.real);
    }
    if (strchr("sp", letter) && !is_wide) {
        take_value(values, &value, sizeof value.pointer);
        return append(buffer, conversion, value.pointer);
    }
    if (strchr("diouxX", letter) && is_wide) {
        take_value(values, &value, sizeof value.wide);
        return append(buffer, conversion, value.wide);
    }
    if (!strchr("cdiouxX", letter) || is_wide)
        return false;
    take_value(values, &value, sizeof value.small);
    return append(buffer, conversion, value.small);
}

/* Returns the length of the conversion that starts at a "%", or 0 if it is none. */
static size_t measure_conversion(const char *format)
{
    size_t length = 1 + strspn(format + 1, "-+ #0");
    length += strspn(format + length, "0123456789");
    if (format[length] == '.')
        length += 1 + strspn(format + length + 1, "0123456789");
    length += strspn(format + length, "hl");
    return format[length] && length + 1 < MAX_CONVERSION_BYTES ? length + 1 : 0;
}

int print_append(struct print_buffer *buffer, const char *format, const void *values)
{
    struct packed_values packed = {values, 0};
    for (;;) {
        size_t plain = strcspn(format, "%");
        bool is_percent = format[plain] && format[plain + 1] == '%';
        if (!append(buffer, "%.*s", (int)(plain + is_percent), format))
            return -1;
        format += is_percent ? plain + 2 : plain;
        if (is_percent)
            continue;
        if (!*format)
            return 0;
        char conversion[MAX_CONVERSION_BYTES] = "";
        size_t length = measure_conversion(format);
        memcpy(conversion, format, length);
        format += length;
        if (length == 0 || !append_value(buffer, conversion, format[-1], &packed))
            return -1;
    }
}

void print_flush(struct print_buffer *buffer)
{
    struct failure ignored; /* a kernel does not fail because nobody reads its output */
    if (buffer->used > 0)
        file_write_fd(STDOUT_FILENO, buffer->text, buffer->used, &ignored);
    buffer->used = 0;
}
