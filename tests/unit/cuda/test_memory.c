/* Slabs, copies and fills on a real GPU. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "tests/unit/cuda/gpu.h"

#define WINDOW_ADDRESS (FIRST_RANGE + 64 * GIB)

static const uint64_t slab_sizes[] = {2 * MIB,       2 * MIB,           6 * MIB, 34 * MIB,
                                      GIB + 2 * MIB, 4 * GIB + 2 * MIB, 2 * MIB};
static const uint64_t ranges[] = {FIRST_RANGE + 2 * MIB, SECOND_RANGE};

/* Reads device memory through a host slab. */
static uint32_t read_word(const struct backend_memory *window, uint64_t address)
{
    gpu_copy(window->address, address, sizeof(uint32_t));
    gpu_finish(gpu.queue);
    return *(uint32_t *)address_to_pointer(window->address);
}

static void assert_holds(const struct backend_memory *window, const struct backend_memory *slab,
                         uint32_t word)
{
    ck_assert_uint_eq(read_word(window, slab->address), word);
    ck_assert_uint_eq(read_word(window, slab->address + slab->size - sizeof word), word);
}

static void send_fd(int socket, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct iovec byte = {"x", 1};
    struct msghdr message = {NULL, 0, &byte, 1, control, sizeof control, 0};
    struct cmsghdr *header = (struct cmsghdr *)control;
    *header = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    ck_assert_int_eq(sendmsg(socket, &message, 0), 1);
}

static int receive_fd(int socket)
{
    int fd;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct iovec byte = {&(char){0}, 1};
    struct msghdr message = {NULL, 0, &byte, 1, control, sizeof control, 0};
    ck_assert_int_eq(recvmsg(socket, &message, 0), 1);
    memcpy(&fd, CMSG_DATA((struct cmsghdr *)control), sizeof fd);
    return fd;
}

static void create_neighbours_and_die(int socket)
{
    gpu_open();
    for (size_t range = 0; range < LENGTH(ranges); range++) {
        uint64_t address = ranges[range];
        for (uint32_t i = 0; i < LENGTH(slab_sizes); address += slab_sizes[i++]) {
            int fd;
            uint32_t word = 100 + i;
            gpu_create(address, slab_sizes[i], &fd);
            ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
            gpu_fill(address, slab_sizes[i], &word, sizeof word);
            gpu_finish(gpu.queue);
            send_fd(socket, fd);
        }
    }
    raise(SIGKILL);
}

START_TEST(neighbouring_slabs_outlive_their_process)
{
    struct failure failure;
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    pid_t child = fork();
    if (child == 0)
        create_neighbours_and_die(ends[1]);
    close(ends[1]);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "the first process failed");

    gpu_open();
    struct backend_memory window = gpu_import(WINDOW_ADDRESS, 2 * MIB, false);
    for (size_t range = 0; range < LENGTH(ranges); range++) {
        struct backend_memory slabs[LENGTH(slab_sizes)];
        int fds[LENGTH(slab_sizes)];
        uint64_t address = ranges[range];
        for (size_t i = 0; i < LENGTH(slabs); address += slab_sizes[i++]) {
            slabs[i] = (struct backend_memory){.address = address, .size = slab_sizes[i]};
            fds[i] = receive_fd(ends[0]);
        }
        for (size_t i = LENGTH(slabs); i-- > 0;) {
            assert_succeeds(xpud_backend.memory_restore(gpu.device, &slabs[i], fds[i], &failure));
            ck_assert_int_eq(close(fds[i]), 0);
        }
        for (uint32_t i = 0; i < LENGTH(slabs); i++) {
            assert_holds(&window, &slabs[i], 100 + i);
            assert_succeeds(xpud_backend.memory_zero(gpu.device, &slabs[i], &failure));
            assert_holds(&window, &slabs[i], 0);
            xpud_backend.memory_release(gpu.device, &slabs[i]);
        }
    }
    gpu_unimport(&window);
    gpu_close();
}
END_TEST

START_TEST(refusals_leave_the_device_usable)
{
    struct failure failure;
    gpu_open();
    int fd;
    struct backend_memory huge = {.address = SECOND_RANGE, .size = 1024 * GIB};
    assert_fails(xpud_backend.memory_create(gpu.device, &huge, &fd, &failure), OUT_OF_MEMORY,
                 "1.00 TiB of device memory");
    struct backend_memory small = {.address = SECOND_RANGE, .size = 2 * MIB};
    fd = memfd_new_sized("not-device-memory", small.size, &failure);
    assert_fails(xpud_backend.memory_restore(gpu.device, &small, fd, &failure), SYSTEM,
                 "cannot import 2.00 MiB");
    close(fd);
    struct backend_memory host = gpu_import(WINDOW_ADDRESS, 2 * MIB, false);
    small.address = WINDOW_ADDRESS + 4 * MIB;
    assert_fails(xpud_backend.memory_create(gpu.device, &small, &fd, &failure), SYSTEM,
                 "something else is mapped there");
    gpu_unimport(&host);

    /* More than the card holds in all, so a release that kept the memory would show. */
    int fds_before = test_count_fds(getpid());
    for (int round = 0; round < 10; round++) {
        small = gpu_create(SECOND_RANGE, round_up(gpu.global_mem_size / 8, 2 * MIB), NULL);
        xpud_backend.memory_release(gpu.device, &small);
    }
    ck_assert_int_eq(test_count_fds(getpid()), fds_before);
    gpu_close();
}
END_TEST

static void *churn(void *address)
{
    struct failure failure;
    for (int round = 0; round < 10; round++) {
        struct backend_memory slab = gpu_create((uintptr_t)address, 2 * MIB, NULL);
        assert_succeeds(xpud_backend.memory_zero(gpu.device, &slab, &failure));
        xpud_backend.memory_release(gpu.device, &slab);
    }
    return NULL;
}

START_TEST(several_threads_make_slabs_at_once)
{
    gpu_open();
    pthread_t threads[4];
    for (size_t i = 0; i < LENGTH(threads); i++) {
        void *address = address_to_pointer(FIRST_RANGE + i * 2 * MIB);
        ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, address), 0);
    }
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
    gpu_close();
}
END_TEST

/* Fills all but the first and last `width` bytes of 1 MiB. `pattern` comes repeated. */
static void check_fill(uint64_t address, const struct backend_memory *window,
                       const uint8_t *pattern, size_t width)
{
    gpu_fill(address, MIB, "", 1);
    gpu_fill(address + width, MIB - 2 * width, pattern, width);
    gpu_copy(window->address, address, MIB);
    for (int job = 0; job < 3; job++)
        gpu_finish(gpu.queue);
    const uint8_t *bytes = address_to_pointer(window->address);
    for (size_t i = 0; i < MIB; i++) {
        if (bytes[i] != (i < width || i >= MIB - width ? 0 : pattern[i % LIMIT_PATTERN_BYTES]))
            ck_abort_msg("byte %zu is wrong after a fill of width %zu", i, width);
    }
}

START_TEST(fills_have_every_width_and_pass_4_gib)
{
    gpu_open();
    struct backend_memory host = gpu_import(WINDOW_ADDRESS, 2 * MIB, false);
    struct backend_memory device = gpu_create(FIRST_RANGE, 4 * GIB + 4 * MIB, NULL);
    struct backend_memory second = gpu_create(SECOND_RANGE, device.size, NULL);
    uint8_t pattern[LIMIT_PATTERN_BYTES];
    for (size_t width = 1; width <= sizeof pattern; width *= 2) {
        for (size_t i = 0; i < sizeof pattern; i++)
            pattern[i] = (uint8_t)(width + i % width);
        check_fill(device.address, &host, pattern, width);
        check_fill(host.address + MIB, &host, pattern, width);

        gpu_fill(device.address, device.size, pattern, width);
        gpu_copy(second.address, device.address, device.size);
        gpu_copy(host.address, second.address + second.size - sizeof pattern, sizeof pattern);
        for (int job = 0; job < 3; job++)
            gpu_finish(gpu.queue);
        ck_assert_mem_eq(address_to_pointer(host.address), pattern, sizeof pattern);
    }
    xpud_backend.memory_release(gpu.device, &device);
    xpud_backend.memory_release(gpu.device, &second);
    gpu_unimport(&host);
    gpu_close();
}
END_TEST

START_TEST(host_copies_have_any_alignment)
{
    gpu_open();
    struct backend_memory from = gpu_import(WINDOW_ADDRESS, 64 * MIB, true);
    struct backend_memory to = gpu_import(WINDOW_ADDRESS + from.size, from.size, false);
    uint8_t *source = address_to_pointer(from.address);
    uint8_t *destination = address_to_pointer(to.address);
    for (size_t i = 0; i < from.size; i++)
        source[i] = (uint8_t)(i % 251 + 1);
    const struct {
        size_t to, from, size;
    } cases[] = {{16, 0, 1}, {16, 32, 40 * MIB + 7}, {1, 2, 3 * MIB + 5}, {32, 8, 4096}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        memset(destination, 0, to.size);
        gpu_copy(to.address + cases[i].to, from.address + cases[i].from, cases[i].size);
        gpu_finish(gpu.queue);
        ck_assert(memcmp(destination + cases[i].to, source + cases[i].from, cases[i].size) == 0);
        ck_assert(!destination[cases[i].to - 1] && !destination[cases[i].to + cases[i].size]);
    }

    struct failure failure;
    Xpud__Copy copy = {.destination = from.address, .source = to.address, .size = 1};
    struct backend_job job = {JOB_KIND_COPY, .copy = &copy};
    assert_fails(xpud_backend.submit(gpu.queue, &job, 1, XPUD__TIMING__TIMING_JOBS, &failure),
                 BAD_POINTER, "read-only");
    gpu_unimport(&from);
    gpu_unimport(&to);
    gpu_close();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda memory");
    gpu_add_test(suite, neighbouring_slabs_outlive_their_process);
    gpu_add_test(suite, refusals_leave_the_device_usable);
    gpu_add_test(suite, several_threads_make_slabs_at_once);
    gpu_add_test(suite, fills_have_every_width_and_pass_4_gib);
    gpu_add_test(suite, host_copies_have_any_alignment);
    return suite;
}
