#include "client/xpuctl/history/comparison.h"

#include <stdlib.h>
#include <string.h>

/* Medians that are all but equal can fall in neighbouring buckets, which are up to this far apart.
 */
#define HISTOGRAM_STEP (1 + 1.0 / 16)

const char *change_name(enum change change)
{
    static const char *const names[] = {
        [CHANGE_SLOWER] = "slower",   [CHANGE_NONE] = "none", [CHANGE_FASTER] = "faster",
        [CHANGE_UNKNOWN] = "unknown", [CHANGE_NEW] = "new",   [CHANGE_GONE] = "gone",
    };
    return names[change];
}

bool comparison_has_ratio(const struct comparison_row *row)
{
    return row->change < CHANGE_UNKNOWN;
}

const Xpud__ProfileRow *comparison_subject(const struct comparison_row *row)
{
    return row->now ? row->now : row->before;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_identity(const void *left, const void *right)
{
    const Xpud__ProfileRow *a = comparison_subject(left);
    const Xpud__ProfileRow *b = comparison_subject(right);
    int order = strcmp(a->kernel, b->kernel);
    if (order == 0)
        order = strcmp(a->kind, b->kind);
    if (order == 0)
        order = strcmp(a->tenant, b->tenant);
    if (order == 0)
        order = strcmp(a->program, b->program);
    if (order == 0)
        order = strcmp(a->label, b->label);
    if (order == 0)
        order = compare_numbers(a->has_uid ? a->uid : UINT64_MAX, b->has_uid ? b->uid : UINT64_MAX);
    if (order == 0)
        order = compare_numbers(a->client, b->client);
    return order ? order : compare_numbers(a->device, b->device);
}

static int by_rank(const void *left, const void *right)
{
    const struct comparison_row *a = left;
    const struct comparison_row *b = right;
    if (a->change != b->change)
        return compare_numbers(a->change, b->change);
    if (a->change != CHANGE_NONE && a->ratio != b->ratio)
        return a->ratio > b->ratio ? -1 : 1;
    int order = compare_numbers(comparison_subject(b)->total_ns, comparison_subject(a)->total_ns);
    return order ? order : by_identity(a, b);
}

static void pair_with(struct comparison_row *row, const Xpud__ProfileRow *before)
{
    row->before = before;
    if (row->now->measured == 0 || before->measured == 0 || before->p50_ns == 0) {
        row->change = CHANGE_UNKNOWN;
        return;
    }
    row->ratio = (double)row->now->p50_ns / (double)before->p50_ns;
    if (row->ratio > HISTOGRAM_STEP)
        row->change = CHANGE_SLOWER;
    else
        row->change = row->ratio < 1 / HISTOGRAM_STEP ? CHANGE_FASTER : CHANGE_NONE;
}

bool comparison_init(struct comparison *comparison, const Xpud__Profile *now,
                     const Xpud__Profile *before, struct failure *failure)
{
    struct comparison_row *rows = calloc(now->n_rows + before->n_rows + 1, sizeof *rows);
    *comparison = (struct comparison){.rows = rows};
    if (!rows)
        return fail_no_memory(failure);
    for (size_t i = 0; i < now->n_rows; i++)
        rows[comparison->count++] =
            (struct comparison_row){.now = now->rows[i], .change = CHANGE_NEW};
    qsort(rows, now->n_rows, sizeof *rows, by_identity);

    for (size_t i = 0; i < before->n_rows; i++) {
        struct comparison_row gone = {.before = before->rows[i], .change = CHANGE_GONE};
        struct comparison_row *match = bsearch(&gone, rows, now->n_rows, sizeof *rows, by_identity);
        if (match)
            pair_with(match, gone.before);
        else
            rows[comparison->count++] = gone;
    }
    qsort(rows, comparison->count, sizeof *rows, by_rank);
    return true;
}

void comparison_fini(struct comparison *comparison)
{
    free(comparison->rows);
    *comparison = (struct comparison){0};
}
