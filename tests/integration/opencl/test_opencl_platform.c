/* The OpenCL platform, its devices and its contexts, with and without a daemon. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "proto/limits.h"
#include "tests/harness/opencl.h"

static cl_platform_id find_platform(const char *wanted)
{
    cl_platform_id platforms[4];
    cl_uint count;
    assert_cl(clGetPlatformIDs(LENGTH(platforms), platforms, &count));
    for (cl_uint i = 0; i < count; i++) {
        char name[64];
        assert_cl(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        if (strcmp(name, wanted) == 0)
            return platforms[i];
    }
    ck_abort_msg("there is no platform %s", wanted);
}

static cl_int find_device(cl_device_id *device)
{
    return clGetDeviceIDs(find_platform("xpud"), CL_DEVICE_TYPE_ALL, 1, device, NULL);
}

static cl_int try_context(cl_device_id device, const cl_context_properties *properties)
{
    cl_int error;
    cl_context context = clCreateContext(properties, 1, &device, NULL, NULL, &error);
    ck_assert((context != NULL) == (error == CL_SUCCESS));
    return context ? clReleaseContext(context) : error;
}

static int count_threads(void)
{
    struct dirent **entries;
    int count = scandir("/proc/self/task", &entries, NULL, NULL);
    ck_assert_int_gt(count, 2);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count - 2;
}

static void keep_sentence(const char *sentence, UNUSED const void *details, UNUSED size_t size,
                          void *data)
{
    snprintf(data, PATH_MAX, "%s", sentence);
}

/* ---- With a daemon ---- */

START_TEST(no_entry_of_the_dispatch_table_is_null)
{
    void *const *table = *(void *const *const *)cl.platform;
    for (size_t i = 0; i < sizeof(cl_icd_dispatch) / sizeof *table; i++)
        ck_assert_msg(table[i], "entry %zu is null", i);
}
END_TEST

START_TEST(the_device_is_the_daemons)
{
    const xpud_device_info *info = xpud_context_device(the.context);
    char text[1024];
    cl_ulong number;
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_NAME, sizeof text, text, NULL));
    ck_assert_str_eq(text, info->name);
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_VENDOR, sizeof text, text, NULL));
    ck_assert_str_eq(text, info->properties->vendor);
    assert_cl(clGetDeviceInfo(cl.device, CL_DRIVER_VERSION, sizeof text, text, NULL));
    ck_assert_ptr_eq(strstr(text, xpud_version()), text);
    assert_contains(text, info->properties->driver_version);
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_UUID_KHR, CL_UUID_SIZE_KHR, text, NULL));
    ck_assert_mem_eq(text, info->uuid.bytes, CL_UUID_SIZE_KHR);
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof number, &number, NULL));
    bool is_nvidia = strcmp(info->backend, "cuda") == 0;
    ck_assert_uint_eq(number, is_nvidia ? 48 << 10 : info->properties->local_mem_size);
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_TYPE, sizeof number, &number, NULL));
    ck_assert_uint_eq(number, info->is_gpu ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_EXTENSIONS, sizeof text, text, NULL));
    assert_contains(text, "cl_khr_il_program");

    cl_uint count;
    assert_cl_error(clGetDeviceIDs(cl.platform, CL_DEVICE_TYPE_CUSTOM, 0, NULL, &count),
                    CL_DEVICE_NOT_FOUND);
    assert_cl_error(clGetDeviceIDs(cl.platform, 1 << 20, 0, NULL, &count), CL_INVALID_DEVICE_TYPE);
}
END_TEST

START_TEST(limits_suit_a_program_that_fills_them)
{
    size_t size;
    assert_cl(clGetDeviceInfo(cl.device, CL_DEVICE_MAX_PARAMETER_SIZE, sizeof size, &size, NULL));
    ck_assert_uint_le(size / sizeof(cl_mem), LIMIT_ARGS);
    assert_cl(
        clGetDeviceInfo(cl.device, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, sizeof size, &size, NULL));
    ck_assert_uint_le(size, INT_MAX);
    assert_cl(
        clGetDeviceInfo(cl.device, CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE, sizeof size, &size, NULL));
    ck_assert_uint_eq(size % sizeof(cl_long16), 0);
}
END_TEST

START_TEST(every_device_query_is_answered)
{
    for (cl_device_info name = CL_DEVICE_TYPE; name <= CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED;
         name++) {
        char value[2048];
        size_t size;
        cl_int error = clGetDeviceInfo(cl.device, name, sizeof value, value, &size);
        ck_assert_msg(error == CL_SUCCESS, "query %#x gave %d", name, error);
        if (size > 0)
            assert_cl_error(clGetDeviceInfo(cl.device, name, size - 1, value, NULL),
                            CL_INVALID_VALUE);
    }
}
END_TEST

START_TEST(only_an_nvidia_device_has_nvidias_attributes)
{
    bool is_nvidia = strcmp(xpud_context_device(the.context)->backend, "cuda") == 0;
    char extensions[2048];
    assert_cl(
        clGetDeviceInfo(cl.device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL));
    ck_assert_int_eq(strstr(extensions, "cl_nv_device_attribute_query") != NULL, is_nvidia);
    cl_uint registers = 0;
    assert_cl_error(clGetDeviceInfo(cl.device, CL_DEVICE_REGISTERS_PER_BLOCK_NV, sizeof registers,
                                    &registers, NULL),
                    is_nvidia ? CL_SUCCESS : CL_INVALID_VALUE);
    ck_assert_uint_eq(registers, is_nvidia ? 65536 : 0);
}
END_TEST

START_TEST(absent_features_are_refused)
{
    const cl_device_partition_property halves[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    cl_int error;
    cl_uint count;
    ck_assert_ptr_null(clCreatePipe(cl.context, 0, 4, 4, NULL, &error));
    assert_cl_error(error, CL_INVALID_OPERATION);
    ck_assert_ptr_null(clCreatePipe((cl_context)cl.queue, 0, 4, 4, NULL, &error));
    assert_cl_error(error, CL_INVALID_CONTEXT);
    ck_assert_ptr_null(clCreateProgramWithBuiltInKernels(cl.context, 1, &cl.device, "a", &error));
    assert_cl_error(error, CL_INVALID_VALUE);
    assert_cl_error(clCreateSubDevices(cl.device, halves, 0, NULL, &count), CL_INVALID_VALUE);
    assert_cl_error(clSetDefaultDeviceCommandQueue(cl.context, cl.device, cl.queue),
                    CL_INVALID_OPERATION);
}
END_TEST

START_TEST(a_context_checks_and_keeps_its_properties)
{
    const cl_context_properties platform = (cl_context_properties)cl.platform;
    const cl_context_properties good[] = {CL_CONTEXT_PLATFORM, platform,
                                          CL_CONTEXT_INTEROP_USER_SYNC, CL_TRUE, 0};
    const cl_context_properties twice[] = {CL_CONTEXT_PLATFORM, platform, CL_CONTEXT_PLATFORM,
                                           platform, 0};
    const cl_context_properties unknown[] = {CL_CONTEXT_PLATFORM, platform, CL_GL_CONTEXT_KHR, 1,
                                             0};
    assert_cl_error(try_context(cl.device, twice), CL_INVALID_PROPERTY);
    assert_cl_error(try_context(cl.device, unknown), CL_INVALID_PROPERTY);
    assert_cl_error(try_context((cl_device_id)cl.queue, good), CL_INVALID_DEVICE);

    cl_int error;
    const cl_device_id same_twice[] = {cl.device, cl.device};
    cl_context context = clCreateContext(good, 2, same_twice, NULL, NULL, &error);
    assert_cl(error);
    cl_context_properties kept[8];
    size_t size;
    assert_cl(clGetContextInfo(context, CL_CONTEXT_PROPERTIES, sizeof kept, kept, &size));
    ck_assert_uint_eq(size, sizeof good);
    ck_assert_mem_eq(kept, good, size);
    assert_cl(clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, NULL, &size));
    ck_assert_uint_eq(size, sizeof(cl_device_id));
    assert_cl(clReleaseContext(context));
}
END_TEST

static char destructor_order[8];

static void note_destructor(UNUSED cl_context context, void *letter)
{
    destructor_order[strlen(destructor_order)] = *(char *)letter;
}

START_TEST(a_context_ends_with_its_last_object)
{
    cl_int error;
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_DEFAULT, NULL, NULL, &error);
    assert_cl(error);
    assert_cl(clSetContextDestructorCallback(context, note_destructor, "a"));
    assert_cl(clSetContextDestructorCallback(context, note_destructor, "b"));
    cl_program program = opencl_program(context, "");
    assert_cl(clReleaseContext(context));
    ck_assert_str_eq(destructor_order, "");
    assert_cl(clReleaseProgram(program));
    ck_assert_str_eq(destructor_order, "ba");
}
END_TEST

/* A read that waits for a user event, and so has its queue's thread asleep. */
struct held_read {
    cl_mem buffer;
    cl_event gate;
    cl_event event;
    cl_uint word;
};

static void hold_read(struct held_read *read, const struct opencl *opencl)
{
    cl_int error;
    read->buffer = clCreateBuffer(opencl->context, CL_MEM_COPY_HOST_PTR, 4, &(cl_uint){7}, &error);
    assert_cl(error);
    read->gate = clCreateUserEvent(opencl->context, NULL);
    assert_cl(clEnqueueReadBuffer(opencl->queue, read->buffer, CL_FALSE, 0, 4, &read->word, 1,
                                  &read->gate, &read->event));
}

static void end_read(struct held_read *read, cl_int expected)
{
    assert_cl(clSetUserEventStatus(read->gate, CL_COMPLETE));
    assert_cl_error(clWaitForEvents(1, &read->event), expected);
    if (expected == CL_SUCCESS)
        ck_assert_uint_eq(read->word, 7);
    assert_cl(clReleaseEvent(read->event));
    assert_cl(clReleaseEvent(read->gate));
    assert_cl(clReleaseMemObject(read->buffer));
}

static void read_in_new_context(const struct daemon *daemon)
{
    struct opencl own;
    struct held_read read;
    opencl_open(&own, daemon);
    for (int i = 0; i < 3; i++) {
        hold_read(&read, &own);
        end_read(&read, CL_SUCCESS);
    }
    opencl_close(&own);
}

START_TEST(a_forked_child_drops_its_parents_queues_and_makes_its_own)
{
    struct opencl idle;
    struct held_read read;
    opencl_open(&idle, &shared_daemon);
    hold_read(&read, &idle);
    end_read(&read, CL_SUCCESS);
    assert_cl(
        clSetCommandQueueProperty(cl.queue, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, _i, NULL));
    hold_read(&read, &cl);
    assert_cl(clEnqueueBarrierWithWaitList(cl.queue, 0, NULL, NULL));
    int threads = count_threads();
    read_in_new_context(&shared_daemon);
    /* That context's thread may still be freeing it, and ASan's allocator is not safe to fork. */
    wait_until(count_threads() <= threads);

    int status;
    pid_t child = fork();
    if (child == 0) {
        opencl_close(&idle);
        assert_cl_error(clFinish(cl.queue), CL_OUT_OF_RESOURCES);
        end_read(&read, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        assert_cl(clReleaseCommandQueue(cl.queue));
        read_in_new_context(&shared_daemon);
        _exit(0);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    end_read(&read, CL_SUCCESS);
    opencl_close(&idle);
}
END_TEST

static void keep_status(UNUSED cl_event event, cl_int status, void *kept)
{
    *(_Atomic cl_int *)kept = status;
}

START_TEST(commands_fail_when_the_daemon_dies)
{
    struct daemon daemon;
    struct opencl orphan;
    struct held_read read;
    _Atomic cl_int heard = CL_QUEUED;
    daemon_init(&daemon, "dying");
    daemon_start(&daemon, NULL);
    opencl_open(&orphan, &daemon);
    hold_read(&read, &orphan);
    assert_cl(clSetEventCallback(read.event, CL_COMPLETE, keep_status, &heard));
    kill(daemon.pid, SIGKILL);
    daemon_wait(&daemon);

    daemon_start(&daemon, NULL);
    end_read(&read, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    wait_until(heard != CL_QUEUED);
    ck_assert_int_eq(heard, CL_OUT_OF_RESOURCES);
    assert_cl_error(clFinish(orphan.queue), CL_OUT_OF_RESOURCES);
    assert_cl(clReleaseCommandQueue(orphan.queue));
    assert_cl(clReleaseContext(orphan.context));
    read_in_new_context(&daemon);
    daemon_stop(&daemon);
}
END_TEST

/* ---- Finding the daemon ---- */

/* The daemon gets this environment too, which offers it xpud as the only OpenCL platform. */
START_TEST(a_daemon_may_come_late_and_restart)
{
    struct daemon daemon;
    cl_device_id device;
    int threads = count_threads();
    daemon_init(&daemon, "late");
    opencl_use(&daemon);
    assert_cl_error(find_device(&device), CL_DEVICE_NOT_FOUND);

    daemon_start(&daemon, NULL);
    wait_until(find_device(&device) == CL_SUCCESS);
    wait_until(count_threads() == threads);
    assert_cl(try_context(device, NULL));
    daemon_stop(&daemon);

    cl_int error;
    char sentence[PATH_MAX] = "";
    ck_assert_ptr_null(clCreateContext(NULL, 1, &device, keep_sentence, sentence, &error));
    assert_cl_error(error, CL_DEVICE_NOT_AVAILABLE);
    assert_contains(sentence, "no daemon answers");

    daemon_start(&daemon, NULL);
    assert_cl(try_context(device, NULL));
    struct session session;
    session_open(&session, &daemon);
    assert_ok(
        xpud_event_wait(session_launch(&session, session.queue, "empty", NULL, 0), XPUD_FOREVER));
    session_close(&session);
    daemon_stop(&daemon);
}
END_TEST

START_TEST(a_stopped_daemon_has_no_devices_until_it_goes_on)
{
    cl_device_id device;
    opencl_use(&shared_daemon);
    kill(shared_daemon.pid, SIGSTOP);
    cl_int error = find_device(&device);
    kill(shared_daemon.pid, SIGCONT);
    assert_cl_error(error, CL_DEVICE_NOT_FOUND);
    wait_until(find_device(&device) == CL_SUCCESS);
}
END_TEST

START_TEST(only_the_device_that_is_named_shows)
{
    cl_device_id device;
    opencl_use(&shared_daemon);
    setenv("XPUD_DEVICE", "999", 1);
    assert_cl_error(find_device(&device), CL_DEVICE_NOT_FOUND);
    unsetenv("XPUD_DEVICE");
    wait_until(find_device(&device) == CL_SUCCESS);
}
END_TEST

static const char *complaint_of_enumerating(void)
{
    static char text[1024];
    cl_device_id device;
    int file = open(test_scratch_path("stderr").text, O_RDWR | O_CREAT | O_TRUNC, 0600);
    int saved = dup(STDERR_FILENO);
    ck_assert(file >= 0 && saved >= 0);
    dup2(file, STDERR_FILENO);
    cl_int error = find_device(&device);
    dup2(saved, STDERR_FILENO);
    assert_cl_error(error, CL_DEVICE_NOT_FOUND);
    memset(text, 0, sizeof text);
    ck_assert_int_ge(pread(file, text, sizeof text - 1, 0), 0);
    close(saved);
    close(file);
    return text;
}

START_TEST(the_platform_prints_only_when_asked_to)
{
    struct daemon daemon;
    daemon_init(&daemon, "absent");
    opencl_use(&daemon);
    unsetenv("XPUD_OPENCL_DEBUG");
    ck_assert_str_eq(complaint_of_enumerating(), "");
    setenv("XPUD_OPENCL_DEBUG", "1", 1);
    assert_contains(complaint_of_enumerating(), "xpud: no daemon answers at");
}
END_TEST

START_TEST(another_platform_works_with_no_daemon)
{
    struct daemon daemon;
    struct path library = opencl_library();
    const char *pocl = "libpocl.so.2";
    daemon_init(&daemon, "absent");
    opencl_use(&daemon);
    test_write_text("vendors/xpud.icd", library.text);
    test_write_text("vendors/pocl.icd", pocl);
    setenv("OCL_ICD_VENDORS", test_scratch_path("vendors").text, 1);
    setenv("POCL_CACHE_DIR", test_scratch_path("pocl").text, 1);

    cl_device_id device;
    assert_cl_error(find_device(&device), CL_DEVICE_NOT_FOUND);
    assert_cl(clGetDeviceIDs(find_platform("Portable Computing Language"), CL_DEVICE_TYPE_ALL, 1,
                             &device, NULL));
    assert_cl(try_context(device, NULL));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opencl_platform");
    TCase *tcase = opencl_case(suite, "objects");
    tcase_add_test(tcase, no_entry_of_the_dispatch_table_is_null);
    tcase_add_test(tcase, the_device_is_the_daemons);
    tcase_add_test(tcase, limits_suit_a_program_that_fills_them);
    tcase_add_test(tcase, every_device_query_is_answered);
    tcase_add_test(tcase, only_an_nvidia_device_has_nvidias_attributes);
    tcase_add_test(tcase, absent_features_are_refused);
    tcase_add_test(tcase, a_context_checks_and_keeps_its_properties);
    tcase_add_test(tcase, a_context_ends_with_its_last_object);
    tcase_add_loop_test(tcase, a_forked_child_drops_its_parents_queues_and_makes_its_own, 0, 2);

    tcase = session_case(suite, "enumeration");
    tcase_add_test(tcase, a_stopped_daemon_has_no_devices_until_it_goes_on);
    tcase_add_test(tcase, only_the_device_that_is_named_shows);

    tcase = test_case(suite, "no daemon");
    tcase_add_test(tcase, a_daemon_may_come_late_and_restart);
    tcase_add_test(tcase, commands_fail_when_the_daemon_dies);
    tcase_add_test(tcase, the_platform_prints_only_when_asked_to);
    if (test_device_is_cpu())
        tcase_add_test(tcase, another_platform_works_with_no_daemon);
    else
        test_skip("another platform", "PoCL may be missing where the device is not the CPU");
    return suite;
}
