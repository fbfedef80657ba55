#include "tests/harness/counters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A worker that polls wakes ten times in this time. */
#define QUIET_NS (10 * NS_PER_MS)

xpud_counters *session_open_counters(const struct session *session, uint32_t count)
{
    xpud_counters *set;
    assert_ok(xpud_counters_open(session->context, count, &set));
    return set;
}

xpud_event submit_signal(xpud_queue *queue, xpud_counters *set, uint32_t index, uint64_t value)
{
    xpud_event event;
    assert_ok(xpud_queue_signal(queue, set, index, value, &event));
    return event;
}

xpud_event submit_wait(xpud_queue *queue, xpud_counters *set, uint32_t index, uint64_t value)
{
    xpud_event event;
    assert_ok(xpud_queue_wait_for_counter(queue, set, index, value, &event));
    return event;
}

/* How often the process's main thread has fallen asleep, or -1 if it is awake. */
static long count_sleeps(int pid)
{
    static const char field[] = "\nvoluntary_ctxt_switches:";
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", pid, pid);
    char text[4096] = "";
    FILE *status = fopen(path, "re");
    ck_assert(status && fread(text, 1, sizeof text - 1, status) > 0);
    fclose(status);
    const char *count = strstr(text, field);
    if (!strstr(text, "\nState:\tS"))
        return -1;
    return count ? strtol(count + strlen(field), NULL, 10) : 0;
}

static bool stays_asleep(int pid)
{
    const struct timespec quiet = timespec_from_ns(QUIET_NS);
    long before = count_sleeps(pid);
    nanosleep(&quiet, NULL);
    return before >= 0 && count_sleeps(pid) == before;
}

void wait_until_worker_sleeps(const struct session *session, const struct daemon *daemon)
{
    session_let_worker_catch_up(session);
    int worker = daemon_worker_pid(daemon);
    wait_until(stays_asleep(worker));
}
