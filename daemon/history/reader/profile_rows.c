#include "daemon/history/reader/profile_rows.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/text.h"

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
    case XPUD__PROFILE_KEY__BY_LABEL:
        return set_text(&row->label, key->texts[0]);
    case XPUD__PROFILE_KEY__BY_USER:
        row->has_uid = key->numbers[0] >= 0;
        row->uid = row->has_uid ? (uint32_t)key->numbers[0] : 0;
        return set_text(&row->tenant, key->texts[0]);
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

static int compare_keys(const struct profile_group_key *a, const struct profile_group_key *b)
{
    for (int i = 0; i < 2; i++) {
        if (a->numbers[i] != b->numbers[i])
            return a->numbers[i] < b->numbers[i] ? -1 : 1;
    }
    int order = strcmp(a->texts[0], b->texts[0]);
    return order ? order : strcmp(a->texts[1], b->texts[1]);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct profile_group *a = *(struct profile_group *const *)left;
    const struct profile_group *b = *(struct profile_group *const *)right;
    if (a->totals.total_ns != b->totals.total_ns)
        return a->totals.total_ns > b->totals.total_ns ? -1 : 1;
    if (a->totals.count != b->totals.count)
        return a->totals.count > b->totals.count ? -1 : 1;
    return compare_keys(&a->key, &b->key);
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

bool profile_rows_make(struct group_table *table, Xpud__ProfileKey by, size_t limit,
                       Xpud__Profile *profile, struct failure *failure)
{
    size_t count = MIN(limit, table->count);
    profile->rows = calloc(count + 1, sizeof *profile->rows);
    if (!profile->rows)
        return fail_no_memory(failure);
    qsort(table->groups, table->count, sizeof *table->groups, compare_ranks);
    int64_t listed_ns = 0;
    for (size_t i = 0; i < count; i++) {
        if (!add_row(profile, by, table->groups[i]))
            return fail_no_memory(failure);
        listed_ns = add_saturating(listed_ns, table->groups[i]->totals.total_ns);
    }
    profile->more_rows = table->key_count - count;
    /* The second pass may have found jobs that ended after the first. */
    if (table->total_ns > listed_ns)
        profile->more_total_ns = (uint64_t)table->total_ns - (uint64_t)listed_ns;
    return true;
}
