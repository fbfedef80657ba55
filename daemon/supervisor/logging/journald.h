/* The log's lines as journal entries with fields. */
#pragma once

#include <stddef.h>

#include "daemon/log/log.h"

enum journald_route {
    JOURNALD_NONE,   /* standard error does not lead to the journal */
    JOURNALD_STREAM, /* it does, and takes a priority before each line, but no fields */
    JOURNALD_SOCKET, /* it does, and the journal's own socket can be reached too */
};

enum journald_route journald_find_route(void);

/* An entry is its fields, each ending in a NUL, and then one more NUL. Returns its size. */
size_t journald_format(char entry[LOG_ENTRY_BYTES], enum log_level level,
                       const struct log_subject *subject, const char *text);

/* It blocks while journald does not read. */
bool journald_send(const char *entry);
