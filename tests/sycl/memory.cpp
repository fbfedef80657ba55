/* Cases about memory: USM, buffers, and variables on the device. */
#include <array>
#include <cstdint>
#include <numeric>

#include "tests/sycl/case.hpp"
#include "tests/sycl/usm.hpp"

namespace oneapi = sycl::ext::oneapi::experimental;
using sycl::usm::alloc;

constexpr size_t COUNT = 10007;       /* a prime, so that no work-group size divides it */
constexpr size_t LARGE = 3 * 1048576; /* enough elements for shared memory to migrate */

/* ---- USM ---- */

static void square_in(alloc kind)
{
    sycl::queue queue = make_ordered_queue();
    usm_array<int> array(queue, COUNT, kind);
    int *x = array.data();
    std::vector<int> values(COUNT);
    std::iota(values.begin(), values.end(), 0);
    queue.copy(values.data(), x, COUNT);
    queue.parallel_for(COUNT, [=](sycl::id<1> i) { x[i] *= x[i]; }).wait_and_throw();
    check_each(array.read(), COUNT, [](size_t i) { return i * i; });
    check(sycl::get_pointer_type(x + COUNT - 1, queue.get_context()) == kind, "it has its kind");
}

CASE(usm_device)
{
    square_in(alloc::device);
}

CASE(usm_host)
{
    square_in(alloc::host);
}

CASE(usm_shared)
{
    square_in(alloc::shared);
}

CASE(usm_knows_no_other_memory)
{
    sycl::queue queue = make_queue();
    int plain = 0;
    check(sycl::get_pointer_type(&plain, queue.get_context()) == alloc::unknown, "it is unknown");
}

CASE(usm_aligned)
{
    sycl::queue queue = make_queue();
    for (alloc kind : {alloc::device, alloc::host, alloc::shared}) {
        usm_array<char> before(queue, 1, kind);
        void *block = sycl::aligned_alloc(4096, 100, queue, kind);
        check(block != nullptr, "there is memory");
        check_equal(reinterpret_cast<uintptr_t>(block) % 4096, 0);
        sycl::free(block, queue);
    }
}

CASE(usm_too_large)
{
    sycl::queue queue = make_queue();
    check(sycl::malloc_device(size_t{1} << 50, queue) == nullptr, "a petabyte is refused");
}

CASE(usm_fills)
{
    using triple = std::array<int, 3>; /* a pattern whose size is no power of two */
    sycl::queue queue = make_ordered_queue();
    usm_array<int> array(queue, 3 * COUNT, alloc::device);
    int *x = array.data();
    queue.fill(reinterpret_cast<triple *>(x), triple{1, 2, 3}, COUNT);
    queue.fill(x + 30, 7, 30);
    queue.memset(x + 90, 0xff, 5 * sizeof *x).wait_and_throw();
    check_each(array.read(), 3 * COUNT, [](size_t i) {
        if (i >= 90 && i < 95)
            return -1;
        return i >= 30 && i < 60 ? 7 : static_cast<int>(i % 3) + 1;
    });
}

CASE(usm_copies_between_kinds)
{
    sycl::queue queue = make_ordered_queue();
    usm_array<int> device(queue, LARGE, alloc::device);
    usm_array<int> host(queue, LARGE, alloc::host);
    usm_array<int> shared(queue, LARGE);
    std::vector<int> first(LARGE);
    std::vector<int> last(LARGE);
    std::iota(first.begin(), first.end(), 0);
    queue.copy(first.data(), device.data(), LARGE);
    queue.copy(device.data() + 1, shared.data(), LARGE - 1);
    queue.copy(shared.data() + 1, host.data(), LARGE - 2);
    queue.copy(host.data() + 1, last.data(), LARGE - 3).wait_and_throw();
    check_each(last, LARGE - 3, [](size_t i) { return i + 3; });
}

static void add_one(sycl::queue &queue, int *x, size_t count)
{
    queue.parallel_for(count, [=](sycl::id<1> i) { x[i] += 1; }).wait_and_throw();
}

CASE(shared_memory_alternates_between_host_and_device)
{
    sycl::queue queue = make_queue();
    usm_array<int> array(queue, LARGE);
    int *x = array.data();
    std::iota(x, x + LARGE, 0);
    for (int round = 0; round < 3; round++) {
        add_one(queue, x, LARGE);
        for (size_t i = 0; i < LARGE; i += 1000)
            x[i] += 10;
    }
    check_each(x, LARGE, [](size_t i) { return i + (i % 1000 ? 3 : 33); });
}

CASE(shared_memory_with_prefetch_and_advice)
{
    sycl::queue queue = make_ordered_queue();
    usm_array<int> array(queue, LARGE);
    int *x = array.data();
    std::iota(x, x + LARGE, 0);
    queue.mem_advise(x, LARGE * sizeof *x, 0);
    queue.prefetch(x, LARGE * sizeof *x);
    add_one(queue, x, LARGE);
    check_each(x, LARGE, [](size_t i) { return i + 1; });
}

CASE(shared_memory_behind_a_stored_pointer)
{
    sycl::queue queue = make_queue();
    usm_array<int> array(queue, LARGE);
    usm_array<int *> table(queue, 1);
    int **stored = table.data();
    *stored = array.data();
    std::iota(*stored, *stored + LARGE, 0);
    queue.parallel_for(LARGE, [=](sycl::id<1> i) { (*stored)[i] *= 2; }).wait_and_throw();
    check_each(array.data(), LARGE, [](size_t i) { return 2 * i; });
}

CASE(null_and_unread_pointers)
{
    sycl::queue queue = make_queue();
    usm_array<uintptr_t> array(queue, 3);
    uintptr_t *out = array.data();
    int plain = 0;
    const int *stray = &plain;
    const int *null = nullptr;
    uint64_t zero = array.read().size() - 3;
    queue.single_task([=] {
        out[0] = reinterpret_cast<uintptr_t>(stray);
        out[1] = null ? *null : 5;
        out[2] = zero + 6;
    });
    queue.wait_and_throw();
    check_equal(out[0], reinterpret_cast<uintptr_t>(stray));
    check_equal(out[1], 5);
    check_equal(out[2], 6);
}

/* ---- Buffers ---- */

CASE(buffer_writes_back)
{
    std::vector<int> a(COUNT, 3);
    std::vector<int> sum(COUNT);
    std::iota(sum.begin(), sum.end(), 0);
    {
        sycl::queue queue = make_queue();
        sycl::buffer input(a);
        sycl::buffer output(sum);
        for (int round = 0; round < 2; round++)
            queue.submit([&](sycl::handler &handler) {
                sycl::accessor in(input, handler, sycl::read_only);
                sycl::accessor out(output, handler);
                handler.parallel_for(COUNT, [=](sycl::id<1> i) { out[i] += in[i]; });
            });
    }
    check_each(sum, COUNT, [](size_t i) { return i + 6; });
}

static void double_buffer(sycl::queue &queue, sycl::buffer<int> &buffer)
{
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor x(buffer, handler);
        handler.parallel_for(buffer.get_range(), [=](sycl::id<1> i) { x[i] *= 2; });
    });
}

CASE(buffer_orders_two_queues_and_the_host)
{
    sycl::queue first = make_queue();
    sycl::queue second = make_queue();
    sycl::buffer<int> buffer(COUNT);
    first.submit([&](sycl::handler &handler) { handler.fill(sycl::accessor(buffer, handler), 1); });
    double_buffer(second, buffer);
    buffer.get_host_access()[5] = 100;
    double_buffer(first, buffer);
    double_buffer(second, buffer);
    check_each(buffer.get_host_access(), COUNT, [](size_t i) { return i == 5 ? 400 : 8; });
}

CASE(sub_buffer)
{
    sycl::queue queue = make_queue();
    std::vector<int> values(4096, 1);
    sycl::buffer<int> whole(values);
    sycl::buffer<int> part(whole, 1024, 2048);
    double_buffer(queue, part);
    check_each(whole.get_host_access(), 4096,
               [](size_t i) { return i >= 1024 && i < 3072 ? 2 : 1; });
}

CASE(buffer_copies_a_region)
{
    sycl::queue queue = make_queue();
    sycl::buffer<int, 3> cube(sycl::range(5, 6, 7));
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor x(cube, handler, sycl::no_init);
        handler.parallel_for(cube.get_range(), [=](sycl::item<3> item) {
            x[item] = static_cast<int>(100 * item[0] + 10 * item[1] + item[2]);
        });
    });
    std::vector<int> region(24);
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor x(cube, handler, sycl::range(2, 3, 4), sycl::id(1, 2, 3), sycl::read_only);
        handler.copy(x, region.data());
    });
    queue.wait_and_throw();
    check_each(region, 24,
               [](size_t i) { return 123 + 100 * (i / 12) + 10 * (i / 4 % 3) + i % 4; });
}

/* ---- Images ---- */

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"

static float read_last_green(sycl::queue &queue)
{
    std::array<float, 16> channels{};
    std::iota(channels.begin(), channels.end(), 0.0F);
    sycl::image<2> image(channels.data(), sycl::image_channel_order::rgba,
                         sycl::image_channel_type::fp32, sycl::range(2, 2));
    sycl::buffer<float> result(1);
    queue.submit([&](sycl::handler &handler) {
        auto pixels = image.get_access<sycl::float4, sycl::access::mode::read>(handler);
        sycl::accessor out(result, handler, sycl::write_only);
        handler.single_task<class reads_an_image>(
            [=] { out[0] = pixels.read(sycl::int2(1, 1)).y(); });
    });
    return sycl::host_accessor(result)[0];
}

#pragma clang diagnostic pop

CASE(an_image_is_read_or_refused_by_name)
{
    sycl::queue queue = make_ordered_queue();
    try {
        check(read_last_green(queue) == 13, "the kernel reads the pixel");
    } catch (const sycl::exception &error) {
        check(!queue.get_device().has(sycl::aspect::ext_intel_legacy_image), "the device has none");
        check(std::string(error.what()).find("images are not supported") != std::string::npos,
              "the error names images");
    }
}

/* ---- Variables on the device ---- */

using in_one_image = decltype(oneapi::properties(oneapi::device_image_scope));

/* NOLINTBEGIN(cert-err58-cpp): SYCL allows a device_global only with static storage. */
static oneapi::device_global<int[4]> totals;
static oneapi::device_global<int, in_one_image> counter{40};
/* NOLINTEND(cert-err58-cpp) */

CASE(device_global_is_copied_and_kept)
{
    sycl::queue queue = make_ordered_queue();
    int values[4] = {1, 2, 3, 4};
    queue.copy(values, totals, 4);
    for (int round = 0; round < 2; round++)
        queue.parallel_for(4, [](sycl::id<1> i) { totals.get()[i] *= 10; });
    queue.copy(totals, values, 4).wait_and_throw();
    check_each(values, 4, [](size_t i) { return 100 * (i + 1); });
}

CASE(device_global_has_its_initial_value)
{
    sycl::queue queue = make_ordered_queue();
    int value = 0;
    queue.single_task([] { counter.get() += 2; });
    queue.copy(counter, &value).wait_and_throw();
    check_equal(value, 42);
}
