#include "client/xpuctl/status/suspend.h"

#include <string.h>
#include <unistd.h>

#include "client/link/link.h"
#include "client/xpuctl/output/ending_signals.h"
#include "client/xpuctl/output/json.h"
#include "proto/base/util.h"

#define INTERRUPTED_SUSPEND                                                                     \
    "xpuctl: interrupted, but the daemon goes on suspending the tenant; 'xpuctl status' shows " \
    "that, and 'xpuctl resume' undoes it\n"
#define INTERRUPTED_RESUME \
    "xpuctl: interrupted; 'xpuctl status' shows whether the tenant is still suspended\n"

/* What to say if a signal ends xpuctl while the daemon has the request; otherwise NULL. */
static const char *_Atomic interruption_notice;

static void give_notice_and_end(int number)
{
    const char *notice = interruption_notice;
    if (notice) {
        UNUSED ssize_t written = write(STDERR_FILENO, notice, strlen(notice));
    }
    ending_signals_end_by(number);
}

static enum exit_status send_suspension(const struct cli_options *options,
                                        const struct cli_command *command)
{
    const bool suspends = command == &suspend_command;
    const char *tenant = options->values[OPTION_TENANT];
    struct failure failure;
    /* The daemon would take an empty name, as from an unset variable, for the user's own tenant. */
    if (tenant && !tenant[0]) {
        fail(&failure, INVALID_ARGUMENT, "--tenant needs a name");
        return report_usage(command->name, &failure);
    }
    Xpud__Suspension suspension = XPUD__SUSPENSION__INIT;
    if (tenant)
        suspension.tenant = (char *)tenant;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = suspends ? XPUD__REQUEST__BODY_SUSPEND : XPUD__REQUEST__BODY_RESUME;
    request.suspend = &suspension; /* the members of a oneof share their place */

    struct link *link = link_open(options->values[OPTION_SOCKET], &failure);
    if (!link)
        return report_failure(&failure);
    ending_signals_handle(give_notice_and_end);
    interruption_notice = suspends ? INTERRUPTED_SUSPEND : INTERRUPTED_RESUME;
    bool done = link_tell(link, &request, &failure);
    interruption_notice = NULL;
    link_close(link);
    if (done && options->given[OPTION_JSON]) {
        struct json_member suspended = {"suspended", json_boolean(suspends)};
        done = json_print(json_members(&suspended, 1), &failure);
    }
    return done ? EXIT_DONE : report_failure(&failure);
}

static enum exit_status run_suspend(const struct cli_options *options)
{
    return send_suspension(options, &suspend_command);
}

static enum exit_status run_resume(const struct cli_options *options)
{
    return send_suspension(options, &resume_command);
}

const struct cli_command suspend_command = {
    .name = "suspend",
    .summary = "Hold a tenant's jobs, and move its device memory to the host",
    .synopsis = "[--tenant T]",
    .details = "Running jobs finish first, and the command returns once the memory has moved.\n"
               "Later jobs and allocations on the device wait for 'xpuctl resume'.\n\n"
               "A tenant suspends itself; an administrator, any.\n",
    .examples = "  xpuctl suspend\n"
                "  xpuctl suspend --tenant render\n",
    .options = OPTION_BIT(OPTION_TENANT),
    .run = run_suspend,
};

const struct cli_command resume_command = {
    .name = "resume",
    .summary = "Bring a suspended tenant's memory back, and let its jobs go on",
    .synopsis = "[--tenant T]",
    .details = "The memory returns to the same addresses. If the device has no room for it, the\n"
               "command fails, and the tenant stays suspended with all its data.\n\n"
               "A tenant resumes itself, unless an administrator suspended it.\n",
    .examples = "  xpuctl resume\n"
                "  xpuctl resume --tenant render\n",
    .options = OPTION_BIT(OPTION_TENANT),
    .run = run_resume,
};
