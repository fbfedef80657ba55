/* The benchmark's work in CUDA. work.cpp has the same kernels in SYCL. */
#include <cuda_runtime.h>

#include "work.hpp"

__global__ void triad_kernel(float *a, const float *b, const float *c)
{
    size_t i = static_cast<size_t>(blockIdx.x) * GROUP + threadIdx.x;
    a[i] = b[i] + SCALAR * c[i];
}

__global__ void reduce_kernel(unsigned *sum, const unsigned *input)
{
    const unsigned *mine = input + static_cast<size_t>(blockIdx.x) * GROUP * PER_ITEM + threadIdx.x;
    unsigned total = 0;
    for (int i = 0; i < PER_ITEM; i++)
        total += mine[i * GROUP];
    for (int distance = 16; distance > 0; distance /= 2)
        total += __shfl_down_sync(0xffffffff, total, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(sum, total);
}

__global__ void multiply_kernel(float *product, const float *a, const float *b, int n)
{
    __shared__ float left[TILE][TILE];
    __shared__ float right[TILE][TILE];
    int y = threadIdx.y;
    int x = threadIdx.x;
    int row = blockIdx.y * TILE + y;
    int column = blockIdx.x * TILE + x;
    float total = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            total += left[y][k] * right[k][x];
        __syncthreads();
    }
    product[row * n + column] = total;
}

static void check(cudaError_t result)
{
    if (result != cudaSuccess)
        throw std::runtime_error(cudaGetErrorString(result));
}

class cuda_device
{
  public:
    ~cuda_device()
    {
        for (void *block : blocks)
            cudaFree(block);
    }

    template <typename T> T *allocate(size_t count)
    {
        T *block = nullptr;
        check(cudaMalloc(&block, count * sizeof(T)));
        blocks.push_back(block);
        return block;
    }

    /* Plain device memory, which is the fastest that shared memory could be. */
    float *allocate_shared(const std::vector<float> &values)
    {
        return upload(*this, values);
    }

    template <typename T> void copy(T *to, const T *from, size_t count)
    {
        check(cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault));
    }

    void wait()
    {
        check(cudaDeviceSynchronize());
    }

    void triad(float *a, const float *b, const float *c, size_t count)
    {
        triad_kernel<<<count / GROUP, GROUP>>>(a, b, c);
        check(cudaGetLastError());
    }

    void reduce(unsigned *sum, const unsigned *input, size_t count)
    {
        reduce_kernel<<<count / (GROUP * PER_ITEM), GROUP>>>(sum, input);
        check(cudaGetLastError());
    }

    void multiply(float *product, const float *a, const float *b, int n)
    {
        multiply_kernel<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(product, a, b, n);
        check(cudaGetLastError());
    }

  private:
    std::vector<void *> blocks;
};

int main(int argc, char **argv)
{
    return work_main<cuda_device>(argc, argv);
}
