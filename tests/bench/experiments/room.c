/*
 * Two tenants that each hold 60% of the device, and use it in turn; and one that is suspended and
 * resumed. Every word is checked after every move. The baseline is the bus: pinned copies.
 *
 * Each turn has a daemon of its own. On a GPU its `reserve` leaves only SIZE_ROOM_MIB, so that the
 * run is short and fits the host's RAM. The CPU device imitates a discrete one of that size.
 */
#include <stdio.h>
#include <stdlib.h>

#include "client/link/link.h"
#include "proto/base/message.h"
#include "proto/base/prefix.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define BLOCKS 30 /* of 50 that would fill the device */
#define SWAPS 2

/* Longer than the daemon lets an idle tenant keep the device; see daemon/supervisor/room/policy.h.
 */
#define REST_MOVES 4
#define LEAST_REST_NS (300 * NS_PER_MS)

enum {
    XPUD,
    DIRECT,
};

enum {
    IN_TURN,
    OUT,
    BACK,
};

struct holder {
    struct bench_session *session;
    xpud_module *module;
    const xpud_kernel *advance;
    size_t block_bytes;
    void *blocks[BLOCKS];
    uint32_t seed; /* of the first block; 0 until they are filled */
};

struct trial {
    struct target target;
    struct bench_daemon daemon;
    struct link *link;
    struct holder holders[2];
};

/* ---- A tenant ---- */

static xpud_context *context_of(const struct holder *holder)
{
    return xpud_queue_context(session_xpud_queue(holder->session));
}

static bool holder_open(struct holder *holder, const struct target *target, uid_t user,
                        struct failure *failure)
{
    char bundle[PATH_MAX];
    const struct session_options options = {.timing = TIMING_NONE, .user = user};
    return prefix_path("tests/kernels/pattern.xpb", bundle, failure) &&
           (holder->session = session_open(&side_xpud, target, &options, failure)) &&
           xpud_check(xpud_module_load_file(context_of(holder), bundle, NULL, &holder->module),
                      failure) &&
           xpud_check(xpud_module_find_kernel(holder->module, "advance", &holder->advance),
                      failure);
}

/* Checks every word, unless there are none yet, and writes others. */
static bool holder_use(struct holder *holder, struct failure *failure)
{
    const xpud_range range = {.dimensions = 1, .global = {holder->block_bytes / sizeof(uint32_t)}};
    const uint32_t seed = (uint32_t)monotonic_ns() / 2 + 1;
    uint32_t *wrong = holder->session->result;
    xpud_status status = XPUD_OK;
    *wrong = 0;
    for (uint32_t i = 0; status == XPUD_OK && i < BLOCKS; i++) {
        const xpud_arg args[] = {xpud_arg_pointer(holder->blocks[i]),
                                 xpud_arg_u32(holder->seed ? holder->seed + i : 0),
                                 xpud_arg_u32(seed + i), xpud_arg_pointer(wrong)};
        status = xpud_launch(session_xpud_queue(holder->session), holder->advance, &range, args,
                             LENGTH(args), NULL);
    }
    holder->seed = seed;
    return xpud_check(status, failure) && session_wait(holder->session, failure) &&
           (*wrong == 0 || fail(failure, SYSTEM, "%u words are wrong after a move", *wrong));
}

static bool holder_fill(struct holder *holder, struct failure *failure)
{
    const xpud_alloc_options own_slab = {sizeof own_slab, .publishable = true};
    uint64_t usable = xpud_context_device(context_of(holder))->properties->global_mem_size;
    xpud_status status = XPUD_OK;
    holder->block_bytes = round_up(usable / 50, SLAB_UNIT_BYTES);
    for (size_t i = 0; status == XPUD_OK && i < BLOCKS; i++)
        status = xpud_alloc_with(context_of(holder), XPUD_MEMORY_DEVICE, holder->block_bytes,
                                 &own_slab, &holder->blocks[i]);
    return xpud_check(status, failure) && holder_use(holder, failure);
}

/* ---- The daemon ---- */

static bool trial_start(struct trial *trial, const struct bench *bench, struct failure *failure)
{
    struct target *target = &trial->target;
    const uint64_t room_bytes = (uint64_t)bench->sizes[SIZE_ROOM_MIB] << 20;
    char folder[sizeof target->folder + 8];
    char number[32];
    *target = *bench->target;
    snprintf(folder, sizeof folder, "%s/room", target->folder);
    snprintf(target->socket, sizeof target->socket, "%s/room.sock", target->folder);
    snprintf(number, sizeof number, "%llu", (unsigned long long)room_bytes);
    double kept =
        target->is_gpu ? 1 - MIN((double)room_bytes / (double)target->memory_bytes, 0.9) : 0;
    snprintf(trial->daemon.config, sizeof trial->daemon.config,
             "[daemon]\nmove_idle_after = 1ms\nhost_memory = 100%%\nreserve = %.0f%%\n",
             100 * kept);
    unsetenv("ZE_ENABLE_ALT_DRIVERS"); /* or the daemon would find the CPU device twice */
    return (target->is_gpu || (set_variable("XPUD_CPU_DISCRETE", "1", failure) &&
                               set_variable("XPUD_CPU_PLACES_MEMORY", "1", failure) &&
                               set_variable("XPUD_CPU_MEMORY_BYTES", number, failure))) &&
           file_make_folders(folder, failure) &&
           daemon_start(&trial->daemon, target->socket, folder, failure) &&
           bench_choose_driver(bench, failure) &&
           (trial->link = link_open(target->socket, failure)) &&
           holder_open(&trial->holders[0], target, 0, failure) &&
           holder_open(&trial->holders[1], target, SECOND_USER, failure);
}

static void trial_stop(struct trial *trial)
{
    for (size_t i = 0; i < LENGTH(trial->holders); i++) {
        xpud_module_unload(trial->holders[i].module);
        session_close(trial->holders[i].session);
    }
    link_close(trial->link);
    daemon_stop(&trial->daemon);
}

/* Adds what is on the host now to `*bytes`. */
static bool add_moved_bytes(const struct trial *trial, double *bytes, struct failure *failure)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    struct link_call call = {.request = XPUD__REQUEST__INIT, .expect = XPUD__REPLY__BODY_STATUS};
    call.request.body_case = XPUD__REQUEST__BODY_GET_STATUS;
    call.request.get_status = &empty;
    bool answered = link_call(trial->link, &call, failure);
    for (size_t i = 0; answered && i < call.reply->status->n_tenants; i++)
        *bytes += (double)call.reply->status->tenants[i]->moved_bytes;
    link_call_fini(&call);
    return answered;
}

/* ---- Measuring ---- */

static bool time_request(const struct trial *trial, Xpud__Request__BodyCase verb,
                         double *bytes_per_s, struct failure *failure)
{
    Xpud__Suspension own = XPUD__SUSPENSION__INIT;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = verb;
    request.suspend = &own;
    uint64_t begun_ns = monotonic_ns();
    bool done = link_tell(trial->link, &request, failure);
    *bytes_per_s = rate_since((double)trial->holders[0].block_bytes * BLOCKS, begun_ns);
    return done;
}

static void rest_after(uint64_t moving_ns)
{
    const struct timespec pause = timespec_from_ns(MAX(REST_MOVES * moving_ns, LEAST_REST_NS));
    nanosleep(&pause, NULL);
}

/* A swap is timed from submitting the smallest of jobs to its end. */
static bool time_swaps(struct trial *trial, double *bytes_per_s, struct failure *failure)
{
    double bytes = 0;
    uint64_t total_ns = 0;
    rest_after(0);
    uint64_t begun_ns = monotonic_ns();
    if (!holder_fill(&trial->holders[1], failure))
        return false;
    uint64_t last_ns = monotonic_ns() - begun_ns;
    for (uint32_t i = 0; i < SWAPS; i++) {
        struct holder *holder = &trial->holders[i % 2];
        rest_after(trial->target.is_gpu ? last_ns : 0);
        if (!add_moved_bytes(trial, &bytes, failure))
            return false;
        begun_ns = monotonic_ns();
        if (!session_check(holder->session, i + 2, 0, failure))
            return false;
        last_ns = monotonic_ns() - begun_ns;
        total_ns += last_ns;
        if (!add_moved_bytes(trial, &bytes, failure) || !holder_use(holder, failure))
            return false;
    }
    *bytes_per_s = bytes * NS_PER_S / (double)total_ns;
    return bytes > 0 || fail(failure, SYSTEM, "nothing was moved");
}

static bool measure_moves(const struct bench *bench, struct turn *turn, struct failure *failure)
{
    struct trial trial = {0};
    bool right = trial_start(&trial, bench, failure) && holder_fill(&trial.holders[0], failure) &&
                 time_request(&trial, XPUD__REQUEST__BODY_SUSPEND, &turn->figures[OUT], failure) &&
                 time_request(&trial, XPUD__REQUEST__BODY_RESUME, &turn->figures[BACK], failure) &&
                 holder_use(&trial.holders[0], failure) &&
                 time_swaps(&trial, &turn->figures[IN_TURN], failure);
    if (!right && trial.daemon.pid)
        daemon_show_log(&trial.daemon);
    trial_stop(&trial);
    return right;
}

static bool time_copy(struct bench_session *session, void *destination, const void *source,
                      size_t size, double *bytes_per_s, struct failure *failure)
{
    if (!session_copy(session, destination, source, size, failure)) /* to warm up */
        return false;
    uint64_t begun_ns = monotonic_ns();
    bool copied = session_copy(session, destination, source, size, failure);
    *bytes_per_s = rate_since((double)size, begun_ns);
    return copied;
}

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    if (state->contender->route == ROUTE_XPUD)
        return measure_moves(state->bench, turn, failure);
    size_t size = state->bench->sizes[SIZE_COPY_BYTES];
    double *figures = turn->figures;
    struct bench_session *session = contender_session(state, (struct session_options){0}, failure);
    void *device = session ? session_block(session, 0, MEMORY_DEVICE, size, failure) : NULL;
    void *host = device ? session_block(session, 1, MEMORY_PINNED, size, failure) : NULL;
    if (!host || !time_copy(session, device, host, size, &figures[BACK], failure) ||
        !time_copy(session, host, device, size, &figures[OUT], failure))
        return false;
    figures[IN_TURN] = 2 / (1 / figures[OUT] + 1 / figures[BACK]);
    return true;
}

const struct experiment experiment_room = {
    .name = "room",
    .measure = measure,
    .scope = SCOPE_TENANTS,
    .turn_limit_s = 40,
    .max_rounds = 3,
    .no_warm_up = true,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_NONE},
            [DIRECT] = {.name = "direct_pinned", .route = ROUTE_DIRECT, .timing = TIMING_NONE},
        },
    .rows =
        {
            {.name = "memory_in_turn",
             .description = "two tenants each hold 60% of a device that is cut down to {room_mib} "
                            "MiB, and use it in turn: bytes moved out and back, over the first "
                            "job's wait; against pinned copies in both directions",
             .unit = UNIT_BYTES_PER_S,
             .xpud = {XPUD, IN_TURN},
             .baseline = {DIRECT, IN_TURN},
             .on_gpu = {RATIO_AT_LEAST, 0.7}},
            {.name = "suspend",
             .description = "suspending one of them; against a pinned copy from the device",
             .unit = UNIT_BYTES_PER_S,
             .xpud = {XPUD, OUT},
             .baseline = {DIRECT, OUT},
             .on_gpu = {RATIO_AT_LEAST, 0.7}},
            {.name = "resume",
             .description = "resuming it; against a pinned copy to the device",
             .unit = UNIT_BYTES_PER_S,
             .xpud = {XPUD, BACK},
             .baseline = {DIRECT, BACK},
             .on_gpu = {RATIO_AT_LEAST, 0.7}},
        },
};
