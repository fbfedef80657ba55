#include "daemon/supervisor/requests/handle_binary.h"

#include <fcntl.h>
#include <inttypes.h>

#include "daemon/supervisor/modules/compilation.h"
#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/tenants/tenant.h"

/* A failed build's reply has only the log. */
static void reply_with_binary(struct request *request, const char *log, int fd, uint64_t offset,
                              const struct failure *failure)
{
    Xpud__Binary binary = XPUD__BINARY__INIT;
    binary.build_log = (char *)log;
    binary.offset = offset;
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_BINARY;
    reply.binary = &binary;
    Xpud__Failure message;
    if (failure) {
        message = failure_to_message(failure);
        reply.failure = &message;
    }
    request_reply(request, &reply, fd);
}

static void on_built(struct compilation *compilation, const Xpud__CompileResult *result,
                     int output_fd, const struct failure *failure)
{
    struct request *request = CONTAINER_OF(compilation, struct request, compilation);
    if (result)
        reply_with_binary(request, result->log, output_fd, 0, failure);
    else
        request_fail(request, failure);
    close_fd(&output_fd);
}

bool handle_build_binary(struct request *request, struct failure *failure)
{
    if (!memfd_check_content(request->fd, LIMIT_MODULE_BYTES, failure)) {
        failure_prefix(failure, "the source's descriptor");
        return false;
    }
    if (!request_find_context(request, request->message->build_binary->context, failure) ||
        !tenant_check_device(request->client->tenant,
                             &request->context->worker->device->description, failure))
        return false;
    int source_fd = fcntl(request->fd, F_DUPFD_CLOEXEC, 0);
    if (source_fd < 0)
        return fail_errno(failure, "cannot keep the source");
    compilation_start_binary(&request->compilation, request->context, source_fd, on_built);
    return true;
}

bool handle_get_binary(struct request *request, struct failure *failure)
{
    const Xpud__GetBinary *message = request->message->get_binary;
    if (!request_find_context(request, message->context, failure))
        return false;
    const struct module *module = map_find(&request->context->worker->modules, message->module);
    if (!module || !map_find(&request->context->modules, message->module))
        return fail(failure, NOT_FOUND, "this context has no module %" PRIu64, message->module);
    module = module_code(module);
    if (module->spirv_offset == 0)
        return fail(failure, NOT_AVAILABLE, "the module was loaded from PTX, and has no SPIR-V");
    reply_with_binary(request, module->build_log, module->compiled_fd, module->spirv_offset, NULL);
    return true;
}
