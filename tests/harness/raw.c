#include "tests/harness/raw.h"

#include <xpud.h>

#include "proto/transport/addresses.h"

int raw_open_socket(const struct daemon *daemon)
{
    struct failure failure;
    struct sockaddr_un address;
    assert_succeeds(wire_address(daemon->socket.text, &address, &failure));
    int socket = wire_connect(&address, 0);
    ck_assert_int_ge(socket, 0);
    return socket;
}

void *raw_receive(int socket, const ProtobufCMessageDescriptor *type, int *fd)
{
    const struct wire_format format = {type, LIMIT_REPLY_BYTES};
    struct failure failure;
    struct fd_list fds;
    void *message;
    assert_succeeds(wire_receive(socket, &format, &message, &fds, &failure) != WIRE_FAILED);
    if (fd)
        *fd = fd_list_take(&fds, 0);
    fd_list_close(&fds);
    return message;
}

void raw_send(int socket, const ProtobufCMessage *message, int fd)
{
    struct failure failure = {.message = "the peer has closed"};
    assert_succeeds(wire_send(socket, message, &fd, fd >= 0, &failure) == WIRE_OK);
}

Xpud__Reply *raw_call(int socket, Xpud__Request *request, int send_fd, int *reply_fd)
{
    static uint64_t last_id;
    request->id = ++last_id;
    raw_send(socket, &request->base, send_fd);
    Xpud__Reply *reply = raw_receive(socket, &xpud__reply__descriptor, reply_fd);
    ck_assert_ptr_nonnull(reply);
    ck_assert_uint_eq(reply->id, request->id);
    return reply;
}

static void assert_outcome(const Xpud__Failure *failure, Xpud__Code code, const char *part)
{
    ck_assert_msg((failure ? failure->code : XPUD__CODE__OK) == code, "expected %s, got: %s",
                  code_name(code), failure ? failure->message : "success");
    if (failure)
        assert_contains(failure->message, part);
}

static Xpud__Reply *call_and_succeed(int socket, Xpud__Request *request, int send_fd, int *reply_fd)
{
    Xpud__Reply *reply = raw_call(socket, request, send_fd, reply_fd);
    assert_outcome(reply->failure, XPUD__CODE__OK, "");
    return reply;
}

Xpud__Reply *raw_ask_and_close(int socket, Xpud__Request *request)
{
    Xpud__Reply *reply = call_and_succeed(socket, request, -1, NULL);
    close(socket);
    return reply;
}

void raw_expect_success(int socket, Xpud__Request *request)
{
    message_free(call_and_succeed(socket, request, -1, NULL));
}

void raw_expect_refusal(int socket, Xpud__Request *request, int send_fd, Xpud__Code code,
                        const char *part)
{
    Xpud__Reply *reply = raw_call(socket, request, send_fd, NULL);
    assert_outcome(reply->failure, code, part);
    message_free(reply);
}

int raw_connect(const struct daemon *daemon)
{
    int socket = raw_open_socket(daemon);
    Xpud__Hello hello = XPUD__HELLO__INIT;
    hello.protocol_version = 1;
    hello.program = "raw";
    raw_expect_success(socket, &RAW_REQUEST(HELLO, hello, &hello));
    return socket;
}

int raw_connect_as(const struct daemon *daemon, uid_t uid)
{
    ck_assert_int_eq(seteuid(uid), 0);
    int socket = raw_connect(daemon);
    ck_assert_int_eq(seteuid(0), 0);
    return socket;
}

struct raw_client raw_client_open(const struct daemon *daemon)
{
    Xpud__OpenContext open = XPUD__OPEN_CONTEXT__INIT;
    xpud_connection *connection;
    ck_assert_int_eq(xpud_connect(daemon->socket.text, &connection), XPUD_OK);
    ck_assert_int_eq(xpud_device_find(connection, test_device(), &open.device), XPUD_OK);
    xpud_disconnect(connection);

    struct raw_client client = {.socket = raw_connect(daemon)};
    Xpud__Reply *reply =
        call_and_succeed(client.socket, &RAW_REQUEST(OPEN_CONTEXT, open_context, &open), -1, NULL);
    client.context = reply->context->context;
    message_free(reply);
    return client;
}

uint64_t raw_lease(const struct raw_client *client, Xpud__MemoryKind kind)
{
    Xpud__LeaseSlab lease = XPUD__LEASE_SLAB__INIT;
    lease.context = client->context;
    lease.kind = kind;
    lease.size = 1;
#ifdef __SANITIZE_THREAD__
    lease.lowest_address = NARROW_ADDRESSES_START;
#endif
    int fd;
    Xpud__Reply *reply =
        call_and_succeed(client->socket, &RAW_REQUEST(LEASE_SLAB, lease_slab, &lease), -1, &fd);
    uint64_t address = reply->slab->address;
    ck_assert_uint_eq(reply->slab->size, SLAB_UNIT_BYTES);
    message_free(reply);

    struct failure failure;
    ck_assert((fd < 0) == (kind == XPUD__MEMORY_KIND__MEMORY_DEVICE));
    if (fd >= 0)
        assert_succeeds(memfd_map_at(fd, address_to_pointer(address), SLAB_UNIT_BYTES, &failure));
    close_fd(&fd);
    return address;
}

int raw_open_queue(const struct raw_client *client, bool ring)
{
    return raw_open_queue_with(client, (Xpud__OpenQueue){.ring = ring});
}

int raw_open_queue_with(const struct raw_client *client, Xpud__OpenQueue open)
{
    open.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&xpud__open_queue__descriptor);
    open.context = client->context;
    int queue;
    message_free(
        call_and_succeed(client->socket, &RAW_REQUEST(OPEN_QUEUE, open_queue, &open), -1, &queue));
    ck_assert_int_ge(queue, 0);
    return queue;
}

void raw_load_kernel(const struct raw_client *client, const char *bundle_name, const char *name,
                     Xpud__Launch *launch)
{
    struct failure failure;
    struct blob bundle;
    assert_succeeds(
        file_read(test_build_path(bundle_name).text, LIMIT_MODULE_BYTES, &bundle, &failure));
    Xpud__SourceFile file = XPUD__SOURCE_FILE__INIT;
    file.path = basename(bundle_name);
    file.content = (ProtobufCBinaryData){bundle.size, bundle.data};
    Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
    source.main = &file;
    int fd = memfd_from_message("source", &source.base, &failure);
    blob_fini(&bundle);

    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = client->context;
    Xpud__Reply *reply =
        call_and_succeed(client->socket, &RAW_REQUEST(LOAD_MODULE, load_module, &handle), fd, NULL);
    close(fd);
    launch->module = reply->module->module;
    launch->kernel = UINT32_MAX;
    for (uint32_t i = 0; i < reply->module->n_kernels; i++) {
        if (strcmp(reply->module->kernels[i]->name, name) == 0)
            launch->kernel = i;
    }
    message_free(reply);
    ck_assert_uint_ne(launch->kernel, UINT32_MAX);
}

void raw_run(int queue, const Xpud__Job *job, Xpud__Code code, const char *part)
{
    raw_send(queue, &job->base, -1);
    Xpud__QueueMessage *message = raw_receive(queue, &xpud__queue_message__descriptor, NULL);
    ck_assert(message && message->body_case == XPUD__QUEUE_MESSAGE__BODY_COMPLETION);
    assert_outcome(message->completion->failure, code, part);
    message_free(message);
}

void raw_send_source(int socket, Xpud__Request *request, const char *path, const void *data,
                     size_t size)
{
    struct failure failure;
    Xpud__SourceFile file = XPUD__SOURCE_FILE__INIT;
    file.path = (char *)path;
    file.content = (ProtobufCBinaryData){size, (uint8_t *)data};
    Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
    source.main = &file;
    int fd = memfd_from_message("source", &source.base, &failure);
    assert_succeeds(fd >= 0);
    request->id = UINT64_MAX;
    raw_send(socket, &request->base, fd);
    close(fd);
}

size_t raw_count_made_kernels(const struct daemon *daemon, const char *path, const void *data,
                              size_t size)
{
    struct raw_client client = raw_client_open(daemon);
    Xpud__LoadModuleWith load = XPUD__LOAD_MODULE_WITH__INIT;
    load.context = client.context;
    load.lazy = true;
    raw_send_source(client.socket, &RAW_REQUEST(LOAD_MODULE_WITH, load_module_with, &load), path,
                    data, size);
    Xpud__Reply *reply = raw_receive(client.socket, &xpud__reply__descriptor, NULL);
    assert_outcome(reply->failure, XPUD__CODE__OK, "");
    size_t count = 0;
    for (size_t i = 0; i < reply->module->n_kernels; i++)
        count += !reply->module->kernels[i]->needs_code;
    message_free(reply);
    close(client.socket);
    return count;
}
