/* The kernels that load as `builtin`. docs/builtin.md describes each. */

kernel void axpy_f32(global float *y, global const float *x, float a, ulong n)
{
    for (ulong i = get_global_id(0); i < n; i += get_global_size(0))
        y[i] = fma(a, x[i], y[i]);
}
