/* The log's lines as journal entries with fields. */
#pragma once

#include <stddef.h>

#include "daemon/log/log.h"

enum journald_route {
    JOURNALD_NONE,   /* standard error does not lead to the journal */
    JOURNALD_STREAM, /* it leads there, and each line can carry a priority but no fields */
    JOURNALD_SOCKET, /* it leads there, and the journal's own socket can be reached too */
};

enum journald_route journald_find_route(void);

/* Formats an entry and returns its size. Each field ends in a NUL, and one more NUL follows. */
size_t journald_format(char entry[LOG_ENTRY_BYTES], enum log_level level,
                       const struct log_subject *subject, const char *text);

/* Sends an entry. The call blocks while journald does not read. */
bool journald_send(const char *entry);
