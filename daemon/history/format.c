#include "daemon/history/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool format_copy_name(sqlite3_stmt *select, void *name, struct failure *failure)
{
    const char *text = sql_text(select, 0);
    if (!text)
        return fail_no_memory(failure);
    snprintf(name, STORED_NAME_BYTES, "%s", text);
    return true;
}

int tenant_key_compare(const void *left, const void *right)
{
    const struct tenant_key *a = left;
    const struct tenant_key *b = right;
    if (a->owner != b->owner)
        return a->owner < b->owner ? -1 : 1;
    return strcmp(a->name, b->name);
}

int64_t tier_span_ns(enum tier tier)
{
    static const int64_t spans_ns[TIER_COUNT] = {1, MINUTE_NS, HOUR_NS, DAY_NS};
    return spans_ns[tier];
}

int64_t tier_round_down(enum tier tier, int64_t time_ns)
{
    return time_ns - time_ns % tier_span_ns(tier);
}

int64_t tier_round_up(enum tier tier, int64_t time_ns)
{
    int64_t start_ns = tier_round_down(tier, time_ns);
    return start_ns == time_ns ? time_ns : start_ns + tier_span_ns(tier);
}

bool format_identify(struct sql *sql, int64_t *version, struct failure *failure)
{
    int64_t application = 0;
    int64_t objects = 0;
    if (!sql_get(sql, "PRAGMA application_id", &application, failure) ||
        !sql_get(sql, "PRAGMA user_version", version, failure))
        return false;
    bool ours = application == FORMAT_APPLICATION_ID;
    if (ours && *version > FORMAT_VERSION)
        return fail(failure, UNSUPPORTED,
                    "it has format %" PRId64 ", from a newer xpud, and this one knows formats up "
                    "to %d; upgrade xpud, or move the file away",
                    *version, FORMAT_VERSION);
    if (!sql_inspect(sql, "SELECT count(*) FROM sqlite_schema", &objects, failure))
        return false;
    bool blank = application == 0 && *version == 0 && objects == 0;
    return blank || (ours && *version > 0) ||
           sql_fail_damaged(sql, "it is not a database of xpud", failure);
}
