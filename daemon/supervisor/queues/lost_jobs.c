#include "daemon/supervisor/queues/lost_jobs.h"

#include <string.h>
#include <sys/mman.h>

#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/queues/counter_set.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/queues/ring_jobs.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

/* How many records all rings together may have read in one turn. A ring holds at most 32,768. */
#define RECORDS_PER_LOOP_TURN (1 << 19)

/* How many more a ring that was left unfinished has read in each later turn. */
#define RECORDS_PER_LATER_TURN 128

/* Mapping a counter set takes as long as reading this many records. */
#define RECORDS_PER_MAPPING 32

/* ---- Walking through a ring ---- */

/* What is left of RECORDS_PER_LOOP_TURN. */
static int *shared_allowance(const struct context *context)
{
    static uint64_t turn_ms = UINT64_MAX;
    static int allowance;
    uint64_t now_ms = uv_now(&context->client->services->loop);
    if (turn_ms != now_ms)
        allowance = RECORDS_PER_LOOP_TURN;
    turn_ms = now_ms;
    return &allowance;
}

static struct queue_ring *map_ring(int fd)
{
    struct failure ignored;
    return memfd_map(fd, sizeof(struct queue_ring), PROT_READ | PROT_WRITE, &ignored);
}

/* ---- Naming a kernel ---- */

struct kernel_search {
    const struct worker *worker;
    uint64_t sequence; /* of the last job visited */
    uint64_t first;
    uint64_t last;
    const char *name;
    bool has_others;
};

static bool find_kernel(void *data, const Xpud__Job *job)
{
    struct kernel_search *search = data;
    if (++search->sequence >= search->first && job) {
        const char *name = NULL;
        if (job->body_case == XPUD__JOB__BODY_LAUNCH)
            name = module_kernel_name(search->worker, job->launch->module, job->launch->kernel);
        search->has_others |= job->body_case == XPUD__JOB__BODY_REPLAY ||
                              (name && search->name && name != search->name);
        if (!search->name && !search->has_others)
            search->name = name;
    }
    return search->sequence < search->last;
}

void queue_name_kernels(const struct queue *queue, uint64_t first, uint64_t last, char *text,
                        size_t size)
{
    const struct queue_state state = queue_read_state(queue);
    const struct queue_checkpoint checkpoint = queue_state_load(&state);
    struct kernel_search search = {queue->context->worker, checkpoint.ended, first, .last = last};
    struct queue_ring *memory = map_ring(queue->fds[QUEUE_FD_RING]);
    if (memory) {
        uint64_t cursor = checkpoint.cursor;
        ring_jobs_walk(memory, &cursor, shared_allowance(queue->context), find_kernel, &search);
        munmap(memory, sizeof *memory);
    }
    if (search.name)
        snprintf(text, size, "kernel %.300s%s", search.name,
                 search.has_others ? ", or one after it," : "");
    else
        snprintf(text, size, "a kernel%s", search.has_others ? " of a replay" : "");
}

/* ---- The history, and signals ---- */

/* One walk through a ring. */
struct ring_reading {
    struct lost_jobs *jobs;
    int *allowance;
    bool has_history;
    const struct counter_set *mapped_set; /* of the last signal; or NULL */
    struct counter_memory memory;
};

static void record_job(const struct lost_jobs *jobs, const Xpud__Job *job, Xpud__Code status)
{
    struct journal_entry entry = ring_jobs_describe(job);
    entry.context = jobs->context->id;
    entry.queue = jobs->queue_id;
    entry.status = (uint8_t)status;
    if (jobs->sequence == jobs->running.sequence && !jobs->running.step_number) {
        entry.measured = jobs->running.entry.measured;
        entry.started_ns = jobs->running.entry.started_ns;
        entry.duration_ns = jobs->running.entry.duration_ns;
    }
    journal_reader_record(jobs->context->worker, &entry);
}

static Xpud__Code status_of_unfinished(const struct lost_jobs *jobs)
{
    bool is_behind_fault =
        jobs->status == XPUD__CODE__DEVICE_FAULT && jobs->sequence > jobs->last_interrupted;
    return is_behind_fault ? XPUD__CODE__CANCELLED : jobs->status;
}

/* A signal that names no counter is ignored. */
static void fail_signal(struct ring_reading *reading, const Xpud__Counter *signal)
{
    const struct lost_jobs *jobs = reading->jobs;
    struct counter_memory *memory = &reading->memory;
    struct failure ignored;
    const struct counter_set *set =
        context_find_counters(jobs->context, signal->counters, &ignored);
    if (!set || signal->index >= set->count)
        return;
    if (set != reading->mapped_set) {
        counter_memory_unmap(memory);
        reading->mapped_set =
            counter_memory_map(memory, set->fds, set->count, &ignored) ? set : NULL;
        *reading->allowance -= RECORDS_PER_MAPPING;
    }
    if (reading->mapped_set &&
        counter_fail(&memory->counters[signal->index], jobs->status, jobs->fault))
        doorbell_ring(memory->doorbell);
}

static bool settle_job(void *data, const Xpud__Job *job)
{
    struct ring_reading *reading = data;
    struct lost_jobs *jobs = reading->jobs;
    jobs->sequence++;
    if (job && job->body_case == XPUD__JOB__BODY_SIGNAL) {
        jobs->finished = 0;
        fail_signal(reading, job->signal);
        return true;
    }
    bool has_finished = jobs->completed < jobs->finished;
    jobs->completed += has_finished;
    if (reading->has_history && !(job && job_names_counter_set(job)))
        record_job(jobs, job, has_finished ? XPUD__CODE__OK : status_of_unfinished(jobs));
    return true;
}

/*
 * Like a worker, this asks to be woken for later jobs, and releases the ring's room. The client
 * learns from the latter that its signals have been dealt with.
 */
static bool read_ring(struct ring_reading *reading)
{
    struct lost_jobs *jobs = reading->jobs;
    struct queue_ring *memory = map_ring(jobs->ring_fd);
    if (!memory)
        return true;
    atomic_store(&memory->header.reader_asleep, 1);
    ring_jobs_walk(memory, &jobs->cursor, reading->allowance, settle_job, reading);
    atomic_store(&memory->header.read, jobs->cursor);
    munmap(memory, sizeof *memory);
    counter_memory_unmap(&reading->memory);
    return *reading->allowance > 0 || jobs->cursor >= jobs->last_cursor;
}

bool lost_jobs_read(struct lost_jobs *jobs)
{
    return read_ring(
        &(struct ring_reading){jobs, shared_allowance(jobs->context), .has_history = true});
}

/* A closed context may have left its worker's table, through which the history finds it. */
bool lost_jobs_read_more(struct lost_jobs *jobs)
{
    int allowance = RECORDS_PER_LATER_TURN;
    return read_ring(
        &(struct ring_reading){jobs, &allowance, .has_history = !jobs->context->closed});
}

void lost_jobs_add(struct lost_jobs *jobs, const Xpud__Job *job)
{
    struct ring_reading reading = {jobs, shared_allowance(jobs->context), .has_history = true};
    if (job->body_case != XPUD__JOB__BODY_STEP)
        settle_job(&reading, job);
    counter_memory_unmap(&reading.memory);
}
