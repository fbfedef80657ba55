#include "daemon/codegen/nvptx/stamp.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "daemon/code/ptx_convention.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/nvptx/primitives.h"
#include "proto/base/util.h"

/*
 * More blocks than a GPU runs at a time. It hands them out in rising order, so a block beyond these
 * starts only after one of them has ended, and has nothing to wait for.
 */
#define EARLY_BLOCKS 8192

/* How often a block looks at the notice before it writes the stamp itself. */
#define MAX_LOOKS 1000

#define FIELD(prologue, name)                                       \
    nvptx_load_field((prologue)->builder, (prologue)->entry->stamp, \
                     offsetof(struct ptx_stamp, name))

struct stamp_prologue {
    const struct nvptx_entry *entry;
    LLVMContextRef context;
    LLVMBuilderRef builder;

    /* The places that the code jumps to, in their order. */
    LLVMBasicBlockRef write;  /* writes the stamp */
    LLVMBasicBlockRef notify; /* sets the notice */
    LLVMBasicBlockRef join;   /* where a block's other threads wait for the one that acts */
    LLVMBasicBlockRef kernel; /* the kernel's own code */
};

/* ---- Short forms ---- */

static LLVMValueRef read_register(const struct stamp_prologue *prologue, enum nvptx_register which,
                                  unsigned dimension)
{
    return nvptx_read_register(prologue->entry, prologue->builder, which, dimension);
}

static LLVMValueRef compare(const struct stamp_prologue *prologue, LLVMValueRef value,
                            LLVMIntPredicate predicate, uint64_t number)
{
    return LLVMBuildICmp(prologue->builder, predicate, value,
                         LLVMConstInt(LLVMTypeOf(value), number, false), "");
}

/* Adds a conditional jump, and goes on building what follows when it is not taken. */
static LLVMValueRef jump_if(const struct stamp_prologue *prologue, LLVMValueRef condition,
                            LLVMBasicBlockRef target)
{
    LLVMBasicBlockRef current = LLVMGetInsertBlock(prologue->builder);
    LLVMBasicBlockRef next =
        LLVMInsertBasicBlockInContext(prologue->context, LLVMGetNextBasicBlock(current), "");
    LLVMValueRef jump = LLVMBuildCondBr(prologue->builder, condition, target, next);
    LLVMPositionBuilderAtEnd(prologue->builder, next);
    return jump;
}

static void continue_in(const struct stamp_prologue *prologue, LLVMBasicBlockRef block)
{
    LLVMBuildBr(prologue->builder, block);
    LLVMPositionBuilderAtEnd(prologue->builder, block);
}

static LLVMValueRef pointer_to(const struct stamp_prologue *prologue, LLVMValueRef address)
{
    LLVMTypeRef type = LLVMPointerTypeInContext(prologue->context, LOWERED_SPACE_GLOBAL);
    return LLVMBuildIntToPtr(prologue->builder, address, type, "");
}

static void store(const struct stamp_prologue *prologue, LLVMValueRef address, LLVMValueRef word)
{
    LLVMSetVolatile(LLVMBuildStore(prologue->builder, word, pointer_to(prologue, address)), true);
}

static LLVMValueRef notice_is_set(const struct stamp_prologue *prologue, bool bypass_cache)
{
    LLVMValueRef word = LLVMBuildLoad2(prologue->builder, LLVMInt64TypeInContext(prologue->context),
                                       pointer_to(prologue, FIELD(prologue, notice)), "");
    LLVMSetVolatile(word, bypass_cache);
    return LLVMBuildICmp(prologue->builder, LLVMIntEQ, word, FIELD(prologue, ticket), "");
}

/* LLVM passes this on to the driver's compiler. A loop's node starts with a link to itself. */
static void forbid_unrolling(LLVMValueRef jump_back)
{
    static const char key[] = "llvm.loop.unroll.disable";
    LLVMContextRef context = ir_context_of(jump_back);
    LLVMMetadataRef name = LLVMMDStringInContext2(context, key, strlen(key));
    LLVMMetadataRef items[] = {LLVMTemporaryMDNode(context, NULL, 0),
                               LLVMMDNodeInContext2(context, &name, 1)};
    LLVMMetadataRef loop = LLVMMDNodeInContext2(context, items, LENGTH(items));
    LLVMMetadataReplaceAllUsesWith(items[0], loop);
    LLVMSetMetadata(jump_back, LLVMGetMDKindIDInContext(context, "llvm.loop", strlen("llvm.loop")),
                    LLVMMetadataAsValue(context, loop));
}

/* ---- The prologue's steps ---- */

/* Private arrays have a fixed place on the stack only if the function's first block has them. */
static void take_allocations(const struct stamp_prologue *prologue)
{
    IR_FOR_EACH(LLVMValueRef, instruction, LLVMGetFirstInstruction(prologue->kernel),
                LLVMGetNextInstruction)
    {
        if (LLVMIsAAllocaInst(instruction) && LLVMIsConstant(LLVMGetOperand(instruction, 0))) {
            LLVMInstructionRemoveFromParent(instruction);
            LLVMInsertIntoBuilder(prologue->builder, instruction);
        }
    }
}

/* Returns the block's number. Most blocks of a large grid leave at the first, cheapest test. */
static LLVMValueRef skip_late_blocks(const struct stamp_prologue *prologue)
{
    LLVMBuilderRef builder = prologue->builder;
    LLVMValueRef x = read_register(prologue, NVPTX_GROUP_ID, 0);
    jump_if(prologue, compare(prologue, x, LLVMIntUGE, EARLY_BLOCKS), prologue->kernel);

    LLVMValueRef block = read_register(prologue, NVPTX_GROUP_ID, 2);
    block = LLVMBuildMul(builder, block, read_register(prologue, NVPTX_GROUP_COUNT, 1), "");
    block = LLVMBuildAdd(builder, block, read_register(prologue, NVPTX_GROUP_ID, 1), "");
    block = LLVMBuildMul(builder, block, read_register(prologue, NVPTX_GROUP_COUNT, 0), "");
    block = LLVMBuildAdd(builder, block, x, "");
    jump_if(prologue, compare(prologue, block, LLVMIntUGE, EARLY_BLOCKS), prologue->kernel);
    return block;
}

static void choose_one_thread(const struct stamp_prologue *prologue)
{
    LLVMValueRef bits = read_register(prologue, NVPTX_LOCAL_ID, 0);
    for (unsigned dimension = 1; dimension < 3; dimension++)
        bits = LLVMBuildOr(prologue->builder, bits,
                           read_register(prologue, NVPTX_LOCAL_ID, dimension), "");
    jump_if(prologue, compare(prologue, bits, LLVMIntNE, 0), prologue->join);
}

static void join_if_no_notice(const struct stamp_prologue *prologue)
{
    jump_if(prologue, compare(prologue, FIELD(prologue, notice), LLVMIntEQ, 0), prologue->join);
}

/* The multiprocessor's cache may answer the first look. Writing the notice refreshes it. */
static void wait_for_notice(const struct stamp_prologue *prologue)
{
    LLVMContextRef context = prologue->context;
    LLVMBuilderRef builder = prologue->builder;
    join_if_no_notice(prologue);
    jump_if(prologue, notice_is_set(prologue, false), prologue->join);

    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef look = LLVMInsertBasicBlockInContext(context, prologue->write, "");
    continue_in(prologue, look);
    LLVMValueRef looks = LLVMBuildPhi(builder, LLVMInt32TypeInContext(context), "");
    jump_if(prologue, notice_is_set(prologue, true), prologue->notify);

    LLVMValueRef left = LLVMBuildSub(builder, looks, ir_int32(context, 1), "");
    LLVMAddIncoming(looks, (LLVMValueRef[]){ir_int32(context, MAX_LOOKS), left},
                    (LLVMBasicBlockRef[]){before, LLVMGetInsertBlock(builder)}, 2);
    forbid_unrolling(jump_if(prologue, compare(prologue, left, LLVMIntNE, 0), look));
}

static void write_and_join(const struct stamp_prologue *prologue)
{
    continue_in(prologue, prologue->write);
    LLVMValueRef address = FIELD(prologue, address);
    store(prologue, address, FIELD(prologue, sequence));
    join_if_no_notice(prologue);
    ir_call_intrinsic(prologue->builder, "llvm.nvvm.membar.sys", NULL, 0, NULL, 0);

    continue_in(prologue, prologue->notify);
    LLVMValueRef notice = FIELD(prologue, notice);
    store(prologue, notice, FIELD(prologue, ticket));

    continue_in(prologue, prologue->join);
    ir_call_intrinsic(prologue->builder, "llvm.nvvm.barrier0", NULL, 0, NULL, 0);
    LLVMBuildBr(prologue->builder, prologue->kernel);
}

void nvptx_add_stamp(const struct nvptx_entry *entry, LLVMBuilderRef builder)
{
    LLVMContextRef context = ir_context_of(entry->function);
    LLVMBasicBlockRef kernel = LLVMGetEntryBasicBlock(entry->function);
    LLVMPositionBuilderAtEnd(builder, LLVMInsertBasicBlockInContext(context, kernel, ""));
    struct stamp_prologue prologue = {entry, context, builder, .kernel = kernel};
    prologue.write = LLVMInsertBasicBlockInContext(context, kernel, "");
    prologue.notify = LLVMInsertBasicBlockInContext(context, kernel, "");
    prologue.join = LLVMInsertBasicBlockInContext(context, kernel, "");

    take_allocations(&prologue);
    LLVMValueRef block = skip_late_blocks(&prologue);
    jump_if(&prologue, compare(&prologue, FIELD(&prologue, address), LLVMIntEQ, 0), kernel);
    choose_one_thread(&prologue);
    jump_if(&prologue, compare(&prologue, block, LLVMIntEQ, 0), prologue.write);
    wait_for_notice(&prologue);
    write_and_join(&prologue);
}
