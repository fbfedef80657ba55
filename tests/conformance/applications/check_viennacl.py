"""ViennaCL's OpenCL backend gives the results of its host backend. viennacl.cpp does the work."""

from functools import partial
from pathlib import Path

import numpy as np

from checks import Check, main, run

PROGRAM = Path(__file__).with_name("viennacl")


def check(operation, kernels):
    def on(backend):
        run(PROGRAM, operation, backend, "result")
        return np.fromfile("result")

    def warm_seconds():
        return float(run(PROGRAM, operation, "opencl", "result").split()[-1])

    return Check(kernels, partial(on, "opencl"), partial(on, "host"), 1e-9, 0, warm_seconds)


KERNELS = {"vectors": "exp_assign norm avbv*", "product": "_prod_* vec_mul",
           "triangle": "triangular_substitute_inplace", "sparse": "cg_vector_update cg_csr_*"}

main({name: partial(check, name, kernels) for name, kernels in KERNELS.items()})
