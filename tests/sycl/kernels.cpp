/* Cases about what kernels compute: reductions, groups, sub-groups, atomics and types. */
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numeric>

#include "tests/sycl/case.hpp"
#include "tests/sycl/usm.hpp"

using sycl::access::address_space;
using sycl::ext::oneapi::bfloat16;

constexpr int COUNT = 10007; /* a prime, so that no work-group size divides it */
constexpr int GROUP = 64;
constexpr int ITEMS = 4 * GROUP;

/* Returns the result of `function(item)` for each work-item of four work-groups. */
template <typename Function> static auto for_each_item(Function function)
{
    using result = decltype(function(std::declval<sycl::nd_item<1>>()));
    sycl::queue queue = make_queue();
    usm_array<result> array(queue, ITEMS, sycl::usm::alloc::device);
    result *out = array.data();
    queue.parallel_for(sycl::nd_range<1>(ITEMS, GROUP),
                       [=](sycl::nd_item<1> item) { out[item.get_global_id()] = function(item); });
    queue.wait_and_throw();
    return array.read();
}

static int index_of(sycl::nd_item<1> item)
{
    return static_cast<int>(item.get_global_id(0));
}

/* The sum of the whole numbers from `first` up to but not including `end`. */
static size_t sum_between(size_t first, size_t end)
{
    return (first + end - 1) * (end - first) / 2;
}

/* ---- Ranges ---- */

CASE(nd_range_in_three_dimensions)
{
    sycl::queue queue = make_queue();
    usm_array<size_t> array(queue, 480);
    size_t *out = array.data();
    queue.parallel_for(sycl::nd_range<3>({4, 6, 20}, {2, 3, 4}), [=](sycl::nd_item<3> item) {
        out[item.get_global_linear_id()] =
            1000 * item.get_group_linear_id() + item.get_local_linear_id();
    });
    queue.wait_and_throw();
    check_each(out, 480, [](size_t i) {
        size_t x = i / 120;
        size_t y = i / 20 % 6;
        size_t z = i % 20;
        return 1000 * (x / 2 * 10 + y / 3 * 5 + z / 4) + x % 2 * 12 + y % 3 * 4 + z % 4;
    });
}

CASE(hierarchical_kernel)
{
    sycl::queue queue = make_queue();
    usm_array<size_t> array(queue, ITEMS);
    size_t *out = array.data();
    queue.submit([&](sycl::handler &handler) {
        handler.parallel_for_work_group(
            sycl::range(ITEMS / GROUP), sycl::range(GROUP), [=](sycl::group<1> group) {
                size_t ids[GROUP];
                group.parallel_for_work_item([&](sycl::h_item<1> item) {
                    ids[item.get_local_id(0)] = item.get_global_id(0);
                });
                group.parallel_for_work_item([&](sycl::h_item<1> item) {
                    out[item.get_global_id(0)] = ids[(item.get_local_id(0) + 1) % GROUP];
                });
            });
    });
    queue.wait_and_throw();
    check_each(out, ITEMS, [](size_t i) { return i / GROUP * GROUP + (i + 1) % GROUP; });
}

CASE(local_memory_and_barriers)
{
    sycl::queue queue = make_queue();
    usm_array<int> array(queue, ITEMS / GROUP);
    int *sums = array.data();
    queue.submit([&](sycl::handler &handler) {
        sycl::local_accessor<int> partial(GROUP, handler);
        handler.parallel_for(sycl::nd_range<1>(ITEMS, GROUP), [=](sycl::nd_item<1> item) {
            size_t me = item.get_local_id(0);
            partial[me] = index_of(item);
            for (size_t half = GROUP / 2; half > 0; half /= 2) {
                sycl::group_barrier(item.get_group());
                if (me < half)
                    partial[me] += partial[me + half];
            }
            if (me == 0)
                sums[item.get_group(0)] = partial[0];
        });
    });
    queue.wait_and_throw();
    check_each(sums, ITEMS / GROUP,
               [](size_t i) { return sum_between(i * GROUP, (i + 1) * GROUP); });
}

/* ---- Reductions ---- */

CASE(reduction_of_a_sum)
{
    sycl::queue queue = make_queue();
    usm_array<int> sum(queue, 1);
    *sum.data() = 5;
    queue.parallel_for(sycl::range(COUNT), sycl::reduction(sum.data(), sycl::plus<>()),
                       [](sycl::id<1> i, auto &total) { total += static_cast<int>(i); });
    queue.wait_and_throw();
    check_equal(*sum.data(), 5 + sum_between(0, COUNT));
}

CASE(two_reductions_at_once)
{
    sycl::queue queue = make_queue();
    usm_array<float> sum(queue, 1);
    usm_array<int> most(queue, 1);
    sycl::property_list fresh{sycl::property::reduction::initialize_to_identity()};
    queue.parallel_for(sycl::nd_range<1>(ITEMS, GROUP),
                       sycl::reduction(sum.data(), sycl::plus<>(), fresh),
                       sycl::reduction(most.data(), sycl::maximum<>(), fresh),
                       [](sycl::nd_item<1> item, auto &total, auto &largest) {
                           total += 0.5F * static_cast<float>(index_of(item));
                           largest.combine(index_of(item) * 7 % 101);
                       });
    queue.wait_and_throw();
    check_equal(2 * *sum.data(), sum_between(0, ITEMS));
    check_equal(*most.data(), 100);
}

CASE(reduction_with_its_own_operation)
{
    sycl::queue queue = make_queue();
    sycl::buffer<int> divisor(1);
    divisor.get_host_access()[0] = 0;
    queue.submit([&](sycl::handler &handler) {
        auto gcd = [](int a, int b) { return std::gcd(a, b); };
        handler.parallel_for(
            sycl::range(COUNT), sycl::reduction(divisor, handler, 0, gcd),
            [](sycl::id<1> i, auto &common) { common.combine(i == 7777 ? 42 : 210); });
    });
    check_equal(divisor.get_host_access()[0], 42);
}

/* ---- Group algorithms ---- */

CASE(group_reduce_and_broadcast)
{
    auto found = for_each_item([](sycl::nd_item<1> item) {
        return sycl::reduce_over_group(item.get_group(), index_of(item), sycl::plus<>()) * 1000 +
               sycl::group_broadcast(item.get_group(), index_of(item), 3);
    });
    check_each(found, ITEMS, [](size_t i) {
        size_t first = i / GROUP * GROUP;
        return sum_between(first, first + GROUP) * 1000 + first + 3;
    });
}

CASE(group_scans)
{
    auto found = for_each_item([](sycl::nd_item<1> item) {
        int sum = sycl::exclusive_scan_over_group(item.get_group(), index_of(item), sycl::plus<>());
        return static_cast<float>(sum) +
               sycl::inclusive_scan_over_group(item.get_group(), 0.5F, sycl::plus<>());
    });
    check_each(found, ITEMS, [](size_t i) {
        return static_cast<double>(2 * sum_between(i / GROUP * GROUP, i) + i % GROUP + 1) / 2;
    });
}

CASE(group_votes)
{
    auto found = for_each_item([](sycl::nd_item<1> item) {
        int i = index_of(item);
        return 100 * sycl::any_of_group(item.get_group(), i == 70) +
               10 * sycl::all_of_group(item.get_group(), i != 130) +
               sycl::none_of_group(item.get_group(), i == 255);
    });
    const int wanted[] = {11, 111, 1, 10};
    check_each(found, ITEMS, [&](size_t i) { return wanted[i / GROUP]; });
}

CASE(joint_reduce_and_scan)
{
    sycl::queue queue = make_queue();
    usm_array<int> input(queue, 1000);
    usm_array<int> output(queue, 1001);
    int *in = input.data();
    int *out = output.data();
    std::iota(in, in + 1000, 0);
    queue.parallel_for(sycl::nd_range<1>(GROUP, GROUP), [=](sycl::nd_item<1> item) {
        sycl::joint_exclusive_scan(item.get_group(), in, in + 1000, out, sycl::plus<>());
        int sum = sycl::joint_reduce(item.get_group(), in, in + 1000, sycl::plus<>());
        if (item.get_group().leader())
            out[1000] = sum;
    });
    queue.wait_and_throw();
    check_each(out, 1001, [](size_t i) { return sum_between(0, i); });
}

/* ---- Sub-groups, whose size is the device's choice ---- */

struct in_sub_group {
    int size;
    int value;
};

/* Checks that `function(sub_group, i)` gives `wanted(i, first of its sub-group, size)`. */
template <typename Function, typename Wanted>
static void check_sub_groups(Function function, Wanted wanted,
                             std::source_location place = std::source_location::current())
{
    auto found = for_each_item([=](sycl::nd_item<1> item) {
        sycl::sub_group sub_group = item.get_sub_group();
        return in_sub_group{static_cast<int>(sub_group.get_local_range()[0]),
                            function(sub_group, index_of(item))};
    });
    int size = found[0].size;
    check(size > 1 && GROUP % size == 0, "the sub-group's size divides the group's", place);
    for (int i = 0; i < ITEMS; i++)
        check_equal(found[i].value, wanted(i, i / size * size, size), "item " + std::to_string(i),
                    place);
}

CASE(sub_group_reduce_and_scan)
{
    check_sub_groups(
        [](sycl::sub_group group, int i) {
            return sycl::reduce_over_group(group, i, sycl::maximum<>()) * 10000 +
                   sycl::inclusive_scan_over_group(group, i, sycl::plus<>());
        },
        [](int i, int first, int size) {
            return (first + size - 1) * 10000 + static_cast<int>(sum_between(first, i + 1));
        });
}

CASE(sub_group_shuffles)
{
    check_sub_groups(
        [](sycl::sub_group group, int i) {
            size_t last = group.get_local_range()[0] - 1;
            int next = sycl::shift_group_left(group, i, 1);
            return 1000000 * sycl::permute_group_by_xor(group, i, 1) +
                   1000 * sycl::select_from_group(group, i, last - group.get_local_id()[0]) +
                   (group.get_local_id()[0] == last ? 0 : next);
        },
        [](int i, int first, int size) {
            int last = first + size - 1;
            return 1000000 * (i ^ 1) + 1000 * (last - (i - first)) + (i == last ? 0 : i + 1);
        });
}

CASE(sub_group_of_a_required_size)
{
    sycl::queue queue = make_queue();
    auto sizes = queue.get_device().get_info<sycl::info::device::sub_group_sizes>();
    check(std::ranges::count(sizes, 32) == 1, "the device has sub-groups of 32");
    usm_array<int> array(queue, ITEMS);
    int *out = array.data();
    queue.parallel_for(sycl::nd_range<1>(ITEMS, GROUP),
                       [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(32)]] {
                           out[index_of(item)] = sycl::reduce_over_group(
                               item.get_sub_group(), index_of(item), sycl::plus<>());
                       });
    queue.wait_and_throw();
    check_each(out, ITEMS, [](size_t i) { return sum_between(i / 32 * 32, i / 32 * 32 + 32); });
}

CASE(sub_groups_take_different_branches)
{
    check_sub_groups(
        [](sycl::sub_group group, int i) {
            if (group.get_group_id()[0] % 2)
                return sycl::reduce_over_group(group, i, sycl::plus<>());
            return -sycl::group_broadcast(group, i, 1);
        },
        [](int, int first, int size) {
            return first % GROUP / size % 2 ? static_cast<int>(sum_between(first, first + size))
                                            : -(first + 1);
        });
}

CASE(sub_groups_loop_for_different_times)
{
    check_sub_groups(
        [](sycl::sub_group group, int i) {
            int total = 0;
            for (size_t round = 0; round <= group.get_group_id()[0]; round++)
                total += sycl::permute_group_by_xor(group, i, 1);
            return total;
        },
        [](int i, int first, int size) { return (first % GROUP / size + 1) * (i ^ 1); });
}

CASE(sub_groups_leave_early)
{
    check_sub_groups(
        [](sycl::sub_group group, int i) {
            if (group.get_group_id()[0] == 0)
                return -1;
            sycl::group_barrier(group);
            return sycl::reduce_over_group(group, i, sycl::minimum<>());
        },
        [](int, int first, int) { return first % GROUP ? first : -1; });
}

/* ---- Atomics ---- */

template <typename T, address_space Space = address_space::global_space>
using atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device, Space>;

struct tallies {
    int sum;
    int least;
    unsigned bits;
    int by_exchange;
    uint64_t wide;
    float real;
};

CASE(atomics_in_global_memory)
{
    sycl::queue queue = make_ordered_queue();
    usm_array<tallies> array(queue, 1, sycl::usm::alloc::device);
    tallies *all = array.data();
    queue.memset(all, 0, sizeof *all);
    queue.parallel_for(COUNT, [=](sycl::id<1> id) {
        int i = static_cast<int>(id);
        atomic<int>(all->sum) += i;
        atomic<int>(all->least).fetch_min(-i);
        atomic<unsigned>(all->bits) |= 1U << (i % 20);
        atomic<uint64_t>(all->wide) += uint64_t{1} << 33;
        atomic<float>(all->real) += 0.25F;
        atomic<int> counter(all->by_exchange);
        for (int seen = counter.load(); !counter.compare_exchange_weak(seen, seen + 2);)
            continue;
    });
    queue.wait_and_throw();
    tallies found = array.read()[0];
    check_equal(found.sum, sum_between(0, COUNT));
    check_equal(found.least, 1 - COUNT);
    check_equal(found.bits, 0xfffff);
    check_equal(found.wide, uint64_t{COUNT} << 33);
    check_equal(found.real, COUNT * 0.25);
    check_equal(found.by_exchange, 2 * COUNT);
}

CASE(atomics_in_local_memory)
{
    auto found = for_each_item([](sycl::nd_item<1> item) {
        int &total = *sycl::ext::oneapi::group_local_memory<int>(item.get_group(), 0);
        atomic<int, address_space::local_space>{total} += index_of(item);
        sycl::group_barrier(item.get_group());
        return total;
    });
    check_each(found, ITEMS,
               [](size_t i) { return sum_between(i / GROUP * GROUP, i / GROUP * GROUP + GROUP); });
}

/* ---- Types and functions ---- */

CASE(half_arithmetic)
{
    auto found = for_each_item([](sycl::nd_item<1> item) {
        sycl::half x = static_cast<float>(index_of(item));
        sycl::half2 pair = sycl::half2(x, 2048) + sycl::half2(0.5F, 1); /* 2049 is no half */
        return static_cast<float>(sycl::fma(pair[0], sycl::half(2), sycl::half(1))) +
               static_cast<float>(pair[1]);
    });
    check_each(found, ITEMS, [](size_t i) { return 2 * i + 2 + 2048; });
}

CASE(half_as_an_argument_and_in_a_sub_group)
{
    sycl::half step = 0.25F;
    check_sub_groups(
        [=](sycl::sub_group group, int) {
            return static_cast<int>(4 * sycl::reduce_over_group(group, step, sycl::plus<>()));
        },
        [](int, int, int size) { return size; });
}

CASE(bfloat16_rounds_to_even)
{
    auto found = for_each_item([](sycl::nd_item<1> item) {
        bfloat16 x = static_cast<float>(256 + index_of(item)); /* only even numbers fit */
        return static_cast<float>(x * bfloat16(2.0F));
    });
    const int rounding[] = {0, -1, 0, 1};
    check_each(found, ITEMS,
               [&](size_t i) { return 2 * (256 + static_cast<int>(i) + rounding[i % 4]); });
}

CASE(vectors_and_structs_as_arguments)
{
    struct {
        char small = 3;
        sycl::int4 vector{1, 20, 300, 4000};
        int64_t table[3] = {50000, 60000, 70000};
    } given;
    auto found = for_each_item([=](sycl::nd_item<1> item) {
        int i = index_of(item);
        sycl::int4 reversed = given.vector.swizzle<3, 2, 1, 0>();
        return (reversed * given.small)[i % 4] + given.table[i % 3];
    });
    check_each(found, ITEMS, [&](size_t i) {
        return given.vector[3 - static_cast<int>(i % 4)] * 3 + given.table[i % 3];
    });
}

CASE(mathematics)
{
    auto found = for_each_item([](sycl::nd_item<1> item) {
        float x = static_cast<float>(index_of(item)) / 64;
        return sycl::sin(x) + sycl::exp(-x) + std::sqrt(x) + std::tanh(x) +
               (std::complex(x, 1.0F) * std::complex(x, -1.0F)).real();
    });
    for (int i = 0; i < ITEMS; i++) {
        double x = i / 64.0;
        double wanted = std::sin(x) + std::exp(-x) + std::sqrt(x) + std::tanh(x) + x * x + 1;
        check(std::abs(found[i] - wanted) < 1e-5 * wanted,
              "item " + std::to_string(i) + " is near");
    }
}
