/* A kernel's code is made when it is first needed. Also: variables' addresses, and constants. */
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/tools/tool_search.h"
#include "tests/harness/raw.h"
#include "tests/harness/server.h"
#include "tests/harness/specialized.h"

#define PATH "lazy.cl"
#define KERNELS 6

/* Kernel N stores N. */
static const char plain_source[] = "#define K(n) kernel void k##n(global int *o) { *o = n; }\n"
                                   "K(0) K(1) K(2) K(3) K(4) K(5)\n";

static const char counter_source[] = "global int n = 2;\n"
                                     "global int table[4] = {10, 20, 30, 40};\n"
                                     "kernel void add(global int *o) { *o = ++n; }\n"
                                     "kernel void twice(global int *o) { *o = n *= 2; }\n"
                                     "kernel void last(global int *o) { *o = table[3]; }\n";

static const char partly_broken_source[] =
    "__attribute__((overloadable)) int no_such_function(int);\n"
    "kernel void calls(global int *o) { *o = no_such_function(*o); }\n"
    "kernel void works(global int *o) { *o = 7; }\n";

static xpud_module *load_with(const struct session *session, const char *source,
                              xpud_module_options options)
{
    xpud_module *module;
    options.struct_size = sizeof options;
    assert_ok(xpud_module_load_with(session->context, &(xpud_source){PATH, source, strlen(source)},
                                    &options, &module));
    return module;
}

static xpud_module *load(const struct session *session, const char *source)
{
    const char *options = source == counter_source ? "-cl-std=CL2.0" : NULL;
    return load_with(session, source, (xpud_module_options){.build_options = options});
}

static const xpud_kernel *find(const xpud_module *module, const char *name)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    return kernel;
}

static int32_t run(const struct session *session, const xpud_kernel *kernel)
{
    int32_t *out = session_alloc(session, XPUD_MEMORY_SHARED, sizeof *out);
    *out = -1;
    assert_ok(xpud_launch(session->queue, kernel, RANGE(1), ARGS(xpud_arg_pointer(out)), NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
    return *out;
}

static void start(void)
{
    unsetenv("XPUD_TEST_CACHE");
    server_start("");
    session_open(&the, &server);
}

static void stop(void)
{
    session_close(&the);
    server_stop();
}

static size_t count_made(void)
{
    return raw_count_made_kernels(&server, PATH, plain_source, strlen(plain_source));
}

/* ---- Only what is used ---- */

START_TEST(only_the_kernels_that_are_looked_up_get_code)
{
    start();
    xpud_module *module = load(&the, plain_source);
    const xpud_kernel_info *signature = xpud_module_get_signature(module, 4);
    ck_assert_str_eq(signature->name, "k4");
    ck_assert_str_eq(signature->params[0]->name, "o");
    ck_assert_uint_eq(signature->max_group_size, 0);
    ck_assert_ptr_null(xpud_module_get_signature(module, KERNELS));
    ck_assert_uint_eq(count_made(), 0);

    const xpud_kernel *kernel = find(module, "k4");
    ck_assert_uint_ge(xpud_kernel_get_info(kernel)->max_group_size, 256);
    ck_assert_uint_eq(xpud_kernel_get_info(kernel)->sub_group_size, 32);
    ck_assert_int_eq(run(&the, kernel), 4);
    xpud_module_unload(module);
    ck_assert_uint_eq(count_made(), 1);

    module = load_with(&the, plain_source, (xpud_module_options){.eager = true});
    ck_assert_int_eq(run(&the, find(module, "k5")), 5);
    ck_assert_uint_eq(count_made(), 1);
    xpud_module_unload(module);
    stop();
}
END_TEST

static void *look_all_up(void *module)
{
    const xpud_kernel *kernel = NULL;
    for (uint32_t i = 0; i < KERNELS; i++) {
        if (xpud_module_get_kernel(module, i, &kernel) != XPUD_OK)
            return NULL;
    }
    return (void *)kernel;
}

START_TEST(threads_may_look_the_same_kernels_up_at_once)
{
    start();
    xpud_module *module = load(&the, plain_source);
    pthread_t threads[3];
    for (size_t i = 0; i < LENGTH(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, look_all_up, module), 0);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        void *last;
        pthread_join(threads[i], &last);
        ck_assert_ptr_eq(last, find(module, "k5"));
    }
    for (int i = 0; i < KERNELS; i++)
        ck_assert_int_eq(run(&the, find(module, xpud_module_get_signature(module, i)->name)), i);
    xpud_module_unload(module);
    stop();
}
END_TEST

static size_t files_seen;

static int count_file(const char *path, UNUSED const struct stat *info, int type)
{
    files_seen += type == FTW_F && strstr(path, "/cache/");
    return 0;
}

static size_t count_cached_files(void)
{
    files_seen = 0;
    ftw(server.state_dir.text, count_file, 8);
    return files_seen;
}

START_TEST(prefetched_kernels_are_compiled_with_nobody_waiting)
{
    start();
    xpud_module *module = load(&the, plain_source);
    size_t before = count_cached_files();
    assert_ok(xpud_module_prefetch_kernel(module, 1));
    assert_status(xpud_module_prefetch_kernel(module, KERNELS), XPUD_ERROR_NOT_FOUND,
                  "no kernel 6");
    wait_until(count_cached_files() >= before + 1);
    ck_assert_uint_eq(count_made(), 0);
    ck_assert_int_eq(run(&the, find(module, "k1")), 1);

    /* These are still waiting or compiling when the module goes. */
    for (uint32_t i = 0; i < KERNELS; i++)
        assert_ok(xpud_module_prefetch_kernel(module, i));
    xpud_module_unload(module);
    module = load(&the, plain_source);
    ck_assert_int_eq(run(&the, find(module, "k3")), 3);
    assert_ok(xpud_module_prefetch_kernel(module, 5));
    xpud_module_unload(module);
    stop();
}
END_TEST

/* ---- Kernels that cannot run ---- */

/* The first kernels occupy the compilers, so the others wait and are made in batches. */
START_TEST(a_batch_keeps_each_kernels_code_and_failure_apart)
{
    const char source[] =
        "__attribute__((overloadable)) int no_such_function(int);\n"
        "#define K(n) kernel void k##n(global int *o) { *o = n; }\n"
        "#define TEN(n) K(n##0) K(n##1) K(n##2) K(n##3) K(n##4) \\\n"
        "    kernel void k##n##5(global int *o) { *o = no_such_function(n); } \\\n"
        "    K(n##6) K(n##7) K(n##8) K(n##9)\n"
        "TEN(1) TEN(2)\n";
    start();
    xpud_module *module = load(&the, source);
    for (uint32_t i = 0; i < 20; i++)
        assert_ok(xpud_module_prefetch_kernel(module, i));
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < 20; i++) {
            const xpud_kernel *kernel;
            xpud_status status = xpud_module_get_kernel(module, i, &kernel);
            ck_assert_msg((status != XPUD_OK) == (i % 10 == 5), "%u: %s", i, xpud_last_error());
            if (status == XPUD_OK)
                ck_assert_int_eq(run(&the, kernel), 10 + i);
            else
                assert_contains(xpud_last_error(), xpud_module_get_signature(module, i)->name);
        }
        session_assert_faults(&the);
    }
    xpud_module_unload(module);
    stop();
}
END_TEST

START_TEST(a_kernel_that_cannot_be_made_fails_alone_and_by_name)
{
    start();
    xpud_module *module = load_with(&the, partly_broken_source, (xpud_module_options){.eager = _i});
    const xpud_kernel *kernel;
    ck_assert_int_ne(xpud_module_find_kernel(module, "calls", &kernel), XPUD_OK);
    ck_assert_ptr_null(kernel);
    assert_contains(xpud_last_error(), "kernel calls");
    assert_contains(xpud_last_error(), "no_such_function");
    ck_assert_int_eq(run(&the, find(module, "works")), 7);
    xpud_module_unload(module);
    stop();
}
END_TEST

/* Launches the module's first kernel on a new queue, and expects a refusal. */
static void assert_launch_refused(const struct raw_client *client, const Xpud__Module *module,
                                  Xpud__Code code, const char *part)
{
    Xpud__Launch launch = XPUD__LAUNCH__INIT;
    launch.module = module->module;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_LAUNCH;
    job.launch = &launch;
    int queue = raw_open_queue(client, false);
    raw_run(queue, &job, code, part);
    close(queue);
}

START_TEST(a_client_that_knows_no_laziness_gets_the_whole_module)
{
    start();
    xpud_module *lazy = load(&the, partly_broken_source);
    struct raw_client client = raw_client_open(&server);
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = client.context;
    raw_send_source(client.socket, &RAW_REQUEST(LOAD_MODULE, load_module, &handle), PATH,
                    partly_broken_source, strlen(partly_broken_source));
    Xpud__Reply *reply = raw_receive(client.socket, &xpud__reply__descriptor, NULL);
    ck_assert_ptr_null(reply->failure);
    for (size_t i = 0; i < 2; i++) {
        ck_assert(!reply->module->kernels[i]->needs_code);
        ck_assert_uint_ge(reply->module->kernels[i]->max_group_size, 256);
    }
    assert_launch_refused(&client, reply->module, reply->module->kernels[0]->failure->code,
                          "kernel calls");
    message_free(reply);
    close(client.socket);
    xpud_module_unload(lazy);
    stop();
}
END_TEST

START_TEST(a_kernel_without_code_cannot_be_launched)
{
    start();
    struct raw_client client = raw_client_open(&server);
    Xpud__LoadModuleWith message = XPUD__LOAD_MODULE_WITH__INIT;
    message.context = client.context;
    message.lazy = true;
    raw_send_source(client.socket, &RAW_REQUEST(LOAD_MODULE_WITH, load_module_with, &message), PATH,
                    plain_source, strlen(plain_source));
    Xpud__Reply *reply = raw_receive(client.socket, &xpud__reply__descriptor, NULL);
    ck_assert_ptr_null(reply->failure);
    assert_launch_refused(&client, reply->module, XPUD__CODE__NOT_FOUND, "kernel k0: its code");

    Xpud__GetKernel get = XPUD__GET_KERNEL__INIT;
    get.context = client.context;
    get.module = reply->module->module;
    get.kernel = KERNELS;
    raw_expect_refusal(client.socket, &RAW_REQUEST(GET_KERNEL, get_kernel, &get), -1,
                       XPUD__CODE__NOT_FOUND, "no kernel 6");
    get.module++;
    raw_expect_refusal(client.socket, &RAW_REQUEST(GET_KERNEL, get_kernel, &get), -1,
                       XPUD__CODE__NOT_FOUND, "no module");
    message_free(reply);
    close(client.socket);
    stop();
}
END_TEST

/* ---- Instances, and the loss of a worker ---- */

static int32_t read_variable(const struct session *session, const void *address)
{
    int32_t value;
    assert_ok(xpud_copy(session->queue, &value, address, sizeof value, NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
    return value;
}

START_TEST(made_kernels_outlive_a_worker_and_move_with_their_context)
{
    start();
    struct session neighbour;
    session_open(&neighbour, &server);
    xpud_module *plain = load(&the, plain_source);
    xpud_module *counter = load(&the, counter_source);
    xpud_module *other_counter = load(&neighbour, counter_source);
    const xpud_kernel *three = find(plain, "k3");
    const xpud_kernel *add = find(counter, "add");
    const xpud_kernel *other_add = find(other_counter, "add");
    void *n;
    assert_ok(xpud_module_variable(counter, "n", &n, NULL));
    ck_assert_int_eq(run(&the, add), 3);

    /* A context that faults among others moves to a worker of its own. */
    int worker = daemon_worker_pid(&server);
    session_assert_faults(&the);
    ck_assert_int_ne(daemon_worker_pid(&server), worker);
    ck_assert_int_eq(run(&the, three), 3);
    ck_assert_int_eq(run(&the, add), 4);
    ck_assert_int_eq(run(&neighbour, other_add), 3);
    const xpud_kernel *twice = find(counter, "twice");
    ck_assert_int_eq(run(&the, twice), 8);
    ck_assert_int_eq(run(&neighbour, find(other_counter, "twice")), 6);

    session_assert_faults(&the);
    ck_assert_int_eq(run(&the, twice), 16);
    ck_assert_int_eq(run(&the, find(plain, "k1")), 1);
    ck_assert_int_eq(read_variable(&the, n), 16);
    xpud_module_unload(plain);
    xpud_module_unload(counter);
    xpud_module_unload(other_counter);
    session_close(&neighbour);
    stop();
}
END_TEST

START_TEST(the_host_reads_and_writes_a_variable)
{
    start();
    xpud_module *module = load(&the, counter_source);
    void *address;
    size_t size;
    assert_status(xpud_module_variable(module, "m", &address, &size), XPUD_ERROR_NOT_FOUND, "'m'");
    assert_ok(xpud_module_variable(module, "table", &address, &size));
    int32_t *table = address;
    ck_assert_uint_eq(size, 4 * sizeof *table);
    ck_assert_int_eq(xpud_pointer_query(the.context, table).kind, XPUD_MEMORY_DEVICE);
    ck_assert_int_eq(read_variable(&the, &table[1]), 20);

    const int32_t values[] = {77, 0};
    const xpud_kernel *last = find(module, "last");
    assert_ok(xpud_copy(the.queue, &table[3], values, sizeof *values, NULL));
    ck_assert_int_eq(run(&the, last), 77);
    assert_ok(xpud_launch(the.queue, last, RANGE(1), ARGS(xpud_arg_pointer(table)), NULL));
    ck_assert_int_eq(read_variable(&the, table), 77);
    assert_status(xpud_copy(the.queue, &table[3], values, sizeof values, NULL),
                  XPUD_ERROR_BAD_POINTER, "past the end");
    assert_status(xpud_free(the.context, table), XPUD_ERROR_BAD_POINTER, "a module's variable");

    xpud_module_unload(module);
    assert_status(xpud_fill(the.queue, table, values, sizeof *values, size, NULL),
                  XPUD_ERROR_BAD_POINTER, "not this context's memory");
    stop();
}
END_TEST

/* ---- Specialization constants ---- */

static xpud_status load_specialized(xpud_spec_constant constant, xpud_module **module)
{
    const xpud_module_options options = {.struct_size = sizeof options,
                                         .spec_constants = &constant,
                                         .spec_constant_count = constant.size > 0};
    return xpud_module_load_with(the.context,
                                 &(xpud_source){NULL, specialized_spirv, sizeof specialized_spirv},
                                 &options, module);
}

START_TEST(specialization_constants_take_their_values)
{
    const struct {
        xpud_spec_constant constant;
        int32_t expected;
    } cases[] = {
        {{0}, 30},
        {{SPEC_ID_NUMBER, 4, &(int32_t){-5}}, -5},
        {{SPEC_ID_FLAG, 1, &(bool){false}}, 1},
    };
    start();
    xpud_module *module;
    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_ok(load_specialized(cases[i].constant, &module));
        ck_assert_int_eq(run(&the, find(module, "k")), cases[i].expected);
        xpud_module_unload(module);
    }
    assert_status(load_specialized((xpud_spec_constant){SPEC_ID_NUMBER, 2, "ab"}, &module),
                  XPUD_ERROR_INVALID_ARGUMENT, "constant 7");
    assert_status(load_specialized((xpud_spec_constant){SPEC_ID_NUMBER, 4, NULL}, &module),
                  XPUD_ERROR_INVALID_ARGUMENT, "NULL");
    stop();
}
END_TEST

/* ---- Waiting behind builds ---- */

static struct path cache_folder(void)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%.4000s/cache", server.state_dir.text);
    return path;
}

/* Puts a script in clang's place. It never ends once the file "stall" is beside it. */
static void use_stalling_clang(void)
{
    const char script[] = "#!/bin/sh\n"
                          "[ -e \"${0%/*}/stall\" ] && exec /bin/sleep 600\n"
                          "exec /usr/bin/" TOOL_CLANG " \"$@\"\n";
    ck_assert_int_eq(chmod(test_write_text("bin/" TOOL_CLANG, script).text, 0700), 0);
    char folders[2 * PATH_MAX];
    snprintf(folders, sizeof folders, "%s:/usr/bin:/usr/lib/clc", test_scratch_path("bin").text);
    setenv("XPUD_TOOL_PATH", folders, 1);
}

static void assert_builds_are_listed(int socket, size_t count)
{
    Xpud__JobFilter filter = XPUD__JOB_FILTER__INIT;
    Xpud__Reply *reply =
        raw_call(socket, &RAW_REQUEST(LIST_RUNNING_JOBS, list_running_jobs, &filter), -1, NULL);
    ck_assert_uint_eq(reply->jobs->n_jobs, count);
    const Xpud__JobRow *first = reply->jobs->jobs[0];
    ck_assert_str_eq(first->kind, "build");
    ck_assert_str_eq(first->status, "running");
    ck_assert(first->measured && first->pid == (uint32_t)getpid());
    message_free(reply);
}

START_TEST(a_cached_module_does_not_wait_behind_builds)
{
    use_stalling_clang();
    start();
    xpud_module *module = load(&the, plain_source);
    find(module, "k2");
    xpud_module_unload(module);

    test_write_text("bin/stall", "");
    struct raw_client builder = raw_client_open(&server);
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = builder.context;
    const long builds = sysconf(_SC_NPROCESSORS_ONLN) / 2 + 3;
    for (long i = 0; i < builds; i++) {
        char source[64];
        snprintf(source, sizeof source, "kernel void stalls_%ld(void) {}", i);
        raw_send_source(builder.socket, &RAW_REQUEST(LOAD_MODULE, load_module, &handle), PATH,
                        source, strlen(source));
    }
    raw_lease(&builder, XPUD__MEMORY_KIND__MEMORY_DEVICE); /* the daemon has read all of those */
    assert_builds_are_listed(builder.socket, (size_t)builds);

    /* A new worker has no module loaded, so it needs the compiler's cache. */
    struct session fresh;
    xpud_connection *connection;
    assert_ok(xpud_connect(server.socket.text, &connection));
    session_open_on(&fresh, connection,
                    &(xpud_context_options){sizeof(xpud_context_options), .own_worker = true});
    module = load(&fresh, plain_source);
    ck_assert(xpud_module_get_info(module)->cached);
    file_remove_tree(cache_folder().text); /* the load has brought the kernel's code along */
    ck_assert_int_eq(run(&fresh, find(module, "k2")), 2);
    raw_lease(&builder, XPUD__MEMORY_KIND__MEMORY_DEVICE); /* no build's reply came before this */
    xpud_module_unload(module);
    session_close(&fresh);
    close(builder.socket);
    stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lazy");
    if (!test_has_compiler()) {
        test_skip("lazy modules", "clang is not installed");
        return suite;
    }
    TCase *tcase = test_case(suite, "used");
    tcase_add_test(tcase, only_the_kernels_that_are_looked_up_get_code);
    tcase_add_test(tcase, threads_may_look_the_same_kernels_up_at_once);
    tcase_add_test(tcase, prefetched_kernels_are_compiled_with_nobody_waiting);
    tcase = test_case(suite, "failures");
    tcase_add_test(tcase, a_batch_keeps_each_kernels_code_and_failure_apart);
    tcase_add_loop_test(tcase, a_kernel_that_cannot_be_made_fails_alone_and_by_name, 0, 2);
    tcase_add_test(tcase, a_client_that_knows_no_laziness_gets_the_whole_module);
    tcase_add_test(tcase, a_kernel_without_code_cannot_be_launched);
    tcase = test_case(suite, "state");
    tcase_add_test(tcase, made_kernels_outlive_a_worker_and_move_with_their_context);
    tcase_add_test(tcase, the_host_reads_and_writes_a_variable);
    tcase_add_test(tcase, specialization_constants_take_their_values);
    if (access("/usr/bin/" TOOL_CLANG, X_OK) == 0)
        tcase_add_test(test_case(suite, "queue"), a_cached_module_does_not_wait_behind_builds);
    else
        test_skip("waiting behind builds", "it wraps the system's clang, and there is none");
    return suite;
}
