#include "client/xpuctl/history/profile_print.h"

#include <inttypes.h>
#include <pwd.h>
#include <string.h>

#include "client/xpuctl/history/job_row.h"
#include "client/xpuctl/output/table.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define MAX_NAME_COLUMNS 4

static const Xpud__ProfileRow no_jobs = XPUD__PROFILE_ROW__INIT;

static const Xpud__ProfileRow *or_no_jobs(const Xpud__ProfileRow *row)
{
    return row ? row : &no_jobs;
}

/* Busy time gives a row a total, but no percentiles. */
static bool has_total(const Xpud__ProfileRow *row)
{
    return row->measured > 0 || row->total_ns > 0;
}

/* The user's name on this machine, or an empty text. It lasts until the next call. */
static const char *user_name(const Xpud__ProfileRow *row)
{
    const struct passwd *user = row->has_uid ? getpwuid(row->uid) : NULL;
    return user ? user->pw_name : "";
}

static bool has_share(const struct profile_view *view, const Xpud__ProfileRow *row)
{
    return has_total(row) && view->total_ns > 0;
}

static double share(const struct profile_view *view, const Xpud__ProfileRow *row)
{
    return (double)row->total_ns / view->total_ns;
}

/* ---- JSON and CSV ---- */

static json_t *time_json(const Xpud__ProfileRow *row, uint64_t ns)
{
    return json_unsigned_if(row->measured > 0, ns);
}

static json_t *period_json(const struct profile_view *view, const struct comparison_row *pair)
{
    const Xpud__ProfileRow *subject = comparison_subject(pair);
    const Xpud__ProfileRow *row = or_no_jobs(pair->now);
    bool has_bytes =
        view->key != XPUD__PROFILE_KEY__BY_KERNEL || job_row_kind_has_bytes(subject->kind);
    struct json_member members[] = {
        {"kind", json_text_or_null(subject->kind)},
        {"kernel", json_text_or_null(subject->kernel)},
        {"tenant", json_text_or_null(subject->tenant)},
        {"client", json_unsigned_if(view->key == XPUD__PROFILE_KEY__BY_CLIENT, subject->client)},
        {"pid", json_unsigned_if(subject->pid != 0, subject->pid)},
        {"program", json_text_or_null(subject->program)},
        {"device", json_unsigned_if(view->key == XPUD__PROFILE_KEY__BY_DEVICE, subject->device)},
        {"count", json_unsigned(row->count)},
        {"failed", json_unsigned(row->failed)},
        {"measured", json_unsigned(row->measured)},
        {"total_ns", json_unsigned_if(has_total(row), row->total_ns)},
        {"share", has_share(view, row) ? json_real(share(view, row)) : json_null()},
        {"p50_ns", time_json(row, row->p50_ns)},
        {"p99_ns", time_json(row, row->p99_ns)},
        {"max_ns", time_json(row, row->max_ns)},
        {"wait_total_ns", time_json(row, row->wait_total_ns)},
        {"wait_p50_ns", time_json(row, row->wait_p50_ns)},
        {"wait_p99_ns", time_json(row, row->wait_p99_ns)},
        {"bytes", json_unsigned_if(has_bytes, row->bytes)},
        {"label", json_text_or_null(subject->label)},
        {"uid", json_unsigned_if(subject->has_uid, subject->uid)},
        {"user", json_text_or_null(user_name(subject))},
    };
    return json_members(members, LENGTH(members));
}

static json_t *row_json(const struct profile_view *view, const struct comparison_row *pair)
{
    json_t *object = period_json(view, pair);
    if (!view->compared)
        return object;
    const Xpud__ProfileRow *before = or_no_jobs(pair->before);
    struct json_member members[] = {
        {"before_count", json_unsigned(before->count)},
        {"before_total_ns", json_unsigned_if(has_total(before), before->total_ns)},
        {"before_p50_ns", time_json(before, before->p50_ns)},
        {"before_p99_ns", time_json(before, before->p99_ns)},
        {"before_wait_p50_ns", time_json(before, before->wait_p50_ns)},
        {"before_wait_p99_ns", time_json(before, before->wait_p99_ns)},
        {"p50_ratio", comparison_has_ratio(pair) ? json_real(pair->ratio) : json_null()},
        {"change",
         pair->change == CHANGE_UNKNOWN ? json_null() : json_string(change_name(pair->change))},
    };
    return json_add_members(object, members, LENGTH(members));
}

static bool write_rows(const struct profile_view *view, enum format format, struct failure *failure)
{
    struct row_writer writer = {.out = stdout, .format = format};
    for (size_t i = 0; i < view->count; i++) {
        if (!row_writer_add(&writer, row_json(view, &view->rows[i]), failure))
            return false;
    }
    struct comparison_row sample = {.now = &no_jobs};
    return row_writer_end(&writer, row_json(view, &sample), failure);
}

/* ---- Tables ---- */

static const struct {
    size_t count;
    struct column columns[MAX_NAME_COLUMNS];
} name_columns[] = {
    [XPUD__PROFILE_KEY__BY_KERNEL] = {1, {{"KERNEL", ALIGN_LEFT}}},
    [XPUD__PROFILE_KEY__BY_TENANT] = {1, {{"TENANT", ALIGN_LEFT}}},
    [XPUD__PROFILE_KEY__BY_CLIENT] = {4,
                                      {{"CLIENT", ALIGN_RIGHT},
                                       {"PID", ALIGN_RIGHT},
                                       {"TENANT", ALIGN_LEFT},
                                       {"PROGRAM", ALIGN_LEFT}}},
    [XPUD__PROFILE_KEY__BY_DEVICE] = {1, {{"DEVICE", ALIGN_RIGHT}}},
    [XPUD__PROFILE_KEY__BY_LABEL] = {1, {{"LABEL", ALIGN_LEFT}}},
    [XPUD__PROFILE_KEY__BY_PROGRAM] = {1, {{"PROGRAM", ALIGN_LEFT}}},
    [XPUD__PROFILE_KEY__BY_USER] =
        {3, {{"USER", ALIGN_LEFT}, {"UID", ALIGN_RIGHT}, {"TENANT", ALIGN_LEFT}}},
};

static const struct column period_columns[] = {
    {"COUNT", ALIGN_RIGHT},    {"FAILED", ALIGN_RIGHT},   {"TOTAL", ALIGN_RIGHT},
    {"SHARE", ALIGN_RIGHT},    {"P50", ALIGN_RIGHT},      {"P99", ALIGN_RIGHT},
    {"WAIT-P50", ALIGN_RIGHT}, {"WAIT-P99", ALIGN_RIGHT},
};

static const struct column change_columns[] = {
    {"CHANGE", ALIGN_RIGHT},       {"P50", ALIGN_RIGHT},        {"P50-BEFORE", ALIGN_RIGHT},
    {"P99", ALIGN_RIGHT},          {"P99-BEFORE", ALIGN_RIGHT}, {"COUNT", ALIGN_RIGHT},
    {"COUNT-BEFORE", ALIGN_RIGHT},
};

static void add_number(struct table *table, bool is_known, uint64_t number)
{
    if (is_known)
        table_add(table, "%" PRIu64, number);
    else
        table_add(table, "%s", "");
}

static void add_name(struct table *table, Xpud__ProfileKey key, const Xpud__ProfileRow *row)
{
    if (key == XPUD__PROFILE_KEY__BY_TENANT) {
        table_add(table, "%s", row->tenant);
    } else if (key == XPUD__PROFILE_KEY__BY_CLIENT) {
        table_add(table, "%" PRIu64, row->client);
        table_add(table, "%.0u", row->pid); /* nothing for 0, which is unknown */
        table_add(table, "%s", row->tenant);
        table_add(table, "%s", row->program);
    } else if (key == XPUD__PROFILE_KEY__BY_DEVICE) {
        table_add(table, "%u", row->device);
    } else if (key == XPUD__PROFILE_KEY__BY_LABEL) {
        table_add(table, "%s", row->label);
    } else if (key == XPUD__PROFILE_KEY__BY_PROGRAM) {
        table_add(table, "%s", row->program);
    } else if (key == XPUD__PROFILE_KEY__BY_USER) {
        table_add(table, "%s", user_name(row));
        add_number(table, row->has_uid, row->uid);
        table_add(table, "%s", row->tenant);
    } else if (row->kernel[0]) {
        table_add(table, "%s", row->kernel);
    } else {
        table_add(table, "(%s)", row->kind);
    }
}

static void add_duration(struct table *table, const Xpud__ProfileRow *row, uint64_t ns)
{
    table_add(table, "%s", row->measured > 0 ? text_duration(ns).text : "");
}

static void add_period(struct table *table, const struct profile_view *view,
                       const Xpud__ProfileRow *row)
{
    add_number(table, !job_row_kind_is_busy(row->kind), row->count);
    add_number(table, !job_row_kind_is_busy(row->kind), row->failed);
    table_add(table, "%s", has_total(row) ? text_duration(row->total_ns).text : "");
    if (has_share(view, row))
        table_add(table, "%.1f%%", 100 * share(view, row));
    else
        table_add(table, "%s", "");
    add_duration(table, row, row->p50_ns);
    add_duration(table, row, row->p99_ns);
    add_duration(table, row, row->wait_p50_ns);
    add_duration(table, row, row->wait_p99_ns);
}

static void add_change(struct table *table, const struct comparison_row *pair)
{
    const Xpud__ProfileRow *now = or_no_jobs(pair->now);
    const Xpud__ProfileRow *before = or_no_jobs(pair->before);
    if (pair->change == CHANGE_SLOWER || pair->change == CHANGE_FASTER)
        table_add(table, "%+.0f%% %s", 100 * (pair->ratio - 1), change_name(pair->change));
    else
        table_add(table, "%s", change_name(pair->change));
    add_duration(table, now, now->p50_ns);
    add_duration(table, before, before->p50_ns);
    add_duration(table, now, now->p99_ns);
    add_duration(table, before, before->p99_ns);
    table_add(table, "%" PRIu64, now->count);
    table_add(table, "%" PRIu64, before->count);
}

static bool print_table(const struct profile_view *view, struct failure *failure)
{
    struct column columns[MAX_NAME_COLUMNS + LENGTH(period_columns) + LENGTH(change_columns)];
    size_t names = name_columns[view->key].count;
    size_t figures = view->compared ? LENGTH(change_columns) : LENGTH(period_columns);
    memcpy(columns, name_columns[view->key].columns, names * sizeof *columns);
    memcpy(columns + names, view->compared ? change_columns : period_columns,
           figures * sizeof *columns);

    struct table table;
    table_init(&table, columns, names + figures);
    for (size_t i = 0; i < view->count; i++) {
        const struct comparison_row *pair = &view->rows[i];
        add_name(&table, view->key, comparison_subject(pair));
        if (view->compared)
            add_change(&table, pair);
        else
            add_period(&table, view, pair->now);
    }
    bool ok = table_print(&table, stdout, failure);
    table_fini(&table);
    return ok;
}

bool profile_print(const struct profile_view *view, enum format format, struct failure *failure)
{
    return format == FORMAT_TABLE ? print_table(view, failure) : write_rows(view, format, failure);
}
