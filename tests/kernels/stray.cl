/* Kernels whose indices leave their buffer. */

kernel void stride_away(global int *x)
{
    x[get_global_id(0) * 1048576] = -1;
}

kernel void store_signed(global double16 *x, int index)
{
    x[index].s0 = -1;
}

kernel void store_unsigned(global double16 *x, uint index)
{
    x[index].s0 = -1;
}

/* Reads through an offset that no validator sees. */
kernel void load_at(global uint *out, global volatile const uint *base, ulong index)
{
    *out = base[index];
}
