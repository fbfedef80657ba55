/*
 * xpud-worker DRIVER CACHE_DIR: one tenant's use of one device. The supervisor starts it with a
 * socket, and sends the commands that commands.c carries out. Each folder uses only those after it:
 * engine/ decides when jobs start and end, queue/ holds the clients' contexts and queues,
 * resources/ their slabs and modules, and process/ the device and the reports to the supervisor.
 *
 * The main thread owns every object and never waits for the device. Driver calls that may block run
 * on a thread pool.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "daemon/log/log.h"
#include "daemon/worker/commands.h"

static void worker_fini(struct worker_process *worker)
{
    resource_table_fini(&worker->resources);
    map_fini(&worker->engine.contexts);
    worker_device_close(&worker->device);
    queue_set_fini(&worker->engine.queues);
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

    static struct worker_process worker;
    worker.driver_name = argv[1];
    worker.cache_dir = argv[2];
    char threads[16];
    snprintf(threads, sizeof threads, "%d", CALL_POOL_THREADS);
    setenv("UV_THREADPOOL_SIZE", threads, 1);

    struct failure failure;
    int error = uv_loop_init(&worker.loop);
    if (error)
        fail(&failure, SYSTEM, "cannot start a loop: %s", uv_strerror(error));
    else
        worker.supervisor =
            channel_new(&worker.loop, CHILD_SOCKET_FD, &supervisor_channel_ops, &worker, &failure);
    if (!worker.supervisor || !queue_set_init(&worker.engine.queues, &worker.loop,
                                              worker.supervisor, &worker.device, &failure))
        worker_abort(&failure);
    resource_table_init(&worker.resources, &worker.loop, &worker.device, worker.supervisor);
    slab_mover_init(&worker.mover, &worker.resources);

    engine_run(&worker.engine, &worker.resources);
    worker_fini(&worker);
    return EXIT_SUCCESS;
}
