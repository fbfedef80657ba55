#include "daemon/cpu_driver/pocl/builtins.h"

#include <stdlib.h>
#include <string.h>

#define SPV_ENABLE_UTILITY_CODE
#include "daemon/code/spirv_writer.h"
#include "proto/base/util.h"

#include <spirv/unified1/OpenCL.std.h>

/* The header leaves it to one file to hold the code of this inline function. */
extern inline void SpvHasResultAndType(SpvOp opcode, bool *hasResult, bool *hasResultType);

#define FUNCTION_CONTROL_WORD 3
#define EXTENDED_SET_WORD 3
#define EXTENDED_NUMBER_WORD 4
#define EXTENDED_OPERANDS_WORD 5

/* PoCL's own mem_fence is empty, so it would not order writes between work-groups. */
#define FENCE_SYMBOL "_Z22atomic_work_item_fencej12memory_order12memory_scope"
#define OPENCL_LOCAL_AND_GLOBAL_FENCE 3
#define OPENCL_ORDER_SEQ_CST 5
#define OPENCL_SCOPE_DEVICE 2

#define BARRIER_SEMANTICS                                                                   \
    (SpvMemorySemanticsSequentiallyConsistentMask | SpvMemorySemanticsWorkgroupMemoryMask | \
     SpvMemorySemanticsCrossWorkgroupMemoryMask)

/* A half_ function may be more exact than it has to be. PoCL's native_ division is exact. */
static const struct {
    uint32_t missing;
    uint32_t present;
} substitutes[] = {
    {OpenCLstd_Half_cos, OpenCLstd_Cos},     {OpenCLstd_Half_divide, OpenCLstd_Native_divide},
    {OpenCLstd_Half_exp, OpenCLstd_Exp},     {OpenCLstd_Half_exp2, OpenCLstd_Exp2},
    {OpenCLstd_Half_exp10, OpenCLstd_Exp10}, {OpenCLstd_Half_log, OpenCLstd_Log},
    {OpenCLstd_Half_log2, OpenCLstd_Log2},   {OpenCLstd_Half_log10, OpenCLstd_Log10},
    {OpenCLstd_Half_powr, OpenCLstd_Powr},   {OpenCLstd_Half_recip, OpenCLstd_Native_recip},
    {OpenCLstd_Half_rsqrt, OpenCLstd_Rsqrt}, {OpenCLstd_Half_sin, OpenCLstd_Sin},
    {OpenCLstd_Half_sqrt, OpenCLstd_Sqrt},   {OpenCLstd_Half_tan, OpenCLstd_Tan},
};

struct rewriter {
    struct buffer out;
    uint32_t id_bound; /* of the input */
    uint32_t next_id;
    uint32_t opencl_set;
    /* For the id of a generic pointer or of its type, the type of a global one; otherwise 0. */
    uint32_t *global_types;

    /* Our own ids, each 0 until it is declared. */
    uint32_t void_type;
    uint32_t int_type;
    uint32_t fence_type;
    uint32_t fence;
    uint32_t fence_arguments[3];
    uint32_t group_scope;
    uint32_t barrier_semantics;
    bool fence_declared;
};

static void add_words(struct rewriter *rewriter, const uint32_t *words, size_t count)
{
    buffer_add(&rewriter->out, span_of(words, count * sizeof *words));
}

#define add(rewriter, opcode, ...)                                       \
    spirv_add(&(rewriter)->out, opcode, (const uint32_t[]){__VA_ARGS__}, \
              sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

/* Changes a word of `i`, which is the last instruction that was added. */
static void set_word(struct rewriter *rewriter, struct instruction i, uint32_t index, uint32_t word)
{
    struct blob *out = &rewriter->out.blob;
    if (!rewriter->out.failed)
        memcpy(out->data + out->size - (i.size - index) * sizeof word, &word, sizeof word);
}

/* ---- Fences and barriers ---- */

static uint32_t add_constant(struct rewriter *rewriter, uint32_t value)
{
    uint32_t id = rewriter->next_id++;
    add(rewriter, SpvOpConstant, rewriter->int_type, id, value);
    return id;
}

/* This goes where the module's decorations end and its types begin. */
static void declare_types(struct rewriter *rewriter)
{
    rewriter->fence = rewriter->next_id++;
    uint32_t import[2 + (sizeof FENCE_SYMBOL + 3) / 4 + 1] = {rewriter->fence,
                                                              SpvDecorationLinkageAttributes};
    memcpy(&import[2], FENCE_SYMBOL, sizeof FENCE_SYMBOL);
    import[LENGTH(import) - 1] = SpvLinkageTypeImport;
    spirv_add(&rewriter->out, SpvOpDecorate, import, LENGTH(import));

    rewriter->void_type = rewriter->next_id++;
    rewriter->int_type = rewriter->next_id++;
    rewriter->fence_type = rewriter->next_id++;
    add(rewriter, SpvOpTypeVoid, rewriter->void_type);
    add(rewriter, SpvOpTypeInt, rewriter->int_type, 32, 0);
    add(rewriter, SpvOpTypeFunction, rewriter->fence_type, rewriter->void_type, rewriter->int_type,
        rewriter->int_type, rewriter->int_type);

    rewriter->fence_arguments[0] = add_constant(rewriter, OPENCL_LOCAL_AND_GLOBAL_FENCE);
    rewriter->fence_arguments[1] = add_constant(rewriter, OPENCL_ORDER_SEQ_CST);
    rewriter->fence_arguments[2] = add_constant(rewriter, OPENCL_SCOPE_DEVICE);
    rewriter->group_scope = add_constant(rewriter, SpvScopeWorkgroup);
    rewriter->barrier_semantics = add_constant(rewriter, BARRIER_SEMANTICS);
}

static void declare_fence(struct rewriter *rewriter)
{
    add(rewriter, SpvOpFunction, rewriter->void_type, rewriter->fence, SpvFunctionControlMaskNone,
        rewriter->fence_type);
    for (size_t i = 0; i < LENGTH(rewriter->fence_arguments); i++) {
        uint32_t parameter = rewriter->next_id++;
        add(rewriter, SpvOpFunctionParameter, rewriter->int_type, parameter);
    }
    spirv_add(&rewriter->out, SpvOpFunctionEnd, NULL, 0);
    rewriter->fence_declared = true;
}

static void add_fence(struct rewriter *rewriter)
{
    const uint32_t *arguments = rewriter->fence_arguments;
    uint32_t result = rewriter->next_id++;
    add(rewriter, SpvOpFunctionCall, rewriter->void_type, result, rewriter->fence, arguments[0],
        arguments[1], arguments[2]);
}

/* PoCL has the first work-item make a group's copy at once, so the others need only a barrier. */
static void add_wait_for_copies(struct rewriter *rewriter)
{
    add(rewriter, SpvOpControlBarrier, rewriter->group_scope, rewriter->group_scope,
        rewriter->barrier_semantics);
}

/* ---- Generic pointers ---- */

static uint32_t global_type_of(const struct rewriter *rewriter, uint32_t id)
{
    return id < rewriter->id_bound ? rewriter->global_types[id] : 0;
}

static void set_global_type(struct rewriter *rewriter, uint32_t id, uint32_t type)
{
    if (id > 0 && id < rewriter->id_bound)
        rewriter->global_types[id] = type;
}

/* A value is defined before the instructions that we change can use it, so one pass is enough. */
static void note_pointer(struct rewriter *rewriter, struct instruction i)
{
    bool has_result;
    bool has_type;
    SpvHasResultAndType(i.opcode, &has_result, &has_type);
    if (has_result && has_type) {
        uint32_t type = global_type_of(rewriter, instruction_word(i, 1));
        set_global_type(rewriter, instruction_word(i, 2), type);
    } else if (i.opcode == SpvOpTypePointer && instruction_word(i, 2) == SpvStorageClassGeneric) {
        uint32_t type = rewriter->next_id++;
        add(rewriter, SpvOpTypePointer, type, SpvStorageClassCrossWorkgroup,
            instruction_word(i, 3));
        set_global_type(rewriter, instruction_word(i, 1), type);
    }
}

static bool is_opencl_call(const struct rewriter *rewriter, struct instruction i)
{
    return i.opcode == SpvOpExtInst && i.size > EXTENDED_NUMBER_WORD &&
           i.words[EXTENDED_SET_WORD] == rewriter->opencl_set;
}

static uint32_t pointer_word_of_call(uint32_t number)
{
    switch (number) {
    case OpenCLstd_Fract:
    case OpenCLstd_Frexp:
    case OpenCLstd_Lgamma_r:
    case OpenCLstd_Modf:
    case OpenCLstd_Sincos:
    case OpenCLstd_Vloadn:
    case OpenCLstd_Vload_half:
    case OpenCLstd_Vload_halfn:
    case OpenCLstd_Vloada_halfn:
        return EXTENDED_OPERANDS_WORD + 1;
    case OpenCLstd_Remquo:
    case OpenCLstd_Vstoren:
    case OpenCLstd_Vstore_half:
    case OpenCLstd_Vstore_half_r:
    case OpenCLstd_Vstore_halfn:
    case OpenCLstd_Vstore_halfn_r:
    case OpenCLstd_Vstorea_halfn:
    case OpenCLstd_Vstorea_halfn_r:
        return EXTENDED_OPERANDS_WORD + 2;
    default:
        return 0;
    }
}

/* Which word is the pointer that `i` passes to a built-in function, or 0. */
static uint32_t pointer_word(const struct rewriter *rewriter, struct instruction i)
{
    if (i.opcode == SpvOpAtomicStore || i.opcode == SpvOpAtomicFlagClear)
        return 1;
    if ((i.opcode >= SpvOpAtomicLoad && i.opcode <= SpvOpAtomicXor) ||
        i.opcode == SpvOpAtomicFlagTestAndSet)
        return 3;
    return is_opencl_call(rewriter, i) ? pointer_word_of_call(i.words[EXTENDED_NUMBER_WORD]) : 0;
}

/* PoCL's functions take no generic pointer. On a processor, a global one reaches all memory. */
static void add_without_generic_pointer(struct rewriter *rewriter, struct instruction i)
{
    uint32_t index = pointer_word(rewriter, i);
    uint32_t type = index ? global_type_of(rewriter, instruction_word(i, index)) : 0;
    if (!type) {
        add_words(rewriter, i.words, i.size);
        return;
    }
    uint32_t pointer = rewriter->next_id++;
    add(rewriter, SpvOpGenericCastToPtr, type, pointer, i.words[index]);
    add_words(rewriter, i.words, i.size);
    set_word(rewriter, i, index, pointer);
}

/* ---- The module ---- */

static void substitute_function(struct rewriter *rewriter, struct instruction i)
{
    for (size_t row = 0; row < LENGTH(substitutes); row++) {
        if (i.words[EXTENDED_NUMBER_WORD] == substitutes[row].missing)
            set_word(rewriter, i, EXTENDED_NUMBER_WORD, substitutes[row].present);
    }
}

/* PoCL resolves work-item functions and barriers only in code that is inlined into the kernel. */
static void allow_inlining(struct rewriter *rewriter, struct instruction i)
{
    uint32_t refusals = SpvFunctionControlDontInlineMask | SpvFunctionControlOptNoneINTELMask;
    if (i.size > FUNCTION_CONTROL_WORD)
        set_word(rewriter, i, FUNCTION_CONTROL_WORD, i.words[FUNCTION_CONTROL_WORD] & ~refusals);
}

static void rewrite(struct rewriter *rewriter, struct instruction i)
{
    if (i.opcode == SpvOpExtInstImport && span_equals(instruction_string(i, 2), "OpenCL.std"))
        rewriter->opencl_set = instruction_word(i, 1);
    if (i.opcode >= SpvOpTypeVoid && i.opcode <= SpvOpTypeForwardPointer && !rewriter->fence)
        declare_types(rewriter);
    if (i.opcode == SpvOpFunction && !rewriter->fence_declared)
        declare_fence(rewriter);
    note_pointer(rewriter, i);

    if (i.opcode == SpvOpMemoryBarrier)
        add_fence(rewriter);
    else if (i.opcode == SpvOpGroupWaitEvents)
        add_wait_for_copies(rewriter);
    else
        add_without_generic_pointer(rewriter, i);
    if (is_opencl_call(rewriter, i))
        substitute_function(rewriter, i);
    if (i.opcode == SpvOpFunction)
        allow_inlining(rewriter, i);
}

static bool rewrite_module(const struct spirv *spirv, struct blob *out, struct failure *failure)
{
    struct rewriter rewriter = {
        .id_bound = spirv->id_bound,
        .next_id = spirv->id_bound,
        .global_types = calloc(spirv->id_bound, sizeof(uint32_t)),
    };
    if (!rewriter.global_types)
        return fail_no_memory(failure);
    add_words(&rewriter, spirv->words, SPIRV_HEADER_WORDS);
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i))
        rewrite(&rewriter, i);
    free(rewriter.global_types);

    if (!buffer_finish(&rewriter.out, out, failure))
        return false;
    memcpy(out->data + SPIRV_BOUND_WORD * sizeof(uint32_t), &rewriter.next_id, sizeof(uint32_t));
    return true;
}

bool builtins_replace(const uint8_t *spirv, size_t size, struct blob *out, struct failure *failure)
{
    struct blob aligned;
    struct spirv module;
    *out = (struct blob){0};
    bool ok = blob_copy(spirv, size, &aligned, failure) && spirv_open(&aligned, &module, failure) &&
              rewrite_module(&module, out, failure);
    blob_fini(&aligned);
    return ok;
}
