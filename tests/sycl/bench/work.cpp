/* The benchmark's work in SYCL. work.cu has the same kernels in CUDA. */
#include <sycl/sycl.hpp>

#include "work.hpp"

class sycl_device
{
  public:
    ~sycl_device()
    {
        for (void *block : blocks)
            sycl::free(block, queue);
    }

    template <typename T> T *allocate(size_t count)
    {
        return keep(sycl::malloc_device<T>(count, queue));
    }

    float *allocate_shared(const std::vector<float> &values)
    {
        float *array = keep(sycl::malloc_shared<float>(values.size(), queue));
        std::copy(values.begin(), values.end(), array);
        return array;
    }

    template <typename T> void copy(T *to, const T *from, size_t count)
    {
        queue.copy(from, to, count).wait_and_throw();
    }

    void wait()
    {
        queue.wait_and_throw();
    }

    void triad(float *a, const float *b, const float *c, size_t count)
    {
        queue.parallel_for(sycl::nd_range<1>(count, GROUP), [=](sycl::nd_item<1> item) {
            size_t i = item.get_global_id(0);
            a[i] = b[i] + SCALAR * c[i];
        });
    }

    void reduce(unsigned *sum, const unsigned *input, size_t count)
    {
        queue.parallel_for(
            sycl::nd_range<1>(count / PER_ITEM, GROUP),
            [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(32)]] {
                const unsigned *mine =
                    input + item.get_group(0) * GROUP * PER_ITEM + item.get_local_id(0);
                unsigned total = 0;
                for (int i = 0; i < PER_ITEM; i++)
                    total += mine[i * GROUP];
                sycl::sub_group sub_group = item.get_sub_group();
                total = sycl::reduce_over_group(sub_group, total, sycl::plus<>());
                if (sub_group.leader())
                    sycl::atomic_ref<unsigned, sycl::memory_order::relaxed,
                                     sycl::memory_scope::device,
                                     sycl::access::address_space::global_space>{ *sum} += total;
            });
    }

    void multiply(float *product, const float *a, const float *b, int n)
    {
        queue.submit([&](sycl::handler &handler) {
            sycl::local_accessor<float[TILE]> left(TILE, handler);
            sycl::local_accessor<float[TILE]> right(TILE, handler);
            sycl::nd_range<2> range(sycl::range<2>(n, n), sycl::range<2>(TILE, TILE));
            handler.parallel_for(range, [=](sycl::nd_item<2> item) {
                int y = static_cast<int>(item.get_local_id(0));
                int x = static_cast<int>(item.get_local_id(1));
                int row = static_cast<int>(item.get_global_id(0));
                int column = static_cast<int>(item.get_global_id(1));
                float total = 0;
                for (int start = 0; start < n; start += TILE) {
                    left[y][x] = a[row * n + start + x];
                    right[y][x] = b[(start + y) * n + column];
                    sycl::group_barrier(item.get_group());
                    for (int k = 0; k < TILE; k++)
                        total += left[y][k] * right[k][x];
                    sycl::group_barrier(item.get_group());
                }
                product[row * n + column] = total;
            });
        });
    }

  private:
    template <typename T> T *keep(T *block)
    {
        require(block != nullptr, "the device has too little memory");
        blocks.push_back(block);
        return block;
    }

    sycl::queue queue{sycl::property::queue::in_order()};
    std::vector<void *> blocks;
};

int main(int argc, char **argv)
{
    return work_main<sycl_device>(argc, argv);
}
