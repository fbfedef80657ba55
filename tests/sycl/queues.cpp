/* Cases about queues: order, events, host tasks, threads, printing and profiling. */
#include <cstdio>
#include <future>
#include <numeric>
#include <set>
#include <thread>
#include <unistd.h>

#include "tests/sycl/case.hpp"
#include "tests/sycl/usm.hpp"

constexpr size_t COUNT = 1000;

/* Sets each of COUNT elements to `x * factor + term`. Two such steps differ in the other order. */
static sycl::event step(sycl::queue &queue, int *x, int factor, int term,
                        const std::vector<sycl::event> &after = {})
{
    return queue.parallel_for(COUNT, after, [=](sycl::id<1> i) { x[i] = x[i] * factor + term; });
}

template <typename Task>
static sycl::event host_task(sycl::queue &queue, const std::vector<sycl::event> &after, Task task)
{
    return queue.submit([&](sycl::handler &handler) {
        handler.depends_on(after);
        handler.host_task(task);
    });
}

static bool is_complete(const sycl::event &event)
{
    return event.get_info<sycl::info::event::command_execution_status>() ==
           sycl::info::event_command_status::complete;
}

/* An array of COUNT ones in host memory, which the host may use while other kernels run. */
class ones : public usm_array<int>
{
  public:
    explicit ones(const sycl::queue &owner) : usm_array(owner, COUNT, sycl::usm::alloc::host)
    {
        std::fill_n(data(), COUNT, 1);
    }

    void check_all(int wanted, std::source_location place = std::source_location::current()) const
    {
        check_each(
            data(), COUNT, [=](size_t) { return wanted; }, place);
    }
};

/* ---- Order ---- */

CASE(in_order_queue_with_a_long_backlog)
{
    sycl::queue queue = make_ordered_queue();
    ones x(queue);
    for (int round = 0; round < 3000; round++) {
        step(queue, x.data(), -1, 0);
        step(queue, x.data(), -1, 1);
    }
    queue.wait_and_throw();
    x.check_all(3001);
}

CASE(out_of_order_queue_follows_dependencies)
{
    sycl::queue queue = make_queue();
    ones left(queue);
    ones right(queue);
    sycl::event top = step(queue, left.data(), 2, 1);
    sycl::event copied = queue.copy(left.data(), right.data(), COUNT, top);
    sycl::event left_done = step(queue, left.data(), 10, 0, {copied});
    sycl::event right_done = step(queue, right.data(), 1, 4, {copied});
    const int *a = left.data();
    int *b = right.data();
    sycl::event bottom =
        queue.parallel_for(COUNT, {left_done, right_done}, [=](sycl::id<1> i) { b[i] += a[i]; });
    bottom.wait_and_throw();
    right.check_all(37);
    check(is_complete(top) && is_complete(bottom), "the events are complete");
}

CASE(barrier_in_an_out_of_order_queue)
{
    sycl::queue queue = make_queue();
    ones x(queue);
    for (int round = 0; round < 10; round++) {
        step(queue, x.data(), 2, round % 2);
        queue.ext_oneapi_submit_barrier();
    }
    queue.wait_and_throw();
    x.check_all(0b10101010101);
}

CASE(events_order_two_queues)
{
    sycl::queue queues[] = {make_ordered_queue(), make_queue()};
    ones x(queues[0]);
    sycl::event last;
    for (int round = 0; round < 20; round++)
        last = step(queues[round % 2], x.data(), 2, round % 2, {last});
    last.wait_and_throw();
    x.check_all(0b101010101010101010101);
}

CASE(threads_share_a_queue)
{
    sycl::queue queue = make_queue();
    std::vector<std::future<void>> threads;
    for (int term = 1; term <= 4; term++)
        threads.push_back(std::async(std::launch::async, [&queue, term] {
            ones x(queue);
            for (int round = 0; round < 50; round++)
                step(queue, x.data(), 1, term).wait_and_throw();
            x.check_all(1 + 50 * term);
        }));
    for (std::future<void> &thread : threads)
        thread.get();
}

CASE(two_contexts)
{
    sycl::queue first = make_queue();
    sycl::queue second(sycl::context(first.get_device()), first.get_device());
    ones x(first);
    ones y(second);
    step(second, y.data(), 3, 1, {step(first, x.data(), 2, 1)}).wait_and_throw();
    x.check_all(3);
    y.check_all(4);
}

/* ---- Host tasks ---- */

CASE(host_task_between_kernels)
{
    for (sycl::queue queue : {make_ordered_queue(), make_queue()}) {
        ones array(queue);
        int *x = array.data();
        sycl::event before = step(queue, x, 2, 1);
        sycl::event task = host_task(queue, {before}, [=] {
            for (size_t i = 0; i < COUNT; i++)
                x[i] *= 10;
        });
        step(queue, x, 1, 5, {task}).wait_and_throw();
        array.check_all(35);
    }
}

CASE(host_task_holds_back_only_its_dependants)
{
    sycl::queue queue = make_queue();
    ones held(queue);
    ones other(queue);
    std::promise<void> release;
    std::shared_future<void> released = release.get_future();
    sycl::event task = host_task(queue, {}, [=] { released.wait(); });
    sycl::event waiting = step(queue, held.data(), 2, 0, {task});
    step(queue, other.data(), 3, 0).wait();
    bool ran_early = is_complete(waiting) || *held.data() != 1;
    release.set_value();
    queue.wait_and_throw();
    check(!ran_early, "the kernel waited for the task");
    held.check_all(2);
    other.check_all(3);
}

CASE(host_task_reads_a_buffer)
{
    sycl::queue queue = make_queue();
    sycl::buffer<size_t> buffer(COUNT);
    size_t sum = 0;
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor x(buffer, handler, sycl::no_init);
        handler.parallel_for(COUNT, [=](sycl::id<1> i) { x[i] = i; });
    });
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor x(buffer, handler, sycl::read_only_host_task);
        handler.host_task([x, &sum] { sum = std::accumulate(x.begin(), x.end(), size_t{0}); });
    });
    queue.wait_and_throw();
    check_equal(sum, COUNT * (COUNT - 1) / 2);
}

/* ---- Printing ---- */

/* Returns the lines that reach standard output during `print()`, in sorted order. */
template <typename Print> static std::string printed_by(Print print)
{
    FILE *file = std::tmpfile();
    int saved = dup(STDOUT_FILENO);
    check(file && saved >= 0 && dup2(fileno(file), STDOUT_FILENO) >= 0, "output is redirected");
    std::future<void> outcome = std::async(std::launch::deferred, print);
    outcome.wait(); /* keeps an exception until the output is back */
    std::fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);

    std::multiset<std::string> lines;
    std::fseek(file, 0, SEEK_SET);
    for (char line[256]; std::fgets(line, sizeof line, file);)
        lines.insert(line);
    std::fclose(file);
    outcome.get();
    return std::accumulate(lines.begin(), lines.end(), std::string());
}

CASE(stream)
{
    std::string text = printed_by([] {
        sycl::queue queue = make_queue();
        queue.submit([](sycl::handler &handler) {
            sycl::stream out(1024, 64, handler);
            handler.parallel_for(3, [=](sycl::id<1> i) {
                out << "item " << i[0] << ' ' << 1.5F << ' ' << sycl::int2(7, -8) << sycl::endl;
            });
        });
        queue.wait_and_throw();
    });
    check_equal(text, "item 0 1.5 7, -8\nitem 1 1.5 7, -8\nitem 2 1.5 7, -8\n");
}

CASE(printf_in_a_kernel)
{
    std::string text = printed_by([] {
        sycl::queue queue = make_queue();
        queue.parallel_for(2, [](sycl::id<1> i) {
            sycl::ext::oneapi::experimental::printf("%d is %.2f\n", static_cast<int>(i), 0.25F);
        });
        queue.wait_and_throw();
    });
    check_equal(text, "0 is 0.25\n1 is 0.25\n");
}

/* ---- Profiling ---- */

CASE(profiling_times_are_in_order)
{
    namespace when = sycl::info::event_profiling;
    sycl::queue queue =
        make_queue({sycl::property::queue::in_order(), sycl::property::queue::enable_profiling()});
    ones x(queue);
    ones y(queue);
    sycl::event events[] = {step(queue, x.data(), 2, 0), queue.copy(x.data(), y.data(), COUNT),
                            step(queue, y.data(), 1, 3)};
    queue.wait_and_throw();
    y.check_all(5);

    uint64_t last_end_ns = 0;
    for (const sycl::event &event : events) {
        uint64_t submit_ns = event.get_profiling_info<when::command_submit>();
        uint64_t start_ns = event.get_profiling_info<when::command_start>();
        uint64_t end_ns = event.get_profiling_info<when::command_end>();
        check(submit_ns > 0 && submit_ns <= start_ns, "a command starts after its submission");
        check(start_ns < end_ns, "a command takes time");
        check(last_end_ns <= start_ns, "a command starts after the one before has ended");
        last_end_ns = end_ns;
    }
}

/* ---- The device ---- */

CASE(device_has_what_programs_expect)
{
    using sycl::aspect;
    sycl::device device = make_queue().get_device();
    for (aspect wanted :
         {aspect::usm_device_allocations, aspect::usm_host_allocations,
          aspect::usm_shared_allocations, aspect::queue_profiling, aspect::fp16, aspect::atomic64})
        check(device.has(wanted), "it has aspect " + std::to_string(static_cast<int>(wanted)));
    check(!device.get_info<sycl::info::device::name>().empty(), "it has a name");
    check(device.get_info<sycl::info::device::max_work_group_size>() >= 256, "groups can be 256");
    check(device.get_info<sycl::info::device::local_mem_size>() >= 32768, "it has local memory");
}

CASE(too_large_a_group_is_refused)
{
    sycl::queue queue = make_queue();
    ones array(queue);
    int *x = array.data();
    size_t size = 2 * queue.get_device().get_info<sycl::info::device::max_work_group_size>();
    try {
        queue.parallel_for(sycl::nd_range<1>(size, size), [=](sycl::nd_item<1>) { *x = 0; });
        queue.wait_and_throw();
        check(false, "the launch is refused");
    } catch (const sycl::exception &error) {
        check(error.code() == sycl::errc::nd_range,
              std::string("it is errc::nd_range: ") + error.what());
    }
    step(queue, x, 2, 0).wait_and_throw();
    array.check_all(2);
}
