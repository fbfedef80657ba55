#include "daemon/codegen/cpu/kept_values.h"

#include <stdlib.h>

#include "daemon/codegen/flow/primitive.h"
#include "daemon/codegen/ir/value.h"

/* A value that takes more instructions than this to compute again is kept. */
#define MAX_COST 32

#define WORD_BITS 64

/* ---- What can be computed again ---- */

static bool is_cheap_operation(LLVMValueRef instruction)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
    case LLVMLShr:
    case LLVMAShr:
    case LLVMAnd:
    case LLVMOr:
    case LLVMXor:
    case LLVMICmp:
    case LLVMSelect:
    case LLVMFreeze:
    case LLVMGetElementPtr:
        return true;
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMURem:
    case LLVMSRem:
        return LLVMIsAConstant(LLVMGetOperand(instruction, 1));
    default:
        return LLVMIsACastInst(instruction);
    }
}

/* Its operands dominate it, so they have their costs already. A uniform one can simply be kept. */
static unsigned cost_of(const struct flow *flow, LLVMValueRef instruction)
{
    if (LLVMIsAAllocaInst(instruction) || primitive_is_geometry(primitive_of_call(instruction)))
        return 1;
    if (!is_cheap_operation(instruction))
        return 0;
    unsigned cost = 1;
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
        const struct flow_value *operand =
            flow_value_of(flow, LLVMGetOperand(instruction, (unsigned)i));
        if (operand && operand->varies && operand->cost == 0)
            return 0;
        cost += operand ? operand->cost : 0;
    }
    return cost <= MAX_COST ? cost : 0;
}

/* ---- Where a value is live ---- */

static void add_use_in(struct flow *flow, const struct flow_value *value, struct flow_block *block)
{
    if (block && block != value->block)
        flow_add_to_walk(flow, block);
}

/* Adds the blocks that use `used`, which is the value or is computed again from it. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_COST
static void add_uses(struct flow *flow, const struct flow_value *value, LLVMValueRef used)
{
    IR_FOR_EACH_USE (use, used) {
        const struct flow_value *user = flow_value_of(flow, LLVMGetUser(use));
        if (!user)
            continue;
        LLVMValueRef instruction = user->instruction;
        if (LLVMIsAPHINode(instruction)) {
            for (unsigned i = 0; i < LLVMCountIncoming(instruction); i++) {
                if (LLVMGetIncomingValue(instruction, i) == used)
                    add_use_in(flow, value,
                               flow_block_of(flow, LLVMGetIncomingBlock(instruction, i)));
            }
        } else if (primitive_is_point(primitive_of_call(instruction))) {
            add_use_in(flow, value, user->block->predecessors[0]); /* it is sent before the point */
        } else {
            add_use_in(flow, value, user->block);
        }
        if (user->keeping == KEEPING_RECOMPUTED)
            add_uses(flow, value, instruction);
    }
}

/* Walks over the blocks at whose start the value is live. True if one of them starts a region. */
static bool is_live_at_a_point(struct flow *flow, const struct flow_value *value)
{
    bool found = false;
    flow_begin_walk(flow);
    add_uses(flow, value, value->instruction);
    for (size_t next = 0; next < flow->walk_length; next++) {
        const struct flow_block *block = flow->walk[next];
        found |= block->point != 0;
        for (unsigned i = 0; i < block->predecessor_count; i++)
            add_use_in(flow, value, block->predecessors[i]);
    }
    return found;
}

/* ---- Slots ---- */

static size_t count_words(const struct kept_values *kept)
{
    return kept->point_count / WORD_BITS + 1;
}

/* The vectoriser cannot load or store single bits. */
static LLVMTypeRef stored_type(LLVMValueRef value)
{
    LLVMContextRef context = ir_context_of(value);
    LLVMTypeRef type = LLVMTypeOf(value);
    return type == LLVMInt1TypeInContext(context) ? LLVMInt8TypeInContext(context) : type;
}

/* The current walk is the value's. */
static bool keep(struct kept_values *kept, const struct flow *flow, struct flow_value *value)
{
    struct value_slot *slot = &kept->slots[kept->slot_count++];
    *slot = (struct value_slot){
        .points = calloc(count_words(kept), sizeof(uint64_t)),
        .type = stored_type(value->instruction),
        .is_uniform = !value->varies,
    };
    if (!slot->points)
        return false;
    value->slot = slot;
    value->keeping = value->varies ? KEEPING_EACH_ITEM : KEEPING_UNIFORM;
    for (size_t i = 0; i < flow->walk_length; i++) {
        unsigned point = flow->walk[i]->point;
        if (point == 0)
            continue;
        struct kept_value *entry = malloc(sizeof *entry);
        if (!entry)
            return false;
        *entry = (struct kept_value){kept->at_point[point], value};
        kept->at_point[point] = entry;
        slot->points[point / WORD_BITS] |= 1ULL << (point % WORD_BITS);
    }
    return true;
}

static struct value_slot *final_slot(struct flow_value *value)
{
    while (value->slot->merged_into)
        value->slot = value->slot->merged_into;
    return value->slot;
}

static void merge_if_apart(const struct kept_values *kept, struct value_slot *slot,
                           struct value_slot *other)
{
    for (size_t i = 0; i < count_words(kept); i++) {
        if (slot->points[i] & other->points[i])
            return;
    }
    for (size_t i = 0; i < count_words(kept); i++)
        slot->points[i] |= other->points[i];
    other->merged_into = slot;
}

/* A sum in a loop then stays in one slot, and regions that do not change it need not copy it. */
static void merge_with_operands(const struct kept_values *kept, const struct flow *flow,
                                struct flow_value *phi)
{
    for (unsigned i = 0; i < LLVMCountIncoming(phi->instruction); i++) {
        struct flow_value *operand = flow_value_of(flow, LLVMGetIncomingValue(phi->instruction, i));
        if (operand && operand->keeping == KEEPING_EACH_ITEM)
            merge_if_apart(kept, final_slot(phi), final_slot(operand));
    }
}

bool kept_values_find(struct kept_values *kept, struct flow *flow, struct failure *failure)
{
    *kept = (struct kept_values){
        .at_point = calloc(flow->point_count, sizeof(struct kept_value *)),
        .point_count = flow->point_count,
        .slots = calloc(flow->value_count, sizeof *kept->slots),
    };
    if (!kept->at_point || !kept->slots)
        return fail_no_memory(failure);
    if (flow->point_count == 1)
        return true;
    struct flow_value *const end = flow->values + flow->value_count;
    for (struct flow_value *value = flow->values; value < end; value++)
        value->cost = cost_of(flow, value->instruction);

    /* Backwards, because a value that is computed again makes its operands live for longer. */
    for (struct flow_value *value = end; value-- > flow->values;) {
        if (!is_live_at_a_point(flow, value))
            continue;
        if (value->cost > 0)
            value->keeping = KEEPING_RECOMPUTED;
        else if (!keep(kept, flow, value))
            return fail_no_memory(failure);
    }
    for (struct flow_value *value = flow->values; value < end; value++) {
        if (value->keeping == KEEPING_EACH_ITEM && LLVMIsAPHINode(value->instruction))
            merge_with_operands(kept, flow, value);
    }
    for (struct flow_value *value = flow->values; value < end; value++) {
        if (value->slot)
            final_slot(value);
    }
    return true;
}

void kept_values_fini(struct kept_values *kept)
{
    for (unsigned point = 0; kept->at_point && point < kept->point_count; point++) {
        for (struct kept_value *entry; (entry = kept->at_point[point]);) {
            kept->at_point[point] = entry->next;
            free(entry);
        }
    }
    for (size_t i = 0; i < kept->slot_count; i++)
        free(kept->slots[i].points);
    free(kept->slots);
    free(kept->at_point);
    *kept = (struct kept_values){0};
}
