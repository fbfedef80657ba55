#include "tests/soak/soak.h"

#include <inttypes.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/soak/fleet.h"
#include "tests/soak/idle.h"
#include "tests/soak/process.h"
#include "tests/soak/status.h"
#include "tests/soak/trend.h"
#include "tests/soak/victims.h"

#define TICK_US 10000
#define PROGRESS_LINES 10
#define SETTLE_S 60

/* The longest pauses between kills. A short run has shorter ones for workers. */
#define CLIENT_KILL_PAUSE_MS 1000
#define WORKER_KILL_PAUSE_MS 8000

/* Shorter runs are not judged for leaks: the daemon's bounded buffers are still filling then. */
#define SHORTEST_JUDGED_S 120

/* A warm worker keeps its channel, its journal and its modules. */
#define DESCRIPTORS_PER_WARM_WORKER 8

struct soak {
    const struct plan *plan;
    pid_t supervisor;
    bool judged;
    uint64_t random;
    uint64_t worker_kills;
    struct fleet fleet;
    struct trend trend;
};

static bool read_status(const struct soak *soak, struct status *status, struct failure *failure)
{
    return status_read(soak->plan->socket, status, failure) &&
           (soak->plan->bystanders || status->restarts <= soak->worker_kills ||
            fail(failure, SYSTEM, "a worker was lost that this program did not kill"));
}

static bool kill_worker(struct soak *soak, struct failure *failure)
{
    struct status status;
    if (!read_status(soak, &status, failure))
        return false;
    if (status.worker_count > 0) {
        pid_t pid = status.worker_pids[random_below(&soak->random, status.worker_count)];
        soak->worker_kills += process_kill_descendant(pid, soak->supervisor);
    }
    return true;
}

static void print_progress(const struct soak *soak, const uint64_t sample[MEASURE_COUNT])
{
    printf("%5" PRIu64 " s %9" PRIu64 " rounds; supervisor %s, %" PRIu64
           " descriptors; workers %s, %" PRIu64 " descriptors\n",
           soak->plan->seconds * soak->trend.count / TREND_SAMPLES, soak->fleet.board->rounds,
           text_bytes(sample[SUPERVISOR_BYTES]).text, sample[SUPERVISOR_DESCRIPTORS],
           text_bytes(sample[WORKER_BYTES]).text, sample[WORKER_DESCRIPTORS]);
}

/* Under load, one look may have to stand for several samples. */
static bool sample_up_to(struct soak *soak, size_t count, struct failure *failure)
{
    struct status status;
    if (!read_status(soak, &status, failure))
        return false;
    struct process_usage supervisor = process_usage(soak->supervisor);
    struct process_usage workers = {0};
    for (uint32_t i = 0; i < status.worker_count; i++)
        process_add_tree_usage(status.worker_pids[i], &workers);
    while (soak->trend.count < count) {
        uint64_t *sample = soak->trend.samples[soak->trend.count++];
        sample[SUPERVISOR_BYTES] = supervisor.resident_bytes;
        sample[SUPERVISOR_PRIVATE_BYTES] = supervisor.private_bytes;
        sample[SUPERVISOR_DESCRIPTORS] = supervisor.descriptors;
        sample[WORKER_BYTES] = workers.private_bytes;
        sample[WORKER_DESCRIPTORS] = workers.descriptors;
        if (soak->trend.count % (TREND_SAMPLES / PROGRESS_LINES) == 0)
            print_progress(soak, sample);
    }
    return true;
}

static bool warm_up(struct soak *soak, struct failure *failure)
{
    while (!fleet_is_working(&soak->fleet)) {
        if (!fleet_check(&soak->fleet, failure))
            return false;
        usleep(TICK_US);
    }
    return true;
}

static bool keep_under_load(struct soak *soak, struct failure *failure)
{
    uint64_t length_ms = soak->plan->seconds * 1000;
    uint32_t worker_pause_ms = (uint32_t)MIN(length_ms / 4, WORKER_KILL_PAUSE_MS);
    uint64_t client_due_ms = 0;
    uint64_t worker_due_ms = 0;
    uint64_t start_ns = monotonic_ns();
    for (uint64_t now_ms = 0; soak->trend.count < TREND_SAMPLES;
         now_ms = (monotonic_ns() - start_ns) / NS_PER_MS) {
        uint64_t percent = now_ms * 100 / length_ms;
        bool calm = soak->judged && percent >= CALM_FROM_PERCENT && percent < CALM_UNTIL_PERCENT;
        if (now_ms >= client_due_ms) {
            uint64_t kills = soak->fleet.kills;
            if (!fleet_replace_one(&soak->fleet, failure))
                return false;
            if (soak->fleet.kills > kills)
                client_due_ms = now_ms + random_below(&soak->random, CLIENT_KILL_PAUSE_MS);
        }
        if (soak->plan->bystanders) {
            if (!calm && !victim_run(soak->plan, soak->fleet.board, &soak->random, failure))
                return false;
        } else if (now_ms >= worker_due_ms && !calm) {
            if (!kill_worker(soak, failure))
                return false;
            worker_due_ms = now_ms + random_below(&soak->random, worker_pause_ms);
        }
        size_t due = MIN(now_ms * TREND_SAMPLES / length_ms, TREND_SAMPLES);
        if ((due > soak->trend.count && !sample_up_to(soak, due, failure)) ||
            !fleet_check(&soak->fleet, failure))
            return false;
        usleep(TICK_US);
    }
    return soak->plan->bystanders || soak->worker_kills > 0 ||
           fail(failure, SYSTEM, "no worker could be killed");
}

/* Pooled slabs take seconds to go, which only a long run waits for. */
static bool check_at_rest(const struct soak *soak, const struct status *status,
                          uint64_t descriptors_at_start, struct failure *failure)
{
    if (status->clients || status->contexts || status->leased_bytes ||
        (soak->judged && status->pooled_bytes))
        return fail(failure, SYSTEM,
                    "with no client left, the daemon counts %zu clients, %" PRIu64
                    " contexts, %s leased and %s pooled",
                    status->clients, status->contexts, text_bytes(status->leased_bytes).text,
                    text_bytes(status->pooled_bytes).text);
    uint64_t descriptors = process_usage(soak->supervisor).descriptors;
    uint64_t allowance = DESCRIPTORS_PER_WARM_WORKER * (status->worker_count + 1);
    return !soak->judged || descriptors <= descriptors_at_start + allowance ||
           fail(failure, SYSTEM,
                "with no client left, the supervisor has %" PRIu64
                " descriptors, and it began with %" PRIu64,
                descriptors, descriptors_at_start);
}

static bool wait_for_rest(const struct soak *soak, uint64_t descriptors_at_start,
                          struct failure *failure)
{
    uint64_t deadline_ns = monotonic_ns() + SETTLE_S * NS_PER_S;
    struct status status;
    while (monotonic_ns() < deadline_ns && read_status(soak, &status, failure)) {
        if (check_at_rest(soak, &status, descriptors_at_start, failure)) {
            puts("the ledger is back at zero");
            return true;
        }
        usleep(TICK_US);
    }
    return false;
}

static void print_totals(const struct soak *soak)
{
    const struct soak_board *board = soak->fleet.board;
    printf("%" PRIu64 " rounds right, %" PRIu64 " interrupted; killed %" PRIu64
           " clients and %" PRIu64 " workers\n",
           board->rounds, board->interruptions, soak->fleet.kills, soak->worker_kills);
    if (soak->plan->bystanders)
        printf("beside them, programs were interrupted: %" PRIu64 ", kicked: %" PRIu64
               ", timed out: %" PRIu64 "\n",
               board->victims[ENDING_INTERRUPTED], board->victims[ENDING_KICKED],
               board->victims[ENDING_TIMED_OUT]);
}

bool soak_run(const struct plan *plan, pid_t supervisor, struct failure *failure)
{
    struct soak soak = {plan, supervisor, .judged = plan->seconds >= SHORTEST_JUDGED_S,
                        .random = ~plan->seed};
    uint64_t descriptors_at_start = process_usage(supervisor).descriptors;
    bool ok = fleet_start(&soak.fleet, plan, failure) && warm_up(&soak, failure) &&
              keep_under_load(&soak, failure) && fleet_stop(&soak.fleet, failure);
    if (ok)
        print_totals(&soak);
    fleet_fini(&soak.fleet);
    if (!ok || !wait_for_rest(&soak, descriptors_at_start, failure) ||
        !idle_measure(plan, supervisor, soak.judged, failure))
        return false;
    if (soak.judged)
        return trend_judge(&soak.trend, failure);
    printf("no verdict on memory and descriptors, which takes %d s\n", SHORTEST_JUDGED_S);
    return true;
}
