#include "daemon/supervisor/modules/module.h"

#include <fcntl.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/modules/stacks.h"
#include "daemon/supervisor/tenants/tenant.h"

/* Unused modules that a worker keeps loaded. Others come back from the compiler's cache on disk. */
#define UNHELD_MODULES_KEPT 128

/* More than any device has, and far from overflowing. */
#define MAX_STATE_BYTES (1ULL << 48)

bool module_hash_source(int source_fd, uint8_t key[MODULE_KEY_BYTES])
{
    struct sha256_ctx hash;
    uint8_t chunk[64 * 1024];
    sha256_init(&hash);
    ssize_t size;
    for (off_t offset = 0; (size = pread(source_fd, chunk, sizeof chunk, offset)) > 0;
         offset += size)
        sha256_update(&hash, (size_t)size, chunk);
    sha256_digest(&hash, MODULE_KEY_BYTES, key);
    return size == 0;
}

const char *module_kernel_name(const struct worker *worker, uint64_t module_id, uint32_t index)
{
    const struct module *module = map_find(&worker->modules, module_id);
    if (!module || !module->loaded || index >= module->loaded->module->n_kernels)
        return NULL;
    return module->loaded->module->kernels[index]->name;
}

const struct module *module_code(const struct module *module)
{
    return module->code ? module->code : module;
}

/* ---- Giving back ---- */

static void module_free(struct module *module)
{
    stacks_set(module, 0);
    map_remove(&module->worker->modules, module->id);
    if (module->variables)
        slab_drop(module->variables);
    if (module->code)
        module_drop(module->code);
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
 * The worker leaves an instance's slab alone until the instance has gone. Dropping the slab first
 * lets a request that needs its room see that it is on its way back.
 */
static void destroy(struct module *module)
{
    module->state = MODULE_DESTROYING;
    if (module->variables)
        slab_drop(module->variables);
    module->variables = NULL;
    worker_call_on_resource(module->worker, &module->call, XPUD__COMMAND__BODY_DESTROY, module->id,
                            on_destroyed);
}

/* Returns the module that has been unused for longest, and counts the unused ones. */
static struct module *oldest_unheld(const struct worker *worker, size_t *count)
{
    struct module *oldest = NULL;
    *count = 0;
    for (size_t i = 0; i < worker->modules.count; i++) {
        struct module *module = worker->modules.entries[i].value;
        if (module->state != MODULE_READY || module->holders > 0)
            continue;
        ++*count;
        if (!oldest || module->dropped_at_ms < oldest->dropped_at_ms)
            oldest = module;
    }
    return oldest;
}

void module_trim_cache(struct worker *worker, size_t keep)
{
    size_t count;
    for (struct module *module; (module = oldest_unheld(worker, &count)) && count > keep;)
        destroy(module);
}

void module_drop(struct module *module)
{
    struct worker *worker = module->worker;
    if (--module->holders > 0)
        return;
    if (module->code || module->stack_bytes > 0) {
        destroy(module);
        return;
    }
    module->dropped_at_ms = uv_now(&worker->services->loop);
    module_trim_cache(worker, worker->child ? UNHELD_MODULES_KEPT : 0);
}

/* ---- Compiling and loading ---- */

static void tell_waiters(struct list *waiters, const struct module_outcome *outcome)
{
    while (!list_is_empty(waiters)) {
        struct module_waiter *waiter =
            CONTAINER_OF(list_shift(waiters), struct module_waiter, link);
        if (outcome->module)
            outcome->module->holders++;
        waiter->ready(waiter, outcome);
    }
}

static void fail_waiters(struct module *module, const struct module_outcome *outcome)
{
    module->state = MODULE_DESTROYING;
    tell_waiters(&module->waiters, outcome);
    module_free(module);
}

static void give_up(struct module *module, const char *build_log, const struct failure *failure)
{
    fail_waiters(module, &(struct module_outcome){.build_log = build_log, .failure = failure});
}

static void become_ready(struct module *module)
{
    module->state = MODULE_READY;
    module->holders = 1;
    tell_waiters(&module->waiters,
                 &(struct module_outcome){.module = module,
                                          .cached = module->cached,
                                          .build_log = module_code(module)->build_log});
    module_drop(module);
}

static void on_loaded(struct call *call, const struct answer *answer)
{
    struct module *module = CONTAINER_OF(call, struct module, call);
    if (answer->failure || (*answer->report)->body_case != XPUD__REPORT__BODY_MODULE) {
        struct failure silent;
        fail(&silent, PROTOCOL, "the worker did not describe the module");
        give_up(module, module_code(module)->build_log,
                answer->failure ? answer->failure : &silent);
        return;
    }
    module->loaded = *answer->report;
    *answer->report = NULL;
    for (size_t i = 0; i < module->loaded->module->n_kernels; i++) {
        char *name = module->loaded->module->kernels[i]->name;
        if (strlen(name) > LIMIT_KERNEL_NAME_BYTES)
            name[LIMIT_KERNEL_NAME_BYTES] = '\0';
        text_repair_utf8(name);
    }
    struct failure failure;
    struct module_outcome refusal = {.build_log = "", .failure = &failure};
    if (stacks_charge(module, &refusal.refused_bytes, &failure)) {
        become_ready(module);
        return;
    }
    module->state = MODULE_DESTROYING;
    tell_waiters(&module->waiters, &refusal);
    destroy(module);
}

static void send_load(struct module *module, struct call *call, call_done_fn *done)
{
    Xpud__LoadModule load = XPUD__LOAD_MODULE__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.restoring = call == &module->restore_call;
    command.body_case = XPUD__COMMAND__BODY_LOAD_MODULE;
    command.load_module = &load;
    load.resource = module->id;
    if (module->code && (command.restoring || !module->code->state_in_code)) {
        load.code = module->code->id;
        load.state = module->variables ? module->variables->id : 0;
    }
    worker_call(module->worker, call, &command, load.code ? -1 : module_code(module)->compiled_fd,
                done);
}

static void on_compiled(struct compilation *compilation, const Xpud__CompileResult *result,
                        int compiled_fd, const struct failure *failure)
{
    struct module *module = CONTAINER_OF(compilation, struct module, compilation);
    module->state = MODULE_LOADING;
    module->compiled_fd = compiled_fd;
    if (failure) {
        give_up(module, result ? result->log : "", failure);
        return;
    }
    struct failure trouble;
    module->cached = result->cached;
    module->spirv_offset = result->portable_offset;
    module->state_bytes = MIN(result->state_bytes, MAX_STATE_BYTES);
    module->state_in_code = result->state_in_code && result->state_bytes > 0;
    module->build_log = strdup(result->log);
    if (!(module->build_log ? module->start_worker(module->worker, &trouble)
                            : fail_no_memory(&trouble)))
        give_up(module, result->log, &trouble);
    else if (module->state_in_code)
        become_ready(module);
    else
        send_load(module, &module->call, on_loaded);
}

static struct module *module_new(struct worker *worker, uint64_t id, enum module_state state,
                                 struct failure *failure)
{
    struct module *module = malloc(sizeof *module);
    if (!module || !map_insert(&worker->modules, id, module)) {
        free(module);
        fail_no_memory(failure);
        return NULL;
    }
    *module = (struct module){.worker = worker, .id = id, .state = state, .compiled_fd = -1};
    list_init(&module->waiters);
    return module;
}

static bool module_start(struct worker *worker, const uint8_t key[MODULE_KEY_BYTES], int source_fd,
                         module_start_worker_fn *start_worker, struct module_waiter *waiter,
                         struct failure *failure)
{
    if (!tenant_check_quota(worker->tenant, QUOTA_MODULES, failure))
        return false;
    int source = fcntl(source_fd, F_DUPFD_CLOEXEC, 0);
    if (source < 0)
        return fail_errno(failure, "cannot keep the module");
    struct module *module =
        module_new(worker, tenant_new_handle(worker->tenant), MODULE_COMPILING, failure);
    if (!module) {
        close(source);
        return false;
    }
    memcpy(module->key, key, MODULE_KEY_BYTES);
    module->start_worker = start_worker;
    list_append(&module->waiters, &waiter->link);
    compilation_start(&module->compilation, worker, source, on_compiled);
    return true;
}

static struct module *find_by_key(const struct worker *worker, const uint8_t key[MODULE_KEY_BYTES])
{
    for (size_t i = 0; i < worker->modules.count; i++) {
        struct module *module = worker->modules.entries[i].value;
        if (module->state != MODULE_DESTROYING && !module->lost && !module->code &&
            memcmp(module->key, key, MODULE_KEY_BYTES) == 0)
            return module;
    }
    return NULL;
}

void module_acquire(struct worker *worker, const uint8_t key[MODULE_KEY_BYTES], int source_fd,
                    module_start_worker_fn *start_worker, struct module_waiter *waiter)
{
    struct failure failure;
    struct module *module = find_by_key(worker, key);
    if (module && module->state == MODULE_READY) {
        module->holders++;
        waiter->ready(waiter, &(struct module_outcome){.module = module,
                                                       .cached = true,
                                                       .build_log = module->build_log});
    } else if (module) {
        list_append(&module->waiters, &waiter->link);
    } else if (!module_start(worker, key, source_fd, start_worker, waiter, &failure)) {
        waiter->ready(waiter, &(struct module_outcome){.build_log = "", .failure = &failure});
    }
}

static bool is_wanted(const struct module *module)
{
    list_for_each (waiter, &module->waiters, struct module_waiter, link) {
        if (!*waiter->has_left)
            return true;
    }
    return false;
}

/* The loop runs backwards, because cancelling may remove the module at once. */
void module_cancel_unwanted(struct worker *worker)
{
    compilation_cancel_of_closed_contexts(worker->table);
    for (size_t i = worker->modules.count; i-- > 0;) {
        struct module *module = worker->modules.entries[i].value;
        if (module->state == MODULE_COMPILING && !module->lost && !is_wanted(module)) {
            module->lost = true;
            compilation_cancel(&module->compilation);
        }
    }
}

/* ---- Instances ---- */

static void on_variables_made(void *data, struct slab *slab, const struct failure *cause)
{
    struct module *instance = data;
    instance->variables = slab;
    if (slab) {
        send_load(instance, &instance->call, on_loaded);
        return;
    }
    struct failure failure = *cause;
    failure_prefix(&failure, "the module's program-scope variables take %s",
                   text_bytes(instance->code->state_bytes).text);
    fail_waiters(instance, &(struct module_outcome){.build_log = "",
                                                    .failure = &failure,
                                                    .refused_bytes = instance->code->state_bytes});
}

void module_instantiate(const struct module_outcome *shared, uint64_t context_id,
                        struct module_waiter *waiter)
{
    struct module *code = shared->module;
    struct worker *worker = code->worker;
    struct failure failure;
    struct module *instance =
        module_new(worker, tenant_new_handle(worker->tenant), MODULE_LOADING, &failure);
    if (!instance) {
        module_drop(code);
        waiter->ready(waiter, &(struct module_outcome){.build_log = "", .failure = &failure});
        return;
    }
    instance->code = code;
    instance->cached = shared->cached;
    list_append(&instance->waiters, &waiter->link);
    const struct slab_spec spec = {
        .context = context_id,
        .kind = XPUD__MEMORY_KIND__MEMORY_DEVICE,
        .size = round_up(code->state_bytes, SLAB_UNIT_BYTES),
    };
    if (code->state_in_code)
        on_variables_made(instance, slab_charge_only(worker, &spec, &failure), &failure);
    else
        slab_acquire(worker, &spec, on_variables_made, instance);
}

/* ---- In another process ---- */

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

static void restore(struct module *module)
{
    if (module->state == MODULE_READY && !module->lost && !module->state_in_code)
        send_load(module, &module->restore_call, on_restored);
}

/* Modules are in the order of their handles, so an instance comes after its code. */
void module_restore_all(struct worker *worker)
{
    for (size_t i = 0; i < worker->modules.count; i++)
        restore(worker->modules.entries[i].value);
}

static bool copy_code(struct module *replica, const struct module *module, struct failure *failure)
{
    memcpy(replica->key, module->key, MODULE_KEY_BYTES);
    replica->state_bytes = module->state_bytes;
    replica->state_in_code = module->state_in_code;
    replica->spirv_offset = module->spirv_offset;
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

struct module *module_replicate(const struct module *module, struct worker *worker,
                                struct failure *failure)
{
    struct module *replica = map_find(&worker->modules, module->id);
    if (replica && replica->state == MODULE_DESTROYING) {
        fail(failure, NOT_READY, "the worker is still unloading that module");
        return NULL;
    }
    if (replica) {
        replica->holders++;
        return replica;
    }
    if (!(replica = module_new(worker, module->id, MODULE_READY, failure)))
        return NULL;
    replica->lost = module->lost;
    replica->holders = 1;
    replica->loaded = module->loaded ? message_copy(&module->loaded->base) : NULL;
    if (!((replica->loaded || !module->loaded || fail_no_memory(failure)) &&
          (module->code ? copy_instance(replica, module, failure)
                        : copy_code(replica, module, failure)))) {
        module_free(replica);
        return NULL;
    }
    stacks_set(replica, module->stack_bytes);
    if (worker->channel)
        restore(replica);
    return replica;
}
