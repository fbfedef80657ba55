#include "daemon/supervisor/logging/journald.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "proto/base/util.h"

#define MAX_FIELDS 9

/* Returns where the next field goes. Only the last field is long, so all of them fit. */
__attribute__((format(printf, 2, 3))) static char *add(char *field, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsprintf(field, format, args);
    va_end(args);
    return field + length + 1;
}

size_t journald_format(char entry[LOG_ENTRY_BYTES], enum log_level level,
                       const struct log_subject *subject, const char *text)
{
    char *end = add(entry, "PRIORITY=%d", (int)level);
    end = add(end, "SYSLOG_IDENTIFIER=xpud");
    if (subject->tenant)
        end = add(end, "XPUD_TENANT=%.255s", subject->tenant);
    if (subject->device)
        end = add(end, "XPUD_DEVICE=%" PRIu32, *subject->device);
    if (subject->client) {
        end = add(end, "XPUD_CLIENT=%" PRIu64, subject->client);
        end = add(end, "XPUD_CLIENT_PID=%d", subject->pid);
    }
    if (subject->error)
        end = add(end, "XPUD_ERROR=%.64s", subject->error);
    if (subject->child)
        end = add(end, "XPUD_OUTPUT_OF=%.64s", subject->child);
    end = add(end, "MESSAGE=%.*s", LOG_LINE_BYTES, text);
    *end++ = '\0';
    return (size_t)(end - entry);
}

bool journald_send(const char *entry)
{
    struct iovec fields[MAX_FIELDS];
    int count = 0;
    for (const char *field = entry; *field; field += strlen(field) + 1)
        fields[count++] = (struct iovec){(char *)field, strlen(field)};
    return sd_journal_sendv(fields, count) == 0;
}

static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat info;
    if (!stream || fstat(STDERR_FILENO, &info) < 0)
        return false;
    char ours[48];
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    return strcmp(stream, ours) == 0;
}

enum journald_route journald_find_route(void)
{
    /* The variable alone proves nothing: a desktop's terminal may have inherited it. */
    if (!stderr_is_journal())
        return JOURNALD_NONE;
    /* With no such socket, libsystemd drops entries and reports success. */
    return access("/run/systemd/journal/socket", W_OK) == 0 ? JOURNALD_SOCKET : JOURNALD_STREAM;
}
