/* Kernels whose work-items end at different times, for tests of when a job is seen to end. */

static uint dawdle(uint state, uint rounds)
{
    for (uint i = 0; i < rounds; i++)
        state = (state ^ state >> 15) * 1664525u + 1013904223u;
    return state;
}

/* One work-item, which `value` chooses, is slow. The last word keeps its loop alive. */
kernel void stagger(global uint *words, uint value)
{
    size_t count = get_global_size(0);
    size_t i = get_global_id(0);
    if (i == value * 7919u % count && dawdle(value, 500) == 0)
        words[count] = value;
    words[i] = value;
}

/* The first `count` work-items of each group reverse their numbers, and the rest leave first. */
kernel void reverse_some(global uint *out, local uint *shared, uint count)
{
    uint lane = get_local_id(0);
    if (lane >= count)
        return;
    shared[lane] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = shared[count - 1 - lane];
}

/* The last thing that any work-item does is one's write to words[index]. */
kernel void end_with_store(global uint *words, ulong index, uint culprit)
{
    if (get_global_id(0) == culprit)
        words[index] = dawdle(culprit, words[0]);
}
