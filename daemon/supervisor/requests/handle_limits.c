#include "daemon/supervisor/requests/handle_limits.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/config/schema.h"
#include "daemon/supervisor/lifecycle/placement.h"
#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/memory/slab.h"

/* Whose limits are being described. */
struct subject {
    struct model *model;
    const char *name;
    const struct limits *limits;
    const struct tenant *tenant; /* NULL if it has had no client, and so uses nothing */
};

/* The size replaces the setting, because the device or the host may allow less. */
static void measure_memory(const struct subject *subject, const struct device *device,
                           Xpud__Limit *limit)
{
    const struct tenant *tenant = subject->tenant;
    limit->unit = XPUD__LIMIT_UNIT__LIMIT_BYTES;
    limit->unlimited = false;
    limit->number = ledger_limit(subject->model->services.config, device, subject->limits);
    if (!tenant)
        return;
    limit->used = ledger_quota_used_bytes(device, tenant);
    /* Pooled slabs are given up when the quota is short. */
    list_for_each (worker, &subject->model->workers.all, struct worker, link) {
        if (worker->device == device &&
            (worker->tenant == tenant || worker->tenant == tenant->counterpart))
            limit->used -= slab_total(worker, XPUD__MEMORY_KIND__MEMORY_UNKNOWN, false);
    }
}

static void measure_workers(const struct subject *subject, const struct device *device,
                            Xpud__Limit *limit)
{
    limit->used = placement_count_workers(&subject->model->workers, device, subject->tenant);
}

/* The keys whose use is counted. Any other key of [limits] is listed with only its value. */
static const struct {
    void (*measure_on_device)(const struct subject *, const struct device *, Xpud__Limit *);
    bool is_quota;
    enum quota quota;
} uses[KEY_COUNT] = {
    [KEY_MEMORY] = {.measure_on_device = measure_memory},
    [KEY_WORKERS] = {.measure_on_device = measure_workers},
    [KEY_CLIENTS] = {.is_quota = true, .quota = QUOTA_CLIENTS},
    [KEY_QUEUES] = {.is_quota = true, .quota = QUOTA_QUEUES},
    [KEY_MODULES] = {.is_quota = true, .quota = QUOTA_MODULES},
};

static void add_key(const struct subject *subject, enum key key, Xpud__TenantLimits *rows)
{
    Xpud__Limit limit = schema_describe_limit(key, subject->limits);
    limit.has_use = subject->name[0] && (uses[key].is_quota || uses[key].measure_on_device);
    if (uses[key].is_quota && subject->tenant)
        limit.used = tenant_quota_used(subject->tenant, uses[key].quota);
    if (!uses[key].measure_on_device) {
        *rows->limits[rows->n_limits++] = limit;
        return;
    }
    limit.on_device = true;
    for (limit.device = 0; limit.device < subject->model->devices.count; limit.device++) {
        const struct device *device = subject->model->devices.all[limit.device];
        if (!device_set_contains(&subject->limits->devices, &device->description))
            continue;
        uses[key].measure_on_device(subject, device, &limit);
        *rows->limits[rows->n_limits++] = limit;
    }
}

static size_t count_most_rows(const struct model *model)
{
    size_t count = 0;
    for (enum key key = 0; key < KEY_COUNT; key++)
        count += uses[key].measure_on_device ? model->devices.count : schema_key_is_limit(key);
    return count;
}

/* Adds the subject's limits to the list, unless the request is for others. */
static bool add_if_wanted(const struct request *request, const struct subject *subject,
                          Xpud__LimitList *list)
{
    const char *wanted = request->message->list_limits->tenant;
    if (!client_may_see(request->client, subject->tenant) ||
        (wanted[0] && strcmp(wanted, subject->name) != 0))
        return true;
    Xpud__TenantLimits *rows = list->tenants[list->n_tenants++];
    xpud__tenant_limits__init(rows);
    rows->tenant = (char *)subject->name;
    rows->limits = reply_rows_new(count_most_rows(subject->model), sizeof(Xpud__Limit));
    for (enum key key = 0; rows->limits && key < KEY_COUNT; key++) {
        if (schema_key_is_limit(key))
            add_key(subject, key, rows);
    }
    return rows->limits != NULL;
}

static bool fill_list(const struct request *request, Xpud__LimitList *list)
{
    struct model *model = request->model;
    const struct config *config = model->services.config;
    bool ok = add_if_wanted(request, &(struct subject){model, "", &config->limits, NULL}, list);
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        const struct subject subject = {model, tenant->name, tenant->limits, tenant};
        ok = ok && add_if_wanted(request, &subject, list);
    }
    for (size_t i = 0; ok && i < config->tenant_count; i++) {
        const struct tenant_config *section = &config->tenants[i];
        const struct subject subject = {model, section->name, &section->limits, NULL};
        if (!tenant_find_named(&model->tenants, section->name))
            ok = add_if_wanted(request, &subject, list);
    }
    return ok;
}

bool handle_list_limits(struct request *request, struct failure *failure)
{
    const struct model *model = request->model;
    const char *name = request->message->list_limits->tenant;
    if (name[0] &&
        !client_check_tenant_name(request->client, name, "see another tenant's limits", failure))
        return false;
    size_t most = 1 + list_length(&model->tenants.all) + model->services.config->tenant_count;
    Xpud__LimitList list = XPUD__LIMIT_LIST__INIT;
    list.tenants = reply_rows_new(most, sizeof(Xpud__TenantLimits));
    bool ok = (list.tenants && fill_list(request, &list)) || fail_no_memory(failure);
    if (ok) {
        Xpud__Reply reply = XPUD__REPLY__INIT;
        reply.body_case = XPUD__REPLY__BODY_LIMITS;
        reply.limits = &list;
        request_reply(request, &reply, -1);
    }
    for (size_t i = 0; i < list.n_tenants; i++)
        free(list.tenants[i]->limits);
    free(list.tenants);
    return ok;
}
