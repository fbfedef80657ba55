/*
 * How long a fault keeps a neighbour from its work. Through xpud, one context writes through a null
 * pointer, and another then reads back what it had in device memory. A program on its own has to
 * start again, so the baseline is a new process's first result, which does not count refilling its
 * memory.
 */
#include <string.h>
#include <xpud.h>

#include "proto/text.h"
#include "proto/util.h"
#include "tests/bench/bench.h"

#define BUFFER_BYTES (64U << 20)
#define MARK 0x5eed1234U

enum figure {
    UNTIL_TOLD,
    UNTIL_WORKING, /* the place of first_result_from_exec's figure, which is its baseline */
};

struct party {
    xpud_connection *connection;
    xpud_context *context;
    xpud_module *module;
    xpud_queue *queue;
    const xpud_kernel *square;
};

static bool party_open(struct party *party, const struct target *target)
{
    xpud_uuid uuid;
    uint32_t device;
    memcpy(uuid.bytes, target->uuid, UUID_BYTES);
    return !xpud_connect(target->socket, &party->connection) &&
           !xpud_device_find_uuid(party->connection, &uuid, &device) &&
           !xpud_context_open(party->connection, device, NULL, &party->context) &&
           !xpud_module_load_file(party->context, target->bundle, NULL, &party->module) &&
           !xpud_module_find_kernel(party->module, kernel_names[KERNEL_SQUARE], &party->square) &&
           !xpud_queue_open(party->context, NULL, &party->queue);
}

static void party_close(struct party *party)
{
    xpud_queue_close(party->queue);
    xpud_module_unload(party->module);
    xpud_context_close(party->context);
    xpud_disconnect(party->connection);
}

static xpud_status square_into(const struct party *party, void *result)
{
    const xpud_arg args[] = {xpud_arg_pointer(result), xpud_arg_u32(3)};
    const xpud_range one = {.dimensions = 1, .global = {1}};
    xpud_status status = xpud_launch(party->queue, party->square, &one, args, LENGTH(args), NULL);
    return status ? status : xpud_queue_wait(party->queue, XPUD_FOREVER);
}

static bool time_fault(const struct party *culprit, const struct party *neighbour,
                       double figures[MAX_FIGURES], struct failure *failure)
{
    uint32_t *buffer;
    uint32_t seen[2] = {MARK};
    if (xpud_alloc(neighbour->context, XPUD_MEMORY_DEVICE, BUFFER_BYTES, (void **)&buffer) ||
        xpud_fill(neighbour->queue, buffer, seen, sizeof *seen, BUFFER_BYTES, NULL) ||
        xpud_copy(neighbour->queue, seen, buffer, sizeof seen, NULL))
        return fail(failure, SYSTEM, "%s", xpud_last_error());

    uint64_t start_ns = monotonic_ns();
    if (square_into(culprit, NULL) != XPUD_ERROR_DEVICE_FAULT)
        return fail(failure, SYSTEM, "writing through a null pointer was no fault");
    figures[UNTIL_TOLD] = (double)(monotonic_ns() - start_ns);
    if (square_into(neighbour, buffer) ||
        xpud_copy(neighbour->queue, seen, buffer, sizeof seen, NULL))
        return fail(failure, SYSTEM, "%s", xpud_last_error());
    figures[UNTIL_WORKING] = (double)(monotonic_ns() - start_ns);
    return (seen[0] == 9 && seen[1] == MARK) ||
           fail(failure, SYSTEM, "the neighbour's buffer is wrong");
}

static bool measure(struct bench *bench, enum contender contender, double figures[MAX_FIGURES],
                    struct failure *failure)
{
    if (contender != CONTENDER_XPUD) {
        bool ok = experiment_first_result.measure(bench, contender, figures, failure);
        figures[UNTIL_TOLD] = figures[UNTIL_WORKING];
        return ok;
    }
    struct party neighbour = {0};
    struct party culprit = {0};
    bool ok = party_open(&neighbour, &bench->target) && party_open(&culprit, &bench->target)
                  ? time_fault(&culprit, &neighbour, figures, failure)
                  : fail(failure, SYSTEM, "%s", xpud_last_error());
    party_close(&culprit);
    party_close(&neighbour);
    return ok;
}

const struct experiment experiment_recovery = {
    measure,
    {
        {"fault_reported",
         "from launching a kernel that writes through a null pointer until its client has the "
         "error, "
         "with the old worker gone; against first_result_from_exec",
         UNTIL_TOLD, UNIT_NS, CONTENDER_DIRECT_UNTIMED},
        {"fault_recovered",
         "the same until a neighbour has run a kernel on its 64 MiB of device memory and checked "
         "it",
         UNTIL_WORKING, UNIT_NS, CONTENDER_DIRECT_UNTIMED},
    },
};
