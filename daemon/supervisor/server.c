/* Starting and stopping. */
#include "daemon/supervisor/server.h"

#include <stdlib.h>

#include "daemon/history/store/store.h"
#include "daemon/log/log.h"
#include "daemon/supervisor/clients/acceptor.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/devices/monitor.h"
#include "daemon/supervisor/devices/probe.h"
#include "daemon/supervisor/memory/buffer.h"
#include "daemon/supervisor/model/state_folder.h"
#include "daemon/supervisor/modules/compilation.h"
#include "daemon/supervisor/process/environment.h"
#include "daemon/supervisor/report/metrics.h"
#include "daemon/supervisor/requests/request.h"
#include "daemon/supervisor/settings.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/telemetry/http.h"
#include "daemon/telemetry/registry.h"

#define DRAIN_TIMEOUT_MS 10000

static void close_handle(void *handle)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* Ends all that keeps the loop running. Work on the thread pool finishes by itself. */
static void close_everything(struct server *server)
{
    server->stopping = true;
    acceptor_close_all(server);
    probe_cancel_all(server);
    monitor_stop_all(server);
    while (!list_is_empty(&server->clients))
        client_close(CONTAINER_OF(server->clients.next, struct client, link), NULL);
    buffer_remove_all(server);
    compilation_cancel_all(server);
    request_retry_all(server);
    http_server_close(server->http);
    server->http = NULL;
    store_close(server->store);
    server->store = NULL;
    state_folder_stop(server->state_folder);

    close_handle(&server->retry_timer);
    close_handle(&server->journal_timer);
    close_handle(&server->watchdog_timer);
    close_handle(&server->drain_timer);
    close_handle(&server->service.timer);
}

void server_worker_exited(struct server *server)
{
    if (!server->stopping)
        return;
    list_for_each (worker, &server->workers, struct worker, link) {
        if (worker->child)
            return;
    }
    close_everything(server);
}

static void stop_waiting_for_jobs(uv_timer_t *timer)
{
    struct server *server = timer->data;
    struct failure why;
    fail(&why, SHUTTING_DOWN, "the daemon shut down before the job ended");
    log_warning("stopping the jobs that still run");
    list_for_each (worker, &server->workers, struct worker, link)
        worker_kill(worker, &why);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = handle->data;
    if (number == SIGHUP) {
        settings_reload(server);
        return;
    }
    if (server->stopping) {
        stop_waiting_for_jobs(&server->drain_timer);
        return;
    }
    log_info("stopping; submitted jobs have %d s to finish", DRAIN_TIMEOUT_MS / 1000);
    service_report_stopping(server);
    server->stopping = true;
    acceptor_close_all(server);
    uv_timer_start(&server->drain_timer, stop_waiting_for_jobs, DRAIN_TIMEOUT_MS, 0);
    list_for_each (worker, &server->workers, struct worker, link)
        worker_drain(worker);
    server_worker_exited(server);
}

/* Clients wait in the socket's backlog until now, so that all see the same devices. */
static void on_devices_found(struct server *server)
{
    if (server->device_count == 0)
        log_warning("no driver gave a device, so no job can run");
    monitor_start_all(server);
    acceptor_start_all(server);
    if (server->http)
        log_info("metrics at http://%s/metrics", http_server_address(server->http));
    if (server->options->container_socket_path[0])
        log_info("containers connect at %s", server->options->container_socket_path);
    log_info("version %s listening on %s", RELEASE_VERSION, server->options->socket_path);
    service_report_ready(server);
}

static bool open_metrics(struct server *server, struct failure *failure)
{
    const struct options *options = server->options;
    server->registry = registry_new();
    if (!server->registry)
        return fail_no_memory(failure);
    if (!options->metrics_address)
        return true;

    const struct http_handlers handlers = metrics_handlers(server);
    server->http = http_server_open(&server->loop, options->metrics_address, &handlers, failure);
    if (!server->http && options->metrics_is_default) {
        log_warning("serving no metrics: %s; choose another address with --metrics",
                    failure->message);
        return true;
    }
    return server->http != NULL;
}

static bool open_sockets(struct server *server, struct failure *failure)
{
    const struct options *options = server->options;
    return acceptor_open(server, options->socket_path, options->passed_socket, STANDING_HOST,
                         failure) &&
           (!options->container_socket_path[0] ||
            acceptor_open(server, options->container_socket_path, options->passed_container_socket,
                          STANDING_CONTAINER, failure));
}

static bool start(struct server *server, struct failure *failure)
{
    const struct options *options = server->options;
    server->config = settings_read(options, failure);
    if (!server->config)
        return false;
    environment_follow(&server->config);
    server->state_folder = state_folder_open(server, failure);
    if (!server->state_folder)
        return false;
    if (!open_sockets(server, failure))
        return false;
    server->store = store_open(&server->loop, options->state_dir, failure);
    if (!server->store)
        return false;
    server->last_client_id = store_last_client(server->store);
    return settings_apply_at_start(server, failure) && open_metrics(server, failure) &&
           probe_start_all(server, on_devices_found, failure);
}

static void init_handles(struct server *server)
{
    uv_timer_t *timers[] = {&server->retry_timer, &server->journal_timer, &server->watchdog_timer,
                            &server->drain_timer, &server->service.timer};
    for (size_t i = 0; i < LENGTH(timers); i++) {
        uv_timer_init(&server->loop, timers[i]);
        timers[i]->data = server;
    }
    const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        uv_signal_init(&server->loop, &server->signals[i]);
        server->signals[i].data = server;
        uv_signal_start(&server->signals[i], on_signal, numbers[i]);
        /* They stay until the very end, or a second signal would cut the history short. */
        uv_unref((uv_handle_t *)&server->signals[i]);
    }
}

static void server_fini(struct server *server)
{
    while (!list_is_empty(&server->workers))
        worker_free(CONTAINER_OF(list_shift(&server->workers), struct worker, link));
    while (!list_is_empty(&server->tenants))
        tenant_free(CONTAINER_OF(list_shift(&server->tenants), struct tenant, link));
    for (size_t i = 0; i < server->device_count; i++)
        device_free(server->devices[i]);
    for (size_t i = 0; i < server->missing_driver_count; i++)
        free(server->missing_drivers[i]);
    sandbox_free(server->sandbox);
    environment_follow(NULL);
    config_free(server->config);
    registry_free(server->registry);
    for (size_t i = 0; i < LENGTH(server->signals); i++)
        close_handle(&server->signals[i]);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    state_folder_free(server->state_folder);
}

bool server_run(const struct options *options, struct failure *failure)
{
    struct server server = {.options = options, .started_ns = monotonic_ns()};
    list_init(&server.tenants);
    list_init(&server.workers);
    list_init(&server.acceptors);
    list_init(&server.clients);
    list_init(&server.arrivals);
    list_init(&server.compilations);
    list_init(&server.retries);
    int error = uv_loop_init(&server.loop);
    if (error)
        return fail(failure, SYSTEM, "cannot start a loop: %s", uv_strerror(error));
    init_handles(&server);

    bool started = start(&server, failure);
    if (!started)
        close_everything(&server);
    uv_run(&server.loop, UV_RUN_DEFAULT);
    server_fini(&server);
    return started;
}
