#include "daemon/compiler/spare.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/compiler/cache/toolchain.h"
#include "daemon/compiler/frontend/opencl.h"
#include "daemon/compiler/frontend/plugin.h"
#include "proto/base/util.h"

bool spare_take_job(struct compile_arguments *arguments)
{
    static char text[2 * PATH_MAX]; /* `arguments` points into it */
    ssize_t size = recv(COMPILE_FD_JOB, text, sizeof text, MSG_DONTWAIT | MSG_TRUNC);
    if (size <= 0 || (size_t)size >= sizeof text)
        return false;
    char *argv[1 + COMPILE_MAX_ARGS] = {program_invocation_name};
    int argc = 1;
    char *word = text;
    for (; word < text + size && argc < COMPILE_MAX_ARGS; word += strlen(word) + 1)
        argv[argc++] = word;
    return word == text + size && arguments_parse(argc, argv, arguments) &&
           arguments->job != JOB_SPARE;
}

bool spare_wait_for_job(struct build_context *build, struct compile_arguments *arguments)
{
    /* The cache's keys must describe the tools that are loaded now, even if an upgrade follows. */
    struct failure ignored;
    if (toolchain_describe(&build->toolchain, &ignored)) {
        opencl_preload(build);
        plugin_preload();
    }
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = COMPILE_FD_JOB, .events = POLLIN}, 1, -1));
    return scratch_is_ample(build->scratch) && spare_take_job(arguments);
}

bool spare_wait_is_over(void)
{
    return poll(&(struct pollfd){.fd = COMPILE_FD_JOB, .events = POLLRDHUP}, 1, 0) > 0;
}
