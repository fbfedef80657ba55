#include "daemon/supervisor/requests/dispatcher.h"

#include <stdlib.h>

#include "daemon/supervisor/requests/handle_binary.h"
#include "daemon/supervisor/requests/handle_buffer.h"
#include "daemon/supervisor/requests/handle_counters.h"
#include "daemon/supervisor/requests/handle_history.h"
#include "daemon/supervisor/requests/handle_kick.h"
#include "daemon/supervisor/requests/handle_limits.h"
#include "daemon/supervisor/requests/handle_memory.h"
#include "daemon/supervisor/requests/handle_module.h"
#include "daemon/supervisor/requests/handle_program.h"
#include "daemon/supervisor/requests/handle_queue.h"
#include "daemon/supervisor/requests/handle_reload.h"
#include "daemon/supervisor/requests/handle_session.h"
#include "daemon/supervisor/requests/handle_status.h"
#include "daemon/supervisor/requests/handle_suspension.h"

static const struct request_rule rules[] = {
    [XPUD__REQUEST__BODY_HELLO] = {handle_hello, .before_hello = true},
    [XPUD__REQUEST__BODY_LIST_DEVICES] = {handle_list_devices},
    [XPUD__REQUEST__BODY_LIST_DEVICE_USAGE] = {handle_list_device_usage},
    [XPUD__REQUEST__BODY_OPEN_CONTEXT] = {handle_open_context, .borrows_fd = true,
                                          .needs_worker = true},
    [XPUD__REQUEST__BODY_CLOSE_CONTEXT] = {handle_close_context},
    [XPUD__REQUEST__BODY_LEASE_SLAB] = {handle_lease_slab, .takes_fd = true, .needs_worker = true},
    [XPUD__REQUEST__BODY_RETURN_SLAB] = {handle_return_slab},
    [XPUD__REQUEST__BODY_LOAD_MODULE] = {handle_load_module, .takes_fd = true,
                                         .needs_worker = true},
    [XPUD__REQUEST__BODY_UNLOAD_MODULE] = {handle_unload_module},
    [XPUD__REQUEST__BODY_OPEN_QUEUE] = {handle_open_queue, .takes_fd = true, .needs_worker = true,
                                        .awaits_room = true},
    [XPUD__REQUEST__BODY_EXPLAIN_LOSS] = {handle_explain_loss, .always_fails = true},
    [XPUD__REQUEST__BODY_GET_STATUS] = {handle_get_status},
    [XPUD__REQUEST__BODY_LIST_JOBS] = {handle_list_jobs},
    [XPUD__REQUEST__BODY_LIST_RUNNING_JOBS] = {handle_list_running_jobs},
    [XPUD__REQUEST__BODY_PUBLISH_BUFFER] = {handle_publish_buffer},
    [XPUD__REQUEST__BODY_OPEN_BUFFER] = {handle_open_buffer, .borrows_fd = true,
                                         .needs_worker = true},
    [XPUD__REQUEST__BODY_REMOVE_BUFFER] = {handle_remove_buffer},
    [XPUD__REQUEST__BODY_LIST_BUFFERS] = {handle_list_buffers},
    [XPUD__REQUEST__BODY_KICK] = {handle_kick},
    [XPUD__REQUEST__BODY_RELOAD] = {handle_reload},
    [XPUD__REQUEST__BODY_LIST_LIMITS] = {handle_list_limits},
    [XPUD__REQUEST__BODY_GET_PROFILE] = {handle_get_profile},
    [XPUD__REQUEST__BODY_BUILD_BINARY] = {handle_build_binary, .takes_fd = true},
    [XPUD__REQUEST__BODY_GET_BINARY] = {handle_get_binary, .borrows_fd = true},
    [XPUD__REQUEST__BODY_LOAD_MODULE_WITH] = {handle_load_module_with, .takes_fd = true,
                                              .needs_worker = true},
    [XPUD__REQUEST__BODY_GET_KERNEL] = {handle_get_kernel, .needs_worker = true},
    [XPUD__REQUEST__BODY_PREFETCH_KERNELS] = {handle_prefetch_kernels},
    [XPUD__REQUEST__BODY_BUILD_PORTABLE] = {handle_build_portable, .takes_fd = true},
    [XPUD__REQUEST__BODY_GET_PORTABLE] = {handle_get_portable, .borrows_fd = true},
    [XPUD__REQUEST__BODY_OPEN_COUNTERS] = {handle_open_counters, .borrows_fd = true,
                                           .needs_worker = true},
    [XPUD__REQUEST__BODY_PUBLISH_COUNTERS] = {handle_publish_counters},
    [XPUD__REQUEST__BODY_CLOSE_COUNTERS] = {handle_close_counters},
    [XPUD__REQUEST__BODY_CHARGE_PROGRAM] = {handle_charge_program},
    [XPUD__REQUEST__BODY_OPEN_PROGRAM] = {handle_open_program, .takes_fd = true},
    [XPUD__REQUEST__BODY_REPORT_KERNELS] = {handle_report_kernels},
    [XPUD__REQUEST__BODY_REPORT_SUSPENSION] = {handle_report_suspension},
    [XPUD__REQUEST__BODY_MEASURE] = {handle_measure},
    [XPUD__REQUEST__BODY_SUSPEND] = {handle_suspend},
    [XPUD__REQUEST__BODY_RESUME] = {handle_resume},
};

static const struct request_rule *rule_of(const Xpud__Request *message)
{
    static const struct request_rule unknown = {0};
    return (size_t)message->body_case < LENGTH(rules) ? &rules[message->body_case] : &unknown;
}

static bool check_order(const struct client *client, const Xpud__Request *message,
                        struct failure *failure)
{
    if (message->id == 0)
        return fail(failure, PROTOCOL, "a request's id must not be 0");
    if (rule_of(message)->before_hello == client->greeted)
        return fail(failure, PROTOCOL, "the first request, and no other, must be hello");
    return true;
}

void dispatcher_init(struct dispatcher *dispatcher, struct model *model)
{
    dispatcher->model = model;
    retry_queue_init(&dispatcher->retries, &model->services.loop);
}

void dispatcher_receive(struct dispatcher *dispatcher, struct client *client,
                        Xpud__Request *message, int fd)
{
    struct failure failure;
    struct request *request = NULL;
    if (check_order(client, message, &failure) && !(request = calloc(1, sizeof *request)))
        fail_no_memory(&failure);
    if (!request) {
        message_free(message);
        close_fd(&fd);
        client_close(client, &failure);
        return;
    }
    request->model = dispatcher->model;
    request->retries = &dispatcher->retries;
    request->rule = rule_of(message);
    request->client = client;
    request->message = message;
    request->fd = fd;
    request_start(request);
}
