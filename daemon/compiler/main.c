/*
 * xpud-compile, whose command line is in daemon/tools/compile.h. This process owns the temporary
 * folder and watches the limits. A child does the work and writes the result, unless it is stopped
 * first.
 */
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/compiler/compile.h"
#include "daemon/compiler/guard.h"
#include "daemon/tools/compile.h"
#include "daemon/tools/compile.pb-c.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define EXIT_USAGE 2

static const char usage[] =
    "usage: xpud-compile --bundle\n"
    "       xpud-compile --binary --cache-dir DIR\n"
    "       xpud-compile --driver NAME --device UUID --device-version TEXT --cache-dir DIR\n"
    "Each takes --time-limit SECONDS and --memory-limit BYTES, and needs descriptors 3, 4 and\n"
    "5. xpud and xpuctl run this program; to make a bundle, use xpuctl build.\n";

struct compile_request {
    bool bundle;
    bool binary;
    bool has_device;
    struct compile_target target;
    struct guard_limits limits;
    struct scratch scratch;
};

static bool take_option(struct compile_request *request, int option, const char *value)
{
    switch (option) {
    case 'b':
        request->bundle = true;
        return true;
    case 's':
        request->binary = true;
        return true;
    case 'r':
        request->target.driver = value;
        return true;
    case 'd':
        request->has_device = true;
        return text_parse_uuid_prefix(value, request->target.device) == 2 * UUID_BYTES;
    case 'v':
        request->target.device_version = value;
        return true;
    case 'c':
        request->target.cache_dir = value;
        return value[0];
    case 't':
        return text_parse_duration(value, &request->limits.time_ns);
    case 'm':
        return text_parse_bytes(value, &request->limits.memory_bytes);
    default:
        return false;
    }
}

static bool parse_arguments(int argc, char **argv, struct compile_request *request)
{
    static const struct option options[] = {
        {"bundle", no_argument, NULL, 'b'},
        {"binary", no_argument, NULL, 's'},
        {"driver", required_argument, NULL, 'r'},
        {"device", required_argument, NULL, 'd'},
        {"device-version", required_argument, NULL, 'v'},
        {"cache-dir", required_argument, NULL, 'c'},
        {"time-limit", required_argument, NULL, 't'},
        {"memory-limit", required_argument, NULL, 'm'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (!take_option(request, option, optarg))
            return false;
    }
    const struct compile_target *target = &request->target;
    if (optind != argc)
        return false;
    if (request->bundle)
        return !target->driver && !request->binary;
    if (request->binary)
        return !target->driver && target->cache_dir;
    return target->driver && request->has_device && target->device_version && target->cache_dir;
}

/* Fails if one is not open. Drivers start programs too, which must not inherit them. */
static bool claim_descriptors(void)
{
    for (int fd = COMPILE_FD_SOURCE; fd <= COMPILE_FD_OUTPUT; fd++) {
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

static bool produce(const struct compile_request *request, struct build_context *build,
                    Xpud__CompileResult *result, struct failure *failure)
{
    /* What drivers leave behind then goes with the folder. */
    if (setenv("TMPDIR", request->scratch.path, 1) < 0)
        return fail_errno(failure, "cannot set TMPDIR");
    Xpud__ModuleSource *source = file_read_message(
        COMPILE_FD_SOURCE, &xpud__module_source__descriptor, LIMIT_MODULE_BYTES, failure);
    if (!source) {
        failure_prefix(failure, "the module's source");
        return false;
    }
    struct blob output;
    bool ok;
    if (request->bundle)
        ok = compile_bundle(build, source, &output, failure);
    else if (request->binary)
        ok = compile_binary(build, source, request->target.cache_dir, &output, failure);
    else
        ok = compile_for_device(build, source, &request->target, &output, result, failure);
    ok = ok && empty_file(COMPILE_FD_OUTPUT, failure) &&
         file_write_fd(COMPILE_FD_OUTPUT, output.data, output.size, failure);
    blob_fini(&output);
    message_free(source);
    return ok;
}

/* In the child. True if it wrote a result. */
static bool work(void *data)
{
    const struct compile_request *request = data;
    struct build_context build = {.scratch = &request->scratch};
    struct failure failure;
    Xpud__CompileResult result = XPUD__COMPILE_RESULT__INIT;
    bool ok = produce(request, &build, &result, &failure);
    result.log = (char *)build_log_text(&build);
    bool written = write_result(ok ? NULL : &failure, result);
    build_fini(&build);
    return written;
}

int main(int argc, char **argv)
{
    struct compile_request request = {
        .limits = {COMPILE_TIME_LIMIT_S * NS_PER_S, COMPILE_MEMORY_LIMIT_BYTES},
    };
    if (!parse_arguments(argc, argv, &request) || !claim_descriptors()) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    struct failure failure;
    bool answered = scratch_init(&request.scratch, &failure) &&
                    guard_run(&request.limits, work, &request, &failure);
    scratch_fini(&request.scratch);
    const Xpud__CompileResult empty = XPUD__COMPILE_RESULT__INIT;
    return answered || write_result(&failure, empty) ? EXIT_SUCCESS : EXIT_FAILURE;
}
