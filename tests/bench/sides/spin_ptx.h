/* KERNEL_SPIN for NVIDIA, where PTX can count the multiprocessor's cycles and OpenCL C cannot. */
#pragma once

#define SPIN_PTX_KERNEL "spin_cycles"

extern const char spin_ptx[];
