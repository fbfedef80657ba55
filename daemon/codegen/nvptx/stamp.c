#include "daemon/codegen/nvptx/stamp.h"

#include <string.h>

#include "daemon/code/ptx_convention.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/nvptx/primitives.h"
#include "proto/base/util.h"

#define FIELD(name) load_field(entry, builder, offsetof(struct ptx_stamp, name))

/* The operands of both pieces of PTX, in the order in which call_ptx passes them. */
#define ADDRESS "$0"
#define SEQUENCE "$1"
#define SCRATCH "$2"
#define TICKET "$3"
#define TIMES "$4"
#define THREADS_LEFT "$5"
#define EARLY_BLOCKS "$6"
#define THREAD_X "$7" /* only for the prologue */

_Static_assert(offsetof(struct ptx_scratch, blocks_ended) == 8 &&
                   offsetof(struct ptx_times, ended_ns) == 8,
               "the offsets in the epilogue");

/* One thread of each early block acts, and the block's others wait for it at `join`. */
static const char prologue[] =
    "{\n"
    ".reg .pred p, timed, waits;\n"
    ".reg .b32 block, a, b, c, looks;\n"
    ".reg .b64 word;\n"
    "  mov.u32 a, %ctaid.z; mov.u32 b, %nctaid.y; mov.u32 c, %ctaid.y; mad.lo.u32 a, a, b, c;\n"
    "  mov.u32 b, %nctaid.x; mov.u32 c, %ctaid.x; mad.lo.u32 block, a, b, c;\n"
    "  setp.ge.u32 p, block, " EARLY_BLOCKS "; @p bra done;\n"
    "  mov.u32 b, %tid.y; mov.u32 c, %tid.z; or.b32 a, " THREAD_X ", b; or.b32 a, a, c;\n"
    "  setp.ne.u32 p, a, 0; @p bra join;\n"
    "  setp.ne.u64 timed, " TIMES ", 0;\n"
    "  setp.ne.u64 waits, " TICKET ", 0;\n"
    "  mov.u32 a, %ntid.x; mov.u32 b, %ntid.y; mov.u32 c, %ntid.z;\n"
    "  mul.lo.u32 a, a, b; mul.lo.u32 a, a, c;\n"
    "  @timed st.shared.u32 [" THREADS_LEFT "], a;\n"
    "  setp.eq.u32 p, block, 0; @p bra stamp;\n"
    "  @!waits bra join;\n"
    /* The multiprocessor's cache may answer the first look. Writing the notice refreshes it. */
    "  ld.global.u64 word, [" SCRATCH "];\n"
    "  setp.eq.u64 p, word, " TICKET "; @p bra join;\n"
    "  mov.u32 looks, 1000;\n"
    "look:\n"
    "  .pragma \"nounroll\";\n"
    "  ld.volatile.global.u64 word, [" SCRATCH "];\n"
    "  setp.eq.u64 p, word, " TICKET "; @p bra notify;\n"
    "  sub.u32 looks, looks, 1; setp.ne.u32 p, looks, 0; @p bra look;\n"
    "stamp:\n"
    "  st.volatile.global.u64 [" ADDRESS "], " SEQUENCE ";\n"
    "  @waits fence.acq_rel.gpu;\n"
    "notify:\n"
    "  @waits st.volatile.global.u64 [" SCRATCH "], " TICKET ";\n"
    "  setp.eq.and.u32 p, block, 0, timed; @!p bra join;\n"
    "  mov.u64 word, %globaltimer;\n"
    "  st.volatile.global.u64 [" TIMES "], word;\n"
    "join:\n"
    "  bar.sync 0;\n"
    "done:\n"
    "  }";

/*
 * A thread that ends waits for no other, since those may be at a barrier or shuffle that counts on
 * its exit. The lanes that arrive together let the lowest count them all. Fences are cumulative, so
 * each step needs only the scope of the count that follows it.
 */
static const char epilogue[] =
    "{\n"
    ".reg .pred p;\n"
    ".reg .b32 lanes, count, last, a, b, c;\n"
    ".reg .b64 now;\n"
    "  setp.eq.u64 p, " TIMES ", 0; @p bra done;\n"
    "  activemask.b32 lanes; bar.warp.sync lanes;\n"
    "  mov.u32 a, %lanemask_lt; and.b32 a, a, lanes; setp.ne.u32 p, a, 0; @p bra done;\n"
    "  popc.b32 count, lanes; neg.s32 a, count;\n"
    "  fence.acq_rel.cta;\n"
    "  atom.shared.add.u32 a, [" THREADS_LEFT "], a;\n"
    "  setp.ne.u32 p, a, count; @p bra done;\n"
    "  mov.u32 a, %nctaid.x; mov.u32 b, %nctaid.y; mov.u32 c, %nctaid.z;\n"
    "  mul.lo.u32 a, a, b; mad.lo.s32 last, a, c, -1;\n"
    "  setp.eq.u32 p, last, 0; @p bra announce;\n"
    "  fence.acq_rel.gpu;\n"
    "  atom.global.inc.u32 a, [" SCRATCH " + 8], last;\n"
    "  setp.ne.u32 p, a, last; @p bra done;\n"
    "announce:\n"
    "  mov.u64 now, %globaltimer;\n"
    "  fence.acq_rel.sys;\n"
    "  st.volatile.global.u64 [" TIMES " + 8], now;\n"
    "done:\n"
    "  }";

/* A volatile load stays where it is, so the kernel keeps no register for the epilogue. */
static LLVMValueRef load_field(const struct nvptx_entry *entry, LLVMBuilderRef builder,
                               size_t offset)
{
    LLVMValueRef value = nvptx_load_field(builder, entry->stamp, offset);
    LLVMSetVolatile(value, true);
    return value;
}

static void call_ptx(const struct nvptx_entry *entry, LLVMBuilderRef builder, const char *text,
                     LLVMValueRef thread_x)
{
    static const char constraints[] = "l,l,l,l,l,l,n,r,~{memory}";
    LLVMContextRef context = ir_context_of(entry->function);
    LLVMValueRef operands[] = {FIELD(address),
                               FIELD(sequence),
                               FIELD(scratch),
                               FIELD(ticket),
                               FIELD(times),
                               nvptx_point_to_local(builder, FIELD(count_offset)),
                               ir_int32(context, PTX_EARLY_BLOCKS),
                               thread_x};
    LLVMTypeRef types[LENGTH(operands)];
    for (size_t i = 0; i < LENGTH(operands); i++)
        types[i] = LLVMTypeOf(operands[i]);
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(context), types, LENGTH(types), false);
    LLVMValueRef code =
        LLVMGetInlineAsm(type, (char *)text, strlen(text), (char *)constraints, strlen(constraints),
                         true, false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef call = LLVMBuildCall2(builder, type, code, operands, LENGTH(operands), "");
    ir_add_attribute(call, IR_FUNCTION, "convergent", 0);
}

/* Private arrays have a fixed place on the stack only if the function's first block has them. */
static void take_allocations(LLVMBuilderRef builder, LLVMBasicBlockRef from)
{
    IR_FOR_EACH(LLVMValueRef, instruction, LLVMGetFirstInstruction(from), LLVMGetNextInstruction)
    {
        if (LLVMIsAAllocaInst(instruction) && LLVMIsConstant(LLVMGetOperand(instruction, 0))) {
            LLVMInstructionRemoveFromParent(instruction);
            LLVMInsertIntoBuilder(builder, instruction);
        }
    }
}

/* Most blocks of a large grid pay only for one test. */
static void add_prologue(const struct nvptx_entry *entry, LLVMBuilderRef builder)
{
    LLVMContextRef context = ir_context_of(entry->function);
    LLVMBasicBlockRef kernel = LLVMGetEntryBasicBlock(entry->function);
    LLVMBasicBlockRef stamp = LLVMInsertBasicBlockInContext(context, kernel, "");
    LLVMPositionBuilderAtEnd(builder, LLVMInsertBasicBlockInContext(context, stamp, ""));
    take_allocations(builder, kernel);
    /* The kernel needs this too, and reading it here overlaps with the test. */
    LLVMValueRef thread_x = nvptx_read_register(entry, builder, NVPTX_LOCAL_ID, 0);
    LLVMValueRef may_be_early =
        LLVMBuildICmp(builder, LLVMIntULT, nvptx_read_register(entry, builder, NVPTX_GROUP_ID, 0),
                      ir_int32(context, PTX_EARLY_BLOCKS), "");
    LLVMValueRef is_asked = LLVMBuildIsNotNull(builder, FIELD(address), "");
    LLVMBuildCondBr(builder, LLVMBuildAnd(builder, may_be_early, is_asked, ""), stamp, kernel);

    LLVMPositionBuilderAtEnd(builder, stamp);
    call_ptx(entry, builder, prologue, thread_x);
    LLVMBuildBr(builder, kernel);
}

void nvptx_add_stamp(const struct nvptx_entry *entry, LLVMBuilderRef builder)
{
    IR_FOR_EACH_BLOCK (block, entry->function) {
        LLVMValueRef last = LLVMGetBasicBlockTerminator(block);
        if (LLVMIsAReturnInst(last)) {
            LLVMPositionBuilderBefore(builder, last);
            call_ptx(entry, builder, epilogue, ir_int32(ir_context_of(last), 0));
        }
    }
    add_prologue(entry, builder);
}
