/*
 * The public functions that get SPIR-V or a portable form from the daemon: by compiling, by
 * linking, or from a loaded module.
 */
#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/module/module.h"
#include "client/source/source.h"
#include "proto/base/file.h"

/* An xpud_binary, together with the memory that it points to. */
struct owned_binary {
    xpud_binary public;
    struct blob content;
    Xpud__Reply *reply; /* holds the log */
};

void xpud_binary_free(xpud_binary *binary)
{
    if (!binary)
        return;
    struct owned_binary *whole = CONTAINER_OF(binary, struct owned_binary, public);
    blob_fini(&whole->content);
    message_free(whole->reply);
    free(whole);
}

static bool read_content(const struct link_call *call, struct blob *content,
                         struct failure *failure)
{
    uint64_t offset = call->reply->binary->offset;
    if (call->reply_fd < 0)
        return fail(failure, SYSTEM, "the binary's descriptor did not arrive: too many are open?");
    if (!file_read_fd(call->reply_fd, LIMIT_COMPILED_BYTES, content, failure))
        return false;
    if (offset > content->size)
        return fail(failure, PROTOCOL, "the daemon's binary starts past its end");
    content->size -= offset;
    memmove(content->data, content->data + offset, content->size);
    return true;
}

static bool take_binary(struct link_call *call, xpud_binary **out, struct failure *failure)
{
    struct owned_binary *binary = calloc(1, sizeof *binary);
    if (!binary)
        return fail_no_memory(failure);
    if (!read_content(call, &binary->content, failure)) {
        xpud_binary_free(&binary->public);
        return false;
    }
    binary->reply = call->reply;
    call->reply = NULL;
    binary->public = (xpud_binary){sizeof binary->public, binary->content.data,
                                   binary->content.size, binary->reply->binary->build_log};
    *out = &binary->public;
    return true;
}

static xpud_status request_binary(const xpud_context *context, struct link_call *call,
                                  xpud_binary **binary)
{
    struct link *link = context->remote.link;
    struct failure failure;
    call->expect = XPUD__REPLY__BODY_BINARY;
    xpud_status status = XPUD_OK;
    if (!link_call(link, call, &failure) || !take_binary(call, binary, &failure)) {
        bool has_log = call->reply && call->reply->body_case == XPUD__REPLY__BODY_BINARY;
        status = error_report_with_log(&failure, has_log ? call->reply->binary->build_log : "");
    }
    link_call_fini(call);
    return status;
}

/*
 * Has the daemon build a binary, and takes over `source_fd`. If that is -1, packing the source has
 * failed and `failure` says why.
 */
static xpud_status build_from_source(const xpud_context *context, int source_fd, bool portable,
                                     xpud_binary **binary, const struct failure *failure)
{
    if (source_fd < 0)
        return error_report(failure);
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = context->remote.id;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .send_fd = &source_fd};
    call.request.body_case =
        portable ? XPUD__REQUEST__BODY_BUILD_PORTABLE : XPUD__REQUEST__BODY_BUILD_BINARY;
    call.request.build_binary = &handle; /* the members of a oneof share their place */
    xpud_status status = request_binary(context, &call, binary);
    close(source_fd);
    return status;
}

static bool sources_have_data(const xpud_source *files, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!files || (!files[i].data && files[i].size > 0))
            return false;
    }
    return true;
}

static xpud_status compile_source(xpud_context *context, const xpud_source *source,
                                  const xpud_source *headers, size_t header_count,
                                  const char *options, bool portable, xpud_binary **binary)
{
    if (binary)
        *binary = NULL;
    if (!context || !sources_have_data(source, 1) || !sources_have_data(headers, header_count) ||
        !binary)
        return error_null();
    struct failure failure;
    int source_fd = source_pack_with_headers(source, headers, header_count, options, &failure);
    return build_from_source(context, source_fd, portable, binary, &failure);
}

static xpud_status link_objects(xpud_context *context, const xpud_source *objects,
                                size_t object_count, bool portable, xpud_binary **binary)
{
    if (binary)
        *binary = NULL;
    if (!context || !sources_have_data(objects, object_count) || !binary)
        return error_null();
    struct failure failure;
    return build_from_source(context, source_pack_objects(objects, object_count, &failure),
                             portable, binary, &failure);
}

static xpud_status get_code(const xpud_module *module, bool portable, xpud_binary **binary)
{
    if (binary)
        *binary = NULL;
    if (!module || !binary)
        return error_null();
    Xpud__GetBinary message = XPUD__GET_BINARY__INIT;
    message.context = module->context->remote.id;
    message.module = module->id;
    struct link_call call = {.request = XPUD__REQUEST__INIT};
    call.request.body_case =
        portable ? XPUD__REQUEST__BODY_GET_PORTABLE : XPUD__REQUEST__BODY_GET_BINARY;
    call.request.get_binary = &message; /* the members of a oneof share their place */
    return request_binary(module->context, &call, binary);
}

xpud_status xpud_compile(xpud_context *context, const xpud_source *source,
                         const xpud_source *headers, size_t header_count, const char *options,
                         xpud_binary **binary)
{
    return compile_source(context, source, headers, header_count, options, false, binary);
}

xpud_status xpud_link(xpud_context *context, const xpud_source *objects, size_t object_count,
                      xpud_binary **binary)
{
    return link_objects(context, objects, object_count, false, binary);
}

xpud_status xpud_module_get_binary(const xpud_module *module, xpud_binary **binary)
{
    return get_code(module, false, binary);
}

xpud_status xpud_compile_portable(xpud_context *context, const xpud_source *source,
                                  const xpud_source *headers, size_t header_count,
                                  const char *options, xpud_binary **binary)
{
    return compile_source(context, source, headers, header_count, options, true, binary);
}

xpud_status xpud_link_portable(xpud_context *context, const xpud_source *objects,
                               size_t object_count, xpud_binary **binary)
{
    return link_objects(context, objects, object_count, true, binary);
}

xpud_status xpud_module_get_portable(const xpud_module *module, xpud_binary **binary)
{
    return get_code(module, true, binary);
}
