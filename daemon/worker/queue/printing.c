#include "daemon/worker/queue/printing.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "daemon/worker/process/report.h"
#include "proto/base/file.h"

#define TRIM_INTERVAL_NS NS_PER_MS

bool printer_init(struct printer *printer, struct failure *failure)
{
    *printer = (struct printer){.log_fd = -1, .capture_fd = memfd_new("xpud-printf", failure)};
    list_init(&printer->line);
    if (printer->capture_fd < 0)
        return false;
    printer->log_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    /* Without O_APPEND, threads that write to a memfd at once overwrite each other's text. */
    if (printer->log_fd < 0 || fcntl(printer->capture_fd, F_SETFL, O_APPEND) < 0)
        return fail_errno(failure, "cannot prepare for kernels' output");
    return true;
}

void printer_fini(struct printer *printer)
{
    close_fd(&printer->log_fd);
    close_fd(&printer->capture_fd);
}

/* ---- Taking turns ---- */

static bool may_print_beside_others(const struct printing *printing)
{
    const struct printer *printer = printing->printer;
    return printer->running == 0 || (!printer->capturing && !printing->output);
}

/* A job prints no more than the queue's output holds, so all of it fits if that is empty. */
static bool waits_for_own_queue(const struct printing *printing, bool queue_is_busy)
{
    return queue_is_busy || (printing->awaits_reader && !queue_output_is_empty(printing->output));
}

bool printing_holds_back(const struct printing *printing, bool queue_is_busy)
{
    if (printing->state == PRINTING_NONE)
        return false;
    if (printing->state == PRINTING_IN_LINE)
        return printing->printer->line.next != &printing->link ||
               !may_print_beside_others(printing);
    return waits_for_own_queue(printing, queue_is_busy);
}

bool printing_stop_waiting(struct printing *printing)
{
    bool was_in_line = printing->state == PRINTING_IN_LINE;
    if (was_in_line)
        list_remove(&printing->link);
    printing->state = PRINTING_NONE;
    return was_in_line;
}

static void set_capturing(struct printer *printer, bool capturing)
{
    struct failure failure;
    if (dup2(capturing ? printer->capture_fd : printer->log_fd, STDOUT_FILENO) < 0) {
        fail_errno(&failure, "cannot redirect kernels' output");
        worker_abort(&failure);
    }
    printer->capturing = capturing;
}

bool printing_begin(struct printing *printing, bool queue_is_busy, bool was_in_line)
{
    struct printer *printer = printing->printer;
    if (waits_for_own_queue(printing, queue_is_busy)) {
        printing->state = PRINTING_NEXT;
        return false;
    }
    if (!may_print_beside_others(printing) || (!was_in_line && !list_is_empty(&printer->line))) {
        printing->state = PRINTING_IN_LINE;
        list_append(&printer->line, &printing->link);
        return false;
    }
    printing->state = PRINTING_RUNNING;
    printer->running++;
    if (printing->output) {
        fflush(stdout);
        set_capturing(printer, true);
    }
    return true;
}

/* ---- The text ---- */

static void truncate_capture(const struct printer *printer, size_t size)
{
    if (lseek(printer->capture_fd, 0, SEEK_END) > (off_t)size &&
        ftruncate(printer->capture_fd, (off_t)size) < 0) {
        struct failure failure;
        fail_errno(&failure, "cannot drop kernels' output");
        worker_abort(&failure);
    }
}

void printing_trim(struct printing *printing, uint64_t now_ns)
{
    struct printer *printer = printing->printer;
    if (!printing->output || now_ns < printer->trimmed_ns + TRIM_INTERVAL_NS)
        return;
    printer->trimmed_ns = now_ns;
    truncate_capture(printer,
                     printing->job_limit_bytes + 1); /* the extra byte shows that there was more */
}

void printing_collect(struct printing *printing)
{
    const struct printer *printer = printing->printer;
    if (!printing->output)
        return;
    static const char cut_note[] = "\n[xpud: the rest of this job's output is dropped]\n";
    char text[16 << 10];
    bool is_cut = lseek(printer->capture_fd, 0, SEEK_END) > (off_t)printing->job_limit_bytes;
    size_t limit = printing->job_limit_bytes - (is_cut ? strlen(cut_note) : 0);
    for (size_t taken = 0; taken < limit;) {
        ssize_t size =
            pread(printer->capture_fd, text, MIN(sizeof text, limit - taken), (off_t)taken);
        if (size <= 0)
            break;
        queue_output_write(printing->output, text, (size_t)size);
        taken += (size_t)size;
    }
    if (is_cut)
        queue_output_write(printing->output, cut_note, strlen(cut_note));
    truncate_capture(printer, 0);
}

void printing_end(struct printing *printing)
{
    struct printer *printer = printing->printer;
    fflush(stdout);
    if (printer->capturing)
        set_capturing(printer, false);
    printing_collect(printing);
    printer->running--;
    printing->state = PRINTING_NONE;
}
