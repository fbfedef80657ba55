/*
 * process keep|backlog|fault: one of several SYCL processes that share a device. Each fills device
 * and shared memory, prints "ready", and goes on when it has read a line.
 *
 * keep     then checks its memory, and prints "kept".
 * backlog  then submits kernels without end, after printing "running". It is there to be killed.
 * fault    then runs a kernel that writes to no memory, and prints the error.
 *
 * process widths: checks integers of odd widths, and prints "right". These are not among the cases,
 * because Intel's CPU runtime gets them wrong, and its GPU driver would get them in one module.
 */
#include <array>
#include <bit>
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

/* DPC++ reads and writes these fields as integers of 24, 40 and 192 bits. */
struct __attribute__((packed)) bit_fields {
    unsigned small : 3;
    int negative : 21;
    char first_guard;
    uint64_t large : 33;
    char second_guard;
    int64_t x : 63, y : 63, z : 63;
    char last_guard;
};

constexpr int WIDTH_ITEMS = 256;

static void check_bit_fields(sycl::queue &queue)
{
    const bit_fields given{5, -1000, 'a', 0x1ffffff00, 'b', -7, 1, 2, 'c'};
    usm_array<bit_fields> array(queue, WIDTH_ITEMS);
    bit_fields *out = array.data();
    queue.parallel_for(WIDTH_ITEMS, [=](sycl::id<1> id) {
        int i = static_cast<int>(id);
        out[i] = given;
        out[i].small += i;
        out[i].negative /= i + 1;
        out[i].large += 2L * i;
        out[i].y = out[i].x * i;
        out[i].z -= out[i].y;
    });
    queue.wait_and_throw();
    for (int i = 0; i < WIDTH_ITEMS; i++) {
        const bit_fields &fields = out[i];
        check_equal(+fields.small, (5 + i) % 8);
        check_equal(+fields.negative, -1000 / (i + 1));
        check_equal(uint64_t{fields.large}, (0x1ffffff00 + 2L * i) % 0x200000000);
        check(fields.x == -7 && fields.y == -7L * i && fields.z == 2 + 7L * i, "x, y and z agree");
        check(fields.first_guard == 'a' && fields.second_guard == 'b' && fields.last_guard == 'c',
              "the bytes between the fields are unchanged");
    }
}

static void check_odd_arithmetic(sycl::queue &queue)
{
    usm_array<std::array<int64_t, 4>> array(queue, WIDTH_ITEMS);
    std::array<int64_t, 4> *out = array.data();
    queue.parallel_for(WIDTH_ITEMS, [=](sycl::id<1> id) {
        auto x = static_cast<_BitInt(40)>((static_cast<int>(id) - 100) * 0x123456789);
        auto bits = static_cast<unsigned _BitInt(40)>(x);
        out[id] = {x / 7, x >> 35, bits / 7, __builtin_clzg(bits, 40)};
    });
    queue.wait_and_throw();
    for (int i = 0; i < WIDTH_ITEMS; i++) {
        int64_t x = (i - 100) * 0x123456789 << 24 >> 24;
        int64_t bits = x & 0xffffffffff;
        check_equal(out[i][0], x / 7);
        check_equal(out[i][1], x >> 35);
        check_equal(out[i][2], bits / 7);
        check_equal(out[i][3], std::countl_zero(static_cast<uint64_t>(bits)) - 24);
    }
}

int main(int argc, char **argv)
{
    try {
        std::string role = argc == 2 ? argv[1] : "";
        if (role == "widths") {
            sycl::queue queue = make_queue();
            check_bit_fields(queue);
            check_odd_arithmetic(queue);
            say("right");
            return 0;
        }
        if (role != "keep" && role != "backlog" && role != "fault")
            throw std::invalid_argument("usage: process keep|backlog|fault|widths");
        run(role);
    } catch (const std::exception &error) {
        say(std::string("error: ") + error.what());
        return 1;
    }
    return 0;
}
