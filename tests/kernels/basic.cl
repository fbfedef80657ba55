/* Small kernels for the tests, each showing one thing that a device must get right. */

kernel void empty(void)
{
}

kernel void saxpy(global float *y, global const float *x, float a, uint n)
{
    size_t i = get_global_id(0);
    if (i < n)
        y[i] += a * x[i];
}

kernel void increment(global uint *values)
{
    values[get_global_id(0)]++;
}

/* Not commutative, so the result shows the order in which jobs ran. */
kernel void append_digit(global ulong *number, uint digit)
{
    *number = *number * 31 + digit;
}

/* Each work-item writes its three coordinates and its group's size. */
kernel void coordinates(global uint *out)
{
    size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    size_t at = 4 * ((z * get_global_size(1) + y) * get_global_size(0) + x);
    out[at] = x;
    out[at + 1] = y;
    out[at + 2] = z;
    out[at + 3] = get_local_size(0) * get_local_size(1) * get_local_size(2);
}

/* The group size must be a power of two. */
kernel void group_sums(global int *sums, global const int *values, local int *partial)
{
    size_t lane = get_local_id(0);
    partial[lane] = values[get_global_id(0)];
    for (size_t stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < stride)
            partial[lane] += partial[lane + stride];
    }
    if (lane == 0)
        sums[get_group_id(0)] = partial[0];
}

/* Declared local memory and two local arguments, which must not overlap. */
__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void three_locals(global int *out, local char *first, local int *second)
{
    local int declared[16];
    size_t lane = get_local_id(0);
    first[lane] = lane;
    second[lane] = 100 * lane;
    declared[lane] = 10000 * lane;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[lane] = first[15 - lane] + second[15 - lane] + declared[15 - lane];
}

typedef struct {
    char small;
    double wide;
    int last;
} mixed;

kernel void echo_arguments(global double *out, char a, ushort b, int c, ulong d, float e, double f,
                           float4 g, mixed h)
{
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = d;
    out[4] = e;
    out[5] = f;
    out[6] = g.x + 10 * g.w;
    out[7] = h.small + h.wide + h.last;
}

/* Follows a list whose nodes are {next, value}, linked by addresses. */
kernel void sum_list(global ulong *sum, global const ulong *node)
{
    for (*sum = 0; node; node = (global const ulong *)node[0])
        *sum += node[1];
}

/* Takes time in proportion to `rounds`. */
kernel void churn(global uint *state, ulong rounds)
{
    uint value = *state;
    for (ulong i = 0; i < rounds; i++)
        value = (value ^ (value >> 15)) * 1664525u + 1013904223u;
    *state = value;
}

/* Sets flags[1], then runs until the host sets flags[0]. */
kernel void hold(global volatile uint *flags)
{
    flags[1] = 1;
    while (flags[0] == 0)
        ;
}

kernel void store_at(global uint *base, ulong index, uint value)
{
    base[index] = value;
}

/* Each work-item writes its three ids. The first also says what it knows of four dimensions. */
kernel void describe_range(global ulong *facts, global ulong *ids)
{
    size_t index = 0;
    for (int d = 2; d >= 0; d--)
        index = index * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    for (int d = 0; d < 3; d++)
        ids[3 * index + d] = get_global_id(d);
    if (index > 0)
        return;
    facts[0] = get_work_dim();
    for (uint d = 0; d < 3; d++)
        facts[1 + d] = get_global_offset(d);
    uint beyond = facts[4];
    facts[4] = get_global_size(beyond);
    facts[5] = get_local_size(beyond);
    facts[6] = get_num_groups(beyond);
    facts[7] = get_global_id(beyond) | get_local_id(beyond) | get_group_id(beyond) |
               get_global_offset(beyond);
}

typedef struct {
    uint amount;
    ulong address;
} captures;

/* Gets its pointer inside a struct, as the kernel of a C++ lambda does. */
kernel void add_captured(captures captured)
{
    *(global uint *)captured.address += captured.amount;
}
