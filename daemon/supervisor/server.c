#include "daemon/supervisor/server.h"

#include "daemon/log/log.h"
#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/clients/acceptor.h"
#include "daemon/supervisor/clients/access.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/devices/monitor.h"
#include "daemon/supervisor/devices/probe.h"
#include "daemon/supervisor/lifecycle/context_close.h"
#include "daemon/supervisor/lifecycle/watchdog.h"
#include "daemon/supervisor/memory/buffer.h"
#include "daemon/supervisor/model/model.h"
#include "daemon/supervisor/model/state_folder.h"
#include "daemon/supervisor/modules/compilation.h"
#include "daemon/supervisor/process/environment.h"
#include "daemon/supervisor/report/metrics.h"
#include "daemon/supervisor/requests/dispatcher.h"
#include "daemon/supervisor/requests/request.h"
#include "daemon/supervisor/room/room.h"
#include "daemon/supervisor/sandbox/sandbox.h"
#include "daemon/supervisor/service_manager.h"
#include "daemon/supervisor/settings.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"
#include "daemon/telemetry/http.h"
#include "proto/transport/spin.h"

#define DRAIN_TIMEOUT_MS 10000

struct server {
    const struct options *options;
    struct model model;
    struct dispatcher dispatcher;
    struct settings settings;
    struct service_manager manager;
    struct acceptor_set acceptors;
    struct probe_set probes;
    struct monitor_set monitors;
    struct http_server *http; /* NULL if no metrics are served */
    uv_signal_t signals[3];
    uv_timer_t drain_timer; /* how long jobs may still run once shutdown has begun */
    uint64_t last_request_ns;
};

/* ---- Stopping ---- */

/* Ends all that keeps the loop running. Work on the thread pool finishes by itself. */
static void close_everything(struct server *server)
{
    struct model *model = &server->model;
    model->services.stopping = true;
    acceptor_close_all(&server->acceptors);
    probe_cancel_all(&server->probes);
    monitor_stop_all(&server->monitors);
    client_close_all(&model->clients);
    buffer_remove_all(&model->tenants);
    room_stop(&model->workers);
    compilation_cancel_all(&model->workers);
    retry_queue_stop(&server->dispatcher.retries);
    http_server_close(server->http);
    server->http = NULL;
    store_close(model->services.store);
    model->services.store = NULL;
    state_folder_stop(model->state_folder);
    worker_table_stop(&model->workers);
    program_table_stop(&model->programs);
    loop_handle_close(&server->drain_timer);
    service_manager_stop(&server->manager);
}

/* Shutdown waits until no worker has a process. */
static void finish_shutdown_if_drained(void *owner)
{
    struct server *server = owner;
    if (!server->model.services.stopping)
        return;
    list_for_each (worker, &server->model.workers.all, struct worker, link) {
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
    list_for_each (worker, &server->model.workers.all, struct worker, link)
        worker_kill(worker, &why);
}

static void begin_shutdown(struct server *server)
{
    log_info("stopping; submitted jobs have %d s to finish", DRAIN_TIMEOUT_MS / 1000);
    service_report_stopping(&server->manager);
    server->model.services.stopping = true;
    acceptor_close_all(&server->acceptors);
    uv_timer_start(&server->drain_timer, stop_waiting_for_jobs, DRAIN_TIMEOUT_MS, 0);
    list_for_each (worker, &server->model.workers.all, struct worker, link)
        worker_drain(worker);
    finish_shutdown_if_drained(server);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = handle->data;
    if (number == SIGHUP)
        settings_reload(&server->settings);
    else if (server->model.services.stopping)
        stop_waiting_for_jobs(&server->drain_timer);
    else
        begin_shutdown(server);
}

/* ---- Starting ---- */

/* Clients wait in the socket's backlog until now, so that all see the same devices. */
static void on_devices_found(void *owner)
{
    struct server *server = owner;
    if (server->model.devices.count == 0)
        log_warning("no driver gave a device, so no job can run");
    monitor_start_all(&server->monitors);
    acceptor_start_all(&server->acceptors);
    if (server->http)
        log_info("metrics at http://%s/metrics", http_server_address(server->http));
    if (server->options->container_socket_path[0])
        log_info("containers connect at %s", server->options->container_socket_path);
    log_info("version %s listening on %s", RELEASE_VERSION, server->options->socket_path);
    service_report_ready(&server->manager);
}

static bool open_metrics(struct server *server, struct failure *failure)
{
    const struct options *options = server->options;
    server->model.services.registry = registry_new();
    if (!server->model.services.registry)
        return fail_no_memory(failure);
    if (!options->metrics_address)
        return true;

    const struct http_handlers handlers = metrics_handlers(&server->model);
    server->http = http_server_open(&server->model.services.loop, options->metrics_address,
                                    &handlers, failure);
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
    return acceptor_open(&server->acceptors, options->socket_path, options->passed_socket,
                         SOCKET_KIND_HOST, failure) &&
           (!options->container_socket_path[0] ||
            acceptor_open(&server->acceptors, options->container_socket_path,
                          options->passed_container_socket, SOCKET_KIND_CONTAINER, failure));
}

static bool server_start(struct server *server, struct failure *failure)
{
    const struct options *options = server->options;
    struct model *model = &server->model;
    struct services *services = &model->services;
    services->config = settings_read(options, failure);
    if (!services->config)
        return false;
    environment_follow(&services->config);
    model->state_folder = state_folder_open(services, &model->tenants, failure);
    if (!model->state_folder)
        return false;
    if (!open_sockets(server, failure))
        return false;
    services->store = store_open(&services->loop, options->state_dir, failure);
    if (!services->store)
        return false;
    model->clients.last_id = store_last_client(services->store);
    return settings_apply_at_start(&server->settings, failure) && open_metrics(server, failure) &&
           probe_start_all(&server->probes, options->use_driver, failure);
}

/* ---- Joining the layers ---- */

static void on_request(void *owner, struct client *client, Xpud__Request *message, int fd)
{
    struct server *server = owner;
    dispatcher_receive(&server->dispatcher, client, message, fd);
    server->last_request_ns = monotonic_ns();
}

static void start_reload(void *owner)
{
    struct server *server = owner;
    settings_reload(&server->settings);
}

static void on_client_closed(struct client *client, bool dropped)
{
    context_close_all(client, dropped);
    program_close_all(client, dropped);
}

static const struct client_events client_events = {
    .request_received = on_request,
    .closed = on_client_closed,
};

static const struct worker_table_events worker_events = {
    .check_due = watchdog_check_workers,
    .process_ended = finish_shutdown_if_drained,
    .move_due = room_advance,
};

static void watch_signals(struct server *server)
{
    const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        uv_signal_init(&server->model.services.loop, &server->signals[i]);
        server->signals[i].data = server;
        uv_signal_start(&server->signals[i], on_signal, numbers[i]);
        /* The handlers stay until the very end, or a second signal would cut the history short. */
        uv_unref((uv_handle_t *)&server->signals[i]);
    }
}

static void server_init(struct server *server)
{
    struct model *model = &server->model;
    struct services *services = &model->services;
    model_init(model, &client_events, &worker_events, server);
    model->start_reload = start_reload;
    dispatcher_init(&server->dispatcher, model);
    service_manager_init(&server->manager, model);
    acceptor_set_init(&server->acceptors, &model->clients);
    server->settings =
        (struct settings){.options = server->options, .model = model, .manager = &server->manager};
    server->probes = (struct probe_set){.services = services,
                                        .devices = &model->devices,
                                        .done = on_devices_found,
                                        .owner = server};
    server->monitors = (struct monitor_set){
        .services = services, .devices = &model->devices, .client_count = &model->clients.count};
    uv_timer_init(&services->loop, &server->drain_timer);
    server->drain_timer.data = server;
    watch_signals(server);
}

static void server_fini(struct server *server)
{
    struct services *services = &server->model.services;
    model_fini(&server->model);
    sandbox_free(services->sandbox);
    environment_follow(NULL);
    config_free(services->config);
    registry_free(services->registry);
    for (size_t i = 0; i < LENGTH(server->signals); i++)
        loop_handle_close(&server->signals[i]);
    uv_run(&services->loop, UV_RUN_DEFAULT);
    uv_loop_close(&services->loop);
    state_folder_free(server->model.state_folder);
}

/* Runs the loop to its end. It stays awake just after a request, since another is likely. */
static void run_loop(struct server *server)
{
    const uint64_t spin_ns = spin_message_ns();
    uv_run_mode mode = UV_RUN_ONCE;
    while (uv_run(&server->model.services.loop, mode))
        mode = monotonic_ns() - server->last_request_ns < spin_ns ? UV_RUN_NOWAIT : UV_RUN_ONCE;
}

bool server_run(const struct options *options, struct failure *failure)
{
    struct server server = {.options = options};
    struct services *services = &server.model.services;
    services->state_dir = options->state_dir;
    services->started_ns = monotonic_ns();
    int error = uv_loop_init(&services->loop);
    if (error)
        return fail(failure, SYSTEM, "cannot start a loop: %s", uv_strerror(error));
    server_init(&server);

    bool started = server_start(&server, failure);
    if (!started)
        close_everything(&server);
    run_loop(&server);
    server_fini(&server);
    return started;
}
