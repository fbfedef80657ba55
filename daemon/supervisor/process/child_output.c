#include "daemon/supervisor/process/child_output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "daemon/log/log.h"
#include "proto/base/util.h"

#define LINE_BYTES 2048        /* a longer line is split */
#define READ_BYTES (64U << 10) /* one child's share of a turn of the loop */
#define REPORT_DELAY_MS 1000

struct child_output {
    uv_poll_t poll;
    uv_timer_t timer; /* until a count of lines left out, or a line with no end, is logged */
    int open_handles;
    int fd;
    int stream;
    char program[32];
    struct child_output_source source;
    struct log_rate_limit *allowance;
    struct log_rate_limit own_allowance; /* for a child with no tenant */
    bool has_read;                       /* since the timer last ran */
    size_t length;
    char line[LINE_BYTES + sizeof "\\x00"];
};

static struct log_subject subject_of(const struct child_output *output)
{
    return (struct log_subject){.tenant = output->source.tenant, .device = output->source.device};
}

static void log_line(const struct child_output *output)
{
    struct log_subject subject = subject_of(output);
    subject.child = output->program;
    const char *text = output->line;
    enum log_level level = LOG_LEVEL_INFO;
    if (output->stream == STDERR_FILENO)
        text = log_parse(text, output->program, &level);
    if (subject.tenant)
        log_about(level, subject, "output of %s (tenant %s, device %" PRIu32 "): %s",
                  output->program, subject.tenant, *subject.device, text);
    else
        log_about(level, subject, "output of %s: %s", output->program, text);
}

static void end_line(struct child_output *output, uint64_t now_ns)
{
    output->line[output->length] = '\0';
    if (output->length > 0 && log_rate_limit_take(output->allowance, output->length, now_ns))
        log_line(output);
    output->length = 0;
}

static void report_left_out(const struct child_output *output)
{
    uint64_t count = output->allowance->left_out;
    if (count == 0)
        return;
    output->allowance->left_out = 0;
    const struct log_subject subject = subject_of(output);
    log_about(LOG_LEVEL_WARNING, subject,
              "left out %" PRIu64 " lines of the output of %s%s, which may log %u KiB a second",
              count, subject.tenant ? "tenant " : "",
              subject.tenant ? subject.tenant : output->program, LOG_BYTES_PER_S >> 10);
}

static void add_text(struct child_output *output, const char *text, size_t size)
{
    uint64_t now_ns = monotonic_ns();
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\n' || output->length >= LINE_BYTES)
            end_line(output, now_ns);
        /* The log escapes every other byte, but its text ends at a NUL. */
        if (text[i] == '\0')
            output->length =
                (size_t)(stpcpy(&output->line[output->length], "\\x00") - output->line);
        else if (text[i] != '\n')
            output->line[output->length++] = text[i];
    }
}

/* Reads from the pipe once, and returns what read does. */
static ssize_t read_some(struct child_output *output)
{
    char text[READ_BYTES];
    ssize_t size = TEMP_FAILURE_RETRY(read(output->fd, text, sizeof text));
    if (size > 0)
        add_text(output, text, (size_t)size);
    return size;
}

static void on_timer(uv_timer_t *timer)
{
    struct child_output *output = timer->data;
    if (!output->has_read)
        end_line(output, monotonic_ns());
    output->has_read = false;
    report_left_out(output);
    if (output->length == 0)
        uv_timer_stop(timer);
}

static void on_readable(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct child_output *output = poll->data;
    ssize_t size = read_some(output);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        uv_poll_stop(poll);
    output->has_read = true;
    if (!uv_is_active((uv_handle_t *)&output->timer))
        uv_timer_start(&output->timer, on_timer, REPORT_DELAY_MS, REPORT_DELAY_MS);
}

/* Only our end is non-blocking, or the child would lose text. Returns the child's, or -1. */
static int open_pipe(uv_loop_t *loop, struct child_output *output, struct failure *failure)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        failure_set_errno(failure, "cannot make a pipe for a child's output");
        return -1;
    }
    int error = uv_poll_init(loop, &output->poll, ends[0]);
    if (error) {
        fail(failure, SYSTEM, "cannot watch a child's output: %s", uv_strerror(error));
        close(ends[0]);
        close(ends[1]);
        return -1;
    }
    output->fd = ends[0];
    return ends[1];
}

struct child_output *child_output_open(uv_loop_t *loop, const char *program,
                                       const struct child_output_source *source, int stream,
                                       int *child_end, struct failure *failure)
{
    struct child_output *output = calloc(1, sizeof *output);
    if (!output) {
        fail_no_memory(failure);
        return NULL;
    }
    *child_end = open_pipe(loop, output, failure);
    if (*child_end < 0) {
        free(output);
        return NULL;
    }
    snprintf(output->program, sizeof output->program, "%s", basename(program));
    output->stream = stream;
    output->source = *source;
    output->allowance = &output->own_allowance;
    if (source->limits)
        output->allowance = stream == STDOUT_FILENO ? &source->limits->standard_output
                                                    : &source->limits->standard_error;
    uv_timer_init(loop, &output->timer);
    output->poll.data = output->timer.data = output;
    output->open_handles = 2;
    uv_poll_start(&output->poll, UV_READABLE, on_readable);
    return output;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct child_output *output = handle->data;
    if (--output->open_handles == 0)
        free(output);
}

void child_output_close(struct child_output *output)
{
    if (!output)
        return;
    /* Only what is there now, because a process that the child left behind may write for ever. */
    int waiting = 0;
    ioctl(output->fd, FIONREAD, &waiting);
    for (ssize_t size; waiting > 0 && (size = read_some(output)) > 0;)
        waiting -= (int)size;
    end_line(output, monotonic_ns());
    report_left_out(output);
    uv_close((uv_handle_t *)&output->poll, on_handle_closed);
    uv_close((uv_handle_t *)&output->timer, on_handle_closed);
    close_fd(&output->fd);
}
