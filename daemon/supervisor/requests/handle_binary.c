#include "daemon/supervisor/requests/handle_binary.h"

#include "daemon/supervisor/modules/compilation.h"
#include "daemon/supervisor/modules/context_modules.h"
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
    struct module *module = request->module;
    if (module && !failure)
        reply_with_binary(request, module->build_log, output_fd, 0, NULL);
    else if (result)
        reply_with_binary(request, result->log, output_fd, 0, failure);
    else
        request_fail(request, failure);
    if (module)
        module_drop(module);
    close_fd(&output_fd);
}

static void start_compiler(struct request *request, enum compilation_kind kind, int input_fd)
{
    request->compilation = (struct compilation){
        .kind = kind, .context = request->context, .input_fd = input_fd, .done = on_built};
    compilation_start(&request->compilation);
}

static bool build(struct request *request, uint64_t context, enum compilation_kind kind,
                  struct failure *failure)
{
    if (!memfd_check_content(request->fd, LIMIT_MODULE_BYTES, failure)) {
        failure_prefix(failure, "the source's descriptor");
        return false;
    }
    if (!request_find_context(request, context, failure) ||
        !tenant_check_device(request->client->tenant,
                             &request->context->worker->device->description, failure))
        return false;
    start_compiler(request, kind, request->fd);
    return true;
}

bool handle_build_binary(struct request *request, struct failure *failure)
{
    return build(request, request->message->build_binary->context, COMPILATION_SPIRV, failure);
}

bool handle_build_portable(struct request *request, struct failure *failure)
{
    return build(request, request->message->build_portable->context, COMPILATION_PORTABLE, failure);
}

static bool answer_with_code(struct request *request, const Xpud__GetBinary *message,
                             bool needs_spirv, struct failure *failure)
{
    struct module *module = NULL;
    if (!request_find_context(request, message->context, failure) ||
        !(module = context_find_module(request->context, message->module, failure)))
        return false;
    module = module_code(module);
    if (module->portable_offset == 0)
        return fail(failure, NOT_AVAILABLE, "the module was loaded from PTX, and has no SPIR-V");
    if (module->portable_is_spirv || !needs_spirv) {
        reply_with_binary(request, module->build_log, module->compiled_fd, module->portable_offset,
                          NULL);
        return true;
    }
    request->module = module;
    module->holders++;
    start_compiler(request, COMPILATION_SPIRV_OF_MODULE, module->compiled_fd);
    return true;
}

bool handle_get_binary(struct request *request, struct failure *failure)
{
    return answer_with_code(request, request->message->get_binary, true, failure);
}

bool handle_get_portable(struct request *request, struct failure *failure)
{
    return answer_with_code(request, request->message->get_portable, false, failure);
}
