#include "daemon/supervisor/queues/journal_reader.h"

#include <string.h>
#include <sys/mman.h>

#include "daemon/history/store/store.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/workers/context.h"
#include "proto/base/text.h"

/* While jobs flow, the worker is not asked to send word of them. */
#define READ_INTERVAL_MS 100

static bool proves_device(const struct job_record *record)
{
    return record->status == XPUD__CODE__OK && record->kind != JOB_KIND_WAIT &&
           record->kind != JOB_KIND_MARKER;
}

/* A job that its client dated far back would expire at once, and so be in nobody's account. */
static int64_t submitted_ns(const struct client *client, int64_t claimed_ns)
{
    if (claimed_ns >= client->connected_ns)
        return claimed_ns;
    bool clock_was_set_back = client->connected_ns > (int64_t)unix_ns();
    return clock_was_set_back ? claimed_ns : client->connected_ns;
}

/* Most jobs repeat the kernel before, and comparing is cheaper than checking UTF-8. */
static void remember_kernel(struct client *client, const char *name)
{
    if (name && strcmp(client->last_kernel, name) != 0)
        text_copy(client->last_kernel, sizeof client->last_kernel, name);
}

static bool times_fit(int64_t started_ns, uint64_t duration_ns)
{
    return started_ns >= 0 && duration_ns <= (uint64_t)(INT64_MAX - started_ns);
}

void journal_reader_count_busy(struct context *context, int64_t started_ns, uint64_t duration_ns)
{
    if (!times_fit(started_ns, duration_ns))
        return;
    const uint64_t start_ns = (uint64_t)started_ns;
    busy_time_add(&context->worker->share->meter->usage.busy, start_ns, start_ns + duration_ns);
    busy_time_add(&context->client->usage.busy, start_ns, start_ns + duration_ns);
}

void journal_reader_record(struct worker *worker, struct journal_entry *entry)
{
    struct context *context = map_find(&worker->contexts, entry->context);
    if (!context || entry->kind >= JOB_KIND_COUNT)
        return;
    entry->label[LIMIT_LABEL_BYTES] = '\0';
    text_repair_utf8(entry->label);
    struct job_record record = {
        .origin = &context->origin,
        .queue = entry->queue,
        .kind = (enum job_kind)entry->kind,
        .status = code_is_known(entry->status) ? entry->status : XPUD__CODE__SYSTEM,
        .kernel = module_kernel_name(worker, entry->module, entry->kernel),
        .label = entry->label[0] ? entry->label : NULL,
        .bytes = entry->bytes,
        .submitted_ns = submitted_ns(context->client, entry->submitted_ns),
        .measured = entry->measured && times_fit(entry->started_ns, entry->duration_ns),
        .started_ns = entry->started_ns,
        .duration_ns = entry->duration_ns,
    };
    memcpy(record.global, entry->global, sizeof record.global);
    memcpy(record.local, entry->local, sizeof record.local);
    if (proves_device(&record))
        worker->share->last_success_ms = uv_now(&worker->services->loop);
    worker->job_count += record.kind != JOB_KIND_BATCH;
    meter_add_job(worker->share->meter, &record);
    usage_add(&context->client->usage, &record);
    if (!entry->measured && entry->duration_ns > 0)
        journal_reader_count_busy(context, entry->started_ns, entry->duration_ns);
    remember_kernel(context->client, record.kernel);
    store_add(worker->services->store, &record);
}

/* Reads no further than what is there now, so that a flood cannot hold the loop. */
static bool read_entries(struct worker *worker)
{
    struct ring *ring = &worker->journal.ring;
    uint64_t start = ring->cursor;
    uint64_t backlog = MIN(ring_end(ring) - start, JOURNAL_RING_BYTES);
    struct journal_entry entry;
    size_t size;
    while (ring->cursor - start < backlog && ring_read(ring, &entry, sizeof entry, &size)) {
        if (size > offsetof(struct journal_entry, label) && ((char *)&entry)[size - 1] == '\0')
            journal_reader_record(worker, &entry);
    }
    if (ring->broken) {
        struct failure failure;
        fail(&failure, DEVICE_FAULT, "its journal was overwritten");
        worker_kill(worker, &failure);
        return false;
    }
    return backlog > 0;
}

static void on_timer(uv_timer_t *timer)
{
    struct worker_table *table = timer->data;
    bool flowing = false;
    list_for_each (worker, &table->all, struct worker, link) {
        if (worker->journal.memory)
            flowing |= read_entries(worker) || !ring_sleep(&worker->journal.ring);
    }
    if (!flowing)
        uv_timer_stop(timer);
}

void journal_reader_read(struct worker *worker)
{
    uv_timer_t *timer = &worker->table->journal_timer;
    if (!worker->journal.memory)
        return;
    read_entries(worker);
    if (!uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_timer, READ_INTERVAL_MS, READ_INTERVAL_MS);
}

void journal_reader_read_all(struct worker_table *table)
{
    list_for_each (worker, &table->all, struct worker, link) {
        if (worker->journal.memory)
            read_entries(worker);
    }
}

int journal_reader_open(struct worker_journal *journal, struct failure *failure)
{
    struct journal_memory *memory;
    int fd = memfd_new_sized("xpud-journal", sizeof *memory, failure);
    if (fd < 0)
        return -1;
    memory = memfd_map(fd, sizeof *memory, PROT_READ | PROT_WRITE, failure);
    if (!memory) {
        close(fd);
        return -1;
    }
    journal->memory = memory;
    ring_init(&journal->ring, &memory->header, memory->data, sizeof memory->data);
    return fd;
}

void journal_reader_close(struct worker *worker)
{
    struct journal_memory *memory = worker->journal.memory;
    read_entries(worker);
    munmap(memory, sizeof *memory);
    worker->journal.memory = NULL;
}
