/* What NVIDIA's driver sets aside for private variables. The supervisor charges by these too. */
#pragma once

/* For each thread, in every context. */
#define CUDA_USUAL_STACK_BYTES 1024U

/* A stack is kept for each thread that the GPU can hold: at most so many for a multiprocessor. */
#define CUDA_MOST_RESIDENT_THREADS 2048U
