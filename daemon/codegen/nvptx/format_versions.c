#include "daemon/codegen/nvptx/format_versions.h"

#include <xpud.h>

#include "daemon/codegen/flow/loops.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/nvptx/entry.h"
#include "proto/base/image.h"
#include "proto/base/util.h"

/* Outside these, the versions would cost more to compile than they are likely to save. */
#define LEAST_READS 4
#define MAX_INSTRUCTIONS 10000

#define LIST_FORMAT(format) format,
static const uint16_t formats[] = {IMAGE_EACH_COMMON_FLOAT_FORMAT(LIST_FORMAT)};

#define FORMAT_OFFSET offsetof(struct image_descriptor, order)
_Static_assert(offsetof(struct image_descriptor, channel_type) == FORMAT_OFFSET + 1,
               "an IMAGE_FORMAT is these two bytes");

static bool is_read_image(const Xpud__Kernel *signature, unsigned index)
{
    return index < signature->n_params &&
           signature->params[index]->kind == XPUD__ARG_KIND__ARG_IMAGE &&
           (signature->params[index]->qualifiers & XPUD_PARAM_IMAGE_READ);
}

/* A read leaves one call, for the uncommon formats, of a function that returns the pixel. */
static bool is_read(LLVMValueRef instruction)
{
    LLVMValueRef callee = ir_callee(instruction);
    LLVMTypeRef pixel = LLVMVectorType(LLVMFloatTypeInContext(ir_context_of(instruction)), 4);
    return callee && !LLVMIsDeclaration(callee) && LLVMTypeOf(instruction) == pixel;
}

static bool is_worthwhile(struct flow *flow)
{
    loops_find(flow);
    size_t reads = 0;
    for (size_t i = 0; i < flow->value_count; i++) {
        if (is_read(flow->values[i].instruction))
            reads += flow->values[i].block->loop ? LEAST_READS : 1;
    }
    return reads >= LEAST_READS && flow->value_count <= MAX_INSTRUCTIONS;
}

/* Moves the entry point's code into a function that each version inlines. */
static LLVMValueRef take_body(LLVMValueRef entry)
{
    LLVMValueRef body =
        LLVMAddFunction(LLVMGetGlobalParent(entry), "body$", LLVMGlobalGetValueType(entry));
    LLVMSetLinkage(body, LLVMInternalLinkage);
    ir_add_attribute(body, IR_FUNCTION, "alwaysinline", 0);
    ir_add_attribute(body, IR_FUNCTION, "convergent", 0);
    IR_FOR_EACH_BLOCK (block, entry) {
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(body, block);
    }
    for (unsigned i = 0; i < LLVMCountParams(entry); i++) {
        LLVMReplaceAllUsesWith(LLVMGetParam(entry, i), LLVMGetParam(body, i));
        ir_remove_attribute(entry, i + 1, "readnone"); /* an unused image's format is read too */
    }
    return body;
}

static LLVMValueRef point_to_format(LLVMBuilderRef builder, LLVMValueRef descriptor)
{
    LLVMContextRef context = ir_context_of(descriptor);
    LLVMValueRef offset = ir_int64(context, FORMAT_OFFSET);
    return LLVMBuildInBoundsGEP2(builder, LLVMInt8TypeInContext(context), descriptor, &offset, 1,
                                 "");
}

static LLVMValueRef all_have_format(LLVMBuilderRef builder, LLVMValueRef entry,
                                    const Xpud__Kernel *signature, LLVMValueRef format)
{
    LLVMValueRef all = LLVMConstInt(LLVMInt1TypeInContext(ir_context_of(entry)), 1, false);
    for (unsigned i = 0; i < signature->n_params; i++) {
        if (!is_read_image(signature, i))
            continue;
        LLVMValueRef given = LLVMBuildLoad2(builder, LLVMTypeOf(format),
                                            point_to_format(builder, LLVMGetParam(entry, i)), "");
        all = LLVMBuildAnd(builder, all, LLVMBuildICmp(builder, LLVMIntEQ, given, format, ""), "");
    }
    return all;
}

/* Gives a copy of a descriptor, in which the optimiser sees that the format is a constant. */
static LLVMValueRef with_format(LLVMBuilderRef builder, LLVMValueRef descriptor,
                                LLVMValueRef format)
{
    LLVMBasicBlockRef block = LLVMGetInsertBlock(builder);
    LLVMTypeRef type = LLVMArrayType(LLVMInt64TypeInContext(ir_context_of(format)),
                                     sizeof(struct image_descriptor) / sizeof(uint64_t));
    LLVMPositionBuilderBefore(builder, ir_first_instruction(LLVMGetBasicBlockParent(block)));
    LLVMValueRef copy = LLVMBuildAlloca(builder, type, "");
    LLVMPositionBuilderAtEnd(builder, block);
    LLVMBuildStore(builder, LLVMBuildLoad2(builder, type, descriptor, ""), copy);
    LLVMBuildStore(builder, format, point_to_format(builder, copy));
    return copy;
}

/* `format` is NULL for the version that takes any. */
static void run_body(LLVMBuilderRef builder, LLVMValueRef entry, const Xpud__Kernel *signature,
                     LLVMValueRef body, LLVMValueRef format)
{
    LLVMValueRef arguments[NVPTX_MAX_ENTRY_PARAMS];
    unsigned count = LLVMCountParams(entry);
    LLVMGetParams(entry, arguments);
    for (unsigned i = 0; format && i < count; i++) {
        if (is_read_image(signature, i))
            arguments[i] = with_format(builder, arguments[i], format);
    }
    ir_call(builder, body, arguments, count);
    LLVMBuildRetVoid(builder);
}

static void add_versions(LLVMValueRef entry, const Xpud__Kernel *signature, LLVMBuilderRef builder)
{
    LLVMContextRef context = ir_context_of(entry);
    LLVMValueRef body = take_body(entry);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, entry, ""));
    for (size_t i = 0; i < LENGTH(formats); i++) {
        LLVMValueRef format = LLVMConstInt(LLVMInt16TypeInContext(context), formats[i], false);
        LLVMBasicBlockRef version = LLVMAppendBasicBlockInContext(context, entry, "");
        LLVMBasicBlockRef others = LLVMAppendBasicBlockInContext(context, entry, "");
        LLVMBuildCondBr(builder, all_have_format(builder, entry, signature, format), version,
                        others);
        LLVMPositionBuilderAtEnd(builder, version);
        run_body(builder, entry, signature, body, format);
        LLVMPositionBuilderAtEnd(builder, others);
    }
    run_body(builder, entry, signature, body, NULL);
}

bool nvptx_add_format_versions(LLVMValueRef entry, const Xpud__Kernel *signature,
                               LLVMBuilderRef builder, bool *added, struct failure *failure)
{
    bool reads_image = false;
    for (unsigned i = 0; i < signature->n_params; i++)
        reads_image |= is_read_image(signature, i);
    if (!reads_image)
        return true;
    struct flow flow;
    bool ok = flow_init(&flow, entry, failure);
    bool is_wanted = ok && is_worthwhile(&flow);
    flow_fini(&flow);
    if (is_wanted)
        add_versions(entry, signature, builder);
    *added |= is_wanted;
    return ok;
}
