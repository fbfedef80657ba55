#include "daemon/history/reader/grouping.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/history/totals.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define MAX_GROUPING_BYTES (256U << 20)

/*
 * The columns that each kind of profile groups by: always two texts and two numbers, with constants
 * for those that it does not need.
 */
static const struct {
    const char *columns;
    unsigned joins;
} keys[] = {
    [XPUD__PROFILE_KEY__BY_KERNEL] = {"k.name, kind.name, 0, 0", JOIN_KERNEL | JOIN_KIND},
    [XPUD__PROFILE_KEY__BY_TENANT] = {"o.tenant, NULL, 0, 0", JOIN_ORIGIN},
    [XPUD__PROFILE_KEY__BY_CLIENT] = {"o.tenant, o.program, o.client, o.pid", JOIN_ORIGIN},
    [XPUD__PROFILE_KEY__BY_DEVICE] = {"NULL, NULL, o.device, 0", JOIN_ORIGIN},
};

#define SHARED_COLUMNS                                        \
    "r.kind IS (SELECT id FROM words WHERE name = 'batch'), " \
    "r.status IS NOT (SELECT id FROM words WHERE name = 'ok'), r.bytes, "
static const char job_columns[] = SHARED_COLUMNS "r.duration_ns, max(r.wait_ns, 0)";
static const char summary_columns[] =
    SHARED_COLUMNS "r.total_ns, r.wait_total_ns, r.count, r.measured, r.max_ns, r.run_histogram, "
                   "r.wait_histogram";

enum column {
    COLUMN_TEXTS,
    COLUMN_NUMBERS = COLUMN_TEXTS + 2,
    COLUMN_IS_BATCH = COLUMN_NUMBERS + 2,
    COLUMN_FAILED,
    COLUMN_BYTES,
    COLUMN_RUN_NS,
    COLUMN_WAIT_NS,
    COLUMN_COUNT, /* only a summary has this column and the later ones */
    COLUMN_MEASURED,
    COLUMN_MAX_NS,
    COLUMN_RUN_SKETCH,
    COLUMN_WAIT_SKETCH,
};

struct profile_group_key {
    const char *texts[2];
    int64_t numbers[2];
};

struct profile_group {
    struct profile_group_key key; /* first, because the tree is searched with a bare key */
    struct profile_group *older;
    struct job_totals totals;
    int64_t failed;
    char text[];
};

bool grouping_knows_key(Xpud__ProfileKey key)
{
    return (size_t)key < LENGTH(keys);
}

static int compare_keys(const void *left, const void *right)
{
    const struct profile_group_key *a = left;
    const struct profile_group_key *b = right;
    for (int i = 0; i < 2; i++) {
        if (a->numbers[i] != b->numbers[i])
            return a->numbers[i] < b->numbers[i] ? -1 : 1;
    }
    int order = strcmp(a->texts[0], b->texts[0]);
    return order ? order : strcmp(a->texts[1], b->texts[1]);
}

static struct profile_group *add_group(struct grouping *grouping,
                                       const struct profile_group_key *key)
{
    size_t sizes[2] = {strlen(key->texts[0]) + 1, strlen(key->texts[1]) + 1};
    size_t bytes = sizeof(struct profile_group) + sizes[0] + sizes[1];
    struct profile_group *group = calloc(1, bytes);
    if (!group)
        return NULL;
    group->key = *key;
    group->key.texts[0] = memcpy(group->text, key->texts[0], sizes[0]);
    group->key.texts[1] = memcpy(group->text + sizes[0], key->texts[1], sizes[1]);
    if (!tsearch(group, &grouping->tree, compare_keys)) {
        free(group);
        return NULL;
    }
    group->older = grouping->newest;
    grouping->newest = group;
    grouping->count++;
    grouping->bytes += bytes;
    return group;
}

/* Returns the group of the current row, which is added if it is new. NULL when out of memory. */
static struct profile_group *find_group(struct grouping *grouping, sqlite3_stmt *select)
{
    struct profile_group_key key;
    for (int i = 0; i < 2; i++) {
        key.numbers[i] = sqlite3_column_int64(select, COLUMN_NUMBERS + i);
        key.texts[i] = sql_text(select, COLUMN_TEXTS + i);
        if (!key.texts[i])
            return NULL;
    }
    struct profile_group **found = tfind(&key, &grouping->tree, compare_keys);
    return found ? *found : add_group(grouping, &key);
}

static void add_column(int64_t *sum, sqlite3_stmt *select, enum column column)
{
    *sum = add_saturating(*sum, sqlite3_column_int64(select, (int)column));
}

static bool add_job_times(struct profile_group *group, sqlite3_stmt *select)
{
    return sqlite3_column_type(select, COLUMN_RUN_NS) == SQLITE_NULL ||
           totals_add_times(&group->totals, sqlite3_column_int64(select, COLUMN_RUN_NS),
                            sqlite3_column_int64(select, COLUMN_WAIT_NS));
}

static bool add_sketch(struct sketch *sketch, sqlite3_stmt *select, enum column column)
{
    const uint8_t *data = sqlite3_column_blob(select, (int)column);
    size_t size = (size_t)sqlite3_column_bytes(select, (int)column);
    return (data || size == 0) && sketch_add_encoded(sketch, data, size);
}

static bool add_summary_times(struct profile_group *group, sqlite3_stmt *select)
{
    int64_t max_ns = sqlite3_column_int64(select, COLUMN_MAX_NS);
    group->totals.max_ns = MAX(group->totals.max_ns, max_ns);
    add_column(&group->totals.measured, select, COLUMN_MEASURED);
    add_column(&group->totals.total_ns, select, COLUMN_RUN_NS);
    add_column(&group->totals.wait_total_ns, select, COLUMN_WAIT_NS);
    return add_sketch(&group->totals.run, select, COLUMN_RUN_SKETCH) &&
           add_sketch(&group->totals.wait, select, COLUMN_WAIT_SKETCH);
}

static bool take_row(sqlite3_stmt *select, void *data, struct failure *failure)
{
    struct grouping *grouping = data;
    struct profile_group *group = find_group(grouping, select);
    if (!group)
        return fail_no_memory(failure);
    bool is_summary = sqlite3_column_count(select) > COLUMN_COUNT;
    int64_t count = is_summary ? sqlite3_column_int64(select, COLUMN_COUNT) : 1;
    /* A batch's row only carries the time of jobs that have rows of their own. */
    if (!grouping->counts_batches && sqlite3_column_int(select, COLUMN_IS_BATCH))
        count = 0;
    group->totals.count = add_saturating(group->totals.count, count);
    if (sqlite3_column_int(select, COLUMN_FAILED))
        group->failed = add_saturating(group->failed, count);
    add_column(&group->totals.bytes, select, COLUMN_BYTES);

    grouping->bytes -= totals_held_bytes(&group->totals);
    if (!(is_summary ? add_summary_times(group, select) : add_job_times(group, select)))
        return fail_no_memory(failure);
    grouping->bytes += totals_held_bytes(&group->totals);
    return grouping->bytes <= MAX_GROUPING_BYTES ||
           fail(failure, LIMIT, "the profile would take over %s of memory; narrow its filter",
                text_bytes(MAX_GROUPING_BYTES).text);
}

bool grouping_count(struct grouping *grouping, const struct selection *selection, enum tier tier,
                    struct failure *failure)
{
    if (selection->since_ns >= selection->until_ns)
        return true;
    const char *kind = selection->filter->kind;
    grouping->counts_batches = grouping->key == XPUD__PROFILE_KEY__BY_KERNEL || (kind && kind[0]);
    char columns[512];
    snprintf(columns, sizeof columns, "%s, %s", keys[grouping->key].columns,
             tier == TIER_JOBS ? job_columns : summary_columns);
    struct selection_scan scan = {columns, keys[grouping->key].joins, take_row, grouping};
    if (tier == TIER_JOBS)
        return selection_scan_jobs(selection, &scan, INT64_MAX, UINT64_MAX, failure);
    return selection_scan_summaries(selection, &scan, tier, failure);
}

static bool set_text(char **field, const char *text)
{
    char *copy = strdup(text);
    if (!copy)
        return false;
    text_repair_utf8(copy);
    *field = copy;
    return true;
}

static bool set_key(Xpud__ProfileRow *row, Xpud__ProfileKey by, const struct profile_group_key *key)
{
    switch (by) {
    case XPUD__PROFILE_KEY__BY_KERNEL:
        return set_text(&row->kernel, key->texts[0]) && set_text(&row->kind, key->texts[1]);
    case XPUD__PROFILE_KEY__BY_DEVICE:
        row->device = (uint32_t)key->numbers[0];
        return true;
    default:
        row->client = (uint64_t)key->numbers[0];
        row->pid = (uint32_t)key->numbers[1];
        return set_text(&row->tenant, key->texts[0]) && set_text(&row->program, key->texts[1]);
    }
}

/*
 * Estimates a percentile, but never above `most`, a bound that is known exactly. With a single
 * measured job, `most` is that job's own value.
 */
static uint64_t percentile(const struct sketch *sketch, unsigned percent, uint64_t measured,
                           uint64_t most)
{
    uint64_t estimate = sketch_percentile(sketch, percent);
    return measured == 1 ? most : MIN(estimate, most);
}

static void set_numbers(Xpud__ProfileRow *row, const struct profile_group *group)
{
    row->count = (uint64_t)group->totals.count;
    row->failed = (uint64_t)group->failed;
    row->measured = (uint64_t)group->totals.measured;
    row->total_ns = (uint64_t)group->totals.total_ns;
    row->max_ns = (uint64_t)group->totals.max_ns;
    row->wait_total_ns = (uint64_t)group->totals.wait_total_ns;
    row->bytes = (uint64_t)group->totals.bytes;
    row->p50_ns = percentile(&group->totals.run, 50, row->measured, row->max_ns);
    row->p99_ns = percentile(&group->totals.run, 99, row->measured, row->max_ns);
    row->wait_p50_ns = percentile(&group->totals.wait, 50, row->measured, row->wait_total_ns);
    row->wait_p99_ns = percentile(&group->totals.wait, 99, row->measured, row->wait_total_ns);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct profile_group *a = *(struct profile_group *const *)left;
    const struct profile_group *b = *(struct profile_group *const *)right;
    if (a->totals.total_ns != b->totals.total_ns)
        return a->totals.total_ns > b->totals.total_ns ? -1 : 1;
    if (a->totals.count != b->totals.count)
        return a->totals.count > b->totals.count ? -1 : 1;
    return compare_keys(a, b);
}

static bool add_row(Xpud__Profile *profile, Xpud__ProfileKey by, const struct profile_group *group)
{
    Xpud__ProfileRow *row = malloc(sizeof *row);
    if (!row)
        return false;
    xpud__profile_row__init(row);
    profile->rows[profile->n_rows++] = row;
    set_numbers(row, group);
    return set_key(row, by, &group->key);
}

bool grouping_make_rows(const struct grouping *grouping, size_t limit, Xpud__Profile *profile,
                        struct failure *failure)
{
    size_t count = MIN(limit, grouping->count);
    profile->more_rows = grouping->count - count;
    profile->rows = calloc(count + 1, sizeof *profile->rows);
    struct profile_group **ranked = calloc(grouping->count + 1, sizeof *ranked);
    bool done = profile->rows && ranked;
    if (done) {
        size_t used = 0;
        for (struct profile_group *group = grouping->newest; group; group = group->older)
            ranked[used++] = group;
        qsort(ranked, used, sizeof *ranked, compare_ranks);
    }
    for (size_t i = 0; done && i < count; i++)
        done = add_row(profile, grouping->key, ranked[i]);
    free(ranked);
    return done || fail_no_memory(failure);
}

static void free_group(void *data)
{
    struct profile_group *group = data;
    totals_fini(&group->totals);
    free(group);
}

void grouping_fini(struct grouping *grouping)
{
    tdestroy(grouping->tree, free_group);
}
