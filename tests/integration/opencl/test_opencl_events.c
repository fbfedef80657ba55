/* OpenCL queues and events: order, callbacks, times, failures, launches and threads. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/harness/busy.h"
#include "tests/harness/opencl_commands.h"

static cl_mem new_counter(void)
{
    return new_buffer(CL_MEM_COPY_HOST_PTR, sizeof(cl_uint), &(cl_uint){0});
}

static cl_ulong time_of(cl_event event, cl_profiling_info name)
{
    cl_ulong time;
    assert_cl(clGetEventProfilingInfo(event, name, sizeof time, &time, NULL));
    return time;
}

START_TEST(a_device_waits_for_its_other_queues_with_no_thread)
{
    cl_command_queue other = new_queue(cl.device);
    cl_mem counter = new_counter();
    cl_kernel kernel = new_kernel("increment", counter);
    cl_event before = NULL;
    for (int i = 0; i < 20; i++) {
        cl_event *event = new_event();
        assert_cl(run_kernel(i % 2 ? cl.queue : other, kernel, 1, before, event));
        before = *event;
    }
    cl_event *marker = new_event();
    assert_cl(clEnqueueMarkerWithWaitList(other, 1, &before, marker));
    assert_cl(clWaitForEvents(1, marker));
    ck_assert_int_eq(status_of(before), CL_COMPLETE);
    ck_assert_uint_eq(read_word(other, counter, 0), 20);
    ck_assert(!test_has_thread("xpud-queue"));
}
END_TEST

START_TEST(held_commands_keep_their_arguments_and_end_by_themselves)
{
    cl_mem first = new_counter();
    cl_mem second = new_counter();
    cl_kernel kernel = new_kernel("increment", first);
    cl_event gate = new_user_event();
    cl_event *read = new_event();
    cl_uint word = 0;
    assert_cl(run_kernel(cl.queue, kernel, 1, gate, NULL));
    assert_cl(clSetKernelArg(kernel, 0, sizeof second, &second));
    assert_cl(run_kernel(cl.queue, kernel, 1, NULL, NULL));
    assert_cl(clEnqueueReadBuffer(cl.queue, first, CL_FALSE, 0, 4, &word, 0, NULL, read));
    ck_assert_int_eq(status_of(*read), CL_QUEUED);
    ck_assert_uint_eq(read_word(new_queue(cl.device), second, 0), 0);

    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_cl_error(clSetUserEventStatus(gate, CL_COMPLETE), CL_INVALID_OPERATION);
    wait_until(status_of(*read) == CL_COMPLETE);
    ck_assert_uint_eq(word, 1);
    ck_assert_uint_eq(read_word(cl.queue, second, 0), 1);
    ck_assert(test_has_thread("xpud-queue"));
}
END_TEST

/* The platform lets 1024 commands pile up, or any number behind a user event. */
START_TEST(a_program_that_never_waits_is_kept_in_step)
{
    static cl_uint word;
    cl_mem counter = new_counter();
    cl_event gate = new_user_event();
    assert_cl(clEnqueueWaitForEvents(cl.queue, 1, &gate));
    for (int i = 0; i < 100; i++)
        assert_cl(clEnqueueReadBuffer(cl.queue, counter, CL_FALSE, 0, 4, &word, NO_EVENTS));
    cl_event *early = new_event();
    assert_cl(clEnqueueMarker(cl.queue, early));
    for (int i = 0; i < 1100; i++)
        assert_cl(clEnqueueBarrierWithWaitList(cl.queue, NO_EVENTS));
    ck_assert_int_eq(status_of(*early), CL_QUEUED);

    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_cl(clEnqueueBarrierWithWaitList(cl.queue, NO_EVENTS));
    ck_assert_int_eq(status_of(*early), CL_COMPLETE);
    assert_cl(clFinish(cl.queue));
}
END_TEST

/* A context may have 256 queues. */
START_TEST(kept_events_do_not_keep_released_queues_open)
{
    cl_mem counter = new_counter();
    cl_kernel kernel = new_kernel("increment", counter);
    cl_event events[700];
    for (size_t i = 0; i < LENGTH(events); i++) {
        cl_int error;
        cl_command_queue queue =
            clCreateCommandQueue(cl.context, cl.device, CL_QUEUE_PROFILING_ENABLE, &error);
        assert_cl(error);
        assert_cl(run_kernel(queue, kernel, 1, i > 0 ? events[i - 1] : NULL, &events[i]));
        if (i % 2)
            assert_cl(clFinish(queue));
        assert_cl(clReleaseCommandQueue(queue));
    }
    wait_until(!test_has_thread("xpud-queue"));

    /* An event still leads to its queue, which works again. */
    cl_command_queue first;
    assert_cl(clGetEventInfo(events[0], CL_EVENT_COMMAND_QUEUE, sizeof first, &first, NULL));
    assert_cl(clRetainCommandQueue(first));
    assert_cl(run_kernel(first, kernel, 1, NULL, NULL));
    ck_assert_uint_eq(read_word(first, counter, 0), LENGTH(events) + 1);
    assert_cl(clReleaseCommandQueue(first));
    for (size_t i = 0; i < LENGTH(events); i++) {
        ck_assert_int_eq(status_of(events[i]), CL_COMPLETE);
        ck_assert_uint_gt(time_of(events[i], CL_PROFILING_COMMAND_END),
                          time_of(events[i], CL_PROFILING_COMMAND_QUEUED));
        assert_cl(clReleaseEvent(events[i]));
    }
}
END_TEST

static cl_command_queue new_unordered_queue(void)
{
    cl_command_queue queue = new_queue(cl.device);
    assert_cl(
        clSetCommandQueueProperty(queue, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_TRUE, NULL));
    return queue;
}

START_TEST(out_of_order_commands_pass_those_that_wait_for_the_program)
{
    cl_command_queue queue = new_unordered_queue();
    cl_mem counter = new_counter();
    cl_kernel kernel = new_kernel("increment", counter);
    cl_event gates[] = {new_user_event(), new_user_event(), new_user_event()};
    cl_event *first = new_event();
    cl_event *elsewhere = new_event();
    cl_event *second = new_event();
    cl_event *marker = new_event();
    assert_cl(run_kernel(queue, kernel, 1, gates[0], first));
    assert_cl(clEnqueueMarkerWithWaitList(cl.queue, 1, first, elsewhere));
    assert_cl(run_kernel(queue, kernel, 1, *elsewhere, NULL));
    for (int i = 0; i < 500; i++)
        assert_cl(run_kernel(queue, kernel, 1, *first, NULL));
    assert_cl(run_kernel(queue, kernel, 1, gates[1], second));
    assert_cl(run_kernel(queue, kernel, 1, gates[2], NULL));
    assert_cl(clEnqueueMarker(queue, marker));
    ck_assert_uint_eq(read_word(queue, counter, 0), 0);

    assert_cl(clSetUserEventStatus(gates[2], -1));
    assert_cl(clSetUserEventStatus(gates[1], CL_COMPLETE));
    assert_cl(clWaitForEvents(1, second));
    ck_assert_uint_eq(read_word(queue, counter, 0), 1);
    ck_assert_int_eq(status_of(*marker), CL_QUEUED);
    assert_cl(clSetUserEventStatus(gates[0], CL_COMPLETE));
    assert_cl(_i ? clFinish(queue) : clWaitForEvents(1, marker));
    ck_assert_uint_eq(read_word(cl.queue, counter, 0), 503);
}
END_TEST

START_TEST(an_out_of_order_barrier_holds_later_commands_for_what_it_waits_for)
{
    cl_command_queue queue = new_unordered_queue();
    cl_kernel kernel = new_kernel("increment", new_counter());
    cl_event gates[] = {new_user_event(), new_user_event()};
    cl_event *behind_list = new_event();
    cl_event *behind_all = new_event();
    assert_cl(run_kernel(queue, kernel, 1, gates[0], NULL));
    assert_cl(clEnqueueBarrierWithWaitList(queue, 1, &gates[1], NULL));
    assert_cl(run_kernel(queue, kernel, 1, NULL, behind_list));
    assert_cl(clEnqueueBarrier(queue));
    assert_cl(run_kernel(queue, kernel, 1, NULL, behind_all));
    ck_assert_int_eq(status_of(*behind_list), CL_QUEUED);
    assert_cl(clSetUserEventStatus(gates[1], CL_COMPLETE));
    assert_cl(clWaitForEvents(1, behind_list));
    ck_assert_int_eq(status_of(*behind_all), CL_QUEUED);
    assert_cl(clSetUserEventStatus(gates[0], CL_COMPLETE));
    assert_cl(clWaitForEvents(1, behind_all));
}
END_TEST

static _Atomic int heard;

static void append_status(UNUSED cl_event event, cl_int status, UNUSED void *data)
{
    heard = heard * 10 + (status < 0 ? 9 : status + 1);
}

static void release_and_open(cl_event event, UNUSED cl_int status, void *gate)
{
    assert_cl(clReleaseEvent(event));
    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
}

START_TEST(callbacks_come_in_order_and_may_release_everything)
{
    cl_command_queue queue = clCreateCommandQueue(cl.context, cl.device, 0, NULL);
    cl_event gate = new_user_event();
    cl_event done = new_user_event();
    cl_event event;
    assert_cl(run_kernel(queue, new_kernel("increment", new_counter()), 1, gate, &event));
    for (cl_int status = CL_COMPLETE; status <= CL_SUBMITTED; status++)
        assert_cl(clSetEventCallback(event, status, append_status, NULL));
    assert_cl(clSetEventCallback(event, CL_COMPLETE, release_and_open, done));
    assert_cl(clReleaseCommandQueue(queue));
    ck_assert_int_eq(heard, 0);
    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_cl(clWaitForEvents(1, &done));
    ck_assert_int_eq(heard, 321);
    assert_cl(clSetEventCallback(done, CL_COMPLETE, append_status, NULL));
    ck_assert_int_eq(heard, 3211);
}
END_TEST

START_TEST(a_failed_event_fails_only_its_dependents)
{
    cl_command_queue other = _i ? use_two_devices() : new_queue(cl.device);
    cl_mem counter = new_counter();
    cl_kernel kernel = new_kernel("increment", counter);
    cl_event gate = new_user_event();
    cl_event *child = new_event();
    cl_event *grandchild = new_event();
    assert_cl(run_kernel(cl.queue, kernel, 1, gate, child));
    assert_cl(run_kernel(other, kernel, 1, *child, grandchild));
    assert_cl(run_kernel(cl.queue, kernel, 1, NULL, NULL));
    assert_cl(clSetEventCallback(*grandchild, CL_COMPLETE, append_status, NULL));
    assert_cl(clSetUserEventStatus(gate, -5));
    assert_cl_error(clWaitForEvents(1, grandchild), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    wait_until(heard == 9);
    ck_assert_uint_eq(read_word(cl.queue, counter, 0), 1);
    assert_cl_error(clEnqueueReadBuffer(other, counter, CL_TRUE, 0, 4, &(int){0}, 1, child, NULL),
                    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_cl(clFinish(other));
}
END_TEST

START_TEST(after_a_lost_job_only_a_new_context_works)
{
    cl_mem counter = new_counter();
    cl_kernel wild = new_kernel("store_at", NULL);
    assert_cl(clSetKernelArg(wild, 1, sizeof(cl_ulong), &(cl_ulong){4}));
    assert_cl(clSetKernelArg(wild, 2, sizeof(cl_uint), &(cl_uint){1}));
    cl_kernel kernel = new_kernel("increment", counter);
    cl_event *faulty = new_event();
    cl_event *dependent = new_event();
    assert_cl(run_kernel(cl.queue, wild, 1, NULL, faulty));
    assert_cl(run_kernel(cl.queue, kernel, 1, *faulty, dependent));
    assert_cl_error(clFinish(cl.queue), CL_OUT_OF_RESOURCES);
    ck_assert(status_of(*faulty) < 0 && status_of(*dependent) < 0);
    assert_contains(reported, "was lost");
    assert_cl_error(run_kernel(cl.queue, kernel, 1, NULL, NULL), CL_OUT_OF_RESOURCES);
    assert_cl_error(clFinish(cl.queue), CL_OUT_OF_RESOURCES);
    cl_uint word;
    assert_cl_error(
        clEnqueueReadBuffer(new_queue(cl.device), counter, CL_TRUE, 0, 4, &word, NO_EVENTS),
        CL_OUT_OF_RESOURCES);

    struct opencl fresh;
    opencl_open(&fresh, &shared_daemon);
    cl_mem buffer = clCreateBuffer(fresh.context, CL_MEM_COPY_HOST_PTR, 4, &(cl_uint){7}, NULL);
    ck_assert_uint_eq(read_word(fresh.queue, buffer, 0), 7);
    assert_cl(clReleaseMemObject(buffer));
    opencl_close(&fresh);
}
END_TEST

/* No call waits for the queue of the lost job. */
START_TEST(a_lost_job_shows_in_the_contexts_other_queues)
{
    cl_mem counter = new_counter();
    cl_command_queue other = new_queue(cl.device);
    cl_kernel wild = new_kernel("store_at", NULL);
    assert_cl(clSetKernelArg(wild, 1, sizeof(cl_ulong), &(cl_ulong){4}));
    assert_cl(clSetKernelArg(wild, 2, sizeof(cl_uint), &(cl_uint){1}));
    size_t lost_before = count_recorded("store_at", "device_fault");
    assert_cl(run_kernel(cl.queue, wild, 1, NULL, NULL));
    wait_until(count_recorded("store_at", "device_fault") > lost_before);

    cl_uint word;
    cl_event *read = new_event();
    cl_int error = clEnqueueReadBuffer(other, counter, _i == 0, 0, 4, &word, 0, NULL, read);
    if (!error && _i > 0)
        error = _i == 1 ? clFinish(other) : clWaitForEvents(1, read);
    assert_cl_error(error, CL_OUT_OF_RESOURCES);
}
END_TEST

/* More than libxpud keeps the times of, and none is waited for until all are enqueued. */
START_TEST(times_are_ordered_and_on_the_monotonic_clock)
{
    static cl_event events[5000];
    cl_mem counter = new_counter();
    cl_kernel kernel = new_kernel("increment", counter);
    cl_ulong before_ns = monotonic_ns();
    for (size_t i = 0; i < LENGTH(events); i++) {
        if (i % 100 == 99)
            assert_cl(clEnqueueMarker(cl.queue, &events[i]));
        else
            assert_cl(run_kernel(cl.queue, kernel, 1, NULL, &events[i]));
    }
    assert_cl(clFinish(cl.queue));
    cl_ulong after_ns = monotonic_ns();
    ck_assert_uint_gt(time_of(events[0], CL_PROFILING_COMMAND_END),
                      time_of(events[0], CL_PROFILING_COMMAND_START));
    cl_ulong last_end_ns = before_ns;
    for (size_t i = 0; i < LENGTH(events); i++) {
        cl_ulong queued = time_of(events[i], CL_PROFILING_COMMAND_QUEUED);
        cl_ulong submitted = time_of(events[i], CL_PROFILING_COMMAND_SUBMIT);
        cl_ulong started = time_of(events[i], CL_PROFILING_COMMAND_START);
        cl_ulong ended = time_of(events[i], CL_PROFILING_COMMAND_END);
        if (queued < before_ns || submitted < queued || started < MAX(submitted, last_end_ns) ||
            ended < started || after_ns < ended)
            ck_abort_msg("the times of command %zu are out of order", i);
        last_end_ns = ended;
        assert_cl(clReleaseEvent(events[i]));
    }

    cl_event *untimed = new_event();
    assert_cl(clSetCommandQueueProperty(cl.queue, CL_QUEUE_PROFILING_ENABLE, CL_FALSE, NULL));
    assert_cl(clEnqueueReadBuffer(cl.queue, counter, CL_TRUE, 0, 4, &(int){0}, 0, NULL, untimed));
    assert_cl_error(clGetEventProfilingInfo(*untimed, CL_PROFILING_COMMAND_END, 0, NULL, NULL),
                    CL_PROFILING_INFO_NOT_AVAILABLE);
}
END_TEST

START_TEST(a_kernels_times_are_those_in_the_history)
{
    cl_event *events[] = {new_event(), new_event(), new_event()};
    cl_kernel kernel = new_kernel("increment", new_buffer(0, sizeof(cl_uint), NULL));
    for (size_t i = 0; i < LENGTH(events); i++)
        assert_cl(run_kernel(cl.queue, kernel, 1, NULL, events[i]));
    assert_cl(clFinish(cl.queue));
    for (uint32_t i = 0; i < LENGTH(events); i++) {
        cl_ulong started = time_of(*events[i], CL_PROFILING_COMMAND_START);
        daemon_assert_job_times(&shared_daemon, LENGTH(events), i,
                                unix_time_of(started, monotonic_ns),
                                time_of(*events[i], CL_PROFILING_COMMAND_END) - started);
    }
}
END_TEST

START_TEST(a_held_launch_is_checked_when_it_is_enqueued)
{
    static const struct {
        cl_uint dimensions;
        cl_int error;
        size_t offset, global, local;
    } launches[] = {
        {0, CL_INVALID_WORK_DIMENSION, 0, 16, 16},
        {1, CL_INVALID_WORK_GROUP_SIZE, 0, 24, 16},
        {1, CL_INVALID_WORK_GROUP_SIZE, 0, 16, 8},
        {1, CL_INVALID_WORK_ITEM_SIZE, 0, 1 << 30, 1 << 30},
        {1, CL_INVALID_GLOBAL_OFFSET, SIZE_MAX - 8, 16, 16},
        {1, CL_INVALID_GLOBAL_WORK_SIZE, 0, 1ULL << 60, 16},
        {1, CL_SUCCESS, 0, 0, 16},
    };
    cl_event gate = new_user_event();
    assert_cl(clEnqueueWaitForEvents(cl.queue, 1, &gate));
    cl_kernel kernel = new_kernel("three_locals", new_counter());
    assert_cl_error(clEnqueueTask(cl.queue, kernel, NO_EVENTS), CL_INVALID_KERNEL_ARGS);
    assert_cl(clSetKernelArg(kernel, 1, 16, NULL));
    assert_cl(clSetKernelArg(kernel, 2, 1 << 30, NULL));
    assert_cl_error(clEnqueueTask(cl.queue, kernel, NO_EVENTS), CL_OUT_OF_RESOURCES);
    assert_cl(clSetKernelArg(kernel, 2, 64, NULL));
    for (size_t i = 0; i < LENGTH(launches); i++)
        assert_cl_error(clEnqueueNDRangeKernel(cl.queue, kernel, launches[i].dimensions,
                                               &launches[i].offset, &launches[i].global,
                                               &launches[i].local, NO_EVENTS),
                        launches[i].error);
    assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_cl(clFinish(cl.queue));
}
END_TEST

START_TEST(a_kernels_text_is_out_when_its_event_is_complete)
{
    cl_program program = load_bundle("tests/kernels/printing.xpb");
    cl_kernel kernel = opencl_kernel(program, "roll_call");
    struct path path = test_write_file("output", "", 0);
    int output = open(path.text, O_WRONLY | O_CLOEXEC);
    int original = dup(STDOUT_FILENO);
    fflush(stdout);
    ck_assert_int_ge(dup2(output, STDOUT_FILENO), 0);
    cl_event *event = new_event();
    assert_cl(clEnqueueNDRangeKernel(cl.queue, kernel, 1, &(size_t){7}, &(size_t){1}, NULL, 0, NULL,
                                     event));
    wait_until(status_of(*event) == CL_COMPLETE);
    dup2(original, STDOUT_FILENO);
    close(original);
    close(output);
    struct failure failure;
    struct blob text;
    assert_succeeds(file_read(path.text, 64, &text, &failure));
    ck_assert_str_eq((char *)text.data, "item 0000000007\n");
    blob_fini(&text);
    assert_cl(clReleaseKernel(kernel));
    assert_cl(clReleaseProgram(program));
}
END_TEST

#define THREADS 4
#define ROUNDS 100

struct enqueuing_thread {
    pthread_t thread;
    cl_command_queue queues[3];
    cl_mem counter;
    cl_kernel kernel;
    unsigned seed;
};

static void count_and_release(cl_event event, cl_int status, UNUSED void *data)
{
    assert_cl(status);
    assert_cl(clReleaseEvent(event));
    heard++;
}

/* Each round counts on one shared queue, and reads the count on another. */
static void *work(void *data)
{
    struct enqueuing_thread *worker = data;
    for (cl_uint round = 1; round <= ROUNDS; round++) {
        int choice = rand_r(&worker->seed);
        cl_command_queue reader = worker->queues[choice / 3 % 3];
        cl_event gate = choice & 0x100 ? clCreateUserEvent(cl.context, NULL) : NULL;
        cl_event counted;
        cl_event read;
        cl_uint word = 0;
        assert_cl(run_kernel(worker->queues[choice % 3], worker->kernel, 1, gate, &counted));
        if (gate) {
            assert_cl(clSetUserEventStatus(gate, CL_COMPLETE));
            assert_cl(clReleaseEvent(gate));
        }
        assert_cl(clEnqueueReadBuffer(reader, worker->counter, (choice & 0x200) != 0, 0, 4, &word,
                                      1, &counted, &read));
        assert_cl(clSetEventCallback(counted, CL_COMPLETE, count_and_release, NULL));
        assert_cl(choice & 0x400 ? clFinish(reader) : clWaitForEvents(1, &read));
        assert_cl(clReleaseEvent(read));
        if (word != round)
            ck_abort_msg("round %u read %u", round, word);
    }
    return NULL;
}

START_TEST(threads_share_queues_on_two_devices)
{
    setenv("XPUD_OPENCL_BUFFERS", "device", 1);
    cl_command_queue second = use_two_devices();
    cl_command_queue third = new_unordered_queue();
    struct enqueuing_thread workers[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        cl_mem counter = new_counter();
        workers[i] = (struct enqueuing_thread){.queues = {cl.queue, second, third},
                                               .counter = counter,
                                               .kernel = new_kernel("increment", counter),
                                               .seed = i};
    }
    for (size_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    wait_until(heard == THREADS * ROUNDS);
    ck_assert_int_eq(reported_count, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opencl_events");
    TCase *tcase = commands_case(suite, "events");
    tcase_add_test(tcase, a_device_waits_for_its_other_queues_with_no_thread);
    tcase_add_test(tcase, held_commands_keep_their_arguments_and_end_by_themselves);
    tcase_add_test(tcase, a_program_that_never_waits_is_kept_in_step);
    tcase_add_test(tcase, kept_events_do_not_keep_released_queues_open);
    tcase_add_loop_test(tcase, out_of_order_commands_pass_those_that_wait_for_the_program, 0, 2);
    tcase_add_test(tcase, an_out_of_order_barrier_holds_later_commands_for_what_it_waits_for);
    tcase_add_test(tcase, callbacks_come_in_order_and_may_release_everything);
    tcase_add_loop_test(tcase, a_failed_event_fails_only_its_dependents, 0, 2);
    tcase_add_test(tcase, times_are_ordered_and_on_the_monotonic_clock);
    tcase_add_test(tcase, a_kernels_times_are_those_in_the_history);
    tcase_add_test(tcase, a_held_launch_is_checked_when_it_is_enqueued);
    tcase_add_test(tcase, threads_share_queues_on_two_devices);
    tcase_add_test(tcase, a_kernels_text_is_out_when_its_event_is_complete);
    tcase_add_test(tcase, after_a_lost_job_only_a_new_context_works);
    tcase_add_loop_test(tcase, a_lost_job_shows_in_the_contexts_other_queues, 0, 3);
    return suite;
}
