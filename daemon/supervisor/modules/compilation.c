#include "daemon/supervisor/modules/compilation.h"

#include <stdio.h>

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/modules/spare_compiler.h"
#include "daemon/tools/compile.h"

/* The compiler keeps its own time limit; this is for when it cannot. */
#define GRACE_S 5
#define RESULT_LIMIT_BYTES (2 * LIMIT_BUILD_LOG_BYTES + COMPILE_CACHED_CODE_BYTES)

/* A program with one source and one kernel has two builds, and would only pay for a spare. */
#define BUILDS_BEFORE_SPARE 3

static void start_waiting(struct worker_table *table);

/* Gives up the place and the files of a compilation's process, if it has one. */
static void release_process(struct compilation *compilation)
{
    struct tenant *tenant = compilation->tenant;
    if (compilation->child && compilation->looking_up)
        tenant->cache_lookups--;
    else if (compilation->child)
        tenant->compiling--;
    compilation->child = NULL;
    close_fd(&compilation->result_fd);
    close_fd(&compilation->output_fd);
}

static void finish(struct compilation *compilation, const Xpud__CompileResult *result,
                   const struct failure *failure)
{
    int output_fd = failure ? -1 : take_fd(&compilation->output_fd);
    list_remove(&compilation->link);
    compilation->tenant->background_compilations -= compilation->background;
    release_process(compilation);
    compilation->done(compilation, result, output_fd, failure);
}

static bool fail_cancelled(struct failure *failure)
{
    return fail(failure, CANCELLED, "nobody waits for the compiler any more");
}

static bool check_outcome(const struct compilation *compilation, const struct child_exit *exit,
                          Xpud__CompileResult **result, struct failure *failure)
{
    if (compilation->cancelled)
        return fail_cancelled(failure);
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

const struct worker *compilation_worker(const struct compilation *compilation)
{
    return compilation->context ? compilation->context->worker : compilation->worker;
}

/*
 * A tenant that is compiling new code is likely to go on. A compiler keeps two cores busy while it
 * loads, so a spare starts beside builds only if each of them still has two.
 */
static void prepare_for_next_build(const struct worker *worker)
{
    const size_t most = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN) / 2, 1);
    const struct tenant *tenant = worker->tenant;
    if (tenant->cache_misses > 0 &&
        tenant->cache_misses + tenant->compiling >= BUILDS_BEFORE_SPARE &&
        list_length(&worker->table->compilations) < most)
        spare_compiler_start(worker, most);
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
    const struct worker *served = ok ? compilation_worker(compilation) : NULL;
    if (served)
        served->tenant->cache_misses = result->cached ? 0 : served->tenant->cache_misses + 1;
    if (!ok && compilation->looking_up && !compilation->cancelled) {
        release_process(compilation);
        compilation->looked_up = true;
    } else {
        finish(compilation, result, ok ? NULL : &failure);
    }
    message_free(result);
    start_waiting(table);
    if (served)
        prepare_for_next_build(served);
}

/* Fills `args`, which starts zeroed. `indexes` is the text of the kernels' indexes. */
static void write_args(const struct compilation *compilation, const char *indexes,
                       const char *args[COMPILE_MAX_ARGS])
{
    const char *const options_of_kind[][2] = {
        [COMPILATION_MODULE] = {NULL},
        [COMPILATION_LAZY_MODULE] = {"--lazy"},
        [COMPILATION_KERNEL] = {"--kernel", indexes},
        [COMPILATION_SPIRV] = {"--binary"},
        [COMPILATION_PORTABLE] = {"--binary", "--portable"},
        [COMPILATION_SPIRV_OF_MODULE] = {"--binary", "--of-module"},
    };
    const struct device *device = compilation_worker(compilation)->device;
    const Xpud__DeviceProperties *properties = device->description.properties;
    const char *const words[] = {
        "--driver",
        device->driver->name,
        "--device",
        device->uuid_text.text,
        "--device-version",
        properties->driver_version,
        "--cache-dir",
        compilation->tenant->cache_dir,
        properties->n_double_fp_config == 0 ? "--no-double" : NULL,
        compilation->looking_up ? "--only-cached" : NULL,
        options_of_kind[compilation->kind][0],
        options_of_kind[compilation->kind][1],
    };
    _Static_assert(LENGTH(words) < COMPILE_MAX_ARGS, "the arguments must fit");
    for (size_t i = 0; i < LENGTH(words); i++) {
        if (words[i])
            *args++ = words[i];
    }
}

/* Uses the spare compiler if there is one. `spec` comes without descriptors. */
static struct child *start_process(struct compilation *compilation, struct child_spec spec,
                                   struct failure *failure)
{
    const struct worker *worker = compilation_worker(compilation);
    struct compile_files files = {compilation->input_fd, -1, -1};
    struct child *child =
        compilation->looking_up ? NULL : spare_compiler_take(worker, &spec, &files);
    if (!child && (files.result = memfd_new("xpud-compile-result", failure)) >= 0 &&
        (files.output = memfd_new("xpud-compiled", failure)) >= 0) {
        const int fds[] = {files.source, files.result, files.output};
        spec.fds = fds;
        spec.fd_count = LENGTH(fds);
        child = child_spawn(&worker->services->loop, &spec, failure);
    }
    compilation->result_fd = files.result;
    compilation->output_fd = files.output;
    return child;
}

static bool spawn(struct compilation *compilation, struct failure *failure)
{
    const struct worker *worker = compilation_worker(compilation);
    char indexes[COMPILE_BATCH_KERNELS * sizeof "4294967295,"] = "";
    char *end = indexes;
    for (uint32_t i = 0; compilation->kernels && i < compilation->kernels->count; i++)
        end += sprintf(end, "%s%u", i > 0 ? "," : "", compilation->kernels->indexes[i]);
    const char *args[COMPILE_MAX_ARGS] = {0};
    write_args(compilation, indexes, args);
    const struct child_spec spec = {
        .program = COMPILE_PROGRAM,
        .args = args,
        .timeout_ms = (COMPILE_TIME_LIMIT_S + GRACE_S) * 1000,
        .confinement = worker_confinement(worker),
        .output = worker_output_source(worker),
        .exited = on_exited,
        .owner = compilation,
    };
    compilation->child = start_process(compilation, spec, failure);
    if (!compilation->child)
        return false;
    compilation->started_ns = (int64_t)unix_ns();
    if (compilation->looking_up) {
        compilation->tenant->cache_lookups++;
    } else {
        compilation->tenant->compiling++;
        compilation->tenant->compile_turn = monotonic_ns();
        prepare_for_next_build(worker);
    }
    return true;
}

long compilation_places_per_tenant(void)
{
    static long places;
    if (places == 0)
        places = MAX(sysconf(_SC_NPROCESSORS_ONLN) / 2, 2);
    return places;
}

/* Whether `one` should start before `other`, which is earlier in the list or NULL. */
static bool goes_before(const struct compilation *one, const struct compilation *other)
{
    if (!other || one->background != other->background)
        return !other || other->background;
    return one->tenant->compile_turn < other->tenant->compile_turn;
}

/*
 * The daemon has one place more than any tenant can take. Builds in the background leave a place
 * free for each kind of build that somebody waits for: their tenant's, and another tenant's. The
 * tenant that has waited longest since its last turn goes first.
 */
static struct compilation *next_build(struct worker_table *table)
{
    const long places = compilation_places_per_tenant();
    long running = 0;
    long in_background = 0;
    struct compilation *next = NULL;
    list_for_each (compilation, &table->compilations, struct compilation, link) {
        bool builds = compilation->child && !compilation->looking_up;
        running += builds;
        in_background += builds && compilation->background;
        if (!compilation->child && compilation->tenant->compiling < places &&
            goes_before(compilation, next))
            next = compilation;
    }
    if (next && next->background)
        return running < places && in_background < places - 1 ? next : NULL;
    return running <= places ? next : NULL;
}

static struct compilation *next_lookup(struct worker_table *table)
{
    list_for_each (compilation, &table->compilations, struct compilation, link) {
        if (!compilation->child && !compilation->background && !compilation->looked_up &&
            compilation->tenant->cache_lookups < compilation_places_per_tenant())
            return compilation;
    }
    return NULL;
}

static void start_waiting(struct worker_table *table)
{
    for (;;) {
        struct compilation *build = next_build(table);
        struct compilation *next = build ? build : next_lookup(table);
        if (!next)
            return;
        struct failure failure;
        next->looking_up = !build;
        if (!spawn(next, &failure))
            finish(next, NULL, &failure);
    }
}

void compilation_start(struct compilation *compilation)
{
    const struct worker *worker = compilation_worker(compilation);
    compilation->table = worker->table;
    compilation->submitted_ns = (int64_t)unix_ns();
    compilation->tenant = worker->tenant;
    compilation->tenant->background_compilations += compilation->background;
    compilation->result_fd = -1;
    compilation->output_fd = -1;
    list_append(&worker->table->compilations, &compilation->link);
    start_waiting(worker->table);
}

void compilation_promote(struct compilation *compilation)
{
    compilation->tenant->background_compilations -= compilation->background;
    compilation->background = false;
    start_waiting(compilation->table);
}

void compilation_cancel(struct compilation *compilation)
{
    struct failure failure;
    fail_cancelled(&failure);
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
    spare_compiler_end_all(table);
    while (!list_is_empty(&table->compilations)) {
        struct compilation *compilation =
            CONTAINER_OF(list_shift(&table->compilations), struct compilation, link);
        child_abandon(compilation->child);
        finish(compilation, NULL, &failure);
    }
}
