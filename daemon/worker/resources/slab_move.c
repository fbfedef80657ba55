#include "daemon/worker/resources/slab_move.h"

#include <stdlib.h>

#include "daemon/worker/resources/host_copy.h"

struct move_task {
    struct blocking_call call;
    struct resource_table *table;
    uint64_t command_id;
    bool (*run)(struct move_task *task); /* on a thread of the pool */
    bool succeeded;
    struct failure failure;

    /* To attach or detach. The driver gets a copy of the slab's memory, which contexts read. */
    struct resource *slab;
    struct backend_memory memory;
    int fd;       /* came with the command; or -1 */
    int reply_fd; /* goes with the answer; or -1 */

    struct host_copy *copy; /* to copy */
};

/* ---- On a thread of the pool ---- */

static bool detach(struct move_task *task)
{
    const struct worker_device *device = task->table->device;
    device->backend->memory_release(device->handle, &task->memory);
    return true;
}

/* New memory needs no zeroing: no job runs until a copy has overwritten all of it. */
static bool attach(struct move_task *task)
{
    const struct worker_device *device = task->table->device;
    if (task->fd >= 0)
        return device->backend->memory_restore(device->handle, &task->memory, task->fd,
                                               &task->failure);
    return device->backend->memory_create(device->handle, &task->memory, &task->reply_fd,
                                          &task->failure);
}

static bool copy_slabs(struct move_task *task)
{
    return host_copy_run(task->copy, &task->failure);
}

static void run_task(struct blocking_call *call)
{
    struct move_task *task = CONTAINER_OF(call, struct move_task, call);
    task->succeeded = task->run(task);
    if (!task->succeeded)
        worker_abort_if_lost(&task->failure);
}

/* ---- On the main thread ---- */

static void close_files(int files[HOST_FILE_COUNT])
{
    for (size_t i = 0; i < HOST_FILE_COUNT; i++)
        close_fd(&files[i]);
}

static void finish_task(struct blocking_call *call)
{
    struct move_task *task = CONTAINER_OF(call, struct move_task, call);
    if (task->succeeded && task->slab) {
        task->slab->memory = task->memory;
        task->slab->detached = task->run == detach;
    }
    if (task->copy)
        close_files(task->copy->files);
    Xpud__Report report = XPUD__REPORT__INIT;
    report.id = task->command_id;
    if (task->succeeded)
        report_send(task->table->supervisor, &report, task->reply_fd);
    else
        report_answer(task->table->supervisor, task->command_id, &task->failure);
    task->table->task_count--;
    close_fd(&task->fd);
    close_fd(&task->reply_fd);
    free(task->copy);
    free(task);
}

static struct move_task *task_new(struct resource_table *table, const Xpud__Command *command,
                                  bool (*run)(struct move_task *), struct failure *failure)
{
    struct move_task *task = malloc(sizeof *task);
    if (!task) {
        fail_no_memory(failure);
        return NULL;
    }
    *task = (struct move_task){
        .call = {.class = CALL_CLASS_MEMORY, .run = run_task, .finish = finish_task},
        .table = table,
        .command_id = command->id,
        .run = run,
        .fd = -1,
        .reply_fd = -1,
    };
    return task;
}

static void task_submit(struct move_task *task)
{
    task->table->task_count++;
    call_pool_submit(&task->table->calls, &task->call);
}

static struct resource *find_slab(struct resource_table *table, uint64_t id, bool detached,
                                  struct failure *failure)
{
    struct resource *slab = resource_find(table, id, failure);
    if (!slab || slab->detached == detached)
        return slab;
    fail(failure, PROTOCOL, "the slab is %s", detached ? "attached" : "detached");
    return NULL;
}

static void change_mapping(struct resource_table *table, const Xpud__Command *command, uint64_t id,
                           bool (*run)(struct move_task *), int fd)
{
    struct failure failure;
    struct resource *slab = find_slab(table, id, run == attach, &failure);
    struct move_task *task = slab ? task_new(table, command, run, &failure) : NULL;
    if (!task) {
        report_answer(table->supervisor, command->id, &failure);
        close_fd(&fd);
        return;
    }
    task->slab = slab;
    task->memory = slab->memory;
    task->fd = fd;
    task_submit(task);
}

void slab_move_detach(struct slab_mover *mover, const Xpud__Command *command)
{
    change_mapping(mover->table, command, command->detach_slab->resource, detach, -1);
}

void slab_move_attach(struct slab_mover *mover, const Xpud__Command *command, int fd)
{
    change_mapping(mover->table, command, command->attach_slab->resource, attach, fd);
}

static bool describe_copy(struct resource_table *table, const Xpud__CopySlabs *message,
                          struct host_copy *copy, struct failure *failure)
{
    copy->device = table->device;
    copy->to_host = message->to_host;
    copy->range_count = message->n_resources;
    for (size_t i = 0; i < message->n_resources; i++) {
        const struct resource *slab = find_slab(table, message->resources[i], false, failure);
        if (!slab)
            return false;
        copy->ranges[i].start = slab->memory.address;
        copy->ranges[i].end = slab->memory.address + slab->memory.size;
    }
    return true;
}

void slab_move_copy(struct slab_mover *mover, const Xpud__Command *command)
{
    struct failure failure;
    struct host_copy *copy = malloc(sizeof *copy);
    struct move_task *task = NULL;
    if (!copy)
        fail_no_memory(&failure);
    else if (describe_copy(mover->table, command->copy_slabs, copy, &failure))
        task = task_new(mover->table, command, copy_slabs, &failure);
    if (!task) {
        report_answer(mover->table->supervisor, command->id, &failure);
        close_files(mover->files);
        free(copy);
        return;
    }
    for (size_t i = 0; i < HOST_FILE_COUNT; i++) {
        copy->files[i] = mover->files[i];
        mover->files[i] = -1;
    }
    copy->progressed = &task->call.progressed;
    task->copy = copy;
    task_submit(task);
}

void slab_move_host_file(struct slab_mover *mover, const Xpud__Command *command, int fd)
{
    mover->files[command->host_file->index] = fd;
}

void slab_mover_init(struct slab_mover *mover, struct resource_table *table)
{
    mover->table = table;
    for (size_t i = 0; i < HOST_FILE_COUNT; i++)
        mover->files[i] = -1;
}
