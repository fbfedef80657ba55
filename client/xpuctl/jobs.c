/* xpuctl jobs: the history, fetched a page at a time. */
#include <inttypes.h>
#include <string.h>

#include "client/lib/link.h"
#include "client/xpuctl/command.h"
#include "client/xpuctl/json.h"
#include "client/xpuctl/number.h"
#include "client/xpuctl/table.h"
#include "proto/job.h"
#include "proto/text.h"
#include "proto/util.h"

#define DEFAULT_LIMIT 20

struct listing {
    bool json;
    json_t *rows;
    struct table table;
    uint64_t wanted;  /* how many more */
    uint64_t last_id; /* 0 before the first page */
};

static const struct column columns[] = {
    {"ID", ALIGN_RIGHT},     {"SUBMITTED", ALIGN_LEFT}, {"TENANT", ALIGN_LEFT},
    {"PROGRAM", ALIGN_LEFT}, {"DEVICE", ALIGN_RIGHT},   {"KIND", ALIGN_LEFT},
    {"KERNEL", ALIGN_LEFT},  {"SIZE", ALIGN_RIGHT},     {"DURATION", ALIGN_RIGHT},
    {"STATUS", ALIGN_LEFT},
};

static bool has_bytes(const Xpud__JobRow *job)
{
    return strcmp(job->kind, job_kind_name(JOB_KIND_COPY)) == 0 ||
           strcmp(job->kind, job_kind_name(JOB_KIND_FILL)) == 0;
}

static json_t *global_json(const Xpud__JobRow *job, size_t axis)
{
    return axis < job->n_global ? json_unsigned(job->global[axis]) : json_null();
}

static json_t *local_json(const Xpud__JobRow *job, size_t axis)
{
    return axis < job->n_local ? json_unsigned(job->local[axis]) : json_null();
}

static json_t *job_json(const Xpud__JobRow *job)
{
    struct json_member members[] = {
        {"id", json_unsigned(job->id)},
        {"tenant", json_text(job->tenant)},
        {"client", json_unsigned(job->client)},
        {"pid", json_unsigned_if(job->pid != 0, job->pid)},
        {"program", json_text_or_null(job->program)},
        {"device", json_unsigned(job->device)},
        {"device_uuid", json_text(job->device_uuid)},
        {"device_name", json_text(job->device_name)},
        {"queue", json_unsigned(job->queue)},
        {"kind", json_text(job->kind)},
        {"kernel", json_text_or_null(job->kernel)},
        {"status", json_text(job->status)},
        {"bytes", json_unsigned_if(has_bytes(job), job->bytes)},
        {"global_x", global_json(job, 0)},
        {"global_y", global_json(job, 1)},
        {"global_z", global_json(job, 2)},
        {"local_x", local_json(job, 0)},
        {"local_y", local_json(job, 1)},
        {"local_z", local_json(job, 2)},
        {"submitted_ns", json_integer(job->submitted_ns)},
        {"started_ns", job->measured ? json_integer(job->started_ns) : json_null()},
        {"ended_ns", job->measured ? json_integer(job->ended_ns) : json_null()},
        {"duration_ns", json_unsigned_if(job->measured, job->duration_ns)},
    };
    return json_members(members, LENGTH(members));
}

static void add_size(struct table *table, const Xpud__JobRow *job)
{
    const uint64_t *global = job->global;
    if (job->n_global != 3)
        table_add(table, "%s", has_bytes(job) ? text_bytes(job->bytes).text : "");
    else if (global[2] != 1)
        table_add(table, "%" PRIu64 "x%" PRIu64 "x%" PRIu64, global[0], global[1], global[2]);
    else if (global[1] != 1)
        table_add(table, "%" PRIu64 "x%" PRIu64, global[0], global[1]);
    else
        table_add(table, "%" PRIu64, global[0]);
}

static void add_row(struct table *table, const Xpud__JobRow *job)
{
    table_add(table, "%" PRIu64, job->id);
    table_add_time(table, job->submitted_ns);
    table_add(table, "%s", job->tenant);
    table_add(table, "%s", job->program);
    table_add(table, "%u", job->device);
    table_add(table, "%s", job->kind);
    table_add(table, "%s", job->kernel);
    add_size(table, job);
    table_add(table, "%s", job->measured ? text_duration(job->duration_ns).text : "");
    table_add(table, "%s", job->status);
}

static void add_page(struct listing *listing, const Xpud__JobList *page, uint32_t asked)
{
    for (size_t i = 0; i < MIN(page->n_jobs, asked); i++) {
        if (listing->json)
            listing->rows = json_append(listing->rows, job_json(page->jobs[i]));
        else
            add_row(&listing->table, page->jobs[i]);
        listing->last_id = page->jobs[i]->id;
    }
    listing->wanted = page->n_jobs < asked ? 0 : listing->wanted - asked;
}

static bool fetch_page(struct link *link, struct listing *listing, struct failure *failure)
{
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    query.limit = (uint32_t)MIN(listing->wanted, LIMIT_LISTED_JOBS);
    query.before_id = listing->last_id;
    struct link_call call = {
        .request = XPUD__REQUEST__INIT,
        .expect = XPUD__REPLY__BODY_JOBS,
        .reply_fd = -1,
    };
    call.request.body_case = XPUD__REQUEST__BODY_LIST_JOBS;
    call.request.list_jobs = &query;
    bool ok = link_call(link, &call, failure);
    if (ok)
        add_page(listing, call.reply->jobs, query.limit);
    link_call_fini(&call);
    return ok;
}

static bool list_jobs(struct link *link, uint64_t limit, bool json, struct failure *failure)
{
    struct listing listing = {.json = json, .rows = json_array(), .wanted = limit};
    table_init(&listing.table, columns, LENGTH(columns));
    bool ok = true;
    while (ok && listing.wanted > 0)
        ok = fetch_page(link, &listing, failure);
    if (ok && json)
        ok = json_print(json_incref(listing.rows), failure);
    else if (ok)
        ok = table_print(&listing.table, stdout, failure);
    json_decref(listing.rows);
    table_fini(&listing.table);
    return ok;
}

static enum exit_status run_jobs(const struct options *options)
{
    struct failure failure;
    uint64_t limit = DEFAULT_LIMIT;
    const char *text = options->values[OPTION_LIMIT];
    if (text && !number_parse_list(text, XPUD__TYPE__TYPE_U64, false, 1, &limit, &failure)) {
        failure_prefix(&failure, "--limit");
        return report_usage(jobs_command.name, &failure);
    }
    struct link *link = link_open(options->values[OPTION_SOCKET], &failure);
    if (!link)
        return report_failure(&failure);
    bool ok = list_jobs(link, limit, options->given[OPTION_JSON] != NULL, &failure);
    link_close(link);
    return ok ? EXIT_DONE : report_failure(&failure);
}

const struct command jobs_command = {
    .name = "jobs",
    .summary = "List the latest jobs with their durations, newest first",
    .synopsis = "[--limit N]",
    .details = "SIZE is a kernel's work-items, or the bytes of a copy or fill.\n",
    .examples = "  xpuctl jobs\n"
                "  xpuctl jobs --limit 50000 --json | jq '.[] | select(.status != \"ok\")'\n",
    .options = OPTION_BIT(OPTION_LIMIT),
    .run = run_jobs,
};
