#include "client/runtime/output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/limits.h"

#define CHUNK_BYTES 4096
#define MARK_BYTES (sizeof FAILED_ASSERT_TEXT - 1)

static size_t read_chunk(xpud_queue *backing, char *text)
{
    size_t size;
    return xpud_queue_read_output(backing, text, CHUNK_BYTES, &size) == XPUD_OK ? size : 0;
}

/* `text` has the report's start, and room for a chunk. */
__attribute__((noreturn)) static void abort_with_report(xpud_queue *backing, char *text,
                                                        size_t size)
{
    fflush(stdout);
    for (; size > 0; size = read_chunk(backing, text))
        fwrite(text, 1, size, stderr);
    abort();
}

void output_print(xpud_queue *backing)
{
    char text[MARK_BYTES + CHUNK_BYTES];
    size_t size = read_chunk(backing, text);
    if (size == 0)
        return;
    flockfile(stdout);
    for (size_t added = size; added > 0; size += added) {
        const char *report = memmem(text, size, FAILED_ASSERT_TEXT, MARK_BYTES);
        /* The end of a chunk is kept back, since a report may start there. */
        size_t plain = report ? (size_t)(report - text) : size - MIN(size, MARK_BYTES);
        fwrite(text, 1, plain, stdout);
        size -= plain;
        memmove(text, text + plain, size);
        if (report)
            abort_with_report(backing, text, size);
        added = read_chunk(backing, text + size);
    }
    fwrite(text, 1, size, stdout);
    fflush(stdout);
    funlockfile(stdout);
}
