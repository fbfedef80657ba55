#include "daemon/supervisor/settings.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/history/store/store.h"
#include "daemon/log/log.h"
#include "daemon/supervisor/clients/access.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/modules/spare_compiler.h"
#include "daemon/supervisor/sandbox/sandbox.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "proto/base/text.h"

struct reload {
    uv_work_t work;
    struct settings *settings;
    struct config *config;
    struct failure failure;
};

struct config *settings_read(const struct options *options, struct failure *failure)
{
    bool absent =
        options->config_is_default && access(options->config_path, F_OK) < 0 && errno == ENOENT;
    return config_read(absent ? NULL : options->config_path, failure);
}

static void apply_retention(struct model *model)
{
    const struct config *config = model->services.config;
    struct retention retention = {
        .size_bytes = config->history.size_bytes,
        .jobs_ns = config->history.keep_jobs_ns,
        .summaries_ns = config->history.keep_profiles_ns,
    };
    /* A reload may end after the store has been closed. */
    if (model->services.store)
        store_set_retention(model->services.store, &retention);
}

static bool prepare_sandbox(struct model *model, const struct options *options,
                            struct failure *failure)
{
    const struct sandbox_hidden_paths hidden = {
        .state_dir = options->state_dir,
        .socket = options->socket_path,
        .container_socket = options->container_socket_path,
        .config = options->config_path,
    };
    enum sandbox_policy policy = model->services.config->sandbox;
    if (policy == SANDBOX_OFF)
        fail(failure, UNSUPPORTED, "its configuration turns the sandbox off");
    else if (!(model->services.sandbox = sandbox_new(&hidden, failure)))
        failure_prefix(failure, "the sandbox cannot be set up");
    if (model->services.sandbox || policy == SANDBOX_REQUIRED)
        return model->services.sandbox != NULL;
    text_copy(model->services.no_sandbox, sizeof model->services.no_sandbox, failure->message);
    log_warning("serving only this user and root, because %s", model->services.no_sandbox);
    return true;
}

bool settings_apply_at_start(struct settings *settings, struct failure *failure)
{
    apply_retention(settings->model);
    return prepare_sandbox(settings->model, settings->options, failure);
}

static void apply(struct model *model, struct config *config)
{
    if (config->sandbox != model->services.config->sandbox)
        log_warning("a change of the sandbox setting takes a restart");
    list_for_each (tenant, &model->tenants.all, struct tenant, link)
        tenant_configure(tenant, config);
    config_free(model->services.config);
    model->services.config = config;
    apply_retention(model);

    struct failure why;
    list_for_each (client, &model->clients.all, struct client, link) {
        if (!access_check_connect(&model->services, &client->peer, &why))
            client_close(client, &why);
    }
    spare_compiler_end_all(&model->workers);
    model->reload_problem[0] = '\0';
    log_info("reloaded the configuration");
}

static void note_failed_reload(struct model *model, struct failure *failure)
{
    log_error("keeping the old configuration: %s", failure->message);
    failure_prefix(failure, RELOAD_FAILED);
    text_copy(model->reload_problem, sizeof model->reload_problem, failure->message);
}

/* Reads the configuration, on the thread pool. */
static void read_again(uv_work_t *work)
{
    struct reload *reload = work->data;
    reload->config = settings_read(reload->settings->options, &reload->failure);
}

static void on_read_again(uv_work_t *work, UNUSED int status)
{
    struct reload *reload = work->data;
    struct settings *settings = reload->settings;
    if (reload->config)
        apply(settings->model, reload->config);
    else
        note_failed_reload(settings->model, &reload->failure);
    free(reload);
    service_report_reloaded(settings->manager);

    bool asked_meanwhile = settings->reload_requests > 1;
    settings->reload_requests = 0;
    if (asked_meanwhile)
        settings_reload(settings);
}

void settings_reload(struct settings *settings)
{
    if (settings->model->services.stopping || settings->reload_requests++ > 0)
        return;
    struct reload *reload = malloc(sizeof *reload);
    if (!reload) {
        struct failure failure;
        fail_no_memory(&failure);
        note_failed_reload(settings->model, &failure);
        settings->reload_requests = 0;
        return;
    }
    *reload = (struct reload){.work.data = reload, .settings = settings};
    service_report_reloading(settings->manager);
    uv_queue_work(&settings->model->services.loop, &reload->work, read_again, on_read_again);
}
