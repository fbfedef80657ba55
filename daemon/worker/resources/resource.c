#include "daemon/worker/resources/resource.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/worker/resources/initial_values.h"

/* What one command has the driver do to a resource. */
struct resource_task {
    struct blocking_call call;
    struct resource *resource;
    uint64_t command_id;
    bool (*run)(struct resource_task *task); /* on a thread of the pool */
    bool succeeded;
    struct failure failure;
    int fd;       /* came with the command; or -1 */
    int reply_fd; /* goes with the answer; or -1 */
};

/* ---- On a thread of the pool ---- */

static bool import_slab(struct resource *slab, int fd, struct failure *failure)
{
    const struct worker_device *device = slab->table->device;
    void *address = address_to_pointer(slab->memory.address);
    if (!memfd_map_at(fd, address, slab->memory.size, failure))
        return false;
    if (device->backend->memory_import(device->handle, &slab->memory, failure))
        return true;
    munmap(address, slab->memory.size);
    return false;
}

static bool make_slab(struct resource_task *task)
{
    struct resource *slab = task->resource;
    struct backend_device *device = slab->table->device->handle;
    const struct backend *backend = slab->table->device->backend;
    struct failure *failure = &task->failure;

    if (slab->detached)
        return slab->made = true;
    if (slab->imported)
        return slab->made = import_slab(slab, task->fd, failure);
    if (task->fd >= 0)
        return slab->made = backend->memory_restore(device, &slab->memory, task->fd, failure);
    if (!backend->memory_create(device, &slab->memory, &task->reply_fd, failure))
        return false;
    if (backend->memory_zero(device, &slab->memory, failure))
        return slab->made = true;
    worker_abort_if_lost(failure);
    backend->memory_release(device, &slab->memory);
    return false;
}

static bool scrub_slab(struct resource_task *task)
{
    struct resource *slab = task->resource;
    const struct worker_device *device = slab->table->device;
    if (!slab->imported)
        return device->backend->memory_zero(device->handle, &slab->memory, &task->failure);
    memset(address_to_pointer(slab->memory.address), 0, slab->memory.size);
    return true;
}

static bool make_module(struct resource_task *task)
{
    struct resource *resource = task->resource;
    return resource->made = module_code_load(&resource->module, resource->table->device, task->fd,
                                             resource->lazy, &task->failure);
}

static bool make_instance(struct resource_task *task)
{
    struct resource *instance = task->resource;
    const struct resource *slab = instance->variables;
    return instance->made =
               initial_values_write(instance->code->module.state, instance->table->device,
                                    &slab->memory, slab->imported, &task->failure);
}

/* Writes nothing: a restored instance's variables keep their values from the earlier worker. */
static bool restore_instance(struct resource_task *task)
{
    return task->resource->made = true;
}

static void release_in_driver(struct resource *resource)
{
    const struct worker_device *device = resource->table->device;
    if (resource->kind == RESOURCE_MODULE) {
        module_code_unload(&resource->module, device);
    } else if (resource->kind == RESOURCE_SLAB && !resource->detached) {
        device->backend->memory_release(device->handle, &resource->memory);
        if (resource->imported)
            munmap(address_to_pointer(resource->memory.address), resource->memory.size);
    }
    resource->made = false;
}

static bool destroy_resource(struct resource_task *task)
{
    release_in_driver(task->resource);
    return true;
}

static void run_task(struct blocking_call *call)
{
    struct resource_task *task = CONTAINER_OF(call, struct resource_task, call);
    task->succeeded = task->run(task);
    if (!task->succeeded)
        worker_abort_if_lost(&task->failure);
}

/* ---- On the main thread ---- */

static void resource_free(struct resource *resource)
{
    map_remove(&resource->table->by_id, resource->id);
    for (size_t i = 0; resource->module.kernel_code && i < resource->module.kernel_count; i++) {
        if (resource->module.kernel_code[i].attached)
            resource_unuse(resource->module.kernel_code[i].attached);
    }
    module_code_fini(&resource->module);
    if (resource->code) {
        resource_unuse(resource->code);
        resource_unuse(resource->variables);
    }
    free(resource);
}

static void answer_with_description(const struct resource_task *task)
{
    const struct resource *resource = task->resource;
    Xpud__Slab slab = XPUD__SLAB__INIT;
    Xpud__Module module = XPUD__MODULE__INIT;
    Xpud__Report report = XPUD__REPORT__INIT;
    report.id = task->command_id;
    if (resource->kind == RESOURCE_SLAB) {
        slab.address = resource->memory.address;
        report.body_case = XPUD__REPORT__BODY_SLAB;
        report.slab = &slab;
    } else {
        const struct module_code *code = &(resource->code ? resource->code : resource)->module;
        module.n_kernels = code->kernel_count;
        module.kernels = code->kernels;
        if (resource->code) {
            module.n_variables = code->state->n_variables;
            module.variables = code->state->variables;
        }
        report.body_case = XPUD__REPORT__BODY_MODULE;
        report.module = &module;
    }
    report_send(resource->table->supervisor, &report, task->reply_fd);
}

/* Answers the task's command, and frees the resource if the driver does not have it. */
static void finish_task(struct blocking_call *call)
{
    struct resource_task *task = CONTAINER_OF(call, struct resource_task, call);
    struct resource *resource = task->resource;
    struct resource_table *table = resource->table;
    if (task->succeeded && resource->made)
        answer_with_description(task);
    else
        report_answer(table->supervisor, task->command_id, task->succeeded ? NULL : &task->failure);

    table->task_count--;
    resource->task = NULL;
    if (!resource->made)
        resource_free(resource);
    close_fd(&task->fd);
    close_fd(&task->reply_fd);
    free(task);
}

static void start_task_if_unused(struct resource *resource)
{
    struct resource_task *task = resource->task;
    if (task && !task->call.pool && resource->users == 0)
        call_pool_submit(&resource->table->calls, &task->call);
}

static enum call_class choose_class(bool (*run)(struct resource_task *))
{
    if (run == destroy_resource)
        return CALL_CLASS_DESTROY;
    return run == make_module ? CALL_CLASS_LOAD : CALL_CLASS_MEMORY;
}

/*
 * Gives the resource a task. A command that restores an earlier worker's state runs at once, on
 * this thread. Returns false if memory ran out, after refusing the command.
 */
static bool add_task(struct resource *resource, const Xpud__Command *command,
                     bool (*run)(struct resource_task *), int fd)
{
    struct resource_task *task = malloc(sizeof *task);
    if (!task) {
        struct failure failure;
        fail_no_memory(&failure);
        report_refusal(resource->table->supervisor, command, &failure);
        close_fd(&fd);
        return false;
    }
    *task = (struct resource_task){
        .call = {.class = choose_class(run), .run = run_task, .finish = finish_task},
        .resource = resource,
        .command_id = command->id,
        .run = run,
        .fd = fd,
        .reply_fd = -1,
    };
    resource->task = task;
    resource->table->task_count++;
    if (command->restoring) {
        run_task(&task->call);
        if (!task->succeeded && task->failure.code == XPUD__CODE__OUT_OF_MEMORY)
            worker_abort(&task->failure); /* as report_refusal does */
        finish_task(&task->call);
    } else {
        start_task_if_unused(resource);
    }
    return true;
}

/* Adds a copy of `description` to the table, with the task that makes it in the driver. */
static void add_resource(const struct resource *description, const Xpud__Command *command,
                         bool (*run)(struct resource_task *), int fd)
{
    struct resource_table *table = description->table;
    struct resource *resource = malloc(sizeof *resource);
    if (!resource || !map_insert(&table->by_id, description->id, resource)) {
        struct failure failure;
        fail_no_memory(&failure);
        report_refusal(table->supervisor, command, &failure);
        free(resource);
        close_fd(&fd);
        return;
    }
    *resource = *description;
    if (resource->code) {
        resource_use(resource->code);
        resource_use(resource->variables);
    }
    if (!add_task(resource, command, run, fd))
        resource_free(resource);
}

void resource_map_slab(struct resource_table *table, const Xpud__Command *command, int fd)
{
    const Xpud__MapSlab *map = command->map_slab;
    struct resource slab = {
        .table = table,
        .id = map->resource,
        .kind = RESOURCE_SLAB,
        .imported = map->import,
        .detached = map->detached,
        .memory = {.address = map->address,
                   .size = map->size,
                   .device_read_only = map->device_read_only},
    };
    add_resource(&slab, command, make_slab, fd);
}

static void load_instance(struct resource_table *table, const Xpud__Command *command)
{
    const Xpud__LoadModule *load = command->load_module;
    struct resource instance = {.table = table, .id = load->resource, .kind = RESOURCE_INSTANCE};
    struct failure failure;
    struct resource *code = resource_find(table, load->code, &failure);
    struct resource *variables = code ? resource_find(table, load->state, &failure) : NULL;
    if (variables &&
        (code->module.state || fail(&failure, BAD_MODULE, "the module has no variables"))) {
        instance.code = code;
        instance.variables = variables;
    }
    if (command->restoring)
        add_resource(&instance, command, restore_instance, -1);
    else if (instance.code)
        add_resource(&instance, command, make_instance, -1);
    else
        report_answer(table->supervisor, command->id, &failure);
}

void resource_load_module(struct resource_table *table, const Xpud__Command *command, int fd)
{
    if (command->load_module->code) {
        close_fd(&fd);
        load_instance(table, command);
        return;
    }
    struct resource module = {
        .table = table,
        .id = command->load_module->resource,
        .kind = RESOURCE_MODULE,
        .lazy = command->load_module->lazy,
    };
    add_resource(&module, command, make_module, fd);
}

void resource_attach_kernels(struct resource_table *table, const Xpud__Command *command)
{
    const Xpud__AttachKernels *attach = command->attach_kernels;
    struct failure failure;
    struct resource *lazy = resource_find(table, attach->module, &failure);
    struct resource *batch = lazy ? resource_find(table, attach->code, &failure) : NULL;
    if (!batch || !module_code_check_batch(&lazy->module, attach->kernels, attach->n_kernels,
                                           &batch->module, &failure)) {
        report_answer(table->supervisor, command->id, &failure);
        return;
    }
    Xpud__Kernel *kernels[COMPILE_BATCH_KERNELS];
    for (uint32_t i = 0; i < attach->n_kernels; i++) {
        uint32_t index = attach->kernels[i];
        module_code_attach(&lazy->module, index, &batch->module, i);
        lazy->module.kernel_code[index].attached = batch;
        resource_use(batch);
        kernels[i] = lazy->module.kernels[index];
    }

    Xpud__Module module = XPUD__MODULE__INIT;
    module.n_kernels = attach->n_kernels;
    module.kernels = kernels;
    Xpud__Report report = XPUD__REPORT__INIT;
    report.id = command->id;
    report.body_case = XPUD__REPORT__BODY_MODULE;
    report.module = &module;
    if (command->id != 0)
        report_send(table->supervisor, &report, -1);
}

struct resource *resource_find(struct resource_table *table, uint64_t id, struct failure *failure)
{
    struct resource *resource = map_find(&table->by_id, id);
    if (resource && !resource->task)
        return resource;
    fail(failure, NOT_FOUND, "the worker has no slab or module %" PRIu64, id);
    return NULL;
}

void resource_scrub(struct resource_table *table, const Xpud__Command *command)
{
    struct failure failure;
    struct resource *slab = resource_find(table, command->scrub->resource, &failure);
    if (slab)
        add_task(slab, command, scrub_slab, -1);
    else
        report_answer(table->supervisor, command->id, &failure);
}

void resource_destroy(struct resource_table *table, const Xpud__Command *command)
{
    struct failure failure;
    struct resource *resource = resource_find(table, command->destroy->resource, &failure);
    if (!resource) {
        report_answer(table->supervisor, command->id, NULL);
    } else if (!add_task(resource, command, destroy_resource, -1)) {
        /* The supervisor is about to reuse the address, so the resource must not stay. */
        fail_no_memory(&failure);
        worker_abort(&failure);
    }
}

void resource_use(struct resource *resource)
{
    resource->users++;
}

void resource_unuse(struct resource *resource)
{
    resource->users--;
    start_task_if_unused(resource);
}

void resource_table_init(struct resource_table *table, uv_loop_t *loop,
                         const struct worker_device *device, struct channel *supervisor)
{
    *table = (struct resource_table){.device = device, .supervisor = supervisor};
    call_pool_init(&table->calls, loop, device);
}

void resource_table_fini(struct resource_table *table)
{
    for (struct resource *resource; (resource = map_remove_last(&table->by_id));) {
        release_in_driver(resource);
        module_code_fini(&resource->module);
        free(resource);
    }
    map_fini(&table->by_id);
}
