/* y = a * x + y, rounded once. */

kernel void axpy_f32(global float *y, global const float *x, float a, ulong n)
{
    for (ulong i = get_global_id(0); i < n; i += get_global_size(0))
        y[i] = fma(a, x[i], y[i]);
}

kernel void axpy_f64(global double *y, global const double *x, double a, ulong n)
{
    for (ulong i = get_global_id(0); i < n; i += get_global_size(0))
        y[i] = fma(a, x[i], y[i]);
}
