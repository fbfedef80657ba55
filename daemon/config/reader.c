/* Builds a `struct config` from a file's headings and settings. Any thread may do it. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/schema.h"
#include "daemon/config/syntax.h"
#include "daemon/config/value.h"
#include "proto/base/map.h"
#include "proto/base/tenant_name.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define MAX_TENANTS 4096
#define MAX_TENANT_MEMBERS 16384 /* users and groups, in all tenants together */

/* A key of config_reader.members is a uid, MEMBER_GROUP plus a gid, or MEMBER_EVERYONE. */
#define MEMBER_GROUP (1ULL << 32)
#define MEMBER_EVERYONE (2ULL << 32)

static const struct config defaults = {
    .users.everyone = true,
    .limits.memory_bytes = CONFIG_UNLIMITED,
    .limits.clients = 2048,
    .limits.queues = 4096,
    .limits.modules = 4096,
    .limits.workers = 8,
    .limits.job_timeout_ns = 600 * NS_PER_S,
    .limits.devices.all = true,
    .limits.turns = {.weight = 1, .max_share_percent = 100},
    .keep_warm_ns = 600 * NS_PER_S,
    .move_idle_after_ns = 300 * NS_PER_S,
    .driver_timeout_ns = 60 * NS_PER_S,
    .sandbox = SANDBOX_AUTO,
    .host_memory_percent = 75,
    .reserve_is_automatic = true,
    .history.size_bytes = 1ULL << 30,
    .history.keep_jobs_ns = 7 * NS_PER_DAY,
    .history.keep_profiles_ns = 400 * NS_PER_DAY,
};

/* The lines on which a section's heading and keys appear, for messages; 0 for an absent key. */
struct line_numbers {
    unsigned heading;
    unsigned keys[KEY_COUNT];
};

struct config_reader {
    struct syntax syntax;
    struct config *config;
    enum section section;
    struct line_numbers lines;         /* of all the sections that are not tenants */
    struct line_numbers *tenant_lines; /* one for each tenant */
    struct map members;                /* maps each user and group to the name of its tenant */
};

/* ---- Headings ---- */

static bool check_tenant_name(const char *name, struct failure *failure)
{
    char repaired[LIMIT_NAME_BYTES + 1];
    if (!name || !name[strspn(name, " \t")])
        return fail(failure, INVALID_ARGUMENT, "a tenant needs a name, as in [tenant render]");
    if (strlen(name) > LIMIT_NAME_BYTES)
        return fail(failure, LIMIT, "a tenant's name has at most %d bytes", LIMIT_NAME_BYTES);
    text_copy(repaired, sizeof repaired, name);
    if (strcmp(repaired, name) != 0)
        return fail(failure, INVALID_ARGUMENT, "the name is not UTF-8; save the file as UTF-8");
    if (value_is_digits(name))
        return fail(failure, INVALID_ARGUMENT,
                    "a tenant's name cannot be a number, which stands for a user in no section");
    if (strncmp(name, CONTAINER_PREFIX, strlen(CONTAINER_PREFIX)) == 0)
        return fail(failure, INVALID_ARGUMENT,
                    "a tenant's name cannot start with '" CONTAINER_PREFIX
                    "', which marks clients in containers");
    return true;
}

static bool add_tenant(struct config_reader *reader, const char *name, struct failure *failure)
{
    struct config *config = reader->config;
    size_t count = config->tenant_count;
    if (!check_tenant_name(name, failure))
        return false;
    const struct tenant_config *earlier = config_tenant_named(config, name);
    if (earlier)
        return fail(failure, INVALID_ARGUMENT, "tenant %s already has a section, on line %u", name,
                    reader->tenant_lines[earlier - config->tenants].heading);
    if (count == MAX_TENANTS)
        return fail(failure, LIMIT, "a file has at most %d tenants", MAX_TENANTS);

    struct line_numbers *lines = reallocarray(reader->tenant_lines, count + 1, sizeof *lines);
    if (!lines)
        return fail_no_memory(failure);
    reader->tenant_lines = lines;
    lines[count] = (struct line_numbers){.heading = reader->syntax.line};

    struct tenant_config *tenants = reallocarray(config->tenants, count + 1, sizeof *tenants);
    if (!tenants)
        return fail_no_memory(failure);
    config->tenants = tenants;
    tenants[count] = (struct tenant_config){.name = strdup(name)};
    config->tenant_count++;
    return tenants[count].name || fail_no_memory(failure);
}

static bool on_heading(struct syntax *syntax, const char *word, const char *name,
                       struct failure *failure)
{
    struct config_reader *reader = CONTAINER_OF(syntax, struct config_reader, syntax);
    if (!schema_find_section(word, &reader->section, failure))
        return false;
    if (reader->section == SECTION_TENANT)
        return add_tenant(reader, name, failure);
    return !name ||
           fail(failure, INVALID_ARGUMENT, "[%s] takes no name; only [tenant NAME] does", word);
}

/* ---- Settings ---- */

/* Records that a user or group belongs to `tenant`. Fails if it belongs to another tenant. */
static bool claim_member(struct config_reader *reader, char *tenant, uint64_t member,
                         struct failure *failure)
{
    const char *owner = map_find(&reader->members, member);
    if (owner == tenant)
        return true;
    if (owner && member == MEMBER_EVERYONE)
        return fail(failure, INVALID_ARGUMENT, "* is already in tenant %s", owner);
    if (owner)
        return fail(failure, INVALID_ARGUMENT, "the %s %u is already in tenant %s",
                    member & MEMBER_GROUP ? "group with gid" : "user with uid", (uint32_t)member,
                    owner);
    if (reader->members.count == MAX_TENANT_MEMBERS)
        return fail(failure, LIMIT, "all tenants together name at most %d users and groups",
                    MAX_TENANT_MEMBERS);
    return map_insert(&reader->members, member, tenant) || fail_no_memory(failure);
}

static bool read_members(struct config_reader *reader, struct tenant_config *tenant, char *value,
                         struct failure *failure)
{
    struct user_set *users = &tenant->users;
    if (!user_set_read(users, value, failure))
        return false;
    for (size_t i = 0; i < users->uid_count; i++) {
        if (!claim_member(reader, tenant->name, users->uids[i], failure))
            return false;
    }
    for (size_t i = 0; i < users->gid_count; i++) {
        if (!claim_member(reader, tenant->name, MEMBER_GROUP + users->gids[i], failure))
            return false;
    }
    return !users->everyone || claim_member(reader, tenant->name, MEMBER_EVERYONE, failure);
}

static bool read_listed_users(struct user_set *set, char *value, struct failure *failure)
{
    if (strcmp(value, "nobody") == 0)
        return fail(failure, INVALID_ARGUMENT,
                    "nobody is also a user's name; leave the list empty, or give that user's uid");
    return user_set_read(set, value, failure);
}

/* Parses and stores the value of one key. `tenant` is NULL outside a tenant's section. */
static bool read_value(struct config_reader *reader, struct tenant_config *tenant, enum key key,
                       char *value, struct failure *failure)
{
    struct config *config = reader->config;
    switch (key) {
    case KEY_USERS:
        if (tenant)
            return read_members(reader, tenant, value, failure);
        config->users.everyone = false;
        return user_set_read(&config->users, value, failure);
    case KEY_ADMINISTRATORS:
        return read_listed_users(&config->administrators, value, failure);
    case KEY_METRICS:
        return read_listed_users(&config->metrics_readers, value, failure);
    case KEY_REFUSED:
        return read_listed_users(&config->refused, value, failure);
    case KEY_KEEP_WARM:
        return value_read_keep_warm(value, &config->keep_warm_ns, failure);
    case KEY_DRIVER_TIMEOUT:
        return value_read_timeout(value, &config->driver_timeout_ns, failure);
    case KEY_SANDBOX:
        return value_read_sandbox(value, &config->sandbox, failure);
    case KEY_ENVIRONMENT:
        return variable_set_read(&config->environment, value, failure);
    case KEY_HOST_MEMORY:
        return value_read_memory(value, &config->host_memory_bytes, &config->host_memory_percent,
                                 failure);
    case KEY_RESERVE:
        config->reserve_is_automatic = strcasecmp(value, "auto") == 0;
        return config->reserve_is_automatic ||
               value_read_reserve(value, &config->reserve_bytes, &config->reserve_percent, failure);
    case KEY_MOVE_IDLE_AFTER:
        return value_read_timeout(value, &config->move_idle_after_ns, failure);
    case KEY_SIZE:
        return value_read_history_size(value, &config->history.size_bytes, failure);
    case KEY_KEEP_JOBS:
        return value_read_age(value, &config->history.keep_jobs_ns, failure);
    case KEY_KEEP_PROFILES:
        return value_read_age(value, &config->history.keep_profiles_ns, failure);
    default:
        return schema_read_limit(key, value, tenant ? &tenant->limits : &config->limits, failure);
    }
}

static bool on_setting(struct syntax *syntax, const char *word, char *value,
                       struct failure *failure)
{
    struct config_reader *reader = CONTAINER_OF(syntax, struct config_reader, syntax);
    enum key key;
    if (!schema_find_key(reader->section, word, &key, failure))
        return false;

    struct tenant_config *tenant = NULL;
    struct line_numbers *lines = &reader->lines;
    if (reader->section == SECTION_TENANT) {
        tenant = &reader->config->tenants[reader->config->tenant_count - 1];
        lines = &reader->tenant_lines[reader->config->tenant_count - 1];
    }
    if (lines->keys[key])
        return fail(failure, INVALID_ARGUMENT, "%s is already given on line %u",
                    schema_key_name(key), lines->keys[key]);
    lines->keys[key] = syntax->line;

    if (syntax_strip(&value, schema_key_is_list(key), failure) &&
        read_value(reader, tenant, key, value, failure))
        return true;
    failure_prefix(failure, "%s", schema_key_name(key));
    return false;
}

/* ---- The whole file ---- */

/* Checks that a tenant has users, and gives it each limit of [limits] that its section omits. */
static bool inherit_limits(struct tenant_config *tenant, const struct line_numbers *lines,
                           const struct limits *common, struct failure *failure)
{
    const struct user_set *users = &tenant->users;
    if (!users->everyone && users->uid_count == 0 && users->gid_count == 0)
        return fail(failure, INVALID_ARGUMENT, "tenant %s has no users; list them after 'users ='",
                    tenant->name);
    for (enum key key = 0; key < KEY_COUNT; key++) {
        if (schema_key_is_limit(key) && !lines->keys[key] &&
            !schema_copy_limit(key, &tenant->limits, common, failure))
            return false;
    }
    return true;
}

static bool read_file(struct config *config, const char *path, struct failure *failure)
{
    struct config_reader reader = {
        .syntax = {.heading = on_heading, .setting = on_setting},
        .config = config,
    };
    bool ok = syntax_read(&reader.syntax, path, failure);
    for (size_t i = 0; ok && i < config->tenant_count; i++) {
        const struct line_numbers *lines = &reader.tenant_lines[i];
        ok = inherit_limits(&config->tenants[i], lines, &config->limits, failure);
        if (!ok)
            failure_prefix(failure, "%s:%u", path, lines->heading);
    }
    free(reader.tenant_lines);
    map_fini(&reader.members);
    return ok;
}

struct config *config_read(const char *path, struct failure *failure)
{
    struct config *config = malloc(sizeof *config);
    if (!config) {
        fail_no_memory(failure);
        return NULL;
    }
    *config = defaults;
    if ((path && !read_file(config, path, failure)) ||
        !user_set_add_if_known(&config->metrics_readers, PROMETHEUS_USER, failure)) {
        config_free(config);
        return NULL;
    }
    return config;
}
