/* System calls and streams on memory that is on the device. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/integration/migration/program.h"

#define NOBODY 65534

/* The part of a block that goes through a call. It has a chunk's end in it. */
#define FIRST_WORD (CHUNK_BYTES / 4 - 3)

/* What a program that is built with _FORTIFY_SOURCE calls. */
ssize_t checked_read(int fd, void *buffer, size_t size, size_t room) __asm__("__read_chk");
size_t checked_fread(void *buffer, size_t room, size_t size, size_t count,
                     FILE *stream) __asm__("__fread_chk");

enum io_call {
    CALL_PLAIN,
    CALL_AT_OFFSET,
    CALL_VECTOR,
    CALL_VECTOR_AT_OFFSET,
    CALL_VECTOR_WITH_FLAGS,
    CALL_CHECKED,
    CALL_STREAM,
    CALL_STREAM_UNLOCKED,
    CALL_STREAM_CHECKED,
    CALL_SOCKET,
    CALL_SOCKET_WITH_ADDRESS,
    CALL_MESSAGE,
    CALL_MESSAGES,
    CALL_COUNT,
};

static ssize_t use_stream(enum io_call call, bool is_input, int fd, char *buffer, size_t size)
{
    FILE *stream = fdopen(dup(fd), is_input ? "r" : "w");
    size_t done;
    if (call == CALL_STREAM_UNLOCKED)
        done = is_input ? (fread_unlocked)(buffer, 4, size / 4, stream)
                        : (fwrite_unlocked)(buffer, 4, size / 4, stream);
    else if (call == CALL_STREAM_CHECKED && is_input)
        done = checked_fread(buffer, size, 4, size / 4, stream);
    else
        done = is_input ? fread(buffer, 4, size / 4, stream) : fwrite(buffer, 4, size / 4, stream);
    ck_assert_int_eq(fclose(stream), 0);
    return (ssize_t)(4 * done);
}

static ssize_t transfer(enum io_call call, bool is_input, int fd, char *buffer, size_t size)
{
    struct iovec parts[2] = {{buffer, 5}, {buffer + 5, size - 5}};
    struct mmsghdr one = {.msg_hdr = {.msg_iov = parts, .msg_iovlen = 2}};
    switch (call) {
    case CALL_PLAIN:
        return is_input ? read(fd, buffer, size) : write(fd, buffer, size);
    case CALL_AT_OFFSET:
        return is_input ? pread64(fd, buffer, size, 0) : pwrite64(fd, buffer, size, 0);
    case CALL_VECTOR:
        return is_input ? readv(fd, parts, 2) : writev(fd, parts, 2);
    case CALL_VECTOR_AT_OFFSET:
        return is_input ? preadv(fd, parts, 2, 0) : pwritev(fd, parts, 2, 0);
    case CALL_VECTOR_WITH_FLAGS:
        return is_input ? preadv2(fd, parts, 2, 0, 0) : pwritev2(fd, parts, 2, 0, 0);
    case CALL_CHECKED:
        return is_input ? checked_read(fd, buffer, size, size) : write(fd, buffer, size);
    case CALL_SOCKET:
        return is_input ? recv(fd, buffer, size, 0) : send(fd, buffer, size, 0);
    case CALL_SOCKET_WITH_ADDRESS:
        return is_input ? recvfrom(fd, buffer, size, 0, NULL, NULL)
                        : sendto(fd, buffer, size, 0, NULL, 0);
    case CALL_MESSAGE:
        return is_input ? recvmsg(fd, &one.msg_hdr, 0) : sendmsg(fd, &one.msg_hdr, 0);
    case CALL_MESSAGES:
        ck_assert_int_eq(is_input ? recvmmsg(fd, &one, 1, 0, NULL) : sendmmsg(fd, &one, 1, 0), 1);
        return one.msg_len;
    default:
        return use_stream(call, is_input, fd, buffer, size);
    }
}

/* Moves words from one block to the same place in another, through a file or a socket. */
static void pass_words(enum io_call call, uint32_t *from, uint32_t *to, size_t size)
{
    int ends[2];
    if (call >= CALL_SOCKET) {
        ck_assert_int_eq(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), 0);
    } else {
        ends[0] = memfd_create("words", 0);
        ends[1] = dup(ends[0]);
    }
    ck_assert(!is_on_host(from + FIRST_WORD) && !is_on_host(to + FIRST_WORD));
    ck_assert_int_eq(transfer(call, false, ends[0], (char *)(from + FIRST_WORD), size), size);
    lseek(ends[1], 0, SEEK_SET);
    /* There is room for more, which must keep its bytes. */
    ck_assert_int_eq(transfer(call, true, ends[1], (char *)(to + FIRST_WORD), size + 40), size);
    close(ends[0]);
    close(ends[1]);
}

START_TEST(every_call_takes_memory_that_is_on_the_device)
{
    const size_t sizes[] = {_i >= CALL_SOCKET ? 40000 : 2 * CHUNK_BYTES, 24};
    uint32_t *from = block_new_on_device(MIB);
    uint32_t *to = block_new(MIB);
    uid_t user = geteuid();
    for (uint32_t round = 0; round < LENGTH(sizes); round++) {
        memset(to, 0, MIB);
        launch_increment(&main_queue, from, MIB, NULL);
        queue_wait(&main_queue);
        ck_assert_int_eq(seteuid(user == 0 ? NOBODY : user), 0);
        pass_words(_i, from, to, sizes[round]);
        ck_assert_int_eq(seteuid(user), 0);

        launch_increment(&main_queue, to, MIB, NULL);
        queue_wait(&main_queue);
        assert_counts(to + FIRST_WORD, sizes[round], FIRST_WORD + round + 3);
        ck_assert_uint_eq(to[FIRST_WORD - 1], 1);
        ck_assert_uint_eq(to[FIRST_WORD + sizes[round] / 4], 1);
    }
}
END_TEST

START_TEST(random_bytes_reach_memory_that_is_on_the_device)
{
    uint32_t *words = block_new_on_device(MIB);
    ck_assert_int_eq(getrandom(words, 16, 0), 16);
    ck_assert(words[0] != 1 || words[1] != 2 || words[2] != 3 || words[3] != 4);
    ck_assert_uint_eq(words[4], 5);
}
END_TEST

struct stream_end {
    int fd;
    uint32_t *words;
    ssize_t result;
};

static void *receive_all(void *data)
{
    struct stream_end *end = data;
    end->result = recv(end->fd, end->words, BLOCK_BYTES, MSG_WAITALL);
    return NULL;
}

static void *send_all(void *data)
{
    struct stream_end *end = data;
    end->result = write(end->fd, end->words, BLOCK_BYTES);
    return NULL;
}

/* Each thread makes one call, which cannot end before this thread has passed on all its bytes. */
START_TEST(launches_in_the_middle_of_a_call_do_not_disturb_it)
{
    static char piece[64 << 10];
    int out[2];
    int in[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, out), 0);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, in), 0);
    uint32_t *others = block_new(MIB);
    struct stream_end sender = {out[0], block_new_on_device(BLOCK_BYTES), 0};
    struct stream_end receiver = {in[1], block_new(BLOCK_BYTES), 0};
    pthread_t threads[2];
    ck_assert_int_eq(pthread_create(&threads[0], NULL, send_all, &sender), 0);
    ck_assert_int_eq(pthread_create(&threads[1], NULL, receive_all, &receiver), 0);
    for (size_t done = 0; done < BLOCK_BYTES; done += sizeof piece) {
        ck_assert_int_eq(recv(out[1], piece, sizeof piece, MSG_WAITALL), sizeof piece);
        launch_increment(&main_queue, others, 256, NULL);
        ck_assert_int_eq(write(in[0], piece, sizeof piece), sizeof piece);
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    for (int i = 0; i < 2; i++) {
        close(out[i]);
        close(in[i]);
    }
    ck_assert_int_eq(sender.result, BLOCK_BYTES);
    ck_assert_int_eq(receiver.result, BLOCK_BYTES);
    launch_increment(&main_queue, receiver.words, BLOCK_BYTES, NULL);
    queue_wait(&main_queue);
    assert_counts(receiver.words, BLOCK_BYTES, 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("io");
    TCase *tcase = program_case(suite, "io");
    tcase_add_loop_test(tcase, every_call_takes_memory_that_is_on_the_device, 0, CALL_COUNT);
    tcase_add_test(tcase, random_bytes_reach_memory_that_is_on_the_device);
    tcase_add_test(tcase, launches_in_the_middle_of_a_call_do_not_disturb_it);
    return suite;
}
