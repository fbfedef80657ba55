/* A counter behind a pointer. This is OpenCL C 2.0. */
global int n = 10;
global int *global counter = &n;

kernel void k(global int *o)
{
    *o = ++*counter;
}
