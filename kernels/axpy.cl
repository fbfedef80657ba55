/* y = a * x + y, rounded once. */

/* A GPU's memory is kept busy only if each work-item has several loads in flight. */
#define AXPY(name, type)                                                     \
    kernel void name(global type *y, global const type *x, type a, ulong n)  \
    {                                                                        \
        ulong step = get_global_size(0);                                     \
        ulong i = get_global_id(0);                                          \
        for (; i + 3 * step < n; i += 4 * step) {                            \
            type first = fma(a, x[i], y[i]);                                 \
            type second = fma(a, x[i + step], y[i + step]);                  \
            type third = fma(a, x[i + 2 * step], y[i + 2 * step]);           \
            type fourth = fma(a, x[i + 3 * step], y[i + 3 * step]);          \
            y[i] = first;                                                    \
            y[i + step] = second;                                            \
            y[i + 2 * step] = third;                                         \
            y[i + 3 * step] = fourth;                                        \
        }                                                                    \
        for (; i < n; i += step)                                             \
            y[i] = fma(a, x[i], y[i]);                                       \
    }

AXPY(axpy_f32, float)
AXPY(axpy_f64, double)
