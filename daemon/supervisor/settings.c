#include "daemon/supervisor/settings.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/history/store/store.h"
#include "daemon/log/log.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/sandbox/sandbox.h"
#include "proto/base/text.h"

struct reload {
    uv_work_t work;
    struct server *server;
    struct config *config;
    struct failure failure;
};

struct config *settings_read(const struct options *options, struct failure *failure)
{
    bool absent =
        options->config_is_default && access(options->config_path, F_OK) < 0 && errno == ENOENT;
    return config_read(absent ? NULL : options->config_path, failure);
}

static void apply_retention(struct server *server)
{
    const struct config *config = server->config;
    struct retention retention = {
        .size_bytes = config->history.size_bytes,
        .jobs_ns = config->history.keep_jobs_ns,
        .summaries_ns = config->history.keep_profiles_ns,
    };
    /* A reload may end after the store has been closed. */
    if (server->store)
        store_set_retention(server->store, &retention);
}

static bool prepare_sandbox(struct server *server, struct failure *failure)
{
    enum sandbox_policy policy = server->config->sandbox;
    if (policy == SANDBOX_OFF)
        fail(failure, UNSUPPORTED, "its configuration turns the sandbox off");
    else if (!(server->sandbox = sandbox_new(server->options, failure)))
        failure_prefix(failure, "the sandbox cannot be set up");
    if (server->sandbox || policy == SANDBOX_REQUIRED)
        return server->sandbox != NULL;
    text_copy(server->no_sandbox, sizeof server->no_sandbox, failure->message);
    log_warning("serving only this user and root, because %s", server->no_sandbox);
    return true;
}

bool settings_apply_at_start(struct server *server, struct failure *failure)
{
    apply_retention(server);
    return prepare_sandbox(server, failure);
}

static void apply(struct server *server, struct config *config)
{
    if (config->sandbox != server->config->sandbox)
        log_warning("a change of the sandbox setting takes a restart");
    list_for_each (tenant, &server->tenants, struct tenant, link)
        tenant_configure(tenant, config);
    config_free(server->config);
    server->config = config;
    apply_retention(server);

    struct failure why;
    list_for_each (client, &server->clients, struct client, link) {
        if (!access_check_connect(server, &client->peer, &why))
            client_close(client, &why);
    }
    server->reload_problem[0] = '\0';
    log_info("reloaded the configuration");
}

static void note_failed_reload(struct server *server, struct failure *failure)
{
    log_error("keeping the old configuration: %s", failure->message);
    failure_prefix(failure, RELOAD_FAILED);
    text_copy(server->reload_problem, sizeof server->reload_problem, failure->message);
}

/* On the thread pool. */
static void read_again(uv_work_t *work)
{
    struct reload *reload = work->data;
    reload->config = settings_read(reload->server->options, &reload->failure);
}

static void on_read_again(uv_work_t *work, UNUSED int status)
{
    struct reload *reload = work->data;
    struct server *server = reload->server;
    if (reload->config)
        apply(server, reload->config);
    else
        note_failed_reload(server, &reload->failure);
    free(reload);
    service_report_reloaded(server);

    bool asked_meanwhile = server->reload_requests > 1;
    server->reload_requests = 0;
    if (asked_meanwhile)
        settings_reload(server);
}

void settings_reload(struct server *server)
{
    if (server->stopping || server->reload_requests++ > 0)
        return;
    struct reload *reload = malloc(sizeof *reload);
    if (!reload) {
        struct failure failure;
        fail_no_memory(&failure);
        note_failed_reload(server, &failure);
        server->reload_requests = 0;
        return;
    }
    *reload = (struct reload){.work.data = reload, .server = server};
    service_report_reloading(server);
    uv_queue_work(&server->loop, &reload->work, read_again, on_read_again);
}
