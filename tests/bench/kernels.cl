/* What both sides of every benchmark run. side.h lists them. */

kernel void empty(void)
{
}

kernel void square(global uint *result, uint value)
{
    *result = value * value;
}

kernel void add(global uint *result, uint value)
{
    atomic_add(result, value);
}

/* The set-up finds the lengths that take a known time. The second word keeps the loop alive. */
kernel void spin(global uint *result, uint value, uint length)
{
    uint state = value;
    for (uint i = 0; i < length; i++)
        state = (state ^ state >> 13) * 1664525 + 1013904223;
    if (state == 0)
        result[1] = value;
    if (get_global_id(0) == 0)
        result[0] = value * value;
}
