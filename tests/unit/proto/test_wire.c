/* Messages and descriptors over a socket. Each test also fails if it leaves a descriptor open. */
#include "tests/support/test.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "proto/base/file.h"
#include "proto/base/util.h"
#include "proto/transport/wire.h"

static int sockets[2];
static struct failure failure;
static void *received;
static struct fd_list fds;

static void set_up(void)
{
    assert_succeeds(wire_socket_pair(sockets, &failure));
}

static void tear_down(void)
{
    message_free(received);
    fd_list_close(&fds);
    close_fd(&sockets[0]);
    close_fd(&sockets[1]);
}

/* Sends a message with a text of that length, and one descriptor. */
static void send_text(size_t length)
{
    Xpud__Failure message = XPUD__FAILURE__INIT;
    message.message = calloc(1, length + 1);
    memset(message.message, 'x', length);
    assert_succeeds(wire_send(sockets[0], &message.base, sockets, 1, &failure) == WIRE_OK);
    free(message.message);
}

static enum wire_result receive(size_t spill_limit)
{
    const struct wire_format format = {&xpud__failure__descriptor, spill_limit};
    return wire_receive(sockets[1], &format, &received, &fds, &failure);
}

static const size_t lengths[] = {1, LIMIT_PACKET_BYTES - 4, LIMIT_PACKET_BYTES - 3, 1 << 20};

START_TEST(a_message_of_any_size_arrives_with_its_descriptor)
{
    send_text(lengths[_i]);
    assert_succeeds(receive(2 << 20) == WIRE_OK);
    ck_assert_uint_eq(strlen(((Xpud__Failure *)received)->message), lengths[_i]);
    ck_assert_uint_eq(fds.count, 1);
}
END_TEST

START_TEST(a_spilled_message_obeys_the_receivers_limit)
{
    send_text(1 << 20);
    assert_fails(receive(1 << 19) != WIRE_FAILED, LIMIT, "spilled");
    send_text(1 << 20);
    assert_fails(receive(0) != WIRE_FAILED, PROTOCOL, "not a valid");
}
END_TEST

START_TEST(too_many_descriptors_are_all_closed)
{
    enum {
        COUNT = LIMIT_PACKET_FDS + 2
    };
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(COUNT * sizeof(int))];
    } control = {.header = {CMSG_LEN(COUNT * sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    for (int i = 0; i < COUNT; i++)
        memcpy(control.bytes + CMSG_LEN(0) + i * sizeof(int), &sockets[0], sizeof(int));
    struct iovec part = {"\x08\x01", 2};
    struct msghdr header = {.msg_iov = &part,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ck_assert_int_eq(sendmsg(sockets[0], &header, 0), 2);
    assert_fails(receive(0) != WIRE_FAILED, LIMIT, "descriptors");
}
END_TEST

START_TEST(final_messages_survive_a_close_with_unread_packets)
{
    ck_assert_int_eq(send(sockets[1], "x", 1, 0), 1);
    ck_assert_int_eq(send(sockets[0], "\x08\x01", 2, 0), 2);
    close_fd(&sockets[0]);
    assert_succeeds(receive(0) == WIRE_OK);
    message_free(received);
    ck_assert_int_eq(receive(0), WIRE_CLOSED);
}
END_TEST

/* Field 0, spelt in two bytes, which protobuf-c reads but then packs in a form that it refuses. */
START_TEST(unknown_fields_are_dropped_at_every_depth)
{
    /* Reply {id 7, field 0, devices {field 0, devices {index 3, field 0}}} */
    static const char packet[] = "\x08\x07\x80\x00\x01"
                                 "\x22\x0a\x80\x00\x01"
                                 "\x0a\x05\x08\x03\x80\x00\x01";
    static const char known[] = "\x08\x07\x22\x04\x0a\x02\x08\x03";
    const struct wire_format format = {.type = &xpud__reply__descriptor};
    ck_assert_int_gt(send(sockets[0], packet, sizeof packet - 1, 0), 0);
    assert_succeeds(wire_receive(sockets[1], &format, &received, &fds, &failure) == WIRE_OK);

    uint8_t packed[sizeof packet];
    ck_assert_uint_eq(protobuf_c_message_pack(received, packed), sizeof known - 1);
    ck_assert_mem_eq(packed, known, sizeof known - 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("wire");
    TCase *tcase = test_case(suite, "wire");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, a_message_of_any_size_arrives_with_its_descriptor, 0,
                        LENGTH(lengths));
    tcase_add_test(tcase, a_spilled_message_obeys_the_receivers_limit);
    tcase_add_test(tcase, too_many_descriptors_are_all_closed);
    tcase_add_test(tcase, final_messages_survive_a_close_with_unread_packets);
    tcase_add_test(tcase, unknown_fields_are_dropped_at_every_depth);
    return suite;
}
