/*
 * The frame of a region's function: the loops over rows and work-items, and what the code inside
 * them can ask of the driver's `struct group_context` and `struct item_memory`.
 */
#pragma once

#include "daemon/codegen/cpu/layout.h"
#include "daemon/codegen/flow/primitive.h"
#include "daemon/cpu_code/kernel_code.h"

/* Metadata that tells LLVM that the work-items of a loop do not depend on one another. */
struct parallel_marks {
    LLVMValueRef access_group;
    LLVMValueRef loop;
    LLVMValueRef vector_loop; /* the same, and vectorised whatever its checks at run time cost */
    LLVMValueRef row_loop;
};

struct item_loop {
    LLVMContextRef context;
    LLVMValueRef function;
    const struct kernel_layout *layout;

    LLVMBuilderRef before;     /* adds code that runs once, before the loops */
    LLVMBuilderRef item_start; /* adds code that each work-item runs first */
    LLVMBasicBlockRef item_end;
    LLVMBasicBlockRef row_start;

    LLVMValueRef size[3];
    LLVMValueRef local_id[3];
    LLVMValueRef row;
    LLVMValueRef index; /* the linear local id */
    LLVMValueRef x_end;
    LLVMValueRef row_end;
    LLVMValueRef next_point; /* a phi in `item_end` */

    /* The caller sets these before item_loop_close. */
    bool items_may_part; /* so each work-item records its own next point */
    bool is_regular;     /* see strides.h */
    bool uses_stack;
};

bool parallel_marks_init(struct parallel_marks *marks, LLVMContextRef context,
                         struct failure *failure);

/* Starts a function. If it `runs_whole_groups`, it ignores the context's range of items. */
void item_loop_begin(struct item_loop *loop, LLVMModuleRef module,
                     const struct kernel_layout *layout, bool runs_whole_groups);

/* Ends the builder's block: the work-item has reached that point. */
void item_loop_leave(struct item_loop *loop, LLVMBuilderRef builder, uint32_t point);

/*
 * Closes the loops around the code that starts at `body`, and leaves `before` at the place where
 * the function returns.
 */
void item_loop_close(struct item_loop *loop, LLVMBasicBlockRef body,
                     const struct parallel_marks *marks);

/* Marks the loads and stores that are independent, and frees the builders. */
void item_loop_end(struct item_loop *loop, const struct parallel_marks *marks);

/* The value of a call of a geometry primitive. */
LLVMValueRef item_loop_geometry(struct item_loop *loop, LLVMValueRef call);

/* Loads a member of the context, before the loops. */
LLVMValueRef item_loop_context(struct item_loop *loop, size_t offset, LLVMTypeRef type);

/* The value of the kernel's parameter. For a struct that is its address. */
LLVMValueRef item_loop_argument(struct item_loop *loop, LLVMValueRef kernel, unsigned index);

/* An address in item memory, and that of the work-item's element of an array which starts there. */
LLVMValueRef item_loop_memory(struct item_loop *loop, uint64_t offset);
LLVMValueRef item_loop_element(struct item_loop *loop, uint64_t offset, LLVMTypeRef type);

/* Deletes the stores that put back into item memory what was loaded there. Follows mem2reg. */
void item_loop_drop_idle_stores(LLVMValueRef function);
