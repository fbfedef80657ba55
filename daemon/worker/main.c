/* xpud-worker DRIVER CACHE_DIR: started by the supervisor, with its socket. See worker.h. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "daemon/log/log.h"
#include "daemon/worker/commands.h"
#include "daemon/worker/engine/engine.h"
#include "daemon/worker/resources/resource.h"

static void worker_fini(struct worker *worker)
{
    waker_fini(&worker->waker);
    resource_destroy_all(worker);
    map_fini(&worker->contexts);
    worker->backend->device_close(worker->device);
    journal_writer_fini(&worker->journal);
    printer_fini(&worker->printer);
    message_free(worker->start);
    channel_free(worker->supervisor);
    uv_run(&worker->loop, UV_RUN_DEFAULT);
    uv_loop_close(&worker->loop);
}

int main(int argc, char **argv)
{
    if (argc != 3 || fcntl(CHILD_SOCKET_FD, F_SETFD, FD_CLOEXEC) < 0) {
        log_error("only xpud starts this program");
        return 2;
    }
    /* A thread that is stuck in a driver would not notice the socket's end. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    static struct worker worker;
    worker.driver_name = argv[1];
    worker.cache_dir = argv[2];
    for (size_t i = 0; i < QUEUE_LIST_COUNT; i++)
        list_init(&worker.active_queues[i]);
    waker_init(&worker.waker);
    for (size_t i = 0; i < LINE_COUNT; i++) {
        list_init(&worker.lines[i].waiting);
        list_init(&worker.lines[i].running);
    }
    char threads[16];
    snprintf(threads, sizeof threads, "%d", LINE_COUNT * ERRANDS_PER_LINE);
    setenv("UV_THREADPOOL_SIZE", threads, 1);

    struct failure failure;
    int error = uv_loop_init(&worker.loop);
    if (error)
        fail(&failure, SYSTEM, "cannot start a loop: %s", uv_strerror(error));
    else
        worker.supervisor =
            channel_new(&worker.loop, CHILD_SOCKET_FD, &supervisor_channel_ops, &worker, &failure);
    if (!worker.supervisor || !printer_init(&worker.printer, &failure))
        worker_abort(&failure);

    engine_run(&worker);
    worker_fini(&worker);
    return EXIT_SUCCESS;
}
