#include "client/lib/context/counters.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"

static_assert(XPUD_MAX_COUNTERS == LIMIT_SET_COUNTERS, "the header gives the protocol's limit");

/* ---- Sets ---- */

static void counters_free(xpud_counters *counters)
{
    Xpud__CountersHandle handle = XPUD__COUNTERS_HANDLE__INIT;
    handle.context = counters->context->remote.id;
    handle.counters = counters->id;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_CLOSE_COUNTERS;
    request.close_counters = &handle;
    struct failure ignored;
    counter_memory_unmap(&counters->memory);
    if (counters->id)
        link_tell(counters->context->remote.link, &request, &ignored);
    free(counters);
}

static bool open_in_daemon(xpud_counters *counters, uint32_t count, const char *name,
                           struct failure *failure)
{
    Xpud__OpenCounters open = XPUD__OPEN_COUNTERS__INIT;
    open.context = counters->context->remote.id;
    open.count = count;
    open.name = (char *)name;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_COUNTERS};
    call.request.body_case = XPUD__REQUEST__BODY_OPEN_COUNTERS;
    call.request.open_counters = &open;
    /* Closed sets count toward the limits until the jobs before their closing have ended. */
    bool ok = link_call(counters->context->remote.link, &call, failure) ||
              (count <= LIMIT_SET_COUNTERS &&
               allocator_repeat_call(&counters->context->allocator, &call, failure));
    if (ok) {
        const int fds[COUNTER_FD_COUNT] = {call.reply_fd, call.second_reply_fd};
        counters->id = call.reply->counters->counters;
        ok = counter_memory_map(&counters->memory, fds, call.reply->counters->count, failure);
    }
    link_call_fini(&call);
    return ok;
}

static xpud_status open_counters(xpud_context *context, uint32_t count, const char *name,
                                 xpud_counters **counters)
{
    struct failure failure;
    xpud_counters *opened = malloc(sizeof *opened);
    if (!opened)
        return error_unless(fail_no_memory(&failure), &failure);
    *opened =
        (xpud_counters){.refs = 1, .context = context, .spinner.cores = context->remote.cores};
    if (!open_in_daemon(opened, count, name, &failure)) {
        counters_free(opened);
        return error_report(&failure);
    }
    allocator_note_made(&context->allocator, &opened->retired);
    xpud_context_retain(context);
    *counters = opened;
    return XPUD_OK;
}

xpud_status xpud_counters_open(xpud_context *context, uint32_t count, xpud_counters **counters)
{
    if (counters)
        *counters = NULL;
    return context && counters ? open_counters(context, count, "", counters) : error_null();
}

/* A longer name might not fit in a packet, and an empty one asks the daemon for a new set. */
static bool check_name(const char *name, struct failure *failure)
{
    if (strnlen(name, LIMIT_NAME_BYTES + 1) > LIMIT_NAME_BYTES)
        return fail(failure, LIMIT, "a counter set's name has at most %d bytes", LIMIT_NAME_BYTES);
    return name[0] || fail(failure, INVALID_ARGUMENT, "a counter set's name cannot be empty");
}

xpud_status xpud_counters_open_named(xpud_context *context, const char *name,
                                     xpud_counters **counters)
{
    if (counters)
        *counters = NULL;
    if (!context || !name || !counters)
        return error_null();
    struct failure failure;
    return check_name(name, &failure) ? open_counters(context, 0, name, counters)
                                      : error_report(&failure);
}

xpud_status xpud_counters_publish(xpud_counters *counters, const char *name)
{
    if (!counters || !name)
        return error_null();
    Xpud__PublishCounters publish = XPUD__PUBLISH_COUNTERS__INIT;
    publish.context = counters->context->remote.id;
    publish.counters = counters->id;
    publish.name = (char *)name;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_PUBLISH_COUNTERS;
    request.publish_counters = &publish;
    struct failure failure;
    return error_unless(check_name(name, &failure) &&
                            link_tell(counters->context->remote.link, &request, &failure),
                        &failure);
}

static void release_counters(struct retired_object *retired)
{
    counters_free(CONTAINER_OF(retired, xpud_counters, retired));
}

void xpud_counters_close(xpud_counters *counters)
{
    struct failure ignored;
    xpud_context *context = counters ? counters->context : NULL;
    if (!counters || atomic_fetch_sub(&counters->refs, 1) > 1 ||
        !allocator_lock(&context->allocator, &ignored))
        return;
    /* Submitted signals and waits may still name the set. */
    context->allocator.retire_list.has_retired_counters = true;
    trimmer_retire_object(&context->allocator.trimmer, &counters->retired, 0, release_counters);
    allocator_unlock(&context->allocator);
    xpud_context_close(context);
}

uint32_t xpud_counters_count(const xpud_counters *counters)
{
    return counters ? counters->memory.count : 0;
}

/* ---- Single counters ---- */

static struct counter *find_counter(const xpud_counters *counters, uint32_t index,
                                    struct failure *failure)
{
    return link_check_owner(counters->context->remote.link, failure) &&
                   job_check_counter(index, counters->memory.count, failure)
               ? &counters->memory.counters[index]
               : NULL;
}

bool counters_describe(const xpud_counters *counters, const xpud_context *context, uint32_t index,
                       uint64_t value, Xpud__Counter *message, struct failure *failure)
{
    xpud__counter__init(message);
    message->counters = counters->id;
    message->index = index;
    message->value = value;
    if (counters->context != context)
        return fail(failure, INVALID_ARGUMENT,
                    "the counter set is of another context; publish it, and open it in this one");
    return find_counter(counters, index, failure) != NULL;
}

xpud_status xpud_counter_set(xpud_counters *counters, uint32_t index, uint64_t value)
{
    if (!counters)
        return error_null();
    struct failure failure;
    struct counter *counter = find_counter(counters, index, &failure);
    int64_t now_ns = (int64_t)unix_ns();
    if (counter && counter_set(counter, value, now_ns, now_ns))
        doorbell_ring(counters->memory.doorbell);
    return error_unless(counter, &failure);
}

xpud_status xpud_counter_fail(xpud_counters *counters, uint32_t index, xpud_status status)
{
    if (!counters)
        return error_null();
    struct failure failure;
    if (status == XPUD_OK || status == XPUD_ERROR_NOT_READY || !code_is_known((Xpud__Code)status)) {
        fail(&failure, INVALID_ARGUMENT, "the status %d is no failure for a counter", status);
        return error_report(&failure);
    }
    struct counter *counter = find_counter(counters, index, &failure);
    if (counter && counter_fail(counter, (Xpud__Code)status, XPUD__FAULT__FAULT_NONE))
        doorbell_ring(counters->memory.doorbell);
    return error_unless(counter, &failure);
}

xpud_status xpud_counter_read(xpud_counters *counters, uint32_t index, uint64_t *value)
{
    if (!counters || !value)
        return error_null();
    struct failure failure;
    const struct counter *counter = find_counter(counters, index, &failure);
    return error_unless(counter && counter_read(counter, value, &failure), &failure);
}

xpud_status xpud_counter_times(xpud_counters *counters, uint32_t index, int64_t *started_ns,
                               int64_t *ended_ns)
{
    if (!counters || !started_ns || !ended_ns)
        return error_null();
    struct failure failure;
    uint64_t value;
    const struct counter *counter = find_counter(counters, index, &failure);
    if (!counter || !counter_read(counter, &value, &failure))
        return error_report(&failure);
    *started_ns = atomic_load(&counter->started_ns);
    *ended_ns = atomic_load(&counter->ended_ns);
    return XPUD_OK;
}

static bool wait_until_over(xpud_counters *counters, const struct counter_wait *wait,
                            uint64_t timeout_ns, struct failure *failure)
{
    const uint64_t since_ns = monotonic_ns();
    const uint64_t deadline_ns = since_ns + MIN(timeout_ns, UINT64_MAX - since_ns);
    struct spin spin = spinner_plan(&counters->spinner, since_ns, deadline_ns);
    enum counter_outcome outcome;
    while ((outcome = counter_wait_check(wait, failure)) == COUNTER_PENDING) {
        if (spin_goes_on(&spin))
            continue;
        if (!link_check_connected(counters->context->remote.link, failure))
            return counter_wait_check(wait, NULL) == COUNTER_REACHED;
        uint64_t now_ns = monotonic_ns();
        if (now_ns >= deadline_ns)
            return fail(failure, NOT_READY, "the counter has not reached the value yet");
        counter_wait_sleep(wait, MIN(deadline_ns - now_ns, CLOSE_CHECK_NS));
    }
    spinner_learn(&counters->spinner, since_ns);
    /* A dropped client's signals are cancelled, and only the daemon knows why. */
    if (outcome != COUNTER_REACHED && failure->code == XPUD__CODE__CANCELLED)
        link_check_not_dropped(counters->context->remote.link, failure);
    return outcome == COUNTER_REACHED;
}

xpud_status xpud_counter_wait(xpud_counters *counters, uint32_t index, uint64_t value,
                              uint64_t timeout_ns)
{
    if (!counters)
        return error_null();
    struct failure failure;
    struct counter *counter = find_counter(counters, index, &failure);
    if (!counter)
        return error_report(&failure);
    const struct counter_wait wait = counter_wait_begin(counter, value);
    return error_unless(counter_wait_check(&wait, NULL) == COUNTER_REACHED ||
                            wait_until_over(counters, &wait, timeout_ns, &failure),
                        &failure);
}
