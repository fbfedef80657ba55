/*
 * xpud-compile, whose command line is in daemon/tools/compile.h. This process owns the temporary
 * folder and watches the limits. A child does the work and writes the result, unless it is stopped
 * first. With --only-cached there is no work to watch, and so no folder and no child.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/compiler/arguments.h"
#include "daemon/compiler/forms/format.h"
#include "daemon/compiler/jobs/make_binary.h"
#include "daemon/compiler/jobs/make_bundle.h"
#include "daemon/compiler/jobs/make_module.h"
#include "daemon/compiler/spare.h"
#include "daemon/tools/compile.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define EXIT_USAGE 2

struct compile_request {
    struct compile_arguments arguments;
    struct scratch scratch;
};

/* Fails if one is not open. Drivers start programs too, which must not inherit them. */
static bool claim_descriptors(enum compile_job job)
{
    int last = job == JOB_SPARE ? COMPILE_FD_JOB : COMPILE_FD_OUTPUT;
    for (int fd = COMPILE_FD_SOURCE; fd <= last; fd++) {
        if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
            return false;
    }
    return true;
}

static bool empty_file(int fd, struct failure *failure)
{
    return (ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0) ||
           fail_errno(failure, "cannot empty descriptor %d", fd);
}

/* `outcome` is NULL for a success. */
static bool write_result(struct failure *outcome, Xpud__CompileResult result)
{
    Xpud__Failure message;
    if (outcome) {
        text_repair_utf8(outcome->message);
        message = failure_to_message(outcome);
        result.failure = &message;
    }
    struct failure failure;
    if ((!outcome || empty_file(COMPILE_FD_OUTPUT, &failure)) &&
        empty_file(COMPILE_FD_RESULT, &failure) &&
        file_write_message(COMPILE_FD_RESULT, &result.base, &failure))
        return true;
    fprintf(stderr, "xpud-compile: the result: %s\n", failure.message);
    return false;
}

static bool run_on_source(const struct compile_arguments *arguments, struct build_context *build,
                          struct blob *output, struct failure *failure)
{
    Xpud__ModuleSource *source = file_read_message(
        COMPILE_FD_SOURCE, &xpud__module_source__descriptor, LIMIT_MODULE_BYTES, failure);
    if (!source) {
        failure_prefix(failure, "the module's source");
        return false;
    }
    enum compile_job job = arguments->job;
    bool ok;
    if (job == JOB_MODULE || job == JOB_LAZY_MODULE)
        ok = make_module(build, source, job == JOB_LAZY_MODULE, output, failure);
    else if (source->n_spec_constants > 0)
        ok = fail(failure, INVALID_ARGUMENT, "specialization constants can be set only by a load");
    else if (job == JOB_BUNDLE)
        ok = make_bundle(build, source, output, failure);
    else
        ok = make_binary(build, source, job == JOB_SPIRV ? BINARY_SPIRV : BINARY_PORTABLE, output,
                         failure);
    message_free(source);
    return ok;
}

static bool run_on_module(const struct compile_arguments *arguments, struct build_context *build,
                          struct blob *output, struct failure *failure)
{
    Xpud__CompiledModule *module = file_read_message(
        COMPILE_FD_SOURCE, &xpud__compiled_module__descriptor, LIMIT_COMPILED_BYTES, failure);
    if (!module) {
        failure_prefix(failure, "the compiled module");
        return false;
    }
    bool ok = arguments->job == JOB_KERNEL
                  ? make_kernels(build, module, &arguments->kernels, output, failure)
                  : make_binary_of_module(build, module, output, failure);
    message_free(module);
    return ok;
}

/* Copies to the result what the supervisor needs to know of a CompiledModule. */
static bool describe_module(struct build_context *build, const struct blob *compiled,
                            Xpud__CompileResult *result, struct cached_batches *cached,
                            struct failure *failure)
{
    Xpud__CompiledModule *module =
        xpud__compiled_module__unpack(NULL, compiled->size, compiled->data);
    if (!module)
        return fail_no_memory(failure);
    struct span portable = span_of(module->portable.data, module->portable.len);
    result->portable_offset = portable.size ? compiled->size - portable.size : 0;
    result->portable_is_spirv = format_is_spirv(portable);
    result->lazy = module->image.len == 0;
    result->state_bytes = module->state ? module->state->bytes : 0;
    result->state_in_code = module->state && module->state->in_code;
    if (result->lazy)
        cached_batches_find(cached, build, module);
    result->cached_code = cached->list;
    result->n_cached_code = cached->count;
    message_free(module);
    return true;
}

static bool produce(const struct compile_arguments *arguments, struct build_context *build,
                    Xpud__CompileResult *result, struct cached_batches *cached,
                    struct failure *failure)
{
    enum compile_job job = arguments->job;
    struct blob output = {0};
    bool ok = job == JOB_KERNEL || job == JOB_SPIRV_OF_MODULE
                  ? run_on_module(arguments, build, &output, failure)
                  : run_on_source(arguments, build, &output, failure);
    if (job == JOB_MODULE || job == JOB_LAZY_MODULE)
        ok = ok && describe_module(build, &output, result, cached, failure);
    ok = ok && empty_file(COMPILE_FD_OUTPUT, failure) &&
         file_write_fd(COMPILE_FD_OUTPUT, output.data, output.size, failure);
    result->cached = ok && job != JOB_BUNDLE && !build->missed_cache;
    blob_fini(&output);
    return ok;
}

/* Returns whether it wrote a result. */
static bool work(void *data)
{
    struct compile_request *request = data;
    struct compile_arguments *arguments = &request->arguments;
    struct build_context build = {.scratch = arguments->only_cached ? NULL : &request->scratch};
    /* What drivers leave behind then goes with the folder. */
    if (build.scratch && setenv("TMPDIR", build.scratch->path, 1) < 0)
        return false;
    if (arguments->job == JOB_SPARE && !spare_wait_for_job(&build, arguments)) {
        build_fini(&build);
        return false;
    }
    build.device = arguments->device;
    build.cache_dir = arguments->cache_dir;
    build.only_cached = arguments->only_cached;
    struct failure failure;
    Xpud__CompileResult result = XPUD__COMPILE_RESULT__INIT;
    struct cached_batches cached = {0};
    bool ok = produce(arguments, &build, &result, &cached, &failure);
    if (!ok && arguments->only_cached)
        fail(&failure, NOT_READY, "it is not cached");
    result.log = (char *)build_log_text(&build);
    bool written = write_result(ok ? NULL : &failure, result);
    cached_batches_fini(&cached);
    build_fini(&build);
    return written;
}

static bool work_guarded(struct compile_request *request, struct failure *failure)
{
    bool answered = scratch_init(&request->scratch, failure) &&
                    guard_run(&request->arguments.limits, work, request, failure);
    scratch_fini(&request->scratch);
    return answered;
}

int main(int argc, char **argv)
{
    struct compile_request request;
    if (!arguments_parse(argc, argv, &request.arguments) ||
        !claim_descriptors(request.arguments.job)) {
        fputs(compile_usage, stderr);
        return EXIT_USAGE;
    }
    if (request.arguments.only_cached)
        return work(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
    const bool is_spare = request.arguments.job == JOB_SPARE;
    if (is_spare)
        request.arguments.limits.has_begun = spare_wait_is_over;
    struct failure failure;
    bool answered = work_guarded(&request, &failure);
    /* A job that the spare's child has left is done as any compiler does it, in a new folder. */
    if (!answered && is_spare && failure.code != XPUD__CODE__CANCELLED &&
        spare_take_job(&request.arguments))
        answered = work_guarded(&request, &failure);
    const Xpud__CompileResult empty = XPUD__COMPILE_RESULT__INIT;
    return answered || write_result(&failure, empty) ? EXIT_SUCCESS : EXIT_FAILURE;
}
