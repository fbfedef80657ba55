/* Frees a configuration, and answers questions about one. reader.c makes it. */
#include "daemon/config/config.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/config/value.h"

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->tenant_count; i++) {
        free(config->tenants[i].name);
        user_set_fini(&config->tenants[i].users);
        device_set_fini(&config->tenants[i].limits.devices);
    }
    free(config->tenants);
    user_set_fini(&config->users);
    user_set_fini(&config->administrators);
    user_set_fini(&config->metrics_readers);
    user_set_fini(&config->refused);
    variable_set_fini(&config->environment);
    device_set_fini(&config->limits.devices);
    free(config);
}

uint64_t config_bytes(uint64_t bytes, double percent, uint64_t whole)
{
    return percent > 0 ? (uint64_t)((double)whole * percent / 100) : bytes;
}

const struct tenant_config *config_tenant_of(const struct config *config,
                                             const struct credentials *who)
{
    for (size_t i = 0; i < config->tenant_count; i++) {
        if (user_set_names(&config->tenants[i].users, who->uid))
            return &config->tenants[i];
    }
    for (size_t i = 0; i < config->tenant_count; i++) {
        if (user_set_contains(&config->tenants[i].users, who))
            return &config->tenants[i];
    }
    return NULL;
}

const struct tenant_config *config_tenant_named(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->tenant_count; i++) {
        if (strcmp(config->tenants[i].name, name) == 0)
            return &config->tenants[i];
    }
    return NULL;
}

bool config_has_same_tenants(const struct config *a, const struct config *b)
{
    if (a->tenant_count != b->tenant_count)
        return false;
    for (size_t i = 0; i < a->tenant_count; i++) {
        if (strcmp(a->tenants[i].name, b->tenants[i].name) != 0 ||
            !user_set_equals(&a->tenants[i].users, &b->tenants[i].users))
            return false;
    }
    return true;
}
