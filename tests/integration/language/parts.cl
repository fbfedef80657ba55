/*
 * Kernels for test_parts.py, in which parts of a sub-group call sub-group functions. Each item gets
 * two zeros, and replaces them with its result and with what that should be.
 */
#define KERNEL(name, ...)                                                              \
    kernel __attribute__((intel_reqd_sub_group_size(SIZE))) void name(global uint *o) \
    {                                                                                  \
        global uint *own = o + 2 * get_local_id(0);                                    \
        uint zero = *own, lane = get_sub_group_local_id() + zero, result = 0;          \
        uint all = UINT_MAX >> (32 - get_sub_group_size());                            \
        __VA_ARGS__;                                                                   \
    }

#define ACTIVE sub_group_ballot(1).x
#define EXPECT(right) (own[0] = result, own[1] = (right))
#define EVERY_FOURTH (0x11111111u << lane % 4 & all)

KERNEL(both_branches,
       if (lane % 2) result = ACTIVE; else result = ~ACTIVE;
       EXPECT(lane % 2 ? 0xaaaaaaaa & all : ~(0x55555555 & all)))

KERNEL(lanes_join_again,
       if (lane < 3) result = sub_group_non_uniform_reduce_add(lane);
       result += 100 * sub_group_reduce_add(1);
       EXPECT((lane < 3 ? 3 : 0) + 100 * popcount(all)))

/* The lanes come to the call by two ways, and before the two ways join. */
KERNEL(either_condition,
       if (lane % 4 == 0 || *(volatile global uint *)own + lane % 4 == 1) result = ACTIVE;
       else result = 1;
       EXPECT(lane % 4 < 2 ? 0x33333333 & all : 1))

KERNEL(falling_through,
       switch (lane % 4) {
       case 0: result = ACTIVE;
       case 1: result ^= ACTIVE << 2; break;
       default: result = 1;
       }
       EXPECT(lane % 4 > 1 ? 1 : (lane % 4 ? 0 : EVERY_FOURTH) ^ (0x33333333 & all) << 2))

KERNEL(some_return,
       if (lane % 4 == 3) { result = 1; EXPECT(1); return; }
       if (lane % 4 == 0) result = ACTIVE;
       result ^= ACTIVE;
       EXPECT((lane % 4 ? 0 : EVERY_FOURTH) ^ (0x77777777 & all)))

KERNEL(only_shuffles,
       if (lane < 2) result = sub_group_shuffle_xor(lane, 1);
       result += 10 * sub_group_shuffle(lane + 1, 3);
       EXPECT((lane < 2 ? lane ^ 1 : 0) + 40))

KERNEL(before_a_barrier,
       if (lane < 2) result = ACTIVE;
       barrier(CLK_LOCAL_MEM_FENCE);
       result += ACTIVE >> 2 << 2;
       EXPECT(lane < 2 ? all : all - 3))

KERNEL(skipped_iterations,
       for (uint i = zero; i < 4; i++) if (i == lane % 4) result = ACTIVE;
       EXPECT(EVERY_FOURTH))

KERNEL(uneven_loop,
       for (uint i = zero; i <= lane % 4; i++) result = ACTIVE;
       result ^= ACTIVE << 1;
       EXPECT(((0xfu << lane % 4 & 0xf) * 0x11111111 & all) ^ all << 1))

KERNEL(before_break,
       for (uint i = zero; i < zero + 9; i++) {
           if (i == lane % 4) { result = ACTIVE; own[1] = i; break; }
           own[1] += i;
       }
       result ^= (ACTIVE << 1) + own[1];
       EXPECT(EVERY_FOURTH ^ (all << 1) + lane % 4))

KERNEL(before_return,
       for (uint i = zero; i < zero + 3; i++) {
           if (i == lane % 4) { result = ACTIVE; EXPECT(EVERY_FOURTH); return; }
           own[1] += i;
       }
       result = ACTIVE;
       EXPECT(EVERY_FOURTH))

KERNEL(out_of_two_loops,
       for (uint a = zero; a < zero + 3; a++)
           for (uint b = zero; b < zero + 2; b++) {
               if (2 * a + b == lane % 4) { result = ACTIVE; goto out; }
               own[1] += b;
           }
       out: EXPECT(EVERY_FOURTH))

/* The call comes after the loop, though the loop has another way out. */
KERNEL(after_a_loop,
       for (uint i = zero; i < lane % 4; i++) {
           if (*(volatile global uint *)own) return;
           own[1] += i;
       }
       result = ACTIVE;
       EXPECT(all))
