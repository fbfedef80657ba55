#include "daemon/supervisor/modules/module.h"

#include <stdlib.h>

#include "daemon/supervisor/modules/stacks.h"
#include "daemon/supervisor/tenants/descriptors.h"
#include "daemon/supervisor/tenants/tenant.h"

/* Unused modules that a worker keeps loaded. Others come back from the compiler's cache on disk. */
#define UNHELD_MODULES_KEPT 128

/* The kernels with code that those may have together. Each can take a descriptor and mappings. */
#define UNHELD_KERNELS_KEPT 1024

struct module *module_new(struct worker *worker, uint64_t id, enum module_state state,
                          struct failure *failure)
{
    struct module *module = malloc(sizeof *module);
    if (!module || !map_insert(&worker->modules, id, module)) {
        free(module);
        fail_no_memory(failure);
        return NULL;
    }
    *module = (struct module){
        .worker = worker, .id = id, .state = state, .source_fd = -1, .compiled_fd = -1};
    list_init(&module->waiters);
    return module;
}

bool module_add_kernel(struct module *module, uint32_t index, struct failure *failure)
{
    if (!map_insert(&module->parent->kernels, index, module))
        return fail_no_memory(failure);
    module->batch.indexes[module->batch.count++] = index;
    return true;
}

/* The batch must have that kernel. */
static uint32_t position_in_batch(const struct kernel_batch *batch, uint32_t index)
{
    uint32_t position = 0;
    while (batch->indexes[position] != index)
        position++;
    return position;
}

void module_remove_kernel(struct module *module, uint32_t index)
{
    struct kernel_batch *batch = &module->batch;
    uint32_t position = position_in_batch(batch, index);
    batch->indexes[position] = batch->indexes[--batch->count];
    map_remove(&module->parent->kernels, index);
}

struct module *module_new_kernel(struct module *parent, const struct kernel_batch *batch,
                                 uint64_t id, enum module_state state, struct failure *failure)
{
    struct module *module = module_new(parent->worker, id, state, failure);
    if (!module)
        return NULL;
    module->is_kernel = true;
    module->parent = parent;
    module->holders = 1;
    parent->worker->tenant->other_fds++;
    for (uint32_t i = 0; i < batch->count; i++) {
        bool is_new = !map_find(&parent->kernels, batch->indexes[i]) ||
                      fail(failure, EXISTS, "kernel %u has code already", batch->indexes[i]);
        if (!is_new || !module_add_kernel(module, batch->indexes[i], failure)) {
            module_free(module);
            return NULL;
        }
    }
    return module;
}

struct module *module_code(struct module *module)
{
    return module->code ? module->code : module;
}

const char *module_kernel_name(const struct worker *worker, uint64_t module_id, uint32_t index)
{
    const struct module *module = map_find(&worker->modules, module_id);
    if (!module || !module->loaded || index >= module->loaded->module->n_kernels)
        return NULL;
    const Xpud__Kernel *kernel = module->loaded->module->kernels[index];
    return kernel->readable_name[0] ? kernel->readable_name : kernel->name;
}

Xpud__Kernel *module_describe_kernel(struct module *module, uint32_t index)
{
    const struct module *made = map_find(&module_code(module)->kernels, index);
    if (made && made->state == MODULE_READY && !made->lost)
        return made->loaded->module->kernels[position_in_batch(&made->batch, index)];
    return module->loaded->module->kernels[index];
}

/* ---- Giving back ---- */

void module_detach(struct module *module)
{
    if (!module->parent)
        return;
    for (uint32_t i = 0; i < module->batch.count; i++)
        map_remove(&module->parent->kernels, module->batch.indexes[i]);
    module->parent = NULL;
    module->worker->tenant->other_fds--;
}

void module_cancel(struct module *module)
{
    module->lost = true;
    module_detach(module);
    compilation_cancel(&module->compilation);
}

/* None of the kernel modules is loading, because a request that waits for one holds the parent. */
static void release_kernels(struct module *parent)
{
    for (struct module *module; (module = map_remove_last(&parent->kernels));) {
        module_detach(module);
        if (module->state == MODULE_COMPILING)
            module_cancel(module);
        else if (module->state == MODULE_COMPILED)
            module_free(module);
        else
            module_drop(module);
    }
    map_fini(&parent->kernels);
}

void module_free(struct module *module)
{
    release_kernels(module);
    module_detach(module);
    stacks_set(module, 0);
    map_remove(&module->worker->modules, module->id);
    if (module->variables)
        slab_drop(module->variables);
    if (module->code)
        module_drop(module->code);
    close_fd(&module->source_fd);
    close_fd(&module->compiled_fd);
    message_free(module->loaded);
    free(module->build_log);
    free(module);
}

static void on_destroyed(struct call *call, UNUSED const struct answer *answer)
{
    module_free(CONTAINER_OF(call, struct module, call));
}

/*
 * The worker leaves an instance's slab, and a lazy module's kernels, alone until their user has
 * gone. Dropping them first lets a request that needs their room see that it is on its way back.
 */
void module_destroy(struct module *module)
{
    module->state = MODULE_DESTROYING;
    release_kernels(module);
    if (module->variables)
        slab_drop(module->variables);
    module->variables = NULL;
    worker_call_on_resource(module->worker, &module->call, XPUD__COMMAND__BODY_DESTROY, module->id,
                            on_destroyed);
}

/* Returns the module that has been unused for longest if too many are unused, or else NULL. */
static struct module *find_surplus(const struct worker *worker, size_t keep)
{
    struct module *oldest = NULL;
    size_t count = 0;
    size_t kernel_count = 0;
    for (size_t i = 0; i < worker->modules.count; i++) {
        struct module *module = worker->modules.entries[i].value;
        if (module->state != MODULE_READY || module->holders > 0)
            continue;
        count++;
        kernel_count += module->kernels.count;
        if (!oldest || module->dropped_at_ms < oldest->dropped_at_ms)
            oldest = module;
    }
    size_t kernels_kept = descriptors_are_plentiful(worker->tenant) ? UNHELD_KERNELS_KEPT : 0;
    return count > keep || kernel_count > kernels_kept ? oldest : NULL;
}

void module_trim_cache(struct worker *worker, size_t keep)
{
    for (struct module *module; (module = find_surplus(worker, keep));)
        module_destroy(module);
}

static bool needs_stacks(const struct module *module)
{
    for (size_t i = 0; i < module->kernels.count; i++) {
        const struct module *kernel = module->kernels.entries[i].value;
        if (kernel->stack_bytes > 0)
            return true;
    }
    return module->stack_bytes > 0;
}

/* The loop goes by indexes, because cancelling takes several entries out of the map. */
static void cancel_prefetches(struct module *parent)
{
    for (uint32_t i = 0; parent->lazy && i < parent->loaded->module->n_kernels; i++) {
        struct module *module = map_find(&parent->kernels, i);
        if (module && module->state == MODULE_COMPILING)
            module_cancel(module);
    }
}

void module_drop(struct module *module)
{
    struct worker *worker = module->worker;
    if (--module->holders > 0)
        return;
    if (module->code || module->is_kernel || needs_stacks(module)) {
        module_destroy(module);
        return;
    }
    cancel_prefetches(module);
    module->dropped_at_ms = uv_now(&worker->services->loop);
    module_trim_cache(worker, worker->child ? UNHELD_MODULES_KEPT : 0);
}
