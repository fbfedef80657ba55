#include "daemon/backend/level_zero/transfer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/backend/level_zero/module.h"
#include "proto/base/util.h"

/* The bytes that a work-item moves at a time. It must equal CHUNK_BYTES in transfer.cl. */
#define CHUNK_BYTES 16
_Static_assert(LIMIT_PATTERN_BYTES == 128, "transfer.cl has a pattern of 32 words");

#define GROUP_ITEMS 256
#define MAX_GROUPS 4096

/*
 * Xe-HPC and Xe2, whose drivers use 64-bit addresses, are recognised by their SIMD width: earlier
 * GPUs have a smaller one.
 */
#define SIMD_WIDTH_WITH_64_BIT_ADDRESSES 16

enum {
    KERNEL_FILL,
    KERNEL_COPY,
    KERNEL_COUNT,
};

/* The Makefile compiles transfer.cl, and tells the assembler where the result is. */
extern const uint8_t transfer_spirv[], transfer_spirv_end[];
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        "transfer_spirv: .incbin \"daemon/backend/level_zero/transfer.spv\"\n"
        "transfer_spirv_end:\n"
        ".popsection");

void transfer_kernels_init(struct level_zero_transfer_kernels *kernels)
{
    *kernels = (struct level_zero_transfer_kernels){.build_lock = PTHREAD_MUTEX_INITIALIZER};
}

void transfer_kernels_fini(struct level_zero_transfer_kernels *kernels)
{
    for (size_t i = 0; i < TRANSFER_USER_COUNT; i++)
        level_zero_module_free(kernels->modules[i]);
}

bool transfer_kernels_are_needed(const struct level_zero_context *context, uint64_t slab_bytes)
{
    const ze_device_properties_t *device = &context->device->properties;
    return api_is_intel_gpu(device) &&
           device->physicalEUSimdWidth < SIMD_WIDTH_WITH_64_BIT_ADDRESSES &&
           slab_bytes >= TRANSFER_LARGE_SLAB_BYTES;
}

static struct level_zero_module *load_kernels(const struct level_zero_context *context,
                                              const struct blob *image, struct failure *failure)
{
    Xpud__Kernel fill = XPUD__KERNEL__INIT;
    fill.name = "fill";
    fill.n_params = 3;
    Xpud__Kernel copy = XPUD__KERNEL__INIT;
    copy.name = "copy";
    copy.n_params = 9;
    Xpud__Kernel *kernels[KERNEL_COUNT] = {[KERNEL_FILL] = &fill, [KERNEL_COPY] = &copy};
    return level_zero_module_new(context, image, kernels, KERNEL_COUNT, failure);
}

static bool build_kernels(struct level_zero_transfer_kernels *kernels,
                          const struct level_zero_context *context, struct failure *failure)
{
    const struct blob spirv = {(uint8_t *)transfer_spirv,
                               (uintptr_t)transfer_spirv_end - (uintptr_t)transfer_spirv};
    struct blob image = {0};
    char *log;
    bool built = level_zero_module_compile(context, &spirv, &image, &log, failure);
    free(log);
    for (size_t i = 0; built && i < TRANSFER_USER_COUNT; i++) {
        if (!kernels->modules[i])
            kernels->modules[i] = load_kernels(context, &image, failure);
        built = kernels->modules[i] != NULL;
    }
    blob_fini(&image);
    if (!built)
        failure_prefix(failure, "the kernels that fill and copy in an allocation of 4 GiB or more");
    return built;
}

bool transfer_kernels_build(struct level_zero_transfer_kernels *kernels,
                            const struct level_zero_context *context, struct failure *failure)
{
    pthread_mutex_lock(&kernels->build_lock);
    bool built = atomic_load(&kernels->are_built) || build_kernels(kernels, context, failure);
    atomic_store(&kernels->are_built, built);
    pthread_mutex_unlock(&kernels->build_lock);
    return built;
}

struct level_zero_module *transfer_kernels_get(struct level_zero_transfer_kernels *kernels,
                                               enum transfer_user user)
{
    return atomic_load(&kernels->are_built) ? kernels->modules[user] : NULL;
}

/* ---- Launches ---- */

static void add_value(struct launch_plan *plan, const void *data, uint32_t size)
{
    plan->args[plan->arg_count++] = (struct launch_arg){XPUD__ARG_KIND__ARG_VALUE, size, data};
}

static void add_number(struct launch_plan *plan, const uint64_t *number)
{
    add_value(plan, number, sizeof *number);
}

static void add_pointer(struct launch_plan *plan, const uint64_t *address)
{
    plan->args[plan->arg_count++] =
        (struct launch_arg){XPUD__ARG_KIND__ARG_POINTER, sizeof *address, address};
}

/*
 * Chooses the launch's work-groups. A group covers several rows if they are short, and the kernels
 * loop over whatever the groups do not cover.
 */
static void choose_range(struct launch_plan *plan, const struct region *region)
{
    uint64_t chunks = round_up(region->row_bytes, CHUNK_BYTES) / CHUNK_BYTES;
    uint32_t width = GROUP_ITEMS;
    while (region->rows > 1 && width / 2 >= chunks && width > 1)
        width /= 2;
    const uint64_t items[3] = {chunks, region->rows, region->slices};
    const uint32_t group[3] = {width, GROUP_ITEMS / width, 1};
    uint32_t most_groups = MAX_GROUPS;
    for (int axis = 0; axis < 3; axis++) {
        plan->group_size[axis] = group[axis];
        uint64_t groups = round_up(items[axis], group[axis]) / group[axis];
        plan->group_count[axis] = groups > 1 ? (uint32_t)MIN(groups, most_groups) : 1;
        most_groups = groups < most_groups ? most_groups / plan->group_count[axis] : 1;
    }
}

static void add_fill_arguments(struct transfer_launch *launch, const Xpud__Fill *fill)
{
    launch->region = (struct region){
        .row_bytes = fill->size, .rows = 1, .slices = 1, .destination.address = fill->destination};
    for (size_t at = 0; at < sizeof launch->pattern; at += fill->pattern.len)
        memcpy(launch->pattern + at, fill->pattern.data, fill->pattern.len);
    add_pointer(&launch->plan, &launch->region.destination.address);
    add_number(&launch->plan, &launch->region.row_bytes);
    add_value(&launch->plan, launch->pattern, sizeof launch->pattern);
}

static void add_side(struct launch_plan *plan, const struct region_side *side)
{
    add_pointer(plan, &side->address);
    add_number(plan, &side->row_pitch);
    add_number(plan, &side->slice_pitch);
}

static void add_copy_arguments(struct transfer_launch *launch, const Xpud__Copy *copy)
{
    launch->region = region_of_copy(copy);
    add_side(&launch->plan, &launch->region.destination);
    add_side(&launch->plan, &launch->region.source);
    add_number(&launch->plan, &launch->region.row_bytes);
    add_number(&launch->plan, &launch->region.rows);
    add_number(&launch->plan, &launch->region.slices);
}

void transfer_launch_init(struct transfer_launch *launch, struct level_zero_module *module,
                          const struct backend_job *job)
{
    bool is_fill = job->kind == JOB_KIND_FILL;
    launch->plan = (struct launch_plan){.dimensions = 3};
    launch->job = (struct backend_job){
        .kind = JOB_KIND_KERNEL,
        .launch = {(struct backend_module *)module, is_fill ? KERNEL_FILL : KERNEL_COPY,
                   &launch->plan},
    };
    if (is_fill)
        add_fill_arguments(launch, job->fill);
    else
        add_copy_arguments(launch, job->copy);
    choose_range(&launch->plan, &launch->region);
}
