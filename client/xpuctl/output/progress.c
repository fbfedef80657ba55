#include "client/xpuctl/output/progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "client/xpuctl/output/terminal.h"
#include "proto/base/text.h"
#include "proto/base/thread.h"
#include "proto/base/util.h"

#define QUIET_NS (500 * NS_PER_MS)
#define REDRAW_NS (200 * NS_PER_MS)

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool ending; /* `lock` guards this field and the two counts of bytes */
    uint64_t done_bytes;
    uint64_t total_bytes;

    pthread_t thread;
    bool running;
    const char *action;
    char *subject; /* escaped for the terminal */
    uint64_t started_ns;
} step = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* A job in the background would write over its shell's prompt. */
static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void draw(uint64_t done_bytes, uint64_t total_bytes)
{
    char amount[128] = "";
    if (total_bytes > 0)
        snprintf(amount, sizeof amount, ": %s of %s (%.0f%%)", text_bytes(done_bytes).text,
                 text_bytes(total_bytes).text, 100.0 * (double)done_bytes / (double)total_bytes);
    char line[512];
    snprintf(line, sizeof line, "[%" PRIu64 " s] %s %.256s%s",
             (uint64_t)((monotonic_ns() - step.started_ns) / NS_PER_S), step.action, step.subject,
             amount);
    text_repair_utf8(line);
    fputc('\r', stderr);
    terminal_write_clipped(stderr, line, terminal_get_size(STDERR_FILENO).columns - 1);
    fputs("\033[K", stderr);
    fflush(stderr);
}

static void *keep_drawing(UNUSED void *unused)
{
    bool drawn = false;
    struct timespec due = timespec_from_ns(step.started_ns + QUIET_NS);
    pthread_mutex_lock(&step.lock);
    while (!step.ending) {
        if (pthread_cond_clockwait(&step.changed, &step.lock, CLOCK_MONOTONIC, &due) == 0)
            continue;
        uint64_t done_bytes = step.done_bytes;
        uint64_t total_bytes = step.total_bytes;
        pthread_mutex_unlock(&step.lock);
        if (!is_in_background()) {
            draw(done_bytes, total_bytes);
            drawn = true;
        }
        due = timespec_from_ns(monotonic_ns() + REDRAW_NS);
        pthread_mutex_lock(&step.lock);
    }
    pthread_mutex_unlock(&step.lock);
    if (drawn && !is_in_background()) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
    return NULL;
}

/* The work matters more than its display, so a failure here only means that there is none. */
void progress_begin(const char *action, const char *subject)
{
    progress_end();
    if (!terminal_is_capable(STDERR_FILENO))
        return;
    step.ending = false;
    step.done_bytes = 0;
    step.total_bytes = 0;
    step.action = action;
    step.subject = terminal_escape(subject);
    step.started_ns = monotonic_ns();
    struct failure ignored;
    step.running =
        step.subject && thread_start(&step.thread, "progress", keep_drawing, NULL, &ignored);
}

void progress_set_bytes(uint64_t done_bytes, uint64_t total_bytes)
{
    pthread_mutex_lock(&step.lock);
    step.done_bytes = done_bytes;
    step.total_bytes = total_bytes;
    pthread_mutex_unlock(&step.lock);
}

void progress_end(void)
{
    if (step.running) {
        pthread_mutex_lock(&step.lock);
        step.ending = true;
        pthread_cond_signal(&step.changed);
        pthread_mutex_unlock(&step.lock);
        pthread_join(step.thread, NULL);
    }
    step.running = false;
    free(step.subject);
    step.subject = NULL;
}
