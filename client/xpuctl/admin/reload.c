/* xpuctl reload: has the daemon read its configuration again. */
#include "client/xpuctl/admin/reload.h"

#include "client/xpuctl/base/query.h"
#include "client/xpuctl/output/json.h"
#include "proto/base/message.h"
#include "proto/base/util.h"

static bool print_reloaded(const Xpud__Reloaded *reloaded, bool json, struct failure *failure)
{
    if (json) {
        const struct json_member members[] = {
            {"path", json_text_or_null(reloaded->path)},
            {"notes", json_text_list(reloaded->notes, reloaded->n_notes)},
        };
        return json_print(json_members(members, LENGTH(members)), failure);
    }
    if (reloaded->path[0])
        report_line("Reloaded ", reloaded->path);
    else
        puts("There is no configuration file, so the defaults apply.");
    for (size_t i = 0; i < reloaded->n_notes; i++)
        report_caveat(stdout, reloaded->notes[i]);
    return true;
}

static enum exit_status run_reload(const struct cli_options *options)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_RELOAD;
    request.reload = &empty;
    struct failure failure;
    Xpud__Reply *reply = query_ask_once(options, &request, XPUD__REPLY__BODY_RELOADED, &failure);
    bool ok = reply && print_reloaded(reply->reloaded, options->given[OPTION_JSON], &failure);
    message_free(reply);
    return ok ? EXIT_DONE : report_failure(&failure);
}

const struct cli_command reload_command = {
    .name = "reload",
    .summary = "Apply the configuration file, or say what is wrong with it",
    .synopsis = "",
    .details =
        "This returns once the new settings are in force. If the file has an error, the old\n"
        "ones stay, and the exit status is 1. Only an administrator may reload.\n",
    .examples = "  xpuctl reload && xpuctl limits\n",
    .run = run_reload,
};
