#include "client/xpuctl/status/shares.h"

#include "proto/base/text.h"
#include "proto/base/util.h"

struct share_times shares_since(const Xpud__TenantStatus *earlier, const Xpud__TenantStatus *tenant)
{
    if (!earlier)
        return (struct share_times){tenant->competed_ns, tenant->wanted_ns, tenant->got_ns};
    return (struct share_times){tenant->competed_ns - earlier->competed_ns,
                                tenant->wanted_ns - earlier->wanted_ns,
                                tenant->got_ns - earlier->got_ns};
}

void shares_init_table(struct table *table)
{
    static const struct column columns[] = {
        {"DEVICE", ALIGN_RIGHT},       {"COMPETED", ALIGN_RIGHT}, {"WEIGHT", ALIGN_RIGHT},
        {"SHARE WANTED", ALIGN_RIGHT}, {"GOT", ALIGN_RIGHT},      {"TENANT", ALIGN_LEFT},
    };
    table_init(table, columns, LENGTH(columns));
}

void shares_add_row(struct table *table, const Xpud__TenantStatus *tenant, struct share_times times)
{
    table_add(table, "%u", tenant->device);
    table_add(table, "%s", text_duration(times.competed_ns).text);
    table_add(table, "%u", tenant->weight);
    table_add(table, "%.0f%%", 100 * (double)times.wanted_ns / (double)times.competed_ns);
    table_add(table, "%.0f%%", 100 * (double)times.got_ns / (double)times.competed_ns);
    table_add(table, "%s", tenant->tenant);
}
