#include "daemon/supervisor/modules/stacks.h"

#include <string.h>

#include "daemon/backend/cuda_stack.h"
#include "daemon/supervisor/memory/ledger.h"

/* The device memory that stacks take while a kernel with so much private memory is loaded. */
static uint64_t stack_bytes_on_device(const struct device *device, uint64_t private_bytes)
{
    if (strcmp(device->description.backend, "cuda") != 0 || private_bytes <= CUDA_USUAL_STACK_BYTES)
        return 0;
    uint64_t threads =
        (uint64_t)device->description.properties->max_compute_units * CUDA_MOST_RESIDENT_THREADS;
    uint64_t more_bytes = MIN(private_bytes, UINT32_MAX) - CUDA_USUAL_STACK_BYTES;
    return round_up(threads * more_bytes, SLAB_UNIT_BYTES);
}

uint64_t stacks_total(const struct worker *worker)
{
    uint64_t most = 0;
    for (size_t i = 0; i < worker->modules.count; i++) {
        const struct module *module = worker->modules.entries[i].value;
        most = MAX(most, module->stack_bytes);
    }
    return most;
}

void stacks_set(struct module *module, uint64_t bytes)
{
    if (bytes == module->stack_bytes)
        return;
    uint64_t before = stacks_total(module->worker);
    module->stack_bytes = bytes;
    ledger_recount_driver_memory(module->worker->share->residence, before,
                                 stacks_total(module->worker));
}

bool stacks_charge(struct module *module, uint64_t *refused_bytes, struct failure *failure)
{
    const struct worker *worker = module->worker;
    const Xpud__Module *loaded = module->loaded->module;
    const Xpud__Kernel *deepest = NULL;
    for (size_t i = 0; i < loaded->n_kernels; i++) {
        if (!deepest || loaded->kernels[i]->private_bytes > deepest->private_bytes)
            deepest = loaded->kernels[i];
    }
    uint64_t bytes = deepest ? stack_bytes_on_device(worker->device, deepest->private_bytes) : 0;
    if (bytes == 0)
        return true;
    uint64_t charged = stacks_total(worker);
    if (bytes > charged &&
        !ledger_check_driver_memory(worker->share->residence, bytes - charged, failure)) {
        failure_prefix(failure,
                       "kernel %s has %s of private memory, which takes %s for all the work-items "
                       "that the device can hold",
                       deepest->name, text_bytes(deepest->private_bytes).text,
                       text_bytes(bytes).text);
        *refused_bytes = bytes - charged;
        return false;
    }
    stacks_set(module, bytes);
    return true;
}

bool stacks_are_leaving(const struct worker_table *table, const struct device *device)
{
    list_for_each (worker, &table->all, struct worker, link) {
        for (size_t i = 0; worker->device == device && i < worker->modules.count; i++) {
            const struct module *module = worker->modules.entries[i].value;
            if (module->stack_bytes > 0 && module->state == MODULE_DESTROYING)
                return true;
        }
    }
    return false;
}
