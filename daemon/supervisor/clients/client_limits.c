#include "daemon/supervisor/clients/client_limits.h"

static bool check_message(const Xpud__ProcessLimits *asked, struct failure *failure)
{
    if ((unsigned)asked->priority > XPUD__PRIORITY__PRIORITY_HIGH)
        return fail(failure, INVALID_ARGUMENT, "there is no priority %d", asked->priority);
    if (asked->n_budget_ids != asked->n_budget_bytes)
        return fail(failure, INVALID_ARGUMENT, "each budget of memory needs a size and an id");
    return asked->n_budget_ids <= LIMIT_CLIENT_BUDGETS ||
           fail(failure, LIMIT, "a client has at most %d budgets of memory", LIMIT_CLIENT_BUDGETS);
}

bool client_limits_init(struct client_limits *limits, const Xpud__ProcessLimits *asked,
                        struct tenant *tenant, uint64_t process_key, struct failure *failure)
{
    *limits = (struct client_limits){0};
    if (!asked)
        return true;
    if (!check_message(asked, failure))
        return false;
    struct budget *budget = NULL;
    for (size_t i = 0; i < asked->n_budget_ids; i++) {
        struct budget *outer = budget;
        uint64_t id = asked->budget_ids[i] ? asked->budget_ids[i] : process_key;
        budget = budget_join(tenant, outer, id, asked->budget_bytes[i], failure);
        budget_unref(outer);
        if (!budget)
            return false;
    }
    *limits =
        (struct client_limits){asked->own_worker, asked->priority, asked->job_timeout_ns, budget};
    return true;
}

void client_limits_fini(struct client_limits *limits)
{
    budget_unref(limits->budget);
}

bool client_limits_want_own_worker(const struct client_limits *limits, const struct tenant *tenant)
{
    return limits->own_worker || tenant->limits->own_worker;
}

uint64_t client_limits_job_timeout_ns(const struct client_limits *limits,
                                      const struct tenant *tenant)
{
    uint64_t allowed_ns = tenant->limits->job_timeout_ns;
    return limits->job_timeout_ns ? MIN(limits->job_timeout_ns, allowed_ns) : allowed_ns;
}

/* A step, and not one priority for all, so that a program's urgent queues stay ahead of its others.
 */
Xpud__Priority client_limits_priority(const struct client_limits *limits, Xpud__Priority wanted)
{
    if (limits->priority == XPUD__PRIORITY__PRIORITY_NORMAL)
        return wanted;
    bool is_opposite = wanted != XPUD__PRIORITY__PRIORITY_NORMAL && wanted != limits->priority;
    return is_opposite ? XPUD__PRIORITY__PRIORITY_NORMAL : limits->priority;
}
