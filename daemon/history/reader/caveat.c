#include "daemon/history/reader/caveat.h"

#include <stdio.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

/*
 * Follows the first column of each query here. It adds how many tenants are affected, and the name
 * of the first. A count of 0 means that nothing is missing.
 */
#define WHOSE_COLUMNS ", count(DISTINCT tenant), min(tenant) FROM "

#define GAPS_OF_PERIOD "gaps WHERE since_ns < :until AND until_ns > :since AND " OF_COVERED_TENANTS

/* The result of one query about missing jobs. */
struct caveat_finding {
    int64_t number;
    int64_t tenant_count;
    char first_tenant[LIMIT_NAME_BYTES + 1]; /* empty if it is not known whose jobs they were */
};

static bool take_finding(sqlite3_stmt *select, void *data, struct failure *failure)
{
    struct caveat_finding *finding = data;
    const char *tenant = sql_text(select, 2);
    if (!tenant)
        return fail_no_memory(failure);
    finding->number = sqlite3_column_int64(select, 0);
    finding->tenant_count = sqlite3_column_int64(select, 1);
    text_copy(finding->first_tenant, sizeof finding->first_tenant, tenant);
    return true;
}

static void begin_clause(sqlite3_str *caveat)
{
    if (sqlite3_str_length(caveat) > 0)
        sqlite3_str_appendall(caveat, "; ");
}

static void name_tenants(sqlite3_str *caveat, const struct selection *selection,
                         const struct caveat_finding *finding)
{
    if (selection_has_one_tenant(selection) || !finding->first_tenant[0])
        return;
    sqlite3_str_appendf(caveat, " for tenant %s", finding->first_tenant);
    if (finding->tenant_count > 1)
        sqlite3_str_appendf(caveat, " and %lld more", (long long)finding->tenant_count - 1);
}

static bool note_removal(sqlite3_str *caveat, const struct selection *selection, enum tier tier,
                         int64_t read_since_ns, struct failure *failure)
{
    static const char *const subjects[TIER_COUNT] = {"single jobs", "counts by minute",
                                                     "counts by client", "counts"};
    if (read_since_ns >= selection->until_ns)
        return true;
    char query[512];
    snprintf(query, sizeof query,
             "SELECT max(whole_since_ns)" WHOSE_COLUMNS "holdings WHERE tier = %d AND "
             "whole_since_ns > %lld AND " OF_COVERED_TENANTS,
             tier, (long long)read_since_ns);
    struct caveat_finding finding = {0};
    if (!selection_for_each(selection, query, take_finding, &finding, failure))
        return false;
    if (finding.tenant_count == 0)
        return true;
    time_t seconds = (finding.number - 1) / (int64_t)NS_PER_S + 1;
    struct tm parts;
    char date[32] = "";
    if (gmtime_r(&seconds, &parts))
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts);
    begin_clause(caveat);
    sqlite3_str_appendf(caveat, "%s from before %s have been removed", subjects[tier], date);
    name_tenants(caveat, selection, &finding);
    return true;
}

static bool note_losses(sqlite3_str *caveat, const struct selection *selection,
                        const struct answer_sources *sources, struct failure *failure)
{
    static const struct {
        bool of_single_jobs;
        bool of_summaries;
        const char *query;
        const char *clause;
    } losses[] = {
        {true, false, "SELECT 0" WHOSE_COLUMNS MINUTES_OF_PERIOD " AND dropped > 0",
         "some single jobs of this period were dropped"},
        {false, true, "SELECT 0" WHOSE_COLUMNS GAPS_OF_PERIOD " AND unnamed > 0",
         "some jobs were counted under the kernel and program (other)"},
        {true, true, "SELECT 0" WHOSE_COLUMNS GAPS_OF_PERIOD " AND uncounted > 0",
         "some jobs were not counted"},
    };
    bool read_summaries = !sources->only_single_jobs ||
                          sources->since_ns[TIER_MINUTES] < END_OF_TIME_NS ||
                          sources->since_ns[TIER_HOURS] < END_OF_TIME_NS;
    for (size_t i = 0; i < LENGTH(losses); i++) {
        struct caveat_finding finding = {0};
        bool matters = (sources->only_single_jobs && losses[i].of_single_jobs) ||
                       (read_summaries && losses[i].of_summaries);
        if (matters &&
            !selection_for_each(selection, losses[i].query, take_finding, &finding, failure))
            return false;
        if (finding.tenant_count == 0)
            continue;
        begin_clause(caveat);
        sqlite3_str_appendf(caveat, "while the database lagged, %s", losses[i].clause);
        name_tenants(caveat, selection, &finding);
    }
    return true;
}

static bool note_counted_jobs(sqlite3_str *caveat, const struct selection *selection,
                              struct failure *failure)
{
    bool has_any = false;
    if (!selection_has_counted_jobs(selection, &has_any, failure))
        return false;
    if (has_any) {
        begin_clause(caveat);
        sqlite3_str_appendall(caveat, "some programs' jobs were only counted, so they have no rows "
                                      "and no durations");
    }
    return true;
}

static bool note_all(sqlite3_str *caveat, const struct selection *selection,
                     const struct answer_sources *sources, struct failure *failure)
{
    if (selection->history->is_behind)
        sqlite3_str_appendall(caveat, "the latest jobs are missing until the database can be "
                                      "written again");
    if (selection->since_ns >= selection->until_ns)
        return true;
    for (enum tier tier = TIER_JOBS; tier < TIER_COUNT; tier++) {
        if (!note_removal(caveat, selection, tier, sources->since_ns[tier], failure))
            return false;
    }
    return note_losses(caveat, selection, sources, failure) &&
           (!sources->omits_counted_jobs || note_counted_jobs(caveat, selection, failure));
}

bool caveat_make(const struct selection *selection, const struct answer_sources *sources,
                 char **field, struct failure *failure)
{
    sqlite3_str *caveat = sqlite3_str_new(NULL);
    bool done = note_all(caveat, selection, sources, failure) &&
                (sqlite3_str_errcode(caveat) == SQLITE_OK || fail_no_memory(failure));
    if (done && sqlite3_str_length(caveat) > 0) {
        char *sentence = NULL;
        done =
            asprintf(&sentence, "the period is incomplete: %s", sqlite3_str_value(caveat)) >= 0 ||
            fail_no_memory(failure);
        if (done)
            *field = sentence;
    }
    sqlite3_free(sqlite3_str_finish(caveat));
    return done;
}
