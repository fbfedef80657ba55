/* Reads the configuration and applies it, at start-up and again at each reload. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/supervisor/model/model.h"
#include "daemon/supervisor/options.h"
#include "daemon/supervisor/service_manager.h"

/* The caller fills in the pointers. */
struct settings {
    const struct options *options;
    struct model *model;
    struct service_manager *manager;
    enum sandbox_policy sandbox_at_start;
    unsigned reloads_wanted; /* not 0 while the configuration is being read again */
};

/* Reads the configuration file, and may block. A missing default file gives the defaults. */
struct config *settings_read(const struct options *options, struct failure *failure);

/*
 * Gives the open store its retention, and sets up the sandbox. Fails only if the configuration
 * requires a sandbox and there can be none.
 */
bool settings_apply_at_start(struct settings *settings, struct failure *failure);

/*
 * Reads and applies the configuration in the background. A bad file changes nothing, and the status
 * reports it until a reload succeeds. The model's reload requests get the outcome.
 */
void settings_reload(struct settings *settings);
