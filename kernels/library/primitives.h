/*
 * What the library of built-in functions asks of a target. A target defines each of these in its
 * own layer of the library, or replaces the calls in its pass.
 *
 * A work-group's items are divided into sub-groups in the order of their linear local ids, and only
 * the last sub-group may be short.
 */
#pragma once

/* It has no effect, and gives one work-item the same value each time. */
#define PURE __attribute__((const))

/* Work-items meet here, so no pass may make a call depend on more conditions than it does. */
#define MEETING __attribute__((convergent))

/* `dimension` is the constant 0, 1 or 2. */
PURE ulong __xpud_local_id(uint dimension);
PURE ulong __xpud_local_size(uint dimension);
PURE ulong __xpud_group_id(uint dimension);
PURE ulong __xpud_group_count(uint dimension);
PURE ulong __xpud_global_offset(uint dimension);
PURE uint __xpud_work_dimensions(void);

/* Waits for the work-group's other items that have not returned, and orders all their memory. */
MEETING void __xpud_barrier(void);

/* The size of a whole sub-group: 8, 16 or 32. The shared passes replace it with a constant. */
PURE uint __xpud_sub_group_size(void);

/*
 * The items of a sub-group that reach one of these three call it together, whatever the other
 * sub-groups do meanwhile. Lanes count from the start of the sub-group, and a lane that does not
 * take part gives any value.
 */
MEETING void __xpud_sub_group_barrier(void);
MEETING uint __xpud_sub_group_shuffle(uint value, uint lane); /* gives that lane's `value` */
MEETING uint __xpud_sub_group_ballot(int condition);          /* gives a bit for each lane */

/*
 * Local memory for work-group collectives: 8 aligned bytes for each sub-group that the target's
 * largest work-group can have. The shared passes replace it with a `local` variable, which only
 * kernels that use it pay for.
 */
PURE local void *__xpud_group_scratch(void);

/* Which memory a generic pointer is in. What is neither local nor private is global. */
PURE int __xpud_is_local(const generic void *pointer);
PURE int __xpud_is_private(const generic void *pointer);

/*
 * Orders this work-item's earlier and later accesses, as seen within the scope. The library's
 * atomic operations are LLVM's relaxed ones, with these around them where the caller asks for more.
 */
void __xpud_fence_group(void);
void __xpud_fence_device(void);
void __xpud_fence_system(void);

/*
 * C's printf for up to 32 scalar values. They lie in `values` one after another, each aligned to
 * its size: an int, a long (with the modifier ll), a double or a pointer. Negative on failure.
 */
int __xpud_print(const generic char *format, const generic void *values);
