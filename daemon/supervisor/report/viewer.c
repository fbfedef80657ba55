#include "daemon/supervisor/report/viewer.h"

#include <string.h>

#include "daemon/supervisor/clients/access.h"

struct viewer viewer_of_client(const struct client *client)
{
    return (struct viewer){client_is_administrator(client), client->tenant};
}

static bool reads_all_metrics(const struct model *model, const struct credentials *who)
{
    return access_is_administrator(&model->services, &(struct peer){.credentials = *who}) ||
           user_set_contains(&model->services.config->metrics_readers, who);
}

static bool sections_name_groups(const struct config *config)
{
    for (size_t i = 0; i < config->tenant_count; i++) {
        if (config->tenants[i].users.gid_count > 0)
            return true;
    }
    return false;
}

enum scraper_lookup viewer_choose_lookup(const struct model *model, uid_t uid)
{
    const struct config *config = model->services.config;
    if (reads_all_metrics(model, &(struct credentials){.uid = uid}))
        return LOOK_UP_NOTHING;
    bool groups_matter = config->administrators.gid_count > 0 ||
                         config->metrics_readers.gid_count > 0 || sections_name_groups(config);
    return groups_matter ? LOOK_UP_NAME_AND_GROUPS : LOOK_UP_NAME;
}

struct viewer viewer_of_scraper(struct model *model, const struct scraper *scraper)
{
    if (scraper->kind != SCRAPER_USER)
        return (struct viewer){.sees_all = scraper->kind == SCRAPER_PUBLIC};
    const struct config *config = model->services.config;
    const struct credentials who = {scraper->uid, scraper->groups, scraper->group_count};
    /* Prometheus may have been installed since the configuration was read. */
    bool is_prometheus = scraper->name && strcmp(scraper->name, PROMETHEUS_USER) == 0;
    struct viewer viewer = {.sees_all = is_prometheus || reads_all_metrics(model, &who)};
    /* A user whose groups are not known may belong to another section than the one for "*". */
    const struct tenant_config *section = config_tenant_of(config, &who);
    if (scraper->groups || !section || !section->users.everyone || !sections_name_groups(config))
        viewer.tenant = tenant_find(&model->tenants, &who);
    return viewer;
}

bool viewer_may_see(const struct viewer *viewer, const struct tenant *tenant)
{
    return viewer->sees_all || viewer->tenant == tenant;
}

const struct tenant_key *viewer_key(const struct viewer *viewer, struct tenant_key *key)
{
    const struct tenant *tenant = viewer->tenant;
    *key =
        (struct tenant_key){tenant ? tenant->name : "", tenant ? tenant->owner : TENANT_NO_OWNER};
    return viewer->sees_all ? NULL : key;
}
