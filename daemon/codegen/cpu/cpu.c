#include "daemon/codegen/cpu/cpu.h"

#include <stdlib.h>

#include "daemon/codegen/cpu/description.h"
#include "daemon/codegen/cpu/machine.h"
#include "daemon/codegen/cpu/overwritten_lanes.h"
#include "daemon/codegen/cpu/points.h"
#include "daemon/codegen/cpu/prepare.h"
#include "daemon/codegen/cpu/private_arrays.h"
#include "daemon/codegen/cpu/strides.h"
#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* All of -O2 that comes before vectorising: it inlines, unrolls and puts arrays in registers. */
#define ITEM_PASSES "thinlto-pre-link<O2>"

#define VARIABLE_PASSES "globaldce,function(mem2reg,instsimplify)"

/* Each region is simple already, so this only moves uniform code out of the loops, and vectorises.
 */
#define REGION_PASSES                                                           \
    "function(sroa,early-cse,simplifycfg," IR_COMBINE                           \
    ",loop-mssa(licm,simple-loop-unswitch<nontrivial>),simplifycfg," IR_COMBINE \
    ",loop(indvars,loop-deletion),loop-vectorize," IR_COMBINE ",simplifycfg)"

/* These vectorise within one work-item, and tidy up. */
#define FINAL_PASSES                                                     \
    "function(slp-vectorizer,vector-combine,loop-unroll<O2>," IR_COMBINE \
    ",loop-mssa(licm),div-rem-pairs,simplifycfg)"

static bool build_regions(struct cpu_kernel *kernel, struct kernel_plan *plan,
                          struct failure *failure)
{
    strides_find(&plan->flow);
    kernel->regions = calloc(plan->flow.point_count, sizeof(LLVMValueRef));
    if (!kernel->regions)
        return fail_no_memory(failure);
    for (; kernel->region_count < plan->flow.point_count; kernel->region_count++)
        kernel->regions[kernel->region_count] = region_build(plan, kernel->region_count);
    return description_add_arrays(kernel, &plan->flow, failure);
}

/* Replaces the kernel's function with its regions. */
static bool cut_kernel(struct cpu_kernel *kernel, const struct parallel_marks *marks,
                       struct failure *failure)
{
    LLVMValueRef function = kernel->lowered->function;
    if (LLVMCountParams(function) > LIMIT_ARGS + 1)
        return fail(failure, BUILD_FAILED, "it has more than %d parameters", LIMIT_ARGS);
    struct kernel_plan plan = {.marks = marks};
    bool ok = prepare_for_regions(function, failure) &&
              points_place(function, &plan.flow, failure) &&
              kept_values_find(&plan.kept, &plan.flow, failure) &&
              layout_init(&plan.layout, kernel->lowered, &plan.flow, &plan.kept, failure) &&
              build_regions(kernel, &plan, failure);
    layout_fini(&plan.layout);
    kept_values_fini(&plan.kept);
    flow_fini(&plan.flow);
    kernel->layout = plan.layout;
    LLVMDeleteFunction(function);
    return ok;
}

static bool measure_stack(struct cpu_kernel *kernel, struct ir_table *known,
                          struct failure *failure)
{
    for (unsigned i = 0; i < kernel->region_count; i++) {
        uint64_t bytes;
        if (!layout_measure_stack(kernel->regions[i], known, &bytes, failure))
            return false;
        kernel->stack_bytes = MAX(kernel->stack_bytes, bytes);
    }
    return true;
}

static bool name_kernel(const struct cpu_kernel *kernel, struct failure *failure)
{
    failure_prefix(failure, "kernel %.1000s", kernel->lowered->signature->name);
    return false;
}

static bool cut_kernels(const struct lowered_module *lowered, struct cpu_kernel *kernels,
                        struct failure *failure)
{
    IR_FOR_EACH_FUNCTION (function, lowered->module) {
        if (!private_arrays_merge(function, failure))
            return false;
    }
    struct parallel_marks marks;
    if (!parallel_marks_init(&marks, lowered->context, failure))
        return false;
    for (size_t i = 0; i < lowered->kernel_count; i++) {
        kernels[i].lowered = &lowered->kernels[i];
        kernels[i].lowered->signature->sub_group_size = lowered->kernels[i].sub_group_size;
        if (!cut_kernel(&kernels[i], &marks, failure))
            return name_kernel(&kernels[i], failure);
    }
    return ir_verify(lowered->module, failure);
}

static bool optimise_regions(const struct lowered_module *lowered, const struct cpu_kernel *kernels,
                             LLVMTargetMachineRef machine, struct failure *failure)
{
    if (!ir_run_passes(lowered->module, VARIABLE_PASSES, machine, failure))
        return false;
    for (size_t i = 0; i < lowered->kernel_count; i++) {
        for (unsigned point = 0; point < kernels[i].region_count; point++)
            item_loop_drop_idle_stores(kernels[i].regions[point]);
    }
    if (!ir_run_passes(lowered->module, REGION_PASSES, machine, failure))
        return false;
    overwritten_lanes_drop(lowered->module);
    return ir_run_passes(lowered->module, FINAL_PASSES, machine, failure);
}

static bool measure_stacks(struct cpu_kernel *kernels, size_t count, struct failure *failure)
{
    struct ir_table known = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = measure_stack(&kernels[i], &known, failure) || name_kernel(&kernels[i], failure);
    ir_table_fini(&known);
    return ok;
}

static bool transform(const struct lowered_module *lowered, LLVMTargetMachineRef machine,
                      struct failure *failure)
{
    struct cpu_kernel *kernels = calloc(lowered->kernel_count + 1, sizeof *kernels);
    if (!kernels)
        return fail_no_memory(failure);
    prepare_for_optimiser(lowered);
    bool ok = ir_run_passes(lowered->module, ITEM_PASSES, machine, failure) &&
              cut_kernels(lowered, kernels, failure) &&
              optimise_regions(lowered, kernels, machine, failure) &&
              measure_stacks(kernels, lowered->kernel_count, failure) &&
              description_add_module(lowered, kernels, failure);
    for (size_t i = 0; i < lowered->kernel_count; i++)
        free(kernels[i].regions);
    free(kernels);
    return ok;
}

bool cpu_generate(const struct codegen_request *request, struct blob *code, struct failure *failure)
{
    LLVMTargetMachineRef host = cpu_machine_new(CPU_MACHINE_HOST, failure);
    if (!host)
        return false;
    const struct lower_target target = {
        .machine = cpu_machine_new(CPU_MACHINE_FOR_OPTIMISER, failure),
        .layer = "cpu",
        .devices = "the CPU device",
        .default_sub_group_size = MAX_SUB_GROUP_SIZE,
        .max_group_size = GROUP_MAX_ITEMS,
        .max_native_bits = 128,
    };
    struct lowered_module lowered = {0};
    bool ok = target.machine && lower_module(request, &target, &lowered, failure) &&
              transform(&lowered, target.machine, failure) &&
              cpu_machine_make_binary(host, lowered.module, request->scratch, code, failure);
    lowered_module_fini(&lowered);
    LLVMDisposeTargetMachine(target.machine);
    LLVMDisposeTargetMachine(host);
    return ok;
}
