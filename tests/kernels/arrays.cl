/* Kernels for the tests of xpuctl. Most loop over their array, so that one launch size serves. */

#ifndef TILE
#define TILE 8
#endif

/*
 * The mean of each pixel's 3x3 neighbourhood, with the edges repeated, times `gain`; transposed.
 * Each work-item uses what others put in both kinds of local memory. `halo` holds (TILE + 2)^2.
 */
__attribute__((reqd_work_group_size(TILE, TILE, 1)))
kernel void blur_transposed(global float *out, global const float *in, local float *halo,
                            int width, int height, float gain)
{
    local float tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    for (int i = y * TILE + x; i < (TILE + 2) * (TILE + 2); i += TILE * TILE) {
        int column = clamp(left + i % (TILE + 2) - 1, 0, width - 1);
        int row = clamp(top + i / (TILE + 2) - 1, 0, height - 1);
        halo[i] = in[row * width + column];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float sum = 0;
    for (int i = 0; i < 9; i++)
        sum += halo[(y + i / 3) * (TILE + 2) + x + i % 3];
    tile[y][x] = gain * sum / 9;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (left + y < width && top + x < height)
        out[(left + y) * height + top + x] = tile[x][y];
}

/* Shows what a kernel sees of an array of any dtype. */
kernel void copy_bytes(global void *out, global const void *in, ulong size)
{
    for (ulong i = get_global_id(0); i < size; i += get_global_size(0))
        ((global uchar *)out)[i] = ((global const uchar *)in)[i];
}

kernel void add_index(global int *values, global int *old_values, uint count)
{
    for (uint i = get_global_id(0); i < count; i += get_global_size(0)) {
        old_values[i] = values[i];
        values[i] += i;
    }
}

kernel void mask_complex(global float2 *values, global const uchar *keep)
{
    if (!keep[get_global_id(0)])
        values[get_global_id(0)] = 0;
}

kernel void echo_numbers(global long *whole, global double *real, char a, ushort b, int c, ulong d,
                         int2 e, float f, double g, float3 h)
{
    whole[0] = a;
    whole[1] = b;
    whole[2] = c;
    whole[3] = d;
    whole[4] = e.x;
    whole[5] = e.y;
    real[0] = f;
    real[1] = g;
    real[2] = h.x;
    real[3] = h.z;
}

#define FIVE(name) \
    global int *name##0, global int *name##1, global int *name##2, global int *name##3, \
    global int *name##4
#define TWENTY_FIVE(name) FIVE(name##0), FIVE(name##1), FIVE(name##2), FIVE(name##3), FIVE(name##4)

/* One run of this makes a hundred copies. */
kernel void hundred_buffers(TWENTY_FIVE(a), TWENTY_FIVE(b), TWENTY_FIVE(c), TWENTY_FIVE(d))
{
}
