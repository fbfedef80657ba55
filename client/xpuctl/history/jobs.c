/* xpuctl jobs: the history, printed a page at a time. */
#include "client/xpuctl/history/jobs.h"

#include <inttypes.h>

#include "client/xpuctl/history/history_source.h"
#include "client/xpuctl/history/job_row.h"
#include "client/xpuctl/history/row_writer.h"
#include "client/xpuctl/output/table.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define DEFAULT_LIMIT 20

static const struct column columns[] = {
    {"ID", ALIGN_RIGHT},       {"SUBMITTED", ALIGN_LEFT}, {"TENANT", ALIGN_LEFT},
    {"PROGRAM", ALIGN_LEFT},   {"LABEL", ALIGN_LEFT},     {"DEVICE", ALIGN_RIGHT},
    {"KIND", ALIGN_LEFT},      {"KERNEL", ALIGN_LEFT},    {"SIZE", ALIGN_RIGHT},
    {"DURATION", ALIGN_RIGHT}, {"STATUS", ALIGN_LEFT},
};

static void add_row(struct table *table, const Xpud__JobRow *job)
{
    table_add(table, "%" PRIu64, job->id);
    table_add_time(table, job->submitted_ns);
    table_add(table, "%s", job->tenant);
    table_add(table, "%s", job->program);
    table_add(table, "%s", job->label);
    table_add(table, "%u", job->device);
    table_add(table, "%s", job->kind);
    table_add(table, "%s", job->kernel);
    if (job_row_kind_has_bytes(job->kind))
        table_add(table, "%s", text_bytes(job->bytes).text);
    else
        table_add(table, "%s", job_row_global(job).text);
    table_add(table, "%s", job->measured ? text_duration(job->duration_ns).text : "");
    table_add(table, "%s", job->status);
}

/*
 * Prints each page as a table of its own, since aligning keeps every cell in memory. `data` points
 * to a flag that says whether a table has been printed.
 */
static bool print_table(void *data, const Xpud__JobList *page, struct failure *failure)
{
    bool *begun = data;
    if (*begun)
        putchar('\n');
    *begun = true;
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < page->n_jobs; i++)
        add_row(&table, page->jobs[i]);
    bool ok = table_print(&table, stdout, failure) && report_flush_output(failure);
    table_fini(&table);
    return ok;
}

static bool list_as_table(struct history_source *source, uint64_t limit, struct failure *failure)
{
    static const Xpud__JobList none = XPUD__JOB_LIST__INIT;
    bool begun = false;
    return history_source_list(source, 0, limit, print_table, &begun, failure) &&
           (begun || print_table(&begun, &none, failure));
}

static bool print_rows(void *writer, const Xpud__JobList *page, struct failure *failure)
{
    for (size_t i = 0; i < page->n_jobs; i++) {
        if (!row_writer_add(writer, job_row_json(page->jobs[i]), failure))
            return false;
    }
    return report_flush_output(failure);
}

static bool list_jobs(struct history_source *source, uint64_t limit, enum format format,
                      struct failure *failure)
{
    static const Xpud__JobRow sample = XPUD__JOB_ROW__INIT;
    if (format == FORMAT_TABLE)
        return list_as_table(source, limit, failure);
    struct row_writer writer = {.out = stdout, .format = format};
    return history_source_list(source, 0, limit, print_rows, &writer, failure) &&
           row_writer_end(&writer, job_row_json(&sample), failure);
}

static enum exit_status run_jobs(const struct cli_options *options)
{
    struct failure failure;
    enum format format;
    struct filter filter;
    if (!format_from_options(options, &format, &failure) ||
        !filter_init(&filter, options, DEFAULT_LIMIT, &failure))
        return report_usage(jobs_command.name, &failure);
    struct history_source source;
    bool ok = history_source_open(&source, options, &filter, &failure) &&
              list_jobs(&source, filter.limit, format, &failure) && report_flush_output(&failure);
    if (ok)
        report_caveat(format == FORMAT_TABLE ? stdout : stderr, source.caveat);
    history_source_close(&source);
    return ok ? EXIT_DONE : report_failure(&failure);
}

const struct cli_command jobs_command = {
    .name = "jobs",
    .summary = "List the latest jobs with their durations, newest first",
    .synopsis = "[--limit N|all] [FILTER...]",
    .details = "It lists 20 unless --limit says otherwise. SIZE is a kernel's work-items, or the\n"
               "bytes of a copy or fill.\n\n" FILTER_HELP,
    .examples = "  xpuctl jobs\n"
                "  xpuctl jobs --status failed --since yesterday\n"
                "  xpuctl jobs --program render --label 'frame 1?' --json\n"
                "  xpuctl jobs --database /var/lib/xpud --limit all --csv >jobs.csv\n",
    .options = FILTER_OPTIONS | OPTION_BIT(OPTION_CSV),
    .run = run_jobs,
};
