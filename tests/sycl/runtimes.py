"""Where the SYCL programs are, and the environments that run them on xpud or on Intel's runtime."""

import os
from pathlib import Path

HERE = Path(__file__).parent.absolute()
DPCPP = HERE / "tools/dpcpp"
INTEL_CPU_RUNTIME = DPCPP / "lib/intel-ocl-cpu/libintelocl.so"


def plain_environment():
    """This process's environment, without what would choose a device or an adapter."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith(("SYCL_", "ONEAPI_", "UR_", "OCL_ICD_", "ZE_ENABLE_ALT"))}


def for_xpud(daemon, second_adapter=False):
    """The environment for `xpuctl exec`, which has a loader that is new enough for DPC++."""
    adapter = {"SYCL_UR_USE_LEVEL_ZERO_V2": "1"} if second_adapter else {}
    return {**plain_environment(), "XPUD_SOCKET": str(daemon.socket),
            "LD_LIBRARY_PATH": str(HERE / "tools/loader/lib"), **adapter}


def for_intels_cpu_runtime():
    return {**plain_environment(), "OCL_ICD_VENDORS": str(INTEL_CPU_RUNTIME),
            "ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}
