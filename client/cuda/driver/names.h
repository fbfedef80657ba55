/* The names on which this library and `xpuctl exec` agree. */
#pragma once

/* The name under which the library needs NVIDIA's driver. The Makefile has it too. */
#define CUDA_DRIVER_ALIAS "libxpud-nvidia-driver.so"

/* If this is 1, each kernel is timed. */
#define CUDA_TIMING_VARIABLE "XPUD_TIME_KERNELS"
