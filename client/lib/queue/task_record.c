#include "client/lib/queue/task_record.h"

#include <assert.h>

#include "proto/base/util.h"
#include "proto/xpud.pb-c.h"

/*
 * Protobuf leaves out an empty field, and gives a length of 128 or more a second byte. Between
 * these bounds, each byte of padding adds exactly one byte to a message.
 */
#define LEAST_PADDING_BYTES 1
#define MOST_PADDING_BYTES 127

/* Returns the job with the least padding. The job points into `record`. */
static Xpud__Job describe_job(const struct task_record *record, bool failed)
{
    static const uint8_t zeros[MOST_PADDING_BYTES];
    static const Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Job job = XPUD__JOB__INIT;
    job.submitted_ns = record->submitted_ns;
    job.label = (char *)record->label;
    job.padding = (ProtobufCBinaryData){LEAST_PADDING_BYTES, (uint8_t *)zeros};
    if (failed) {
        job.body_case = XPUD__JOB__BODY_ABORT;
        job.abort = (Xpud__Empty *)&empty;
    } else {
        job.body_case = XPUD__JOB__BODY_MARKER;
        job.marker = (Xpud__Empty *)&empty;
    }
    return job;
}

size_t task_record_size(const struct task_record *record)
{
    const Xpud__Job marker = describe_job(record, false);
    const Xpud__Job abort = describe_job(record, true);
    size_t marker_size = xpud__job__get_packed_size(&marker);
    size_t abort_size = xpud__job__get_packed_size(&abort);
    return MAX(marker_size, abort_size);
}

size_t task_record_pack(const struct task_record *record, bool failed,
                        uint8_t packed[LIMIT_JOB_BYTES])
{
    Xpud__Job job = describe_job(record, failed);
    job.padding.len += task_record_size(record) - xpud__job__get_packed_size(&job);
    assert(job.padding.len <= MOST_PADDING_BYTES);
    return xpud__job__pack(&job, packed);
}
