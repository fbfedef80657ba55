/* xpuctl build: runs the compiler process itself, so it needs no daemon. */
#include "client/xpuctl/run/build.h"

#include <stdlib.h>
#include <string.h>

#include "client/source/source.h"
#include "client/xpuctl/output/json.h"
#include "client/xpuctl/output/output_file.h"
#include "client/xpuctl/output/progress.h"
#include "daemon/tools/compile.h"
#include "daemon/tools/compile.pb-c.h"
#include "proto/base/file.h"
#include "proto/base/prefix.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define BUNDLE_SUFFIX ".xpb"

/* Reads the compiler's result, and prints its log. */
static bool read_result(const struct compile_files *files, struct blob *bundle,
                        struct failure *failure)
{
    Xpud__CompileResult *result = file_read_message(
        files->result, &xpud__compile_result__descriptor, LIMIT_REPLY_BYTES, failure);
    bool ok = result && !result->failure;
    if (result)
        report_build_log(result->log);
    if (result && result->failure)
        failure_from_message(failure, result->failure);
    message_free(result);
    return ok && file_read_fd(files->output, LIMIT_MODULE_BYTES, bundle, failure);
}

static bool compile(const struct cli_options *options, struct blob *bundle, struct failure *failure)
{
    char program[PATH_MAX];
    struct compile_files files = {-1, -1, -1};
    files.source = source_pack_file(options->operands[0], options->compiler, failure);
    progress_begin("Compiling", options->operands[0]);
    bool ok = files.source >= 0 && prefix_path(COMPILE_PROGRAM, program, failure) &&
              compile_run((const char *[]){program, "--bundle", NULL}, &files, failure);
    progress_end();
    ok = ok && read_result(&files, bundle, failure);
    compile_files_close(&files);
    return ok;
}

static bool check_not_source(const struct output_file *file, const char *source,
                             struct failure *failure)
{
    struct stat info;
    if (stat(source, &info) < 0)
        return fail_errno(failure, "cannot open %s", source);
    if (file->exists && info.st_dev == file->info.st_dev && info.st_ino == file->info.st_ino)
        return fail(failure, INVALID_ARGUMENT,
                    "the bundle would replace its source, %s; name another file with -o", source);
    return true;
}

static bool write_bundle(struct output_file *file, const struct blob *bundle,
                         struct failure *failure)
{
    if (!output_file_open(file, failure))
        return false;
    if (file_write_fd(file->fd, bundle->data, bundle->size, failure))
        return output_file_close(file, failure);
    failure_prefix(failure, "%s", file->name);
    return false;
}

static bool print_result(const struct cli_options *options, const char *output, size_t size,
                         struct failure *failure)
{
    if (!options->given[OPTION_JSON]) {
        text_write_escaped(stdout, output, false);
        printf(": %s\n", text_bytes(size).text);
        return true;
    }
    struct json_member members[] = {{"output", json_text(output)}, {"bytes", json_unsigned(size)}};
    return json_print(json_members(members, LENGTH(members)), failure);
}

static bool build(const struct cli_options *options, const char *output, struct failure *failure)
{
    struct output_set set = {0};
    struct blob bundle = {0};
    struct output_file *file = output_set_add(&set, output, failure);
    bool ok = file && check_not_source(file, options->operands[0], failure) &&
              compile(options, &bundle, failure) && write_bundle(file, &bundle, failure) &&
              print_result(options, output, bundle.size, failure) && report_flush_output(failure) &&
              output_set_commit(&set, failure);
    blob_fini(&bundle);
    output_set_fini(&set);
    return ok;
}

static enum exit_status run_build(const struct cli_options *options)
{
    const char *source = options->operands[0];
    const char *suffix = strrchr(basename(source), '.');
    int stem = (int)(suffix ? (size_t)(suffix - source) : strlen(source));
    char beside[PATH_MAX + sizeof BUNDLE_SUFFIX];
    snprintf(beside, sizeof beside, "%.*s" BUNDLE_SUFFIX, stem, source);

    struct failure failure;
    const char *output = options->values[OPTION_OUTPUT];
    if (build(options, output ? output : beside, &failure))
        return EXIT_DONE;
    return report_module_error(source, failure.code, failure.message);
}

const struct cli_command build_command = {
    .name = "build",
    .summary = "Compile kernels into a bundle that runs where no compiler is installed",
    .synopsis = "SOURCE [-o FILE.xpb]",
    .details = "SOURCE is OpenCL C or SPIR-V. Without -o, the bundle is written beside it, with\n"
               "the suffix .xpb. No daemon is needed.\n",
    .examples = "  xpuctl build saxpy.cl\n"
                "  xpuctl build blur.cl -o blur5.xpb -DRADIUS=5 -I include -cl-mad-enable\n",
    .options = OPTION_BIT(OPTION_OUTPUT) | OPTION_BIT(OPTION_COMPILER),
    .min_operands = 1,
    .max_operands = 1,
    .run = run_build,
};
