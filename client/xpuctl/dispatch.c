/* The table of commands, their help, and the checks of usage that they share. */
#include "client/xpuctl/dispatch.h"

#include <stdio.h>
#include <string.h>

#include "client/xpuctl/admin/kick.h"
#include "client/xpuctl/admin/limits.h"
#include "client/xpuctl/admin/measure.h"
#include "client/xpuctl/admin/reload.h"
#include "client/xpuctl/doctor/doctor.h"
#include "client/xpuctl/exec/exec.h"
#include "client/xpuctl/history/jobs.h"
#include "client/xpuctl/history/profile.h"
#include "client/xpuctl/history/trace.h"
#include "client/xpuctl/output/json.h"
#include "client/xpuctl/run/build.h"
#include "client/xpuctl/run/run.h"
#include "client/xpuctl/status/buffers.h"
#include "client/xpuctl/status/clients.h"
#include "client/xpuctl/status/devices.h"
#include "client/xpuctl/status/status.h"
#include "client/xpuctl/status/suspend.h"
#include "client/xpuctl/status/top.h"
#include "proto/base/util.h"
#include "proto/limits.h"

static enum exit_status run_help(const struct cli_options *options);

static const struct cli_command help_command = {
    .name = "help",
    .summary = "Explain a command",
    .synopsis = "[COMMAND]",
    .examples = "  xpuctl help run\n",
    .max_operands = 1,
    .run = run_help,
};

static const struct cli_command *const commands[] = {
    &status_command,  &top_command,   &devices_command, &clients_command, &limits_command,
    &reload_command,  &kick_command,  &suspend_command, &resume_command,  &jobs_command,
    &profile_command, &trace_command, &measure_command, &buffers_command, &run_command,
    &exec_command,    &build_command, &doctor_command,  &help_command,
};

static const struct cli_command *find_command(const char *name)
{
    for (size_t i = 0; name && i < LENGTH(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    }
    return NULL;
}

static enum exit_status report_no_command(const char *name)
{
    char names[256] = "";
    for (size_t i = 0; i < LENGTH(commands); i++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", commands[i]->name);
    }
    struct failure failure;
    if (name)
        fail(&failure, NOT_FOUND, "there is no command '%.200s'; the commands are %s", name, names);
    else
        fail(&failure, INVALID_ARGUMENT, "give a command: %s", names);
    return report_usage(NULL, &failure);
}

static void print_overview(void)
{
    puts("Usage: xpuctl [--socket PATH] [--json] COMMAND\n\n"
         "Looks at an xpud daemon, and runs kernels through it.\n\n"
         "Commands:");
    for (size_t i = 0; i < LENGTH(commands); i++)
        printf("  %-10s%s\n", commands[i]->name, commands[i]->summary);
    puts("\nOptions, before or after the command:");
    options_print_help(COMMON_OPTIONS);
    puts("\nExit status: 0 done, 1 refused or failed, 2 wrong usage, 3 daemon unreachable.\n"
         "'xpuctl help COMMAND' has each command's options and examples.");
}

static enum exit_status print_help(const char *name)
{
    if (!name) {
        print_overview();
        return EXIT_DONE;
    }
    const struct cli_command *command = find_command(name);
    if (!command)
        return report_no_command(name);
    printf("Usage: xpuctl %s%s%s\n\n%s.\n", command->name, command->synopsis[0] ? " " : "",
           command->synopsis, command->summary);
    if (command->details)
        printf("\n%s", command->details);
    puts("\nOptions:");
    options_print_help(command->options);
    options_print_help(COMMON_OPTIONS);
    printf("\nExamples:\n%s", command->examples);
    return EXIT_DONE;
}

static enum exit_status run_help(const struct cli_options *options)
{
    return print_help(options->operand_count ? options->operands[0] : NULL);
}

static enum exit_status print_version(const struct cli_options *options)
{
    struct failure failure;
    if (!options->given[OPTION_JSON])
        puts("xpuctl " RELEASE_VERSION);
    else if (!json_print(json_pack("{s:s}", "version", RELEASE_VERSION), &failure))
        return report_failure(&failure);
    return EXIT_DONE;
}

static bool check_usage(const struct cli_command *command, const struct cli_options *options,
                        struct failure *failure)
{
    for (unsigned id = 0; id < OPTION_COUNT; id++) {
        if (options->given[id] && !((command->options | COMMON_OPTIONS) & OPTION_BIT(id)))
            return fail(failure, INVALID_ARGUMENT, "%s does not take the option %s", command->name,
                        options->given[id]);
    }
    if (options->operand_count < command->min_operands)
        return fail(failure, INVALID_ARGUMENT, "too few arguments: xpuctl %s %s", command->name,
                    command->synopsis);
    if (options->operand_count > command->max_operands)
        return fail(failure, INVALID_ARGUMENT, "%s does not take the argument '%s'", command->name,
                    options->operands[command->max_operands]);
    return true;
}

static enum exit_status dispatch(const struct cli_options *options)
{
    if (options->given[OPTION_HELP])
        return print_help(options->command);
    if (options->given[OPTION_VERSION])
        return print_version(options);
    const struct cli_command *command = find_command(options->command);
    if (!command)
        return report_no_command(options->command);
    struct failure failure;
    if (!check_usage(command, options, &failure))
        return report_usage(command->name, &failure);
    return command->run(options);
}

enum exit_status dispatch_command_line(char *const *words, size_t count)
{
    struct cli_options options;
    struct failure failure;
    enum exit_status status;
    if (options_init(&options, words, count, &failure))
        status = dispatch(&options);
    else
        status = report_usage(find_command(options.command) ? options.command : NULL, &failure);
    options_fini(&options);

    if (status == EXIT_DONE && !report_flush_output(&failure))
        status = report_failure(&failure);
    return status;
}
