/*
 * The benchmark's work, whose inputs, timing and checks are the same for SYCL and CUDA.
 *
 *   PROGRAM triad|reduction|product SIZE   prints GB/s, or for the product GFLOP/s
 *   PROGRAM first SIZE                     prints an empty line once it has one checked result
 *
 * A `Device` has allocate, allocate_shared, copy, wait, and a function that launches each kernel.
 * It frees its memory itself, and throws on any error.
 */
#pragma once

#include <chrono>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

constexpr int GROUP = 256;
constexpr int PER_ITEM = 16; /* how many elements a work-item of the reduction adds up */
constexpr int TILE = 16;
constexpr int LAUNCHES = 100;
constexpr int SCALAR = 3;

inline void require(bool holds, const std::string &otherwise)
{
    if (!holds)
        throw std::runtime_error(otherwise);
}

/* Returns the mean time of a launch, after one that compiles the kernel and moves its memory. */
template <typename Device, typename Launch> double time_launches_s(Device &device, Launch launch)
{
    launch();
    device.wait();
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < LAUNCHES; i++)
        launch();
    device.wait();
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    return taken.count() / LAUNCHES;
}

template <typename T, typename Value> std::vector<T> make_values(size_t count, Value value)
{
    std::vector<T> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = static_cast<T>(value(i));
    return values;
}

template <typename Device, typename T> T *upload(Device &device, const std::vector<T> &values)
{
    T *array = device.template allocate<T>(values.size());
    device.copy(array, values.data(), values.size());
    return array;
}

template <typename Device, typename T>
std::vector<T> download(Device &device, const T *array, size_t count)
{
    std::vector<T> values(count);
    device.copy(values.data(), array, count);
    return values;
}

/* Makes the triad's arrays, gives `run` a function that launches it, and checks the result. */
template <typename Device, typename Run> void with_triad(Device &device, size_t count, Run run)
{
    require(count % GROUP == 0, "the size must be a multiple of " + std::to_string(GROUP));
    float *a = device.allocate_shared(std::vector<float>(count));
    float *b = device.allocate_shared(make_values<float>(count, [](size_t i) { return i % 1000; }));
    float *c = device.allocate_shared(make_values<float>(count, [](size_t i) { return i % 7; }));
    run([&] { device.triad(a, b, c, count); });
    auto wanted = make_values<float>(count, [](size_t i) { return i % 1000 + SCALAR * (i % 7); });
    require(download(device, a, count) == wanted, "the triad is wrong");
}

template <typename Device> double triad_gb_per_s(Device &device, size_t count)
{
    double seconds = 0;
    with_triad(device, count, [&](auto launch) { seconds = time_launches_s(device, launch); });
    return 3e-9 * static_cast<double>(count * sizeof(float)) / seconds;
}

template <typename Device> double reduction_gb_per_s(Device &device, size_t count)
{
    require(count % (GROUP * PER_ITEM) == 0,
            "the size must be a multiple of " + std::to_string(GROUP * PER_ITEM));
    auto values = make_values<unsigned>(count, [](size_t i) { return i % 1001; });
    unsigned *input = upload(device, values);
    unsigned *sum = upload(device, std::vector<unsigned>(1));
    double seconds = time_launches_s(device, [&] { device.reduce(sum, input, count); });
    unsigned wanted = 0; /* it wraps around, as the device's sum does */
    for (unsigned value : values)
        wanted += value * (LAUNCHES + 1);
    require(download(device, sum, 1)[0] == wanted, "the sum is wrong");
    return 1e-9 * static_cast<double>(count * sizeof(unsigned)) / seconds;
}

/* A row of `a` repeats every 7 rows and a column of `b` every 5, so the check is quick. */
template <typename Device> double product_gflop_per_s(Device &device, size_t n)
{
    require(n % TILE == 0, "the size must be a multiple of " + std::to_string(TILE));
    auto a = make_values<float>(n * n, [=](size_t i) { return (i / n + i % n) % 7; });
    auto b = make_values<float>(n * n, [=](size_t i) { return (i / n + 2 * (i % n)) % 5; });
    float *left = upload(device, a);
    float *right = upload(device, b);
    float *product = device.template allocate<float>(n * n);
    double seconds = time_launches_s(
        device, [&] { device.multiply(product, left, right, static_cast<int>(n)); });
    float corner[7][5] = {};
    for (size_t i = 0; i < 35; i++) {
        for (size_t k = 0; k < n; k++)
            corner[i / 5][i % 5] += a[i / 5 * n + k] * b[k * n + i % 5];
    }
    auto wanted = make_values<float>(n * n, [&](size_t i) { return corner[i / n % 7][i % n % 5]; });
    require(download(device, product, n * n) == wanted, "the product is wrong");
    return 2e-9 * static_cast<double>(n * n * n) / seconds;
}

template <typename Device> int work_main(int argc, char **argv)
{
    try {
        require(argc == 3, "usage: PROGRAM triad|reduction|product|first SIZE");
        std::string work = argv[1];
        size_t size = std::stoul(argv[2]);
        require(size > 0, "the size must not be 0");
        Device device;
        if (work == "first")
            with_triad(device, size, [](auto launch) { launch(); });
        else if (work == "triad")
            std::cout << triad_gb_per_s(device, size);
        else if (work == "reduction")
            std::cout << reduction_gb_per_s(device, size);
        else if (work == "product")
            std::cout << product_gflop_per_s(device, size);
        else
            require(false, "there is no work '" + work + "'");
        std::cout << '\n' << std::flush;
    } catch (const std::exception &error) {
        std::cerr << argv[0] << ": " << error.what() << '\n';
        return 1;
    }
    return 0;
}
