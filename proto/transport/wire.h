/*
 * Framing: one protobuf message and its descriptors in each SOCK_SEQPACKET packet. A message too
 * large for a packet is spilled: the packet is then one zero byte, which is no valid protobuf, and
 * its last descriptor is a sealed memfd that holds the message.
 */
#pragma once

#include <sys/un.h>

#include "proto/base/failure.h"
#include "proto/limits.h"

struct fd_list {
    int fds[LIMIT_PACKET_FDS];
    size_t count;
};

void fd_list_close(struct fd_list *list);

/* Moves a descriptor out of the list; -1 if there is none at `index`. */
int fd_list_take(struct fd_list *list, size_t index);

/* A packed message. It holds copies of its descriptors, so it can wait in a queue. */
struct packet {
    uint8_t *data;
    size_t size;
    struct fd_list fds;
};

bool packet_init(struct packet *packet, const ProtobufCMessage *message, const int *fds,
                 size_t fd_count, struct failure *failure);
void packet_fini(struct packet *packet);

enum wire_result {
    WIRE_OK,
    WIRE_AGAIN, /* on a socket that does not block */
    WIRE_CLOSED,
    WIRE_FAILED, /* the only result that fills in the failure */
};

enum wire_result wire_send_packet(int socket, const struct packet *packet, struct failure *failure);
enum wire_result wire_send(int socket, const ProtobufCMessage *message, const int *fds,
                           size_t fd_count, struct failure *failure);

struct wire_format {
    const ProtobufCMessageDescriptor *type;
    size_t spill_limit; /* 0 refuses spilled messages */
};

/* Receives a message. On WIRE_OK the caller owns it (see message_free) and the descriptors. */
enum wire_result wire_receive(int socket, const struct wire_format *format, void **message,
                              struct fd_list *fds, struct failure *failure);

/*
 * Works like wire_receive in the caller's buffer, so that it needs no allocation when there is
 * nothing to receive.
 */
enum wire_result wire_receive_with(int socket, uint8_t scratch[LIMIT_PACKET_BYTES],
                                   const struct wire_format *format, void **message,
                                   struct fd_list *fds, struct failure *failure);

bool wire_address(const char *path, struct sockaddr_un *address, struct failure *failure);

/* Returns a connected socket, or -1 with errno set. `flags` may be SOCK_NONBLOCK. */
int wire_connect(const struct sockaddr_un *address, int flags);

bool wire_socket_pair(int sockets[2], struct failure *failure);
