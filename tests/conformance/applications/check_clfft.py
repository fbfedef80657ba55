"""clFFT's transforms, through its binding gpyfft, equal NumPy's."""

from functools import partial

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from gpyfft.fft import FFT

from checks import Check, main


def check(shape, dtype, axes, kernels="fft_fwd", forward=True):
    random = np.random.default_rng(1)
    values = random.normal(size=shape)
    is_real = np.dtype(dtype).kind == "f"
    values = (values if is_real else values + 1j * random.normal(size=shape)).astype(dtype)
    transform = np.fft.rfftn if is_real else np.fft.fftn if forward else np.fft.ifftn
    expected = transform(values, axes=axes)

    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    source = cl_array.to_device(queue, values)
    target = cl_array.zeros(queue, expected.shape, np.result_type(dtype, np.complex64))
    plan = FFT(queue.context, queue, source, target, axes=axes[::-1])

    def on_device():
        cl.wait_for_events(plan.enqueue(forward=forward))
        return target.get()

    tolerance = 20 * np.finfo(dtype).eps * np.abs(expected).max()
    return Check(kernels, on_device, lambda: expected, tolerance)


main({
    "batch": partial(check, (256, 1024), np.complex64, (1,)),
    "inverse": partial(check, (64, 512), np.complex64, (1,), "fft_back", forward=False),
    "radices": partial(check, (16, 2 * 3 * 5 * 7 * 11), np.complex64, (1,)),
    "long": partial(check, (1 << 20,), np.complex64, (0,)),
    "real": partial(check, (64, 1000), np.float32, (1,)),
    "double-2d": partial(check, (240, 256), np.complex128, (0, 1)),
    "3d": partial(check, (32, 48, 64), np.complex64, (0, 1, 2)),
})
