#include "daemon/worker/queue/step_log.h"

#include <fcntl.h>
#include <string.h>

#include "daemon/worker/process/report.h"
#include "proto/base/util.h"

#define LOG_OFFSET sizeof(struct queue_file)

/* In the log, each packed step follows one of these. */
struct record_header {
    uint64_t ring_cursor;
    uint64_t size;
};

static struct {
    size_t used;
    uint8_t bytes[8 * LIMIT_JOB_BYTES];
} buffer;

static uint64_t start_of_half(uint64_t position)
{
    return position < STEP_LOG_HALF_BYTES ? 0 : STEP_LOG_HALF_BYTES;
}

uint64_t step_log_bytes(const struct step_log *log)
{
    return log->end - start_of_half(log->end);
}

static bool read_record(const struct step_log *log, struct record_header *header, uint8_t *packed)
{
    off_t offset = (off_t)(LOG_OFFSET + log->end);
    return pread(log->fd, header, sizeof *header, offset) == sizeof *header &&
           header->size <= LIMIT_JOB_BYTES &&
           pread(log->fd, packed, header->size, offset + (off_t)sizeof *header) ==
               (ssize_t)header->size;
}

bool step_log_open(struct step_log *log, int fd, struct queue_state *state,
                   step_log_reader_fn *reader, void *data, struct failure *failure)
{
    const uint64_t logged_end = atomic_load(&state->step_log_end);
    const uint64_t checkpoint_cursor = queue_state_load(state).cursor;
    *log = (struct step_log){.fd = fd, .state = state, .end = start_of_half(logged_end)};
    uint8_t packed[LIMIT_JOB_BYTES];
    for (struct record_header header; log->end < logged_end;
         log->end += sizeof header + header.size) {
        if (!read_record(log, &header, packed))
            return fail(failure, PROTOCOL, "the log of the queue's recordings is damaged");
        if (header.ring_cursor > checkpoint_cursor)
            break;
        if (!reader(data, packed, header.size, failure))
            return false;
        log->ring_cursor = header.ring_cursor;
    }
    atomic_store(&state->step_log_end, log->end);
    return true;
}

void step_log_close(struct step_log *log)
{
    close_fd(&log->fd);
}

/* Exits if the write fails. The ring still has these steps, so the next worker can try again. */
static void write_buffer(struct step_log *log)
{
    off_t offset = (off_t)(LOG_OFFSET + log->end - buffer.used);
    if (pwrite(log->fd, buffer.bytes, buffer.used, offset) != (ssize_t)buffer.used) {
        struct failure failure;
        fail_errno(&failure, "cannot keep a queue's recordings");
        worker_abort(&failure);
    }
    buffer.used = 0;
}

void step_log_append(struct step_log *log, const uint8_t *packed, size_t size)
{
    const struct record_header header = {log->ring_cursor, size};
    if (sizeof header + size > sizeof buffer.bytes - buffer.used)
        write_buffer(log);
    memcpy(mempcpy(buffer.bytes + buffer.used, &header, sizeof header), packed, size);
    buffer.used += sizeof header + size;
    log->end += sizeof header + size;
}

void step_log_commit(struct step_log *log)
{
    if (buffer.used == 0)
        return;
    write_buffer(log);
    uint64_t old_half = start_of_half(atomic_exchange(&log->state->step_log_end, log->end));
    if (old_half != start_of_half(log->end))
        fallocate(log->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)(LOG_OFFSET + old_half), STEP_LOG_HALF_BYTES);
}

void step_log_start_over(struct step_log *log)
{
    step_log_commit(log);
    log->end = STEP_LOG_HALF_BYTES - start_of_half(log->end);
}
