/* A program that is linked with the driver. It prints a later entry point's result, and a size. */
#include <stdio.h>

#include "client/cuda/driver/api.h"

int cuInit(unsigned flags);
int cuMemAlloc_v9(void);

int main(void)
{
    size_t total = 0;
    int result = cuInit(0) || cuDeviceTotalMem_v2(&total, 0);
    printf("%d %zu\n", cuMemAlloc_v9(), total);
    return result;
}
