#include "client/xpuctl/history/job_row.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/job.h"

bool job_row_kind_has_bytes(const char *kind)
{
    return strcmp(kind, job_kind_name(JOB_KIND_COPY)) == 0 ||
           strcmp(kind, job_kind_name(JOB_KIND_FILL)) == 0;
}

bool job_row_kind_is_busy(const char *kind)
{
    return strcmp(kind, job_kind_name(JOB_KIND_BUSY)) == 0;
}

static struct extent_text extent_text(uint64_t x, uint64_t y, uint64_t z)
{
    struct extent_text out;
    if (z != 1)
        snprintf(out.text, sizeof out.text, "%" PRIu64 "x%" PRIu64 "x%" PRIu64, x, y, z);
    else if (y != 1)
        snprintf(out.text, sizeof out.text, "%" PRIu64 "x%" PRIu64, x, y);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64, x);
    return out;
}

struct extent_text job_row_global(const Xpud__JobRow *job)
{
    if (job->n_global != 3)
        return (struct extent_text){""};
    return extent_text(job->global[0], job->global[1], job->global[2]);
}

struct extent_text job_row_local(const Xpud__JobRow *job)
{
    if (job->n_local != 3)
        return (struct extent_text){""};
    return extent_text(job->local[0], job->local[1], job->local[2]);
}

void job_row_add_size(struct table *table, const Xpud__JobRow *job)
{
    if (job_row_kind_has_bytes(job->kind))
        table_add(table, "%s", text_bytes(job->bytes).text);
    else
        table_add(table, "%s", job_row_global(job).text);
}

static json_t *global_json(const Xpud__JobRow *job, size_t axis)
{
    return axis < job->n_global ? json_unsigned(job->global[axis]) : json_null();
}

static json_t *local_json(const Xpud__JobRow *job, size_t axis)
{
    return axis < job->n_local ? json_unsigned(job->local[axis]) : json_null();
}

json_t *job_row_json(const Xpud__JobRow *job)
{
    struct json_member members[] = {
        {"id", json_unsigned_if(job->id != 0, job->id)},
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
        {"bytes", json_unsigned_if(job_row_kind_has_bytes(job->kind), job->bytes)},
        {"global_x", global_json(job, 0)},
        {"global_y", global_json(job, 1)},
        {"global_z", global_json(job, 2)},
        {"local_x", local_json(job, 0)},
        {"local_y", local_json(job, 1)},
        {"local_z", local_json(job, 2)},
        {"submitted_ns", json_integer(job->submitted_ns)},
        {"started_ns", job->measured ? json_integer(job->started_ns) : json_null()},
        {"ended_ns", job->measured && job->id ? json_integer(job->ended_ns) : json_null()},
        {"duration_ns", json_unsigned_if(job->measured, job->duration_ns)},
        {"label", json_text_or_null(job->label)},
        {"uid", json_unsigned_if(job->has_uid, job->uid)},
    };
    return json_members(members, LENGTH(members));
}
