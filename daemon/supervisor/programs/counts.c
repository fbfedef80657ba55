#include "daemon/supervisor/programs/counts.h"

#include <string.h>

#include "daemon/history/store/store.h"

/* What is believed of one reading, so that no sum overflows. An absent daemon misses less. */
#define MOST_LAUNCHES (1ULL << 36)
#define MOST_BUSY_NS (1ULL << 50)

struct kernel_name {
    char text[LIMIT_READABLE_NAME_BYTES + 1];
};

static struct kernel_name read_name(const struct program *program, uint32_t entry)
{
    struct kernel_name name = {"(other kernels)"};
    if (entry != PROGRAM_OTHER_KERNELS && entry < LIMIT_PROGRAM_KERNELS &&
        program->page->names[entry][0]) {
        memcpy(name.text, program->page->names[entry], LIMIT_READABLE_NAME_BYTES);
        text_repair_utf8(name.text);
    }
    return name;
}

static struct job_record new_record(const struct program *program, enum job_kind kind,
                                    uint64_t submitted_ns)
{
    return (struct job_record){.origin = &program->origin,
                               .kind = kind,
                               .label = program->label[0] ? program->label : NULL,
                               .submitted_ns = (int64_t)submitted_ns};
}

/* Looks first, so that an idle counter's cache line stays with the program. */
static uint64_t take(_Atomic uint64_t *counter, uint64_t most)
{
    uint64_t count = atomic_load(counter) ? atomic_exchange(counter, 0) : 0;
    return MIN(count, most);
}

static void add_launches(struct program *program, struct job_record *record, uint64_t count)
{
    struct meter *meter = program->share->meter;
    record->count = count;
    meter->jobs[record->kind][meter_status_index(XPUD__CODE__OK)] += count;
    meter->usage.jobs += count;
    program->client->usage.jobs += count;
    store_add(program->client->services->store, record);
}

/*
 * When in the period the program was busy is not known. Its time is put behind that of its tenant's
 * other programs, so their times add up, but never to more than the period.
 */
static void add_busy_time(struct program *program, uint64_t busy_ns, uint64_t now_ns)
{
    struct share *share = program->share;
    struct job_record record = new_record(program, JOB_KIND_BUSY, now_ns);
    record.duration_ns = busy_ns;
    store_add(program->client->services->store, &record);

    uint64_t start_ns = MIN(program->counted_ns, now_ns);
    busy_time_add(&program->client->usage.busy, start_ns, MIN(start_ns + busy_ns, now_ns));
    start_ns = MAX(start_ns, MIN(share->programs_busy_until_ns, now_ns));
    share->programs_busy_until_ns = MIN(start_ns + busy_ns, now_ns);
    busy_time_add(&share->meter->usage.busy, start_ns, share->programs_busy_until_ns);
}

static void remember_kernel(struct program *program)
{
    struct client *client = program->client;
    text_copy(client->last_kernel, sizeof client->last_kernel,
              read_name(program, program->page->last_kernel).text);
}

void program_take_counts(struct program *program)
{
    struct program_page *page = program->page;
    const uint64_t now_ns = unix_ns();
    const uint64_t jobs_before = program->client->usage.jobs;
    const uint32_t kernel_count = page->kernel_count;
    for (uint32_t entry = 0; entry < MIN(kernel_count, LIMIT_PROGRAM_KERNELS); entry++) {
        const uint64_t count = take(&page->launches[entry], MOST_LAUNCHES);
        if (count == 0)
            continue;
        const struct kernel_name name = read_name(program, entry);
        struct job_record record = new_record(program, JOB_KIND_KERNEL, now_ns);
        record.kernel = name.text;
        add_launches(program, &record, count);
    }
    if (program->client->usage.jobs != jobs_before)
        remember_kernel(program);

    const uint64_t graph_launches = take(&page->graph_launches, MOST_LAUNCHES);
    struct job_record record = new_record(program, JOB_KIND_REPLAY, now_ns);
    if (graph_launches > 0)
        add_launches(program, &record, graph_launches);
    const uint64_t busy_ns = take(&page->busy_ns, MOST_BUSY_NS);
    if (busy_ns > 0)
        add_busy_time(program, busy_ns, now_ns);
    program->counted_ns = now_ns;
}

void program_take_all_counts(struct program_table *table)
{
    list_for_each (program, &table->all, struct program, link) {
        if (program->page)
            program_take_counts(program);
    }
}

/* When it was submitted is not known, so it has no wait. It is never dated before its client. */
static void add_timed(struct program *program, const Xpud__TimedKernels *message, size_t index)
{
    struct client *client = program->client;
    const int64_t started_ns = message->started_ns[index];
    const uint32_t *shape = &message->shapes[index * PROGRAM_SHAPE_VALUES];
    const struct kernel_name name = read_name(program, message->kernels[index]);
    struct job_record record = new_record(
        program, JOB_KIND_KERNEL, MIN((uint64_t)MAX(started_ns, client->connected_ns), unix_ns()));
    record.kernel = name.text;
    record.queue = message->streams[index];
    record.started_ns = started_ns;
    record.duration_ns = message->durations_ns[index];
    record.measured = started_ns >= 0 && record.duration_ns <= (uint64_t)(INT64_MAX - started_ns);
    for (size_t axis = 0; axis < 3; axis++) {
        record.local[axis] = shape[3 + axis];
        record.global[axis] = (uint64_t)shape[axis] * shape[3 + axis];
    }
    meter_add_job(program->share->meter, &record);
    usage_add(&client->usage, &record);
    store_add(client->services->store, &record);
}

bool program_add_timed(struct program *program, const Xpud__TimedKernels *message,
                       struct failure *failure)
{
    const size_t count = message->n_kernels;
    if (!program->page)
        return fail(failure, INVALID_ARGUMENT, "this client has not opened device %u",
                    program->device->description.index);
    if (count > LIMIT_TIMED_KERNELS)
        return fail(failure, LIMIT, "a report has at most %d kernels", LIMIT_TIMED_KERNELS);
    if (message->n_streams != count || message->n_started_ns != count ||
        message->n_durations_ns != count || message->n_shapes != count * PROGRAM_SHAPE_VALUES)
        return fail(failure, INVALID_ARGUMENT, "the lists of a report differ in length");
    for (size_t i = 0; i < count; i++)
        add_timed(program, message, i);
    remember_kernel(program);
    return true;
}
