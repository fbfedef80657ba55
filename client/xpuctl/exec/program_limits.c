#include "client/xpuctl/exec/program_limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "proto/base/util.h"

/* Keeps a budget's id apart from those that the daemon gives to single processes. */
#define SHARED_ID_BIT (1ULL << 63)

bool program_limits_read(struct process_limits *limits, const struct cli_options *options,
                         struct failure *failure)
{
    static const struct {
        enum option_id id;
        bool (*add)(struct process_limits *limits, const char *text, struct failure *failure);
    } readers[] = {
        {OPTION_PRIORITY, process_limits_add_priority},
        {OPTION_TIMEOUT, process_limits_add_job_timeout},
        {OPTION_MEMORY, process_limits_add_budget},
    };
    if (!process_limits_read(limits, failure))
        return false;
    limits->own_worker |= options->given[OPTION_OWN_WORKER] != NULL;
    for (size_t i = 0; i < LENGTH(readers); i++) {
        const char *text = options->values[readers[i].id];
        if (text && !readers[i].add(limits, text, failure)) {
            failure_prefix(failure, "%s", option_name(readers[i].id));
            return false;
        }
    }
    return true;
}

static bool set_if(bool wanted, const char *name, const char *value, struct failure *failure)
{
    return !wanted || setenv(name, value, 1) == 0 || fail_no_memory(failure);
}

static bool pass_budgets(const struct process_limits *limits, struct failure *failure)
{
    char text[LIMIT_CLIENT_BUDGETS * sizeof ",18446744073709551615@ffffffffffffffff"] = "";
    size_t used = 0;
    for (size_t i = 0; i < limits->budget_count; i++) {
        uint64_t id = limits->budget_ids[i];
        if (id == 0) {
            if (getrandom(&id, sizeof id, 0) != sizeof id)
                return fail_errno(failure, "cannot choose an id for the limit on memory");
            id |= SHARED_ID_BIT;
        }
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%" PRIu64 "@%" PRIx64,
                                 i ? "," : "", limits->budget_bytes[i], id);
    }
    return set_if(used > 0, MEMORY_VARIABLE, text, failure);
}

bool program_limits_pass(const struct process_limits *limits, struct failure *failure)
{
    char timeout[sizeof "18446744073709551615ms"];
    snprintf(timeout, sizeof timeout, "%" PRIu64 "ms",
             (uint64_t)(limits->job_timeout_ns / NS_PER_MS));
    return set_if(limits->own_worker, OWN_WORKER_VARIABLE, "1", failure) &&
           set_if(limits->has_priority, PRIORITY_VARIABLE, process_limits_priority_name(limits),
                  failure) &&
           set_if(limits->job_timeout_ns > 0, JOB_TIMEOUT_VARIABLE, timeout, failure) &&
           pass_budgets(limits, failure);
}
