#include "daemon/supervisor/settings.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/history/store/store.h"
#include "daemon/log/log.h"
#include "daemon/supervisor/clients/access.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/modules/spare_compiler.h"
#include "daemon/supervisor/queues/queue.h"
#include "daemon/supervisor/requests/handle_reload.h"
#include "daemon/supervisor/sandbox/sandbox.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "proto/base/text.h"

#define SANDBOX_NOTE "a change of the sandbox setting takes a restart"

struct reload {
    uv_work_t work;
    struct settings *settings;
    struct list requests; /* those that came before the file was read */
    const char *path;     /* NULL if there is no file */
    struct config *config;
    struct failure failure;
};

/* Returns NULL if the file is the default one, and is missing. This may block. */
static const char *find_file(const struct options *options)
{
    bool absent =
        options->config_is_default && access(options->config_path, F_OK) < 0 && errno == ENOENT;
    return absent ? NULL : options->config_path;
}

struct config *settings_read(const struct options *options, struct failure *failure)
{
    return config_read(find_file(options), failure);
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
    settings->sandbox_at_start = settings->model->services.config->sandbox;
    apply_retention(settings->model);
    return prepare_sandbox(settings->model, settings->options, failure);
}

static void apply(struct model *model, struct config *config)
{
    list_for_each (tenant, &model->tenants.all, struct tenant, link)
        tenant_configure(tenant, config);
    config_free(model->services.config);
    model->services.config = config;
    apply_retention(model);
    list_for_each (worker, &model->workers.all, struct worker, link)
        queue_update_all_time_limits(worker);
    spare_compiler_end_all(&model->workers);
    model->reload_problem[0] = '\0';
}

static void drop_unwanted_clients(struct model *model)
{
    struct failure why;
    list_for_each (client, &model->clients.all, struct client, link) {
        if (!access_check_connect(&model->services, &client->peer, &why))
            client_close(client, &why);
    }
}

/*
 * A suspension holds a tenant, and not its users. Which users move is not known here, since a
 * user's groups come with each connection. Returns false if no tenant is suspended.
 */
static bool describe_suspensions(const struct model *model, char *note, size_t capacity)
{
    const struct tenant *first = NULL;
    bool has_more = false;
    list_for_each (residence, &model->workers.residences, struct residence, link) {
        if (residence->suspended && !first)
            first = residence->tenant;
        has_more |= residence->suspended && residence->tenant != first;
    }
    if (first)
        snprintf(note, capacity,
                 "tenant %s%s suspended, but that does not hold the new programs of a user whom "
                 "this reload moves to another tenant",
                 first->name, has_more ? " and others are" : " is");
    return first != NULL;
}

static void answer_requests(struct reload *reload, bool tenants_changed)
{
    char path[PATH_MAX];
    char suspensions[LIMIT_NAME_BYTES + 256];
    char *notes[2];
    text_copy(path, sizeof path, reload->path ? reload->path : "");
    Xpud__Reloaded reloaded = XPUD__RELOADED__INIT;
    reloaded.path = path;
    reloaded.notes = notes;
    if (reload->config->sandbox != reload->settings->sandbox_at_start)
        notes[reloaded.n_notes++] = SANDBOX_NOTE;
    if (tenants_changed &&
        describe_suspensions(reload->settings->model, suspensions, sizeof suspensions))
        notes[reloaded.n_notes++] = suspensions;
    for (size_t i = 0; i < reloaded.n_notes; i++)
        log_warning("%s", notes[i]);
    reload_answer_all(&reload->requests, &reloaded);
}

static void fail_reload(struct model *model, struct list *requests, struct failure *failure)
{
    log_error("keeping the old configuration: %s", failure->message);
    failure_prefix(failure, RELOAD_FAILED);
    text_copy(model->reload_problem, sizeof model->reload_problem, failure->message);
    reload_fail_all(requests, failure);
}

/* Reads the configuration, on the thread pool. */
static void read_again(uv_work_t *work)
{
    struct reload *reload = work->data;
    reload->path = find_file(reload->settings->options);
    reload->config = config_read(reload->path, &reload->failure);
}

static void on_read_again(uv_work_t *work, UNUSED int status)
{
    struct reload *reload = work->data;
    struct settings *settings = reload->settings;
    if (reload->config) {
        bool tenants_changed =
            !config_has_same_tenants(settings->model->services.config, reload->config);
        apply(settings->model, reload->config);
        /* An administrator whom the new file shuts out must still hear that it was applied. */
        answer_requests(reload, tenants_changed);
        drop_unwanted_clients(settings->model);
        log_info("reloaded the configuration");
    } else {
        fail_reload(settings->model, &reload->requests, &reload->failure);
    }
    free(reload);
    service_report_reloaded(settings->manager);

    bool asked_meanwhile = settings->reloads_wanted > 1;
    settings->reloads_wanted = 0;
    if (asked_meanwhile)
        settings_reload(settings);
}

void settings_reload(struct settings *settings)
{
    struct model *model = settings->model;
    struct failure failure;
    if (model->services.stopping) {
        fail(&failure, SHUTTING_DOWN, "the daemon is shutting down");
        reload_fail_all(&model->reload_requests, &failure);
        return;
    }
    if (settings->reloads_wanted++ > 0)
        return;
    struct reload *reload = malloc(sizeof *reload);
    if (!reload) {
        settings->reloads_wanted = 0;
        fail_no_memory(&failure);
        fail_reload(model, &model->reload_requests, &failure);
        return;
    }
    *reload = (struct reload){.work.data = reload, .settings = settings};
    list_init(&reload->requests);
    list_move_all(&reload->requests, &model->reload_requests);
    service_report_reloading(settings->manager);
    uv_queue_work(&model->services.loop, &reload->work, read_again, on_read_again);
}
