#include "daemon/supervisor/queues/ring_jobs.h"

#include "proto/base/message.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/job.h"
#include "proto/job/region.h"

void ring_jobs_walk(struct queue_ring *memory, uint64_t *cursor, int *allowance,
                    job_visitor_fn *visit, void *data)
{
    struct ring ring;
    ring_init(&ring, &memory->header, memory->data, sizeof memory->data);
    ring_resume(&ring, *cursor);
    uint8_t packed[LIMIT_JOB_BYTES];
    size_t size;
    for (bool go_on = true;
         go_on && *allowance > 0 && ring_take(&ring, packed, sizeof packed, &size); --*allowance) {
        Xpud__Job *job = xpud__job__unpack(NULL, size, packed);
        go_on = (job && job->body_case == XPUD__JOB__BODY_STEP) || visit(data, job);
        message_free(job);
    }
    *cursor = ring.cursor;
}

static uint64_t take_varint(const uint8_t *bytes, size_t size, size_t *offset)
{
    uint64_t value = 0;
    for (unsigned shift = 0; *offset < size && shift < 64; shift += 7) {
        uint8_t byte = bytes[(*offset)++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Looks only at a packed Job's own fields, each of which is a number or has a length. */
static bool is_step(const uint8_t *packed, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        uint64_t tag = take_varint(packed, size, &offset);
        uint64_t value = take_varint(packed, size, &offset);
        if (tag >> 3 == XPUD__JOB__BODY_STEP)
            return true;
        if ((tag & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            offset += MIN(value, size);
    }
    return false;
}

uint64_t ring_jobs_count(struct queue_ring *memory, uint64_t *cursor)
{
    struct ring ring;
    ring_init(&ring, &memory->header, memory->data, sizeof memory->data);
    ring_resume(&ring, *cursor);
    uint8_t packed[LIMIT_JOB_BYTES];
    uint64_t count = 0;
    for (size_t size; ring_take(&ring, packed, sizeof packed, &size);)
        count += !is_step(packed, size);
    *cursor = ring.cursor;
    return count;
}

static void describe_launch(const Xpud__Launch *launch, struct journal_entry *entry)
{
    entry->module = launch->module;
    entry->kernel = launch->kernel;
    for (size_t axis = 0; axis < 3; axis++) {
        entry->global[axis] = axis < launch->n_global ? launch->global[axis] : 1;
        entry->local[axis] = axis < launch->n_local ? launch->local[axis] : launch->n_local > 0;
    }
}

static enum job_kind describe_job(const Xpud__Job *job, struct journal_entry *entry)
{
    struct failure ignored;
    struct region region;
    switch (job ? job->body_case : XPUD__JOB__BODY__NOT_SET) {
    case XPUD__JOB__BODY_LAUNCH:
        describe_launch(job->launch, entry);
        return JOB_KIND_KERNEL;
    case XPUD__JOB__BODY_COPY:
        if (region_check(job->copy, &ignored)) {
            region = region_of_copy(job->copy);
            entry->bytes = region_bytes(&region);
        }
        return JOB_KIND_COPY;
    case XPUD__JOB__BODY_FILL:
        entry->bytes = job->fill->size;
        return JOB_KIND_FILL;
    case XPUD__JOB__BODY_REPLAY:
        return JOB_KIND_REPLAY;
    case XPUD__JOB__BODY_WAIT:
        return JOB_KIND_WAIT;
    case XPUD__JOB__BODY_WAIT_COUNTER: /* for a host task; the others are not recorded */
    case XPUD__JOB__BODY_MARKER:
    case XPUD__JOB__BODY_ABORT:
        return JOB_KIND_MARKER;
    default:
        return JOB_KIND_INVALID;
    }
}

struct journal_entry ring_jobs_describe(const Xpud__Job *job)
{
    struct journal_entry entry = {
        .submitted_ns = (int64_t)(job && job->submitted_ns ? job->submitted_ns : unix_ns()),
    };
    entry.kind = describe_job(job, &entry);
    text_copy(entry.label, sizeof entry.label, job ? job->label : "");
    return entry;
}
