#include "daemon/common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "proto/text.h"

static const struct {
    const char *journal_priority;
    const char *label;
} levels[] = {
    [LOG_LEVEL_ERROR] = {SD_ERR, "error: "},
    [LOG_LEVEL_WARNING] = {SD_WARNING, "warning: "},
    [LOG_LEVEL_INFO] = {SD_INFO, ""},
};

void log_write(enum log_level level, const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    /* The line is written whole, because the daemon's processes share one standard error. */
    char line[4 * sizeof text + 128] = "";
    FILE *buffer = fmemopen(line, sizeof line, "w");
    FILE *out = buffer ? buffer : stderr;
    if (getenv("JOURNAL_STREAM"))
        fputs(levels[level].journal_priority, out);
    fprintf(out, "%s: %s", program_invocation_short_name, levels[level].label);
    text_write_escaped(out, text, false);
    fputc('\n', out);
    if (buffer) {
        fclose(buffer);
        fputs(line, stderr);
    }
}
