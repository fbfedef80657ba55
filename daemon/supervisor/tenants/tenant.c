#include "daemon/supervisor/tenants/tenant.h"

#include <inttypes.h>
#include <nettle/sha2.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/value.h"
#include "daemon/supervisor/base/folder.h"
#include "proto/base/tenant_name.h"
#include "proto/base/text.h"

/* For the strings of one entry of the user database. */
#define USER_ENTRY_BYTES 16384

struct lookup {
    uv_work_t work;
    struct tenant_table *table;
    struct tenant *tenant;
    tenant_found_fn *found;
    void *data;
};

static void tenant_free(struct tenant *tenant)
{
    close_fd(&tenant->doorbell_fd);
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        free(tenant->shares[i].last_fault);
        free(tenant->shares[i].residence);
    }
    device_set_fini(&tenant->kept_limits.devices);
    address_space_fini(&tenant->addresses);
    free(tenant);
}

void tenant_table_init(struct tenant_table *table, struct services *services)
{
    table->services = services;
    list_init(&table->all);
}

void tenant_table_fini(struct tenant_table *table)
{
    while (!list_is_empty(&table->all))
        tenant_free(CONTAINER_OF(list_shift(&table->all), struct tenant, link));
}

/* Finds a tenant by its section's name or, if that is NULL, by its user. */
static struct tenant *find_known(struct tenant_table *table, const char *section, uid_t uid,
                                 bool in_container)
{
    list_for_each (tenant, &table->all, struct tenant, link) {
        if (tenant->in_container == in_container &&
            (section ? strcmp(tenant->section, section) == 0
                     : !tenant->configured && tenant->uid == uid))
            return tenant;
    }
    return NULL;
}

struct tenant *tenant_find(struct tenant_table *table, const struct credentials *who)
{
    const struct tenant_config *section = config_tenant_of(table->services->config, who);
    return find_known(table, section ? section->name : NULL, who->uid, false);
}

struct tenant *tenant_find_named(const struct tenant_table *table, const char *name)
{
    list_for_each (tenant, &table->all, struct tenant, link) {
        if (strcmp(tenant->name, name) == 0)
            return tenant;
    }
    return NULL;
}

/* No section and no other user is named by a number. */
static void name_by_uid(struct tenant *tenant)
{
    snprintf(tenant->name, sizeof tenant->name, "%u", tenant->uid);
}

/* Copies the tenant's limits. If memory runs out it is left with fewer devices, which is safe. */
static void keep_limits(struct tenant *tenant)
{
    struct limits *kept = &tenant->kept_limits;
    struct failure ignored;
    if (tenant->limits == kept)
        return;
    device_set_fini(&kept->devices);
    *kept = *tenant->limits;
    kept->devices = (struct device_set){0};
    device_set_copy(&kept->devices, &tenant->limits->devices, &ignored);
    tenant->limits = kept;
}

void tenant_configure(struct tenant *tenant, const struct config *config)
{
    const struct tenant_config *section =
        config_tenant_named(config, tenant->configured ? tenant->section : tenant->name);
    /* Renaming a section must not lift the limits of the clients that it has. */
    if (tenant->configured && !section && tenant->limits)
        keep_limits(tenant);
    else
        tenant->limits = section && tenant->configured ? &section->limits : &config->limits;
    if (section && !tenant->configured)
        name_by_uid(tenant);
    if (section && tenant->configured && !user_set_names(&section->users, tenant->owner))
        tenant->owner = TENANT_NO_OWNER;
    for (size_t i = 0; i < MAX_DEVICES; i++) {
        if (tenant->shares[i].turns)
            arbiter_set_rules(tenant->shares[i].turns, tenant->limits->turns);
    }
}

/* Looks up a user, which may block. Returns TENANT_NO_OWNER if no user has the name. */
static uid_t uid_of_name(const char *name)
{
    struct passwd entry;
    struct passwd *user = NULL;
    char strings[USER_ENTRY_BYTES];
    bool found = getpwnam_r(name, &entry, strings, sizeof strings, &user) == 0 && user;
    return found ? user->pw_uid : TENANT_NO_OWNER;
}

/* Names the tenant after its user, if that name can stand for nobody else. This may block. */
static void name_after_user(struct tenant *tenant)
{
    struct passwd entry;
    struct passwd *user = NULL;
    char strings[USER_ENTRY_BYTES];
    if (getpwuid_r(tenant->uid, &entry, strings, sizeof strings, &user) != 0 || !user)
        return;
    char name[sizeof tenant->name];
    text_copy(name, sizeof name, user->pw_name);
    bool is_unaltered = strcmp(name, user->pw_name) == 0;
    if (is_unaltered && name[0] && !value_is_digits(name) && !strchr(name, ':') &&
        uid_of_name(name) == tenant->uid)
        memcpy(tenant->name, name, sizeof name);
}

/* Does the part of creating a tenant that may block, on the thread pool. */
static void prepare(uv_work_t *work)
{
    struct tenant *tenant = ((struct lookup *)work->data)->tenant;
    if (!tenant->configured && !tenant->in_container)
        name_after_user(tenant);
    tenant->owner = tenant->configured ? uid_of_name(tenant->name) : tenant->uid;
    tenant->cache_error = folder_make_writable(tenant->cache_dir);
}

/* A section keeps its name. Of two users, the one that came first does. */
static void make_name_unique(struct tenant_table *table, struct tenant *newcomer)
{
    list_for_each (other, &table->all, struct tenant, link) {
        if (strcmp(other->name, newcomer->name) == 0)
            name_by_uid(newcomer->configured ? other : newcomer);
    }
}

static void on_prepared(uv_work_t *work, UNUSED int status)
{
    struct lookup *lookup = work->data;
    struct tenant_table *table = lookup->table;
    struct tenant *made = lookup->tenant;
    const char *section = made->configured ? made->section : NULL;
    struct tenant *tenant = find_known(table, section, made->uid, made->in_container);
    if (tenant) {
        tenant_free(made);
    } else {
        tenant = made;
        tenant->counterpart = find_known(table, section, made->uid, !made->in_container);
        if (tenant->counterpart)
            tenant->counterpart->counterpart = tenant;
        make_name_unique(table, tenant);
        tenant_configure(tenant, table->services->config);
        list_append(&table->all, &tenant->link);
    }
    lookup->found(lookup->data, tenant, NULL);
    free(lookup);
}

/* A section's name may hold anything, so its folder is named by a hash. */
static void name_tenant(struct tenant *tenant, const char *section, const char *state_dir)
{
    if (!section) {
        name_by_uid(tenant);
        snprintf(tenant->cache_dir, sizeof tenant->cache_dir, "%s/cache/uid-%u", state_dir,
                 tenant->uid);
        return;
    }
    struct sha256_ctx hash;
    uint8_t digest[UUID_BYTES];
    sha256_init(&hash);
    sha256_update(&hash, strlen(section), (const uint8_t *)section);
    sha256_digest(&hash, sizeof digest, digest);
    text_copy(tenant->name, sizeof tenant->name, section);
    text_copy(tenant->section, sizeof tenant->section, section);
    snprintf(tenant->cache_dir, sizeof tenant->cache_dir, "%s/cache/tenant-%s", state_dir,
             text_uuid(digest).text);
}

/* A section's name that leaves no room for the prefix gives way to its hash. */
static void name_for_containers(struct tenant *tenant)
{
    char plain[sizeof tenant->name];
    memcpy(plain, tenant->name, sizeof plain);
    if (snprintf(tenant->name, sizeof plain, CONTAINER_PREFIX "%s", plain) >= (int)sizeof plain)
        snprintf(tenant->name, sizeof plain, CONTAINER_PREFIX "%s", basename(tenant->cache_dir));
    size_t length = strlen(tenant->cache_dir);
    snprintf(tenant->cache_dir + length, sizeof tenant->cache_dir - length, "-containers");
}

void tenant_look_up(struct tenant_table *table, const struct credentials *who, bool in_container,
                    tenant_found_fn *found, void *data)
{
    const struct tenant_config *section = config_tenant_of(table->services->config, who);
    struct tenant *tenant =
        find_known(table, section ? section->name : NULL, who->uid, in_container);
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
    tenant->configured = section != NULL;
    tenant->in_container = in_container;
    tenant->uid = who->uid;
    arc4random_buf(&tenant->slab_id_base, sizeof tenant->slab_id_base);
    tenant->slab_id_base = (1ULL << 62) + (tenant->slab_id_base >> 2);
    list_init(&tenant->budgets);
    list_init(&tenant->buffers);
    list_init(&tenant->counter_sets);
    tenant->doorbell_fd = -1;
    name_tenant(tenant, section ? section->name : NULL, table->services->state_dir);
    if (in_container)
        name_for_containers(tenant);
    *lookup = (struct lookup){{.data = lookup}, table, tenant, found, data};
    uv_queue_work(&table->services->loop, &lookup->work, prepare, on_prepared);
}

uint64_t tenant_quota_used(const struct tenant *tenant, enum quota quota)
{
    return tenant->usage[quota] + (tenant->counterpart ? tenant->counterpart->usage[quota] : 0);
}

bool tenant_check_quota(const struct tenant *tenant, enum quota quota, struct failure *failure)
{
    const struct {
        const char *key;
        uint64_t limit;
    } quotas[QUOTA_COUNT] = {
        [QUOTA_CLIENTS] = {"clients", tenant->limits->clients},
        [QUOTA_QUEUES] = {"queues", tenant->limits->queues},
        [QUOTA_MODULES] = {"modules", tenant->limits->modules},
    };
    uint64_t used = tenant_quota_used(tenant, quota);
    return used < quotas[quota].limit ||
           fail(failure, LIMIT, "tenant %s has %" PRIu64 " %s, and its limit is %s = %" PRIu64,
                tenant->name, used, quotas[quota].key, quotas[quota].key, quotas[quota].limit);
}

bool tenant_check_device(const struct tenant *tenant, const Xpud__Device *device,
                         struct failure *failure)
{
    return device_set_contains(&tenant->limits->devices, device) ||
           fail(failure, DENIED,
                "tenant %s may not use device %u: it is not among its devices in the configuration",
                tenant->name, device->index);
}

bool tenant_check_shared_name(const char *what, const char *name, struct failure *failure)
{
    char repaired[LIMIT_NAME_BYTES + 1];
    size_t length = strlen(name);
    if (length > LIMIT_NAME_BYTES)
        return fail(failure, LIMIT, "%s's name has at most %d bytes, not %zu", what,
                    LIMIT_NAME_BYTES, length);
    text_copy(repaired, sizeof repaired, name);
    return (length > 0 && strcmp(repaired, name) == 0) ||
           fail(failure, INVALID_ARGUMENT, "%s's name must be UTF-8, and not empty", what);
}

uint64_t tenant_new_handle(struct tenant *tenant)
{
    return ++tenant->last_handle;
}

uint64_t tenant_new_slab_id(struct tenant *tenant)
{
    return tenant->slab_id_base + tenant_new_handle(tenant);
}
