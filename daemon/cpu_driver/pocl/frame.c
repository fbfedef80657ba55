#include "daemon/cpu_driver/pocl/frame.h"

#include <stdio.h>

#include "daemon/code/buffer.h"
#include "daemon/cpu_driver/base/kernel_code.h"
#include "daemon/cpu_driver/pocl/llvm.h"
#include "daemon/cpu_driver/pocl/pocl.h"
#include "proto/base/util.h"

/* Far past the limit. Sums and products stop here, so that none wraps around. */
#define HUGE_BYTES (1ULL << 62)

/* A function that the walk of the call graph has reached. */
struct visit {
    llvm_value function;
    llvm_value instruction; /* the next to look at; NULL once the function is finished */
    size_t caller;
    struct frame own;
    struct frame callees; /* the largest */
};

static uint64_t add(uint64_t a, uint64_t b)
{
    return MIN(MIN(a, HUGE_BYTES) + MIN(b, HUGE_BYTES), HUGE_BYTES);
}

static uint64_t multiply(uint64_t a, uint64_t b)
{
    return a && b > HUGE_BYTES / a ? HUGE_BYTES : a * b;
}

/*
 * The length of one of PoCL's arrays is the product of the group's sides, which it loads. The
 * optimiser may have changed the elements' type, and scaled the length. Returns the length for a
 * group of one, or 0 if the expression is of another form.
 */
static uint64_t length_for_one_item(llvm_value length) // NOLINT(misc-no-recursion): a few factors
{
    if (llvm.IsAConstantInt(length))
        return llvm.ConstIntGetZExtValue(length);
    enum llvm_opcode opcode = llvm.GetInstructionOpcode(length);
    if (opcode == LLVM_LOAD)
        return 1;
    if (opcode != LLVM_MUL && opcode != LLVM_SHL)
        return 0;
    llvm_value right = llvm.GetOperand(length, 1);
    uint64_t factor = length_for_one_item(right);
    if (opcode == LLVM_SHL)
        factor = llvm.IsAConstantInt(right) && factor < 64 ? 1ULL << factor : 0;
    return multiply(length_for_one_item(llvm.GetOperand(length, 0)), factor);
}

static bool add_variable(const struct ir *ir, llvm_value variable, struct frame *frame,
                         struct failure *failure)
{
    llvm_value length = llvm.GetOperand(variable, 0);
    uint64_t count = length_for_one_item(length);
    uint64_t bytes =
        multiply(count, llvm.ABISizeOfType(ir->layout, llvm.GetAllocatedType(variable)));
    if (llvm.IsAConstantInt(length))
        frame->fixed_bytes = add(frame->fixed_bytes, bytes);
    else if (count > 0)
        frame->item_bytes = add(frame->item_bytes, bytes);
    else
        return fail(failure, BUILD_FAILED, "it has a private array whose length is not a constant");
    frame->fixed_bytes = add(frame->fixed_bytes, llvm.GetAlignment(variable));
    return true;
}

/* A call copies each argument that is passed by value onto the stack. */
static uint64_t copied_bytes(const struct ir *ir, llvm_value function)
{
    unsigned by_value = llvm.GetEnumAttributeKindForName("byval", sizeof "byval" - 1);
    uint64_t bytes = 0;
    for (unsigned number = 1; number <= llvm.CountParams(function); number++) {
        llvm_attribute attribute = llvm.GetEnumAttributeAtIndex(function, number, by_value);
        if (attribute)
            bytes =
                add(bytes, llvm.ABISizeOfType(ir->layout, llvm.GetTypeAttributeValue(attribute)));
    }
    return bytes;
}

static struct frame frame_with_callees(const struct visit *visit)
{
    return (struct frame){add(visit->own.item_bytes, visit->callees.item_bytes),
                          add(visit->own.fixed_bytes, visit->callees.fixed_bytes)};
}

static void note_callee(struct visit *caller, const struct visit *callee)
{
    struct frame frame = frame_with_callees(callee);
    caller->callees.item_bytes = MAX(caller->callees.item_bytes, frame.item_bytes);
    caller->callees.fixed_bytes = MAX(caller->callees.fixed_bytes, frame.fixed_bytes);
}

/* Returns its index, which is the number of visits if the function has not been reached yet. */
static size_t find_visit(const struct buffer *list, llvm_value function)
{
    const struct visit *visits = (const struct visit *)list->blob.data;
    size_t index = 0;
    while (index < list->blob.size / sizeof *visits && visits[index].function != function)
        index++;
    return index;
}

static void add_visit(struct buffer *list, const struct ir *ir, llvm_value function, size_t caller)
{
    struct visit visit = {function, ir_first(function), caller,
                          .own.fixed_bytes = copied_bytes(ir, function)};
    buffer_add(list, span_of(&visit, sizeof visit));
}

/* Finds the deepest chain of calls, depth first. */
static bool walk_calls(struct buffer *list, const struct ir *ir, llvm_value entry,
                       struct frame *frame, struct failure *failure)
{
    add_visit(list, ir, entry, 0);
    for (size_t current = 0; !list->failed;) {
        struct visit *visits = (struct visit *)list->blob.data;
        struct visit *visit = &visits[current];
        llvm_value instruction = visit->instruction;
        if (!instruction && current == 0) {
            *frame = frame_with_callees(visit);
            return true;
        }
        if (!instruction) {
            current = visit->caller;
            note_callee(&visits[current], visit);
            continue;
        }
        visit->instruction = ir_next(instruction);
        if (llvm.GetInstructionOpcode(instruction) == LLVM_ALLOCA &&
            !add_variable(ir, instruction, &visit->own, failure))
            return false;

        llvm_value callee = ir_callee(instruction);
        if (!callee)
            continue;
        size_t index = find_visit(list, callee);
        if (index == list->blob.size / sizeof *visits) {
            add_visit(list, ir, callee, current);
            current = index;
        } else if (visits[index].instruction) {
            return fail(failure, BUILD_FAILED, "it is recursive, which OpenCL does not allow");
        } else {
            note_callee(visit, &visits[index]);
        }
    }
    return fail_no_memory(failure);
}

static bool measure_entry(const struct ir *ir, const char *kernel, struct frame *frame,
                          struct failure *failure)
{
    char name[POCL_FUNCTION_NAME_BYTES];
    snprintf(name, sizeof name, POCL_FUNCTION_NAME_FORMAT, kernel);
    llvm_value entry = llvm.GetNamedFunction(ir->module, name);
    if (!entry)
        return fail(failure, BUILD_FAILED, "PoCL generated no function %s", name);
    struct buffer visits = {0};
    bool ok = walk_calls(&visits, ir, entry, frame, failure);
    buffer_fini(&visits);
    return ok;
}

bool frame_measure(struct span bitcode, const char *kernel, struct frame *frame,
                   struct failure *failure)
{
    struct ir ir;
    bool ok = ir_init(&ir, bitcode, failure) && measure_entry(&ir, kernel, frame, failure);
    ir_fini(&ir);
    return ok;
}

uint64_t frame_max_items(struct frame frame)
{
    if (frame.fixed_bytes > GROUP_STACK_LIMIT_BYTES)
        return 0;
    return frame.item_bytes ? (GROUP_STACK_LIMIT_BYTES - frame.fixed_bytes) / frame.item_bytes
                            : UINT64_MAX;
}

uint64_t frame_private_bytes(struct frame frame)
{
    return add(frame.item_bytes, frame.fixed_bytes);
}
