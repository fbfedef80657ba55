/*
 * NVIDIA's layer of the library. daemon/codegen/nvptx/primitives.c replaces the primitives that are
 * not defined here.
 */
#include "library.h"

#define PRIMITIVE __attribute__((always_inline))
#define NVVM(name) __asm__("llvm.nvvm." name)

/*
 * daemon/codegen/nvptx/meetings.c replaces these. The first gives the mask of the warp's threads
 * that take part in the sub-group instruction which follows.
 */
MEETING uint __xpud_meet_lanes(void);
MEETING void __xpud_meet_before_barrier(void);

/* ---- Barriers and fences ---- */

MEETING void nvvm_barrier(uint number) NVVM("barrier.sync");
void nvvm_fence_group(void) NVVM("membar.cta");
void nvvm_fence_device(void) NVVM("membar.gl");
void nvvm_fence_system(void) NVVM("membar.sys");

/*
 * Unlike bar.sync, this instruction lets a warp's threads arrive apart, and waits for none that
 * has exited. Where the driver sees that they arrive together, it makes the same code of both.
 */
PRIMITIVE void __xpud_barrier(void)
{
    __xpud_meet_before_barrier();
    nvvm_barrier(0);
}

PRIMITIVE void __xpud_fence_group(void)
{
    nvvm_fence_group();
}

PRIMITIVE void __xpud_fence_device(void)
{
    nvvm_fence_device();
}

PRIMITIVE void __xpud_fence_system(void)
{
    nvvm_fence_system();
}

/* ---- Sub-groups ---- */

/*
 * A sub-group is a warp, or a half or quarter of one. Each instruction below waits only for the
 * threads in its mask, so the parts of a warp may diverge. It does not wait for a thread that has
 * exited, or that a short last warp never had, and such a thread votes no.
 */
#define WARP_SIZE 32

PURE uint nvvm_lane(void) NVVM("read.ptx.sreg.laneid");
MEETING void nvvm_warp_barrier(uint mask) NVVM("bar.warp.sync");
MEETING uint nvvm_shuffle(uint mask, uint value, uint lane, uint bounds) NVVM("shfl.sync.idx.i32");
MEETING uint nvvm_ballot(uint mask, bool condition) NVVM("vote.ballot.sync");

/* The lane of the warp at which this item's sub-group starts. */
HELPER uint first_lane(void)
{
    return nvvm_lane() & (WARP_SIZE - __xpud_sub_group_size());
}

PRIMITIVE void __xpud_sub_group_barrier(void)
{
    nvvm_warp_barrier(__xpud_meet_lanes());
}

/* The second byte of `bounds` has the bits of the source lane that are taken from our own. */
PRIMITIVE uint __xpud_sub_group_shuffle(uint value, uint lane)
{
    uint bounds = (WARP_SIZE - __xpud_sub_group_size()) << 8 | (WARP_SIZE - 1);
    return nvvm_shuffle(__xpud_meet_lanes(), value, lane, bounds);
}

PRIMITIVE uint __xpud_sub_group_ballot(int condition)
{
    uint lanes = __xpud_meet_lanes();
    return (nvvm_ballot(lanes, condition) & lanes) >> first_lane();
}

/* ---- Approximate maths, for which the GPU has instructions ---- */

#define APPROXIMATE(name, instruction)                            \
    PURE float nvvm_##instruction(float x) NVVM(#instruction ".approx.f"); \
    BUILTIN float name(float x)                                   \
    {                                                             \
        return nvvm_##instruction(x);                             \
    }

APPROXIMATE(native_sin, sin)
APPROXIMATE(native_cos, cos)
APPROXIMATE(native_exp2, ex2)
APPROXIMATE(native_log2, lg2)
APPROXIMATE(native_sqrt, sqrt)
APPROXIMATE(native_rsqrt, rsqrt)

PURE float nvvm_divide(float x, float y) NVVM("div.approx.f");

BUILTIN float native_divide(float x, float y)
{
    return nvvm_divide(x, y);
}

BUILTIN float native_powr(float x, float y)
{
    return native_exp2(y * native_log2(x));
}

#define DERIVED(name, expression) \
    BUILTIN float name(float x)   \
    {                             \
        return expression;        \
    }

DERIVED(native_recip, native_divide(1.0f, x))
DERIVED(native_tan, native_divide(native_sin(x), native_cos(x)))
DERIVED(native_exp, native_exp2(x * M_LOG2E_F))
DERIVED(native_exp10, native_exp2(x * (M_LN10_F / M_LN2_F)))
DERIVED(native_log, native_log2(x) * M_LN2_F)
DERIVED(native_log10, native_log2(x) * (M_LN2_F / M_LN10_F))
