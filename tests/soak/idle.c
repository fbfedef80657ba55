#include "tests/soak/idle.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <xpud.h>

#include "proto/base/text.h"
#include "tests/soak/process.h"

#define IDLE_CLIENTS 1000
#define ALLOWED_BYTES (64U << 20)

static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* The context keeps its connection. */
static bool open_context(const struct plan *plan, xpud_context **context, struct failure *failure)
{
    xpud_connection *connection;
    uint32_t device;
    bool ok = xpud_connect(plan->socket, &connection) == XPUD_OK &&
              xpud_device_find(connection, plan->device, &device) == XPUD_OK &&
              xpud_context_open(connection, device, NULL, context) == XPUD_OK;
    if (!ok)
        fail(failure, SYSTEM, "an idle client: %s", xpud_last_error());
    xpud_disconnect(connection);
    return ok;
}

bool idle_measure(const struct plan *plan, pid_t supervisor, bool judge, struct failure *failure)
{
    raise_file_limit();
    xpud_context *contexts[IDLE_CLIENTS];
    size_t count = 0;
    struct process_usage before = process_usage(supervisor);
    while (count < IDLE_CLIENTS && open_context(plan, &contexts[count], failure))
        count++;
    struct process_usage after = process_usage(supervisor);
    for (size_t i = 0; i < count; i++)
        xpud_context_close(contexts[i]);
    if (count < IDLE_CLIENTS)
        return false;

    printf("%d idle clients: the supervisor went from %s to %s, and from %" PRIu64 " to %" PRIu64
           " descriptors\n",
           IDLE_CLIENTS, text_bytes(before.resident_bytes).text,
           text_bytes(after.resident_bytes).text, before.descriptors, after.descriptors);
    return !judge || after.resident_bytes < before.resident_bytes + ALLOWED_BYTES ||
           fail(failure, SYSTEM, "idle clients cost more than %s", text_bytes(ALLOWED_BYTES).text);
}
