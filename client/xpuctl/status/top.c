/* xpuctl top: asks for the status at each interval, and shows what changed. */
#include "client/xpuctl/status/top.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "client/xpuctl/base/number.h"
#include "client/xpuctl/base/status_poller.h"
#include "client/xpuctl/status/health.h"
#include "client/xpuctl/status/screen.h"
#include "client/xpuctl/status/status.h"
#include "client/xpuctl/status/top_frame.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define MIN_INTERVAL_NS (10 * NS_PER_MS)
#define MAX_INTERVAL_NS (3600 * NS_PER_S)
#define LATE_AFTER_NS (2 * NS_PER_S) /* then the live view says that an answer is late */
#define GIVE_UP_NS (45 * NS_PER_S)   /* then top fails, if it has no live view */

struct top {
    uint64_t interval_ns;
    uint64_t frames_left;
    bool json;
    bool live; /* top draws on the whole screen */
    struct screen screen;

    struct status_poller *poller;
    bool asking;
    bool late;
    uint64_t asked_ns;
    Xpud__Reply *latest;           /* NULL while the daemon is away */
    struct failure status_failure; /* why `latest` is NULL */
    struct activity activity;      /* points into `latest` */
};

static bool parse_command_line(struct top *top, const struct cli_options *options,
                               struct failure *failure)
{
    const char *interval = options->values[OPTION_INTERVAL];
    if (interval && (!text_parse_duration(interval, &top->interval_ns) ||
                     top->interval_ns < MIN_INTERVAL_NS || top->interval_ns > MAX_INTERVAL_NS))
        return fail(failure, INVALID_ARGUMENT,
                    "--interval takes a time from 10ms to 1h, such as 500ms or 2s, not '%s'",
                    interval);
    const char *frames = options->values[OPTION_FRAMES];
    if (frames &&
        (!number_parse_list(frames, XPUD__TYPE__TYPE_U64, false, 1, &top->frames_left, failure) ||
         top->frames_left == 0))
        return fail(failure, INVALID_ARGUMENT, "--frames takes a whole number above 0, not '%s'",
                    frames);
    return true;
}

/* ---- Showing ---- */

static bool compose(const struct top *top, FILE *out, struct failure *failure)
{
    if (!top->latest) {
        terminal_write(out, TONE_BAD, "The daemon is unreachable. Trying again; q leaves.");
        fputc('\n', out);
        text_write_escaped(out, top->status_failure.message, false);
        return true;
    }
    if (top->late)
        status_print_remark(TONE_BAD, "Out of date", "the daemon does not answer", out);
    size_t lines = terminal_get_size(STDOUT_FILENO).rows - top->late;
    return frame_print(&top->activity, lines, out, failure);
}

static bool draw(const struct top *top, struct failure *failure)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return fail_no_memory(failure);
    bool ok = compose(top, out, failure);
    if (!terminal_close_buffer(out) || !text)
        ok = fail_no_memory(failure);
    ok = ok && screen_draw(text, failure);
    free(text);
    return ok;
}

static bool print_line(json_t *document, struct failure *failure)
{
    size_t flags = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    char *text = document ? json_dumps(document, flags) : NULL;
    json_decref(document);
    if (!text)
        return fail_no_memory(failure);
    puts(text);
    free(text);
    return true;
}

static bool show(const struct top *top, struct failure *failure)
{
    if (top->live)
        return draw(top, failure);
    if (top->json)
        return print_line(frame_json(&top->activity), failure) && report_flush_output(failure);
    if (!frame_print(&top->activity, SIZE_MAX, stdout, failure))
        return false;
    if (top->frames_left > 1)
        putchar('\n');
    return report_flush_output(failure);
}

/* ---- Asking ---- */

static bool ask(struct top *top, struct failure *failure)
{
    top->asked_ns = monotonic_ns();
    top->asking = status_poller_ask(top->poller, failure);
    return top->asking;
}

/* Takes the poller's result, and updates the activity. An absent daemon is no failure here. */
static bool take_answer(struct top *top, struct failure *failure)
{
    struct polled_status polled;
    bool ok = true;
    activity_fini(&top->activity);
    if (status_poller_take(top->poller, &polled, &top->status_failure))
        ok = activity_init(&top->activity, top->latest ? top->latest->status : NULL,
                           polled.reply->status, failure);
    message_free(top->latest);
    top->latest = polled.reply;
    top->asking = false;
    top->late = false;
    return ok;
}

static bool next_frame(struct top *top, struct failure *failure)
{
    if (!take_answer(top, failure))
        return false;
    if (!top->live && !top->latest) {
        top->frames_left = 0;
        return true;
    }
    if (!top->live && top->activity.interval_ns == 0)
        return true;
    bool ok = show(top, failure);
    top->frames_left--;
    return ok;
}

/* ---- The loop ---- */

/* Returns when to ask again, or when the answer counts as late; UINT64_MAX for never. */
static uint64_t next_deadline_ns(const struct top *top)
{
    if (!top->asking)
        return top->asked_ns + top->interval_ns;
    return top->late ? UINT64_MAX : top->asked_ns + (top->live ? LATE_AFTER_NS : GIVE_UP_NS);
}

static bool handle_deadline(struct top *top, struct failure *failure)
{
    if (!top->asking)
        return ask(top, failure);
    if (!top->live)
        return fail(failure, NO_DAEMON, "the daemon did not answer within %s; is it stopped?",
                    text_duration(GIVE_UP_NS).text);
    top->late = true;
    return draw(top, failure);
}

static bool handle_screen_event(struct top *top, enum screen_event event, struct failure *failure)
{
    if (event == SCREEN_QUIT)
        top->frames_left = 0;
    return event != SCREEN_REDRAW || draw(top, failure);
}

static bool handle_one_event(struct top *top, struct failure *failure)
{
    struct pollfd ready[] = {
        {top->live ? top->screen.signal_fd : -1, POLLIN, 0},
        {top->live ? top->screen.key_fd : -1, POLLIN, 0},
        {status_poller_fd(top->poller), POLLIN, 0},
    };
    uint64_t deadline_ns = next_deadline_ns(top);
    uint64_t now_ns = monotonic_ns();
    struct timespec timeout = timespec_from_ns(deadline_ns - MIN(now_ns, deadline_ns));
    if (ppoll(ready, LENGTH(ready), deadline_ns == UINT64_MAX ? NULL : &timeout, NULL) < 0)
        return errno == EINTR || fail_errno(failure, "cannot wait for the next frame");
    if (ready[0].revents)
        return handle_screen_event(top, screen_read_signal(&top->screen), failure);
    if (ready[1].revents)
        return handle_screen_event(top, screen_read_keys(&top->screen), failure);
    if (ready[2].revents)
        return next_frame(top, failure);
    return handle_deadline(top, failure);
}

static bool watch(struct top *top, struct failure *failure)
{
    if (top->live && !screen_open(&top->screen, failure))
        return false;
    bool ok = !top->live || draw(top, failure);
    while (ok && top->frames_left > 0)
        ok = handle_one_event(top, failure);
    if (top->live)
        screen_close(&top->screen);
    return ok;
}

static enum exit_status run_top(const struct cli_options *options)
{
    struct top top = {
        .interval_ns = NS_PER_S,
        .frames_left = UINT64_MAX,
        .json = options->given[OPTION_JSON] != NULL,
    };
    struct failure failure;
    if (!parse_command_line(&top, options, &failure))
        return report_usage(top_command.name, &failure);
    /* With --frames the user wants to keep the output, which the alternate screen would erase. */
    top.live = !top.json && !options->given[OPTION_FRAMES] && terminal_is_capable(STDOUT_FILENO);
    top.poller = status_poller_new(options->values[OPTION_SOCKET], &failure);

    enum exit_status status = EXIT_DONE;
    if (!top.poller || !ask(&top, &failure) || !take_answer(&top, &failure) ||
        (top.latest && !watch(&top, &failure)))
        status = report_failure(&failure);
    else if (!top.latest)
        status = report_failure(&top.status_failure);
    activity_fini(&top.activity);
    message_free(top.latest);
    status_poller_free(top.poller);
    return status;
}

const struct cli_command top_command = {
    .name = "top",
    .summary = "Watch devices, tenants and clients, the busiest first",
    .synopsis = "[--interval TIME] [--frames N]",
    .details = "BUSY is the share of the interval in which a job ran, and WAIT the mean time from\n"
               "submission to start. QUEUED jobs have not begun. A row whose job has run for the\n"
               "whole interval comes first. Leave with q or Ctrl-C.\n\n"
               "With --frames, or when the output is not a terminal, frames are printed one after\n"
               "another. With --json, each is an object on a line of its own.\n",
    .examples = "  xpuctl top\n"
                "  xpuctl top --frames 1 --interval 10s\n"
                "  xpuctl top --json | jq -c '.tenants[] | {tenant, busy_ratio}'\n",
    .options = OPTION_BIT(OPTION_INTERVAL) | OPTION_BIT(OPTION_FRAMES),
    .run = run_top,
};
