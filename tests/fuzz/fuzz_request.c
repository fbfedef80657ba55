/*
 * A packet through wire_receive, as a Request. The first byte says how it is sent, and the rest is
 * the message.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/transport/wire.h"
#include "tests/fuzz/fuzz.h"

enum {
    DESCRIPTOR_COUNT_MASK = 3,
    SPILLED = 1 << 2,
    SPILLS_ALLOWED = 1 << 3,
    NOT_SEALED = 1 << 4,
};

#define SPILL_LIMIT_BYTES 256

static void send_input(int socket, uint8_t how, const uint8_t *data, size_t size)
{
    struct failure failure;
    struct packet packet = {.data = (uint8_t *)data, .size = size};
    while (packet.fds.count < (how & DESCRIPTOR_COUNT_MASK))
        packet.fds.fds[packet.fds.count++] = memfd_new("passed", &failure);
    uint8_t spill_mark = 0;
    if (how & SPILLED) {
        int fd = memfd_new("spilled", &failure);
        require(fd >= 0 && file_write_fd(fd, data, size, &failure));
        require(how & NOT_SEALED || memfd_seal_content(fd, &failure));
        packet.fds.fds[packet.fds.count++] = fd;
        packet.data = &spill_mark;
        packet.size = sizeof spill_mark;
    }
    require(wire_send_packet(socket, &packet, &failure) == WIRE_OK);
    fd_list_close(&packet.fds);
}

static struct blob pack(const Xpud__Request *request)
{
    struct blob packed = {.size = xpud__request__get_packed_size(request)};
    packed.data = malloc(packed.size + 1);
    require(packed.data && xpud__request__pack(request, packed.data) == packed.size);
    return packed;
}

/* Handlers use the body that the case names, and its strings, without looking for NULL. */
static void check_body(const Xpud__Request *request)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(&xpud__request__descriptor, request->body_case);
    const ProtobufCMessage *body = (const ProtobufCMessage *)request->hello;
    require(field && body && body->descriptor == field->descriptor);
    for (unsigned i = 0; i < body->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *member = &body->descriptor->fields[i];
        if (member->type == PROTOBUF_C_TYPE_STRING && member->label != PROTOBUF_C_LABEL_REPEATED)
            require(*(char *const *)((const char *)body + member->offset));
    }
}

static void check_round_trip(const Xpud__Request *request)
{
    struct blob first = pack(request);
    Xpud__Request *again = message_unpack(&xpud__request__descriptor, first.data, first.size);
    require(again && again->id == request->id && again->body_case == request->body_case);
    struct blob second = pack(again);
    require(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    message_free(again);
    blob_fini(&first);
    blob_fini(&second);
}

static void receive(int socket, uint8_t how, size_t size)
{
    const struct wire_format format = {&xpud__request__descriptor,
                                       how & SPILLS_ALLOWED ? SPILL_LIMIT_BYTES : 0};
    struct failure failure = FUZZ_NO_FAILURE;
    struct fd_list fds;
    void *message;
    enum wire_result result = wire_receive(socket, &format, &message, &fds, &failure);
    if (result != WIRE_OK) {
        require(!message && fds.count == 0);
        if (result == WIRE_FAILED)
            fuzz_check_refusal(&failure);
        else
            require(result == WIRE_CLOSED && size == 0);
        return;
    }
    if (how & SPILLED)
        require(how & SPILLS_ALLOWED && !(how & NOT_SEALED) && size <= SPILL_LIMIT_BYTES);
    require(size <= LIMIT_PACKET_BYTES && fds.count == (how & DESCRIPTOR_COUNT_MASK));
    for (size_t i = 0; i < fds.count; i++)
        require(fcntl(fds.fds[i], F_GETFD) == FD_CLOEXEC);

    const Xpud__Request *request = message;
    if (request->body_case != XPUD__REQUEST__BODY__NOT_SET)
        check_body(request);
    check_round_trip(request);
    message_free(message);
    fd_list_close(&fds);
}

/* A descriptor that is left open has one of the lowest numbers that were free. */
static int count_open_after(int fd)
{
    int count = 0;
    for (int i = 1; i <= 2 * LIMIT_PACKET_FDS; i++)
        count += fcntl(fd + i, F_GETFD) >= 0;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || size > 2 * LIMIT_PACKET_BYTES)
        return 0;
    struct failure failure;
    int sockets[2];
    require(wire_socket_pair(sockets, &failure));
    int open_before = count_open_after(sockets[1]);
    send_input(sockets[0], data[0], data + 1, size - 1);
    receive(sockets[1], data[0], size - 1);
    require(count_open_after(sockets[1]) == open_before);
    close(sockets[0]);
    close(sockets[1]);
    return 0;
}
