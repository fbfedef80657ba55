/* Kernels for test_memory.c, in work-groups of 64. */
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define GROUP 64
#define RELAXED memory_order_relaxed

/* The totals are a sum, a difference, a minimum, a maximum, a count, and a sum by way of groups. */
#define TOTALS(type, own)                                                                         \
    static void add_##type(atomic_##type *total, type x)                                          \
    {                                                                                             \
        atomic_fetch_add(total, x);                                                               \
    }                                                                                             \
    kernel void totals_##type(global atomic_##type *totals)                                       \
    {                                                                                             \
        local atomic_##type of_group;                                                             \
        long id = get_global_id(0);                                                               \
        type x = own;                                                                             \
        add_##type(&totals[0], x);                                                                \
        atomic_fetch_sub_explicit(&totals[1], x, RELAXED);                                        \
        atomic_fetch_min_explicit(&totals[2], x, memory_order_acq_rel, memory_scope_device);      \
        atomic_fetch_max(&totals[3], x);                                                          \
        type seen = atomic_load_explicit(&totals[4], RELAXED);                                    \
        while (get_local_id(0) < 4 && !atomic_compare_exchange_weak(&totals[4], &seen, seen + 1)) \
            ;                                                                                     \
        if (get_local_id(0) == 0)                                                                 \
            atomic_init(&of_group, 0);                                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                             \
        atomic_fetch_add_explicit(&of_group, x, RELAXED, memory_scope_work_group);                \
        barrier(CLK_LOCAL_MEM_FENCE);                                                             \
        if (get_local_id(0) == 0)                                                                 \
            add_##type(&totals[5], atomic_exchange(&of_group, (type)0));                          \
    }

TOTALS(int, id - 100)
TOTALS(uint, id == 7 ? 1u << 31 : id + 1)
TOTALS(long, (id - 100) * 0x100000001)
TOTALS(ulong, id == 7 ? 1ul << 63 : id + 1)
#ifdef cl_ext_float_atomics
TOTALS(float, (id - 100) * 0.25f)
TOTALS(double, (id - 100) * (1 + 0x1p-30))
#endif

/* The last group to finish reads what the others wrote, without atomic operations. */
kernel void hand_over(global int *words)
{
    global atomic_int *finished = (global atomic_int *)words;
    global int *parts = words + 2;
    if (get_local_id(0) != 0)
        return;
    parts[get_group_id(0)] = get_group_id(0) + 1;
    int before = atomic_fetch_add_explicit(finished, 1, memory_order_acq_rel, memory_scope_device);
    for (int i = 0; before == get_num_groups(0) - 1 && i <= before; i++)
        words[1] += parts[i];
}

static __attribute__((noinline)) int space_of(int *p)
{
    return (to_global(p) != NULL) + 2 * (to_local(p) != NULL) + 4 * (to_private(p) != NULL);
}

global int of_program;

/* Each item's word says which memory to point to, and gets what was found there. */
kernel void follow_generic(global int *words)
{
    local int of_group[GROUP];
    int own = 300;
    global int *word = &words[get_global_id(0)];
    int choice = *word;
    *word = 100;
    of_group[get_local_id(0)] = 200;
    int *places[] = {word, &of_group[get_local_id(0)], &own, &of_program, NULL};
    int *p = places[choice];
    if (choice < 3)
        *p += 10;
    int found = choice == 0 ? *to_global(p) : choice == 1 ? *to_local(p) : choice == 2 ? own : 0;
    *word = found + space_of(p);
}

/* Each of these stores its second result in another kind of memory. */
kernel void second_results(global float *numbers)
{
    local float of_group;
    int exponent;
    numbers[1] = modf(numbers[0], &numbers[2]);
    numbers[3] = fract(numbers[0], &of_group);
    numbers[4] = of_group;
    numbers[5] = frexp(numbers[0], &exponent);
    numbers[6] = exponent;
    numbers[7] = remquo(numbers[0], 2.0f, &exponent);
    numbers[8] = exponent;
}

/* Gathers every third pair, and puts them back side by side with their lanes swapped. */
kernel void copy_strided(global short2 *pairs)
{
    local short2 tile[100];
    event_t event = async_work_group_strided_copy(tile, pairs, 100, 3, 0);
    wait_group_events(1, &event);
    for (int i = get_local_id(0); i < 100; i += GROUP)
        tile[i] = tile[i].yx;
    barrier(CLK_LOCAL_MEM_FENCE);
    event = async_work_group_copy(pairs, tile, 100, 0);
    wait_group_events(1, &event);
}

/* The array's start and the place after it cannot both be aligned. */
kernel void halves_in_private(global float16 *numbers)
{
    volatile short bits[17];
    for (int start = 0; start < 2; start++) {
        vstorea_half16(*numbers + 1, 0, (private half *)bits + start);
        *numbers = vloada_half16(0, (private half *)bits + start);
    }
}
