/* What both sides of every benchmark run. side.h lists them. */

kernel void empty(void)
{
}

kernel void square(global uint *result, uint value)
{
    *result = value * value;
}
