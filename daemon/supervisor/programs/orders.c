#include "daemon/supervisor/programs/orders.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The driver moves about a GiB in a second, and a card can have 200. */
#define ANSWER_PATIENCE_S 300

void program_pass_order(struct program *program)
{
    program->page->suspension = program->client->tenant->program_order;
    program->ordered_ns = monotonic_ns();
    free(program->refusal);
    program->refusal = NULL;
}

/* An order is the time at which it was given, so that no daemon repeats an earlier one's. */
void program_order_all(struct program_table *table, struct tenant *tenant, bool suspends)
{
    tenant->program_order = monotonic_ns() << 1 | (suspends ? PROGRAM_SUSPEND : 0);
    list_for_each (program, &table->all, struct program, link) {
        if (program->page && program->client->tenant == tenant)
            program_pass_order(program);
    }
}

void program_take_report(struct client *client, const Xpud__SuspensionReport *report)
{
    if (report->order != client->tenant->program_order)
        return;
    for (size_t i = 0; i < client->programs.count; i++) {
        struct program *program = client->programs.entries[i].value;
        free(program->refusal);
        program->refusal = report->failure ? malloc(sizeof *program->refusal) : NULL;
        if (program->refusal)
            failure_from_message(program->refusal, report->failure);
        if (program->refusal || !report->failure)
            program->answered_order = report->order;
    }
}

/* NOT_READY is kept for an answer that is still to come. */
static bool check_order(const struct program *program, struct failure *failure)
{
    const struct client *client = program->client;
    const uint64_t order = client->tenant->program_order;
    if (program->answered_order == order && !program->refusal)
        return true;
    if (program->refusal)
        *failure = *program->refusal;
    else if (monotonic_ns() - program->ordered_ns < ANSWER_PATIENCE_S * NS_PER_S)
        return fail(failure, NOT_READY, "a program's memory is on its way");
    else
        fail(failure, NOT_AVAILABLE, "it did not answer in %d s; is it stopped?",
             ANSWER_PATIENCE_S);
    if (failure->code == XPUD__CODE__NOT_READY)
        failure->code = XPUD__CODE__NOT_AVAILABLE;
    failure_prefix(failure, "cannot %s %s (pid %d)", order & PROGRAM_SUSPEND ? "suspend" : "resume",
                   client->program, client->peer.pid);
    return false;
}

bool program_check_orders(const struct program_table *table, const struct tenant *tenant,
                          struct failure *failure)
{
    bool all_done = true;
    list_for_each (program, &table->all, struct program, link) {
        if (!program->page || program->client->tenant != tenant || check_order(program, failure))
            continue;
        if (failure->code != XPUD__CODE__NOT_READY)
            return false;
        all_done = false;
    }
    return all_done;
}

bool program_order_timing(struct client *client, uint64_t duration_ns, struct failure *failure)
{
    const uint64_t now_ns = unix_ns();
    bool any = false;
    for (size_t i = 0; i < client->programs.count; i++) {
        struct program *program = client->programs.entries[i].value;
        if (program->page)
            program->page->time_until_ns = now_ns + MIN(duration_ns, UINT64_MAX - now_ns);
        any |= program->page != NULL;
    }
    return any || fail(failure, INVALID_ARGUMENT,
                       "client %" PRIu64 " is not a CUDA program that uses a device", client->id);
}
