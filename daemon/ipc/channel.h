/*
 * A SOCK_SEQPACKET socket on a libuv loop. Sending never blocks and never calls back: what the
 * peer has no room for waits here, and any trouble arrives later as `closed`.
 */
#pragma once

#include <uv.h>

#include "proto/transport/wire.h"

/* Where a child of the supervisor finds its socket. */
#define CHILD_SOCKET_FD 3

struct channel;

struct channel_ops {
    struct wire_format format;
    size_t max_waiting; /* the most packets that may wait for a slow peer; 0: no limit */
    /* The owner frees the message, and takes the descriptors that it wants to keep. */
    void (*received)(void *owner, void *message, struct fd_list *fds);
    /* Called at most once, when the channel ends. `why` is NULL if the peer simply left. */
    void (*closed)(void *owner, const struct failure *why);
    /* Called before and after each attempt to receive, with `received` in between. May be NULL. */
    void (*set_receiving)(void *owner, bool receiving);
};

/* Starts watching a socket. The channel owns `fd`, and closes it also on failure. */
struct channel *channel_new(uv_loop_t *loop, int fd, const struct channel_ops *ops, void *owner,
                            struct failure *failure);

/* Gives the channel's later callbacks to `ops`. */
void channel_set_ops(struct channel *channel, const struct channel_ops *ops);

/* Closes the channel, and accepts NULL. Its own callbacks may call this, and no more follow. */
void channel_free(struct channel *channel);

/* Sends the message, or keeps it until the peer has room. The descriptors stay the caller's. */
void channel_send(struct channel *channel, const ProtobufCMessage *message, const int *fds,
                  size_t fd_count);

/* Whether all that was sent has left this process. */
bool channel_is_flushed(const struct channel *channel);

/* Shuts down the sending side. The peer sees the end of the stream, and can still send. */
void channel_stop_sending(struct channel *channel);

/* A paused channel receives nothing, but still notices that the peer has left. */
void channel_set_paused(struct channel *channel, bool paused);

/*
 * Receives at once all that has arrived, such as the final messages of a process that has exited.
 */
void channel_receive_pending(struct channel *channel);
