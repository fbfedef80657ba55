/*
 * xpuctl run: one kernel on .npy files, through libxpud's public API. Whatever can be refused is
 * checked before the job runs, and the files get their new content last of all.
 */
#include "client/xpuctl/run/run.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/base/library.h"
#include "client/xpuctl/base/number.h"
#include "client/xpuctl/output/json.h"
#include "client/xpuctl/output/progress.h"
#include "client/xpuctl/run/array_transfer.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/job.h"

#define BUILTIN_MODULE "builtin"
#define FIRST_ARGUMENT 2 /* among the operands: after the module and the kernel */

struct kernel_run {
    const struct cli_options *options;
    xpud_range range;
    xpud_queue_options queue_options;
    struct run_argument *arguments;
    size_t argument_count;
    struct output_set outputs;

    xpud_connection *connection;
    xpud_module *module;
    const xpud_kernel *kernel;
    struct array_transfer transfer;
    bool measured;
    uint64_t duration_ns;
    char *printed; /* what the kernel printed */
};

/* ---- The command line ---- */

/* Whether a size looks like "1,024", which far more often means 1024 than 1 by 24. */
static bool has_thousands_comma(const char *text)
{
    for (const char *zero = strstr(text, ",0"); zero; zero = strstr(zero + 1, ",0")) {
        if (isdigit((unsigned char)zero[2]))
            return true;
    }
    return false;
}

static bool parse_sizes(const char *option, const char *text, Xpud__Type type, void *sizes,
                        struct failure *failure)
{
    size_t count = number_list_length(text);
    if (count > 3 || has_thousands_comma(text))
        return fail(failure, INVALID_ARGUMENT,
                    "%s %s: give one to three numbers; a comma starts the next dimension", option,
                    text);
    if (number_parse_list(text, type, false, count, sizes, failure))
        return true;
    failure_prefix(failure, "%s takes N[,N[,N]]", option);
    return false;
}

static bool parse_range(const struct cli_options *options, xpud_range *range,
                        struct failure *failure)
{
    const char *global = options->values[OPTION_GLOBAL];
    const char *local = options->values[OPTION_LOCAL];
    if (!global)
        return fail(failure, INVALID_ARGUMENT,
                    "run needs --global, the number of work-items, as in --global 1000");
    if (!parse_sizes("--global", global, XPUD__TYPE__TYPE_U64, range->global, failure))
        return false;
    range->dimensions = (uint32_t)number_list_length(global);
    if (!local)
        return true;

    if (!parse_sizes("--local", local, XPUD__TYPE__TYPE_U32, range->local, failure))
        return false;
    if (number_list_length(local) != range->dimensions)
        return fail(failure, INVALID_ARGUMENT,
                    "--global %s and --local %s differ in their number of dimensions", global,
                    local);
    for (uint32_t axis = 0; axis < range->dimensions; axis++) {
        if (range->local[axis] == 0)
            return fail(failure, INVALID_ARGUMENT,
                        "--local %s: a work-group cannot be empty; leave it out to have one chosen",
                        local);
    }
    return true;
}

static bool parse_command_line(struct kernel_run *run, struct failure *failure)
{
    const struct cli_options *options = run->options;
    const char *timeout = options->values[OPTION_TIMEOUT];
    const char *label = options->values[OPTION_LABEL];
    if (!parse_range(options, &run->range, failure))
        return false;
    if (timeout && !number_parse_timeout(timeout, &run->queue_options.job_timeout_ns, failure))
        return false;
    if (label && !job_check_label(label, failure))
        return false;
    if (options->compiler && strcmp(options->operands[0], BUILTIN_MODULE) == 0)
        return fail(failure, INVALID_ARGUMENT, "the builtin kernels are already compiled: drop %s",
                    options->given[OPTION_COMPILER]);

    size_t count = options->operand_count - FIRST_ARGUMENT;
    run->arguments = calloc(count + 1, sizeof *run->arguments);
    if (!run->arguments)
        return fail_no_memory(failure);
    for (size_t i = 0; i < count; i++) {
        run->argument_count++;
        if (!argument_init(&run->arguments[i], options->operands[FIRST_ARGUMENT + i], failure))
            return false;
    }
    return true;
}

/* ---- Before the job ---- */

static bool open_files(struct kernel_run *run, struct failure *failure)
{
    for (size_t i = 0; i < run->argument_count; i++) {
        if (!argument_open(&run->arguments[i], &run->outputs, failure))
            return false;
    }
    return true;
}

/*
 * Loads the module and finds the kernel. Returns libxpud's status, since a build log or a list of
 * kernels outgrows a struct failure.
 */
static xpud_status load_kernel(struct kernel_run *run)
{
    const struct cli_options *options = run->options;
    const char *module = options->operands[0];
    xpud_context_options wanted = {
        .struct_size = sizeof wanted,
        .own_worker = options->given[OPTION_OWN_WORKER] != NULL,
    };
    uint32_t device;
    progress_begin("Waiting for", "the daemon and a worker");
    xpud_status status = xpud_connect(options->values[OPTION_SOCKET], &run->connection);
    if (status == XPUD_OK)
        status = xpud_device_find(run->connection, options->values[OPTION_DEVICE], &device);
    if (status == XPUD_OK)
        status = xpud_context_open(run->connection, device, &wanted, &run->transfer.context);
    progress_end();
    if (status != XPUD_OK)
        return status;

    xpud_context *context = run->transfer.context;
    progress_begin("Compiling", module);
    if (strcmp(module, BUILTIN_MODULE) == 0)
        status = xpud_module_load_builtin(context, &run->module);
    else
        status = xpud_module_load_file(context, module, options->compiler, &run->module);
    progress_end();
    if (status != XPUD_OK)
        return status;
    report_build_log(xpud_module_get_info(run->module)->build_log);
    return xpud_module_find_kernel(run->module, options->operands[1], &run->kernel);
}

static bool fail_argument_count(const xpud_kernel_info *kernel, size_t given,
                                struct failure *failure)
{
    char list[1024] = "";
    for (uint32_t i = 0; i < kernel->param_count; i++) {
        const xpud_param_info *param = kernel->params[i];
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s%s%s", i ? ", " : "", param->type_name,
                 param->name[0] ? " " : "", param->name);
    }
    return fail(failure, INVALID_ARGUMENT, "kernel %.1000s takes %u argument%s (%s), but got %zu",
                kernel->name, kernel->param_count, kernel->param_count == 1 ? "" : "s", list,
                given);
}

static bool bind_arguments(struct kernel_run *run, struct failure *failure)
{
    const xpud_kernel_info *kernel = xpud_kernel_get_info(run->kernel);
    if (kernel->param_count != run->argument_count)
        return fail_argument_count(kernel, run->argument_count, failure);
    for (size_t i = 0; i < run->argument_count; i++) {
        const xpud_param_info *param = kernel->params[i];
        if (!argument_bind(&run->arguments[i], param, failure)) {
            failure_prefix(failure, "kernel %.1000s: argument %zu (%s%s%s)", kernel->name, i + 1,
                           param->type_name, param->name[0] ? " " : "", param->name);
            return false;
        }
    }
    return true;
}

/* ---- The job ---- */

static xpud_arg launch_arg(const struct run_argument *argument, const xpud_param_info *param)
{
    if (argument->kind == ARGUMENT_NUMBER)
        return xpud_arg_bytes(argument->value, param->size);
    if (argument->kind == ARGUMENT_LOCAL)
        return xpud_arg_local(argument->local_bytes);
    return xpud_arg_pointer(argument->buffer);
}

static bool read_printed(struct kernel_run *run, struct failure *failure)
{
    size_t size;
    run->printed = calloc(1, XPUD_OUTPUT_BYTES + 1);
    if (!run->printed)
        return fail_no_memory(failure);
    xpud_queue *queue = run->transfer.queue;
    if (!library_ok(xpud_queue_read_output(queue, run->printed, XPUD_OUTPUT_BYTES, &size), failure))
        return false;
    for (size_t i = 0; i < size; i++) {
        if (!run->printed[i])
            run->printed[i] = '?';
    }
    return true;
}

static bool launch_and_wait(struct kernel_run *run, struct failure *failure)
{
    const xpud_kernel_info *kernel = xpud_kernel_get_info(run->kernel);
    xpud_arg *args = calloc(run->argument_count + 1, sizeof *args);
    if (!args)
        return fail_no_memory(failure);
    for (size_t i = 0; i < run->argument_count; i++)
        args[i] = launch_arg(&run->arguments[i], kernel->params[i]);
    xpud_event event;
    xpud_status status = xpud_launch(run->transfer.queue, run->kernel, &run->range, args,
                                     run->argument_count, &event);
    free(args);
    if (!library_ok(status, failure))
        return false;
    progress_begin("Running", kernel->name);
    status = xpud_event_wait(event, XPUD_FOREVER);
    progress_end();
    if (!library_ok(status, failure)) {
        if (xpud_last_fault() != XPUD_FAULT_OWN) /* an own fault's message names the kernel */
            failure_prefix(failure, "kernel %.1000s failed", kernel->name);
        struct failure ignored;
        if (read_printed(run, &ignored))
            report_lines(stderr, run->printed);
        return false;
    }
    run->measured = xpud_event_duration(event, &run->duration_ns) == XPUD_OK;
    return read_printed(run, failure);
}

static bool print_json(const struct kernel_run *run, struct failure *failure)
{
    const xpud_device_info *device = xpud_context_device(run->transfer.context);
    json_t *outputs = json_array();
    for (const struct output_file *file = run->outputs.first; file; file = file->next)
        outputs = json_append(outputs, json_text(file->name));

    struct json_member members[] = {
        {"kernel", json_text(xpud_kernel_get_info(run->kernel)->name)},
        {"device", json_unsigned(device->index)},
        {"device_uuid", json_text(device->uuid_text)},
        {"device_name", json_text(device->name)},
        {"duration_ns", json_unsigned_if(run->measured, run->duration_ns)},
        {"cached", json_boolean(xpud_module_get_info(run->module)->cached)},
        {"outputs", outputs},
        {"printed", json_text(run->printed)},
    };
    return json_print(json_members(members, LENGTH(members)), failure);
}

static bool print_result(const struct kernel_run *run, struct failure *failure)
{
    if (run->options->given[OPTION_JSON])
        return print_json(run, failure);
    const xpud_device_info *device = xpud_context_device(run->transfer.context);
    report_lines(stdout, run->printed);
    text_write_escaped(stdout, xpud_kernel_get_info(run->kernel)->name, false);
    printf(" ran on device %u (", device->index);
    text_write_escaped(stdout, device->name, false);
    if (run->measured)
        printf(") in %s\n", text_duration(run->duration_ns).text);
    else
        puts("), with no duration to measure");
    return true;
}

static bool execute(struct kernel_run *run, struct failure *failure)
{
    struct array_transfer *transfer = &run->transfer;
    const char *label = run->options->values[OPTION_LABEL];
    return bind_arguments(run, failure) &&
           library_ok(xpud_queue_open(transfer->context, &run->queue_options, &transfer->queue),
                      failure) &&
           (!label || library_ok(xpud_queue_set_label(transfer->queue, label), failure)) &&
           array_transfer_upload(transfer, run->arguments, run->argument_count, failure) &&
           launch_and_wait(run, failure) &&
           array_transfer_download(transfer, run->arguments, run->argument_count, failure) &&
           print_result(run, failure);
}

static enum exit_status use_daemon(struct kernel_run *run)
{
    struct failure failure;
    enum exit_status result = EXIT_DONE;
    xpud_status status = load_kernel(run);
    if (status != XPUD_OK)
        result =
            report_module_error(run->options->operands[0], (Xpud__Code)status, xpud_last_error());
    else if (!execute(run, &failure))
        result = report_failure(&failure);
    xpud_queue_close(run->transfer.queue);
    array_transfer_fini(&run->transfer);
    xpud_module_unload(run->module);
    xpud_context_close(run->transfer.context);
    xpud_disconnect(run->connection);
    return result;
}

static enum exit_status run_steps(struct kernel_run *run)
{
    struct failure failure;
    if (!parse_command_line(run, &failure))
        return report_usage(run_command.name, &failure);
    if (!open_files(run, &failure))
        return report_failure(&failure);
    enum exit_status result = use_daemon(run);
    if (result != EXIT_DONE)
        return result;
    /* Once the files have changed, nothing may be left that can fail. */
    if (!report_flush_output(&failure) || !output_set_commit(&run->outputs, &failure))
        return report_failure(&failure);
    return EXIT_DONE;
}

static enum exit_status run_run(const struct cli_options *options)
{
    struct kernel_run run = {
        .options = options,
        .queue_options = {.struct_size = sizeof run.queue_options, .keep_output = 1},
    };
    enum exit_status result = run_steps(&run);
    for (size_t i = 0; i < run.argument_count; i++)
        argument_fini(&run.arguments[i]);
    free(run.arguments);
    free(run.printed);
    output_set_fini(&run.outputs);
    return result;
}

const struct cli_command run_command = {
    .name = "run",
    .summary = "Run one kernel on .npy files",
    .synopsis = "MODULE KERNEL --global N[,N[,N]] ARG...",
    .details = "MODULE is a file of OpenCL C, SPIR-V or PTX, a bundle, or the word builtin.\n"
               "Give one ARG for each of the kernel's parameters:\n"
               "  in=FILE.npy               a buffer that holds the array, in C order\n"
               "  inout=FILE.npy            the same, and the file is replaced afterwards\n"
               "  out:DTYPE:SHAPE=FILE.npy  a zeroed buffer, saved afterwards\n"
               "  local=BYTES               work-group memory\n"
               "  2.5, -1, 0xff, 1e6        a scalar, refused if its parameter cannot hold it\n"
               "  1,0,0,1                   a vector\n"
               "What the kernel prints comes before the result, on standard output.\n"
               "A run that fails changes no file. --label names its jobs in the history.\n",
    .examples = "  xpuctl run saxpy.cl saxpy --global 1000 inout=y.npy in=x.npy 2.5 1000\n"
                "  xpuctl run blur.cl blur -DRADIUS=5 --global 640,480 --local 16,16 \\\n"
                "      --device gpu out:f4:480x640=soft.npy in=image.npy local=4K\n"
                "  xpuctl run builtin sum_f32 --global 256 --label 'night 3' \\\n"
                "      out:f4:=sum.npy in=x.npy 1000 1\n",
    .options = OPTION_BIT(OPTION_GLOBAL) | OPTION_BIT(OPTION_LOCAL) | OPTION_BIT(OPTION_DEVICE) |
               OPTION_BIT(OPTION_TIMEOUT) | OPTION_BIT(OPTION_OWN_WORKER) |
               OPTION_BIT(OPTION_LABEL) | OPTION_BIT(OPTION_COMPILER),
    .min_operands = FIRST_ARGUMENT,
    .max_operands = FIRST_ARGUMENT + LIMIT_ARGS,
    .run = run_run,
};
