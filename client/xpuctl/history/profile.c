/* xpuctl profile: which periods to ask for, and what to say about how they were counted. */
#include "client/xpuctl/history/profile.h"

#include <inttypes.h>
#include <strings.h>

#include "client/xpuctl/history/history_source.h"
#include "client/xpuctl/history/job_row.h"
#include "client/xpuctl/history/profile_print.h"
#include "client/xpuctl/output/date_time.h"
#include "proto/base/message.h"
#include "proto/base/util.h"

#define DEFAULT_TABLE_ROWS 20

struct profile_query {
    struct filter filter;
    enum format format;
    Xpud__ProfileKey key;
    int64_t length_ns; /* of each of the two compared periods; 0 without --compare */
    int64_t shift_ns;  /* how much earlier the other period is; 0 for the previous one */
    bool names_period;
    struct profile_rows *rows; /* is filled in, unless it is NULL */
};

static bool read_key(const char *text, Xpud__ProfileKey *key, struct failure *failure)
{
    static const char *const names[] = {
        [XPUD__PROFILE_KEY__BY_KERNEL] = "kernel", [XPUD__PROFILE_KEY__BY_TENANT] = "tenant",
        [XPUD__PROFILE_KEY__BY_CLIENT] = "client", [XPUD__PROFILE_KEY__BY_DEVICE] = "device",
        [XPUD__PROFILE_KEY__BY_LABEL] = "label",   [XPUD__PROFILE_KEY__BY_PROGRAM] = "program",
        [XPUD__PROFILE_KEY__BY_USER] = "user",
    };
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *key = (Xpud__ProfileKey)i;
            return true;
        }
    }
    return fail(failure, INVALID_ARGUMENT,
                "--by takes kernel, label, program, user, tenant, client or device, not '%.100s'",
                text);
}

static bool read_comparison(struct profile_query *query, const char *text, struct failure *failure)
{
    const struct filter *filter = &query->filter;
    int64_t since_ns = filter->message.since_ns;
    int64_t until_ns = filter->message.until_ns;
    query->length_ns = (until_ns ? MIN(until_ns, filter->now_ns) : filter->now_ns) - since_ns;
    if (since_ns == 0 || query->length_ns <= 0)
        return fail(failure, INVALID_ARGUMENT,
                    "--compare needs --since with a time in the past, as in "
                    "--since 1h --compare 1d");

    bool previous = strcasecmp(text, "previous") == 0;
    uint64_t shift_ns = (uint64_t)query->length_ns;
    if (!previous && !date_time_parse_duration(text, &shift_ns))
        return fail(failure, INVALID_ARGUMENT,
                    "--compare takes how much earlier the other period is, as in 1h or 7d, or "
                    "previous, not '%.100s'",
                    text);
    if (shift_ns < (uint64_t)query->length_ns)
        return fail(failure, INVALID_ARGUMENT,
                    "--compare %s is less than the period's length of %s, so the two would overlap",
                    text, text_duration((uint64_t)query->length_ns).text);
    if (shift_ns > (uint64_t)since_ns)
        return fail(failure, INVALID_ARGUMENT, "--compare %s reaches back before 1970", text);
    query->shift_ns = previous ? 0 : (int64_t)shift_ns;
    return true;
}

static bool read_query(struct profile_query *query, const struct cli_options *options,
                       struct failure *failure)
{
    *query = (struct profile_query){.key = XPUD__PROFILE_KEY__BY_KERNEL, .names_period = true};
    if (!format_from_options(options, &query->format, failure))
        return false;
    uint64_t limit = query->format == FORMAT_TABLE ? DEFAULT_TABLE_ROWS : FILTER_NO_LIMIT;
    const char *key = options->values[OPTION_BY];
    const char *other = options->values[OPTION_COMPARE];
    return filter_init(&query->filter, options, limit, failure) &&
           (!key || read_key(key, &query->key, failure)) &&
           (!other || read_comparison(query, other, failure));
}

/* The previous period ends where the later one was really counted from, so no job is in both. */
static Xpud__Profile *get_earlier(struct history_source *source, const struct profile_query *query,
                                  const Xpud__Profile *later, struct failure *failure)
{
    int64_t since_ns = query->filter.message.since_ns - query->shift_ns;
    if (query->shift_ns == 0)
        since_ns = MAX(later->since_ns, query->length_ns) - query->length_ns;
    return history_source_get_profile(source, query->key, since_ns, since_ns + query->length_ns,
                                      failure);
}

static bool has_busy_row(const Xpud__Profile *profile)
{
    for (size_t i = 0; i < profile->n_rows; i++) {
        if (job_row_kind_is_busy(profile->rows[i]->kind))
            return true;
    }
    return false;
}

static void describe_gaps(FILE *out, const Xpud__Profile *profile)
{
    report_caveat(out, profile->caveat);
    if (profile->more_rows > 0)
        fprintf(out,
                "Note: a profile has at most %d rows, so the %" PRIu64 " with the least time, %s "
                "together, are absent. Filter to see them.\n",
                LIMIT_PROFILE_ROWS, profile->more_rows, text_duration(profile->more_total_ns).text);
    if (has_busy_row(profile))
        fputs("Note: some programs' jobs were counted, but not timed; (busy) is their time as a "
              "whole.\n",
              out);
}

static void describe_period(FILE *out, const char *start, const Xpud__Profile *profile)
{
    fputs(start, out);
    if (profile->since_ns != 0)
        fprintf(out, " from %s", date_time_text(profile->since_ns).text);
    else
        fputs(" from the start of the history", out);
    fprintf(out, " until %s.\n",
            profile->until_ns ? date_time_text(profile->until_ns).text : "now");
    describe_gaps(out, profile);
}

static void print_notes(const struct profile_query *query, const Xpud__Profile *now,
                        const Xpud__Profile *before, size_t hidden)
{
    FILE *out = query->format == FORMAT_TABLE ? stdout : stderr;
    if (!query->names_period) {
        describe_gaps(out, now);
        return;
    }
    if (out == stdout)
        putchar('\n');
    if (hidden > 0)
        fprintf(out, "%zu more %s left out; --limit all shows every row.\n", hidden,
                hidden == 1 ? "row is" : "rows are");
    describe_period(out, "Counted", now);
    if (!before)
        return;
    describe_period(out, "Compared with the jobs", before);
    if (before->until_ns > now->since_ns)
        fputs("Note: the periods overlap as they were counted, which makes changes look smaller.\n",
              out);
}

/* Prints the profile `now`, compared with `before` unless that is NULL. */
static bool show(const struct profile_query *query, const Xpud__Profile *now,
                 const Xpud__Profile *before, struct failure *failure)
{
    static const Xpud__Profile nothing = XPUD__PROFILE__INIT;
    struct comparison comparison;
    if (!comparison_init(&comparison, now, before ? before : &nothing, failure))
        return false;
    struct profile_view view = {
        .key = query->key,
        .compared = before != NULL,
        .total_ns = (double)now->more_total_ns,
        .rows = comparison.rows,
        .count = MIN(comparison.count, query->filter.limit),
    };
    for (size_t i = 0; i < now->n_rows; i++)
        view.total_ns += (double)now->rows[i]->total_ns;
    bool ok = profile_print(&view, query->format, failure) && report_flush_output(failure);
    if (ok)
        print_notes(query, now, before, comparison.count - view.count);
    comparison_fini(&comparison);
    return ok;
}

/* Every row is fetched whatever the limit, since shares and the ranking of changes need them. */
static bool fetch_and_show(struct history_source *source, const struct profile_query *query,
                           struct failure *failure)
{
    const Xpud__JobFilter *filter = &query->filter.message;
    Xpud__Profile *now =
        history_source_get_profile(source, query->key, filter->since_ns, filter->until_ns, failure);
    if (!now)
        return false;
    for (size_t i = 0; query->rows && i < now->n_rows; i++) {
        query->rows->has_any = true;
        query->rows->has_kernel |= now->rows[i]->kernel[0] != 0;
    }
    bool compared = query->length_ns > 0;
    Xpud__Profile *before = compared ? get_earlier(source, query, now, failure) : NULL;
    bool ok = (before || !compared) && show(query, now, before, failure);
    message_free(before);
    message_free(now);
    return ok;
}

static bool run_query(const struct cli_options *options, const struct profile_query *query,
                      struct failure *failure)
{
    struct history_source source;
    bool ok = history_source_open(&source, options, &query->filter, failure) &&
              fetch_and_show(&source, query, failure);
    history_source_close(&source);
    return ok;
}

bool profile_show_kernels(const struct cli_options *options, const struct filter *filter,
                          enum format format, struct profile_rows *rows, struct failure *failure)
{
    *rows = (struct profile_rows){0};
    struct profile_query query = {
        .filter = *filter, .format = format, .key = XPUD__PROFILE_KEY__BY_KERNEL, .rows = rows};
    return run_query(options, &query, failure);
}

static enum exit_status run_profile(const struct cli_options *options)
{
    struct failure failure;
    struct profile_query query;
    if (!read_query(&query, options, &failure))
        return report_usage(options->command, &failure);
    return run_query(options, &query, &failure) ? EXIT_DONE : report_failure(&failure);
}

const struct cli_command profile_command = {
    .name = "profile",
    .summary = "Sum up where the devices' time went, or what got slower",
    .synopsis = "[--by KEY] [--compare TIME|previous] [--limit N|all] [FILTER...]",
    .details =
        "The largest total comes first; a table has 20 rows unless --limit says otherwise. Jobs\n"
        "that are not kernels appear by kind, as in (copy). WAIT is the time from submission to\n"
        "start. Percentiles are within 5%.\n\n"
        "--compare sets the period from --since against an earlier one of the same length, and\n"
        "lists first the rows whose median grew most.\n\n" FILTER_HELP,
    .examples = "  xpuctl profile --since 10min\n"
                "  xpuctl profile --by tenant --since yesterday --until today --csv\n"
                "  xpuctl profile --by label --program render --label 'frame *'\n"
                "  xpuctl profile --since 1h --compare 1d\n"
                "  xpuctl profile --database xpud.db --kernel 'gemm*' --json\n",
    .options = FILTER_OPTIONS | OPTION_BIT(OPTION_CSV) | OPTION_BIT(OPTION_BY) |
               OPTION_BIT(OPTION_COMPARE),
    .run = run_profile,
};
