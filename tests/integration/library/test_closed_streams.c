/* A program whose standard input, output or error is closed gets none of our descriptors there. */
#include "tests/harness/opencl.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#define STREAMS 3

/* A bit for each stream that is closed. */
static const unsigned closings[] = {1, 2, 4, 7};

static int saved[STREAMS];

static void close_streams(unsigned which)
{
    for (int fd = 0; fd < STREAMS; fd++) {
        saved[fd] = -1;
        if (which & 1U << fd) {
            saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STREAMS);
            close(fd);
        }
    }
}

static void assert_still_closed_and_restore(void)
{
    for (int fd = 0; fd < STREAMS; fd++) {
        if (saved[fd] < 0)
            continue;
        ck_assert_msg(fcntl(fd, F_GETFD) < 0, "descriptor %d was taken", fd);
        dup2(saved[fd], fd);
        close(saved[fd]);
    }
}

START_TEST(libxpud_leaves_them_closed)
{
    struct session session;
    int fd;
    close_streams(closings[_i]);
    session_open(&session, &shared_daemon);
    assert_ok(xpud_queue_get_fd(session.queue, &fd));
    session_assert_marked(&session, session_make_marked(&session, 3), 3);
    assert_still_closed_and_restore();
    session_close(&session);
}
END_TEST

START_TEST(the_opencl_platform_leaves_them_closed)
{
    struct opencl opencl;
    close_streams(7);
    opencl_open(&opencl, &shared_daemon);
    assert_cl(clEnqueueMarkerWithWaitList(opencl.queue, 0, NULL, NULL));
    assert_cl(clFinish(opencl.queue));
    assert_still_closed_and_restore();
    opencl_close(&opencl);
}
END_TEST

static atomic_bool is_done;
static atomic_int prints_that_landed;

static void *keep_printing(UNUSED void *data)
{
    while (!is_done)
        prints_that_landed += write(STDOUT_FILENO, "garbage!", 8) > 0;
    return NULL;
}

START_TEST(a_thread_that_keeps_printing_reaches_no_slab_and_no_module)
{
    pthread_t printer;
    close_streams(2);
    ck_assert_int_eq(pthread_create(&printer, NULL, keep_printing, NULL), 0);
    for (int i = 0; i < 100; i++) {
        struct session session;
        session_open(&session, &shared_daemon);
        session_alloc_publishable(&session, XPUD_MEMORY_SHARED, 8);
        session_close(&session);
    }
    is_done = true;
    pthread_join(printer, NULL);
    assert_still_closed_and_restore();
    ck_assert_int_eq(prints_that_landed, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("closed_streams");
    TCase *tcase = session_case(suite, "closed_streams");
    tcase_add_loop_test(tcase, libxpud_leaves_them_closed, 0, LENGTH(closings));
    tcase_add_test(tcase, the_opencl_platform_leaves_them_closed);
    tcase_add_test(tcase, a_thread_that_keeps_printing_reaches_no_slab_and_no_module);
    return suite;
}
