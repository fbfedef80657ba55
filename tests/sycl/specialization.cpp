/*
 * Specialization constants. They have a source of their own, because DPC++ loads a source's module
 * again for each set of values, and each load has its own copy of a device_global.
 */
#include "tests/sycl/case.hpp"
#include "tests/sycl/usm.hpp"

struct line {
    float slope;
    int intercept;
};

constexpr sycl::specialization_id<int> factor(3);
constexpr sycl::specialization_id<line> shape(line{2, 1});

/* Runs a kernel that gives `factor` times the value of `shape` at 10. */
template <typename Specialize> static int evaluate(sycl::queue &queue, Specialize specialize)
{
    usm_array<int> array(queue, 1);
    int *out = array.data();
    queue.submit([&](sycl::handler &handler) {
        specialize(handler);
        handler.single_task([=](sycl::kernel_handler constants) {
            line chosen = constants.get_specialization_constant<shape>();
            *out = constants.get_specialization_constant<factor>() *
                   (static_cast<int>(chosen.slope * 10) + chosen.intercept);
        });
    });
    queue.wait_and_throw();
    return *out;
}

CASE(specialization_constants)
{
    sycl::queue queue = make_queue();
    auto with = [&](int new_factor, bool new_shape) {
        return evaluate(queue, [&](sycl::handler &handler) {
            if (new_factor)
                handler.set_specialization_constant<factor>(new_factor);
            if (new_shape)
                handler.set_specialization_constant<shape>(line{0.5F, 4});
        });
    };
    check_equal(with(0, false), 63);
    check_equal(with(5, false), 105);
    check_equal(with(2, true), 18);
}

/* It launches nothing, so it also suits a driver that has no hardware. */
CASE(every_kernel_builds)
{
    sycl::queue queue;
    sycl::device device = queue.get_device();
    auto bundle =
        sycl::get_kernel_bundle<sycl::bundle_state::executable>(queue.get_context(), {device});
    size_t built = 0;
    for (const sycl::kernel_id &id : bundle.get_kernel_ids()) {
        using sycl::info::kernel_device_specific::work_group_size;
        if (std::string(id.get_name()).find("reads_an_image") != std::string::npos)
            continue; /* Intel GPUs refuse it, since xpud has no images there */
        built += bundle.get_kernel(id).get_info<work_group_size>(device) > 0;
    }
    check(built > 50, "most of the program's kernels were built");
    check_equal(built, bundle.get_kernel_ids().size() - 1);
}
