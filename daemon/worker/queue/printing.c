#include "daemon/worker/queue/printing.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "daemon/worker/queue/queue.h"

#define TRIM_INTERVAL_NS NS_PER_MS

bool printer_init(struct printer *printer, struct failure *failure)
{
    *printer = (struct printer){.log_fd = -1, .capture_fd = memfd_new("xpud-printf", failure)};
    list_init(&printer->line);
    if (printer->capture_fd < 0)
        return false;
    printer->log_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    /* Unless they append, threads that write to a memfd at once overwrite each other's text. */
    if (printer->log_fd < 0 || fcntl(printer->capture_fd, F_SETFL, O_APPEND) < 0)
        return fail_errno(failure, "cannot prepare for kernels' output");
    return true;
}

void printer_fini(struct printer *printer)
{
    close_fd(&printer->log_fd);
    close_fd(&printer->capture_fd);
}

static struct printer *printer_of(const struct queue *queue)
{
    return &queue->context->worker->printer;
}

/* ---- Taking turns ---- */

static bool fits_beside_others(const struct queue *queue)
{
    const struct printer *printer = printer_of(queue);
    return printer->running == 0 || (!printer->capturing && !queue->printing.output);
}

/* A job prints no more than the queue's output holds, so all of it fits if that is empty. */
static bool waits_for_own_queue(const struct queue *queue)
{
    const struct printing *printing = &queue->printing;
    return queue->span_count > 0 ||
           (printing->awaits_reader && !queue_output_is_empty(printing->output));
}

bool printing_holds_back(const struct queue *queue)
{
    const struct printing *printing = &queue->printing;
    if (printing->state == PRINTING_NONE)
        return false;
    if (printing->state == PRINTING_IN_LINE)
        return printer_of(queue)->line.next != &printing->link || !fits_beside_others(queue);
    return waits_for_own_queue(queue);
}

bool printing_stop_waiting(struct queue *queue)
{
    bool was_in_line = queue->printing.state == PRINTING_IN_LINE;
    if (was_in_line)
        list_remove(&queue->printing.link);
    queue->printing.state = PRINTING_NONE;
    return was_in_line;
}

static void capture(struct printer *printer, bool capturing)
{
    struct failure failure;
    if (dup2(capturing ? printer->capture_fd : printer->log_fd, STDOUT_FILENO) < 0) {
        fail_errno(&failure, "cannot redirect kernels' output");
        worker_abort(&failure);
    }
    printer->capturing = capturing;
}

bool printing_begin(struct queue *queue, bool was_in_line)
{
    struct printer *printer = printer_of(queue);
    struct printing *printing = &queue->printing;
    if (waits_for_own_queue(queue)) {
        printing->state = PRINTING_NEXT;
        return false;
    }
    if (!fits_beside_others(queue) || (!was_in_line && !list_is_empty(&printer->line))) {
        printing->state = PRINTING_IN_LINE;
        list_append(&printer->line, &printing->link);
        return false;
    }
    printing->state = PRINTING_RUNNING;
    printer->running++;
    if (printing->output) {
        fflush(stdout);
        capture(printer, true);
    }
    return true;
}

/* ---- The text ---- */

static size_t job_limit(const struct queue *queue)
{
    return queue->page ? LIMIT_OUTPUT_BYTES : LIMIT_COMPLETION_OUTPUT_BYTES;
}

static void cut_capture(const struct printer *printer, size_t size)
{
    if (lseek(printer->capture_fd, 0, SEEK_END) > (off_t)size &&
        ftruncate(printer->capture_fd, (off_t)size) < 0) {
        struct failure failure;
        fail_errno(&failure, "cannot drop kernels' output");
        worker_abort(&failure);
    }
}

void printing_trim(struct queue *queue, uint64_t now_ns)
{
    struct printer *printer = printer_of(queue);
    if (!queue->printing.output || now_ns < printer->trimmed_ns + TRIM_INTERVAL_NS)
        return;
    printer->trimmed_ns = now_ns;
    cut_capture(printer, job_limit(queue) + 1); /* the extra byte shows that there was more */
}

void printing_collect(struct queue *queue)
{
    const struct printer *printer = printer_of(queue);
    if (!queue->printing.output)
        return;
    static const char cut_note[] = "\n[xpud: the rest of this job's output is dropped]\n";
    char text[16 << 10];
    bool is_cut = lseek(printer->capture_fd, 0, SEEK_END) > (off_t)job_limit(queue);
    size_t limit = job_limit(queue) - (is_cut ? strlen(cut_note) : 0);
    for (size_t taken = 0; taken < limit;) {
        ssize_t size =
            pread(printer->capture_fd, text, MIN(sizeof text, limit - taken), (off_t)taken);
        if (size <= 0)
            break;
        queue_output_write(queue->printing.output, text, (size_t)size);
        taken += (size_t)size;
    }
    if (is_cut)
        queue_output_write(queue->printing.output, cut_note, strlen(cut_note));
    cut_capture(printer, 0);
}

void printing_end(struct queue *queue)
{
    struct printer *printer = printer_of(queue);
    const struct backend *backend = queue->context->worker->backend;
    if (backend->queue_flush_output)
        backend->queue_flush_output(queue->backend_queue);
    fflush(stdout);
    if (printer->capturing)
        capture(printer, false);
    printing_collect(queue);
    printer->running--;
    queue->printing.state = PRINTING_NONE;
}
