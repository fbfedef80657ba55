/*
 * xpuctl trace. It reads the jobs twice and holds only a page of them: first to find the earliest,
 * from which times are counted, and then to write them.
 */
#include "client/xpuctl/history/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "client/xpuctl/history/history_source.h"
#include "client/xpuctl/history/trace_writer.h"
#include "client/xpuctl/output/json.h"
#include "client/xpuctl/output/output_file.h"
#include "daemon/history/format.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define DEFAULT_LIMIT 100000

struct trace_extent {
    uint64_t limit;
    uint64_t count;
    uint64_t newest_id;
    int64_t earliest_ns;
    bool truncated; /* the limit leaves older jobs out */
};

struct trace_output {
    const char *name;
    struct trace_writer writer;
    uint64_t count;
};

static bool measure_page(void *data, const Xpud__JobList *page, UNUSED struct failure *failure)
{
    struct trace_extent *extent = data;
    for (size_t i = 0; i < page->n_jobs; i++) {
        if (extent->count == extent->limit) {
            extent->truncated = true;
            break;
        }
        int64_t place_ns = trace_writer_place_ns(page->jobs[i]);
        extent->earliest_ns = extent->count++ ? MIN(extent->earliest_ns, place_ns) : place_ns;
        extent->newest_id = MAX(extent->newest_id, page->jobs[i]->id);
    }
    return true;
}

static bool write_page(void *data, const Xpud__JobList *page, struct failure *failure)
{
    struct trace_output *pass = data;
    for (size_t i = 0; i < page->n_jobs; i++) {
        if (!trace_writer_add(&pass->writer, page->jobs[i], failure))
            return false;
        if (ferror(pass->writer.out))
            return fail_errno(failure, "cannot write %s", pass->name);
    }
    pass->count += page->n_jobs;
    return true;
}

/* Writes the jobs to the file. Lowers extent->count if the oldest have expired meanwhile. */
static bool write_jobs(struct history_source *source, struct trace_extent *extent,
                       const struct output_file *file, struct failure *failure)
{
    int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out) {
        fail_errno(failure, "cannot write %s", file->name);
        close_fd(&fd);
        return false;
    }
    struct trace_output pass = {.name = file->name};
    trace_writer_init(&pass.writer, out, extent->earliest_ns);
    bool ok = history_source_list(source, extent->newest_id + 1, extent->count, write_page, &pass,
                                  failure) &&
              trace_writer_end(&pass.writer, source->caveat, failure);
    trace_writer_fini(&pass.writer);
    extent->count = pass.count;
    bool written = !ferror(out);
    written = fclose(out) == 0 && written;
    return ok && (written || fail_errno(failure, "cannot write %s", file->name));
}

static bool is_file(const struct output_file *file, const char *start, const char *rest)
{
    char path[PATH_MAX];
    struct stat info;
    snprintf(path, sizeof path, "%s%s", start, rest);
    return file->exists && stat(path, &info) == 0 && info.st_dev == file->info.st_dev &&
           info.st_ino == file->info.st_ino;
}

static bool check_not_database(const struct output_file *file, const char *database,
                               struct failure *failure)
{
    if (database && (is_file(file, database, "") || is_file(file, database, "/" FORMAT_FILE_NAME)))
        return fail(failure, INVALID_ARGUMENT, "cannot write %s: it is the database", file->name);
    return true;
}

static bool write_trace(struct history_source *source, const struct cli_options *options,
                        struct trace_extent *extent, struct failure *failure)
{
    uint64_t one_more = extent->limit == FILTER_NO_LIMIT ? FILTER_NO_LIMIT : extent->limit + 1;
    struct output_set outputs = {0};
    struct output_file *file = output_set_add(&outputs, options->values[OPTION_OUTPUT], failure);
    bool ok = file && check_not_database(file, options->values[OPTION_DATABASE], failure) &&
              history_source_list(source, 0, one_more, measure_page, extent, failure) &&
              output_file_open(file, failure) && write_jobs(source, extent, file, failure) &&
              output_file_close(file, failure) && output_set_commit(&outputs, failure);
    output_set_fini(&outputs);
    return ok;
}

static bool print_result(const struct cli_options *options, const struct trace_extent *extent,
                         const char *caveat, struct failure *failure)
{
    const char *name = options->values[OPTION_OUTPUT];
    if (options->given[OPTION_JSON]) {
        struct json_member members[] = {
            {"output", json_text(name)},
            {"jobs", json_unsigned(extent->count)},
            {"truncated", json_boolean(extent->truncated)},
        };
        json_t *result = json_members(members, LENGTH(members));
        if (caveat[0])
            result =
                json_add_members(result, &(struct json_member){"caveat", json_text(caveat)}, 1);
        report_caveat(stderr, caveat);
        return json_print(result, failure);
    }
    printf("Wrote %" PRIu64 " job%s to ", extent->count, extent->count == 1 ? "" : "s");
    text_write_escaped(stdout, name, false);
    puts(", which https://ui.perfetto.dev opens.");
    if (extent->truncated)
        puts("Older jobs are left out; --limit takes a larger number, or all.");
    report_caveat(stdout, caveat);
    return true;
}

static enum exit_status run_trace(const struct cli_options *options)
{
    struct failure failure;
    struct filter filter;
    if (!filter_init(&filter, options, DEFAULT_LIMIT, &failure))
        return report_usage(options->command, &failure);
    const char *output = options->values[OPTION_OUTPUT];
    if (!output || strcmp(output, "-") == 0) {
        fail(&failure, INVALID_ARGUMENT, "trace needs -o FILE%s",
             output ? ", and does not write to standard output" : "");
        return report_usage(options->command, &failure);
    }
    struct history_source source;
    struct trace_extent extent = {.limit = filter.limit};
    bool ok = history_source_open(&source, options, &filter, &failure) &&
              write_trace(&source, options, &extent, &failure) &&
              print_result(options, &extent, source.caveat, &failure);
    history_source_close(&source);
    return ok ? EXIT_DONE : report_failure(&failure);
}

const struct cli_command trace_command = {
    .name = "trace",
    .summary = "Write a timeline of jobs that Perfetto opens",
    .synopsis = "-o FILE [--limit N|all] [FILTER...]",
    .details =
        "FILE is Trace Event JSON, with a process for each client and a track for each queue.\n"
        "It holds the latest 100,000 jobs unless --limit says otherwise. A job that failed or\n"
        "was not measured is an instant, and a stopped job's time is a slice.\n\n" FILTER_HELP,
    .examples = "  xpuctl trace -o trace.json --since 5min\n"
                "  xpuctl trace -o frame.json --program render --label 'frame 12'\n"
                "  xpuctl trace -o night.json --database xpud.db --since 02:00 --until 02:10\n",
    .options = FILTER_OPTIONS | OPTION_BIT(OPTION_OUTPUT),
    .run = run_trace,
};
