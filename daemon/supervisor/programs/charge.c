#include "daemon/supervisor/programs/charge.h"

#include <inttypes.h>

#include "daemon/supervisor/memory/ledger.h"
#include "daemon/supervisor/tenants/budget.h"

/* A sample that arrives after a change may have been taken before it. */
#define UNSTEADY_SAMPLES 2

static uint64_t excess(uint64_t bytes, uint64_t limit)
{
    return bytes - MIN(bytes, limit);
}

static uint64_t wanted_bytes(const struct program_memory *memory)
{
    uint64_t bytes = memory->is_suspended ? 0 : memory->claimed_bytes + memory->unseen_bytes;
    return round_up(bytes, SLAB_UNIT_BYTES);
}

/* A budget takes no charge past its limit. */
static void set_charge(struct program *program, uint64_t bytes)
{
    struct program_memory *memory = &program->memory;
    struct budget *budget = program->client->limits.budget;
    if (bytes == memory->charged_bytes)
        return;
    ledger_recount_driver_memory(program->share->residence, memory->charged_bytes, bytes);
    memory->charged_bytes = bytes;
    if (memory->budget_bytes > 0)
        budget_refund(budget, program->device, memory->budget_bytes);
    memory->budget_bytes = MIN(bytes, budget_free_bytes(budget, program->device));
    if (memory->budget_bytes > 0)
        budget_charge(budget, program->device, memory->budget_bytes);
}

static uint64_t room_bytes(const struct program *program)
{
    return ledger_free_bytes(program->table->workers, program->device, program->client->tenant, 0);
}

static void settle(struct program *program)
{
    struct program_memory *memory = &program->memory;
    const uint64_t most_bytes = memory->charged_bytes + room_bytes(program);
    const uint64_t shown_bytes = round_up(memory->figure_bytes, SLAB_UNIT_BYTES);
    set_charge(program, MIN(wanted_bytes(memory), MAX(most_bytes, shown_bytes)));
}

/* Returns what the program's memory would be with the message's amounts. */
static struct program_memory with_amounts(const struct program *program,
                                          const Xpud__ChargeProgram *message)
{
    const uint64_t context_bytes = ledger_gpu_context_bytes(program->device);
    struct program_memory memory = program->memory;
    const uint32_t contexts = MIN(message->contexts, LIMIT_PROGRAM_CONTEXTS);
    const uint64_t claimed_bytes = MIN(message->bytes, LIMIT_PROGRAM_BYTES);
    if (claimed_bytes != memory.claimed_bytes || contexts != memory.contexts ||
        (bool)message->suspended != memory.is_suspended)
        memory.unsteady_samples = UNSTEADY_SAMPLES;
    if (contexts < memory.contexts || message->suspended) {
        memory.figure_bytes = 0;
        memory.most_claimed_bytes[0] = LIMIT_PROGRAM_BYTES; /* the next samples prove nothing */
    }
    if (contexts >= memory.contexts)
        memory.unseen_bytes += (contexts - memory.contexts) * context_bytes;
    else
        memory.unseen_bytes = memory.unseen_bytes / memory.contexts * contexts;
    memory.contexts = contexts;
    memory.claimed_bytes = claimed_bytes;
    memory.most_claimed_bytes[0] = MAX(memory.most_claimed_bytes[0], claimed_bytes);
    memory.is_suspended = message->suspended;
    return memory;
}

uint64_t program_growth(const struct program *program, const Xpud__ChargeProgram *message)
{
    const struct program_memory memory = with_amounts(program, message);
    return excess(wanted_bytes(&memory), memory.charged_bytes);
}

static bool check_growth(const struct program *program, uint64_t bytes, struct failure *failure)
{
    const struct client *client = program->client;
    return tenant_check_device(client->tenant, &program->device->description, failure) &&
           budget_check(client->limits.budget, program->device, bytes, failure) &&
           ledger_check_driver_memory(program->share->residence, bytes, failure);
}

bool program_charge(struct program *program, const Xpud__ChargeProgram *message,
                    struct failure *failure)
{
    const uint64_t growth = program_growth(program, message);
    if (growth > 0 && !message->held && !check_growth(program, growth, failure))
        return false;
    program->memory = with_amounts(program, message);
    settle(program);
    return true;
}

static void log_excess(struct program *program)
{
    struct program_memory *memory = &program->memory;
    const struct client *client = program->client;
    struct failure why;
    const bool is_over = !ledger_check_quota(program->share->residence, 0, &why);
    if (is_over && !memory->was_logged)
        log_about(LOG_LEVEL_WARNING, client_subject(client, &why),
                  "by the driver's figure, client %" PRIu64 " (pid %d) holds %s, so %s", client->id,
                  client->peer.pid, text_bytes(memory->figure_bytes).text, why.message);
    memory->was_logged |= is_over;
}

/*
 * While the claim changes, the figure can only show that more is unseen than was thought: at least
 * what it has beyond the largest claim of that time.
 */
static void follow_figure(struct program_memory *memory, uint64_t figure_bytes)
{
    const uint64_t most_claimed = MAX(memory->most_claimed_bytes[0], memory->most_claimed_bytes[1]);
    memory->figure_bytes = MIN(figure_bytes, LIMIT_PROGRAM_BYTES);
    if (memory->unsteady_samples == 0)
        memory->unseen_bytes = excess(memory->figure_bytes, memory->claimed_bytes);
    else
        memory->unseen_bytes =
            MAX(memory->unseen_bytes, excess(memory->figure_bytes, most_claimed));
}

void program_check_figure(struct program *program)
{
    struct program_memory *memory = &program->memory;
    const struct device *device = program->device;
    if (memory->sampled_ns == device->sampled_ns)
        return;
    memory->sampled_ns = device->sampled_ns;
    memory->unsteady_samples -= program->page && memory->unsteady_samples > 0;
    const Xpud__DeviceProcess *process =
        program->page && !memory->is_suspended && memory->contexts > 0
            ? device_find_process(device, program->origin.pid)
            : NULL;
    const uint64_t charged_bytes = memory->charged_bytes;
    if (process && process->has_memory)
        follow_figure(memory, process->memory_bytes);
    memory->most_claimed_bytes[1] = memory->most_claimed_bytes[0];
    memory->most_claimed_bytes[0] = memory->claimed_bytes;
    settle(program);
    if (memory->charged_bytes > charged_bytes)
        log_excess(program);
}

void program_refund(struct program *program)
{
    set_charge(program, 0);
}
