/*
 * Kernels with large private variables. Each work-item fills an array of N with id + index, and
 * sums it in an order that the compiler cannot foresee, because `step` is an argument.
 */

#define FILL(array, length)            \
    for (uint i = 0; i < (length); i++) \
    (array)[i] = get_global_id(0) + i

#define SUM(array, length)              \
    uint sum = 0;                       \
    for (uint i = 0; i < (length); i++) \
    sum += (array)[(i + step) % (length)]

#define SUMMING_KERNEL(name, length, between)      \
    kernel void name(global uint *out, uint step) \
    {                                             \
        uint array[length];                       \
        FILL(array, length);                      \
        between;                                  \
        SUM(array, length);                       \
        out[get_global_id(0)] = sum;              \
    }

SUMMING_KERNEL(barrier_9216, 9216, barrier(CLK_LOCAL_MEM_FENCE))
SUMMING_KERNEL(barrier_600, 600, barrier(CLK_LOCAL_MEM_FENCE))
SUMMING_KERNEL(plain_9216, 9216, )

__attribute__((reqd_work_group_size(384, 1, 1)))
SUMMING_KERNEL(required_9216, 9216, barrier(CLK_LOCAL_MEM_FENCE))

uint sum_in_helper(uint step)
{
    uint array[9216];
    FILL(array, 9216);
    barrier(CLK_LOCAL_MEM_FENCE);
    SUM(array, 9216);
    return sum;
}

kernel void helper_9216(global uint *out, uint step)
{
    out[get_global_id(0)] = sum_in_helper(step);
}

struct block {
    uint values[2048];
};

uint sum_and_spoil(struct block block, uint step)
{
    SUM(block.values, 2048);
    block.values[step] = 0;
    return sum + block.values[2 * step - 1];
}

kernel void by_value_2048(global uint *out, uint step)
{
    struct block block;
    FILL(block.values, 2048);
    uint first = sum_and_spoil(block, step);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = 2 * sum_and_spoil(block, step) - first;
}

kernel void with_local_9216(global uint *out, uint step)
{
    local uint sums[8192];
    uint array[9216];
    FILL(array, 9216);
    barrier(CLK_LOCAL_MEM_FENCE);
    SUM(array, 9216);
    uint last = get_local_size(0) - 1;
    sums[8191 - get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0) + last - 2 * get_local_id(0)] = sums[8191 - last + get_local_id(0)];
}
