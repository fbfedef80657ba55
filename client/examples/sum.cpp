#include <iostream>
#include <sycl/sycl.hpp>

int main()
{
    sycl::queue queue;
    int *sum = sycl::malloc_shared<int>(1, queue);
    *sum = 0;
    queue.parallel_for<class sum_of_squares>(sycl::range(1000),
                                             sycl::reduction(sum, sycl::plus<>()),
                                             [](sycl::id<1> i, auto &total) { total += i * i; });
    queue.wait();
    std::cout << "The squares below 1000 add up to " << *sum << '\n';
    sycl::free(sum, queue);
}
