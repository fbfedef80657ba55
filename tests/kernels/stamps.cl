/* The first two kernels of tests/unit/cuda/gpu.h, for the compiler to give start stamps. */
kernel void store(global uint *out, uchar a, ulong b)
{
    out[get_global_id(0)] = a + b + get_global_id(0);
}

/* OpenCL C has no clock, but a read of the host's memory takes about a microsecond. */
kernel void gate(global volatile uint *words, ulong ns)
{
    for (ulong waited = 0; !words[0] && !words[1]; waited += 1000) {
        if (waited > ns)
            words[1] = 1;
    }
}
