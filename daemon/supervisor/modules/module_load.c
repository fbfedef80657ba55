#include "daemon/supervisor/modules/module_load.h"

#include <fcntl.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/supervisor/modules/spare_compiler.h"
#include "daemon/supervisor/modules/stacks.h"
#include "daemon/supervisor/tenants/descriptors.h"
#include "daemon/supervisor/tenants/tenant.h"

/* The most batches that may be compiling, or waiting for that, in one tenant's background. */
#define MAX_PREFETCHES 256

/*
 * A batch gets about this much of a lazy module's bitcode. Small kernels then share the fixed cost
 * of a compiler, and nobody waits for a large kernel that only happens to be in the same batch.
 */
#define BATCH_BYTES (48U << 10)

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

/* ---- Telling the waiters ---- */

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

static void refuse_waiter(struct module_waiter *waiter, const struct failure *failure)
{
    waiter->ready(waiter, &(struct module_outcome){.build_log = "", .failure = failure});
}

/*
 * Tells the waiters of a failure. The caller then frees or destroys the module. A batch may have
 * failed for any of its kernels, so each waiter's own kernel is then tried alone.
 */
static void fail_waiters(struct module *module, const struct module_outcome *outcome)
{
    struct module *parent = module->parent;
    bool try_alone = parent && module->batch.count > 1 && !module->worker->services->stopping &&
                     outcome->failure->code != XPUD__CODE__DEVICE_FAULT;
    module->state = MODULE_DESTROYING;
    module_detach(module);
    while (try_alone && !list_is_empty(&module->waiters)) {
        struct module_waiter *waiter =
            CONTAINER_OF(list_shift(&module->waiters), struct module_waiter, link);
        module_acquire_kernel(parent, waiter->kernel, waiter);
    }
    tell_waiters(&module->waiters, outcome);
}

static void give_up(struct module *module, const char *build_log, const struct failure *failure)
{
    fail_waiters(module, &(struct module_outcome){.build_log = build_log, .failure = failure});
    module_free(module);
}

static void become_ready(struct module *module)
{
    module->state = MODULE_READY;
    module->holders++;
    tell_waiters(&module->waiters,
                 &(struct module_outcome){.module = module,
                                          .cached = module->cached,
                                          .build_log = module_code(module)->build_log});
    module_drop(module);
}

static void repair_name(char *name, size_t max_bytes)
{
    if (strlen(name) > max_bytes)
        name[max_bytes] = '\0';
    text_repair_utf8(name);
}

/* ---- Loading ---- */

/* Keeps the worker's description of the module's kernels. */
static bool take_description(struct module *module, const struct answer *answer,
                             struct failure *failure)
{
    if (answer->failure) {
        *failure = *answer->failure;
        return false;
    }
    Xpud__Report *report = *answer->report;
    if (report->body_case != XPUD__REPORT__BODY_MODULE ||
        (module->is_kernel && report->module->n_kernels != module->batch.count))
        return fail(failure, PROTOCOL, "the worker did not describe the module");
    *answer->report = NULL;
    message_free(module->loaded);
    module->loaded = report;
    for (size_t i = 0; i < report->module->n_kernels; i++) {
        repair_name(report->module->kernels[i]->name, LIMIT_KERNEL_NAME_BYTES);
        repair_name(report->module->kernels[i]->readable_name, LIMIT_READABLE_NAME_BYTES);
    }
    return true;
}

static void on_attached(struct call *call, const struct answer *answer)
{
    struct module *module = CONTAINER_OF(call, struct module, call);
    struct failure failure;
    if (take_description(module, answer, &failure)) {
        become_ready(module);
        return;
    }
    fail_waiters(module, &(struct module_outcome){.build_log = "", .failure = &failure});
    module_destroy(module);
}

/* A kernel module is attached only once its stacks are charged, so no job can use it before. */
static void on_loaded(struct call *call, const struct answer *answer)
{
    struct module *module = CONTAINER_OF(call, struct module, call);
    struct failure failure;
    struct module_outcome refusal = {.build_log = "", .failure = &failure};
    if (!take_description(module, answer, &failure)) {
        give_up(module, module_code(module)->build_log, &failure);
    } else if (!stacks_charge(module, &refusal.refused_bytes, &failure)) {
        fail_waiters(module, &refusal);
        module_destroy(module);
    } else if (module->is_kernel) {
        module_send_attach(module, &module->call, on_attached);
    } else {
        become_ready(module);
    }
}

void module_send_load(struct module *module, struct call *call, call_done_fn *done)
{
    Xpud__LoadModule load = XPUD__LOAD_MODULE__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.restoring = call == &module->restore_call;
    command.body_case = XPUD__COMMAND__BODY_LOAD_MODULE;
    command.load_module = &load;
    load.resource = module->id;
    load.lazy = module->lazy;
    if (module->code && (command.restoring || !module->code->state_in_code)) {
        load.code = module->code->id;
        load.state = module->variables ? module->variables->id : 0;
    }
    worker_call(module->worker, call, &command, load.code ? -1 : module_code(module)->compiled_fd,
                done);
}

void module_send_attach(struct module *module, struct call *call, call_done_fn *done)
{
    Xpud__AttachKernels attach = XPUD__ATTACH_KERNELS__INIT;
    attach.module = module->parent->id;
    attach.kernels = module->batch.indexes;
    attach.n_kernels = module->batch.count;
    attach.code = module->id;
    Xpud__Command command = XPUD__COMMAND__INIT;
    command.body_case = XPUD__COMMAND__BODY_ATTACH_KERNELS;
    command.attach_kernels = &attach;
    if (call)
        worker_call(module->worker, call, &command, -1, done);
    else
        worker_post(module->worker, &command);
}

/* Loads a compiled module, which has at least one waiter. */
static void start_loading(struct module *module)
{
    const struct module_waiter *first =
        CONTAINER_OF(module->waiters.next, struct module_waiter, link);
    struct failure failure;
    module->state = MODULE_LOADING;
    if (!first->start_worker(module->worker, &failure))
        give_up(module, module->build_log, &failure);
    else if (module->state_in_code)
        become_ready(module);
    else
        module_send_load(module, &module->call, on_loaded);
}

/* ---- Compiling ---- */

/* Keeps code that came with a lazy module as if it had been prefetched. A failure only loses it. */
static void keep_cached_code(struct module *parent, const Xpud__CachedCode *code)
{
    struct tenant *tenant = parent->worker->tenant;
    if (code->n_kernels == 0 || code->n_kernels > COMPILE_BATCH_KERNELS ||
        !descriptors_are_plentiful(tenant))
        return;
    struct kernel_batch batch = {.count = (uint32_t)code->n_kernels};
    memcpy(batch.indexes, code->kernels, batch.count * sizeof *batch.indexes);
    struct failure ignored;
    struct module *module =
        module_new_kernel(parent, &batch, tenant_new_handle(tenant), MODULE_COMPILED, &ignored);
    if (!module)
        return;
    module->cached = true;
    module->build_log = strdup("");
    module->compiled_fd = memfd_new("xpud-compiled", &ignored);
    if (!module->build_log || module->compiled_fd < 0 ||
        !file_write_fd(module->compiled_fd, code->module.data, code->module.len, &ignored) ||
        !memfd_seal_content(module->compiled_fd, &ignored))
        module_free(module);
}

static void keep_result(struct module *module, const Xpud__CompileResult *result)
{
    module->cached = result->cached;
    module->build_log = strdup(result->log);
    if (module->is_kernel)
        return;
    module->portable_offset = result->portable_offset;
    module->portable_is_spirv = result->portable_is_spirv;
    module->state_bytes = MIN(result->state_bytes, MAX_STATE_BYTES);
    module->state_in_code = result->state_in_code && result->state_bytes > 0;
    module->lazy = result->lazy && !module->state_in_code;
    for (size_t i = 0; module->lazy && i < MIN(result->n_cached_code, COMPILE_CACHED_CODE_COUNT);
         i++)
        keep_cached_code(module, result->cached_code[i]);
}

static void on_compiled(struct compilation *compilation, const Xpud__CompileResult *result,
                        int compiled_fd, const struct failure *failure)
{
    struct module *module = CONTAINER_OF(compilation, struct module, compilation);
    close_fd(&module->source_fd);
    module->compiled_fd = compiled_fd;
    if (failure) {
        give_up(module, result ? result->log : "", failure);
        return;
    }
    keep_result(module, result);
    struct failure no_memory;
    if (!module->build_log) {
        fail_no_memory(&no_memory);
        give_up(module, result->log, &no_memory);
    } else if (list_is_empty(&module->waiters)) {
        module->state = MODULE_COMPILED;
    } else {
        start_loading(module);
    }
}

static bool compile_module(struct worker *worker, const uint8_t key[MODULE_KEY_BYTES],
                           int source_fd, bool lazy, struct module_waiter *waiter,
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
    module->lazy = lazy; /* until the compiler has answered, it may turn out lazy */
    module->source_fd = source;
    module->compilation = (struct compilation){
        .kind = lazy ? COMPILATION_LAZY_MODULE : COMPILATION_MODULE,
        .worker = worker,
        .input_fd = source,
        .done = on_compiled,
    };
    list_append(&module->waiters, &waiter->link);
    compilation_start(&module->compilation);
    return true;
}

/* A request that allows a lazy module takes a whole one too, but does not wait for its build. */
static bool can_share(const struct module *module, bool lazy)
{
    if (module->state == MODULE_DESTROYING || module->lost || module->code || module->is_kernel)
        return false;
    return module->lazy == lazy || (lazy && module->state != MODULE_COMPILING);
}

static struct module *find_by_key(const struct worker *worker, const uint8_t key[MODULE_KEY_BYTES],
                                  bool lazy)
{
    for (size_t i = 0; i < worker->modules.count; i++) {
        struct module *module = worker->modules.entries[i].value;
        if (can_share(module, lazy) && memcmp(module->key, key, MODULE_KEY_BYTES) == 0)
            return module;
    }
    return NULL;
}

static void share_with_waiter(struct module *module, struct module_waiter *waiter)
{
    module->holders++;
    waiter->ready(waiter, &(struct module_outcome){
                              .module = module, .cached = true, .build_log = module->build_log});
}

void module_acquire(struct worker *worker, const uint8_t key[MODULE_KEY_BYTES], int source_fd,
                    bool lazy, struct module_waiter *waiter)
{
    struct failure failure;
    struct module *module = find_by_key(worker, key, lazy);
    if (module && module->state == MODULE_READY)
        share_with_waiter(module, waiter);
    else if (module)
        list_append(&module->waiters, &waiter->link);
    else if (!compile_module(worker, key, source_fd, lazy, waiter, &failure))
        refuse_waiter(waiter, &failure);
}

/* A module with no waiter is a prefetched kernel, which is cancelled when its parent is unused. */
static bool is_wanted(const struct module *module)
{
    list_for_each (waiter, &module->waiters, struct module_waiter, link) {
        if (!waiter->context->closed)
            return true;
    }
    return list_is_empty(&module->waiters);
}

/* The loop goes by handles, because cancelling one module may free any number of others. */
void module_cancel_unwanted(struct worker *worker)
{
    compilation_cancel_of_closed_contexts(worker->table);
    uint64_t id = UINT64_MAX;
    for (struct module *module; (module = map_find_at_or_below(&worker->modules, id));) {
        id = module->id - 1;
        if (module->state == MODULE_COMPILING && !module->lost && !is_wanted(module))
            module_cancel(module);
    }
    spare_compiler_end(worker);
}

/* ---- Kernels of lazy modules ---- */

/* With no `waiter`, the kernel is compiled in the background. */
static bool compile_kernel(struct module *parent, uint32_t index, struct module_waiter *waiter,
                           struct failure *failure)
{
    struct worker *worker = parent->worker;
    if (!descriptors_check_share(worker->tenant, failure))
        return false;
    struct module *module =
        module_new_kernel(parent, &(struct kernel_batch){1, {index}},
                          tenant_new_handle(worker->tenant), MODULE_COMPILING, failure);
    if (!module)
        return false;
    module->compilation = (struct compilation){
        .kind = COMPILATION_KERNEL,
        .kernels = &module->batch,
        .background = !waiter,
        .worker = worker,
        .input_fd = parent->compiled_fd,
        .done = on_compiled,
    };
    if (waiter)
        list_append(&module->waiters, &waiter->link);
    compilation_start(&module->compilation);
    return true;
}

static bool is_waiting_prefetch(const struct compilation *compilation)
{
    return compilation->background && !compilation->child;
}

void module_acquire_kernel(struct module *parent, uint32_t index, struct module_waiter *waiter)
{
    struct failure failure;
    struct module *module = map_find(&parent->kernels, index);
    waiter->kernel = index;
    if (module && module->lost) {
        module_detach(module);
        module_drop(module);
        module = NULL;
    } else if (module && module->state == MODULE_COMPILING && module->batch.count > 1 &&
               is_waiting_prefetch(&module->compilation)) {
        module_remove_kernel(module, index);
        module = NULL;
    }
    if (!module) {
        if (!compile_kernel(parent, index, waiter, &failure))
            refuse_waiter(waiter, &failure);
        return;
    }
    if (module->state == MODULE_READY) {
        share_with_waiter(module, waiter);
        return;
    }
    list_append(&module->waiters, &waiter->link);
    if (module->state == MODULE_COMPILED)
        start_loading(module);
    else if (module->state == MODULE_COMPILING)
        compilation_promote(&module->compilation);
}

static uint64_t most_kernels_in_batch(const struct module *parent)
{
    struct stat file;
    if (fstat(parent->compiled_fd, &file) < 0 || file.st_size == 0)
        return 1;
    return MIN(BATCH_BYTES * parent->loaded->module->n_kernels / (uint64_t)file.st_size,
               COMPILE_BATCH_KERNELS);
}

/*
 * Returns the smallest batch of the module that waits for a compiler and has room. Returns NULL
 * while fewer such batches wait than can be compiled side by side.
 */
static struct module *choose_batch(const struct module *parent)
{
    const uint64_t most = most_kernels_in_batch(parent);
    struct module *smallest = NULL;
    long count = 0;
    list_for_each (compilation, &parent->worker->table->compilations, struct compilation, link) {
        if (!is_waiting_prefetch(compilation))
            continue;
        struct module *module = CONTAINER_OF(compilation, struct module, compilation);
        if (module->parent != parent || module->batch.count >= most)
            continue;
        count++;
        if (!smallest || module->batch.count < smallest->batch.count)
            smallest = module;
    }
    return count >= compilation_places_per_tenant() - 1 ? smallest : NULL;
}

void module_prefetch_kernel(struct module *parent, uint32_t index)
{
    const struct tenant *tenant = parent->worker->tenant;
    if (map_find(&parent->kernels, index) || tenant->background_compilations >= MAX_PREFETCHES)
        return;
    struct failure ignored;
    struct module *batch = choose_batch(parent);
    if (batch)
        module_add_kernel(batch, index, &ignored);
    else if (descriptors_are_plentiful(tenant))
        compile_kernel(parent, index, NULL, &ignored);
}

/* ---- Instances ---- */

static void on_variables_made(void *data, struct slab *slab, const struct failure *cause)
{
    struct module *instance = data;
    instance->variables = slab;
    if (slab) {
        module_send_load(instance, &instance->call, on_loaded);
        return;
    }
    struct failure failure = *cause;
    failure_prefix(&failure, "the module's program-scope variables take %s",
                   text_bytes(instance->code->state_bytes).text);
    fail_waiters(instance, &(struct module_outcome){.build_log = "",
                                                    .failure = &failure,
                                                    .refused_bytes = instance->code->state_bytes});
    module_free(instance);
}

void module_instantiate(const struct module_outcome *shared, const struct context *context,
                        uint64_t lowest_address, struct module_waiter *waiter)
{
    struct module *code = shared->module;
    struct worker *worker = code->worker;
    struct failure failure;
    struct module *instance =
        module_new(worker, tenant_new_handle(worker->tenant), MODULE_LOADING, &failure);
    if (!instance) {
        module_drop(code);
        refuse_waiter(waiter, &failure);
        return;
    }
    instance->code = code;
    instance->cached = shared->cached;
    list_append(&instance->waiters, &waiter->link);
    const struct slab_spec spec = {
        .context = context->id,
        .kind = XPUD__MEMORY_KIND__MEMORY_DEVICE,
        .size = round_up(code->state_bytes, SLAB_UNIT_BYTES),
        .lowest_address = lowest_address,
        .budget = context->client->limits.budget,
    };
    if (code->state_in_code)
        on_variables_made(instance, slab_charge_only(worker, &spec, &failure), &failure);
    else
        slab_acquire(worker, &spec, on_variables_made, instance);
}
