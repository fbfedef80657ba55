#include "daemon/codegen/cpu/layout.h"

#include <inttypes.h>

#include "daemon/codegen/ir/value.h"
#include "daemon/cpu_code/kernel_code.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/* Arrays lie this far apart, so that they do not compete for the same sets of the cache. */
#define CACHE_LINE_BYTES 64

/* Sizes stop growing here, far beyond every limit, so that no sum of them overflows. */
#define HUGE_BYTES (1ULL << 40)

static LLVMTargetDataRef data_layout_of(LLVMValueRef global)
{
    return LLVMGetModuleDataLayout(LLVMGetGlobalParent(global));
}

static bool check_alignment(uint64_t alignment, struct failure *failure)
{
    return alignment <= GROUP_MEMORY_ALIGNMENT ||
           fail(failure, BUILD_FAILED,
                "a variable is aligned to %" PRIu64 " bytes, and the CPU device's limit is %d",
                alignment, GROUP_MEMORY_ALIGNMENT);
}

static bool fail_for_item(uint64_t bytes, struct failure *failure)
{
    return fail(failure, BUILD_FAILED,
                "a work-item needs %s of private memory, and the CPU device's limit is %s",
                text_bytes(bytes).text, text_bytes(GROUP_PRIVATE_LIMIT_BYTES).text);
}

/* ---- Local variables ---- */

bool layout_is_local_variable(LLVMValueRef value)
{
    return LLVMIsAGlobalVariable(value) && ir_space_of(value) == LOWERED_SPACE_LOCAL;
}

uint64_t layout_local_offset(const struct kernel_layout *layout, LLVMValueRef variable)
{
    return (uintptr_t)ir_table_get(&layout->local_offsets, variable) - 1;
}

static bool place_locals_in(struct kernel_layout *layout, LLVMValueRef user,
                            struct failure *failure)
{
    for (int i = 0; i < LLVMGetNumOperands(user); i++) {
        LLVMValueRef used = LLVMGetOperand(user, (unsigned)i);
        if (!layout_is_local_variable(used) || ir_table_get(&layout->local_offsets, used))
            continue;
        LLVMTargetDataRef data = data_layout_of(used);
        uint64_t alignment = LLVMPreferredAlignmentOfGlobal(data, used);
        if (LLVMGetAlignment(used))
            alignment = LLVMGetAlignment(used);
        uint64_t offset = round_up(layout->local_bytes, alignment);
        uint64_t bytes = LLVMABISizeOfType(data, LLVMGlobalGetValueType(used));
        layout->local_bytes = offset + MIN(bytes, HUGE_BYTES);
        if (!check_alignment(alignment, failure))
            return false;
        if (!ir_table_set(&layout->local_offsets, used, address_to_pointer(offset + 1)))
            return fail_no_memory(failure);
    }
    return true;
}

/* ---- What work-items keep ---- */

uint64_t layout_private_variable_bytes(LLVMValueRef variable)
{
    LLVMValueRef count = LLVMIsAConstantInt(LLVMGetOperand(variable, 0));
    uint64_t bytes =
        LLVMABISizeOfType(data_layout_of(ir_function_of(variable)), LLVMGetAllocatedType(variable));
    if (!count || __builtin_mul_overflow(bytes, LLVMConstIntGetZExtValue(count), &bytes))
        return HUGE_BYTES;
    return round_up(MIN(bytes, HUGE_BYTES), LLVMGetAlignment(variable));
}

static uint64_t place_array(uint64_t *end, uint64_t bytes, uint64_t alignment)
{
    uint64_t offset = round_up(*end, MAX(alignment, CACHE_LINE_BYTES));
    *end = offset + MIN(bytes, HUGE_BYTES) + CACHE_LINE_BYTES;
    return offset;
}

/* Places everything for a group of that many items, and returns the bytes that it takes. */
static uint64_t place_kept(struct flow *flow, struct kept_values *kept, uint64_t items)
{
    LLVMTargetDataRef data = data_layout_of(flow->function);
    uint64_t end = 0;
    for (struct value_slot *slot = kept->slots; slot < kept->slots + kept->slot_count; slot++) {
        uint64_t bytes = MIN(LLVMABISizeOfType(data, slot->type), HUGE_BYTES);
        if (!slot->merged_into)
            slot->offset = place_array(&end, slot->is_uniform ? bytes : bytes * items,
                                       LLVMABIAlignmentOfType(data, slot->type));
    }
    for (size_t i = 0; flow->point_count > 1 && i < flow->value_count; i++) {
        LLVMValueRef variable = LLVMIsAAllocaInst(flow->values[i].instruction);
        if (variable)
            flow->values[i].private_offset = place_array(
                &end, layout_private_variable_bytes(variable) * items, LLVMGetAlignment(variable));
    }
    return end;
}

static bool check_variable(LLVMValueRef variable, struct failure *failure)
{
    if (!LLVMIsAConstantInt(LLVMGetOperand(variable, 0)))
        return fail(failure, BUILD_FAILED, "it has a private array whose size is not a constant");
    return check_alignment(LLVMGetAlignment(variable), failure);
}

/* Programs launch the largest group that a kernel reports, so that is a power of two if it can be.
 */
static bool choose_group_size(struct kernel_layout *layout, struct flow *flow,
                              struct kept_values *kept, struct failure *failure)
{
    layout->item_bytes =
        (place_kept(flow, kept, GROUP_MAX_ITEMS + 1) - place_kept(flow, kept, 1)) / GROUP_MAX_ITEMS;
    if (place_kept(flow, kept, 1) > GROUP_PRIVATE_LIMIT_BYTES)
        return fail_for_item(MAX(layout->item_bytes, place_kept(flow, kept, 1)), failure);
    layout->max_group_size = GROUP_MAX_ITEMS;
    while (place_kept(flow, kept, layout->max_group_size) > GROUP_PRIVATE_LIMIT_BYTES)
        layout->max_group_size /= 2;

    uint64_t required = 1;
    for (size_t axis = 0; axis < 3; axis++)
        required *= MIN(layout->required_group[axis], GROUP_MAX_ITEMS + 1);
    if (required == 0 || required > GROUP_MAX_ITEMS)
        return true;
    layout->max_group_size = MAX(layout->max_group_size, required);
    return place_kept(flow, kept, required) <= GROUP_PRIVATE_LIMIT_BYTES ||
           fail(failure, BUILD_FAILED,
                "it requires a work-group of %" PRIu64 " work-items with %s of private memory "
                "each, and the CPU device's limit is %s for a group",
                required, text_bytes(layout->item_bytes).text,
                text_bytes(GROUP_PRIVATE_LIMIT_BYTES).text);
}

bool layout_init(struct kernel_layout *layout, const struct lowered_kernel *kernel,
                 struct flow *flow, struct kept_values *kept, struct failure *failure)
{
    *layout = (struct kernel_layout){0};
    for (size_t axis = 0; axis < 3 && kernel->signature->n_required_group == 3; axis++)
        layout->required_group[axis] = kernel->signature->required_group[axis];
    for (size_t i = 0; i < flow->value_count; i++) {
        LLVMValueRef instruction = flow->values[i].instruction;
        if (!place_locals_in(layout, instruction, failure) ||
            (LLVMIsAAllocaInst(instruction) && !check_variable(instruction, failure)))
            return false;
    }
    return choose_group_size(layout, flow, kept, failure);
}

void layout_fini(struct kernel_layout *layout)
{
    ir_table_fini(&layout->local_offsets);
}

/* ---- The stack ---- */

/* A struct that is passed by value is copied to the stack. */
static uint64_t copied_bytes(LLVMValueRef call, LLVMValueRef callee)
{
    uint64_t bytes = 0;
    for (unsigned i = 1; i <= LLVMGetNumArgOperands(call); i++) {
        LLVMAttributeRef copy = ir_attribute(callee, i, "byval");
        if (copy)
            bytes += MIN(LLVMABISizeOfType(data_layout_of(callee), LLVMGetTypeAttributeValue(copy)),
                         HUGE_BYTES);
    }
    return bytes;
}

/* The table has 2 more than a function's bytes, or this while the function is being measured. */
#define BEING_MEASURED 1

// NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel's calls, which it checks for cycles
bool layout_measure_stack(LLVMValueRef function, struct ir_table *known, uint64_t *bytes,
                          struct failure *failure)
{
    uintptr_t entry = (uintptr_t)ir_table_get(known, function);
    if (entry == BEING_MEASURED)
        return fail(failure, BUILD_FAILED, "it is recursive");
    if (entry) {
        *bytes = entry - 2;
        return true;
    }
    if (!ir_table_set(known, function, address_to_pointer(BEING_MEASURED)))
        return fail_no_memory(failure);
    uint64_t own = 0;
    uint64_t deepest = 0;
    IR_FOR_EACH_INSTRUCTION (instruction, function) {
        LLVMValueRef callee = ir_callee(instruction);
        if (LLVMIsAAllocaInst(instruction)) {
            if (!check_variable(instruction, failure))
                return false;
            own += layout_private_variable_bytes(instruction);
        } else if (callee && !LLVMIsDeclaration(callee)) {
            uint64_t below;
            if (!layout_measure_stack(callee, known, &below, failure))
                return false;
            deepest = MAX(deepest, below + copied_bytes(instruction, callee));
        }
    }
    *bytes = own + deepest;
    if (*bytes > GROUP_PRIVATE_LIMIT_BYTES)
        return fail_for_item(*bytes, failure);
    return ir_table_set(known, function, address_to_pointer(*bytes + 2)) || fail_no_memory(failure);
}
