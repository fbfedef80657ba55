#include "daemon/ipc/channel.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "proto/base/list.h"

/* The most packets that are read from one peer before the loop serves the others. */
#define PACKETS_PER_TURN 32

struct channel {
    uv_poll_t poll;
    int fd;
    int events;
    const struct channel_ops *ops;
    void *owner; /* NULL once no callback may follow */
    struct list outbox;
    size_t waiting;
    size_t waiting_bytes;
    size_t waiting_fds;
    bool paused;
    bool broken;
    Xpud__Code broken_code;
    char broken_message[160];
};

struct waiting_packet {
    struct list link;
    struct packet packet;
};

static void on_poll(uv_poll_t *poll, int status, int events);

static void update_events(struct channel *channel)
{
    int events =
        UV_DISCONNECT | (channel->paused ? 0 : UV_READABLE) | (channel->waiting ? UV_WRITABLE : 0);
    if (channel->owner && events != channel->events)
        uv_poll_start(&channel->poll, events, on_poll);
    channel->events = events;
}

static void drop_first_waiting(struct channel *channel)
{
    struct waiting_packet *first =
        CONTAINER_OF(list_shift(&channel->outbox), struct waiting_packet, link);
    channel->waiting_bytes -= first->packet.size;
    channel->waiting_fds -= first->packet.fds.count;
    packet_fini(&first->packet);
    free(first);
    channel->waiting--;
}

/* Shutting the socket down makes the loop call on_poll, which tells the owner. */
static void mark_broken(struct channel *channel, const struct failure *why)
{
    channel->broken = true;
    channel->broken_code = why->code;
    snprintf(channel->broken_message, sizeof channel->broken_message, "%s", why->message);
    shutdown(channel->fd, SHUT_RDWR);
}

static void report_closed(struct channel *channel, const struct failure *why)
{
    void *owner = channel->owner;
    if (!owner)
        return;
    channel->owner = NULL;
    uv_poll_stop(&channel->poll);
    channel->ops->closed(owner, why);
}

/* Returns false if the packet must wait for room. A peer that has left is noticed by reading. */
static bool try_send(struct channel *channel, const struct packet *packet)
{
    struct failure failure;
    enum wire_result result = wire_send_packet(channel->fd, packet, &failure);
    if (result == WIRE_FAILED)
        mark_broken(channel, &failure);
    return result != WIRE_AGAIN;
}

static void send_waiting(struct channel *channel)
{
    while (
        channel->waiting &&
        try_send(channel, &CONTAINER_OF(channel->outbox.next, struct waiting_packet, link)->packet))
        drop_first_waiting(channel);
    update_events(channel);
}

/* Receives one packet, and hands it to the owner. False if there is nothing to receive for now. */
static bool receive_one(struct channel *channel)
{
    if (!channel->owner || channel->paused || channel->broken)
        return false;
    static uint8_t scratch[LIMIT_PACKET_BYTES]; /* a process has one loop */
    void *message;
    struct fd_list fds;
    struct failure failure;
    if (channel->ops->set_receiving)
        channel->ops->set_receiving(channel->owner, true);
    enum wire_result result =
        wire_receive_with(channel->fd, scratch, &channel->ops->format, &message, &fds, &failure);
    if (result == WIRE_OK) {
        channel->ops->received(channel->owner, message, &fds);
        fd_list_close(&fds);
    } else if (result != WIRE_AGAIN) {
        report_closed(channel, result == WIRE_FAILED ? &failure : NULL);
    }
    if (channel->owner && channel->ops->set_receiving)
        channel->ops->set_receiving(channel->owner, false);
    return result == WIRE_OK;
}

void channel_receive_pending(struct channel *channel)
{
    while (receive_one(channel))
        ;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct channel *channel = poll->data;
    if (channel->broken) {
        struct failure why;
        failure_set(&why, channel->broken_code, "%s", channel->broken_message);
        report_closed(channel, &why);
    } else if (status < 0 || (events & UV_DISCONNECT)) {
        /* An error here is a peer that closed with packets unread. It can send no more. */
        channel_receive_pending(channel);
        report_closed(channel, NULL);
    } else {
        if (events & UV_WRITABLE)
            send_waiting(channel);
        for (int i = 0; (events & UV_READABLE) && i < PACKETS_PER_TURN && receive_one(channel); i++)
            ;
    }
}

struct channel *channel_new(uv_loop_t *loop, int fd, const struct channel_ops *ops, void *owner,
                            struct failure *failure)
{
    struct channel *channel = malloc(sizeof *channel);
    int error = UV_ENOMEM;
    if (channel) {
        *channel = (struct channel){.fd = fd, .ops = ops, .owner = owner};
        error = uv_poll_init(loop, &channel->poll, fd);
    }
    if (error) {
        fail(failure, SYSTEM, "cannot watch a socket: %s", uv_strerror(error));
        free(channel);
        close(fd);
        return NULL;
    }
    channel->poll.data = channel;
    list_init(&channel->outbox);
    update_events(channel);
    return channel;
}

void channel_set_ops(struct channel *channel, const struct channel_ops *ops)
{
    channel->ops = ops;
}

static void on_handle_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    channel->owner = NULL;
    while (channel->waiting)
        drop_first_waiting(channel);
    uv_close((uv_handle_t *)&channel->poll, on_handle_closed);
    close_fd(&channel->fd);
}

static bool add_waiting(struct channel *channel, const ProtobufCMessage *message, const int *fds,
                        size_t fd_count, struct failure *failure)
{
    if (channel->ops->max_waiting && (channel->waiting >= channel->ops->max_waiting ||
                                      channel->waiting_bytes >= LIMIT_QUEUED_REPLY_BYTES ||
                                      channel->waiting_fds >= LIMIT_QUEUED_REPLY_FDS))
        return fail(failure, LIMIT,
                    "it left %zu replies unread, with %zu bytes and %zu descriptors",
                    channel->waiting, channel->waiting_bytes, channel->waiting_fds);
    struct waiting_packet *waiting = malloc(sizeof *waiting);
    if (!waiting)
        return fail_no_memory(failure);
    struct packet *packet = &waiting->packet;
    if (!packet_init(packet, message, fds, fd_count, failure)) {
        free(waiting);
        return false;
    }
    list_append(&channel->outbox, &waiting->link);
    channel->waiting++;
    channel->waiting_bytes += packet->size;
    channel->waiting_fds += packet->fds.count;
    update_events(channel);
    return true;
}

void channel_send(struct channel *channel, const ProtobufCMessage *message, const int *fds,
                  size_t fd_count)
{
    struct failure failure;
    if (channel->broken)
        return;
    enum wire_result result =
        channel->waiting ? WIRE_AGAIN : wire_send(channel->fd, message, fds, fd_count, &failure);
    if (result == WIRE_FAILED ||
        (result == WIRE_AGAIN && !add_waiting(channel, message, fds, fd_count, &failure)))
        mark_broken(channel, &failure);
}

bool channel_is_flushed(const struct channel *channel)
{
    return channel->waiting == 0;
}

void channel_stop_sending(struct channel *channel)
{
    shutdown(channel->fd, SHUT_WR);
}

void channel_set_paused(struct channel *channel, bool paused)
{
    channel->paused = paused;
    update_events(channel);
}
