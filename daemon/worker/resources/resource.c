#include "daemon/worker/resources/resource.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/backend/driver.h"
#include "daemon/worker/resources/initial_values.h"
#include "proto/base/text.h"

struct errand {
    uv_work_t work;
    struct list link; /* in its line: waiting for its turn, or running */
    uint64_t since_ns;
    uint64_t after; /* the count of dispatched jobs when it began */
    struct errand_line *line;
    struct resource *resource;
    uint64_t command_id;
    bool (*run)(struct errand *errand); /* on the pool */
    bool succeeded;
    struct failure failure;
    int fd;       /* from the supervisor */
    int reply_fd; /* for the supervisor */
};

/* ---- On the pool ---- */

static bool import_slab(struct resource *slab, int fd, struct failure *failure)
{
    struct worker *worker = slab->worker;
    void *address = address_to_pointer(slab->memory.address);
    if (!memfd_map_at(fd, address, slab->memory.size, failure))
        return false;
    if (worker->backend->memory_import(worker->device, &slab->memory, failure))
        return true;
    munmap(address, slab->memory.size);
    return false;
}

static bool make_slab(struct errand *errand)
{
    struct resource *slab = errand->resource;
    struct backend_device *device = slab->worker->device;
    const struct backend *backend = slab->worker->backend;
    struct failure *failure = &errand->failure;

    if (slab->imported)
        return slab->made = import_slab(slab, errand->fd, failure);
    if (errand->fd >= 0)
        return slab->made = backend->memory_restore(device, &slab->memory, errand->fd, failure);
    if (!backend->memory_create(device, &slab->memory, &errand->reply_fd, failure))
        return false;
    if (backend->memory_zero(device, &slab->memory, failure))
        return slab->made = true;
    worker_abort_if_lost(failure);
    backend->memory_release(device, &slab->memory);
    return false;
}

static bool scrub_slab(struct errand *errand)
{
    struct resource *slab = errand->resource;
    if (!slab->imported)
        return slab->worker->backend->memory_zero(slab->worker->device, &slab->memory,
                                                  &errand->failure);
    memset(address_to_pointer(slab->memory.address), 0, slab->memory.size);
    return true;
}

static void take_state(struct resource *module, Xpud__CompiledModule *compiled)
{
    if (!compiled->state || compiled->state->in_code)
        return;
    module->state = compiled->state;
    compiled->state = NULL;
    for (size_t i = 0; i < module->kernel_count; i++) {
        Xpud__Kernel *kernel = module->kernels[i];
        if (kernel->n_params > 0)
            message_free(kernel->params[--kernel->n_params]);
    }
}

static bool make_module(struct errand *errand)
{
    struct resource *module = errand->resource;
    struct worker *worker = module->worker;
    Xpud__CompiledModule *compiled = file_read_message(
        errand->fd, &xpud__compiled_module__descriptor, LIMIT_COMPILED_BYTES, &errand->failure);
    if (!compiled)
        return false;

    struct blob image = {compiled->image.data, compiled->image.len};
    module->module = worker->backend->module_load(worker->device, &image, compiled->kernels,
                                                  compiled->n_kernels, &errand->failure);
    if (module->module) {
        module->made = true;
        module->kernels = compiled->kernels;
        module->kernel_count = compiled->n_kernels;
        compiled->kernels = NULL;
        compiled->n_kernels = 0;
        take_state(module, compiled);
    }
    message_free(compiled);
    return module->made;
}

static bool make_instance(struct errand *errand)
{
    struct resource *instance = errand->resource;
    return instance->made =
               initial_values_write(instance->code->state, instance->variables, &errand->failure);
}

/* Its variables keep the values that they had in the earlier worker. */
static bool restore_instance(struct errand *errand)
{
    return errand->resource->made = true;
}

static void unmake(struct resource *resource)
{
    struct worker *worker = resource->worker;
    if (resource->kind == RESOURCE_MODULE) {
        worker->backend->module_unload(worker->device, resource->module);
    } else if (resource->kind == RESOURCE_SLAB) {
        worker->backend->memory_release(worker->device, &resource->memory);
        if (resource->imported)
            munmap(address_to_pointer(resource->memory.address), resource->memory.size);
    }
    resource->made = false;
}

static bool destroy_resource(struct errand *errand)
{
    unmake(errand->resource);
    return true;
}

static void run_errand(uv_work_t *work)
{
    struct errand *errand = work->data;
    errand->succeeded = errand->run(errand);
    if (!errand->succeeded)
        worker_abort_if_lost(&errand->failure);
}

/* ---- On the main thread ---- */

static void resource_free(struct resource *resource)
{
    map_remove(&resource->worker->resources, resource->id);
    for (size_t i = 0; i < resource->kernel_count; i++)
        message_free(resource->kernels[i]);
    free(resource->kernels);
    message_free(resource->state);
    if (resource->code) {
        resource_unuse(resource->code);
        resource_unuse(resource->variables);
    }
    free(resource);
}

static void describe(const struct errand *errand)
{
    const struct resource *resource = errand->resource;
    Xpud__Slab slab = XPUD__SLAB__INIT;
    Xpud__Module module = XPUD__MODULE__INIT;
    Xpud__Report report = XPUD__REPORT__INIT;
    report.id = errand->command_id;
    if (resource->kind == RESOURCE_SLAB) {
        slab.address = resource->memory.address;
        report.body_case = XPUD__REPORT__BODY_SLAB;
        report.slab = &slab;
    } else {
        const struct resource *code = resource->code ? resource->code : resource;
        module.n_kernels = code->kernel_count;
        module.kernels = code->kernels;
        report.body_case = XPUD__REPORT__BODY_MODULE;
        report.module = &module;
    }
    worker_report(resource->worker, &report, errand->reply_fd);
}

static void finish_errand(uv_work_t *work, int status);

static void advance_line(struct worker *worker, struct errand_line *line)
{
    while (list_length(&line->running) < ERRANDS_PER_LINE && !list_is_empty(&line->waiting)) {
        struct errand *errand = CONTAINER_OF(list_shift(&line->waiting), struct errand, link);
        errand->since_ns = monotonic_ns();
        errand->after = worker->dispatched;
        list_append(&line->running, &errand->link);
        uv_queue_work(&worker->loop, &errand->work, run_errand, finish_errand);
    }
}

static void finish_errand(uv_work_t *work, UNUSED int status)
{
    struct errand *errand = work->data;
    struct resource *resource = errand->resource;
    struct worker *worker = resource->worker;
    if (errand->succeeded && resource->made)
        describe(errand);
    else
        worker_answer(worker, errand->command_id, errand->succeeded ? NULL : &errand->failure);

    if (errand->line) {
        list_remove(&errand->link);
        advance_line(worker, errand->line);
    }
    worker->errands--;
    resource->errand = NULL;
    if (!resource->made)
        resource_free(resource);
    close_fd(&errand->fd);
    close_fd(&errand->reply_fd);
    free(errand);
}

static void start_errand_if_unused(struct resource *resource)
{
    struct errand *errand = resource->errand;
    if (!errand || errand->line || resource->users > 0)
        return;
    struct worker *worker = resource->worker;
    errand->line = &worker->lines[errand->run == destroy_resource ? LINE_DESTROY
                                  : errand->run == make_module    ? LINE_LOAD
                                                                  : LINE_MEMORY];
    list_append(&errand->line->waiting, &errand->link);
    advance_line(worker, errand->line);
}

/* False if there is no memory for it, which has been answered. */
static bool add_errand(struct resource *resource, const Xpud__Command *command,
                       bool (*run)(struct errand *), int fd)
{
    struct errand *errand = malloc(sizeof *errand);
    if (!errand) {
        struct failure failure;
        fail_no_memory(&failure);
        worker_refuse(resource->worker, command, &failure);
        close_fd(&fd);
        return false;
    }
    *errand = (struct errand){
        .work.data = errand,
        .resource = resource,
        .command_id = command->id,
        .run = run,
        .fd = fd,
        .reply_fd = -1,
    };
    resource->errand = errand;
    resource->worker->errands++;
    if (command->restoring) {
        run_errand(&errand->work);
        if (!errand->succeeded && errand->failure.code == XPUD__CODE__OUT_OF_MEMORY)
            worker_abort(&errand->failure); /* as worker_refuse does */
        finish_errand(&errand->work, 0);
    } else {
        start_errand_if_unused(resource);
    }
    return true;
}

static void make(const struct resource *description, const Xpud__Command *command,
                 bool (*run)(struct errand *), int fd)
{
    struct worker *worker = description->worker;
    struct resource *resource = malloc(sizeof *resource);
    if (!resource || !map_insert(&worker->resources, description->id, resource)) {
        struct failure failure;
        fail_no_memory(&failure);
        worker_refuse(worker, command, &failure);
        free(resource);
        close_fd(&fd);
        return;
    }
    *resource = *description;
    if (resource->code) {
        resource_use(resource->code);
        resource_use(resource->variables);
    }
    if (!add_errand(resource, command, run, fd))
        resource_free(resource);
}

void resource_map_slab(struct worker *worker, const Xpud__Command *command, int fd)
{
    const Xpud__MapSlab *map = command->map_slab;
    struct resource slab = {
        .worker = worker,
        .id = map->resource,
        .kind = RESOURCE_SLAB,
        .imported = map->import,
        .memory = {.address = map->address,
                   .size = map->size,
                   .device_read_only = map->device_read_only},
    };
    make(&slab, command, make_slab, fd);
}

static void load_instance(struct worker *worker, const Xpud__Command *command)
{
    const Xpud__LoadModule *load = command->load_module;
    struct resource instance = {.worker = worker, .id = load->resource, .kind = RESOURCE_INSTANCE};
    struct failure failure;
    struct resource *code = resource_find(worker, load->code, &failure);
    struct resource *variables = code ? resource_find(worker, load->state, &failure) : NULL;
    if (variables && (code->state || fail(&failure, BAD_MODULE, "the module has no variables"))) {
        instance.code = code;
        instance.variables = variables;
    }
    if (command->restoring)
        make(&instance, command, restore_instance, -1);
    else if (instance.code)
        make(&instance, command, make_instance, -1);
    else
        worker_answer(worker, command->id, &failure);
}

void resource_load_module(struct worker *worker, const Xpud__Command *command, int fd)
{
    if (command->load_module->code) {
        close_fd(&fd);
        load_instance(worker, command);
        return;
    }
    struct resource module = {
        .worker = worker,
        .id = command->load_module->resource,
        .kind = RESOURCE_MODULE,
    };
    make(&module, command, make_module, fd);
}

struct resource *resource_find(struct worker *worker, uint64_t id, struct failure *failure)
{
    struct resource *resource = map_find(&worker->resources, id);
    if (resource && !resource->errand)
        return resource;
    fail(failure, NOT_FOUND, "the worker has no slab or module %" PRIu64, id);
    return NULL;
}

void resource_scrub(struct worker *worker, const Xpud__Command *command)
{
    struct failure failure;
    struct resource *slab = resource_find(worker, command->scrub->resource, &failure);
    if (slab)
        add_errand(slab, command, scrub_slab, -1);
    else
        worker_answer(worker, command->id, &failure);
}

void resource_destroy(struct worker *worker, const Xpud__Command *command)
{
    struct failure failure;
    struct resource *resource = resource_find(worker, command->destroy->resource, &failure);
    if (!resource) {
        worker_answer(worker, command->id, NULL);
    } else if (!add_errand(resource, command, destroy_resource, -1)) {
        /* The supervisor is about to reuse its address, so it cannot be left behind. */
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
    start_errand_if_unused(resource);
}

void resource_abort_if_stuck(struct worker *worker, uint64_t timeout_ns, uint64_t oldest_in_flight)
{
    uint64_t now_ns = monotonic_ns();
    for (size_t i = 0; i < LINE_COUNT; i++) {
        list_for_each (errand, &worker->lines[i].running, struct errand, link) {
            if (oldest_in_flight <= errand->after)
                errand->since_ns = now_ns;
            if (now_ns - errand->since_ns > timeout_ns)
                worker_abort_hung(timeout_ns);
        }
    }
}

void resource_destroy_all(struct worker *worker)
{
    for (struct resource *resource; (resource = map_remove_last(&worker->resources));) {
        unmake(resource);
        resource->code = NULL; /* What an instance uses may have gone before it. */
        resource_free(resource);
    }
    map_fini(&worker->resources);
}
