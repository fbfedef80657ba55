/* What a client's hello asks for all its work, and how that combines with its tenant's limits. */
#pragma once

#include "daemon/supervisor/tenants/budget.h"
#include "daemon/supervisor/tenants/tenant.h"

/* All zeros ask for nothing. */
struct client_limits {
    bool own_worker;
    Xpud__Priority priority;
    uint64_t job_timeout_ns;
    struct budget *budget; /* a reference to the innermost, or NULL */
};

/* `asked` may be NULL. A budget with no id gets `process_key`. A failure leaves all zeros. */
bool client_limits_init(struct client_limits *limits, const Xpud__ProcessLimits *asked,
                        struct tenant *tenant, uint64_t process_key, struct failure *failure);
void client_limits_fini(struct client_limits *limits);

bool client_limits_want_own_worker(const struct client_limits *limits, const struct tenant *tenant);

/* How long a job may run; perhaps CONFIG_UNLIMITED. */
uint64_t client_limits_job_timeout_ns(const struct client_limits *limits,
                                      const struct tenant *tenant);

/* The priority that a queue gets, if it asks for `wanted`. */
Xpud__Priority client_limits_priority(const struct client_limits *limits, Xpud__Priority wanted);
