/*
 * The stack memory that NVIDIA's driver reserves for kernels' private variables. The CUDA backend
 * sizes stacks with these figures, and the supervisor charges tenants by them.
 */
#pragma once

/* The stack that each GPU thread has by default, in every context. */
#define CUDA_USUAL_STACK_BYTES 1024U

/* The most threads that a multiprocessor holds at once. The driver keeps a stack for each. */
#define CUDA_MOST_RESIDENT_THREADS 2048U
