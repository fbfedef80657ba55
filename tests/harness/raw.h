/* A client with no libxpud, as one in another language would be, and so free to misbehave. */
#pragma once

#include "tests/harness/daemon.h"

#include "proto/base/file.h"
#include "proto/base/util.h"
#include "proto/transport/wire.h"

#define RAW_REQUEST(CASE, member, body)                              \
    (Xpud__Request)                                                  \
    {                                                                \
        .base = PROTOBUF_C_MESSAGE_INIT(&xpud__request__descriptor), \
        .body_case = XPUD__REQUEST__BODY_##CASE, .member = (body)    \
    }

/* Connect to the daemon. raw_connect also sends the Hello, which raw_open_socket does not. */
int raw_open_socket(const struct daemon *daemon);
int raw_connect(const struct daemon *daemon);

/* Connects as another user, which needs root. */
int raw_connect_as(const struct daemon *daemon, uid_t uid);

/* Receives a message, or returns NULL once the peer has closed. `fd` may be NULL. */
void *raw_receive(int socket, const ProtobufCMessageDescriptor *type, int *fd);
void raw_send(int socket, const ProtobufCMessage *message, int fd);

/* Gives the request an id, sends it, and returns its reply. Free that with message_free. */
Xpud__Reply *raw_call(int socket, Xpud__Request *request, int send_fd, int *reply_fd);
void raw_expect_success(int socket, Xpud__Request *request);
void raw_expect_refusal(int socket, Xpud__Request *request, int send_fd, Xpud__Code code,
                        const char *part);

/* Makes a request that must succeed, and closes the socket. Free the reply with message_free. */
Xpud__Reply *raw_ask_and_close(int socket, Xpud__Request *request);

/* A connection with a context on the test's device. */
struct raw_client {
    int socket;
    uint64_t context;
};

struct raw_client raw_client_open(const struct daemon *daemon);

/* Leases a slab of the smallest size, and maps it unless it is device memory. */
uint64_t raw_lease(const struct raw_client *client, Xpud__MemoryKind kind);

/* Open a queue, and return its socket. */
int raw_open_queue(const struct raw_client *client, bool ring);
int raw_open_queue_with(const struct raw_client *client, Xpud__OpenQueue open);

/* Loads a bundle, such as BASIC_BUNDLE, and finds a kernel in it. */
void raw_load_kernel(const struct raw_client *client, const char *bundle_name, const char *name,
                     Xpud__Launch *launch);

/*
 * Sends a job on a queue with no ring, and checks that it ends with `code`. A failure's message
 * must contain `part`.
 */
void raw_run(int queue, const Xpud__Job *job, Xpud__Code code, const char *part);

/* Sends a request with a ModuleSource of one file, and does not wait for the reply. */
void raw_send_source(int socket, Xpud__Request *request, const char *path, const void *data,
                     size_t size);

/*
 * Loads a file lazily on a connection of its own, and counts the kernels that have code. If another
 * client has loaded the same file under the same path, the two share the module.
 */
size_t raw_count_made_kernels(const struct daemon *daemon, const char *path, const void *data,
                              size_t size);
