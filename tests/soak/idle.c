#include "tests/soak/idle.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <xpud.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/soak/process.h"

#define IDLE_CLIENTS 1000
#define ALLOWED_BYTES (64U << 20)

/*
 * Raises the limit of open files, and returns how many clients fit under it. The daemon has the
 * same limit, and gives a tenant a quarter of it for clients, slabs and modules together.
 */
static size_t make_room_for_clients(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return MIN(IDLE_CLIENTS, limit.rlim_max / 8);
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
    size_t wanted = make_room_for_clients();
    xpud_context *contexts[IDLE_CLIENTS];
    size_t count = 0;
    struct process_usage before = process_usage(supervisor);
    while (count < wanted && open_context(plan, &contexts[count], failure))
        count++;
    struct process_usage after = process_usage(supervisor);
    for (size_t i = 0; i < count; i++)
        xpud_context_close(contexts[i]);
    if (count < wanted)
        return false;

    printf("%zu idle clients: the supervisor went from %s to %s, and from %" PRIu64 " to %" PRIu64
           " descriptors\n",
           count, text_bytes(before.resident_bytes).text, text_bytes(after.resident_bytes).text,
           before.descriptors, after.descriptors);
    return !judge || after.resident_bytes < before.resident_bytes + ALLOWED_BYTES ||
           fail(failure, SYSTEM, "idle clients cost more than %s", text_bytes(ALLOWED_BYTES).text);
}
