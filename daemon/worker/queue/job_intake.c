#include "daemon/worker/queue/job_intake.h"

#include <inttypes.h>
#include <string.h>

#include "proto/job/quick_launch.h"
#include "proto/job/region.h"

/* More than any job of LIMIT_JOB_BYTES that passes its checks takes once it is decoded. */
#define DECODED_JOB_BYTES (16 * LIMIT_JOB_BYTES)

static struct {
    size_t used;
    size_t limit; /* for the job that is being decoded */
    alignas(max_align_t) uint8_t bytes[2 * DECODED_JOB_BYTES];
} arena;

static void *arena_allocate(UNUSED void *data, size_t size)
{
    if (size > arena.limit - arena.used)
        return NULL;
    void *block = arena.bytes + arena.used;
    arena.used += round_up(size, alignof(max_align_t));
    return block;
}

static void arena_ignore_free(UNUSED void *data, UNUSED void *block)
{
}

void intake_reset(void)
{
    arena.used = 0;
}

bool intake_has_room(void)
{
    return sizeof arena.bytes - arena.used >= DECODED_JOB_BYTES;
}

const Xpud__Job *intake_decode(const uint8_t *packed, size_t size)
{
    static ProtobufCAllocator allocator = {arena_allocate, arena_ignore_free, NULL};
    arena.limit = MIN(arena.used + DECODED_JOB_BYTES, sizeof arena.bytes);
    size_t used = arena.used;
    struct quick_launch *quick = arena_allocate(NULL, sizeof *quick);
    if (quick && quick_launch_decode(quick, packed, size))
        return &quick->job;
    arena.used = used;
    return xpud__job__unpack(&allocator, size, packed);
}

/* Appends the address of an instance's variables. The compiler left room for this argument. */
static void pass_variables(const struct resource *slab, struct launch_plan *plan)
{
    plan->args[plan->arg_count++] = (struct launch_arg){
        XPUD__ARG_KIND__ARG_POINTER, sizeof slab->memory.address, &slab->memory.address};
}

static bool check_launch(const struct grants *grants, const Xpud__Launch *launch,
                         struct backend_job *job, struct launch_plan *plan,
                         struct journal_entry *entry, struct failure *failure)
{
    const struct resource *module = map_find(&grants->modules, launch->module);
    const struct resource *variables = NULL;
    if (module && module->kind == RESOURCE_INSTANCE) {
        entry->module = launch->module;
        entry->kernel = launch->kernel;
        if (!module->code)
            return fail(failure, MEMORY_LOST,
                        "the module's variables did not survive the loss of a worker; load the "
                        "module again");
        variables = module->variables;
        module = module->code;
    }
    if (!module || launch->kernel >= module->module.kernel_count)
        return fail(failure, NOT_FOUND, "this context has no kernel %u of a module %" PRIu64,
                    launch->kernel, launch->module);
    entry->module = launch->module;
    entry->kernel = launch->kernel;
    const Xpud__Kernel *kernel = module->module.kernels[launch->kernel];
    if (!module_code_check_kernel(&module->module, launch->kernel, failure) ||
        !job_check_launch(&grants->scope, kernel, launch, plan, failure))
        return false;
    if (variables)
        pass_variables(variables, plan);

    for (int axis = 0; axis < 3; axis++) {
        entry->local[axis] = plan->group_size[axis];
        entry->global[axis] = (uint64_t)plan->group_size[axis] * plan->group_count[axis];
    }
    const struct kernel_code *code = &module->module.kernel_code[launch->kernel];
    job->launch.module = code->module;
    job->launch.kernel = code->index;
    job->launch.plan = plan;
    job->prints = kernel->prints;
    return true;
}

static bool check_copy(const struct grants *grants, const Xpud__Copy *copy,
                       struct journal_entry *entry, struct failure *failure)
{
    if (!region_check(copy, failure))
        return false;
    struct region region = region_of_copy(copy);
    entry->bytes = region_bytes(&region);
    return job_check_copy(&grants->scope, copy, failure);
}

static bool check_body(const struct grants *grants, const Xpud__Job *message,
                       struct backend_job *job, struct launch_plan *plan,
                       struct journal_entry *entry, struct failure *failure)
{
    switch (message ? message->body_case : XPUD__JOB__BODY__NOT_SET) {
    case XPUD__JOB__BODY_LAUNCH:
        entry->kind = JOB_KIND_KERNEL;
        return check_launch(grants, message->launch, job, plan, entry, failure);
    case XPUD__JOB__BODY_COPY:
        entry->kind = JOB_KIND_COPY;
        job->copy = message->copy;
        return check_copy(grants, message->copy, entry, failure);
    case XPUD__JOB__BODY_FILL:
        entry->kind = JOB_KIND_FILL;
        entry->bytes = message->fill->size;
        job->fill = message->fill;
        return job_check_fill(&grants->scope, message->fill, failure);
    case XPUD__JOB__BODY_REPLAY:
        entry->kind = JOB_KIND_REPLAY;
        return true;
    case XPUD__JOB__BODY_WAIT:
        entry->kind = JOB_KIND_WAIT;
        if (message->wait->queue == 0 || message->wait->queue == entry->queue)
            return fail(failure, INVALID_ARGUMENT, "a wait must name another queue");
        return true;
    case XPUD__JOB__BODY_WAIT_COUNTER:
        entry->kind = message->wait_counter->counters ? JOB_KIND_WAIT : JOB_KIND_MARKER;
        return true;
    case XPUD__JOB__BODY_SIGNAL:
    case XPUD__JOB__BODY_MARKER:
        entry->kind = JOB_KIND_MARKER;
        return true;
    case XPUD__JOB__BODY_ABORT:
        entry->kind = JOB_KIND_MARKER;
        return fail(failure, CANCELLED,
                    "a host task, or a job that this queue waited for, did not succeed");
    default:
        entry->kind = JOB_KIND_INVALID;
        return fail(failure, PROTOCOL, "a job is damaged, of an unknown kind, or over %u bytes",
                    LIMIT_JOB_BYTES);
    }
}

bool intake_check(const struct grants *grants, const Xpud__Job *message, struct backend_job *job,
                  struct launch_plan *plan, struct journal_entry *entry, struct failure *failure)
{
    job->prints = false;
    bool valid = check_body(grants, message, job, plan, entry, failure);
    job->kind = (enum job_kind)entry->kind;
    if (!message || !message->label[0])
        return valid;
    if (!job_check_label(message->label, failure))
        return false;
    memcpy(entry->label, message->label, strlen(message->label) + 1);
    return valid;
}

bool intake_needs_device(const struct journal_entry *entry)
{
    return entry->bytes > 0 || (entry->global[0] && entry->global[1] && entry->global[2]);
}
