#include "daemon/supervisor/modules/module_restore.h"

#include <fcntl.h>
#include <string.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/modules/module_load.h"
#include "daemon/supervisor/modules/stacks.h"

static void on_restored(struct call *call, const struct answer *answer)
{
    struct module *module = CONTAINER_OF(call, struct module, restore_call);
    if (worker_restore_has_failed(module->worker, answer, &module->restore_deaths)) {
        log_about(LOG_LEVEL_WARNING, worker_subject(module->worker, answer->failure),
                  "a module of %s is lost: %s", module->worker->tenant->name,
                  answer->failure->message);
        module->lost = true;
    }
}

/* Modules are in the order of their handles, so instances and kernels come after their parents. */
void module_restore_all(struct worker *worker)
{
    for (size_t i = 0; i < worker->modules.count; i++) {
        struct module *module = worker->modules.entries[i].value;
        if (module->state != MODULE_READY || module->lost || module->state_in_code)
            continue;
        module_send_load(module, &module->restore_call, on_restored);
        if (module->parent)
            module_send_attach(module, NULL, NULL);
    }
}

/* ---- Replicas ---- */

static bool copy_code(struct module *replica, const struct module *module, struct failure *failure)
{
    memcpy(replica->key, module->key, MODULE_KEY_BYTES);
    replica->lazy = module->lazy;
    replica->state_bytes = module->state_bytes;
    replica->state_in_code = module->state_in_code;
    replica->portable_offset = module->portable_offset;
    replica->portable_is_spirv = module->portable_is_spirv;
    replica->compiled_fd = fcntl(module->compiled_fd, F_DUPFD_CLOEXEC, 0);
    replica->build_log = strdup(module->build_log);
    return (replica->compiled_fd >= 0 && replica->build_log) || fail_no_memory(failure);
}

static bool copy_instance(struct module *replica, const struct module *instance,
                          struct failure *failure)
{
    replica->code = module_replicate(instance->code, replica->worker, failure);
    if (!replica->code || replica->code->state_in_code)
        return replica->code != NULL;
    replica->variables = slab_replicate(instance->variables, replica->worker, failure);
    return replica->variables != NULL;
}

static bool copy_module(struct module *replica, const struct module *module,
                        struct failure *failure)
{
    replica->lost = module->lost;
    if (module->loaded && !(replica->loaded = message_copy(&module->loaded->base)))
        return fail_no_memory(failure);
    stacks_set(replica, module->stack_bytes);
    return module->code ? copy_instance(replica, module, failure)
                        : copy_code(replica, module, failure);
}

/* Copies the kernels that are loaded. The others are compiled again if they are ever needed. */
static bool copy_kernels(struct module *replica, const struct module *module,
                         struct failure *failure)
{
    for (size_t i = 0; i < module->kernels.count; i++) {
        const struct module *kernel = module->kernels.entries[i].value;
        bool is_first = module->kernels.entries[i].key == kernel->batch.indexes[0];
        if (kernel->state != MODULE_READY || !is_first)
            continue;
        struct module *copy =
            module_new_kernel(replica, &kernel->batch, kernel->id, MODULE_READY, failure);
        if (!copy || !copy_module(copy, kernel, failure))
            return false;
    }
    return true;
}

struct module *module_replicate(const struct module *module, struct worker *worker,
                                struct failure *failure)
{
    struct module *replica = map_find(&worker->modules, module->id);
    if (replica) {
        replica->holders++;
        return replica;
    }
    if (!(replica = module_new(worker, module->id, MODULE_READY, failure)))
        return NULL;
    replica->holders = 1;
    if (copy_module(replica, module, failure) && copy_kernels(replica, module, failure))
        return replica;
    module_free(replica);
    return NULL;
}
