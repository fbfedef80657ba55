#include "proto/transport/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "proto/base/file.h"
#include "proto/base/standard_fds.h"
#include "proto/base/util.h"

union control_buffer {
    struct cmsghdr alignment;
    char bytes[CMSG_SPACE(sizeof(int) * LIMIT_PACKET_FDS)];
};

void fd_list_close(struct fd_list *list)
{
    while (list->count > 0)
        close_fd(&list->fds[--list->count]);
}

int fd_list_take(struct fd_list *list, size_t index)
{
    return index < list->count ? take_fd(&list->fds[index]) : -1;
}

static bool pack(struct packet *packet, const ProtobufCMessage *message, struct failure *failure)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    bool spills = size > LIMIT_PACKET_BYTES;
    packet->size = spills ? 1 : size;
    packet->data = calloc(1, MAX(packet->size, 1));
    if (!packet->data)
        return fail_no_memory(failure);
    if (!spills) {
        protobuf_c_message_pack(message, packet->data);
        return true;
    }
    int fd = memfd_from_message("xpud-message", message, failure);
    if (fd >= 0)
        packet->fds.fds[packet->fds.count++] = fd;
    return fd >= 0;
}

bool packet_init(struct packet *packet, const ProtobufCMessage *message, const int *fds,
                 size_t fd_count, struct failure *failure)
{
    *packet = (struct packet){0};
    bool ok = true;
    for (size_t i = 0; ok && i < fd_count; i++) {
        int copy = fcntl(fds[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        packet->fds.fds[packet->fds.count++] = copy;
        ok = copy >= 0 || fail_errno(failure, "cannot pass a descriptor");
    }
    if (ok && pack(packet, message, failure))
        return true;
    packet_fini(packet);
    return false;
}

void packet_fini(struct packet *packet)
{
    fd_list_close(&packet->fds);
    free(packet->data);
    packet->data = NULL;
}

enum wire_result wire_send_packet(int socket, const struct packet *packet, struct failure *failure)
{
    union control_buffer control = {0};
    struct iovec part = {packet->data, packet->size};
    struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
    if (packet->fds.count > 0) {
        size_t size = packet->fds.count * sizeof(int);
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(size);
        control.alignment.cmsg_level = SOL_SOCKET;
        control.alignment.cmsg_type = SCM_RIGHTS;
        control.alignment.cmsg_len = CMSG_LEN(size);
        memcpy(control.bytes + CMSG_LEN(0), packet->fds.fds, size);
    }

    if (TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) >= 0)
        return WIRE_OK;
    if (errno == EAGAIN)
        return WIRE_AGAIN;
    if (errno == EPIPE || errno == ECONNRESET)
        return WIRE_CLOSED;
    fail_errno(failure, "cannot send a message");
    return WIRE_FAILED;
}

enum wire_result wire_send(int socket, const ProtobufCMessage *message, const int *fds,
                           size_t fd_count, struct failure *failure)
{
    struct packet packet = {0};
    for (size_t i = 0; i < fd_count; i++)
        packet.fds.fds[packet.fds.count++] = fds[i];
    enum wire_result result =
        pack(&packet, message, failure) ? wire_send_packet(socket, &packet, failure) : WIRE_FAILED;
    for (size_t i = 0; i < fd_count; i++)
        packet.fds.fds[i] = -1; /* these stay the caller's */
    packet_fini(&packet);
    return result;
}

/* False if a descriptor had to be moved, and there was no room for that. */
static bool collect_fds(struct msghdr *header, struct fd_list *fds)
{
    for (struct cmsghdr *item = CMSG_FIRSTHDR(header); item; item = CMSG_NXTHDR(header, item)) {
        if (item->cmsg_level != SOL_SOCKET || item->cmsg_type != SCM_RIGHTS)
            continue;
        size_t count = (item->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(&fds->fds[fds->count], CMSG_DATA(item), count * sizeof(int));
        fds->count += count;
    }
    bool complete = true;
    for (size_t i = 0; i < fds->count; i++) {
        fds->fds[i] = fd_move_above_standard(fds->fds[i]);
        complete = complete && fds->fds[i] >= 0;
    }
    return complete;
}

/* Even a packet that is refused may have brought descriptors, which the caller closes. */
static enum wire_result receive_packet(int socket, struct packet *packet, struct failure *failure)
{
    union control_buffer control;
    struct iovec part = {packet->data, LIMIT_PACKET_BYTES};
    struct msghdr header = {
        .msg_iov = &part,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    /* A peer that closed with packets unread causes one ECONNRESET, before its last packets. */
    if (size < 0 && errno == ECONNRESET)
        size = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC));
    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return errno == EAGAIN ? WIRE_AGAIN : WIRE_CLOSED;

    if (size < 0) {
        fail_errno(failure, "cannot receive a message");
        return WIRE_FAILED;
    }
    bool has_all_fds = collect_fds(&header, &packet->fds) && !(header.msg_flags & MSG_CTRUNC);
    packet->size = (size_t)size;
    if (header.msg_flags & MSG_TRUNC)
        fail(failure, LIMIT, "a packet is over the limit of %u bytes", LIMIT_PACKET_BYTES);
    else if (!has_all_fds)
        fail(failure, LIMIT, "a packet has over %d descriptors, or this process can open no more",
             LIMIT_PACKET_FDS);
    else
        return size == 0 ? WIRE_CLOSED : WIRE_OK;
    return WIRE_FAILED;
}

static void *unpack(struct packet *packet, const struct wire_format *format,
                    struct failure *failure)
{
    void *message = NULL;
    if (packet->size == 1 && packet->data[0] == 0 && packet->fds.count > 0 && format->spill_limit) {
        int fd = packet->fds.fds[--packet->fds.count];
        if (memfd_check_content(fd, format->spill_limit, failure))
            message = file_read_message(fd, format->type, format->spill_limit, failure);
        if (!message)
            failure_prefix(failure, "a spilled message");
        close(fd);
        return message;
    }
    message = message_unpack(format->type, packet->data, packet->size);
    if (!message && errno == ENOMEM)
        fail_no_memory(failure);
    else if (!message)
        fail(failure, PROTOCOL, "a packet is not a valid %s", format->type->name);
    return message;
}

enum wire_result wire_receive_with(int socket, uint8_t scratch[LIMIT_PACKET_BYTES],
                                   const struct wire_format *format, void **message,
                                   struct fd_list *fds, struct failure *failure)
{
    *message = NULL;
    fds->count = 0;
    struct packet packet = {.data = scratch};
    enum wire_result result = receive_packet(socket, &packet, failure);
    if (result == WIRE_OK && !(*message = unpack(&packet, format, failure)))
        result = WIRE_FAILED;
    if (result == WIRE_OK)
        *fds = packet.fds;
    else
        fd_list_close(&packet.fds);
    return result;
}

enum wire_result wire_receive(int socket, const struct wire_format *format, void **message,
                              struct fd_list *fds, struct failure *failure)
{
    *message = NULL;
    fds->count = 0;
    /* Placeholders must not be held while waiting, so the wait comes first. */
    bool needs_placeholders = !standard_fds_are_open();
    if (needs_placeholders && TEMP_FAILURE_RETRY(recv(socket, &(char){0}, 1, MSG_PEEK)) < 0 &&
        errno == EAGAIN)
        return WIRE_AGAIN;
    uint8_t *scratch = malloc(LIMIT_PACKET_BYTES);
    if (!scratch) {
        fail_no_memory(failure);
        return WIRE_FAILED;
    }
    struct placeholders placeholders = {0};
    if (needs_placeholders)
        placeholders = placeholders_open();
    enum wire_result result = wire_receive_with(socket, scratch, format, message, fds, failure);
    placeholders_close(&placeholders);
    free(scratch);
    return result;
}

bool wire_address(const char *path, struct sockaddr_un *address, struct failure *failure)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof address->sun_path)
        return fail(failure, INVALID_ARGUMENT,
                    "a socket's path has 1 to %zu bytes, but '%s' has %zu",
                    sizeof address->sun_path - 1, path, length);
    memcpy(address->sun_path, path, length + 1);
    return true;
}

int wire_connect(const struct sockaddr_un *address, int flags)
{
    int fd = fd_move_above_standard(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
    if (fd >= 0 &&
        TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)address, sizeof *address)) < 0) {
        int error = errno;
        close_fd(&fd);
        errno = error;
    }
    return fd;
}

bool wire_socket_pair(int sockets[2], struct failure *failure)
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 ||
           fail_errno(failure, "cannot make a socket pair");
}
