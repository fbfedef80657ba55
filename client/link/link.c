/*
 * The library has no thread of its own for reading. Of the threads that await a reply, one reads
 * the socket and hands out whatever arrives, until its own reply comes and another takes over.
 */
#include "client/link/link.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "client/link/discover.h"
#include "client/link/process_limits.h"
#include "client/link/program_name.h"
#include "proto/base/file.h"
#include "proto/base/list.h"
#include "proto/base/text.h"
#include "proto/transport/spin.h"
#include "proto/transport/wire.h"

/* Longer than a daemon takes to start, during which clients wait. */
#define HELLO_TIMEOUT_S 45

struct link {
    struct list node; /* in open_links */
    int socket;       /* -1 in a forked child */
    char path[PATH_MAX];
    uint64_t spin_ns;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t last_id;
    struct list waiters;
    bool someone_reads;
    struct failure broken; /* its code is OK while the link works */
    bool was_dropped;      /* the daemon has closed the connection, and said why */
};

struct waiter {
    struct list node;
    struct link_call *call;
    bool sent;
};

/* ---- fork() ---- */

static pthread_mutex_t open_links_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list open_links = {&open_links, &open_links};

static void lock_open_links(void)
{
    pthread_mutex_lock(&open_links_lock);
}

static void unlock_open_links(void)
{
    pthread_mutex_unlock(&open_links_lock);
}

/* A socket left open in the child would hide the parent's death from the daemon. */
static void disown_open_links(void)
{
    list_for_each (link, &open_links, struct link, node)
        close_fd(&link->socket);
    unlock_open_links();
}

static void watch_forks(void)
{
    pthread_atfork(lock_open_links, unlock_open_links, disown_open_links);
}

bool link_check_owner(const struct link *link, struct failure *failure)
{
    return link->socket >= 0 ||
           fail(failure, DISCONNECTED, "this handle belongs to the parent process; connect anew");
}

/* ---- Requests and replies ---- */

static void break_link(struct link *link, const struct failure *why)
{
    if (link->broken.code == XPUD__CODE__OK)
        link->broken = *why;
}

static void deliver(struct link *link, Xpud__Reply *reply, struct fd_list *fds)
{
    list_for_each (waiter, &link->waiters, struct waiter, node) {
        if (waiter->call->request.id == reply->id && !waiter->call->reply) {
            waiter->call->reply = reply;
            waiter->call->reply_fd = fd_list_take(fds, 0);
            waiter->call->second_reply_fd = fd_list_take(fds, 1);
            return;
        }
    }
    struct failure why;
    fail(&why, PROTOCOL, "the daemon answered a request that was never made");
    if (reply->id == 0 && reply->failure) {
        failure_from_message(&why, reply->failure);
        failure_prefix(&why, "the daemon closed the connection");
        link->was_dropped = true;
    }
    break_link(link, &why);
    message_free(reply);
}

/* Reads one reply and hands it to its waiter. link->lock is held, but released while reading. */
static void read_one(struct link *link)
{
    static const struct wire_format format = {&xpud__reply__descriptor, LIMIT_REPLY_BYTES};
    void *reply;
    struct fd_list fds;
    struct failure why;
    link->someone_reads = true;
    pthread_mutex_unlock(&link->lock);
    spin_until_readable(link->socket, link->spin_ns);
    enum wire_result result = wire_receive(link->socket, &format, &reply, &fds, &why);
    pthread_mutex_lock(&link->lock);
    link->someone_reads = false;

    if (result == WIRE_OK) {
        deliver(link, reply, &fds);
        fd_list_close(&fds);
    } else {
        if (result == WIRE_AGAIN)
            fail(&why, NO_DAEMON, "the daemon at %s did not answer within %d s; is it stopped?",
                 link->path, HELLO_TIMEOUT_S);
        else if (result == WIRE_CLOSED)
            fail(&why, DISCONNECTED, "the daemon at %s has gone", link->path);
        break_link(link, &why);
    }
    pthread_cond_broadcast(&link->changed);
}

/* Returns once this thread or another has read a reply. link->lock is held, but not throughout. */
static void await_one(struct link *link)
{
    if (link->someone_reads)
        pthread_cond_wait(&link->changed, &link->lock);
    else
        read_one(link);
}

bool link_check_connected(struct link *link, struct failure *failure)
{
    struct pollfd socket = {.fd = link->socket, .events = POLLRDHUP};
    if (!link_check_owner(link, failure))
        return false;
    if (poll(&socket, 1, 0) <= 0)
        return true;
    /* The daemon's reason is its last message. Reading an ended stream does not block. */
    pthread_mutex_lock(&link->lock);
    while (link->broken.code == XPUD__CODE__OK)
        await_one(link);
    *failure = link->broken;
    pthread_mutex_unlock(&link->lock);
    return false;
}

bool link_check_not_dropped(struct link *link, struct failure *failure)
{
    struct failure why;
    if (!link_check_owner(link, &why) || link_check_connected(link, &why))
        return true;
    pthread_mutex_lock(&link->lock);
    bool was_dropped = link->was_dropped;
    pthread_mutex_unlock(&link->lock);
    if (was_dropped)
        *failure = why;
    return !was_dropped;
}

/* Sends the waiter's request. finish_call must follow, with the same `failure`. */
static void start_call(struct link *link, struct waiter *waiter, struct failure *failure)
{
    struct link_call *call = waiter->call;
    pthread_mutex_lock(&link->lock);
    call->request.id = ++link->last_id;
    list_append(&link->waiters, &waiter->node);
    bool usable = link->broken.code == XPUD__CODE__OK;
    pthread_mutex_unlock(&link->lock);

    /* A closed socket counts as sent, so that reading finds the daemon's reason for closing. */
    waiter->sent = !usable || wire_send(link->socket, &call->request.base, call->send_fd,
                                        call->send_fd != NULL, failure) != WIRE_FAILED;
}

static bool finish_call(struct link *link, struct waiter *waiter, struct failure *failure)
{
    const struct link_call *call = waiter->call;
    pthread_mutex_lock(&link->lock);
    while (waiter->sent && !call->reply && link->broken.code == XPUD__CODE__OK)
        await_one(link);
    if (waiter->sent && !call->reply)
        *failure = link->broken;
    list_remove(&waiter->node);
    pthread_mutex_unlock(&link->lock);

    if (!call->reply)
        return false;
    if (call->reply->failure) {
        failure_from_message(failure, call->reply->failure);
        return false;
    }
    return call->reply->body_case == call->expect ||
           fail(failure, PROTOCOL, "the daemon's reply is of the wrong kind");
}

static void clear_reply(struct link_call *call)
{
    call->reply = NULL;
    call->reply_fd = call->second_reply_fd = -1;
}

bool link_call(struct link *link, struct link_call *call, struct failure *failure)
{
    clear_reply(call);
    if (!link_check_owner(link, failure))
        return false;
    struct waiter waiter = {.call = call};
    start_call(link, &waiter, failure);
    return finish_call(link, &waiter, failure);
}

void link_call_fini(struct link_call *call)
{
    message_free(call->reply);
    call->reply = NULL;
    close_fd(&call->reply_fd);
    close_fd(&call->second_reply_fd);
}

bool link_tell(struct link *link, const Xpud__Request *request, struct failure *failure)
{
    struct link_call call = {.request = *request};
    bool ok = link_call(link, &call, failure);
    link_call_fini(&call);
    return ok;
}

/* ---- Opening and closing ---- */

static void set_receive_timeout(const struct link *link, int seconds)
{
    const struct timeval timeout = {.tv_sec = seconds};
    setsockopt(link->socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
}

static bool check_version(const struct link *link, const Xpud__Welcome *welcome,
                          struct failure *failure)
{
    return welcome->protocol_version >= PROTOCOL_VERSION ||
           fail(failure, UNSUPPORTED,
                "the daemon at %s is release %.32s, and this library needs " RELEASE_VERSION
                " or later; restart or upgrade the daemon",
                link->path, welcome->version);
}

/* Says hello, and makes the call `next`, unless that is NULL, in the same round trip. */
static bool say_hello(struct link *link, struct link_call *next, struct failure *failure)
{
    struct process_limits limits;
    if (!process_limits_read(&limits, failure))
        return false;
    Xpud__ProcessLimits limits_message = process_limits_to_message(&limits);
    struct program_name program = program_name_get();
    Xpud__Hello hello = XPUD__HELLO__INIT;
    hello.limits = &limits_message;
    hello.protocol_version = PROTOCOL_VERSION;
    hello.program = program.text;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_WELCOME};
    call.request.body_case = XPUD__REQUEST__BODY_HELLO;
    call.request.hello = &hello;
    clear_reply(&call);

    struct waiter waiters[] = {{.call = &call}, {.call = next}};
    start_call(link, &waiters[0], failure);
    bool has_next = next && waiters[0].sent;
    if (has_next)
        start_call(link, &waiters[1], failure);
    set_receive_timeout(link, HELLO_TIMEOUT_S);
    bool ok = finish_call(link, &waiters[0], failure) &&
              check_version(link, call.reply->welcome, failure);
    set_receive_timeout(link, 0);
    link_call_fini(&call);
    if (ok && has_next)
        return finish_call(link, &waiters[1], failure);
    if (has_next)
        list_remove(&waiters[1].node);
    return ok;
}

struct link *link_open(const char *socket_path, struct failure *failure)
{
    return link_open_and_call(socket_path, NULL, failure);
}

struct link *link_open_and_call(const char *socket_path, struct link_call *call,
                                struct failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (call)
        clear_reply(call);
    struct link *link = calloc(1, sizeof *link);
    if (!link) {
        fail_no_memory(failure);
        return NULL;
    }
    pthread_mutex_init(&link->lock, NULL);
    pthread_cond_init(&link->changed, NULL);
    list_init(&link->waiters);
    link->spin_ns = spin_message_ns();
    link->socket = discover_daemon(socket_path, link->path, failure);
    lock_open_links();
    list_append(&open_links, &link->node);
    unlock_open_links();

    if (link->socket >= 0 && say_hello(link, call, failure))
        return link;
    link_close(link);
    return NULL;
}

void link_close(struct link *link)
{
    if (!link)
        return;
    lock_open_links();
    list_remove(&link->node);
    close_fd(&link->socket);
    unlock_open_links();
    free(link);
}

const char *link_socket_path(const struct link *link)
{
    return link->path;
}
