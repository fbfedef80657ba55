#include "daemon/log/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

static log_sink_fn *the_sink;

void log_set_sink(log_sink_fn *sink)
{
    the_sink = sink;
}

static const char *level_label(enum log_level level)
{
    if (level == LOG_LEVEL_ERROR)
        return "error: ";
    return level == LOG_LEVEL_WARNING ? "warning: " : "";
}

size_t log_format(char *line, enum log_level level, const char *text)
{
    return (size_t)snprintf(line, LOG_LINE_BYTES + 128, "%.64s: %s%s\n",
                            program_invocation_short_name, level_label(level), text);
}

static const char *skip_prefix(const char *text, const char *start)
{
    return text && strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

const char *log_parse(const char *line, const char *program, enum log_level *level)
{
    /* LOG_LEVEL_INFO is last: it has no label, and so matches any line of the program. */
    static const enum log_level levels[] = {LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO};
    for (size_t i = 0; i < LENGTH(levels); i++) {
        const char *text =
            skip_prefix(skip_prefix(skip_prefix(line, program), ": "), level_label(levels[i]));
        if (text) {
            *level = levels[i];
            return text;
        }
    }
    return line;
}

void log_about(enum log_level level, struct log_subject subject, const char *format, ...)
{
    char text[LOG_LINE_BYTES / 4]; /* escaping can make four bytes of one */
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    char escaped[LOG_LINE_BYTES];
    text_escape(escaped, sizeof escaped, text);
    if (the_sink) {
        the_sink(level, &subject, escaped);
        return;
    }
    char line[LOG_ENTRY_BYTES];
    log_format(line, level, escaped);
    fputs(line, stderr);
}
