/* The kernels that load as `builtin`. docs/builtin.md describes each. */

#include "axpy.cl"
#include "frame.cl"
