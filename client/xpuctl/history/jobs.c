/* xpuctl jobs: the history, printed a page at a time. */
#include "client/xpuctl/history/jobs.h"

#include <inttypes.h>
#include <strings.h>

#include "client/xpuctl/history/history_source.h"
#include "client/xpuctl/history/job_row.h"
#include "client/xpuctl/history/row_writer.h"
#include "client/xpuctl/history/running_jobs.h"
#include "client/xpuctl/output/table.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define DEFAULT_LIMIT 20

static const struct column columns[] = {
    {"ID", ALIGN_RIGHT},    {"SUBMITTED", ALIGN_LEFT},
    {"TENANT", ALIGN_LEFT}, {"PROGRAM", ALIGN_LEFT},
    {"LABEL", ALIGN_LEFT},  {"DEVICE", ALIGN_RIGHT},
    {"KIND", ALIGN_LEFT},   {"KERNEL", ALIGN_LEFT},
    {"SIZE", ALIGN_RIGHT},  {"DURATION", ALIGN_RIGHT},
    {"STATUS", ALIGN_LEFT}, {"WAIT", ALIGN_RIGHT}, /* only where the jobs are sorted by it */
};

struct job_tables {
    bool shows_wait;
    bool begun; /* a table has been printed */
};

static bool read_order(const char *text, Xpud__JobOrder *order, struct failure *failure)
{
    static const char *const names[] = {
        [XPUD__JOB_ORDER__ORDER_NEWEST] = "newest",
        [XPUD__JOB_ORDER__ORDER_DURATION] = "duration",
        [XPUD__JOB_ORDER__ORDER_WAIT] = "wait",
        [XPUD__JOB_ORDER__ORDER_BYTES] = "bytes",
    };
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (!text || strcasecmp(text, names[i]) == 0) {
            *order = (Xpud__JobOrder)i;
            return true;
        }
    }
    return fail(failure, INVALID_ARGUMENT,
                "--sort takes newest, duration, wait or bytes, not '%.100s'", text);
}

static void add_row(struct table *table, const Xpud__JobRow *job, bool shows_wait)
{
    table_add(table, "%" PRIu64, job->id);
    table_add_time(table, job->submitted_ns);
    table_add(table, "%s", job->tenant);
    table_add(table, "%s", job->program);
    table_add(table, "%s", job->label);
    table_add(table, "%u", job->device);
    table_add(table, "%s", job->kind);
    table_add(table, "%s", job->kernel);
    job_row_add_size(table, job);
    table_add(table, "%s", job->measured ? text_duration(job->duration_ns).text : "");
    table_add(table, "%s", job->status);
    if (!shows_wait)
        return;
    int64_t wait_ns = MAX(job->started_ns - job->submitted_ns, 0);
    table_add(table, "%s", job->measured ? text_duration((uint64_t)wait_ns).text : "");
}

/* Prints each page as a table of its own, since aligning keeps every cell in memory. */
static bool print_table(void *data, const Xpud__JobList *page, struct failure *failure)
{
    struct job_tables *tables = data;
    if (tables->begun)
        putchar('\n');
    tables->begun = true;
    struct table table;
    table_init(&table, columns, LENGTH(columns) - !tables->shows_wait);
    for (size_t i = 0; i < page->n_jobs; i++)
        add_row(&table, page->jobs[i], tables->shows_wait);
    bool ok = table_print(&table, stdout, failure) && report_flush_output(failure);
    table_fini(&table);
    return ok;
}

static bool list_as_table(struct history_source *source, uint64_t limit, struct failure *failure)
{
    static const Xpud__JobList none = XPUD__JOB_LIST__INIT;
    struct job_tables tables = {.shows_wait = source->order == XPUD__JOB_ORDER__ORDER_WAIT};
    return history_source_list(source, 0, limit, print_table, &tables, failure) &&
           (tables.begun || print_table(&tables, &none, failure));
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
    Xpud__JobOrder order;
    if (!format_from_options(options, &format, &failure) ||
        !read_order(options->values[OPTION_SORT], &order, &failure) ||
        !filter_init(&filter, options, DEFAULT_LIMIT, &failure))
        return report_usage(jobs_command.name, &failure);
    if (options->given[OPTION_RUNNING])
        return running_jobs_run(options, &filter, order, format);
    struct history_source source;
    bool ok = history_source_open(&source, options, &filter, &failure);
    source.order = order;
    ok = ok && list_jobs(&source, filter.limit, format, &failure) && report_flush_output(&failure);
    if (ok)
        report_caveat(format == FORMAT_TABLE ? stdout : stderr, source.caveat);
    history_source_close(&source);
    return ok ? EXIT_DONE : report_failure(&failure);
}

const struct cli_command jobs_command = {
    .name = "jobs",
    .summary = "List the latest jobs with their durations, newest first",
    .synopsis = "[--running] [--sort KEY] [--limit N|all] [FILTER...]",
    .details = "It lists 20 unless --limit says otherwise. SIZE is a kernel's work-items, or the\n"
               "bytes of a copy or fill. --sort puts the largest first, and jobs with no value "
               "last.\n\n" RUNNING_JOBS_HELP FILTER_HELP,
    .examples = "  xpuctl jobs\n"
                "  xpuctl jobs --running\n"
                "  xpuctl jobs --status failed --since yesterday\n"
                "  xpuctl jobs --sort duration --min-duration 10ms --since today\n"
                "  xpuctl jobs --program render --label 'frame 1?' --json\n"
                "  xpuctl jobs --database /var/lib/xpud --limit all --csv >jobs.csv\n",
    .options = FILTER_OPTIONS | OPTION_BIT(OPTION_SORT) | OPTION_BIT(OPTION_CSV) |
               OPTION_BIT(OPTION_RUNNING),
    .run = run_jobs,
};
