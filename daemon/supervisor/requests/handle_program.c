#include "daemon/supervisor/requests/handle_program.h"

#include <inttypes.h>

#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/programs/charge.h"
#include "daemon/supervisor/programs/counts.h"
#include "daemon/supervisor/programs/orders.h"
#include "daemon/supervisor/requests/reclaim.h"

static struct program *find_program(struct request *request, ProtobufCBinaryData uuid,
                                    struct failure *failure)
{
    struct model *model = request->model;
    return program_get(&model->programs, request->client, &model->devices, uuid, failure);
}

/* The size leaves a context out, since JAX and others allocate a fixed fraction of it at once. */
static void reply_with_sizes(struct request *request, const struct program *program)
{
    const struct client *client = request->client;
    const struct worker_table *workers = &request->model->workers;
    const struct device *device = program->device;
    const uint64_t unused_bytes = reclaim_count_unused(workers, device, client->tenant);
    Xpud__ProgramMemory memory = XPUD__PROGRAM_MEMORY__INIT;
    memory.limit_bytes =
        MIN(ledger_limit_of_kind(client->services->config, device, client->tenant->limits,
                                 XPUD__MEMORY_KIND__MEMORY_DEVICE),
            budget_limit_bytes(client->limits.budget));
    if (memory.limit_bytes > ledger_gpu_context_bytes(device))
        memory.limit_bytes -= ledger_gpu_context_bytes(device);
    memory.free_bytes = MIN(ledger_free_bytes(workers, device, client->tenant, unused_bytes),
                            reclaim_count_budget_room(client, workers, device));
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_PROGRAM_MEMORY;
    reply.program_memory = &memory;
    request_reply(request, &reply, -1);
}

/* One that has opened a device is not kept waiting, since it could then not suspend itself. */
static bool must_await_resume(const struct client *client)
{
    for (size_t i = 0; i < client->programs.count; i++) {
        if (((const struct program *)client->programs.entries[i].value)->page)
            return false;
    }
    return client->tenant->program_order & PROGRAM_SUSPEND;
}

bool handle_charge_program(struct request *request, struct failure *failure)
{
    const Xpud__ChargeProgram *message = request->message->charge_program;
    struct program *program = find_program(request, message->device_uuid, failure);
    if (!program)
        return false;
    const uint64_t growth = message->held ? 0 : program_growth(program, message);
    if (growth > 0 && must_await_resume(request->client)) {
        request_retry(request);
        return true;
    }
    if (program_charge(program, message, failure)) {
        reply_with_sizes(request, program);
        return true;
    }
    if (!reclaim_for_program(request, program->share->residence, growth, failure))
        return false;
    request_retry(request);
    return true;
}

bool handle_open_program(struct request *request, struct failure *failure)
{
    const Xpud__OpenProgram *message = request->message->open_program;
    struct program *program = find_program(request, message->device_uuid, failure);
    int seat[TURN_FD_COUNT];
    if (!program || !program_open(program, request->fd, message->label, seat, failure))
        return false;
    program_pass_order(program);
    Xpud__Reply reply = XPUD__REPLY__INIT;
    request_reply_with_fds(request, &reply, seat, TURN_FD_COUNT);
    for (size_t i = 0; i < TURN_FD_COUNT; i++)
        close(seat[i]);
    return true;
}

bool handle_report_kernels(struct request *request, struct failure *failure)
{
    const Xpud__TimedKernels *message = request->message->report_kernels;
    struct program *program = find_program(request, message->device_uuid, failure);
    if (!program || !program_add_timed(program, message, failure))
        return false;
    request_succeed(request);
    return true;
}

bool handle_report_suspension(struct request *request, UNUSED struct failure *failure)
{
    program_take_report(request->client, request->message->report_suspension);
    request_succeed(request);
    return true;
}

/* Another tenant's client looks like none at all, so that ids tell nothing. */
bool handle_measure(struct request *request, struct failure *failure)
{
    const Xpud__Measure *message = request->message->measure;
    list_for_each (client, &request->model->clients.all, struct client, link) {
        if (client->id != message->client || !client_may_see(request->client, client->tenant))
            continue;
        if (!program_order_timing(client, message->duration_ns, failure))
            return false;
        request_succeed(request);
        return true;
    }
    return fail(failure, NOT_FOUND, "there is no client %" PRIu64 " that this user may measure",
                message->client);
}
