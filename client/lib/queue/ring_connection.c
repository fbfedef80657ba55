#include "client/lib/queue/ring_connection.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/base/file.h"
#include "proto/transport/wire.h"

/* The daemon fails lost signals at once, unless it is stopped or flooded. */
#define LOST_SIGNALS_TIMEOUT_NS (10 * NS_PER_S)
#define LOST_SIGNALS_POLL_NS (100 * NS_PER_US)

/* How long a timeout's report waits for the job to be stopped. Stopping usually takes less. */
#define STOP_TIMEOUT_MS 2000

static bool map_shared_memory(struct ring_connection *ring, const Xpud__QueueMessage *message,
                              const struct fd_list *fds, struct failure *failure)
{
    if (message->body_case != XPUD__QUEUE_MESSAGE__BODY_RING_READY || fds->count < 2 ||
        message->ring_ready->layout_version != QUEUE_LAYOUT_VERSION)
        return fail(failure, PROTOCOL, "the worker sent no ring of layout %d",
                    QUEUE_LAYOUT_VERSION);
    struct queue_ring *memory =
        memfd_map(fds->fds[0], sizeof *memory, PROT_READ | PROT_WRITE, failure);
    ring->memory = memory;
    if (!memory)
        return false;
    ring_init(&ring->jobs, &memory->header, memory->data, sizeof memory->data);
    ring->page = memfd_map(fds->fds[1], sizeof *ring->page, PROT_READ, failure);
    if (!ring->page)
        return false;
    if (fds->count == 2)
        return true;
    ring->output = memfd_map(fds->fds[2], sizeof *ring->output, PROT_READ | PROT_WRITE, failure);
    return ring->output != NULL;
}

static bool receive_ring(struct ring_connection *ring, struct failure *failure)
{
    static const struct wire_format format = {.type = &xpud__queue_message__descriptor};
    void *message;
    struct fd_list fds;
    enum wire_result result = wire_receive(ring->socket, &format, &message, &fds, failure);
    if (result != WIRE_OK)
        return link_check_not_dropped(ring->remote->link, failure) && result != WIRE_FAILED &&
               fail(failure, DEVICE_FAULT, "the worker closed a new queue");
    bool ok = map_shared_memory(ring, message, &fds, failure);
    message_free(message);
    fd_list_close(&fds);
    return ok;
}

static bool open_in_daemon(struct ring_connection *ring, Xpud__OpenQueue *options,
                           struct failure *failure)
{
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_QUEUE};
    call.request.body_case = XPUD__REQUEST__BODY_OPEN_QUEUE;
    call.request.open_queue = options;
    bool ok = link_call(ring->remote->link, &call, failure);
    if (ok) {
        ring->id = call.reply->queue->queue;
        ring->worker = call.reply->queue->worker;
        ring->socket = take_fd(&call.reply_fd);
    }
    link_call_fini(&call);
    return ok;
}

struct ring_connection *ring_connection_open(const struct remote_context *remote,
                                             uint64_t last_sequence,
                                             const xpud_queue_options *options,
                                             struct failure *failure)
{
    struct ring_connection *ring = malloc(sizeof *ring);
    if (!ring) {
        fail_no_memory(failure);
        return NULL;
    }
    *ring = (struct ring_connection){
        .refs = 1, .remote = remote, .spinner.cores = remote->cores, .socket = -1};
    Xpud__OpenQueue request = XPUD__OPEN_QUEUE__INIT;
    request.context = remote->id;
    request.last_sequence = last_sequence;
    request.job_timeout_ns = options->job_timeout_ns;
    request.priority = (Xpud__Priority)options->priority;
    request.timing = (Xpud__Timing)options->profiling;
    request.keep_output = request.await_reader = options->keep_output != 0;
    request.ring = true;
    if (open_in_daemon(ring, &request, failure) && receive_ring(ring, failure))
        return ring;
    ring_connection_unref(ring);
    return NULL;
}

struct ring_connection *ring_connection_ref(struct ring_connection *ring)
{
    atomic_fetch_add(&ring->refs, 1);
    return ring;
}

void ring_connection_unref(struct ring_connection *ring)
{
    if (!ring || atomic_fetch_sub(&ring->refs, 1) > 1)
        return;
    if (ring->memory)
        munmap(ring->memory, sizeof *ring->memory);
    if (ring->page)
        munmap((void *)ring->page, sizeof *ring->page);
    if (ring->output)
        munmap(ring->output, sizeof *ring->output);
    /* Closing alone is not enough, since a forked child may hold the socket too. */
    if (ring->socket >= 0)
        ring_connection_shut_down(ring);
    close_fd(&ring->socket);
    free(ring);
}

static void wake_worker(const struct ring_connection *ring)
{
    /*
     * Any Job on the socket wakes the worker; these bytes are one with submitted_ns = 1. A failed
     * send is harmless: a full socket wakes the worker too, and a closed one is noticed later.
     */
    static const uint8_t wake[] = {0x08, 0x01};
    send(ring->socket, wake, sizeof wake, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void ring_connection_publish(struct ring_connection *ring)
{
    if (ring_publish(&ring->jobs, ring->jobs.cursor))
        wake_worker(ring);
}

void ring_connection_end_task(struct ring_connection *ring, uint64_t sequence, bool succeeded)
{
    struct counter *counter = &ring->memory->host_counter;
    if (succeeded ? counter_set(counter, sequence, 0, 0)
                  : counter_fail(counter, XPUD__CODE__CANCELLED, XPUD__FAULT__FAULT_NONE))
        wake_worker(ring);
}

void ring_connection_announce_closing(struct ring_connection *ring)
{
    atomic_store(&ring->memory->closing, 1);
    wake_worker(ring);
}

void ring_connection_ask_if_stalled(struct ring_connection *ring, uint64_t question)
{
    atomic_store(&ring->memory->stall_question, question);
    wake_worker(ring);
}

/* The daemon releases a job's room in the ring once it has dealt with the job. */
static bool has_unsettled_signals(const struct ring_connection *ring)
{
    return atomic_load(&ring->memory->header.read) < atomic_load(&ring->signals_end);
}

void ring_connection_wait_for_lost_signals(const struct ring_connection *ring)
{
    const struct timespec pause = timespec_from_ns(LOST_SIGNALS_POLL_NS);
    const uint64_t deadline_ns = monotonic_ns() + LOST_SIGNALS_TIMEOUT_NS;
    struct failure ignored;
    while (has_unsettled_signals(ring) && link_check_connected(ring->remote->link, &ignored) &&
           monotonic_ns() < deadline_ns)
        nanosleep(&pause, NULL);
}

void ring_connection_shut_down(const struct ring_connection *ring)
{
    shutdown(ring->socket, SHUT_RDWR);
}

static bool wait_for_close(const struct ring_connection *ring, int timeout_ms)
{
    struct pollfd socket = {.fd = ring->socket, .events = POLLRDHUP};
    return TEMP_FAILURE_RETRY(poll(&socket, 1, timeout_ms)) > 0;
}

bool ring_connection_is_closed(const struct ring_connection *ring)
{
    return wait_for_close(ring, 0);
}

bool ring_connection_has_ended(const struct ring_connection *ring)
{
    return completion_reached(ring->page, UINT64_MAX) || ring_connection_is_closed(ring);
}

/* For callers that poll: this makes at most one system call a millisecond, and may be that late. */
static bool is_known_closed(struct ring_connection *ring, uint64_t now_ns)
{
    if (!ring->known_closed && now_ns > ring->close_checked_ns + NS_PER_MS) {
        ring->close_checked_ns = now_ns;
        if (ring_connection_is_closed(ring))
            ring->known_closed = true;
    }
    return ring->known_closed;
}

/* A failure on the page is not enough: a job that timed out runs on until its worker has gone. */
bool ring_connection_is_done_with(struct ring_connection *ring, uint64_t sequence)
{
    struct failure failure;
    if (completion_count(ring->page) >= sequence)
        return true;
    if (has_unsettled_signals(ring))
        return false;
    return (completion_get_failure(ring->page, &failure) &&
            failure.code != XPUD__CODE__JOB_TIMEOUT) ||
           is_known_closed(ring, monotonic_ns());
}

bool ring_connection_wait(struct ring_connection *ring, uint64_t sequence, uint64_t deadline_ns)
{
    if (completion_reached(ring->page, sequence))
        return true;
    uint64_t since_ns = monotonic_ns();
    if (since_ns >= deadline_ns)
        return is_known_closed(ring, since_ns);
    struct spin spin = spinner_plan(&ring->spinner, since_ns, deadline_ns);
    while (!completion_reached(ring->page, sequence) && spin_goes_on(&spin))
        __builtin_prefetch(&ring->page->timings[sequence % QUEUE_TIMINGS]); /* often read next */
    while (!completion_reached(ring->page, sequence) && !ring_connection_is_closed(ring)) {
        uint64_t now_ns = monotonic_ns();
        if (now_ns >= deadline_ns)
            return false;
        completion_sleep(ring->page, ring->memory, sequence,
                         MIN(deadline_ns - now_ns, CLOSE_CHECK_NS));
    }
    spinner_learn(&ring->spinner, since_ns);
    return true;
}

bool ring_connection_has_runaway(const struct ring_connection *ring)
{
    struct failure failure;
    return completion_get_failure(ring->page, &failure) &&
           failure.code == XPUD__CODE__JOB_TIMEOUT && !ring_connection_is_closed(ring);
}

void ring_connection_wait_for_runaway(const struct ring_connection *ring)
{
    if (ring_connection_has_runaway(ring))
        wait_for_close(ring, -1);
}

static bool interrupts_all_jobs(Xpud__Code code)
{
    return code == XPUD__CODE__DEVICE_FAULT || code == XPUD__CODE__MEMORY_LOST ||
           code == XPUD__CODE__NO_DEVICE || code == XPUD__CODE__SHUTTING_DOWN;
}

bool ring_connection_explain_end(struct ring_connection *ring, struct failure *failure)
{
    if (completion_get_failure(ring->page, failure)) {
        /* The worker cancels a dropped client's jobs, and only the daemon knows why. */
        if (failure->code == XPUD__CODE__CANCELLED &&
            !link_check_not_dropped(ring->remote->link, failure))
            return false;
        if (failure->code == XPUD__CODE__JOB_TIMEOUT && !atomic_load(&ring->waited_for_stop)) {
            wait_for_close(ring, STOP_TIMEOUT_MS);
            atomic_store(&ring->waited_for_stop, true);
        }
        return !interrupts_all_jobs(failure->code);
    }
    Xpud__ExplainLoss message = XPUD__EXPLAIN_LOSS__INIT;
    message.context = ring->remote->id;
    message.worker = ring->worker;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_EXPLAIN_LOSS;
    request.explain_loss = &message;
    if (link_tell(ring->remote->link, &request, failure))
        fail(failure, PROTOCOL, "the worker closed the queue, and the daemon gave no reason");
    return false;
}
