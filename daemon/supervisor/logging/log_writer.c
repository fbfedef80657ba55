#include "daemon/supervisor/logging/log_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/supervisor/logging/journald.h"
#include "proto/base/list.h"
#include "proto/base/thread.h"
#include "proto/base/util.h"

#define BACKLOG_BYTES (2U << 20)
#define CHILDREN_BACKLOG_BYTES (BACKLOG_BYTES / 2)
#define NOTICE_INTERVAL_NS NS_PER_S
#define FLUSH_TIMEOUT_NS (3 * NS_PER_S)

struct waiting_line {
    struct list link;
    size_t size;
    char bytes[]; /* as format_line leaves them */
};

static enum journald_route route;

static struct {
    pthread_mutex_t lock; /* guards the rest, and is never held while writing */
    pthread_cond_t changed;
    struct list lines;
    size_t bytes;
    uint64_t dropped; /* and not yet reported */
    uint64_t next_notice_ns;
    bool is_writing;
} backlog = {.lock = PTHREAD_MUTEX_INITIALIZER,
             .changed = PTHREAD_COND_INITIALIZER,
             .lines = {&backlog.lines, &backlog.lines}};

/* ---- Writing, which may block ---- */

static size_t format_line(char bytes[LOG_ENTRY_BYTES], enum log_level level,
                          const struct log_subject *subject, const char *text)
{
    if (route == JOURNALD_SOCKET)
        return journald_format(bytes, level, subject, text);
    int priority = route == JOURNALD_STREAM ? sprintf(bytes, "<%d>", (int)level) : 0;
    return (size_t)priority + log_format(bytes + priority, level, text);
}

/* Another process that shares standard error may have made it non-blocking. */
static bool write_line(const char *bytes, size_t size)
{
    if (route == JOURNALD_SOCKET)
        return journald_send(bytes);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(STDERR_FILENO, bytes + done, size - done);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

static bool write_notice(uint64_t dropped)
{
    char text[128];
    char bytes[LOG_ENTRY_BYTES];
    snprintf(text, sizeof text, "dropped %" PRIu64 " lines, because the log did not take them",
             dropped);
    return write_line(bytes, format_line(bytes, LOG_LEVEL_WARNING, &(struct log_subject){0}, text));
}

/* ---- The backlog. Its lock is held in these. ---- */

static struct waiting_line *take_oldest(void)
{
    struct waiting_line *line = CONTAINER_OF(list_shift(&backlog.lines), struct waiting_line, link);
    backlog.bytes -= line->size;
    return line;
}

/* While lines keep being dropped, notices must not take the place of those that are left. */
static uint64_t take_dropped_if_due(void)
{
    uint64_t now_ns = monotonic_ns();
    if (!backlog.dropped || (!list_is_empty(&backlog.lines) && now_ns < backlog.next_notice_ns))
        return 0;
    uint64_t dropped = backlog.dropped;
    backlog.dropped = 0;
    backlog.next_notice_ns = now_ns + NOTICE_INTERVAL_NS;
    return dropped;
}

/* Writes the oldest line, and releases the lock while it writes. */
static void write_oldest(void)
{
    struct waiting_line *line = take_oldest();
    uint64_t unreported = take_dropped_if_due();
    backlog.is_writing = true;
    pthread_mutex_unlock(&backlog.lock);
    if (unreported > 0 && write_notice(unreported))
        unreported = 0;
    unreported += !write_line(line->bytes, line->size);
    free(line);
    pthread_mutex_lock(&backlog.lock);
    backlog.dropped += unreported;
    backlog.is_writing = false;
    pthread_cond_broadcast(&backlog.changed);
}

static bool append(const char *bytes, size_t size, bool from_child)
{
    if (from_child && backlog.bytes + size > CHILDREN_BACKLOG_BYTES)
        return false;
    struct waiting_line *line = malloc(sizeof *line + size);
    if (!line)
        return false;
    for (; backlog.bytes + size > BACKLOG_BYTES; backlog.dropped++)
        free(take_oldest());
    line->size = size;
    memcpy(line->bytes, bytes, size);
    list_append(&backlog.lines, &line->link);
    backlog.bytes += size;
    pthread_cond_broadcast(&backlog.changed);
    return true;
}

/* ---- The thread, and the two sinks ---- */

static void *write_backlog(UNUSED void *data)
{
    pthread_mutex_lock(&backlog.lock);
    for (;;) {
        if (list_is_empty(&backlog.lines))
            pthread_cond_wait(&backlog.changed, &backlog.lock);
        else
            write_oldest();
    }
    return NULL;
}

static void write_later(enum log_level level, const struct log_subject *subject, const char *text)
{
    char bytes[LOG_ENTRY_BYTES];
    size_t size = format_line(bytes, level, subject, text);
    pthread_mutex_lock(&backlog.lock);
    backlog.dropped += !append(bytes, size, subject->child != NULL);
    pthread_mutex_unlock(&backlog.lock);
}

static void write_now(enum log_level level, const struct log_subject *subject, const char *text)
{
    static _Atomic uint64_t dropped; /* while the disk was full */
    uint64_t unreported = atomic_exchange(&dropped, 0);
    if (unreported > 0 && write_notice(unreported))
        unreported = 0;
    char bytes[LOG_ENTRY_BYTES];
    dropped += unreported + !write_line(bytes, format_line(bytes, level, subject, text));
}

bool log_writer_start(struct failure *failure)
{
    route = journald_find_route();

    /* A file has no reader to wait for, and keeps each line even if the daemon is killed next. */
    struct stat info;
    if (fstat(STDERR_FILENO, &info) == 0 && S_ISREG(info.st_mode)) {
        log_set_sink(write_now);
        return true;
    }
    pthread_t thread;
    if (!thread_start(&thread, "xpud-log", write_backlog, NULL, failure))
        return false;
    pthread_detach(thread);
    log_set_sink(write_later);
    return true;
}

void log_writer_flush(void)
{
    const struct timespec deadline = timespec_from_ns(monotonic_ns() + FLUSH_TIMEOUT_NS);
    pthread_mutex_lock(&backlog.lock);
    while ((backlog.is_writing || !list_is_empty(&backlog.lines)) &&
           pthread_cond_clockwait(&backlog.changed, &backlog.lock, CLOCK_MONOTONIC, &deadline) == 0)
        ;
    pthread_mutex_unlock(&backlog.lock);
}
