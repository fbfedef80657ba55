#include "client/xpuctl/status/health.h"

#include <inttypes.h>
#include <string.h>

#include "client/xpuctl/status/readings.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/job.h"

#define MAX_LONG_JOBS 3

void status_print_health_line(const Xpud__Status *status, FILE *out)
{
    fputs("xpud ", out);
    text_write_escaped(out, status->version, false);
    fputs(" is ", out);
    terminal_write(out, status->healthy ? TONE_GOOD : TONE_BAD,
                   status->healthy ? "healthy" : "NOT HEALTHY");
    fprintf(out, ": %zu device%s, %zu client%s, up %s\n", status->n_devices,
            status->n_devices == 1 ? "" : "s", status->n_clients, status->n_clients == 1 ? "" : "s",
            text_duration(status->uptime_ns).text);
}

void status_print_remark(enum tone tone, const char *title, const char *text, FILE *out)
{
    terminal_write(out, tone, title);
    fputs(": ", out);
    text_write_escaped(out, text, false);
    fputc('\n', out);
}

void status_print_long_job(const Xpud__JobRow *job, FILE *out)
{
    char title[128];
    char text[1024];
    snprintf(title, sizeof title, "Running for %s", text_duration(job->duration_ns).text);
    snprintf(text, sizeof text, "%s%s%.160s of client %" PRIu64 " (%s, tenant %s) on device %u%s",
             job->kind, job->kernel[0] ? " " : "", job->kernel, job->client, job->program,
             job->tenant, job->device,
             strcmp(job->status, JOB_STATUS_STOPPING) == 0 ? ", which is being stopped" : "");
    status_print_remark(TONE_WARNING, title, text, out);
}

static bool is_among_problems(const Xpud__Status *status, const char *sentence)
{
    for (size_t i = 0; i < status->n_problems; i++) {
        if (strcmp(status->problems[i], sentence) == 0)
            return true;
    }
    return false;
}

static void print_moved_memory(const Xpud__TenantStatus *tenant, FILE *out)
{
    char text[LIMIT_NAME_BYTES + 128];
    snprintf(text, sizeof text, "tenant %s has %s of device %u's memory on the host%s",
             tenant->tenant, text_bytes(tenant->moved_bytes).text, tenant->device,
             tenant->awaits_memory ? ", and is waiting" : "");
    if (tenant->suspended || tenant->moved_bytes > 0)
        status_print_remark(tenant->awaits_memory ? TONE_WARNING : TONE_PLAIN,
                            tenant->suspended ? "Suspended" : "Moved out", text, out);
    if (tenant->move_problem[0])
        status_print_remark(TONE_WARNING, "Memory cannot move", tenant->move_problem, out);
}

static void print_cap(const Xpud__TenantStatus *tenant, FILE *out)
{
    if (!tenant->held_by_cap)
        return;
    char text[LIMIT_NAME_BYTES + 128];
    snprintf(text, sizeof text,
             "tenant %s has used up its max_share of device %u for now, so its next jobs wait",
             tenant->tenant, tenant->device);
    status_print_remark(TONE_PLAIN, "Held by its cap", text, out);
}

void status_print_health(const Xpud__Status *status, FILE *out)
{
    char text[128];
    const Xpud__HistoryStatus *history = status->history;
    status_print_health_line(status, out);
    for (size_t i = 0; i < status->n_problems; i++)
        status_print_remark(TONE_BAD, "Problem", status->problems[i], out);
    if (history && history->problem[0] && !is_among_problems(status, history->problem))
        status_print_remark(TONE_BAD, "Problem", history->problem, out);
    if (history && history->rows_dropped > 0) {
        snprintf(text, sizeof text, "%" PRIu64 " since the daemon started", history->rows_dropped);
        status_print_remark(TONE_WARNING, "Rows dropped from the history", text, out);
    }
    for (size_t i = 0; i < status->n_devices; i++) {
        const Xpud__Reading *errors =
            reading_find(status->devices[i], XPUD__SENSOR__SENSOR_ERRORS, "uncorrectable");
        if (!errors || errors->value <= 0)
            continue;
        snprintf(text, sizeof text, "%.0f on device %u", errors->value, status->devices[i]->index);
        status_print_remark(TONE_WARNING, "Uncorrectable hardware errors", text, out);
    }
    for (size_t i = 0; i < MIN(status->n_long_jobs, MAX_LONG_JOBS); i++)
        status_print_long_job(status->long_jobs[i], out);
    if (status->n_long_jobs > MAX_LONG_JOBS)
        fputs("and more, which 'xpuctl jobs --running' lists\n", out);
    for (size_t i = 0; i < status->n_recent_faults; i++)
        status_print_remark(TONE_WARNING, "Recent fault", status->recent_faults[i], out);
    for (size_t i = 0; i < status->n_tenants; i++) {
        print_moved_memory(status->tenants[i], out);
        print_cap(status->tenants[i], out);
    }
    if (status->no_sandbox[0])
        status_print_remark(TONE_WARNING, "No sandbox, so other users are not served",
                            status->no_sandbox, out);
}
