/* xpuctl exec: a program with xpud as its only platform, and that run's profile. */
#include "client/xpuctl/exec/exec.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "client/link/link.h"
#include "client/xpuctl/base/library.h"
#include "client/xpuctl/exec/child_program.h"
#include "client/xpuctl/exec/cuda_front.h"
#include "client/xpuctl/exec/preload.h"
#include "client/xpuctl/exec/program_limits.h"
#include "client/xpuctl/exec/refusals.h"
#include "client/xpuctl/history/profile.h"
#include "client/xpuctl/output/output_file.h"
#include "client/xpuctl/output/terminal.h"
#include "proto/base/prefix.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/job.h"
#include "proto/transport/wire.h"

#define PLATFORM_LIBRARY "lib/libxpud-opencl.so.1"
#define DRIVER_LIBRARY "lib/libze_xpud.so.1"

/* What tells one run's jobs from all others: "exec-" and twelve hexadecimal digits. */
#define TAG_BYTES 17
#define TAG_MASK 0xffffffffffffULL

struct exec {
    const struct cli_options *options;
    const char *label;           /* the user's, or "" */
    char pattern[TAG_BYTES + 3]; /* matches the labels of this run's jobs */
    struct process_limits limits;
    struct output_set outputs;
    struct output_file *profile_file; /* or NULL */
    struct refusals refusals;
    struct profile_rows rows;
    struct child_program_end end;
};

static bool read_usage(struct exec *exec, struct failure *failure)
{
    const struct cli_options *options = exec->options;
    if (options->given[OPTION_OUTPUT] && !options->given[OPTION_PROFILE])
        return fail(failure, INVALID_ARGUMENT,
                    "%s is where the profile goes, so it needs --profile",
                    option_name(OPTION_OUTPUT));
    if (!program_limits_read(&exec->limits, options, failure))
        return false;
    const char *given = options->values[OPTION_LABEL];
    const char *label = given ? given : getenv("XPUD_LABEL");
    exec->label = label ? label : "";
    if (job_check_label(exec->label, failure))
        return true;
    failure_prefix(failure, "%s", given ? option_name(OPTION_LABEL) : "XPUD_LABEL");
    return false;
}

/* ---- The program's environment ---- */

static bool set_variable(const char *name, const char *value, struct failure *failure)
{
    return setenv(name, value, 1) == 0 || fail_no_memory(failure);
}

/* Sets $XPUD_SOCKET to an absolute path, since the program may change folder before it connects. */
static bool pass_socket(const char *path, struct failure *failure)
{
    char absolute[PATH_MAX];
    struct sockaddr_un address;
    if (path[0] != '/') {
        if (!realpath(path, absolute))
            return fail_errno(failure, "cannot find the whole path of %s", path);
        path = absolute;
    }
    return wire_address(path, &address, failure) && set_variable("XPUD_SOCKET", path, failure);
}

/*
 * Finds the daemon and the device, and names them in the environment. If either is missing, xpuctl
 * can say why, while the program would only see a platform with no device.
 */
static bool pass_daemon(const struct cli_options *options, struct failure *failure)
{
    const char *device = options->values[OPTION_DEVICE];
    struct link *link = link_open(options->values[OPTION_SOCKET], failure);
    bool found = link && pass_socket(link_socket_path(link), failure);
    link_close(link);

    xpud_connection *connection = NULL;
    uint32_t index;
    bool ok = found && library_ok(xpud_connect(NULL, &connection), failure) &&
              library_ok(xpud_device_find(connection, device, &index), failure) &&
              (!device || set_variable("XPUD_DEVICE", device, failure)) &&
              preload_pass(connection, failure) &&
              cuda_front_pass(options, device ? &index : NULL, failure);
    xpud_disconnect(connection);
    return ok;
}

/*
 * ocl-icd loads only the library that OCL_ICD_VENDORS names. Khronos's loader takes that for its
 * folder of vendors, finds none there, and loads the libraries of OCL_ICD_FILENAMES.
 */
static bool pass_platform(struct failure *failure)
{
    char path[PATH_MAX];
    if (!prefix_path(PLATFORM_LIBRARY, path, failure))
        return false;
    if (access(path, R_OK) < 0)
        return fail_errno(failure, "cannot read the OpenCL platform %s", path);
    unsetenv("OCL_ICD_DEFAULT_PLATFORM"); /* an index into the platforms that are now gone */
    return set_variable("OCL_ICD_VENDORS", path, failure) &&
           set_variable("OCL_ICD_FILENAMES", path, failure);
}

/*
 * Level Zero's loader loads only the drivers of ZE_ENABLE_ALT_DRIVERS. DPC++ needs two more
 * settings: its own list of allowed devices has only Intel's, and the selector keeps it from other
 * backends, on which a default queue might land.
 */
static bool pass_driver(struct failure *failure)
{
    char path[PATH_MAX];
    if (!prefix_path(DRIVER_LIBRARY, path, failure))
        return false;
    if (access(path, R_OK) < 0)
        return fail_errno(failure, "cannot read the Level Zero driver %s", path);
    unsetenv("SYCL_DEVICE_FILTER"); /* an older selector, which DPC++ refuses beside the new one */
    return set_variable("ZE_ENABLE_ALT_DRIVERS", path, failure) &&
           set_variable("SYCL_DEVICE_ALLOWLIST", "BackendName:level_zero", failure) &&
           set_variable("ONEAPI_DEVICE_SELECTOR", "level_zero:*", failure);
}

static bool pass_label(struct exec *exec, struct failure *failure)
{
    if (!exec->options->given[OPTION_PROFILE])
        return !exec->label[0] || set_variable("XPUD_LABEL", exec->label, failure);
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return fail_errno(failure, "cannot choose a label");
    char tag[TAG_BYTES + 1];
    snprintf(tag, sizeof tag, "exec-%012" PRIx64, (uint64_t)(random & TAG_MASK));
    snprintf(exec->pattern, sizeof exec->pattern, "*%s*", tag);

    char start[LIMIT_LABEL_BYTES - TAG_BYTES];
    char label[LIMIT_LABEL_BYTES + 1];
    text_copy(start, sizeof start, exec->label);
    snprintf(label, sizeof label, "%s%s%s", start, start[0] ? " " : "", tag);
    return set_variable("XPUD_LABEL", label, failure);
}

static bool prepare(struct exec *exec, struct failure *failure)
{
    const char *file = exec->options->values[OPTION_OUTPUT];
    if (file) {
        exec->profile_file = output_set_add(&exec->outputs, file, failure);
        if (!exec->profile_file)
            return false;
    }
    return pass_daemon(exec->options, failure) && pass_platform(failure) && pass_driver(failure) &&
           pass_label(exec, failure) && program_limits_pass(&exec->limits, failure);
}

/* ---- The profile ---- */

static bool print_profile(struct exec *exec, int64_t since_ns, struct failure *failure)
{
    struct filter filter = {.message = XPUD__JOB_FILTER__INIT, .limit = FILTER_NO_LIMIT};
    filter.message.since_ns = since_ns;
    filter.message.label = exec->pattern;
    enum format format = exec->options->given[OPTION_JSON] ? FORMAT_JSON : FORMAT_TABLE;
    terminal_choose_colour();
    return profile_show_kernels(exec->options, &filter, format, &exec->rows, failure) &&
           report_flush_output(failure);
}

static bool write_profile(struct exec *exec, int64_t since_ns, struct failure *failure)
{
    struct output_file *file = exec->profile_file;
    if (!file)
        return print_profile(exec, since_ns, failure);
    if (!output_file_open(file, failure))
        return false;
    if (dup2(file->fd, STDOUT_FILENO) < 0)
        return fail_errno(failure, "cannot write %s", file->name);
    return print_profile(exec, since_ns, failure) && output_file_close(file, failure) &&
           output_set_commit(&exec->outputs, failure);
}

/* Standard error holds nothing else when the profile goes there as JSON. */
static bool gives_notes(const struct exec *exec)
{
    return exec->options->given[OPTION_PROFILE] &&
           (exec->profile_file || !exec->options->given[OPTION_JSON]);
}

static bool show_profile(struct exec *exec, int64_t since_ns, struct failure *failure)
{
    if (!write_profile(exec, since_ns, failure))
        return false;
    if (gives_notes(exec) && !exec->rows.has_kernel)
        fprintf(stderr,
                "Note: the program ran no %s on xpud. It may have fallen back to its own code.\n",
                exec->rows.has_any ? "kernel" : "job");
    refusals_print(&exec->refusals);
    return true;
}

static enum exit_status run_steps(struct exec *exec)
{
    struct failure failure;
    if (!read_usage(exec, &failure))
        return report_usage(exec_command.name, &failure);
    if (!prepare(exec, &failure))
        return report_failure(&failure);

    if (gives_notes(exec))
        refusals_open(&exec->refusals);
    int64_t since_ns = (int64_t)unix_ns();
    if (!child_program_run((char *const *)exec->options->operands, &exec->end, &failure)) {
        report_failure(&failure);
    } else if (exec->options->given[OPTION_PROFILE] && !show_profile(exec, since_ns, &failure)) {
        failure_prefix(&failure, "no profile");
        enum exit_status ours = report_failure(&failure);
        if (exec->end.status == EXIT_DONE)
            return ours;
    }
    return (enum exit_status)exec->end.status;
}

static enum exit_status run_exec(const struct cli_options *options)
{
    struct exec exec = {.options = options};
    enum exit_status status = run_steps(&exec);
    refusals_close(&exec.refusals);
    output_set_fini(&exec.outputs);
    child_program_pass_on_interrupt(&exec.end);
    return status;
}

const struct cli_command exec_command = {
    .name = EXEC_COMMAND,
    .summary = "Run a CUDA, OpenCL, SYCL or Level Zero program through xpud",
    .synopsis = "[OPTION...] -- PROGRAM [ARG...]",
    .details =
        "Every word after PROGRAM is the program's own. The exit status is the program's too, or\n"
        "128 plus the signal that ended it; 127 if it was not found, 126 if it cannot be run.\n"
        "The program sees only xpud's devices, or with --device only that one.\n\n"
        "These options hold for the program's child processes too, and lift no limit of the\n"
        "tenant or of an xpuctl exec around this one:\n"
        "--memory is for all the processes together, on each device. They see it as its size.\n"
        "--timeout is for the time that each job runs, not for the whole program.\n"
        "--priority moves each queue one step down or up among the tenant's queues.\n"
        "--own-worker gives each process a worker, or refuses it past the limit on workers.\n\n"
        "--profile counts the jobs of the program and of its child processes. It goes to\n"
        "standard error, or to the file of -o, as a table or with --json as JSON.\n",
    .examples = "  xpuctl exec -- clinfo --list\n"
                "  xpuctl exec -- sycl-ls\n"
                "  xpuctl exec --device gpu --profile -- python3 train.py --epochs 3\n"
                "  xpuctl exec --memory 4G --timeout 10s --priority low -- ./sweep.sh\n"
                "  xpuctl exec --profile --json -o profile.json -- ./render\n",
    .options = OPTION_BIT(OPTION_DEVICE) | OPTION_BIT(OPTION_LABEL) | OPTION_BIT(OPTION_PROFILE) |
               OPTION_BIT(OPTION_OUTPUT) | OPTION_BIT(OPTION_OWN_WORKER) |
               OPTION_BIT(OPTION_PRIORITY) | OPTION_BIT(OPTION_TIMEOUT) | OPTION_BIT(OPTION_MEMORY),
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_exec,
};
