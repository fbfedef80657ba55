#include "client/lib/queue/ring_connection.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/base/file.h"
#include "proto/transport/wire.h"

/* Falling asleep and being woken costs tens of microseconds, more than a short job takes. */
#define SPIN_NS (200 * NS_PER_US)

/* After so many waits in a row that spinning did not cover by far, the next sleeps at once. */
#define LONG_WAITS 4
#define LONG_WAIT_NS (2 * SPIN_NS)

/* A dead daemon wakes nobody, so a sleeper looks at the socket this often. */
#define CUT_CHECK_NS (100 * NS_PER_MS)

/* A job that has timed out is usually stopped within this, and the program is then told after it.
 */
#define STOP_PATIENCE_MS 2000

static bool map_shared_memory(struct lane *lane, const Xpud__QueueMessage *message,
                              const struct fd_list *fds, struct failure *failure)
{
    if (message->body_case != XPUD__QUEUE_MESSAGE__BODY_RING_READY || fds->count < 2 ||
        message->ring_ready->layout_version != QUEUE_LAYOUT_VERSION)
        return fail(failure, PROTOCOL, "the worker sent no ring of layout %d",
                    QUEUE_LAYOUT_VERSION);
    struct queue_ring *memory =
        memfd_map(fds->fds[0], sizeof *memory, PROT_READ | PROT_WRITE, failure);
    lane->ring_memory = memory;
    if (!memory)
        return false;
    ring_init(&lane->jobs, &memory->header, memory->data, sizeof memory->data);
    lane->page = memfd_map(fds->fds[1], sizeof *lane->page, PROT_READ, failure);
    if (!lane->page)
        return false;
    if (fds->count == 2)
        return true;
    lane->output = memfd_map(fds->fds[2], sizeof *lane->output, PROT_READ | PROT_WRITE, failure);
    return lane->output != NULL;
}

static bool receive_ring(struct lane *lane, struct failure *failure)
{
    static const struct wire_format format = {.type = &xpud__queue_message__descriptor};
    void *message;
    struct fd_list fds;
    enum wire_result result = wire_receive(lane->socket, &format, &message, &fds, failure);
    if (result != WIRE_OK)
        return result != WIRE_FAILED &&
               fail(failure, DEVICE_FAULT, "the worker closed a new queue");
    bool ok = map_shared_memory(lane, message, &fds, failure);
    message_free(message);
    fd_list_close(&fds);
    return ok;
}

static bool open_in_daemon(struct lane *lane, Xpud__OpenQueue *options, struct failure *failure)
{
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_QUEUE};
    call.request.body_case = XPUD__REQUEST__BODY_OPEN_QUEUE;
    call.request.open_queue = options;
    bool ok = link_call(lane->context->connection->link, &call, failure);
    if (ok) {
        lane->id = call.reply->queue->queue;
        lane->worker = call.reply->queue->worker;
        lane->socket = take_fd(&call.reply_fd);
    }
    link_call_fini(&call);
    return ok;
}

struct lane *lane_open(const xpud_context *context, uint64_t last_sequence,
                       const xpud_queue_options *options, struct failure *failure)
{
    struct lane *lane = malloc(sizeof *lane);
    if (!lane) {
        fail_no_memory(failure);
        return NULL;
    }
    *lane = (struct lane){.refs = 1, .context = context, .cores = context->cores, .socket = -1};
    Xpud__OpenQueue request = XPUD__OPEN_QUEUE__INIT;
    request.context = context->id;
    request.last_sequence = last_sequence;
    request.job_timeout_ns = options->job_timeout_ns;
    request.priority = (Xpud__Priority)options->priority;
    request.timing = (Xpud__Timing)options->profiling;
    request.keep_output = request.await_reader = options->keep_output != 0;
    request.ring = true;
    if (open_in_daemon(lane, &request, failure) && receive_ring(lane, failure))
        return lane;
    lane_unref(lane);
    return NULL;
}

struct lane *lane_ref(struct lane *lane)
{
    atomic_fetch_add(&lane->refs, 1);
    return lane;
}

void lane_unref(struct lane *lane)
{
    if (!lane || atomic_fetch_sub(&lane->refs, 1) > 1)
        return;
    if (lane->ring_memory)
        munmap(lane->ring_memory, sizeof *lane->ring_memory);
    if (lane->page)
        munmap((void *)lane->page, sizeof *lane->page);
    if (lane->output)
        munmap(lane->output, sizeof *lane->output);
    /* A forked child may hold the socket too. */
    if (lane->socket >= 0)
        lane_cut(lane);
    close_fd(&lane->socket);
    free(lane);
}

void lane_publish(struct lane *lane, uint64_t cursor)
{
    /* A Job with submitted_ns = 1. A full socket wakes the worker too, and a cut one shows later.
     */
    static const uint8_t wake[] = {0x08, 0x01};
    if (ring_publish(&lane->jobs, cursor))
        send(lane->socket, wake, sizeof wake, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void lane_cut(const struct lane *lane)
{
    shutdown(lane->socket, SHUT_RDWR);
}

static bool wait_for_cut(const struct lane *lane, int timeout_ms)
{
    struct pollfd socket = {.fd = lane->socket, .events = POLLRDHUP};
    return TEMP_FAILURE_RETRY(poll(&socket, 1, timeout_ms)) > 0;
}

bool lane_is_cut(const struct lane *lane)
{
    return wait_for_cut(lane, 0);
}

bool lane_has_ended(const struct lane *lane)
{
    return completion_reached(lane->page, UINT64_MAX) || lane_is_cut(lane);
}

/* A failure on the page is not enough: a job that timed out runs on until its worker has gone. */
bool lane_has_passed(struct lane *lane, uint64_t sequence)
{
    struct failure failure;
    if (lane->known_cut || completion_count(lane->page) >= sequence)
        return true;
    if (completion_get_failure(lane->page, &failure) && failure.code != XPUD__CODE__JOB_TIMEOUT)
        return true;
    uint64_t now_ns = monotonic_ns();
    if (now_ns - lane->cut_checked_ns > NS_PER_MS) {
        lane->cut_checked_ns = now_ns;
        lane->known_cut = lane_is_cut(lane);
    }
    return lane->known_cut;
}

static void spin(const struct lane *lane, uint64_t sequence, uint64_t since_ns, uint64_t until_ns)
{
    uint64_t yield_from_ns = since_ns + (lane->cores == CORES_SPARE ? SPIN_TIGHT_NS : 0);
    for (uint64_t now_ns = since_ns; now_ns < until_ns && !completion_reached(lane->page, sequence);
         now_ns = monotonic_ns()) {
        if (now_ns >= yield_from_ns)
            sched_yield(); /* the worker, or the job itself, may need this core */
    }
}

bool lane_wait(struct lane *lane, uint64_t sequence, uint64_t deadline_ns)
{
    if (completion_reached(lane->page, sequence))
        return true;
    uint64_t since_ns = monotonic_ns();
    unsigned long_waits = atomic_load_explicit(&lane->long_waits, memory_order_relaxed);
    if (long_waits < LONG_WAITS && lane->cores != CORES_SCARCE)
        spin(lane, sequence, since_ns, MIN(since_ns + SPIN_NS, deadline_ns));
    while (!completion_reached(lane->page, sequence) && !lane_is_cut(lane)) {
        uint64_t now_ns = monotonic_ns();
        if (now_ns >= deadline_ns)
            return false;
        completion_sleep(lane->page, lane->ring_memory, sequence,
                         MIN(deadline_ns - now_ns, CUT_CHECK_NS));
    }
    long_waits = monotonic_ns() - since_ns > LONG_WAIT_NS ? MIN(long_waits + 1, LONG_WAITS) : 0;
    atomic_store_explicit(&lane->long_waits, long_waits, memory_order_relaxed);
    return true;
}

bool lane_has_runaway(const struct lane *lane)
{
    struct failure failure;
    return completion_get_failure(lane->page, &failure) &&
           failure.code == XPUD__CODE__JOB_TIMEOUT && !lane_is_cut(lane);
}

void lane_wait_until_harmless(const struct lane *lane)
{
    if (lane_has_runaway(lane))
        wait_for_cut(lane, -1);
}

static bool interrupts_all_jobs(Xpud__Code code)
{
    return code == XPUD__CODE__DEVICE_FAULT || code == XPUD__CODE__MEMORY_LOST ||
           code == XPUD__CODE__NO_DEVICE || code == XPUD__CODE__SHUTTING_DOWN;
}

bool lane_explain(struct lane *lane, struct failure *failure)
{
    if (completion_get_failure(lane->page, failure)) {
        if (failure->code == XPUD__CODE__JOB_TIMEOUT && !atomic_load(&lane->waited_for_stop)) {
            wait_for_cut(lane, STOP_PATIENCE_MS);
            atomic_store(&lane->waited_for_stop, true);
        }
        return !interrupts_all_jobs(failure->code);
    }
    Xpud__ExplainLoss message = XPUD__EXPLAIN_LOSS__INIT;
    message.context = lane->context->id;
    message.worker = lane->worker;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_EXPLAIN_LOSS;
    request.explain_loss = &message;
    if (link_tell(lane->context->connection->link, &request, failure))
        fail(failure, PROTOCOL, "the worker closed the queue, and the daemon gave no reason");
    return false;
}
