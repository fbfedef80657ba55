#include "daemon/cpu_driver/group/print.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/file.h"
#include "proto/base/util.h"

/* From a "%" to its letter. */
struct conversion {
    char text[64];
    size_t length; /* of all that was added, also if it did not fit */
};

struct packed_values {
    const char *start;
    size_t taken;
};

static void add_to_conversion(struct conversion *conversion, const char *text, size_t length)
{
    if (conversion->length + length < sizeof conversion->text)
        memcpy(conversion->text + conversion->length, text, length);
    conversion->length += length;
}

static void take_value(struct packed_values *values, void *value, size_t size)
{
    values->taken = round_up(values->taken, size);
    memcpy(value, values->start + values->taken, size);
    values->taken += size;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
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

/* Copies the next characters, as many as are in `accepted`. */
static void copy_run(struct conversion *conversion, const char **format, const char *accepted)
{
    size_t length = strspn(*format, accepted);
    add_to_conversion(conversion, *format, length);
    *format += length;
}

/* Copies a width or a precision. In place of a "*" it writes the next value. */
static void copy_number(struct conversion *conversion, const char **format,
                        struct packed_values *values, bool is_precision)
{
    if (**format != '*') {
        add_to_conversion(conversion, ".", is_precision);
        copy_run(conversion, format, "0123456789");
        return;
    }
    int number;
    char text[16];
    (*format)++;
    take_value(values, &number, sizeof number);
    int length = snprintf(text, sizeof text, "%s%d", is_precision ? "." : "", number);
    if (is_precision ? number >= 0 : number != 0)
        add_to_conversion(conversion, text, (size_t)length);
}

/* Reads from a "%" to the conversion's letter, and returns that, or NUL if there is none. */
static char read_conversion(struct conversion *conversion, const char **format,
                            struct packed_values *values)
{
    add_to_conversion(conversion, (*format)++, 1);
    copy_run(conversion, format, "-+ #0");
    copy_number(conversion, format, values, false);
    if (**format == '.') {
        (*format)++;
        copy_number(conversion, format, values, true);
    }
    copy_run(conversion, format, "hl");
    char letter = *(*format)++;
    add_to_conversion(conversion, &letter, 1);
    if (conversion->length >= sizeof conversion->text)
        return '\0';
    return letter;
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
        struct conversion conversion = {0};
        char letter = read_conversion(&conversion, &format, &packed);
        if (!letter || !append_value(buffer, conversion.text, letter, &packed))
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
