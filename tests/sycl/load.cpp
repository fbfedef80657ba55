/*
 * Keeps the device busy, as the rival of a CUDA program in tests/cuda. For each line "ANY START
 * END" that it reads, it launches until END, and prints its launches per second since START.
 */
#include <chrono>
#include <iostream>
#include <string>
#include <sycl/sycl.hpp>

static double now_s()
{
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(now).count();
}

int main()
try {
    constexpr size_t ITEMS = 1 << 22;
    constexpr int LAUNCHES = 20; /* between two waits */
    sycl::queue queue{sycl::property::queue::in_order()};
    float *values = sycl::malloc_device<float>(ITEMS, queue);
    auto launch_and_wait = [&] {
        for (int i = 0; i < LAUNCHES; i++) {
            queue.parallel_for(sycl::nd_range<1>(ITEMS, 256), [=](sycl::nd_item<1> item) {
                auto value = static_cast<float>(item.get_global_id(0));
                for (int step = 0; step < 2000; step++)
                    value = sycl::fma(value, 0.999F, 1.0F);
                values[item.get_global_id(0)] = value;
            });
        }
        queue.wait_and_throw();
    };
    launch_and_wait();
    std::cout << "ready" << std::endl;

    std::string any;
    for (double start_s = 0, end_s = 0; std::cin >> any >> start_s >> end_s;) {
        while (now_s() < start_s)
            launch_and_wait();
        const double first_s = now_s();
        double last_s = first_s;
        int count = 0;
        for (launch_and_wait(); now_s() < end_s; launch_and_wait()) {
            last_s = now_s();
            count += LAUNCHES;
        }
        std::cout << count / (last_s - first_s) << std::endl;
    }
    sycl::free(values, queue);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
