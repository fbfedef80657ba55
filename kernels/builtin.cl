/*
 * The kernels that load as `builtin`. docs/builtin.md describes each. Only those whose names end in
 * _f64 may use double, because some GPUs cannot launch a kernel that does.
 */

#include "axpy.cl"
#include "convert.cl"
#include "frame.cl"
#include "reduce.cl"

#define REAL float
#define REAL4 float4
#define TYPED(name) name##_f32
#include "histogram.cl"
#include "matmul.cl"
#undef REAL
#undef REAL4
#undef TYPED

#define REAL double
#define REAL4 double4
#define TYPED(name) name##_f64
#include "histogram.cl"
#include "matmul.cl"
