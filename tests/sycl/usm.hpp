/* Queues that throw their asynchronous errors, and arrays of USM that free themselves. */
#pragma once

#include <sycl/sycl.hpp>
#include <vector>

inline sycl::queue make_queue(const sycl::property_list &properties = {})
{
    auto rethrow = [](const sycl::exception_list &errors) {
        for (const std::exception_ptr &error : errors)
            std::rethrow_exception(error);
    };
    return sycl::queue(rethrow, properties);
}

inline sycl::queue make_ordered_queue()
{
    return make_queue({sycl::property::queue::in_order()});
}

template <typename T> class usm_array
{
  public:
    usm_array(const sycl::queue &owner, std::size_t elements,
              sycl::usm::alloc kind = sycl::usm::alloc::shared)
        : queue(owner), count(elements), pointer(sycl::malloc<T>(elements, owner, kind))
    {
        if (!pointer)
            throw std::bad_alloc();
    }
    usm_array(const usm_array &) = delete;
    usm_array &operator=(const usm_array &) = delete;
    ~usm_array()
    {
        sycl::free(static_cast<void *>(pointer), queue);
    }

    T *data() const
    {
        return pointer;
    }

    /* Copies the array to the host. The commands that write it must have ended. */
    std::vector<T> read()
    {
        std::vector<T> values(count);
        queue.copy(pointer, values.data(), count).wait_and_throw();
        return values;
    }

  private:
    sycl::queue queue;
    std::size_t count;
    T *pointer;
};
