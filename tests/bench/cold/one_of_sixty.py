"""Builds a program of 60 kernels, and runs one of them."""

import time

import numpy as np
import pyopencl as cl

KERNEL = """
kernel void smooth_NUMBER(global const float *x, global float *y)
{
    local float tile[64];
    size_t i = get_local_id(0);
    tile[i] = sqrt(x[get_global_id(0)]) + NUMBER;
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int k = 0; k < 4; k++)
        sum += tile[(i + k) % 64];
    y[get_global_id(0)] = sum;
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
x = np.full(4096, 9, np.float32)
y = np.zeros_like(x)
x_buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x)
y_buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, y.nbytes)
cl.enqueue_copy(queue, y_buffer, y)
source = "".join(KERNEL.replace("NUMBER", str(number)) for number in range(60))

begun = time.perf_counter()
cl.Program(context, source).build().smooth_37(queue, x.shape, (64,), x_buffer, y_buffer)
cl.enqueue_copy(queue, y, y_buffer)
seconds = time.perf_counter() - begun

np.testing.assert_allclose(y, 4 * (3 + 37), rtol=1e-6)
print("one_of_sixty", seconds)
