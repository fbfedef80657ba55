/* The shares of a device's time that competing tenants wanted and got, in `status` and `top`. */
#pragma once

#include "client/xpuctl/output/table.h"

/* Over some period; see TenantStatus in proto/xpud.proto. */
struct share_times {
    uint64_t competed_ns;
    uint64_t wanted_ns;
    uint64_t got_ns;
};

/* The times since `earlier`, or with NULL since the daemon's start. */
struct share_times shares_since(const Xpud__TenantStatus *earlier,
                                const Xpud__TenantStatus *tenant);

void shares_init_table(struct table *table);

/* Adds a row for a tenant that has competed. */
void shares_add_row(struct table *table, const Xpud__TenantStatus *tenant,
                    struct share_times times);
