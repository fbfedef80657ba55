/*
 * process keep|backlog|fault: one of several SYCL processes that share a device. Each fills device
 * and shared memory, prints "ready", and goes on when it has read a line.
 *
 * keep     then checks its memory, and prints "kept".
 * backlog  then submits kernels without end, after printing "running". It is there to be killed.
 * fault    then runs a kernel that writes to no memory, and prints the error.
 */
#include <iostream>

#include "tests/sycl/case.hpp"
#include "tests/sycl/usm.hpp"

constexpr size_t COUNT = 2 * 1048576;

static void add_index(sycl::queue &queue, unsigned *device, unsigned *shared)
{
    queue.parallel_for(COUNT, [=](sycl::id<1> i) {
        device[i] += i;
        shared[i] += 2 * i;
    });
}

static void say(const std::string &line)
{
    std::cout << line << '\n' << std::flush;
}

static void run(const std::string &role)
{
    sycl::queue queue = make_ordered_queue();
    usm_array<unsigned> device(queue, COUNT, sycl::usm::alloc::device);
    usm_array<unsigned> shared(queue, COUNT);
    queue.fill(device.data(), 1U, COUNT);
    std::fill_n(shared.data(), COUNT, 5);
    add_index(queue, device.data(), shared.data());
    queue.wait_and_throw();
    say("ready");
    std::cin.ignore();

    if (role == "keep") {
        add_index(queue, device.data(), shared.data());
        queue.wait_and_throw();
        check_each(device.read(), COUNT, [](size_t i) { return 1 + 2 * i; });
        check_each(shared.data(), COUNT, [](size_t i) { return 5 + 4 * i; });
        say("kept");
    } else if (role == "backlog") {
        for (size_t round = 1;; round++) {
            add_index(queue, device.data(), shared.data());
            if (round == 10)
                say("running");
            if (round % 100 == 0)
                queue.wait_and_throw();
        }
    } else {
        unsigned *x = device.data();
        queue.single_task([=] { x[size_t{x[0]} << 50] = 0; }).wait_and_throw();
        say("the stray write went unnoticed");
    }
}

int main(int argc, char **argv)
{
    try {
        std::string role = argc == 2 ? argv[1] : "";
        if (role != "keep" && role != "backlog" && role != "fault")
            throw std::invalid_argument("usage: process keep|backlog|fault");
        run(role);
    } catch (const std::exception &error) {
        say(std::string("error: ") + error.what());
        return 1;
    }
    return 0;
}
