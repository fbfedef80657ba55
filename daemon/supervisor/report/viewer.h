/* What somebody who asks for the status, the metrics or the health may see of the tenants. */
#pragma once

#include "daemon/history/store/store.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/model/model.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/telemetry/scraper.h"

struct viewer {
    bool sees_all;
    const struct tenant *tenant; /* the viewer's own; NULL if it has none */
};

struct viewer viewer_of_client(const struct client *client);
struct viewer viewer_of_scraper(struct model *model, const struct scraper *scraper);

/* Says which facts about a user must be looked up to decide what that user sees. */
enum scraper_lookup viewer_choose_lookup(const struct model *model, uid_t uid);

bool viewer_may_see(const struct viewer *viewer, const struct tenant *tenant);

/* Fills and returns `key`, the store's filter for the viewer, or returns NULL if it sees all. */
const struct tenant_key *viewer_key(const struct viewer *viewer, struct tenant_key *key);
