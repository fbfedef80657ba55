#include "client/xpuctl/history/running_jobs.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/base/query.h"
#include "client/xpuctl/history/history_source.h"
#include "client/xpuctl/history/job_row.h"
#include "proto/base/message.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/* ---- Choosing. Patterns are matched here, where a slow one delays nobody else. ---- */

/* As in the history, only * and ? are special. */
static bool matches_pattern(const char *pattern, const char *text)
{
    char escaped[2 * LIMIT_KERNEL_NAME_BYTES + 1];
    size_t length = 0;
    for (const char *at = pattern; *at; at++) {
        if (*at == '[' || *at == '\\')
            escaped[length++] = '\\';
        escaped[length++] = *at;
    }
    escaped[length] = '\0';
    return length == 0 || (text[0] && fnmatch(escaped, text, 0) == 0);
}

static bool matches_word(const char *word, const char *text)
{
    return !word[0] || strcmp(word, text) == 0;
}

static bool matches(const Xpud__JobFilter *filter, const Xpud__JobRow *job)
{
    bool is_other_kernel =
        filter->other_kernel[0] && strcmp(filter->other_kernel, job->kernel) == 0;
    return job->submitted_ns >= filter->since_ns && job->duration_ns >= filter->min_duration_ns &&
           (!filter->until_ns || job->submitted_ns < filter->until_ns) &&
           matches_word(filter->status, job->status) && matches_word(filter->kind, job->kind) &&
           matches_pattern(filter->program, job->program) &&
           matches_pattern(filter->label, job->label) &&
           (is_other_kernel || matches_pattern(filter->kernel, job->kernel));
}

/* Moves the jobs that match to the front, in their order, and returns how many there are. */
static size_t choose(Xpud__JobList *list, const Xpud__JobFilter *filter)
{
    size_t count = 0;
    for (size_t i = 0; i < list->n_jobs; i++) {
        Xpud__JobRow *job = list->jobs[i];
        if (matches(filter, job)) {
            list->jobs[i] = list->jobs[count];
            list->jobs[count++] = job;
        }
    }
    return count;
}

/* The largest comes first. A job that has not begun has waited for as long as it is old. */
static int64_t sort_key(const Xpud__JobRow *job, Xpud__JobOrder order, int64_t now_ns)
{
    switch (order) {
    case XPUD__JOB_ORDER__ORDER_DURATION:
        return (int64_t)job->duration_ns;
    case XPUD__JOB_ORDER__ORDER_WAIT:
        return (job->measured ? job->started_ns : now_ns) - job->submitted_ns;
    case XPUD__JOB_ORDER__ORDER_BYTES:
        return (int64_t)MIN(job->bytes, INT64_MAX);
    default:
        return job->submitted_ns;
    }
}

struct sorting {
    Xpud__JobOrder order;
    int64_t now_ns;
};

static int compare_jobs(const void *left, const void *right, void *data)
{
    const struct sorting *sorting = data;
    int64_t a = sort_key(*(Xpud__JobRow *const *)left, sorting->order, sorting->now_ns);
    int64_t b = sort_key(*(Xpud__JobRow *const *)right, sorting->order, sorting->now_ns);
    return (a < b) - (a > b);
}

/* ---- Printing ---- */

static uint64_t age_ns(const Xpud__JobRow *job)
{
    return (uint64_t)MAX((int64_t)unix_ns() - job->submitted_ns, 0);
}

static bool print_table(Xpud__JobRow *const *jobs, size_t count, struct failure *failure)
{
    static const struct column columns[] = {
        {"STATUS", ALIGN_LEFT},  {"AGE", ALIGN_RIGHT},    {"DURATION", ALIGN_RIGHT},
        {"CLIENT", ALIGN_RIGHT}, {"TENANT", ALIGN_LEFT},  {"PROGRAM", ALIGN_LEFT},
        {"LABEL", ALIGN_LEFT},   {"DEVICE", ALIGN_RIGHT}, {"KIND", ALIGN_LEFT},
        {"SIZE", ALIGN_RIGHT},   {"KERNEL", ALIGN_LEFT},
    };
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < count; i++) {
        const Xpud__JobRow *job = jobs[i];
        table_add(&table, "%s", job->status);
        table_add(&table, "%s", text_duration(age_ns(job)).text);
        table_add(&table, "%s", job->measured ? text_duration(job->duration_ns).text : "");
        if (job->client)
            table_add(&table, "%" PRIu64, job->client);
        else
            table_add(&table, "-");
        table_add(&table, "%s", job->tenant);
        table_add(&table, "%s", job->program);
        table_add(&table, "%s", job->label);
        table_add(&table, "%u", job->device);
        table_add(&table, "%s", job->kind);
        job_row_add_size(&table, job);
        table_add(&table, "%s", job->kernel);
    }
    bool ok = table_print(&table, stdout, failure);
    table_fini(&table);
    return ok;
}

static json_t *row_json(const Xpud__JobRow *job)
{
    const struct json_member age = {"age_ns", json_unsigned(age_ns(job))};
    return json_add_members(job_row_json(job), &age, 1);
}

static bool print_rows(Xpud__JobRow *const *jobs, size_t count, enum format format,
                       struct failure *failure)
{
    static const Xpud__JobRow sample = XPUD__JOB_ROW__INIT;
    struct row_writer writer = {.out = stdout, .format = format};
    for (size_t i = 0; i < count; i++) {
        if (!row_writer_add(&writer, row_json(jobs[i]), failure))
            return false;
    }
    return row_writer_end(&writer, row_json(&sample), failure);
}

static bool print_list(Xpud__JobList *list, const struct filter *filter, enum format format,
                       struct failure *failure)
{
    const size_t count = choose(list, &filter->message);
    const size_t shown = MIN(count, filter->limit);
    FILE *notes = format == FORMAT_TABLE ? stdout : stderr;
    if (!(format == FORMAT_TABLE ? print_table(list->jobs, shown, failure)
                                 : print_rows(list->jobs, shown, format, failure)))
        return false;
    if (format == FORMAT_TABLE && count > shown)
        printf("and %zu more, which --limit all lists\n", count - shown);
    report_caveat(notes, list->caveat);
    return report_flush_output(failure);
}

enum exit_status running_jobs_run(const struct cli_options *options, const struct filter *filter,
                                  Xpud__JobOrder order, enum format format)
{
    struct failure failure;
    struct history_source source;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_LIST_RUNNING_JOBS;
    request.list_running_jobs = &source.filter;
    Xpud__Reply *reply = NULL;
    if (history_source_open(&source, options, filter, &failure))
        reply = query_ask(source.link, &request, XPUD__REPLY__BODY_JOBS, &failure);
    if (reply && reply->jobs->n_jobs > 1 && options->given[OPTION_SORT])
        qsort_r(reply->jobs->jobs, reply->jobs->n_jobs, sizeof(Xpud__JobRow *), compare_jobs,
                &(struct sorting){order, (int64_t)unix_ns()});
    bool ok = reply && print_list(reply->jobs, filter, format, &failure);
    message_free(reply);
    history_source_close(&source);
    return ok ? EXIT_DONE : report_failure(&failure);
}
