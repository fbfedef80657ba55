#include "daemon/supervisor/queues/queue.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "daemon/supervisor/queues/failed_queue.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "proto/transport/queue_output.h"

static bool add_memfd(struct queue *queue, const char *name, uint64_t size, struct failure *failure)
{
    int fd = memfd_new_sized(name, size, failure);
    if (fd >= 0)
        queue->fds[queue->fd_count++] = fd;
    return fd >= 0;
}

static bool write_first_checkpoint(const struct queue *queue, uint64_t last_sequence,
                                   struct failure *failure)
{
    if (last_sequence == 0)
        return true; /* a new file's zeros say the same */
    struct queue_file *file =
        memfd_map(queue->fds[QUEUE_FD_FILE], sizeof *file, PROT_READ | PROT_WRITE, failure);
    if (!file)
        return false;
    queue_state_save(&file->state,
                     (struct queue_checkpoint){.ended = last_sequence, .completed = last_sequence});
    file->state.announced = last_sequence;
    completion_succeed(&file->page, last_sequence);
    munmap(file, sizeof *file);
    return true;
}

/* The client gets the completion page through a descriptor that cannot write. */
static bool send_ring(const struct queue *queue, struct failure *failure)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", queue->fds[QUEUE_FD_FILE]);
    int page = open(path, O_RDONLY | O_CLOEXEC);
    if (page < 0)
        return fail_errno(failure, "cannot share the completion page");
    const int fds[] = {queue->fds[QUEUE_FD_RING], page, queue->fds[QUEUE_FD_OUTPUT]};
    Xpud__RingReady ready = XPUD__RING_READY__INIT;
    Xpud__QueueMessage message = XPUD__QUEUE_MESSAGE__INIT;
    ready.layout_version = QUEUE_LAYOUT_VERSION;
    message.body_case = XPUD__QUEUE_MESSAGE__BODY_RING_READY;
    message.ring_ready = &ready;
    /* The socket is new and we hold both ends, so it is neither full nor closed. */
    bool sent = wire_send(queue->fds[QUEUE_FD_SOCKET], &message.base, fds, queue->fd_count - 1,
                          failure) != WIRE_FAILED;
    close(page);
    return sent;
}

static bool make_fds(struct queue *queue, const Xpud__OpenQueue *options, int *client_socket,
                     struct failure *failure)
{
    int sockets[2];
    if (!wire_socket_pair(sockets, failure))
        return false;
    queue->fds[queue->fd_count++] = sockets[1];
    if (add_memfd(queue, "xpud-ring", sizeof(struct queue_ring), failure) &&
        add_memfd(queue, "xpud-completions", QUEUE_FILE_BYTES, failure) &&
        (!options->keep_output ||
         add_memfd(queue, "xpud-output", sizeof(struct queue_output), failure)) &&
        write_first_checkpoint(queue, options->last_sequence, failure) &&
        (!options->ring || send_ring(queue, failure))) {
        *client_socket = sockets[0];
        return true;
    }
    close(sockets[0]);
    return false;
}

/* `wanted_ns` is the queue's own limit, or 0. */
static void choose_time_limits(Xpud__StartQueue *settings, const struct client *client,
                               uint64_t wanted_ns)
{
    settings->run_limit_ns = client_limits_job_timeout_ns(&client->limits, client->tenant);
    settings->wait_limit_ns = 0;
    if (wanted_ns && wanted_ns <= settings->run_limit_ns)
        settings->run_limit_ns = settings->wait_limit_ns = wanted_ns;
}

static Xpud__StartQueue choose_settings(const struct context *context,
                                        const Xpud__OpenQueue *options)
{
    const struct client *client = context->client;
    Xpud__StartQueue settings = XPUD__START_QUEUE__INIT;
    settings.queue = tenant_new_handle(client->tenant);
    settings.context = context->id;
    choose_time_limits(&settings, client, options->job_timeout_ns);
    settings.ring = options->ring;
    settings.priority = client_limits_priority(&client->limits, options->priority);
    settings.timing = options->timing;
    settings.await_reader = options->await_reader && options->ring && options->keep_output;
    return settings;
}

struct queue *queue_new(struct context *context, const Xpud__OpenQueue *options, int *client_socket,
                        struct failure *failure)
{
    const Xpud__StartQueue settings = choose_settings(context, options);
    struct queue *queue = malloc(sizeof *queue);
    if (!queue || !map_insert(&context->queues, settings.queue, queue)) {
        free(queue);
        fail_no_memory(failure);
        return NULL;
    }
    *queue = (struct queue){
        .context = context, .settings = settings, .wanted_timeout_ns = options->job_timeout_ns};
    list_init(&queue->resume_call.link);
    bool made = make_fds(queue, options, client_socket, failure);
    context->client->tenant->usage[QUOTA_QUEUES]++;
    context->client->tenant->other_fds += queue->fd_count;
    if (made)
        return queue;
    queue_free(queue);
    return NULL;
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    struct tenant *tenant = queue->context->client->tenant;
    failed_queue_free(queue->failed);
    list_remove(&queue->resume_call.link);
    map_remove(&queue->context->queues, queue->settings.queue);
    tenant->usage[QUOTA_QUEUES]--;
    tenant->other_fds -= queue->fd_count;
    for (size_t i = 0; i < queue->fd_count; i++)
        close_fd(&queue->fds[i]);
    free(queue);
}

struct queue_state queue_read_state(const struct queue *queue)
{
    struct queue_state state;
    if (pread(queue->fds[QUEUE_FD_FILE], &state, sizeof state,
              offsetof(struct queue_file, state)) != sizeof state)
        state = (struct queue_state){.checkpoints[0].stopped = true};
    if (queue->begun_on_device) {
        state.stamps.begun = queue->begun_on_device;
        state.stamps.step = queue->step_on_device;
    }
    return state;
}

void queue_collect_device_stamps(struct worker *worker)
{
    for (size_t i = 0; i < DEVICE_STAMP_COUNT; i++) {
        const struct device_stamp *stamp = &worker->journal.memory->device_stamps.entries[i];
        struct context *context = map_find(&worker->contexts, stamp->context);
        struct queue *queue = context ? map_find(&context->queues, stamp->queue) : NULL;
        if (queue) {
            queue->begun_on_device = atomic_load(&stamp->begun);
            queue->step_on_device = atomic_load(&stamp->step);
        }
    }
}

uint64_t queue_last_stamped(const struct queue *queue, const struct queue_state *state)
{
    const struct journal_memory *journal = queue->context->worker->journal.memory;
    const uint64_t begun = start_stamps_last_begun(&state->stamps);
    for (size_t i = 0; journal && i < DEVICE_STAMP_COUNT; i++) {
        const struct device_stamp *stamp = &journal->device_stamps.entries[i];
        if (stamp->context == queue->context->id && stamp->queue == queue->settings.queue)
            return MAX(begun, atomic_load(&stamp->begun));
    }
    return begun;
}

bool queue_may_be_running_kernel(const struct queue *queue, const struct queue_state *state)
{
    uint64_t stamped = queue_last_stamped(queue, state);
    return MAX(stamped, queue_state_last_started(state)) > queue_state_load(state).ended;
}

void queue_note_closed(struct queue *queue)
{
    if (!queue || queue->failed)
        return;
    const struct queue_state state = queue_read_state(queue);
    const struct queue_checkpoint checkpoint = queue_state_load(&state);
    if (checkpoint.stopped)
        failed_queues_add(&queue->context->failed_queues, queue->settings.queue,
                          checkpoint.completed);
    queue_free(queue);
}

void queue_send_start(struct queue *queue, struct call *call, call_done_fn *done)
{
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.restoring = call == &queue->resume_call;
    command.body_case = XPUD__COMMAND__BODY_START_QUEUE;
    command.start_queue = &queue->settings;
    queue->in_worker = true;
    worker_call_with_fds(queue->context->worker, call, &command, queue->fds, queue->fd_count, done);
}

static void update_time_limits(struct queue *queue)
{
    const Xpud__StartQueue before = queue->settings;
    choose_time_limits(&queue->settings, queue->context->client, queue->wanted_timeout_ns);
    if (!queue->in_worker || queue->failed ||
        (queue->settings.run_limit_ns == before.run_limit_ns &&
         queue->settings.wait_limit_ns == before.wait_limit_ns))
        return;
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.body_case = XPUD__COMMAND__BODY_SET_TIME_LIMITS;
    command.set_time_limits = &queue->settings;
    worker_post(queue->context->worker, &command);
}

void queue_update_all_time_limits(const struct worker *worker)
{
    for (size_t i = 0; i < worker->contexts.count; i++) {
        const struct context *context = worker->contexts.entries[i].value;
        for (size_t j = 0; j < context->queues.count; j++)
            update_time_limits(context->queues.entries[j].value);
    }
}

bool queue_any_needs_worker(const struct worker *worker)
{
    for (size_t i = 0; i < worker->contexts.count; i++) {
        const struct context *context = worker->contexts.entries[i].value;
        for (size_t j = 0; j < context->queues.count; j++) {
            if (!((const struct queue *)context->queues.entries[j].value)->failed)
                return true;
        }
    }
    return false;
}
