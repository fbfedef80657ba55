#include "client/link/process_limits.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

#define MAX_BUDGET_TEXT_BYTES 64
#define MAX_ID_DIGITS 16

static const struct {
    const char *name;
    int rank;
} priorities[] = {
    [XPUD__PRIORITY__PRIORITY_LOW] = {"low", 0},
    [XPUD__PRIORITY__PRIORITY_NORMAL] = {"normal", 1},
    [XPUD__PRIORITY__PRIORITY_HIGH] = {"high", 2},
};

const char *process_limits_priority_name(const struct process_limits *limits)
{
    return priorities[limits->priority].name;
}

bool process_limits_add_priority(struct process_limits *limits, const char *text,
                                 struct failure *failure)
{
    for (size_t i = 0; i < LENGTH(priorities); i++) {
        if (strcasecmp(text, priorities[i].name) != 0)
            continue;
        if (!limits->has_priority || priorities[i].rank < priorities[limits->priority].rank)
            limits->priority = (Xpud__Priority)i;
        limits->has_priority = true;
        return true;
    }
    return fail(failure, INVALID_ARGUMENT, "'%.100s' is not low, normal or high", text);
}

bool process_limits_add_job_timeout(struct process_limits *limits, const char *text,
                                    struct failure *failure)
{
    uint64_t ns;
    if (!text_parse_duration(text, &ns) || ns < NS_PER_MS)
        return fail(failure, INVALID_ARGUMENT,
                    "'%.100s' is not a time of 1 ms or more, such as 500ms, 2s or 5min", text);
    limits->job_timeout_ns = limits->job_timeout_ns ? MIN(limits->job_timeout_ns, ns) : ns;
    return true;
}

bool process_limits_add_budget(struct process_limits *limits, const char *text,
                               struct failure *failure)
{
    uint64_t bytes;
    if (!text_parse_bytes(text, &bytes))
        return fail(failure, INVALID_ARGUMENT, "'%.100s' is not a size such as 512M or 1.5G", text);
    if (bytes < SLAB_UNIT_BYTES)
        return fail(failure, INVALID_ARGUMENT,
                    "'%.100s' is %s, and no allocation takes less than %s; give a unit, as in 8G",
                    text, text_bytes(bytes).text, text_bytes(SLAB_UNIT_BYTES).text);
    if (limits->budget_count == LIMIT_CLIENT_BUDGETS)
        return fail(failure, LIMIT, "at most %d limits on memory can be nested",
                    LIMIT_CLIENT_BUDGETS);
    limits->budget_ids[limits->budget_count] = 0;
    limits->budget_bytes[limits->budget_count++] = bytes;
    return true;
}

/* Reads SIZE or SIZE@ID, and overwrites the text. */
static bool read_budget(struct process_limits *limits, char *text, struct failure *failure)
{
    char *id = text;
    const char *size = strsep(&id, "@");
    if (!process_limits_add_budget(limits, size, failure))
        return false;
    if (!id)
        return true;
    size_t digits = strspn(id, "0123456789abcdefABCDEF");
    if (digits == 0 || digits > MAX_ID_DIGITS || id[digits])
        return fail(failure, INVALID_ARGUMENT, "'%s' is not an id of up to %d hexadecimal digits",
                    id, MAX_ID_DIGITS);
    limits->budget_ids[limits->budget_count - 1] = strtoull(id, NULL, 16);
    return true;
}

static bool read_budgets(struct process_limits *limits, const char *text, struct failure *failure)
{
    char copy[LIMIT_CLIENT_BUDGETS * MAX_BUDGET_TEXT_BYTES];
    if ((size_t)snprintf(copy, sizeof copy, "%s", text) >= sizeof copy)
        return fail(failure, LIMIT, "it has over %zu bytes", sizeof copy - 1);
    for (char *rest = copy; rest;) {
        if (!read_budget(limits, strsep(&rest, ","), failure))
            return false;
    }
    return true;
}

static bool read_own_worker(struct process_limits *limits, const char *text,
                            struct failure *failure)
{
    return text_parse_switch(text, &limits->own_worker) ||
           fail(failure, INVALID_ARGUMENT, "'%.100s' is not 1 or 0", text);
}

bool process_limits_read(struct process_limits *limits, struct failure *failure)
{
    static const struct {
        const char *name;
        bool (*read)(struct process_limits *limits, const char *text, struct failure *failure);
    } variables[] = {
        {OWN_WORKER_VARIABLE, read_own_worker},
        {PRIORITY_VARIABLE, process_limits_add_priority},
        {JOB_TIMEOUT_VARIABLE, process_limits_add_job_timeout},
        {MEMORY_VARIABLE, read_budgets},
    };
    *limits = (struct process_limits){0};
    for (size_t i = 0; i < LENGTH(variables); i++) {
        const char *text = secure_getenv(variables[i].name);
        if (text && text[0] && !variables[i].read(limits, text, failure)) {
            failure_prefix(failure, "%s", variables[i].name);
            return false;
        }
    }
    return true;
}

Xpud__ProcessLimits process_limits_to_message(struct process_limits *limits)
{
    Xpud__ProcessLimits message = XPUD__PROCESS_LIMITS__INIT;
    message.own_worker = limits->own_worker;
    message.priority = limits->priority;
    message.job_timeout_ns = limits->job_timeout_ns;
    message.n_budget_bytes = message.n_budget_ids = limits->budget_count;
    message.budget_bytes = limits->budget_bytes;
    message.budget_ids = limits->budget_ids;
    return message;
}
