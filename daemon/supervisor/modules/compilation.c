#include "daemon/supervisor/modules/compilation.h"

#include "daemon/supervisor/devices/device.h"
#include "daemon/tools/compile.h"

/* The compiler keeps its own time limit; this is for when it cannot. */
#define GRACE_S 5
#define RESULT_LIMIT_BYTES (2 * LIMIT_BUILD_LOG_BYTES)

static void start_waiting(struct worker_table *table);

static void finish(struct compilation *compilation, const Xpud__CompileResult *result,
                   const struct failure *failure)
{
    int compiled_fd = failure ? -1 : take_fd(&compilation->output_fd);
    list_remove(&compilation->link);
    compilation->tenant->compiling -= compilation->child != NULL;
    close_fd(&compilation->source_fd);
    close_fd(&compilation->result_fd);
    close_fd(&compilation->output_fd);
    compilation->done(compilation, result, compiled_fd, failure);
}

static bool check_outcome(const struct compilation *compilation, const struct child_exit *exit,
                          Xpud__CompileResult **result, struct failure *failure)
{
    if (exit->timed_out)
        return fail(failure, LIMIT, "compiling took longer than the limit of %d s",
                    COMPILE_TIME_LIMIT_S);
    if (!exit->success)
        return fail(failure, BUILD_FAILED, "the compiler %s", exit->text);
    *result = file_read_message(compilation->result_fd, &xpud__compile_result__descriptor,
                                RESULT_LIMIT_BYTES, failure);
    if (*result && (*result)->failure) {
        failure_from_message(failure, (*result)->failure);
        return false;
    }
    if (*result && memfd_seal_content(compilation->output_fd, failure) &&
        memfd_check_content(compilation->output_fd, LIMIT_COMPILED_BYTES, failure))
        return true;
    failure_prefix(failure, "the compiler's output");
    return false;
}

static void on_exited(void *owner, const struct child_exit *exit)
{
    struct compilation *compilation = owner;
    struct worker_table *table = compilation->table;
    struct failure failure;
    Xpud__CompileResult *result = NULL;
    child_kill(compilation->child); /* any tool that it left behind */
    bool ok = check_outcome(compilation, exit, &result, &failure);
    if (result)
        text_repair_utf8(result->log);
    finish(compilation, result, ok ? NULL : &failure);
    message_free(result);
    start_waiting(table);
}

static bool spawn(struct compilation *compilation, struct failure *failure)
{
    const struct context *context = compilation->context;
    const struct worker *worker = context ? context->worker : compilation->worker;
    const struct device *device = worker->device;
    if ((compilation->result_fd = memfd_new("xpud-compile-result", failure)) < 0 ||
        (compilation->output_fd = memfd_new("xpud-compiled", failure)) < 0)
        return false;
    const int fds[] = {compilation->source_fd, compilation->result_fd, compilation->output_fd};
    const char *cache_dir = worker->tenant->cache_dir;
    const char *const binary_args[] = {"--binary", "--cache-dir", cache_dir, NULL};
    const char *const module_args[] = {"--driver",
                                       device->driver->name,
                                       "--device",
                                       device->uuid_text.text,
                                       "--device-version",
                                       device->description.properties->driver_version,
                                       "--cache-dir",
                                       cache_dir,
                                       NULL};
    const struct child_spec spec = {
        .program = COMPILE_PROGRAM,
        .args = context ? binary_args : module_args,
        .fds = fds,
        .fd_count = LENGTH(fds),
        .timeout_ms = (COMPILE_TIME_LIMIT_S + GRACE_S) * 1000,
        .confinement = worker_confinement(worker),
        .output = worker_output_source(worker),
        .exited = on_exited,
        .owner = compilation,
    };
    compilation->child = child_spawn(&worker->services->loop, &spec, failure);
    worker->tenant->compiling += compilation->child != NULL;
    worker->tenant->compile_turn = monotonic_ns();
    return compilation->child != NULL;
}

/*
 * Half the cores, so that jobs keep the rest, and one more place that no one tenant can take. The
 * tenant that has waited longest since its last turn goes first.
 */
static struct compilation *next_to_start(struct worker_table *table)
{
    long tenant_room = MAX(sysconf(_SC_NPROCESSORS_ONLN) / 2, 2);
    long running = 0;
    struct compilation *next = NULL;
    list_for_each (compilation, &table->compilations, struct compilation, link) {
        const struct tenant *tenant = compilation->tenant;
        running += compilation->child != NULL;
        if (!compilation->child && tenant->compiling < tenant_room &&
            (!next || tenant->compile_turn < next->tenant->compile_turn))
            next = compilation;
    }
    return running > tenant_room ? NULL : next;
}

static void start_waiting(struct worker_table *table)
{
    struct failure failure;
    for (struct compilation *next; (next = next_to_start(table));) {
        if (!spawn(next, &failure))
            finish(next, NULL, &failure);
    }
}

static void enqueue(struct compilation *compilation, const struct worker *worker)
{
    compilation->table = worker->table;
    compilation->tenant = worker->tenant;
    compilation->result_fd = -1;
    compilation->output_fd = -1;
    list_append(&worker->table->compilations, &compilation->link);
    start_waiting(worker->table);
}

void compilation_start(struct compilation *compilation, const struct worker *worker, int source_fd,
                       compilation_done_fn *done)
{
    *compilation = (struct compilation){.worker = worker, .done = done, .source_fd = source_fd};
    enqueue(compilation, worker);
}

void compilation_start_binary(struct compilation *compilation, const struct context *context,
                              int source_fd, compilation_done_fn *done)
{
    *compilation = (struct compilation){.context = context, .done = done, .source_fd = source_fd};
    enqueue(compilation, context->worker);
}

void compilation_cancel(struct compilation *compilation)
{
    struct failure failure;
    fail(&failure, CANCELLED, "nobody waits for the module any more");
    compilation->cancelled = true;
    if (compilation->child)
        child_terminate(compilation->child);
    else
        finish(compilation, NULL, &failure);
}

static struct compilation *find_unwanted(struct worker_table *table)
{
    list_for_each (compilation, &table->compilations, struct compilation, link) {
        if (compilation->context && compilation->context->closed && !compilation->cancelled)
            return compilation;
    }
    return NULL;
}

void compilation_cancel_of_closed_contexts(struct worker_table *table)
{
    for (struct compilation *compilation; (compilation = find_unwanted(table));)
        compilation_cancel(compilation);
}

void compilation_cancel_all(struct worker_table *table)
{
    struct failure failure;
    fail(&failure, SHUTTING_DOWN, "the daemon is shutting down");
    list_for_each (compilation, &table->compilations, struct compilation, link) {
        child_abandon(compilation->child);
        finish(compilation, NULL, &failure);
    }
}
