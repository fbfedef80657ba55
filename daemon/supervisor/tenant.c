#include "daemon/supervisor/tenant.h"

#include <pwd.h>
#include <stdlib.h>

#include "daemon/common/log.h"
#include "proto/text.h"

struct lookup {
    uv_work_t work;
    struct server *server;
    struct tenant *tenant;
    tenant_found_fn *found;
    void *data;
};

static struct tenant *find_known(struct server *server, uid_t uid)
{
    list_for_each (tenant, &server->tenants, struct tenant, link) {
        if (tenant->uid == uid)
            return tenant;
    }
    return NULL;
}

/* On the thread pool. */
static void prepare(uv_work_t *work)
{
    struct tenant *tenant = ((struct lookup *)work->data)->tenant;
    struct passwd entry;
    struct passwd *user = NULL;
    char strings[16384];
    getpwuid_r(tenant->uid, &entry, strings, sizeof strings, &user);
    if (user)
        text_copy(tenant->name, sizeof tenant->name, user->pw_name);
    else
        snprintf(tenant->name, sizeof tenant->name, "%u", tenant->uid);

    struct failure failure;
    if (!file_make_folders(tenant->cache_dir, &failure))
        log_warning("tenant %s has no cache: %s", tenant->name, failure.message);
}

static void on_prepared(uv_work_t *work, UNUSED int status)
{
    struct lookup *lookup = work->data;
    struct tenant *tenant = find_known(lookup->server, lookup->tenant->uid);
    if (tenant) {
        tenant_free(lookup->tenant);
    } else {
        tenant = lookup->tenant;
        list_append(&lookup->server->tenants, &tenant->link);
    }
    lookup->found(lookup->data, tenant, NULL);
    free(lookup);
}

void tenant_look_up(struct server *server, uid_t uid, tenant_found_fn *found, void *data)
{
    struct tenant *tenant = find_known(server, uid);
    if (tenant) {
        found(data, tenant, NULL);
        return;
    }
    tenant = calloc(1, sizeof *tenant);
    struct lookup *lookup = malloc(sizeof *lookup);
    if (!tenant || !lookup) {
        struct failure failure;
        fail_no_memory(&failure);
        free(tenant);
        free(lookup);
        found(data, NULL, &failure);
        return;
    }
    tenant->uid = uid;
    list_init(&tenant->buffers);
    snprintf(tenant->cache_dir, sizeof tenant->cache_dir, "%s/cache/uid-%u",
             server->options->state_dir, uid);
    *lookup = (struct lookup){{.data = lookup}, server, tenant, found, data};
    uv_queue_work(&server->loop, &lookup->work, prepare, on_prepared);
}

void tenant_free(struct tenant *tenant)
{
    address_space_fini(&tenant->addresses);
    free(tenant);
}

uint64_t tenant_new_handle(struct tenant *tenant)
{
    return ++tenant->last_handle;
}
