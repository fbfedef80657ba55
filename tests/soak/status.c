#include "tests/soak/status.h"

#include <sys/socket.h>

#include "proto/base/file.h"
#include "proto/base/util.h"
#include "proto/transport/wire.h"

#define REPLY_TIMEOUT_S 60

/* Returns a reply that is no failure, or NULL. */
static Xpud__Reply *call(int socket, const Xpud__Request *request, struct failure *failure)
{
    static const struct wire_format format = {&xpud__reply__descriptor, LIMIT_REPLY_BYTES};
    struct fd_list fds;
    void *message;
    fail(failure, DISCONNECTED, "the daemon has gone, or was silent for %d s", REPLY_TIMEOUT_S);
    if (wire_send(socket, &request->base, NULL, 0, failure) != WIRE_OK ||
        wire_receive(socket, &format, &message, &fds, failure) != WIRE_OK)
        return NULL;
    fd_list_close(&fds);
    Xpud__Reply *reply = message;
    if (!reply->failure)
        return reply;
    failure_from_message(failure, reply->failure);
    message_free(reply);
    return NULL;
}

static bool say_hello(int socket, struct failure *failure)
{
    Xpud__Hello hello = XPUD__HELLO__INIT;
    hello.protocol_version = PROTOCOL_VERSION;
    hello.program = "xpud-soak";
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.id = 1;
    request.body_case = XPUD__REQUEST__BODY_HELLO;
    request.hello = &hello;
    Xpud__Reply *welcome = call(socket, &request, failure);
    message_free(welcome);
    return welcome != NULL;
}

/* Makes one request, on a connection of its own. */
static Xpud__Reply *ask(const char *socket_path, Xpud__Request *request, struct failure *failure)
{
    struct sockaddr_un address;
    if (!wire_address(socket_path, &address, failure))
        return NULL;
    int socket = wire_connect(&address, 0);
    if (socket < 0) {
        fail_errno(failure, "cannot connect to the daemon");
        return NULL;
    }
    const struct timeval timeout = {.tv_sec = REPLY_TIMEOUT_S};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    request->id = 2;
    Xpud__Reply *reply = say_hello(socket, failure) ? call(socket, request, failure) : NULL;
    close(socket);
    return reply;
}

static Xpud__Reply *ask_for_status(const char *socket_path, struct failure *failure)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_GET_STATUS;
    request.get_status = &empty;
    return ask(socket_path, &request, failure);
}

static void summarise(const Xpud__Status *message, struct status *status)
{
    *status = (struct status){.clients = message->n_clients};
    for (size_t i = 0; i < message->n_workers; i++) {
        const Xpud__WorkerStatus *worker = message->workers[i];
        status->contexts += worker->contexts;
        status->leased_bytes += worker->memory_bytes;
        status->pooled_bytes += worker->pooled_bytes;
        status->restarts += worker->restarts;
        if (worker->pid && status->worker_count < MAX_WORKERS)
            status->worker_pids[status->worker_count++] = (pid_t)worker->pid;
    }
}

bool status_read(const char *socket_path, struct status *status, struct failure *failure)
{
    Xpud__Reply *reply = ask_for_status(socket_path, failure);
    if (!reply)
        return false;
    summarise(reply->status, status);
    message_free(reply);
    return true;
}

bool status_kick(const char *socket_path, pid_t pid, struct failure *failure)
{
    Xpud__Reply *reply = ask_for_status(socket_path, failure);
    if (!reply)
        return false;
    Xpud__Kick kick = XPUD__KICK__INIT;
    for (size_t i = 0; i < reply->status->n_clients; i++) {
        if (reply->status->clients[i]->pid == (uint32_t)pid)
            kick.client = reply->status->clients[i]->id;
    }
    message_free(reply);

    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_KICK;
    request.kick = &kick;
    reply = ask(socket_path, &request, failure);
    message_free(reply);
    return reply != NULL;
}
